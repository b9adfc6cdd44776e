"""Each feature and each timing fault on live nodes, against the twin under the same policy and seed."""

import numpy as np
import pytest

from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.devices import spaces as devices
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.experiment.running.simulate import simulate
from edgeledger.scenario.world import LATE, ON_TIME
from tests.devices.plays import mobile, standing
from tests.live.runs import SEED, light, slow_enough

pytestmark = pytest.mark.full

TOLERANCE = 0.1
SHORT = "duration=4 s", "work_scale=0.0002", "cells.count=2"
CLASSES = (
    "workload.classes=[{name: urgent, rate: 4/s, deadline: 1 s, priority: 1, weight: 3, cycles: 0.1 Gcycle},"
    " {name: bulk, rate: [4/s, 8/s], deadline: 6 s}]"
)


def four_servers(keys="speed: 4 GHz"):
    return f"servers=[{{name: edge, count: 4, {keys}}}]"


def small_cells(*overrides):
    return light(four_servers(), *SHORT, "workload.rate=8/s", "workload.size=100 kbit", *overrides)


def small_devices(*overrides):
    return mobile(*SHORT, "devices.count=4", "drain=30 s", "workload.deadline=3 s", *overrides)


class ToServers:
    """Each cell to a server of its own. With `each_task`, the new tasks go to these CPUs in turn."""

    def __init__(self, servers=(0, 1), each_task=()):
        self.servers, self.each_task, self.observations = servers, each_task, {}

    def decide(self, observation):
        self.observations[int(observation.slot[0])] = observation[[0]]
        turns = np.resize(np.array(self.each_task, int), observation.new_tasks.sum() * bool(self.each_task))
        zero = np.zeros(1, int)
        return cells.Decision(np.array([self.servers]), np.ones((1, 4), bool), zero, zero, turns[None])


class Alternating(ToServers):
    """Between a server and the cell's own CPU, so that it matters which slot's decision a task meets."""

    def decide(self, observation):
        self.servers = (-1, -1) if observation.slot[0] % 2 else (0, 1)
        return super().decide(observation)


