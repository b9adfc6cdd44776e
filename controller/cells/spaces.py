"""What a `cells` policy sees and decides, by name and as flat vectors.

Shapes use B for the episodes of a batch, C for cells, S for servers and N for rows of the task table.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cache, lru_cache
from itertools import combinations
from math import comb
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import ArrayLike, NDArray

from edgeledger.controller.trust import checked_audit, fill_in_evidence
from edgeledger.model.network import has_links
from edgeledger.model.reward import task_life_intervals
from edgeledger.model.system import LOCAL
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import delays_s, uplink_bps

Array = Any
"""A NumPy array, or a torch tensor when the twin runs on a GPU."""

MAX_VALIDATOR_SETS = 200_000
FLAT_LIMIT = 20.0
"""Every entry of a flat observation lies between 0 and this."""


def like(constants: ArrayLike, array: Array) -> Array:
    """The constants as the same kind of array as `array`, on its device. Do not write to the result."""
    values = np.asarray(constants)
    if isinstance(array, np.ndarray):
        return values
    return _uploaded(array_namespace(array), device(array), values.tobytes(), values.dtype, values.shape)


@lru_cache(maxsize=256)
def _uploaded(xp: Any, where: Any, content: bytes, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    """Kept, since every copy to a card waits for all its work."""
    return xp.asarray(np.frombuffer(content, dtype).reshape(shape).copy(), device=where)


class Stage(IntEnum):
    """Where an open task, or a step of one, is."""

    NONE = 0
    """The row is padding."""
    NEW = 1
    """It waits for this slot's decision."""
    UPLOADING = 2
    AT_SERVER = 3
    EXECUTED = 4
    """It waits for its block."""
    WAITING = 5
    """A step that has its server, and waits for its parents' outputs."""
    FINAL = 6
    """A step whose record is final, of a task that is still open."""


@dataclass(frozen=True)
class _Batch:
    def __getitem__(self, index: Any) -> Self:
        """Index every field alike: `batch[2:3]` is a batch of one."""
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))


@dataclass(frozen=True)
class Decision(_Batch):
    server: Array
    """[B,C] int: where each cell sends its tasks; -1 is its own CPU. All the same under `server_choice: batch`."""
    validators: Array
    """[B,S] bool: exactly `ledger.validators` edge servers."""
    interval: Array
    """[B] int: an index into `ledger.intervals`."""
    block_size: Array
    """[B] int: an index into `ledger.block_sizes`."""
    task_server: Array = None
    """[B,M] int: the server of each new row of the task table, in order, in place of its cell's.

    An episode with fewer than M new tasks ignores the rest. Left out, M is 0, and every task goes to its cell's server.
    """
    audit: Array = None
    """[B,S]: the share of each server's results that is checked. Left out, S is 0, and `ledger.audit_share` holds."""

    def __post_init__(self) -> None:
        if self.task_server is None or self.audit is None:
            seated = self.validators if hasattr(self.validators, "shape") else np.asarray(self.validators)
            if self.task_server is None:
                object.__setattr__(self, "task_server", 1 * seated[..., :0])
            if self.audit is None:
                object.__setattr__(self, "audit", 1.0 * seated[..., :0])


