"""Judges a live run: whether the host kept up, and how the testbed came through each fault."""

import math
from collections import Counter
from typing import Any

import numpy as np

from edgeledger.controller.problem import Episode
from edgeledger.experiment.live_plan import Scales, fault_windows
from edgeledger.scenario.schema import Scenario
from edgeledger.scenario.world import OUTCOMES

# About ten scheduled events lie on a task's way, so this much lateness in each distorts its latency by a tenth.
_LAG_SHARE = 0.01
_OVERRUN_SHARE = 0.05
_NORMAL_SHARE = 0.9
_AFTERMATH_SLOTS = 10
_OFFENCES = ("cheat", "byzantine")


def host_figures(counts: Counter[str]) -> dict[str, float]:
    return {
        "mean_lag_s": counts["lag_s"] / max(counts["events"], 1),
        "overrun_share": counts["overruns"] / max(counts["executions"], 1),
    }


def distortion(episode: Episode, counts: Counter[str], scales: Scales, slot_s: float) -> str:
    """How the host distorted the run and what to change, or nothing if it was faithful."""
    host, latency_s = host_figures(counts), episode.tasks["latency_s"]
    allowed_s = _LAG_SHARE * (np.nanmean(latency_s) if np.isfinite(latency_s).any() else slot_s)
    if host["mean_lag_s"] > allowed_s:
        slower = math.ceil(scales.time * min(1.5 * host["mean_lag_s"] / allowed_s, 20))
        return (
            f"Nodes ran {host['mean_lag_s'] * 1e3:.1f} ms behind schedule on average, where {allowed_s * 1e3:.1f} ms "
            f"is the limit for these latencies. Free the host's CPUs, or slow the run with --set time_scale={slower}."
        )
    if host["overrun_share"] > _OVERRUN_SHARE:
        return (
            f"The real work of {host['overrun_share']:.0%} of the tasks outlasted their emulated time. Free the "
            f"host's CPUs, or lighten it with --set work_scale={scales.work / 3:.2g}."
        )
    return ""


def recoveries(scenario: Scenario, episode: Episode, convictions: list[tuple[float, str, str]]) -> list[dict[str, Any]]:
    """An entry for each fault, as docs/faults.md defines it."""
    slots, tasks = len(episode.slots["slot"]), episode.tasks
    slot = np.minimum(tasks["created_s"] / scenario.slot + 1e-9, slots - 1).astype(int)
    offered = np.bincount(slot, minlength=slots)
    on_time = np.bincount(slot, tasks["outcome"] == OUTCOMES.index("on_time"), slots)
    starts_s, windows = np.arange(slots) * scenario.slot, fault_windows(scenario)
    calm = starts_s < min(window.start_s for window in windows)
    usual_share = on_time[calm].sum() / offered[calm].sum() if offered[calm].any() else 1.0
    hurt = on_time < _NORMAL_SHARE * usual_share * offered
    commits_s = np.append(0.0, episode.blocks["committed_s"])
    entries = []
    for fault, window in zip(scenario.faults, windows, strict=True):
        later_s = [other.start_s for other in windows if other.start_s >= window.end_s]
        until_s = min(*later_s, window.end_s + _AFTERMATH_SLOTS * scenario.slot, slots * scenario.slot)
        watched = (starts_s + scenario.slot > window.start_s) & (starts_s < until_s)
        last_hurt_s = starts_s[watched & hurt].max(initial=window.start_s - scenario.slot) + scenario.slot
        gaps_s = np.diff(commits_s)[(commits_s[1:] > window.start_s) & (commits_s[:-1] < window.end_s)]
        caught_s = [at_s for at_s, node, _ in convictions if node in window.nodes and at_s > window.start_s]
        entries.append(
            {
                "kind": fault.kind,
                "nodes": list(fault.targets),
                "at_s": window.start_s,
                "for_s": window.end_s - window.start_s,
                "recovery_s": float(last_hurt_s - window.start_s) if last_hurt_s < until_s else None,
                "longest_block_gap_s": float(gaps_s.max()) if len(gaps_s) else None,
                "convicted_after_s": caught_s[0] - window.start_s if caught_s and fault.kind in _OFFENCES else None,
            }
        )
    return entries
