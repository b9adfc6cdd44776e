"""Judges whether the host kept up with a live run."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgeledger.experiment.live.plan import Scales
from edgeledger.model.episode import Columns, Episode
from edgeledger.scenario.schema.graph import TaskGraph
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import LATE, REJECTED

TOLERANCE = 0.05
"""The share of the mean latency, of its 95th percentile and of the tasks' outcomes that the host may change."""
# Only final tasks say what the host added to them, so the nodes' own timers are judged too. About ten lie on a task's
# way, so this much lateness in each distorts its latency by a tenth.
_LAG_SHARE = 0.01
# Each further step in a row adds about three events to those ten.
_STEP_EVENTS_SHARE = 0.3
# Work that overruns may add this share to the mean latency, as long as most tasks keep their time.
_OVERRUN_LATENCY_SHARE, _OVERRUN_SHARE = 0.02, 0.25
# Tiny tasks share a transaction, so a block that leaves some waiting need not be filled to its last record.
_FULL_SHARE = 0.9

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Host:
    """What the host did to a run. The summary lists these."""

    mean_added_s: float
    """To the latency of a final task."""
    p95_added_s: float
    """To the 95th percentile of the latency."""
    made_late_share: float
    """Of the offered tasks, those that would have been on time."""
    mean_lag_s: float
    overrun_share: float
    mean_overrun_s: float

    @classmethod
    def of(cls, tasks: Columns, added_s: Floats, counts: Counter[str]) -> "Host":
        final = tasks["outcome"] <= LATE
        latency_s = tasks["latency_s"][final]
        ideal_s = np.maximum(latency_s - added_s[final], 0.0)
        made_late = (tasks["outcome"][final] == LATE) & (ideal_s <= tasks["deadline_s"][final])
        mean_added_s, p95_added_s = (_mean_and_p95(latency_s) - _mean_and_p95(ideal_s)).tolist()
        executions = max(counts["executions"], 1)
        return cls(
            mean_added_s=mean_added_s,
            p95_added_s=p95_added_s,
            made_late_share=int(made_late.sum()) / max(len(final), 1),
            mean_lag_s=counts["lag_s"] / max(counts["events"], 1),
            overrun_share=counts["overruns"] / executions,
            mean_overrun_s=counts["overrun_s"] / executions,
        )


def _mean_and_p95(seconds: Floats, otherwise_s: float = 0.0) -> Floats:
    return np.array([seconds.mean(), np.percentile(seconds, 95)] if len(seconds) else [otherwise_s] * 2)


def backlog_added_s(scenario: Scenario, episode: Episode, block_slip_s: Floats) -> Floats:
    """What the lateness of earlier blocks added to each task's wait for its own.

    A late block puts off the next, unless the interval covers it. While blocks are full, nothing makes up for that
    time, so it adds up. A rejection shows that the backlog had met its bound, and later tasks start afresh from there.
    """
    tasks, blocks = episode.tasks, episode.blocks
    if not len(proposed_s := blocks["proposed_s"]):
        return np.zeros(len(tasks["block"]))
    rows = np.arange(len(proposed_s))
    put_off_s = np.clip(np.diff(proposed_s) - blocks["interval_s"][1:], 0.0, block_slip_s[:-1])
    lost_s = np.cumsum([0.0, 0.0, *put_off_s])  # Before each block, and after the last.
    full = blocks["records"] >= [_FULL_SHARE * scenario.ledger.capacity(bits) for bits in blocks["block_bits"]]
    busy_since = np.maximum.accumulate(np.where(np.append(False, full[:-1]), 0, rows))
    rejected_s = np.maximum.accumulate(np.where(tasks["outcome"] == REJECTED, tasks["created_s"], 0.0))
    own = np.minimum(np.searchsorted(blocks["height"], tasks["block"]), rows[-1])
    first = np.clip(np.searchsorted(proposed_s, rejected_s), busy_since[own], own)
    return np.asarray(np.fmin(lost_s[own + 1] - lost_s[first], tasks["finality_s"]))


