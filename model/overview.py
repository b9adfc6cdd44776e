"""A scenario in a few lines: enough to see a wrong unit or an impossible load before running it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgeledger.model import capacity
from edgeledger.model.capacity import Floats
from edgeledger.scenario.schema.graph import TaskGraph
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.units import BIT_RATE, BITS, CYCLES, TIME, Unit
from edgeledger.scenario.world import delays_s, uplink_bps

_INDENT = " " * 8


class OfferedLoad(NamedTuple):
    """What a scenario's workload asks for on average, bursts included."""

    tasks_per_s: float
    share: float
    """Of the cycles of all the servers."""


class _MeanTask(NamedTuple):
    """Of one class, or of a workload that has none."""

    name: str
    per_s: Floats
    """At each source."""
    bits: float
    cycles: float
    deadline_s: float
    result_bits: float
    graph: TaskGraph | None = None

    @property
    def uploads(self) -> int:
        """Each step that has no parent gets the task's payload."""
        return len(self.graph.names) - len(set(self.graph.child)) if self.graph else 1

    @property
    def results(self) -> int:
        return len(self.graph.names) - len(set(self.graph.parent)) if self.graph else 1


class _ResourceLoad(NamedTuple):
    resource: str
    share: float
    detail: str


def offered_load(scenario: Scenario) -> OfferedLoad:
    tasks_per_s = scenario.expected_tasks / scenario.duration
    cycles_per_s = sum(task.per_s.sum() * task.cycles for task in _mean_tasks(scenario))
    return OfferedLoad(tasks_per_s, float(cycles_per_s / capacity.server_hz(scenario)))


def overview(scenario: Scenario) -> list[str]:
    tasks, radio_bps, ledger = _mean_tasks(scenario), capacity.best_radio_bps(scenario), scenario.ledger
    loads = [_cpu_load(scenario, tasks), _radio_load(scenario, tasks, radio_bps)]
    if scenario.network:
        loads += _network_load(scenario)
    if ledger.consensus != "none":
        loads.append(_ledger_load(scenario))
    bottleneck = max(loads, key=lambda load: load.share)
    devices = f", {scenario.devices.count} devices" if scenario.problem == "devices" else ""
    routers = f", {len(scenario.routers):,} routers" if scenario.network else ""
    lines = [
        f"Nodes:  {len(scenario.servers)} servers ({len(scenario.edges)} edge), {scenario.cells.count} cells{devices}"
        + routers,
        f"Time:   {scenario.slots:,} slots of {TIME.format(scenario.slot)}",
        "Tasks:  " + f"\n{_INDENT}".join(_task_lines(scenario, tasks)),
        "Load:   " + f"\n{_INDENT}".join(f"{load.resource:<7}{load.share:.1%} {load.detail}" for load in loads),
    ]
    if bottleneck.share:
        lines.append(f"{_INDENT}The bottleneck is the {bottleneck.resource}.")
    if ledger.consensus != "none":
        survived = f"surviving {ledger.validators // 3} crashed or {(ledger.validators - 1) // 3} Byzantine"
        lines.append(f"Ledger: {ledger.consensus}, {ledger.validators} validators, {survived}")
    over = [load for load in loads if load.share > 1]
    warnings = [f"the {load.resource} is at {load.share:.0%}, so tasks will wait, or be rejected" for load in over]
    warnings += (warning for task in tasks for warning in _missed_deadline(scenario, task, float(radio_bps.max())))
    return [*lines, *(f"Warning: {warning}." for warning in warnings)]


def _mean_tasks(scenario: Scenario) -> list[_MeanTask]:
    workload, per_s = scenario.workload, scenario.offered_per_s
    if not workload.classes:
        return [
            _MeanTask(
                "",
                per_s[0],
                workload.mean_bits,
                workload.mean_cycles,
                workload.mean_deadline,
                workload.mean_result_bits,
            )
        ]
    return [
        _MeanTask(
            each.name,
            rates,
            demand.size.mean,
            demand.drawn_cycles,
            demand.deadline.mean,
            demand.result_size.mean if demand.result_size else 0.0,
            graph,
        )
        for each, demand, graph, rates in zip(workload.classes, workload.demands, workload.graphs, per_s, strict=True)
    ]


def _about(value: float, unit: Unit) -> str:
    return unit.format(float(f"{value:.3g}"))


def _task_lines(scenario: Scenario, tasks: list[_MeanTask]) -> Iterator[str]:
    drawn = not (scenario.workload.trace or scenario.one_task_a_slot)
    for task, demand in zip(tasks, scenario.workload.demands, strict=True):
        rate = f"{task.per_s.sum():,.4g} a second{' with bursts' * bool(drawn and demand.burst)}"
        sizes = f"{_about(task.bits, BITS)} and {_about(task.cycles, CYCLES)}"
        yield f"{task.name}{': ' * bool(task.name)}{rate}, of {sizes} on average"
        if graph := task.graph:
            shape = f"{len(graph.names):,} steps and {len(graph.bits):,} edges with {_about(graph.bits.sum(), BITS)}"
            yield f"  in {shape}; the longest path has {_about(graph.critical_cycles, CYCLES)}"


def _cpu_load(scenario: Scenario, tasks: list[_MeanTask]) -> _ResourceLoad:
    cycles_per_s, servers_hz = (
        float(sum(task.per_s.sum() * task.cycles for task in tasks)),
        capacity.server_hz(scenario),
    )
    if not (own_hz := scenario.sources * capacity.local_hz(scenario)):
        return _ResourceLoad("CPU", cycles_per_s / servers_hz, "of the servers' cycles")
    detail = f"of the servers' and {scenario.problem}' cycles ({cycles_per_s / servers_hz:.1%} of the servers' alone)"
    return _ResourceLoad("CPU", cycles_per_s / (servers_hz + own_hz), detail)


