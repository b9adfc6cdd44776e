"""Everything random about one episode, drawn from its seed alone, so that all engines and policies meet the same."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.mobility import positions_m
from edgeledger.scenario.world.radio import delays_s, stated_pairs, uplink_bps
from edgeledger.scenario.world.routing import Routing
from edgeledger.scenario.world.streams import Stream
from edgeledger.scenario.world.tasks import Floats, Indices, draw_tasks, first_slot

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
_MOVING_DRAIN_SLOTS = 1000
"""Devices move on in the drain for this many slots, or for as many as the run has. Then they stand."""


@dataclass(frozen=True)
class World:
    """The tasks, a task's id being its row, and the states of the links and the devices.

    Tasks are in order of slot. Within it they are in order of time if they leave at once, and otherwise of source.
    """

    slot: Indices
    """The one in which a task leaves its source."""
    source: Indices
    """Its device, or else its cell."""
    cell: Indices
    task_class: Indices
    created_s: Floats
    bits: Floats
    cycles: Floats
    deadline_s: Floats
    """Counted from `created_s`."""
    result_bits: Floats
    link_bps: Floats
    """[slots + drain slots, servers, servers], symmetric, and infinite from a server to itself.

    A network draws nothing, so there one slot stands for all.
    """
    positions_m: Floats | None = None
    """[slots, devices, 2] at each slot's start, for the `devices` problem."""
    tracks_m: Floats | None = None
    """The same, going on into the drain. Between two slots a device moves in a straight line."""


def draw_world(scenario: Scenario, seed: int, *, links: bool = True) -> World:
    """Without `links`, `link_bps` is empty. It grows with the square of the servers."""
    tasks = draw_tasks(scenario, seed)
    if scenario.problem == "devices":
        slots = scenario.slots + min(scenario.drain_slots, max(scenario.slots, _MOVING_DRAIN_SLOTS)) + 1
        tracks_m = positions_m(
            scenario.devices, (np.arange(slots) * scenario.slot).astype(float), Stream.MOVEMENT.of(seed)
        )
        tasks |= {"positions_m": tracks_m[: scenario.slots], "tracks_m": tracks_m}
    cell = tasks["source"] % scenario.cells.count if scenario.sources > scenario.cells.count else tasks["source"]
    return World(**tasks, cell=cell, link_bps=draw_links(scenario, seed) if links else np.empty((0, 0, 0)))


def score_unit(scenario: Scenario) -> float:
    """The bits times cycles of a task of mean size and mean cycles, which scores 1 in paper B, Eq 16."""
    return scenario.workload.mean_bits * scenario.workload.mean_cycles


def draw_links(scenario: Scenario, seed: int) -> NDArray[np.float64]:
    """`World.link_bps` alone. Each link keeps its rate with probability `keep`, or else moves to another."""
    links, servers = scenario.links, len(scenario.servers)
    if scenario.network:
        with np.errstate(divide="ignore"):
            return 1 / Routing.of(scenario).bit_s[None, :servers, :servers]
    slots, choices = scenario.slots + scenario.drain_slots, len(links.rates)
    one, other = np.nonzero(np.tri(servers, k=-1, dtype=bool))
    chosen: NDArray[np.int64] | int = 0
    if choices > 1:
        draws = Stream.LINKS.of(seed).random((slots, 2, len(one)))
        steps = (draws[:, 0] >= links.keep) * (1 + (draws[:, 1] * (choices - 1)).astype(np.int64))
        steps[0] = draws[0, 1] * choices
        chosen = steps.cumsum(axis=0) % choices
    rates = np.full((slots, servers, servers), np.inf)
    rates[:, one, other] = rates[:, other, one] = np.array(links.rates)[chosen]
    if links.pairs:
        stated = stated_pairs(scenario, "rate")[:servers, :servers]
        np.copyto(rates, stated, where=~np.isnan(stated))
    return rates
