"""The twin against the SimPy model, task by task, under the same decisions. Every seed must agree."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import _simpy_cells
from benchmarks._twin_speed import record_decisions
from edgeledger.controller.cells import problem
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.loading.load import load_scenario
from tests.cells.playing import factory, has, play

SEEDS = range(3)
NO_SHEDDING = "cells.buffer=1000"
"""The SimPy model's cells reject nothing."""
UNEVEN_INTERVALS = "ledger.intervals=[0.40131 s, 0.60473 s, 0.80897 s, 1.20119 s]"
"""Round ones let a proposal and a change fall on the same instant, and rounding would then decide their order."""
BASE = ["duration=12 s", NO_SHEDDING, UNEVEN_INTERVALS, "ledger.record_size=3 kB"]
NO_LEDGER = ["ledger.consensus=none"]
LOCAL = ["cells.speed=3 GHz"]
CONTINUOUS = ["workload.arrivals=continuous"]
PER_TASK = ["cells.server_choice=per_task", "slot=0.25 s"]
RESULTS = ["workload.result_size={uniform: [50 kbit, 600 kbit]}"]
COSTS = ["servers.*.power={idle: 40 W, busy: 120 W}", "servers.*.price_per_gcycle=0.1", "servers.0.price_per_gcycle=3"]
SMALL_BUFFERS = ["servers.*.buffer=5"]
SHORT_DRAIN = ["drain=0.3 s"]
CLASSES = [
    "workload.burst=null",
    "workload.classes=["
    "{name: control, rate: 4/s, size: {uniform: [5 kbit, 9 kbit]}, deadline: 1 s, priority: 2, weight: 3}, "
    "{name: video, rate: 2/s, size: {lognormal: {median: 0.5 Mbit, sigma: 0.5}}, result_size: 90 kbit}, "
    "{name: logs, rate: [1/s, 2/s, 3/s, 4/s, 5/s], priority: 1}]",
]


def cpus(discipline, cores):
    """Slow enough for queues to form."""
    return [f"servers.*.discipline={discipline}", f"servers.*.cores={cores}", f"servers.*.speed={12 / cores} GHz"]


EVERY_DISCIPLINE = [*cpus("fifo", 3), "servers.1.discipline=shared", "servers.2.discipline=edf"]
EVERY_DISCIPLINE += ["servers.3.discipline=priority"]
EVERYTHING = [*EVERY_DISCIPLINE, *CLASSES, *LOCAL, *RESULTS, *COSTS, "servers.*.buffer=8", "decision_time=30 ms"]


def play_randomly(scenario):
    """The twin's episodes, and its decisions. Every task or cell may get any CPU."""
    draw, settings = np.random.default_rng(0), problem.rule("random", scenario, "twin", SEEDS)
    places = range(-1 if scenario.cells.speed else 0, len(scenario.servers))
    twin, decisions = CellsTwin(scenario, SEEDS), []
    for _ in range(scenario.slots):
        seen = twin.observe()
        width = seen.new_tasks.sum(axis=1).max() if scenario.cells.server_choice == "per_task" else 0
        server, task_server = (draw.choice(places, (len(SEEDS), count)) for count in (scenario.cells.count, width))
        decision = replace(settings.decide(seen), server=server, task_server=task_server)
        decisions.append(problem.check(decision, scenario))
        twin.step(decisions[-1])
    return twin.finish(), decisions


def assert_simpy_matches(scenario, episodes, decisions):
    """The episodes are those of seeds 0, 1 and so on."""
    for seed, episode in enumerate(episodes):
        testbed = _simpy_cells.Testbed(scenario, seed, [decision[seed] for decision in decisions])
        expected = {"latency_s": testbed.run(), "energy_j": testbed.energy_j(), "price": testbed.price()}
        for name, column in expected.items():
            np.testing.assert_allclose(episode.tasks[name], column, rtol=0, atol=1e-9, err_msg=f"{name}, seed {seed}")
        assert np.isfinite(expected["latency_s"]).sum() > 100


def assert_both_agree(*overrides, scenario=None):
    """Returns the twin's first episode, so that a test can show that its feature was at work."""
    scenario = scenario or factory(*BASE, *overrides)
    episodes, decisions = play_randomly(scenario)
    assert_simpy_matches(scenario, episodes, decisions)
    return episodes[0]


