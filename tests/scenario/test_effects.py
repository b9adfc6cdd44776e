"""No key is accepted and ignored: on each model engine, a key changes the results exactly when it is not reported."""

import hashlib
import re
from contextlib import chdir
from functools import cache

import numpy as np
import pytest

from edgeledger.experiment.results.measures import measure
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.loading.unused import unused_keys
from edgeledger.scenario.schema.faults import KINDS
from edgeledger.scenario.schema.keys import all_keys
from tests.scenario.playing import play

FILES = {
    "a.csv": "t,id,x,y\n0,a,100,400\n1,a,300,500\n2,b,200,600\n",
    "a.up": "1\n1\n5\n",
    "a.py": "def one(tasks): return tasks['bits']\ndef two(tasks): return tasks['cycles']",
    "c.py": "class Last:\n  def committee(self, s): return s.candidates[-1:]\n"
    "  def proposers(self, s): return s.validators",
    "b.py": "def one(tasks): return -tasks['bits']",
}
SHORT = "duration=8 s"
CELLS, DEVICES = ("factory", SHORT, "links.delay=null"), ("mobile", SHORT, "links.delay=null")
BOTH = CELLS, DEVICES
RING = ("continuum", "duration=4 s")


def changes(*overrides, given=(), bases=BOTH):
    return [
        pytest.param((*base, *given), override, id=f"{base[0]}-{override}") for base in bases for override in overrides
    ]


def distributions(key, low, high, given=()):
    normal = f"{key}={{normal: {{mean: {low}, std: {low}}}}}"
    lognormal, pareto = f"{key}.lognormal={{median: {low}, sigma: 0.3}}", f"{key}.pareto={{min: {low}, shape: 3}}"
    kinds = (f"{key}.constant={high}", f"{key}.uniform=[{low}, {high}]", f"{key}.choice=[{high}]")
    return [
        *changes(*kinds, f"{key}.exponential={low}", given=given),
        *changes(*(f"{key}.normal.{part}={high}" for part in ("mean", "std")), given=[*given, normal]),
        *changes(*(f"{key}.normal.{part}={low}" for part in ("min", "max")), given=[*given, normal]),
        *changes(
            *(f"{key}.lognormal.{part}" for part in (f"median={high}", "sigma=0.5", f"max={low}")),
            given=[*given, lognormal],
        ),
        *changes(
            *(f"{key}.pareto.{part}" for part in (f"min={high}", "shape=4", f"max={low}")), given=[*given, pareto]
        ),
    ]


TRACE = "workload.trace={file: a.csv, time: {column: t, unit: s}, size: {column: x, unit: kB}}"
SITES = "{file: a.csv, x: {column: x, unit: m}, y: {column: y, unit: m}}"
MOVEMENT = SITES.replace("a.csv", "a.csv, device: id, time: {column: t, unit: s}")
PLACED = ["servers.*.position=[0 m, 0 m]", "servers.0.position=[900 m, 0 m]"]
CELL_SITES = [*PLACED, f"cells.sites={SITES}"]
PAIR = "links.pairs=[{between: [edge-3, edge-4], rate: 10 Mbit/s}]"
CLASSES = "workload.classes=[{name: a, rate: 4/s}, {name: b, rate: 3/s, burst: {rate: 9/s, start: 0.3, end: 0.3}}]"
CROWDED = ["servers.*.cores=1", "servers.*.speed=3 GHz", "workload.deadline={uniform: [1 s, 9 s]}"]
PRICED = ["servers.*.power={idle: 10 W, busy: 50 W}", "servers.*.price_per_gcycle=0.1"]

