"""The twin's memory: what a scenario fixes, and the records that change as an episode plays.

A field that has the name of an `Observation` field has its meaning too.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from edgeledger.controller.cells.spaces import Stage
from edgeledger.controller.cells.twin.backend import Cpu
from edgeledger.model.admission import cell_limits
from edgeledger.model.reward import horizon_s
from edgeledger.model.timeouts import slowest_link_bps, view_slack_s
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import delays_s, score_unit, uplink_bps

Record = Any
NEVER = math.inf
NOBODY = -1
NONE, NEW, UPLOADING, AT_SERVER, EXECUTED = (int(stage) for stage in Stage)
REJECTED, FINAL = EXECUTED + 1, EXECUTED + 2
LATER = 2**31 - 1
"""The slot of a task row that is never played."""


def layout(floats: str = "", integers: str = "", flags: str = "", small: str = "") -> np.dtype[Any]:
    """A record type from lists of names."""
    groups = (("f8", floats), ("i8", integers), ("i4", small), ("?", flags))
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


TASK = layout(
    # `due_s` orders the queue that the task is in; `before` and `after` are its neighbours there.
    floats="created_s bits cycles deadline_s sent_s arrived_s started_s finished_s final_s due_s",
    small="stage slot cell server block before after",
)
LISTED = layout(
    "task_bits task_cycles task_age_s task_deadline_s", "task_stage task_cell task_server task_id task_class"
)
QUEUE = layout(small="head tail length")
TIMER = layout("due_s", "event")
CELL = layout(
    "local_backlog_s new_bits new_cycles new_deadline_s channel_backlog_s free_s open_created_s final_per_s shed_s",
    "new_tasks open_tasks final_tasks choice",
    "has_shed started",
)
SERVER = layout(
    floats="speed_hz queue_cycles head_cycles waiting_cycles scratch "
    "checking_s "  # When its latest verification ends.
    "first_cycles second_cycles second_s "  # The proposals on their way to it. The first is due on its timer.
    "received_s prepare_s commit_s",  # Its part in the block in flight.
    integers="queue_tasks",
    flags="alive validators next_validators pending_validators",
)
CHAIN = layout(
    # `free_s` is when the next proposer had the last block. Rollouts know old records only as `unlisted_records`.
    floats="since_proposal_s proposed_s proposed_bits free_s",
    integers="slot height proposer view_number in_flight mempool unlisted_records salt "
    "interval block_size next_interval next_block_size pending_interval pending_block_size "
    "oldest_task next_task listed_tasks next_fault",
)
BLOCK = layout("proposed_s committed_s", "proposer view_number records interval block_size")
FAULT = layout("at_s speed_hz", "server", "alive")


class State(NamedTuple):
    """Every array has a leading axis of episodes, which `episode` takes away."""

    tasks: Any
    queues: Any
    """Each cell's uploads, each server's tasks, and the mempool."""
    timers: Any
    cells: Any
    servers: Any
    chain: Any
    link_bps: Any
    """[slots, servers, servers]. The last slot's rates hold from then on."""
    link_free_s: Any
    blocks: Any
    """A ring of the latest blocks."""
    block_validators: Any
    rewards: Any
    """For each slot; the last entry takes all that comes later."""


class Setup(NamedTuple):
    """What the scenario fixes. Nodes are numbered as in `Scenario.nodes`."""

    uplink_bps: Any
    delay_s: Any
    buffers: Any
    cell_limits: Any
    stakes: Any
    intervals_s: Any
    block_bits: Any
    capacities: Any
    faults: Any
    slot_s: float
    reports_s: float
    """How long after a slot's start the controller has heard from everyone."""
    horizon_s: float
    by_deadline: bool
    """Whether the objective is `deadline`, and not `paper-b`."""
    omega: float
    penalty: float
    reward_unit: float
    per_cell: bool
    has_ledger: bool
    by_stake: bool
    seats: int
    padding: bool
    header_bits: float
    record_bits: float
    signature_cycles: float
    mac_cycles: float
    joining_s: float
    """How long a joiner waits for the records before it proposes. With few edge servers, all have them already."""
    patience_s: float
    patience_bps: float
    """A proposer has `patience_s`, and the time that a block takes at this rate."""
    phase_timeout_s: float