@pytest.mark.parametrize(
    ("overrides", "rule"),
    [
        ([], "earliest-finish"),
        (["links.rates=[50 Mbit/s]", "servers.*.buffer=10"], "random"),
        (["ledger.padding=false", "ledger.validators=3", "cells.server_choice=batch"], "round-robin"),
        (["ledger.validators=1", "links.delay=40 ms", "slot=0.25 s"], "random"),
        (["ledger.consensus=hotstuff"], "earliest-finish"),
        (["ledger.consensus=hotstuff", "ledger.validators=3", "links.delay=40 ms"], "random"),
    ],
)
def test_factory_under_the_built_in_rules(overrides, rule):
    scenario, seeds = factory(*overrides, NO_SHEDDING, UNEVEN_INTERVALS, "reward.objective=paper-b"), range(8)
    decisions = record_decisions(scenario, seeds, problem.rule(rule, scenario, "twin", seeds))
    assert_simpy_matches(scenario, play(scenario, rule, seeds)[0], decisions)


def test_a_server_that_is_seated_again_first_waits_for_a_proposal_from_its_last_term():
    """With short slots the validators change at every block, while large proposals are still on slow links."""
    episode = assert_both_agree("slot=0.25 s", "ledger.validators=3")
    seats = episode.blocks["validators"]
    assert (seats[:-2] & ~seats[1:-1] & seats[2:]).any()


# A block's tasks are final together, so a ledger hides small errors in a task's own time. Each test runs without too.
with_and_without_ledger = pytest.mark.parametrize("ledger", [[], NO_LEDGER], ids=["pbft", "no-ledger"])


@with_and_without_ledger
@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("discipline", ["fifo", "shared", "edf", "priority"])
def test_cores_and_disciplines(discipline, cores, ledger):
    episode = assert_both_agree(*cpus(discipline, cores), *(CLASSES if discipline == "priority" else []), *ledger)
    assert episode.slots["queue_tasks"].max() > cores + 2


@with_and_without_ledger
def test_classes(ledger):
    assert set(assert_both_agree(*CLASSES, *ledger).tasks["class"]) == {0, 1, 2}


@with_and_without_ledger
@pytest.mark.parametrize("choice", ["per_task", "per_cell"])
def test_local_execution(choice, ledger):
    assert assert_both_agree(*LOCAL, f"cells.server_choice={choice}", *ledger).tasks["local"].any()


@with_and_without_ledger
def test_continuous_arrivals_that_leave_at_once(ledger):
    assert not assert_both_agree(*CONTINUOUS, "links.delay=40 ms", *ledger).tasks["dispatch_s"].any()


@with_and_without_ledger
def test_continuous_arrivals_that_wait_for_a_decision(ledger):
    assert assert_both_agree(*CONTINUOUS, *PER_TASK, *ledger).tasks["dispatch_s"].max() > 0.2


@with_and_without_ledger
def test_results_that_travel_back(ledger):
    assert np.nanmin(assert_both_agree(*RESULTS, *ledger).tasks["finality_s"]) > 0.01


def test_a_validator_fetches_a_block_whose_proposal_is_overdue():
    slow = "links.pairs=[{between: [edge-1, edge-2], rate: 100 kbit/s}]"
    assert np.diff(assert_both_agree(slow).blocks["proposed_s"]).max() < 10


def test_a_result_on_a_long_link_holds_up_no_other():
    assert_both_agree(*RESULTS, *NO_LEDGER, "links.pairs=[{between: [cell-1, cloud], delay: 300 ms}]")


def test_a_rejected_task_costs_only_its_upload():
    episode = assert_both_agree(*COSTS, *cpus("fifo", 2), *SMALL_BUFFERS)
    rejected = has(episode, "rejected")
    assert rejected.any() and episode.tasks["energy_j"][rejected].all() and not episode.tasks["price"][rejected].any()


@with_and_without_ledger
def test_unfinished_work_is_charged_for_as_much_as_was_done(ledger):
    episode = assert_both_agree(*COSTS, *EVERY_DISCIPLINE, *LOCAL, *SHORT_DRAIN, *ledger)
    assert episode.tasks["price"][np.isnan(episode.tasks["execute_s"])].any()


@with_and_without_ledger
@pytest.mark.parametrize("arrivals", [[], CONTINUOUS, CONTINUOUS + PER_TASK], ids=["slot", "at-once", "waiting"])
def test_everything_together(arrivals, ledger):
    episode = assert_both_agree(*EVERYTHING, *SHORT_DRAIN, *arrivals, *ledger)
    assert all(has(episode, outcome).any() for outcome in ("on_time", "late", "rejected", "failed"))