class HalfToNearest:
    def __init__(self, scenario):
        self.sites_m, self.observations = np.array([server.position for server in scenario.servers]), {}

    def decide(self, observation):
        self.observations[int(observation.slot[0])] = devices.Observation(
            **{name: np.copy(value) for name, value in vars(observation).items()}
        )
        nearest = np.linalg.norm(observation.positions_m[:, :, None] - self.sites_m, axis=-1).argmin(axis=-1)
        return devices.to_one_server(nearest, 0.5, 1.5, len(self.sites_m))


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Plays a scenario live and in the twin. All scenarios here have the same nodes, and so share one testbed."""
    with start(small_cells(), "local") as testbed:

        def play(scenario, make_policy):
            folder, policies = tmp_path_factory.mktemp("run"), []

            def attempt(slowed, into):
                policies.append(make_policy())
                return run_live(slowed, testbed, SEED, policies[-1], into)

            live, in_twin = slow_enough(scenario, attempt, folder), make_policy()
            assert live.ledger["agree"] and live.extras["decision_wall_s"] > 0
            (twin,) = simulate(scenario, "twin", in_twin, [SEED])
            return live.episode, twin, policies[-1].observations, in_twin.observations

        yield play


def assert_close(live, twin, columns=(), before_s=np.inf):
    """In mean latency, in throughput, and in the means of these columns, for the tasks created before that time."""

    def figures(tasks):
        counted = tasks["created_s"] < before_s
        means = {name: np.nanmean(tasks[name][counted]) for name in ("latency_s", *columns)}
        return means | {"final": np.sum(tasks["outcome"][counted] <= LATE)}

    assert figures(live.tasks) == pytest.approx(figures(twin.tasks), rel=TOLERANCE)


def assert_same_observations(live, twin, names):
    assert live
    for slot, seen in live.items():
        for name in names:
            assert getattr(seen, name) == pytest.approx(getattr(twin[slot], name), abs=0.05), (slot, name)


POWERED = "speed: 2 GHz, power: {idle: 10 W, busy: 50 W}, price_per_gcycle: 0.1"
CONTINUOUS = "workload.arrivals=continuous", "cells.server_choice=per_cell"
FEATURES = {
    "cores": (four_servers("speed: 1 GHz, cores: 3"),),
    "shared": (four_servers("speed: 1.5 GHz, cores: 2, discipline: shared"),),
    "continuous": CONTINUOUS,
    "continuous per task": ("workload.arrivals=continuous", "cells.server_choice=per_task", "slot=0.5 s"),
    "results": ("workload.result_size=2 Mbit",),
    "decision time": ("decision_time=0.3 s",),
    "one far pair": ("links.pairs=[{between: [edge-1, edge-2], delay: 60 s}]",),
    "results and no ledger": ("workload.result_size=2 Mbit", "ledger.consensus=none"),
    "hotstuff on long links": ("ledger.consensus=hotstuff", "links.delay=60 ms"),
}


@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_of_cells(both, feature):
    live, twin, *_ = both(small_cells(*FEATURES[feature]), ToServers)
    assert_close(live, twin, ["energy_j"])
    assert live.slots["busy_s"].sum(axis=0) == pytest.approx(twin.slots["busy_s"].sum(axis=0), rel=TOLERANCE, abs=0.02)


@pytest.mark.parametrize("discipline", ["edf", "priority"])
def test_each_class_under_a_discipline(both, discipline):
    scenario = small_cells(four_servers(f"speed: 2.5 GHz, discipline: {discipline}"), CLASSES)
    live, twin, *_ = both(scenario, ToServers)
    assert_close(live, twin)
    assert live.tasks["class"].tolist() == twin.tasks["class"].tolist()
    for of_class in (live.tasks["class"] == 0, live.tasks["class"] == 1):
        # Until it is executed: a few milliseconds decide which block one of so few short tasks then meets.
        done_s = [(each.tasks["latency_s"] - each.tasks["finality_s"])[of_class].mean() for each in (live, twin)]
        assert done_s[0] == pytest.approx(done_s[1], rel=TOLERANCE, abs=0.025)  # A faithful host may add that.


def test_a_server_for_each_task_and_the_cells_own_cpu(both):
    scenario = small_cells(four_servers(POWERED), "cells.speed=0.5 GHz", "cells.server_choice=per_task")
    live, twin, *observations = both(scenario, lambda: ToServers(each_task=(-1, 0, 3, 2)))
    assert_close(live, twin, ["energy_j", "price"])
    for name in ("server", "local"):
        assert live.tasks[name].tolist() == twin.tasks[name].tolist()
    assert_same_observations(*observations, ["new_tasks", "local_backlog_s", "uplink_bps", "cores"])
    assert set(live.tasks) - {"forged"} == set(twin.tasks) - {"forged"} and set(live.slots) == set(twin.slots)


def test_a_cell_keeps_its_last_decision_while_the_next_is_late(both):
    live, twin, *_ = both(small_cells("decision_time=0.7 s", "cells.speed=3 GHz"), Alternating)
    assert_close(live, twin)
    assert live.tasks["local"].tolist() == twin.tasks["local"].tolist()
    assert live.slots["server"].tolist() == twin.slots["server"].tolist()


each_protocol = pytest.mark.parametrize("protocol", ["ledger.consensus=pbft", "ledger.consensus=hotstuff"])


@each_protocol
def test_queues_and_blocks_mean_the_same(both, protocol):
    live, twin, *_ = both(small_cells(four_servers("speed: 1.7 GHz"), "ledger.intervals=[0.5 s]", protocol), ToServers)
    assert_close(live, twin)
    assert twin.slots["queue_tasks"].max() > 2
    assert live.slots["queue_tasks"] == pytest.approx(twin.slots["queue_tasks"], abs=1)
    assert live.slots["busy_s"] == pytest.approx(twin.slots["busy_s"], abs=0.05)
    assert set(live.blocks) == set(twin.blocks)
    first = min(len(live.blocks["height"]), len(twin.blocks["height"]))
    for name, margin in {"records": 2, "proposed_s": 0.1, "committed_s": 0.1}.items():
        assert live.blocks[name][:first] == pytest.approx(twin.blocks[name][:first], abs=margin), name
    for name in ("height", "proposer", "view", "validators", "interval_s", "block_bits"):
        assert live.blocks[name][:first].tolist() == twin.blocks[name][:first].tolist(), name
    for name in ("messages", "message_bytes"):
        assert live.blocks[name].mean() == pytest.approx(twin.blocks[name].mean(), rel=TOLERANCE), name


def test_cells_take_turns_in_full_blocks(both):
    flood = "workload.rate=[40/s, 3/s]", "workload.cycles=10 Mcycle", "workload.size=10 kbit", "cells.buffer=1000"
    full = "ledger.intervals=[0.5 s]", "ledger.block_sizes=[1 Mbit]", "ledger.record_size=80 kbit"
    midway = "links.pairs=[{between: [cell-2, edge-2], delay: 100 ms}]"  # Its records come between two proposals.
    live, twin, *_ = both(small_cells(*flood, *full, midway), ToServers)
    by_cell = [[each.tasks["latency_s"][each.tasks["cell"] == cell].mean() for cell in (0, 1)] for each in (live, twin)]
    assert by_cell[0] == pytest.approx(by_cell[1], rel=TOLERANCE)
    assert by_cell[0][0] > 2.5 * by_cell[0][1]


@each_protocol
def test_a_dead_validator_misses_the_same_turns(both, protocol):
    dead = "duration=8 s", "ledger.intervals=[0.2 s]", "faults=[{at: 1.4 s, kill: edge-4}]"
    live, twin, *_ = both(small_cells(*dead, protocol), ToServers)
    assert_close(live, twin, before_s=7)
    assert (live.blocks["view"] > 0).sum() == pytest.approx((twin.blocks["view"] > 0).sum(), abs=1)


FAULTS = {
    "paused server": "pause: edge-1, for: 1.2 s",
    "paused cell": "pause: cell-1, for: 1.5 s",
    "partition": "partition: [edge-1], for: 3 s",
    "slow link": "slow_link: [cell-1, edge-1], factor: 0.03, for: 3 s",
    "dead server": "kill: edge-1",
    "dead cell": "kill: cell-1",
    "dead controller": "kill: controller",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault(both, fault):
    live, twin, *_ = both(small_cells("duration=6 s", f"faults=[{{at: 1.4 s, {FAULTS[fault]}}}]"), ToServers)
    # The last slot's tasks may wait for a killed node, whose process takes as long to start again as the host needs.
    assert_close(live, twin, before_s=5)


def test_a_lossy_link(both):
    """The engines lose different messages, so the share is one at which chance moves the mean by only a few percent."""
    lossy = "faults=[{at: 0 s, lose: [cell-1, edge-1], share: 0.07}]"
    live, twin, *_ = both(small_cells("duration=8 s", lossy), ToServers)
    assert_close(live, twin)


RANGED = ", ".join(
    f"{{name: edge-{index + 1}, speed: 4 GHz, position: [{x} m, {y} m], range: 200 m, discipline: edf}}"
    for index, (x, y) in enumerate([(333, 333), (333, 666), (666, 333), (666, 666)])
)
DEVICE_FEATURES = {
    "arrival rate": ("devices.tasks=workload", "workload.rate=1.5/s"),
    "continuous": ("devices.tasks=workload", "workload.rate=1.5/s", "workload.arrivals=continuous"),
    "range and motion": (f"servers=[{RANGED}]", "devices.mobility={model: walk, speed: 150 m/s}"),
    "results": ("workload.result_size=2 Mbit",),
}


@pytest.mark.parametrize("feature", DEVICE_FEATURES)
def test_a_feature_of_devices(both, feature):
    scenario = small_devices(*DEVICE_FEATURES[feature])
    live, twin, *observations = both(scenario, lambda: HalfToNearest(scenario))
    assert_close(live, twin, ["energy_j", "privacy", "tokens"])
    for name in ("device", "server", "parts"):
        assert live.tasks[name].tolist() == twin.tasks[name].tolist()
    assert live.slots["reward"] == pytest.approx(twin.slots["reward"], rel=TOLERANCE, abs=0.05)
    assert_same_observations(*observations, ["new_tasks", "bits", "cycles", "deadline_s", "positions_m", "backlog_s"])
    assert set(live.tasks) - {"forged"} == set(twin.tasks) - {"forged"} and set(live.slots) == set(twin.slots)


def test_a_dead_proposer_under_proof_of_stake(both):
    """Each live run draws other proposers. The world here is the same for every seed, so the twin gives the spread."""
    points = [(x, y) for x in (300, 700) for y in (250, 400, 600, 750)]
    dead = "duration=10 s", "faults=[{at: 1.5 s, kill: edge-4}]"
    scenario = standing(points, *SHORT, *dead)
    live, *_ = both(scenario, lambda: HalfToNearest(scenario))

    def figures(episode):
        tasks = {name: column[episode.tasks["created_s"] < 8] for name, column in episode.tasks.items()}
        return tasks["latency_s"].mean(), np.sum(tasks["outcome"] == ON_TIME)

    spread = np.array([figures(each) for each in simulate(scenario, "twin", HalfToNearest(scenario), range(300))])
    assert ((1 - TOLERANCE) * spread.min(axis=0) <= figures(live)).all()
    assert (figures(live) <= (1 + TOLERANCE) * spread.max(axis=0)).all()
