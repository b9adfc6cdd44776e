"""How the testbed came through each fault of a live run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.experiment.live.log import Log
from edgeledger.experiment.live.plan import planned_faults
from edgeledger.model.episode import Columns, Episode
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import ON_TIME

# A slot is hurt when its on-time share falls below, or its latency rises above, these multiples of the usual.
_HURT_SHARE, _HURT_LATENCY = 0.9, 1.5
_OFFENCES = {"cheat": "cheating", "byzantine": "equivocation"}


def recoveries(
    scenario: Scenario, episode: Episode, log: Log, forgers: Mapping[int, set[str]] | None = None
) -> list[dict[str, Any]]:
    """An entry for each fault, as docs/faults.md defines it.

    `episode` has the tasks as their cells saw them, and `forgers` says who forged the results that still stand.
    """
    slots, windows = len(episode.slots["slot"]), planned_faults(scenario)
    starts_s = np.arange(slots) * scenario.slot
    during = [(starts_s + scenario.slot > window.start_s) & (starts_s < window.end_s) for window in windows]
    # Redoing a cheat's old results is that fault's cost, not that of whatever else went on when they were created.
    tasks = {name: episode.tasks[name].copy() for name in ("created_s", "latency_s", "outcome")}
    created_s, final_s = tasks["created_s"], tasks["created_s"] + tasks["latency_s"]
    redone = np.array(list(log.superseded), int)
    for task, first in log.superseded.items():
        tasks["outcome"][task], tasks["latency_s"][task] = first
    hurt, cleared_s = _hurt_slots(tasks, scenario.slot, calm=~np.any(during, axis=0))
    commits_s = np.append(0.0, episode.blocks["committed_s"])
    entries = []
    for fault, window, struck in zip(scenario.faults, windows, during, strict=True):
        # The aftermath is the unbroken run of hurt slots that follows the fault.
        after = starts_s >= window.end_s
        suffered = hurt & (struck | (after & (np.cumsum(after & ~hurt) == 0)))
        over_s = max([window.start_s, *cleared_s[suffered]])
        gaps_s = np.diff(commits_s)[(commits_s[1:] > window.start_s) & (commits_s[:-1] < window.end_s)]
        offence = _OFFENCES.get(fault.kind)
        caught_s = [at_s for at_s, *charge in log.convictions if charge == [window.nodes[0], offence]]
        forged = 0
        if fault.kind == "cheat":
            own = redone[created_s[redone] < max([window.end_s, *caught_s])]
            over_s = np.nanmax(final_s[own], initial=over_s)
            standing = [task for task, nodes in (forgers or {}).items() if window.nodes[0] in nodes]
            forged = int(np.sum((created_s[standing] < window.end_s) & (final_s[standing] > window.start_s)))
        entries.append(
            {
                "kind": fault.kind,
                "nodes": list(fault.targets),
                "at_s": window.start_s,
                "for_s": window.end_s - window.start_s,
                "recovery_s": None if suffered[-1] or forged else float(over_s - window.start_s),
                "longest_block_gap_s": float(gaps_s.max()) if len(gaps_s) else None,
                "convicted_after_s": next((at_s - window.start_s for at_s in caught_s if at_s > window.start_s), None),
                "forged_accepted": forged,
            }
        )
    return entries


def _hurt_slots(tasks: Columns, slot_s: float, calm: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Whose tasks fared worse than those of the calm slots, and when the last of each slot's tasks was final."""
    slots = len(calm)
    slot = np.minimum(tasks["created_s"] / slot_s + 1e-9, slots - 1).astype(int)
    latency_s = np.nan_to_num(tasks["latency_s"])
    offered, final = np.bincount(slot, minlength=slots), np.bincount(slot, latency_s > 0, slots)
    on_time = np.bincount(slot, tasks["outcome"] == ON_TIME, slots)
    waited_s = np.bincount(slot, latency_s, slots)
    usual = calm if final[calm].any() else np.ones(slots, bool)
    hurt = on_time * offered[usual].sum() < _HURT_SHARE * on_time[usual].sum() * offered
    hurt |= waited_s * final[usual].sum() > _HURT_LATENCY * waited_s[usual].sum() * final
    cleared_s = np.arange(1, slots + 1) * slot_s
    np.maximum.at(cleared_s, slot, tasks["created_s"] + latency_s)
    return hurt, cleared_s