# Round figures let two messages reach a link at one instant by different ways, and rounding would decide their order.
RING = [
    "{between: [north, east], rate: 47.3 Mbit/s, delay: 2.113 ms}",
    "{between: [east, south], rate: 31.7 Mbit/s, delay: 3.071 ms}",
    "{between: [south, west], rate: 52.9 Mbit/s, delay: 1.931 ms}",
    "{between: [west, north], rate: 41.1 Mbit/s, delay: 4.357 ms}",
]
UNEVEN_SLOTS = ["slot=101.31 ms", "duration=6.0786 s"]
UNEVEN_RADIOS = [
    "radio.rate=[20.3 Mbit/s, 19.1 Mbit/s, 21.7 Mbit/s, 18.7 Mbit/s, 22.3 Mbit/s, 17.9 Mbit/s]",
    "network.access={cell-5: edge-1, cell-6: edge-2}",
    "links.pairs=[{between: [cell-5, edge-1], delay: 5.317 ms}, {between: [cell-6, edge-2], delay: 4.519 ms}]",
]
TO_CLOUD = ["{between: [south, region], rate: 19.3 Mbit/s, delay: 20.17 ms}"]
ONE_WAY_TO_CLOUD = [
    "{from: south, to: region, rate: 19.3 Mbit/s, delay: 6.17 ms}",
    "{from: region, to: west, rate: 7.1 Mbit/s, delay: 17.39 ms}",
]
RANDOM_GRAPHS = [
    "workload.burst=null",
    "workload.classes=["
    "{name: plain, rate: 2/s, result_size: 30 kbit, cycles: {uniform: [0.1 Gcycle, 0.3 Gcycle]}, priority: 1}, "
    "{name: wide, rate: 0.3/s, size: {uniform: [50 kbit, 300 kbit]}, result_size: 70 kbit, "
    "graph: {random: {steps: 9, width: 3, data_per_gcycle: 300 kbit}}}, "
    "{name: bare, rate: 0.5/s, priority: 2, graph: {steps: "
    "[{name: first, cycles: 0.113 Gcycle}, {name: second, cycles: 0.071 Gcycle, after: [first]}]}}]",
]
LONG_DRAIN = ["drain=200 s"]
"""The SimPy model charges an unfinished graph otherwise than the twin does."""


def continuum(*overrides, links=TO_CLOUD):
    uneven = f"network.links=[{', '.join(RING + links)}]", "ledger.intervals=[100.131 ms, 200.473 ms, 400.897 ms]"
    return load_scenario("continuum", [*UNEVEN_SLOTS, *UNEVEN_RADIOS, NO_SHEDDING, *LONG_DRAIN, *uneven, *overrides])


@pytest.mark.parametrize("rule", ["earliest-finish", "heft"])
def test_continuum_under_the_built_in_rules(rule):
    scenario = continuum("duration=15.1965 s")
    decisions = record_decisions(scenario, SEEDS, problem.rule(rule, scenario, "twin", SEEDS))
    assert_simpy_matches(scenario, play(scenario, rule, SEEDS)[0], decisions)


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        NO_LEDGER,
        ["ledger.consensus=hotstuff"],
        ["ledger.validators=3", "ledger.padding=false"],
        ["cells.server_choice=per_cell"],
        ["network.controller=south", "servers.0.discipline=shared", "servers.1.discipline=edf", *COSTS],
    ],
    ids=["pbft", "no-ledger", "hotstuff", "changing-seats", "at-once", "disciplines"],
)
def test_tasks_outputs_and_blocks_share_a_network(overrides):
    episode = assert_both_agree(scenario=continuum(*overrides))
    assert episode.links["waited_s"][12:].any() and len(set(episode.steps["server"])) == 6


@with_and_without_ledger
def test_a_way_back_that_differs_from_the_way_out(ledger):
    assert_both_agree(scenario=continuum(*ledger, links=ONE_WAY_TO_CLOUD))


@with_and_without_ledger
def test_graphs_with_several_first_and_last_steps_on_the_mesh(ledger):
    apart = ", ".join(f"{{between: [controller, cell-{cell}], delay: {1.137 * cell} ms}}" for cell in range(1, 6))
    overrides = [*RANDOM_GRAPHS, *LOCAL, *PER_TASK, *COSTS, *LONG_DRAIN, f"links.pairs=[{apart}]"]
    episode = assert_both_agree(*overrides, *ledger)
    assert episode.steps["local"].any() and episode.steps["step"].max() == 8