# Inlined before typing, since Numba cannot return a record in a tuple.
@register_jitable(inline="always", no_cfunc_wrapper=True)
def episode(state: State, row: int) -> State:
    return State(
        state.tasks[row],
        state.queues[row],
        state.timers[row],
        state.cells[row],
        state.servers[row],
        state.chain[row],
        state.link_bps[row],
        state.link_free_s[row],
        state.blocks[row],
        state.block_validators[row],
        state.rewards[row],
    )


def empty_state(scenario: Scenario, rows: int, tasks: int, link_slots: int, blocks: int, slots: int) -> State:
    """On the host: no tasks, idle nodes and no event due."""
    cells, servers = scenario.cells.count, len(scenario.servers)
    leaves = 1 << (cells + 2 * servers + 1).bit_length()
    state = State(
        np.zeros((rows, tasks), TASK),
        np.zeros((rows, cells + servers + 1), QUEUE),
        np.zeros((rows, 2 * leaves), TIMER),
        np.zeros((rows, cells), CELL),
        np.zeros((rows, servers), SERVER),
        np.zeros(rows, CHAIN),
        np.zeros((rows, link_slots, servers, servers)),
        np.zeros((rows, servers, servers)),
        np.zeros((rows, blocks), BLOCK),
        np.zeros((rows, blocks, servers), bool),
        np.zeros((rows, slots + 1)),
    )
    state.queues["head"] = state.queues["tail"] = NOBODY
    state.timers["due_s"] = NEVER
    state.timers["event"][:, leaves:] = np.arange(leaves)
    return state


def setup_of(scenario: Scenario, backend: Cpu, *, faults: bool) -> Setup:
    ledger, delays = scenario.ledger, delays_s(scenario)
    arrays = (
        uplink_bps(scenario),
        delays,
        np.array([server.buffer for server in scenario.servers]),
        cell_limits(scenario),
        np.array([server.stake for server in scenario.servers]),
        np.array(ledger.intervals),
        np.array(ledger.block_sizes),
        np.array([ledger.capacity(bits) for bits in ledger.block_sizes]),
        _fault_schedule(scenario)[0 if faults else -1 :],
    )
    return Setup._make(
        (
            *(backend.place(array) for array in arrays),
            scenario.slot,
            float(delays[-1].max()),
            horizon_s(scenario),
            scenario.reward.objective == "deadline",
            scenario.reward.omega,
            scenario.reward.penalty,
            score_unit(scenario) * scenario.slot,
            scenario.cells.server_choice == "per_cell",
            ledger.consensus != "none",
            ledger.consensus == "pos",
            scenario.seats,
            ledger.padding,
            ledger.header_size,
            ledger.record_size,
            ledger.signature_cycles,
            ledger.mac_cycles,
            2 * float(delays.max()) * (len(scenario.edges) > 2 * ledger.validators),
            view_slack_s(scenario) + 4 * float(delays.max()),
            slowest_link_bps(scenario),
            ledger.timeout,
        )
    )


def _fault_schedule(scenario: Scenario) -> NDArray[Any]:
    """Each server's speed and life whenever they change, and an end marker. No fault lasts into the drain."""
    changes = []
    for index, server in enumerate(scenario.servers):
        own = [fault for fault in scenario.faults if server.name in (fault.kill, fault.slow)]
        spans = [(fault.at, min(fault.at + (fault.for_ or NEVER), scenario.duration), fault) for fault in own]
        for at_s in {moment for start_s, end_s, _ in spans for moment in (start_s, end_s)}:
            active = [fault for start_s, end_s, fault in spans if start_s <= at_s < end_s]
            speed_hz = server.speed * math.prod(fault.factor or 1.0 for fault in active)
            changes.append((at_s, speed_hz, index, not any(fault.kill for fault in active)))
    return np.array([*sorted(changes), (NEVER, 0.0, NOBODY, False)], FAULT)
