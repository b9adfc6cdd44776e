"""What happened to the nodes in a live run, as entries of its summary."""

from typing import Any

from edgeledger.controller.problem import Episode
from edgeledger.experiment.live.log import Log
from edgeledger.experiment.live.recovery import recoveries
from edgeledger.ledger.genesis import tolerated
from edgeledger.scenario.schema import Scenario


def incidents(scenario: Scenario, episode: Episode, log: Log, restarts: int) -> dict[str, Any]:
    counts = {name: int(log.counts[name]) for name in ("late_decisions", "retries", "checks", "redone", "lessons")}
    counts["restarts"] = restarts
    names = dict(zip(scenario.nodes, scenario.node_index, strict=True))
    extras: dict[str, Any] = {
        "counts": counts,
        "convicted": {names[node]: offence for _, node, offence in log.convictions},
        "faults": recoveries(scenario, episode, log) if scenario.faults else [],
        "notes": [
            f"{names[node]} was convicted of {offence} at {at_s:.1f} s." for at_s, node, offence in log.convictions
        ],
    }
    if scenario.ledger.consensus != "none" and not tolerated(scenario.ledger.validators):
        extras["notes"].append("Fewer than four validators survive no Byzantine node.")
    if counts["late_decisions"]:
        extras["notes"].append(f"Cells went on with an old decision {counts['late_decisions']} times.")
    return extras
