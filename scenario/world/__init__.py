"""Everything random about one episode, drawn from its seed alone, so that all engines and policies meet the same."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.mobility import positions_m
from edgeledger.scenario.world.radio import delays_s, stated_pairs, uplink_bps

__all__ = [
    "FAILED",
    "LATE",
    "ON_TIME",
    "OUTCOMES",
    "REJECTED",
    "STAGES",
    "TRAINING_SEEDS",
    "World",
    "delays_s",
    "draw_links",
    "draw_world",
    "first_slot",
    "score_unit",
    "uplink_bps",
]

OUTCOMES = ("on_time", "late", "rejected", "failed")
ON_TIME, LATE, REJECTED, FAILED = range(len(OUTCOMES))
"""Indices into `OUTCOMES`. A task is final if its outcome is `LATE` or less."""
STAGES = ("dispatch", "upload", "queue", "execute", "finality")
"""The parts of a task's latency, in order."""
TRAINING_SEEDS = 2**31
"""Training and tuning draw worlds from this seed up, and evaluation stays below it."""


@dataclass(frozen=True)
class World:
    """The tasks in order of slot and then cell (or device), a task's id being its row, and the links' states."""

    slot: NDArray[np.int64]
    cell: NDArray[np.int64]
    created_s: NDArray[np.float64]
    bits: NDArray[np.float64]
    cycles: NDArray[np.float64]
    deadline_s: NDArray[np.float64]
    """Counted from `created_s`."""
    link_bps: NDArray[np.float64]
    """[slots + drain slots, servers, servers], symmetric, and infinite from a server to itself."""
    positions_m: NDArray[np.float64] | None = None
    """[slots, devices, 2], for the `devices` problem."""


class _Stream(IntEnum):
    """Each has its own generator, so that changing one key, or the duration, leaves the other draws as they were."""

    BURSTS, ARRIVALS, BITS, CYCLES, DEADLINES, LINKS, MOVEMENT = range(7)

    def of(self, seed: int) -> np.random.Generator:
        return np.random.default_rng((seed, self.value))


def draw_world(scenario: Scenario, seed: int) -> World:
    workload, cells = scenario.workload, scenario.cells.count
    traced: dict[str, NDArray[np.float64]] = {}
    positions = None
    if scenario.problem == "devices":
        slot, device = np.divmod(np.arange(scenario.slots * scenario.devices.count), scenario.devices.count)
        cell = device % cells
        starts_s = (np.arange(scenario.slots) * scenario.slot).astype(np.float64)
        positions = positions_m(scenario.devices, starts_s, _Stream.MOVEMENT.of(seed))
    elif workload.trace:
        table = workload.trace.table
        slot = first_slot(table["time"], scenario.slot).astype(np.int64)
        slot = slot[: np.searchsorted(slot, scenario.slots)]
        traced = {name: table[name][: len(slot)].copy() for name in table.packed}
        cell = traced["cell"].astype(np.int64)
    else:
        arrivals = _Stream.ARRIVALS.of(seed).poisson(_arrival_rates(scenario, seed) * scenario.slot)
        slot, cell = np.divmod(np.repeat(np.arange(arrivals.size), arrivals.ravel()), cells)
    created_s = traced.get("time", slot * scenario.slot)
    return World(slot, cell, created_s, *_demands(scenario, seed, slot, traced), draw_links(scenario, seed), positions)


def first_slot(times_s: NDArray[np.float64], slot_s: float) -> NDArray[np.float64]:
    """The first slot that starts at or after each time."""
    return np.ceil((times_s / slot_s).round(9))


def _demands(
    scenario: Scenario, seed: int, slot: NDArray[np.int64], traced: dict[str, NDArray[np.float64]]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Each task's bits, cycles and deadline: the trace's where it has that column, and otherwise drawn."""
    workload, tasks = scenario.workload, len(slot)
    bits = traced["size"] if "size" in traced else workload.size.draw(_Stream.BITS.of(seed), tasks)
    bits = np.maximum(bits.round(), 1)
    if "cycles" in traced:
        cycles = traced["cycles"]
    elif workload.cycles and "cycles_per_bit" not in traced:
        cycles = workload.cycles.draw(_Stream.CYCLES.of(seed), tasks)
    else:
        cycles = bits * traced.get("cycles_per_bit", workload.cycles_per_bit or 0.0)
    if "deadline" in traced:
        deadline_s = traced["deadline"]
    elif workload.deadline_per == "slot":
        deadline_s = workload.deadline.draw(_Stream.DEADLINES.of(seed), scenario.slots)[slot]
    else:
        deadline_s = workload.deadline.draw(_Stream.DEADLINES.of(seed), tasks)
    return bits, np.maximum(cycles.round(), 1), deadline_s


def score_unit(scenario: Scenario) -> float:
    """The bits times cycles of a task of mean size and mean cycles, which scores 1 in paper B, Eq 16."""
    return scenario.workload.mean_bits * scenario.workload.mean_cycles


def _arrival_rates(scenario: Scenario, seed: int) -> NDArray[np.float64]:
    """[slots, cells]. Each cell moves between calm and burst on its own, from the chain's steady state."""
    workload, shape = scenario.workload, (scenario.slots, scenario.cells.count)
    if not (burst := workload.burst):
        return np.full(shape, workload.rate)
    draws = _Stream.BURSTS.of(seed).random(shape)
    if_calm, if_bursting = draws < burst.start, draws < 1 - burst.end
    if_calm[0] = if_bursting[0] = draws[0] < workload.burst_share
    # A draw on which both states agree settles the chain; since then it has held, or flipped in every slot.
    slots = np.arange(scenario.slots)[:, None]
    settled = np.maximum.accumulate(np.where(if_calm == if_bursting, slots, 0))
    bursting = if_calm[settled, np.arange(shape[1])]
    if burst.start > 1 - burst.end:
        bursting ^= (slots - settled) % 2 == 1
    return np.where(bursting, burst.rate, workload.rate)


def draw_links(scenario: Scenario, seed: int) -> NDArray[np.float64]:
    """`World.link_bps` alone. Each link keeps its rate with probability `keep`, or else moves to another."""
    links, servers = scenario.links, len(scenario.servers)
    slots, choices = scenario.slots + scenario.drain_slots, len(links.rates)
    one, other = np.nonzero(np.tri(servers, k=-1, dtype=bool))
    draws = _Stream.LINKS.of(seed).random((slots, 2, len(one)))
    steps = (draws[:, 0] >= links.keep) * (1 + (draws[:, 1] * (choices - 1)).astype(np.int64))
    steps[0] = draws[0, 1] * choices
    rates = np.full((slots, servers, servers), np.inf)
    rates[:, one, other] = rates[:, other, one] = np.array(links.rates)[steps.cumsum(axis=0) % choices]
    if links.pairs:
        stated = stated_pairs(scenario, "rate")[:servers, :servers]
        np.copyto(rates, stated, where=~np.isnan(stated))
    return rates
