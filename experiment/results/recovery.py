"""How the system came through each fault of a run, and how soon an adversary was found out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.episode import Columns, Episode, TrustRecord
from edgeledger.model.faults import FaultWindow
from edgeledger.scenario.schema.faults import ADVERSARY_KINDS
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import LATE, ON_TIME, STAGES

# A slot is hurt when its on-time share falls below, or its latency rises above, these multiples of the usual.
_HURT_SHARE, _HURT_LATENCY = 0.9, 1.5
_OFFENCES = {"cheat": "cheating", "byzantine": "equivocation"}
DOUBTED_BELOW = 0.5
"""A server with less reputation than this has been found out: the chain holds more against it than for it."""


def recoveries(scenario: Scenario, episode: Episode, trust: TrustRecord) -> list[dict[str, Any]]:
    """An entry for each fault that began, as it was drawn. docs/faults.md defines them."""
    slots, names = len(episode.slots["slot"]), list(scenario.target_index)
    starts_s = np.arange(slots) * scenario.slot
    windows = [window for window in trust.faults if window.start_s < slots * scenario.slot]
    if not windows:
        return []
    during = [(starts_s + scenario.slot > window.start_s) & (starts_s < window.end_s) for window in windows]
    standing = np.array(list(trust.forgers), int)
    tasks = _as_seen(episode.tasks, standing)
    created_s, final_s = tasks["created_s"], tasks["created_s"] + tasks["latency_s"]
    # Redoing a cheat's old results is that fault's cost, not that of whatever else went on when they were created.
    redone = np.array(list(trust.superseded), int)
    for task, first in trust.superseded.items():
        tasks["outcome"][task], tasks["latency_s"][task] = first
    hurt, cleared_s = _hurt_slots(tasks, scenario.slot, calm=~np.any(during, axis=0))
    commits_s = np.append(0.0, episode.blocks["committed_s"])
    entries = []
    for window, struck in zip(windows, during, strict=True):
        # The aftermath is the unbroken run of hurt slots that follows the fault.
        after = starts_s >= window.end_s
        suffered = hurt & (struck | (after & (np.cumsum(after & ~hurt) == 0)))
        over_s = max([window.start_s, *cleared_s[suffered]])
        gaps_s = np.diff(commits_s)[(commits_s[1:] > window.start_s) & (commits_s[:-1] < window.end_s)]
        charge = [window.nodes[0], _OFFENCES.get(window.kind)]
        caught_s = [at_s for at_s, *whom_and_why in trust.convictions if whom_and_why == charge]
        forged = 0
        if window.kind == "cheat":
            own = redone[created_s[redone] < max([window.end_s, *caught_s])]
            over_s = np.nanmax(final_s[own], initial=over_s)
            its = [task for task, servers in trust.forgers.items() if window.nodes[0] in servers]
            forged = int(np.sum((created_s[its] < window.end_s) & (final_s[its] > window.start_s)))
        entries.append(
            {
                "kind": window.kind,
                "nodes": [names[node] for node in window.nodes],
                "at_s": window.start_s,
                "for_s": window.end_s - window.start_s,
                "amount": window.amount if window.amount and not window.tasks else None,
                "behaviour": window.behaviour or None,
                "recovery_s": None if suffered[-1] or forged else float(over_s - window.start_s),
                "longest_block_gap_s": float(gaps_s.max()) if len(gaps_s) else None,
                "detected_after_s": _detected_after_s(window, trust, scenario.slot),
                "convicted_after_s": next((at_s - window.start_s for at_s in caught_s if at_s > window.start_s), None),
                "forged_accepted": forged,
            }
        )
    return entries


def _as_seen(tasks: Columns, forged: NDArray[Any]) -> Columns:
    """A forged result is its cheat's doing alone, so the slots are judged as the cells saw them."""
    seen = {name: tasks[name].copy() for name in ("created_s", "latency_s", "outcome")}
    if len(forged):
        seen["latency_s"][forged] = sum(tasks[f"{stage}_s"][forged] for stage in STAGES)
        seen["outcome"][forged] = np.where(seen["latency_s"][forged] <= tasks["deadline_s"][forged], ON_TIME, LATE)
    return seen


def _detected_after_s(window: FaultWindow, trust: TrustRecord, slot_s: float) -> float | None:
    """Until the chain convicts or doubts one of its servers: 0 if it did already, and None if it never does."""
    if window.kind not in ADVERSARY_KINDS:
        return None
    ends_s = np.arange(1, len(trust.reputation) + 1) * slot_s
    doubted = (trust.reputation[:, list(window.nodes)] < DOUBTED_BELOW).any(axis=1) & (ends_s > window.start_s - slot_s)
    moments_s = [*ends_s[doubted][:1], *(at_s for at_s, server, _ in trust.convictions if server in window.nodes)]
    return max(float(min(moments_s)) - window.start_s, 0.0) if moments_s else None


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
