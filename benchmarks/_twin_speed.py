"""Times the twin and the SimPy model on the same episodes, in CPU time."""

import time

import numpy as np

from benchmarks._simpy_cells import Testbed
from edgeledger.controller.cells.rules import EarliestFinish
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.loading.load import load_scenario

REPEATS = 5
SIMPY_SEEDS = 4


def record_decisions(scenario, seeds, policy):
    """What a policy decides in the twin, slot by slot, to be replayed without its cost."""
    twin, decisions = CellsTwin(scenario, seeds), []
    for _ in range(scenario.slots):
        decisions.append(policy.decide(twin.observe()))
        twin.step(decisions[-1])
    return decisions


def simpy_latencies_s(scenario, seed, row, decisions):
    return Testbed(scenario, seed, [decision[row] for decision in decisions]).run()


def compare(batch, name="factory", overrides=("cells.buffer=1000",), unit="tasks/s"):
    """Both sides draw their worlds, play them through the drain, and give every task's latency.

    The SimPy model does not shed load, so the cells' buffers must be too large for the twin to.
    """
    scenario, seeds = load_scenario(name, overrides), range(max(batch, SIMPY_SEEDS))
    decisions = record_decisions(scenario, seeds, EarliestFinish(scenario))
    groups = [(seeds[at : at + batch], [each[at : at + batch] for each in decisions]) for at in seeds[::batch]]

    def twin():
        episodes = []
        for group, own in groups:
            environment = CellsTwin(scenario, group)
            for decision in own:
                environment.observe()
                environment.step(decision)
            episodes += environment.finish()
        return [episode.tasks["latency_s"] for episode in episodes]

    def simpy():
        return [simpy_latencies_s(scenario, seed, seed, decisions) for seed in seeds[:SIMPY_SEEDS]]

    def amount(latencies_s):
        return sum(map(len, latencies_s)) if unit == "tasks/s" else len(latencies_s) * scenario.slots

    (twin_s, ours_s), (simpy_s, baseline_s) = _fastest(twin), _fastest(simpy)
    ours, baseline = amount(ours_s) / twin_s, amount(baseline_s) / simpy_s
    ours_s, baseline_s = np.concatenate(ours_s[:SIMPY_SEEDS]), np.concatenate(baseline_s)
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": ours / baseline,
        "unit": unit,
        "episodes_at_once": batch,
        "mean_latency_s": {"twin": float(np.nanmean(ours_s)), "simpy": float(np.nanmean(baseline_s))},
        "share_within_1_ms": float(np.mean(np.isclose(ours_s, baseline_s, rtol=0, atol=1e-3, equal_nan=True))),
    }


def _fastest(play):
    times_s = []
    for _ in range(REPEATS):
        start_s = time.process_time()
        latencies_s = play()
        times_s.append(time.process_time() - start_s)
    return min(times_s), latencies_s
