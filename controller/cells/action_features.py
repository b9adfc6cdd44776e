"""Features of each choice that a `cells` decision has, from an observation alone, so the same on every engine.

Every feature is a ratio to the scenario's own scale, and none depends on how many servers or cells there are. Shapes
are as in `spaces`, with T for a cell's targets (the servers, then its own CPU if it has one), K for validator sets, I
for intervals and Z for block sizes. The last axis follows the names below. All arrays are NumPy's.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.ledger_rule import LedgerRule
from edgeledger.controller.cells.search import block_moves
from edgeledger.controller.cells.spaces import FLAT_LIMIT, Observation, Stage
from edgeledger.controller.trust import NO_REPUTATION
from edgeledger.model.capacity import block_capacities
from edgeledger.scenario.schema.scenario import Scenario

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Features = NDArray[np.float32]

SERVER_FEATURES = (
    "upload",  # Until the cell's new tasks are all there, with the backlog of the radio and of the route.
    "queue",  # The work that is at the server or on its way there.
    "execution",  # Of the cell's new tasks.
    "finish",  # Until they would all be done, over their tightest deadline.
    "excess",  # How much later that is than at the cell's best usable target.
    "rivals",  # The new work of the other cells whose quickest upload is to this server.
    "overflow",  # The share of the tasks that the server's buffer has no room for now.
    "service",  # What a mean task has lately taken there, as cells measured it.
    "distrust",  # From 0 to 1: a reputation below an unknown server's, false results, or a conviction.
    "unanswered",  # Its unanswered orders so far, over a slot's usual tasks.
    "unusable",  # 1 if it is masked.
)
VALIDATOR_FEATURES = (
    "crossing",  # Of a usual block to a quorum and the next proposer, with most weight on the coming turns.
    "excess",  # How much longer that is than in the best usable set.
    "rotation",  # The same time as a mean over all turns.
    "dead",  # The share of its members that are down.
    "distrust",  # The mean over its members.
    "pending",  # 1 for the set that was asked for last.
)
BLOCK_FEATURES = (
    "pace",  # The time between blocks: the interval, or a block's crossing if that is longer.
    "load",  # The records that usually arise in that time, over a block's capacity.
    "backlog",  # The records that wait or are on their way, over that capacity.
    "excess",  # The latency that the ledger rule expects, beyond that of the best interval and size.
    "pending",  # 1 for the pair that was asked for last.
)
TOTAL_FEATURES = (
    "new_work",  # The new cycles, over what the live servers do in a slot.
    "queued_work",  # The queued cycles, over the same.
    "radio_backlog",  # The mean over cells.
    "open_tasks",  # Over a slot's usual tasks, like the next two.
    "mempool",
    "in_flight",
    "since_proposal",
    "progress",  # The share of the episode's slots that have been played.
)
_UNITS_A_DEADLINE = 4
"""Times are counted in this fraction of the mean deadline, which is about what one stage of a task may take."""


class ActionFeatures:
    """Ratios with no upper bound are on a log scale, and every feature lies between 0 and `FLAT_LIMIT`."""

    def __init__(self, scenario: Scenario) -> None:
        workload = scenario.workload
        self._scenario, self._rule = scenario, LedgerRule.tuned(scenario)
        self._unit_s = workload.mean_deadline / _UNITS_A_DEADLINE
        self._mean_bits, self._mean_cycles = workload.mean_uploaded_bits, workload.mean_cycles
        self._cell_tasks = scenario.offered_per_s.sum(axis=0) * scenario.slot
        self._slot_tasks = max(float(self._cell_tasks.sum()), 1.0)
        self._records_per_s = self._slot_tasks * workload.mean_records / scenario.slot
        self._rated_hz = np.array([server.speed for server in scenario.servers])
        self._buffers = np.array([server.buffer for server in scenario.servers])
        self._capacities = block_capacities(scenario)

    def server_mask(self, seen: Observation) -> Mask:
        """[B,T]: the live servers and the cell's own CPU. With none of those, all."""
        usable = np.column_stack([seen.alive, np.ones((len(seen.alive), 1 if self._scenario.cells.speed else 0), bool)])
        return np.asarray(usable | ~usable.any(axis=1, keepdims=True))

    def validator_mask(self, seen: Observation, sets: Mask) -> Mask:
        """[B,K]: those of the [B,K,S] or [1,K,S] sets that have the fewest dead members."""
        dead = (sets & ~seen.alive[:, None]).sum(axis=2)
        return np.asarray(dead == dead.min(axis=1, keepdims=True))

    def servers(self, seen: Observation) -> Features:
        """[B,C,T,`SERVER_FEATURES`], each as if no other cell sent anything new."""
        tasks, bits, cycles, deadline_s = (each[..., None] for each in self._demand(seen))
        speed_hz = np.minimum(seen.speed_hz, self._rated_hz).clip(min=1.0)[:, None]  # A liar may claim more.
        cores, count = seen.cores[:, None], np.maximum(tasks, 1)
        coming_tasks, coming_cycles = self._on_their_way(seen)

        ready_s = seen.channel_backlog_s[..., None] + seen.route_backlog_s + seen.route_delay_s
        sending_s = bits / seen.route_bps
        queue_s = (seen.queue_cycles + coming_cycles)[:, None] / (speed_hz * cores)
        execution_s = cycles / (speed_hz * np.minimum(cores, count))
        by_radio_s = ready_s + sending_s + cycles / speed_hz / count
        by_cpu_s = np.maximum(queue_s, ready_s + sending_s / count) + execution_s

        lone_upload_s = np.where(seen.alive[:, None], ready_s + self._mean_bits / seen.route_bps, np.inf)
        claimed = cycles * (lone_upload_s.argmin(axis=2)[..., None] == np.arange(len(self._rated_hz)))
        room = self._buffers - seen.queue_tasks - coming_tasks
        found = {
            "upload": ready_s + sending_s,
            "queue": queue_s,
            "execution": execution_s,
            "finish": np.maximum(by_radio_s, by_cpu_s),
            "rivals": (claimed.sum(axis=1, keepdims=True) - claimed) / (speed_hz * cores),
            "overflow": ((tasks - room[:, None]) / count).clip(0.0, 1.0),
            "service": self._mean_cycles / seen.service_hz.clip(min=1.0)[:, None],
            "distrust": _distrust(seen)[:, None],
            "unanswered": np.log1p(seen.unanswered / self._slot_tasks)[:, None],
        }
        if own_hz := self._scenario.cells.speed:
            own = {"queue": seen.local_backlog_s[..., None], "execution": cycles / own_hz}
            own |= {"finish": own["queue"] + own["execution"], "service": np.array(self._mean_cycles / own_hz)}
            found = {name: _with_own_cpu(each, own.get(name, 0.0), ready_s.shape) for name, each in found.items()}

        usable = self.server_mask(seen)[:, None]
        found |= {"excess": _excess(found["finish"], usable), "unusable": ~usable}
        found["finish"] = np.log1p(found["finish"] / deadline_s)
        found |= {name: self._time(found[name]) for name in ("upload", "queue", "execution", "excess", "rivals")}
        return _stacked(found | {"service": self._time(found["service"])}, SERVER_FEATURES)

    def validators(self, seen: Observation, sets: Mask) -> Features:
        """[B,K,`VALIDATOR_FEATURES`] for [B,K,S] or [1,K,S] sets."""
        sets, seats = np.broadcast_to(sets, (len(seen.slot), *sets.shape[1:])), max(self._scenario.seats, 1)
        crossing_s = self._crossing_s(self._rule, seen, sets)
        found = {
            "crossing": self._time(crossing_s),
            "excess": self._time(_excess(crossing_s, self.validator_mask(seen, sets))),
            "rotation": self._time(self._crossing_s(replace(self._rule, turn_decay=1.0), seen, sets)),
            "dead": (sets & ~seen.alive[:, None]).sum(axis=2) / seats,
            "distrust": (sets * _distrust(seen)[:, None]).sum(axis=2) / seats,
            "pending": (sets == seen.pending_validators[:, None]).all(axis=2),
        }
        return _stacked(found, VALIDATOR_FEATURES)

    def blocks(self, seen: Observation, validators: Mask) -> Features:
        """[B,I,Z,`BLOCK_FEATURES`] under these [B,S] validators."""
        ledger, rule, options = self._scenario.ledger, self._rule, block_moves(self._scenario, seen)
        interval, size = options["interval"], options["block_size"]
        bit_s, lag_s = rule.bit_s(seen, validators[:, None]), rule.lag_s(seen, validators[:, None])
        bits, records = rule.filled_bits(seen, size)
        pace_s = np.maximum(np.take(ledger.intervals, interval), bits * bit_s + lag_s)
        found = {
            "pace": self._time(pace_s),
            "load": np.log1p(self._records_per_s * pace_s / self._capacities[size]),
            "backlog": np.log1p(records / self._capacities[size]),
            "excess": self._time(_excess(rule.cost_s(seen, bit_s, lag_s, interval, size), np.True_)),
            "pending": (interval == seen.pending_interval[:, None]) & (size == seen.pending_block_size[:, None]),
        }
        return _stacked(found, BLOCK_FEATURES).reshape(len(pace_s), len(ledger.intervals), len(ledger.block_sizes), -1)

    def totals(self, seen: Observation) -> Features:
        """[B,`TOTAL_FEATURES`]: what bears on every choice."""
        slot_cycles = (self._rated_hz * seen.cores * seen.alive).sum(axis=1).clip(min=1.0) * self._scenario.slot
        found = {
            "new_work": np.log1p(self._demand(seen)[2].sum(axis=1) / slot_cycles),
            "queued_work": np.log1p(seen.queue_cycles.sum(axis=1) / slot_cycles),
            "radio_backlog": self._time(seen.channel_backlog_s.mean(axis=1)),
            "open_tasks": np.log1p((seen.task_stage != Stage.NONE).sum(axis=1) / self._slot_tasks),
            "mempool": np.log1p(seen.mempool / self._slot_tasks),
            "in_flight": np.log1p((seen.in_flight + 1) / self._slot_tasks),
            "since_proposal": self._time(seen.since_proposal_s),
            "progress": seen.slot / self._scenario.slots,
        }
        return _stacked(found, TOTAL_FEATURES)

    def _time(self, seconds: Floats) -> Floats:
        return np.log1p(seconds / self._unit_s)

    def _demand(self, seen: Observation) -> tuple[Floats, Floats, Floats, Floats]:
        """[B,C] tasks, bits, cycles and deadline. A usual slot stands in for tasks that leave before they are seen."""
        deadline_s = np.where(seen.new_tasks > 0, seen.new_deadline_s, self._unit_s * _UNITS_A_DEADLINE)
        if not self._scenario.leaves_at_once:
            return seen.new_tasks, seen.new_bits, seen.new_cycles, deadline_s
        tasks = np.broadcast_to(self._cell_tasks, seen.new_tasks.shape)
        return tasks, tasks * self._mean_bits, tasks * self._mean_cycles, deadline_s

    def _on_their_way(self, seen: Observation) -> tuple[NDArray[Any], NDArray[Any]]:
        """[B,S] tasks and cycles that are bound for each server, and not yet in its queue."""
        stage, shape = seen.task_stage, seen.alive.shape
        bound = np.nonzero(((stage == Stage.UPLOADING) | (stage == Stage.WAITING)) & (seen.task_server >= 0))
        bins, size = bound[0] * shape[1] + seen.task_server[bound], seen.alive.size
        tasks, cycles = np.bincount(bins, minlength=size), np.bincount(bins, seen.task_cycles[bound], size)
        return tasks.reshape(shape), cycles.reshape(shape)

    def _crossing_s(self, rule: LedgerRule, seen: Observation, sets: Mask) -> Floats:
        """[B,K], for a block that holds a slot's usual records."""
        ledger = self._scenario.ledger
        bits = ledger.header_size + self._records_per_s * self._scenario.slot * ledger.record_size
        return np.asarray(min(bits, max(ledger.block_sizes)) * rule.bit_s(seen, sets) + rule.lag_s(seen, sets))


def _distrust(seen: Observation) -> Floats:
    """[B,S]"""
    evidence = np.maximum(1 - seen.reputation / NO_REPUTATION, seen.mismatched / np.maximum(seen.checked, 1))
    return np.where(seen.convicted, 1.0, evidence)


def _excess(times_s: Floats, usable: Any) -> Floats:
    """Over the least usable time along the last axis."""
    return np.asarray(times_s - np.where(usable, times_s, np.inf).min(axis=-1, keepdims=True)).clip(min=0.0)


def _with_own_cpu(of_servers: Any, own: Any, shape: tuple[int, ...]) -> Floats:
    return np.concatenate([np.broadcast_to(of_servers, shape), np.broadcast_to(own, (*shape[:2], 1))], axis=2)


def _stacked(found: dict[str, Any], names: tuple[str, ...]) -> Features:
    columns = np.broadcast_arrays(*(found[name] for name in names))
    return np.stack(columns, axis=-1, dtype=np.float32).clip(0.0, FLAT_LIMIT)
