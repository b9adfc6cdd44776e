"""Draw an episode's tasks: when and where each arises, and what it asks for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.workload import Demand
from edgeledger.scenario.world.streams import Stream

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Columns = dict[str, NDArray[Any]]


def draw_tasks(scenario: Scenario, seed: int) -> Columns:
    """The columns of `World` that are about tasks, all but `cell`."""
    classes = [_draw_class(scenario, seed, *each) for each in enumerate(scenario.workload.demands)]
    if len(classes) == 1 and scenario.workload.arrivals == "slot":
        return classes[0]
    tasks = {name: np.concatenate([each[name] for each in classes]) for name in classes[0]}
    keys = ("created_s", "slot") if scenario.leaves_at_once else ("created_s", "source", "slot")
    order = np.lexsort([tasks[name] for name in keys])
    order = order[tasks["slot"][order] < scenario.slots]
    return {name: tasks.pop(name)[order] for name in list(tasks)}


def first_slot(times_s: Floats, slot_s: float) -> Floats:
    """The first slot that starts at or after each time."""
    return np.ceil((times_s / slot_s).round(9))


def leaving_slot(times_s: Floats, scenario: Scenario) -> Floats:
    """The slot in which a task that arises at each time leaves its source."""
    if scenario.leaves_at_once:
        return np.floor((times_s / scenario.slot).round(9))
    return first_slot(times_s, scenario.slot)


def _draw_class(scenario: Scenario, seed: int, task_class: int, demand: Demand) -> Columns:
    traced: Columns = {}
    if trace := scenario.workload.trace:
        slot = leaving_slot(trace.table["time"], scenario).astype(np.int32)
        reached = slot < scenario.slots
        traced = {name: trace.table[name][reached] for name in trace.table.packed}
        slot, source, created_s = slot[reached], traced["cell"].astype(np.int32), traced["time"]
    else:
        counts = _arrivals(scenario, seed, task_class, demand).ravel()
        slot, source = np.divmod(np.repeat(np.arange(len(counts), dtype=np.int32), counts), scenario.sources)
        created_s = slot * float(scenario.slot)
    demands = _demands(scenario, seed, task_class, demand, slot, traced)
    if scenario.workload.arrivals == "continuous" and not trace:
        created_s += Stream.INSTANTS.of(seed, task_class).random(len(slot)) * scenario.slot
        slot += not scenario.leaves_at_once
    classes = np.broadcast_to(np.int32(task_class), len(slot))
    tasks = {"slot": slot, "source": source, "task_class": classes, "created_s": created_s, **demands}
    if not scenario.devices.movement:
        return tasks
    present = scenario.devices.is_present(source, created_s)
    return {name: column[present] for name, column in tasks.items()}


def _demands(scenario: Scenario, seed: int, task_class: int, demand: Demand, slot: Indices, traced: Columns) -> Columns:
    """What each task asks for: the trace's where it has that column, and otherwise drawn."""
    tasks = len(slot)
    bits = traced["size"] if "size" in traced else demand.size.draw(Stream.BITS.of(seed, task_class), tasks)
    bits = np.maximum(bits.round(), 1)
    if "cycles" in traced:
        cycles = traced["cycles"]
    elif demand.cycles and "cycles_per_bit" not in traced:
        cycles = demand.cycles.draw(Stream.CYCLES.of(seed, task_class), tasks)
    else:
        cycles = bits * traced.get("cycles_per_bit", demand.cycles_per_bit or 0.0)
    if "deadline" in traced:
        deadline_s = traced["deadline"]
    elif scenario.workload.deadline_per == "slot":
        deadline_s = demand.deadline.draw(Stream.DEADLINES.of(seed, task_class), scenario.slots)[slot]
    else:
        deadline_s = demand.deadline.draw(Stream.DEADLINES.of(seed, task_class), tasks)
    result_bits = np.broadcast_to(0.0, tasks)
    if demand.result_size:
        result_bits = demand.result_size.draw(Stream.RESULTS.of(seed, task_class), tasks).round()
    return {"bits": bits, "cycles": np.maximum(cycles.round(), 1), "deadline_s": deadline_s, "result_bits": result_bits}


def _arrivals(scenario: Scenario, seed: int, task_class: int, demand: Demand) -> NDArray[np.int64]:
    """[slots, sources]: how many tasks arise."""
    shape = scenario.slots, scenario.sources
    if scenario.one_task_a_slot:
        return np.ones(shape, np.int64)
    rates = np.broadcast_to(demand.rate, shape)
    if demand.burst:
        rates = np.where(_bursting(demand, Stream.BURSTS.of(seed, task_class).random(shape)), demand.burst.rate, rates)
    if scenario.devices.movement:  # The limit on tasks counts only those of devices that are present.
        (first_s, last_s), slot = scenario.devices.presence_s, np.arange(scenario.slots)[:, None]
        rates = rates * ((first_s < (slot + 1) * scenario.slot) & ((slot - 1) * scenario.slot < last_s))
    return np.asarray(Stream.ARRIVALS.of(seed, task_class).poisson(rates * scenario.slot))


def _bursting(demand: Demand, draws: Floats) -> NDArray[np.bool_]:
    """[slots, sources]. Each source moves between calm and burst on its own, from the chain's steady state."""
    assert demand.burst
    start, end = demand.burst.start, demand.burst.end
    if_calm, if_bursting = draws < start, draws < 1 - end
    if_calm[0] = if_bursting[0] = draws[0] < demand.burst_share
    # A draw on which both states agree settles the chain; since then it has held, or flipped in every slot.
    slots = np.arange(len(draws))[:, None]
    settled = np.maximum.accumulate(np.where(if_calm == if_bursting, slots, 0))
    bursting: NDArray[np.bool_] = if_calm[settled, np.arange(draws.shape[1])]
    if start > 1 - end:
        bursting ^= (slots - settled) % 2 == 1
    return bursting