CHANGES = [
    *changes("duration=9 s", "slot=500 ms", "warmup=2 s", "drain=0 s", "work_scale=0.001", "time_scale=2"),
    *changes("problem=cells", given=["ledger.intervals=[1 s]", "servers.*.cores=1"], bases=[DEVICES]),
    *changes("origin=[1, 1]"),
    *changes("servers.0.speed=1 GHz", "servers.*.buffer=1", "servers.*.cores=2", "servers.0.host=a"),
    *changes("servers.0.position=[1 m, 1 m]", "servers.0.count=2", "servers.0.stake=1000"),
    *changes("servers.0.stake=1000", given=["ledger.consensus=pos"], bases=[CELLS]),
    *changes("servers.3.tier=cloud", given=["ledger.validators=3"]),
    *changes("cells.count=3", "cells.server_choice=batch", "cells.buffer=1"),
    *changes("decision_time=100 ms", "cells.speed=5 GHz", "cells.energy_coefficient=1e-26", "servers.0.range=100 m"),
    *changes("servers.*.discipline=edf", given=CROWDED),
    *changes("servers.*.power.busy=90 W", "servers.*.power.idle=20 W", "servers.*.price_per_gcycle=1", given=PRICED),
    *changes("reward.energy_cost=0.1", "reward.price_cost=0.1", given=PRICED),
    *changes("reward.price_cost=0.1", "devices.tasks=workload", "workload.arrivals=continuous"),
    *changes(
        *(f"workload.classes.1.{key}" for key in ("rate=1/s", "burst.rate=1/s", "burst.start=0.9", "burst.end=0.9")),
        *(f"workload.classes.1.{key}" for key in ("size=1 kB", "cycles=1 Mcycle", "cycles_per_bit=9 cycle/bit")),
        *(f"workload.classes.1.{key}" for key in ("deadline=2 s", "result_size=1 Mbit", "priority=1", "weight=3")),
        "workload.rate=1/s",
        given=[CLASSES],
    ),
    *changes("workload.classes.1.priority=1", given=[CLASSES, *CROWDED, "servers.*.discipline=priority"]),
    *distributions("workload.result_size", "1 Mbit", "2 Mbit"),
    *changes("workload.rate=3/s", "workload.cycles_per_bit=9 cycle/bit"),
    *changes("workload.deadline_per=slot", given=["workload.deadline={uniform: [1 s, 9 s]}"]),
    *changes("workload.burst.rate=30/s", "workload.burst.start=0.9", "workload.burst.end=0.9", bases=[CELLS]),
    *distributions("workload.size", "1 Mbit", "2 Mbit"),
    *distributions("workload.cycles", "1 Gcycle", "2 Gcycle"),
    *distributions("workload.deadline", "1.5 s", "2 s"),
    *changes("workload.function=a.py:one", "ledger.rule=c.py:Last", "ledger.rule=reputation", "ledger.audit_share=0.5"),
    *changes("radio.bandwidth=2 MHz", "radio.power=1 W", "radio.noise=1e-9 W", "radio.interference=1e-11 W"),
    *changes(*(f"radio.gain.{key}=1e-8" for key in ("near", "far", "cloud"))),
    *changes("radio.gain.near_distance=50 m", "radio.gain.path_loss=3"),
    *changes(
        "radio.gain.near_distance=50 m",
        "radio.gain.path_loss=3",
        "radio.gain.far=1e-8",
        given=CELL_SITES,
        bases=[CELLS],
    ),
    *changes("links.rates=[7 Mbit/s]", "links.delay=20 ms", "servers.0.cpu_limit=0.5"),
    *changes("links.emulate=false", bases=[CELLS]),
    *changes("links.keep=0.1", given=["links.rates=[10 Mbit/s, 50 Mbit/s]"]),
    *changes("links.pairs.0.between=[edge-1, edge-2]", given=[PAIR, "links.pairs.0.rate=100 kbit/s"]),
    *changes("links.pairs.0.rate=100 kbit/s", "links.pairs.0.delay=1 s", given=[PAIR]),
    *changes("links.pairs=[{between: [edge-1, cell-1], rate: 100 kbit/s}]"),
    *changes("links.pairs=[{between: [cell-1, cell-2], delay: 1 s}]"),
    *changes("links.pairs=[{between: [cell-1, controller], delay: 100 ms}]"),
    *changes("radio.rate=3 Mbit/s", "radio.rate={file: a.up, format: mahimahi}", bases=[CELLS]),
    *changes("radio.bandwidth=2 MHz", "radio.gain.near=1e-8", given=["radio.rate=3 Mbit/s"], bases=[CELLS]),
    *changes(
        *("servers.cloud.at=north", "network.access={cell-1: edge-2}", "network.controller=region", "links.keep=0.1"),
        *("network.links.0.between=[north, south]", "network.links.0.rate=1 Mbit/s", "network.links.0.delay=1 ms"),
        *("network.default_rate=1 Mbit/s", "network.default_delay=9 ms", "links.rates=[7 Mbit/s]", "links.delay=9 ms"),
        *(f"links.pairs=[{{between: [{ends}], delay: 20 ms}}]" for ends in ("cell-1, edge-1", "edge-1, edge-2")),
        "faults=[{at: 1 s, cut: [north, east]}]",
        bases=[RING],
    ),
    *changes(
        *("network.default_rate=1 Mbit/s", "network.default_delay=1 ms", "network.links.0.from=south"),
        "network.links.0.to=south",
        given=[
            "network.links.0={between: null, from: north, to: east, rate: null, delay: null}",
            *("network.default_rate=9 Mbit/s", "network.links.1.between=[east, west]"),
        ],
        bases=[RING],
    ),
    *changes("ledger.consensus=none", "ledger.validators=2", "ledger.intervals=[1 s]", "ledger.header_size=1 Mbit"),
    *changes("ledger.consensus=pos", "ledger.padding=false", bases=[CELLS]),
    *changes("ledger.consensus=pbft", "ledger.padding=true", bases=[DEVICES]),
    *changes("ledger.block_sizes=[1 Mbit]", "ledger.record_size=1.5 Mbit", given=["ledger.padding=true"]),
    *changes("ledger.signature_cycles=1 Gcycle", "ledger.mac_cycles=1 Gcycle", "ledger.timeout=1 ms"),
    *changes("reward.objective=paper-b"),
    *changes("execution=measured", given=["servers.*.discipline=fifo"]),
    *changes("reward.omega=50", given=["reward.objective=paper-b"], bases=[CELLS]),
    *changes("reward.omega=50", "reward.penalty=9", "reward.function=a.py:one"),
    *changes(
        "reward.function.file=b.py", "reward.function.name=two", given=["reward.function={file: a.py, name: one}"]
    ),
    *changes("devices.poisson_lambda=30", given=["devices.scale_stakes=false"], bases=[DEVICES]),
    *changes("faults=[{at: 1 s, kill: edge-1}]", "faults=[{at: 1 s, slow: edge-1, factor: 0.5}]"),
    *changes("faults=[{at: 1 s, pause: edge-1}]", "faults=[{at: 1 s, kill: controller}]"),
    *changes("faults=[{at: 1 s, kill: cell-1}]", "faults=[{at: 1 s, partition: [edge-1]}]"),
    *changes(
        *(f"faults=[{{at: 1 s, {kind}: edge-1}}]" for kind in ("cheat", "accuse", "flaky")),
        given=["faults=[{at: 7 s, slow: edge-1, factor: 1}]", "ledger.audit_share=0.5"],
    ),
    *changes("faults=[{at: 1 s, byzantine: edge-1, behaviour: silent}]"),
    *changes("faults=[{at: 1 s, slow_link: [cell-1, edge-1], factor: 0.1}]"),
    *changes("faults.0.share=0.9", given=["faults=[{at: 1 s, lose: [cell-1, edge-1], share: 0.1}]"]),
    *changes(
        "faults.0.at=3 s",
        "faults.0.for=1 s",
        "faults.0.factor=2",
        given=["faults=[{at: 1 s, slow: edge-1, factor: 0.5}]"],
    ),
    *changes("faults.0.every=3 s", given=["faults=[{at: 1 s, for: 1 s, slow: edge-1, factor: 0.5}]"]),
    *changes("devices.count=3", "devices.area=[500 m, 500 m]", "devices.corner=[9 m, 9 m]", "devices.speed=2 GHz"),
    *changes(
        *("devices.mobility.model=random_waypoint", "devices.mobility.speed=1 m/s", "devices.server_power=9 W"),
        *("devices.energy_coefficient=1e-26", "devices.server_energy_coefficient=1e-26", "devices.gain=2"),
        *("devices.path_loss=2", "devices.min_distance=500 m", "devices.upload_timeout=1 ms", "devices.record_ratio=1"),
        *("devices.verify_cycles_per_bit=9 cycle/bit", "devices.verifiers=1", "devices.poisson_lambda=1"),
        *("devices.scale_stakes=false", "devices.tokens_per_joule=1", "devices.max_entropy=0.1", "devices.penalty=-5"),
        *(f"devices.weights.{key}=1" for key in ("privacy", "tokens", "delay", "energy")),
        *("devices.min_share=0.4", "devices.softmax_gain=1"),
        given=["workload.deadline=9 s", "servers.0.speed=1 GHz", "servers.3.speed=2 GHz"],
        bases=[DEVICES],
    ),
    *changes(
        "devices.mobility.pause=1 s",
        given=["devices.mobility={model: random_waypoint, speed: 999 m/s}"],
        bases=[DEVICES],
    ),
    *changes(
        "devices.mobility.paths=[[[9 m, 9 m]]]",
        given=["devices.mobility={model: paths, paths: [[[0 m, 0 m]]]}"],
        bases=[DEVICES],
    ),
    *changes(TRACE, bases=[DEVICES]),
    *changes("workload.counts={file: a.csv, count: t, interval: 1 s}", bases=[CELLS]),
    *changes(TRACE, f"cells.sites={SITES}", given=PLACED, bases=[CELLS]),
    *changes("workload.rate=3/s", "workload.size=1 kB", "workload.cycles=1 Gcycle", given=[TRACE], bases=[CELLS]),
    *changes(f"devices.sites={SITES}", f"devices.movement={MOVEMENT}", bases=[DEVICES]),
    *changes(
        f"servers.0.sites={SITES}", given=["servers=[{name: a, speed: 1 GHz}]", "ledger.validators=1"], bases=[CELLS]
    ),
]