@dataclass(frozen=True)
class Observation(_Batch):
    """What the controller knows at the start of a slot."""

    slot: Array
    """[B] int."""

    task_stage: Array
    """[B,N] `Stage`. The table lists open tasks, oldest first. It may leave out those past `reward.horizon_s`."""
    task_id: Array
    """[B,N] int: as in `tasks.csv`."""
    task_cell: Array
    task_class: Array
    """[B,N] int: an index into `workload.classes`, or 0 without them."""
    task_step: Array
    """[B,N] int: an index into the class's graph, or 0 without one. A task has a row for each step, in their order."""
    task_server: Array
    """[B,N] int: -1 for a new task, and for one on its cell's own CPU."""
    task_bits: Array
    """[B,N]: what the cell uploads, which is nothing for a step with parents."""
    task_cycles: Array
    task_age_s: Array
    task_deadline_s: Array
    """[B,N]: counted from the task's creation, like its age."""

    new_tasks: Array
    """[B,C] int: how many rows, of tasks or of steps, each cell has to place now."""
    new_bits: Array
    new_cycles: Array
    new_deadline_s: Array
    """[B,C]: the tightest among them, or 0 with none."""
    channel_backlog_s: Array
    """[B,C]: how long the cell's radio is still busy with earlier tasks."""

    local_backlog_s: Array
    """[B,C]: the same for its own CPU."""
    uplink_bps: Array
    """[B,C,S]: from each cell to each server, at mean rates and when no fault slows the way."""
    route_bps: Array
    """[B,C,S]: the same as it is now, in a network or for a radio whose rate varies. It is never below 1.

    A task sent now is there within `channel_backlog_s + route_backlog_s + bits / route_bps + route_delay_s`.
    """
    route_delay_s: Array
    route_backlog_s: Array
    """[B,C,S]: how long the route's links beyond the radio would keep a task waiting. It is 0 without a network."""

    alive: Array
    """[B,S] bool."""
    speed_hz: Array
    """[B,S]: of each core."""
    cores: Array
    queue_tasks: Array
    """[B,S] int: the running task included."""
    queue_cycles: Array
    """[B,S]: what is left to do, of the running task too."""
    head_cycles: Array
    """[B,S]: what is left of the task that has run longest."""
    link_bps: Array
    """[B,S,S]: from, to. The diagonal is unused. In a network these three are of the whole route."""
    link_delay_s: Array
    link_backlog_s: Array
    """[B,S,S]: how long the link is still busy with proposals, or in a network with anything."""
    hop_bps: Array
    """[B,L]: of each link of `model.network.network_of`. With no network and no rate from a file, L is 0."""
    hop_backlog_s: Array

    height: Array
    """[B] int: blocks committed."""
    proposer: Array
    """[B] int: the server that proposes, or has proposed, block `height + 1`."""
    since_proposal_s: Array
    """[B]: since the latest proposal, or since the start of the run."""
    in_flight: Array
    """[B] int: records in the block that is proposed but not committed, or -1 with no such block."""
    mempool: Array
    """[B] int: records in no block yet."""

    validators: Array
    """[B,S] bool. These three are in force for block `height + 1`, in the form of a `Decision`."""
    interval: Array
    block_size: Array
    next_validators: Array
    """These three are in force once the block in flight commits. They differ only if it carries a change."""
    next_interval: Array
    next_block_size: Array
    pending_validators: Array
    """These three were asked for last."""
    pending_interval: Array
    pending_block_size: Array

    checked: Array = None
    """[B,S] int: the server's results that cells have had checked so far, with a clear answer."""
    mismatched: Array = None
    """[B,S] int: those of them that were found false."""
    unanswered: Array = None
    """[B,S] int: the orders that cells stopped waiting for."""
    reputation: Array = None
    """[B,S]: from 0 to 1, as the chain holds it."""
    convicted: Array = None
    """[B,S] bool: on the chain, of any offence."""
    service_hz: Array = None
    """[B,S]: the cycles of its recent results over the time that they spent there, as cells measured it."""

    def __post_init__(self) -> None:
        fill_in_evidence(self, self.speed_hz)

    @classmethod
    def from_facts(cls, **facts: ArrayLike) -> Self:
        """A batch of one, from every field but the four `new_` ones, each without its batch axis."""
        known = {name: np.asarray(value)[None] for name, value in facts.items()}
        known.setdefault("task_step", np.zeros_like(known["task_stage"]))
        for name in ("task_stage", "task_id", "task_cell", "task_class", "task_step", "task_server"):
            known[name] = known[name].astype(np.int64)
        return cls(**known, **summarize_new_tasks(known, known["channel_backlog_s"].shape[1]))


def fixed_facts(scenario: Scenario, slot: Array) -> dict[str, Array]:
    """The fields of an observation that never change, as read-only views for the batch that `slot` belongs to."""
    facts = {"uplink_bps": uplink_bps(scenario), "cores": np.array([server.cores for server in scenario.servers])}
    servers, delays = len(scenario.servers), delays_s(scenario)
    facts |= {  # Where the scenario `has_links`, an engine replaces those of these that change.
        "route_bps": facts["uplink_bps"],
        "route_delay_s": delays[servers:-1, :servers],
        "route_backlog_s": np.zeros_like(facts["uplink_bps"]),
        "link_delay_s": delays[:servers, :servers],
        "hop_bps": np.zeros(0),
        "hop_backlog_s": np.zeros(0),
    }
    xp = array_namespace(slot)
    return {name: xp.broadcast_to(like(value, slot), (len(slot), *value.shape)) for name, value in facts.items()}


