"""What happened to the nodes in a live run, as entries of its summary."""

from typing import Any

import numpy as np

from edgeledger.experiment.live.log import Log
from edgeledger.experiment.live.recovery import recoveries
from edgeledger.experiment.results.sample import is_final
from edgeledger.ledger.terms import tolerated
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario


def incidents(scenario: Scenario, episode: Episode, log: Log, restarts: int) -> dict[str, Any]:
    counts = {name: int(log.counts[name]) for name in ("late_decisions", "retries", "checks", "redone", "lessons")}
    counts["restarts"] = restarts
    names = dict(zip(scenario.nodes, scenario.node_index, strict=True))
    extras: dict[str, Any] = {
        "counts": counts,
        "convicted": {names[node]: offence for _, node, offence in log.convictions},
        "trust": _trust(episode, log),
        "faults": _faults(scenario, episode, log) if scenario.faults else [],
        "notes": [
            f"{names[node]} was convicted of {offence} at {at_s:.1f} s." for at_s, node, offence in log.convictions
        ],
    }
    if forged := extras["trust"]["forged_accepted"]:
        cheats = ", ".join(sorted({names[node] for nodes in log.forgers.values() for node in nodes}))
        extras["notes"].append(
            f"Forged results from {cheats} were accepted for {forged:,} of {len(episode.tasks['forged']):,} tasks. "
            f"Those tasks count as failed. Cells asked for {counts['checks']:,} checks; see ledger.audit_share."
        )
    if scenario.ledger.consensus != "none" and not tolerated(scenario.ledger.validators):
        extras["notes"].append("Fewer than four validators survive no Byzantine node.")
    if counts["late_decisions"]:
        extras["notes"].append(f"Cells went on with an old decision {counts['late_decisions']} times.")
    return extras


def _trust(episode: Episode, log: Log) -> dict[str, Any]:
    redone = np.isin(episode.tasks["task_id"], list(log.forgery_discarded)) & is_final(episode)
    cycles = log.counts["checking_cycles"] + log.counts["task_cycles"]
    return {
        "forged_accepted": int(episode.tasks["forged"].sum()),
        "forged_redone": int(redone.sum()),
        "checks": int(log.counts["checks"]),
        "disputed": int(log.counts["disputed"]),
        "checking_share": log.counts["checking_cycles"] / cycles if cycles else 0.0,
    }


def _faults(scenario: Scenario, episode: Episode, log: Log) -> list[dict[str, Any]]:
    """A forged result is its cheat's doing alone, so the slots are judged as the cells saw them."""
    tasks = log.task_columns(np.arange(len(log.settled)), as_seen=True)
    played = tasks["created_s"] < (len(episode.slots["slot"]) - 1e-9) * scenario.slot
    seen = Episode({name: column[played] for name, column in tasks.items()}, episode.slots, episode.blocks)
    return recoveries(scenario, seen, log, log.forgers)
