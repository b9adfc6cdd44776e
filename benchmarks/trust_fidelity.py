"""Adversaries in the twin against live nodes: `greedy` on ten seeds of `trust`, cut to 30 s. About six minutes.

Live cells draw their checks in secret, so only means can agree. One does if the live mean is within 15% of the twin's,
or within the twin's 95% interval over these seeds. The baseline is the twin without the adversaries.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks._live import Turn, play_live
from edgeledger.controller.cells import problem
from edgeledger.experiment.results.bootstrap import estimate
from edgeledger.experiment.results.incidents import fault_entries, trust_figures
from edgeledger.experiment.running.simulate import simulate
from edgeledger.model.episode import Episode
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario

RULE, OVERRIDES, TOLERANCE = "greedy", ["duration=30 s"], 0.15


def figures(scenario: Scenario, episode: Episode) -> dict[str, float]:
    """An adversary that is not found out in time counts until the run's end."""
    trust, detected_s = trust_figures(episode), {"cheat": np.nan, "flaky": np.nan}
    for fault in reversed(fault_entries(scenario, episode)["faults"]):  # Of a fault that repeats, the first stays.
        if fault["kind"] in detected_s:
            after_s = fault["detected_after_s"]
            detected_s[fault["kind"]] = min(np.inf if after_s is None else after_s, scenario.duration - fault["at_s"])
    return {
        "forged_accepted": trust["forged_accepted"],
        "forged_in_all": trust["forged_accepted"] + trust["forged_redone"],
        "checking_share": trust["checking_share"],
        **{f"{kind}_detected_after_s": after_s for kind, after_s in detected_s.items()},
    }


def set_beside(live: list[dict[str, float]], scenario: Scenario, seeds: Sequence[int]) -> dict[str, dict[str, Any]]:
    episodes = simulate(scenario, "twin", problem.rule(RULE, scenario, "twin", seeds), seeds)
    twin, table = [figures(scenario, episode) for episode in episodes], {}
    for name in live[0]:
        seen = float(np.mean([each[name] for each in live]))
        mean, low, high = estimate(np.array([[each[name] for each in twin]], float))
        is_near = mean is not None and abs(seen - mean) <= TOLERANCE * mean
        is_inside = low is not None and low <= seen <= high
        table[name] = {"live": seen, "twin": mean, "interval": [low, high], "near": is_near, "inside": is_inside}
    return table


def measure(seeds: Sequence[int] = range(10)) -> dict[str, Any]:
    scenario, blind = load_scenario("trust", OVERRIDES), load_scenario("trust", [*OVERRIDES, "faults=[]"])
    results = play_live("trust", OVERRIDES, [Turn(RULE, seed) for seed in seeds])
    live = [figures(scenario, result.episode) for result in results]
    tables = [set_beside(live, each, seeds) for each in (scenario, blind)]
    ours, baseline = (float(np.mean([row["near"] or row["inside"] for row in each.values()])) for each in tables)
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": ours / max(baseline, 1 / len(live[0])),
        "unit": "share of figures that agree with live nodes",
        "unfaithful_runs": sum(not result.faithful for result in results),
        "time_scale": results[0].time_scale,
        **tables[0],
    }