TESTED_ELSEWHERE = re.compile(
    r"""
    extends | format | name | (servers|.*classes)\.name     # They name things, and test_load.py reads them.
    | workload\.classes\.(size|cycles|deadline|result_size)\..*  # The same types as the workload's own.
    | learner                                               # The learners' tests.
    | policy                                                # The tests of a user's policy.
    | .*(trace|counts|sites|movement)\..*                   # test_data*.py, value by value.
    | workload\.function\..* | ledger\.rule\..*             # test_live_keys.py.
    | ledger\.reputation\..*                                # tests/ledger/test_reputation.py.
    | .*\.graph\..* | .*\.rate\..*                          # test_graphs.py and test_rates.py, value by value.
    | network\.(file|routers) | servers\.at                 # test_maps.py.
    | faults\.\w+\..*                                       # test_drawn_faults.py.
    | faults\.behaviour                                     # tests/live.
    """,
    re.VERBOSE,
)

REFUSED_ON_PAPER = {
    "factory": ("faults", "workload.arrivals", "cells.speed", "servers.*.cores=2", "radio.rate={"),
    "continuum": ("continuum",),
    "mobile": ("faults", "workload.arrivals", "workload.rate", "workload.classes", "workload.trace", "devices.tasks"),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("effects")
    for name, text in FILES.items():
        (folder / name).write_text(text)

    @cache
    def of(model, builtin, *overrides):
        """A digest of all the results, and the keys reported as unused."""
        with chdir(folder):
            scenario = load_scenario(builtin, overrides)
        unused, episode = unused_keys(scenario, model), play(scenario, model)
        columns = (*episode.tasks.values(), *episode.slots.values(), *episode.blocks.values())
        data = b"".join(column.tobytes() for column in columns) + repr(measure(episode, scenario)).encode()
        return hashlib.sha256(data).digest(), set(unused)

    return of


@pytest.mark.full
@pytest.mark.parametrize("model", ["paper", "twin"])
@pytest.mark.parametrize(("base", "override"), CHANGES)
def test_a_key_changes_the_results_or_is_reported(base, override, model, outcome):
    refused = REFUSED_ON_PAPER[base[0]]
    if model == "paper" and any(each.startswith(refused) for each in (*base, override)):
        with pytest.raises(BadInput):
            outcome(model, *base, override)
        return
    (before, _), (after, unused) = outcome(model, *base), outcome(model, *base, override)
    key = plain(override.partition("=")[0])
    reported = any(f"{plain(other)}.".startswith(f"{key}.") or key.startswith(f"{plain(other)}.") for other in unused)
    assert (before != after) == (not reported), unused


@pytest.mark.full
def test_a_cells_own_cpu_spends_energy_by_its_coefficient():
    scenario = load_scenario("factory", [SHORT, "cells.speed=50 GHz", "cells.energy_coefficient=1e-30"])
    tasks = play(scenario, "twin", "local").tasks
    np.testing.assert_allclose(tasks["energy_j"], 1e-30 * 50e9**2 * tasks["cycles"])


def plain(key):
    return re.sub(r"\.(\d+|\*)", "", key.split()[0])


def test_every_key_is_tried():
    tried = {plain(case.values[1].partition("=")[0]) for case in CHANGES} | {f"faults.{kind}" for kind in KINDS}
    keys = [plain(key) for key in all_keys()]
    leaves = {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    assert {key for key in leaves - tried if not TESTED_ELSEWHERE.fullmatch(key)} == set()


@pytest.mark.parametrize("model", ["paper", "twin"])
@pytest.mark.parametrize("base", BOTH)
def test_results_do_not_depend_on_the_units_that_are_written(base, model, outcome):
    seconds = ("duration=6 s", "slot=0.3 s", "workload.deadline=2.7 s", "workload.rate=7/s", "workload.size=2.4 Mbit")
    others = ("duration=0.1 min", "slot=300 ms", "workload.deadline=2700000 us", "workload.rate=420/min")
    base = (*base, "devices.tasks=one_a_slot") if model == "paper" else base
    assert outcome(model, *base, *seconds) == outcome(model, *base, *others, "workload.size=300 kB")


@pytest.mark.parametrize("model", ["paper", "twin"])
def test_a_world_twice_as_slow_takes_twice_as_long(model):
    """Nothing in an engine may assume that a slot is one second."""
    same = ("ledger.timeout=1 h", "workload.burst=null", "links.delay=0 s", "ledger.block_sizes=[4 Mbit]")

    def latencies_s(k):
        times = (f"slot={k} s", f"duration={10 * k} s", f"drain={30 * k} s", f"ledger.intervals=[{k / 2} s]")
        rates = (f"workload.rate={2 / k}/s", f"servers.*.speed={20 / k} GHz", f"radio.bandwidth={1 / k} MHz")
        scenario = load_scenario("factory", [*same, *times, *rates, f"links.rates=[{40 / k} Mbit/s]"])
        return play(scenario, model).tasks["latency_s"]

    np.testing.assert_allclose(latencies_s(2), 2 * latencies_s(1), rtol=1e-6, equal_nan=False)


@pytest.mark.parametrize("model", ["paper", "twin"])
def test_a_megabyte_takes_eight_seconds_at_a_megabit_a_second(model, tmp_path):
    (tmp_path / "one.csv").write_text("t\n0\n")
    scenario = load_scenario(
        "iiot",
        [
            *("servers=[{name: only, speed: 1 GHz}]", "ledger.validators=1", "workload.size=1 MB"),
            f"workload.trace={{file: {tmp_path}/one.csv, time: {{column: t, unit: s}}}}",
            "links.pairs=[{between: [cell-1, only], rate: 1 Mbit/s}]",
        ],
    )
    assert play(scenario, model).tasks["upload_s"].tolist() == [8]