def summarize_new_tasks(table: Mapping[str, NDArray[Any]], cells: int) -> dict[str, NDArray[Any]]:
    """An observation's `new_` fields, from its `task_` fields."""
    new = table["task_stage"] == Stage.NEW
    shape = (len(new), cells)
    bins = np.nonzero(new)[0] * cells + table["task_cell"][new]
    tightest_s = np.full(shape[0] * cells, np.inf)
    np.minimum.at(tightest_s, bins, table["task_deadline_s"][new])
    columns = {
        "new_tasks": np.bincount(bins, minlength=tightest_s.size),
        "new_bits": np.bincount(bins, table["task_bits"][new], tightest_s.size).astype(float),
        "new_cycles": np.bincount(bins, table["task_cycles"][new], tightest_s.size).astype(float),
        "new_deadline_s": np.nan_to_num(tightest_s, posinf=0.0),
    }
    return {name: column.reshape(shape) for name, column in columns.items()}


def check(decision: Any, scenario: Scenario) -> Decision:
    """Return a batch of decisions in canonical form, or raise `ValueError` saying what is wrong with it.

    One server may stand for all cells, and one interval or block size for the whole batch.
    """
    if not isinstance(decision, Decision):
        raise ValueError(f"expected a Decision, got {type(decision).__name__}")
    ledger, servers = scenario.ledger, len(scenario.servers)
    validators = np.asarray(decision.validators)
    if validators.ndim != 2 or validators.shape[1] != servers or not ((validators == 0) | (validators == 1)).all():
        raise ValueError(f"validators must be a true-or-false mask of shape [batch, {servers}]")
    validators = validators.astype(bool)
    seated = validators[:, list(scenario.edges)].sum(axis=1)
    if (seated != scenario.seats).any() or (seated != validators.sum(axis=1)).any():
        raise ValueError(f"validators must be exactly {scenario.seats} of the edge servers {list(scenario.edges)}")

    batch = len(validators)
    server = np.asarray(decision.server)
    server = _places("server", server[:, None] if server.ndim == 1 else server, (batch, scenario.cells.count), scenario)
    if scenario.cells.server_choice == "batch" and (server != server[:, :1]).any():
        raise ValueError("server must be the same for every cell, since cells.server_choice is batch")
    interval = _indices("interval", decision.interval, (batch,), len(ledger.intervals))
    block_size = _indices("block_size", decision.block_size, (batch,), len(ledger.block_sizes))
    task_server, audit = np.asarray(decision.task_server), checked_audit(decision.audit, batch, scenario)
    if not task_server.size:
        return Decision(server, validators, interval, block_size, audit=audit)
    if scenario.cells.server_choice != "per_task":
        raise ValueError(f"task_server needs cells.server_choice: per_task, and it is {scenario.cells.server_choice}")
    task_server = _places(
        "task_server", task_server, (batch, task_server.shape[-1] if task_server.ndim else 1), scenario
    )
    return Decision(server, validators, interval, block_size, task_server, audit)


def _places(name: str, given: NDArray[Any], shape: tuple[int, ...], scenario: Scenario) -> NDArray[np.int64]:
    """Indices of servers, or -1 where cells have CPUs."""
    if not scenario.cells.speed and given.dtype.kind in "if" and (given == LOCAL).any():
        raise ValueError(f"{name} -1 is the cell's own CPU, and cells have none; give cells.speed, or choose a server")
    return _indices(name, given, shape, len(scenario.servers), LOCAL if scenario.cells.speed else 0)


def _indices(name: str, given: ArrayLike, shape: tuple[int, ...], choices: int, first: int = 0) -> NDArray[np.int64]:
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or not ((values >= first) & (values < choices) & (values % 1 == 0)).all():
        raise ValueError(f"{name} must hold indices from {first} to {choices - 1}, got {values.ravel()[:8].tolist()}")
    try:
        return np.broadcast_to(values, shape).astype(np.int64, order="C")
    except ValueError:
        raise ValueError(f"{name} must have shape {list(shape)}, got {list(values.shape)}") from None


def validator_sets(scenario: Scenario) -> NDArray[np.bool_]:
    """[sets,S]: every choice of validators. The first is the genesis."""
    sets = comb(len(scenario.edges), scenario.seats)
    if sets > MAX_VALIDATOR_SETS:
        raise BadInput(
            f"{scenario.name}: ledger.validators: a flat action has room for {MAX_VALIDATOR_SETS:,} validator sets, "
            f"not {sets:,}. Seat fewer validators, or use a policy that returns a Decision."
        )
    return _subsets(tuple(scenario.edges), scenario.seats, len(scenario.servers))


@cache
def _subsets(edges: tuple[int, ...], seats: int, servers: int) -> NDArray[np.bool_]:
    members = np.array(list(combinations(edges, seats)))
    masks = np.zeros((len(members), servers), bool)
    np.put_along_axis(masks, members, True, axis=1)
    return masks