def overflow(counts: Counter[str]) -> str:
    """The model's links lose nothing to a long queue, so a run is not faithful if the relay had to."""
    if not counts["relay_overflows"]:
        return ""
    return (
        f"The relay had no room for {counts['relay_overflows']:,.0f} messages that were queueing for links. "
        "Send less over the fullest links of links.csv, or lower cells.buffer."
    )


def mean_depth(scenario: Scenario, tasks: Columns) -> float:
    """How many steps lie in a row on a task's way."""
    if not (scenario.workload.has_graphs and len(tasks["class"])):
        return 1.0
    return float(np.take([_depth(graph) if graph else 1 for graph in scenario.workload.graphs], tasks["class"]).mean())


def _depth(graph: TaskGraph) -> int:
    depths = [1] * len(graph.names)
    for parent, child in zip(graph.parent.tolist(), graph.child.tolist(), strict=True):  # In order of parent.
        depths[child] = max(depths[child], depths[parent] + 1)
    return max(depths)


def judge(scenario: Scenario, host: Host, tasks: Columns, scales: Scales) -> str:
    """How the host distorted the run and what to change, or nothing if it was faithful as far as can be told."""
    depth = mean_depth(scenario, tasks)
    if scenario.links.emulate and scenario.execution == "emulated":
        return distortion(host, tasks, scales, scenario.slot, depth)
    mean_s, _ = _mean_and_p95(tasks["latency_s"][tasks["outcome"] <= LATE], scenario.slot)
    if scenario.execution == "emulated" and _overran(host, mean_s, depth):
        return _overrun_advice(host, scales)
    if host.mean_lag_s > TOLERANCE * max(mean_s, scenario.slot):
        return (
            f"Nodes ran {host.mean_lag_s * 1e3:.1f} ms late on average, so they did not keep to the scenario's "
            "schedule. Free the host's CPUs, lengthen slot, or lower the load."
        )
    return ""


def not_judged(scenario: Scenario) -> list[str]:
    """What `judge` cannot tell about a run of this scenario, as sentences for its summary."""
    sentences = []
    if not scenario.links.emulate:
        sentences.append("The links were real, so the verdict does not judge the time that messages took.")
    if scenario.execution == "measured":
        sentences.append("Execution was measured, so the verdict does not judge the time that tasks took.")
    if sentences:
        sentences.append("What the hosts added is part of the results, and was not judged either.")
    return sentences


def _overran(host: Host, mean_latency_s: float, depth: float) -> bool:
    return host.overrun_share > _OVERRUN_SHARE or host.mean_overrun_s * depth > _OVERRUN_LATENCY_SHARE * mean_latency_s


def _overrun_advice(host: Host, scales: Scales) -> str:
    return (
        f"The real work of {host.overrun_share:.0%} of the tasks outlasted their emulated time. Free the "
        f"host's CPUs, or lighten it with --set work_scale={scales.work / 3:.2g}."
    )


def distortion(host: Host, tasks: Columns, scales: Scales, slot_s: float, depth: float = 1.0) -> str:
    """The verdict on a run whose speeds and links were all emulated."""
    lag_s, overrun_s = host.mean_lag_s * (1 + _STEP_EVENTS_SHARE * (depth - 1)), host.mean_overrun_s * depth
    mean_s, p95_s = _mean_and_p95(tasks["latency_s"][tasks["outcome"] <= LATE], slot_s)
    excess, finding = max(
        (
            host.mean_added_s / (TOLERANCE * mean_s),
            f"The host added {host.mean_added_s / mean_s:.0%} of the mean latency",
        ),
        (host.p95_added_s / (TOLERANCE * p95_s), f"The host added {host.p95_added_s / p95_s:.0%} of the p95 latency"),
        (host.made_late_share / TOLERANCE, f"The host made {host.made_late_share:.0%} of the tasks late"),
        (lag_s / (_LAG_SHARE * mean_s), f"Nodes ran {host.mean_lag_s * 1e3:.1f} ms late on average"),
    )
    if _overran(host, mean_s, depth) and (excess <= 1 or overrun_s > host.mean_added_s / 2):
        return _overrun_advice(host, scales)
    if excess > 1:
        slower = math.ceil(scales.time * min(1.5 * excess, 20))
        return f"{finding}. Free the host's CPUs, or slow the run with --set time_scale={slower}."
    return ""