def _radio_load(scenario: Scenario, tasks: list[_MeanTask], radio_bps: Floats) -> _ResourceLoad:
    """At the busiest source, in the busier direction. What its own CPU can execute needs no radio."""
    up_bps = np.sum([task.per_s * task.bits * task.uploads for task in tasks], axis=0)
    offered_bps = np.maximum(up_bps, np.sum([task.per_s * task.result_bits * task.results for task in tasks], axis=0))
    kept_bps = capacity.local_hz(scenario) * capacity.radio_bits(scenario) / scenario.workload.mean_cycles
    shares = offered_bps / (radio_bps + kept_bps)
    source = int(shares.argmax())
    name = scenario.cell_nodes[source] if scenario.problem == "cells" else f"device {source}"
    rates = f"{_about(offered_bps[source], BIT_RATE)} offered, {_about(radio_bps[source], BIT_RATE)} at best"
    kept = f", and {_about(kept_bps, BIT_RATE)} on its own CPU" * bool(kept_bps)
    return _ResourceLoad("radio", float(shares[source]), f"at {name} ({rates}{kept})")


def _network_load(scenario: Scenario) -> Iterator[_ResourceLoad]:
    """Only if the links keep some of the servers' cycles out of the cells' reach."""
    tasks_per_s, most_per_s = scenario.expected_tasks / scenario.duration, capacity.executed_per_s(scenario)
    all_hz = capacity.server_hz(scenario) + scenario.sources * capacity.local_hz(scenario)
    if most_per_s * scenario.workload.mean_cycles < 0.999 * all_hz:
        detail = f"({tasks_per_s:,.4g} tasks a second offered, about {most_per_s:,.4g} can reach a CPU)"
        yield _ResourceLoad("wiring", tasks_per_s / most_per_s, detail)


def _ledger_load(scenario: Scenario) -> _ResourceLoad:
    tasks_per_s, task_s = scenario.expected_tasks / scenario.duration, capacity.record_s(scenario)
    most = f"{1 / task_s:,.4g} at best" if task_s else "with no limit"
    whole = ", if all are offloaded whole" * (scenario.problem == "devices")
    return _ResourceLoad("ledger", tasks_per_s * task_s, f"({tasks_per_s:,.4g} tasks a second offered, {most}{whole})")


def _missed_deadline(scenario: Scenario, task: _MeanTask, radio_bps: float) -> Iterator[str]:
    """Judged for a mean task with the best radio and CPU, and no queue in its way."""
    if not task.per_s.any():
        return
    ready_s, deadline = _ready_s(scenario, task, radio_bps), _about(task.deadline_s, TIME)
    whose = f"class {task.name}'s" if task.name else "the"
    if ready_s > task.deadline_s:
        yield f"no server can meet {whose} deadline of {deadline}: a result takes about {_about(ready_s, TIME)} at best"
    elif scenario.ledger.consensus != "none":
        latencies_s = {each: ready_s + _finality_s(scenario, each) for each in capacity.block_choices(scenario)[0]}
        shortest_s = min(latencies_s)
        took = f"at {TIME.format(shortest_s)}, a task takes about {_about(latencies_s[shortest_s], TIME)} at best"
        omega = scenario.reward.omega if (scenario.problem, scenario.reward.objective) == ("cells", "paper-b") else None
        if latencies_s[shortest_s] > task.deadline_s:
            yield f"no block interval can meet {whose} deadline of {deadline}: {took}"
        elif omega and all(latency_s > omega * interval_s for interval_s, latency_s in latencies_s.items()):
            yield f"no block interval lets {whose} tasks be final within reward.omega intervals: {took}"


def _ready_s(scenario: Scenario, task: _MeanTask, radio_bps: float) -> float:
    """From a task's creation until its source has the result."""
    workload, delay_s = scenario.workload, scenario.links.delay
    sending_s = (task.bits + task.result_bits) / radio_bps if radio_bps else math.inf
    cycles = task.graph.critical_cycles if task.graph else task.cycles
    work_s = sending_s + cycles / max(server.speed for server in scenario.servers) + 2 * delay_s
    if scenario.network:  # The fastest server may lie far beyond the best radio.
        servers, speeds_hz = len(scenario.servers), np.array([server.speed for server in scenario.servers])
        crossing_s = (task.bits + task.result_bits) / uplink_bps(scenario)
        work_s = float((crossing_s + 2 * delays_s(scenario)[servers:-1, :servers] + cycles / speeds_hz).min())
    if own_hz := capacity.local_hz(scenario):
        own_s = cycles / own_hz
        work_s = 1 / (1 / own_s + 1 / work_s) if scenario.problem == "devices" else min(own_s, work_s)
    if scenario.leaves_at_once:
        return work_s
    return work_s + scenario.decision_time + 2 * delay_s + scenario.slot / 2 * (workload.arrivals == "continuous")


def _finality_s(scenario: Scenario, interval_s: float) -> float:
    """The mean wait for the next block, which an idle ledger proposes at once, and the smallest block's crossing."""
    ledger = scenario.ledger
    busy_share = min(scenario.expected_tasks / scenario.duration * interval_s, 1)
    bits = min(capacity.block_choices(scenario)[1]) if ledger.padding else ledger.header_size
    hops = capacity.agreement_hops(scenario) + 1 if ledger.validators > 1 else 2
    return (
        busy_share * interval_s / 2 + bits / capacity.proposal_bps(scenario) + hops * capacity.usual_delay_s(scenario)
    )