def choosers(scenario: Scenario) -> int:
    """How many servers a decision chooses: one for each cell, or one for the batch."""
    return 1 if scenario.cells.server_choice == "batch" else scenario.cells.count


def server_options(scenario: Scenario) -> int:
    """In a flat action: the servers, and after them the cell's own CPU if it has one."""
    return len(scenario.servers) + bool(scenario.cells.speed)


def new_rows(seen: Observation, width: int) -> Array:
    """[B,width]: the row of the task table that each entry of a `task_server` is for."""
    return array_namespace(seen.slot).argsort(1 * (seen.task_stage != Stage.NEW), axis=1, stable=True)[:, :width]


def action_sizes(scenario: Scenario) -> list[int]:
    """The choices in each entry of a flat action: the server (one, or one per cell), validator set, interval, size."""
    ledger = [len(validator_sets(scenario)), len(scenario.ledger.intervals), len(scenario.ledger.block_sizes)]
    return [server_options(scenario)] * choosers(scenario) + ledger


def unflatten_action(actions: Array, scenario: Scenario) -> Decision:
    """Decisions from integers whose last axis follows `action_sizes`."""
    xp = array_namespace(actions)
    sets = like(validator_sets(scenario), actions)
    server = (actions[..., :-3] + 1) % (len(scenario.servers) + 1) - 1
    server = xp.broadcast_to(server, (*actions.shape[:-1], scenario.cells.count))
    return Decision(server, sets[actions[..., -3]], actions[..., -2], actions[..., -1])


def flatten_action(decision: Decision, scenario: Scenario) -> NDArray[np.int64]:
    """The inverse of `unflatten_action`, for a batch."""
    chosen_set = (decision.validators[:, None] == validator_sets(scenario)).all(axis=2).argmax(axis=1)
    return np.column_stack(
        [
            decision.server[:, : choosers(scenario)] % server_options(scenario),
            chosen_set,
            decision.interval,
            decision.block_size,
        ]
    )


def flatten_observation(observation: Observation, scenario: Scenario) -> Array:
    """[B,F] float32: everything but the task table, scaled to about 1. Unbounded quantities are on a log scale."""
    seen, ledger, xp = observation, scenario.ledger, array_namespace(observation.speed_hz)
    servers, where = len(scenario.servers), device(seen.speed_hz)
    fastest_hz = max(server.speed for server in scenario.servers)
    slot_cycles = fastest_hz * scenario.slot
    largest_block = ledger.capacity(max(ledger.block_sizes))

    def links(values: Array) -> Array:
        """Without the diagonal, which falls into one column when the matrix is refolded one wider."""
        return values.reshape(len(values), -1)[:, 1:].reshape(len(values), servers - 1, servers + 1)[..., :-1]

    def one_hot(index: Array, choices: int) -> Array:
        return index[:, None] == xp.arange(choices, device=where)

    def joined(*parts: Array) -> Array:
        return xp.concat([xp.astype(part, xp.float32).reshape(len(part), -1) for part in parts], axis=1)

    unbounded = joined(
        seen.new_tasks * (scenario.cells.count / largest_block),
        seen.new_bits / (scenario.radio.bandwidth * scenario.slot),
        seen.new_cycles / slot_cycles,
        seen.new_deadline_s / (task_life_intervals(scenario) * max(*ledger.intervals, scenario.slot)),
        seen.channel_backlog_s / scenario.slot,
        seen.queue_tasks / largest_block,
        seen.queue_cycles / slot_cycles,
        seen.head_cycles / slot_cycles,
        links(seen.link_backlog_s) / scenario.slot,
        seen.since_proposal_s / scenario.slot,
        (seen.in_flight + 1) / largest_block,
        seen.mempool / largest_block,
        *([seen.local_backlog_s / scenario.slot] if scenario.cells.speed else []),
        *([seen.route_backlog_s / scenario.slot, seen.route_bps / seen.uplink_bps] if has_links(scenario) else []),
    )
    bounded = joined(
        seen.alive,
        seen.speed_hz / fastest_hz,
        links(seen.link_bps) / max(scenario.links.rates),
        one_hot(seen.proposer, servers),
        seen.validators,
        one_hot(seen.interval, len(ledger.intervals)),
        one_hot(seen.block_size, len(ledger.block_sizes)),
        seen.pending_validators,
        one_hot(seen.pending_interval, len(ledger.intervals)),
        one_hot(seen.pending_block_size, len(ledger.block_sizes)),
    )
    return xp.concat([xp.log1p(unbounded), bounded], axis=1).clip(0.0, FLAT_LIMIT)
