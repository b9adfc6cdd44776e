"""Tasks a second through the twin on `trust`, against the same scenario without its adversaries, in CPU time.

Each side draws its worlds and faults, replays what `trust-aware` decided there, and gives its episodes. The plain side
has no checks either.
"""

import time
from dataclasses import replace
from typing import Any

from benchmarks._twin_speed import REPEATS, record_decisions
from edgeledger.controller.cells.trust_aware import TrustAware
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.loading.load import load_scenario

SEEDS = range(32)


def measure() -> dict[str, Any]:
    hostile, calm = load_scenario("trust"), load_scenario("trust", ["faults=[]"])
    sides = {
        name: (scenario, record_decisions(scenario, SEEDS, TrustAware(scenario)))
        for name, scenario in (("hostile", hostile), ("calm", calm))
    }
    unchecked = [replace(decision, audit=None) for decision in sides["calm"][1]]
    sides["plain"] = load_scenario("trust", ["faults=[]", "ledger.audit_share=0"]), unchecked
    turns = [{name: _tasks_per_s(*side) for name, side in sides.items()} for _ in range(REPEATS)]
    rates = {name: max(turn[name] for turn in turns) for name in sides}
    return {
        "ours": rates["hostile"],
        "baseline": rates["calm"],
        "ratio": rates["hostile"] / rates["calm"],
        "unit": "tasks/s",
        "with_no_checks_either": rates["plain"],
        "ratio_to_that": rates["hostile"] / rates["plain"],
    }


def _tasks_per_s(scenario, decisions) -> float:
    started_s, twin = time.process_time(), CellsTwin(scenario, SEEDS)
    for decision in decisions:
        twin.observe()
        twin.step(decision)
    return sum(len(episode.tasks["outcome"]) for episode in twin.finish()) / (time.process_time() - started_s)
