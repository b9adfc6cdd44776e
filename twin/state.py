"""The twin's memory for a batch of episodes, and how its timers and queues are numbered."""

from typing import Any, NamedTuple

import numpy as np

from edgeledger.ledger.reputation import KINDS, table_size
from edgeledger.ledger.terms import HEIGHTS_KEPT
from edgeledger.model.checking import CHECK_SILENCES
from edgeledger.model.conduct import MISCONDUCT
from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.twin import records, trust_records
from edgeledger.twin.compiling import compiled
from edgeledger.twin.pointers import row_of
from edgeledger.twin.records import NEVER, NOBODY
from edgeledger.twin.setup import CHANGE, Setup

MOST_VERIFICATIONS = 2 * HEIGHTS_KEPT
"""A validator with so many still to do is too far behind for its vote to count."""
_MOST_TALLIES = 256
"""In one report of a cell."""
SEATED_SETS = 3
"""The validators in force, those that the block in flight names, and those that wait to be seated."""
# The timers that follow the channels', the CPUs', the chain's and one for each server's next proposal.
FAULT_TIMER, DELAYED_TIMER, PROBE_TIMER, CARRIER_TIMER, ARISING_TIMER = range(5)
# The queues that follow the channels' and the three of each CPU.
MEMPOOL, DELAYED, OUTBOX = range(3)


class TwinState(NamedTuple):
    """Every array has a leading axis of episodes, which `episode` takes away."""

    numbers: Any
    """[rows, tasks]: what was drawn, and the results if they are kept. `records` names the rows."""
    indices: Any
    tasks: Any
    """A record for each open task. Records are used again, so memory follows the backlog and not the run's length."""
    parts: Any
    steps: Any
    """A run of records for each open task that has a graph."""
    free_steps: Any
    """[classes]: the first run that is free again."""
    step_log: Any
    """A row for each step of each task that has a graph, if results are kept."""
    queues: Any
    timers: Any
    channels: Any
    hops: Any
    """For each link of `Setup.network`."""
    sources: Any
    cells: Any
    nodes: Any
    cpus: Any
    """The servers', and then the sources' if they have them."""
    servers: Any
    turns: Any
    """[sets of validators, heights, servers]: a ring of each one's place, from 1, in the order of a user's rule."""
    votes: Any
    """[proposals, servers]: a ring of the latest."""
    probes: Any
    chain: Any
    progress: Any
    link_bps: Any
    """[slots, servers, servers]. The last slot's rates hold from then on."""
    link_free_s: Any
    splits: Any
    """[2, sources, shares and then powers] under the earlier decision and the latest, where tasks are split."""
    tracks_m: Any
    """[sources, slots, 2]"""
    blocks: Any
    """A ring of the latest blocks."""
    block_validators: Any
    rewards: Any
    """[slots + 1, earners]. The last slot takes all that comes later. Devices earn apart, and cells together."""
    changes: Any
    """Of `setup.CHANGE`, in order, with an end marker. With the next two, they are the episode's faults."""
    misconducts: Any
    listed: Any
    truths: Any
    """[tasks], where there are adversaries, like `history`."""
    history: Any
    cases: Any
    """For each place in `tasks`, where there is room for errands."""
    verdicts: Any
    """[places, servers]"""
    tallies: Any
    """[cells, tallies]"""
    evidence: Any
    """The chain's table, as in `ledger.reputation`."""


episode = row_of
"""One episode's `TwinState`, from the batch's and a row number."""


@compiled
def chain_timer(setup: Setup) -> int:
    """Server s receives proposals on this plus 1 + s. A channel's timer, and a CPU's, has the number of its queue."""
    return setup.channels + setup.cpu_count


@compiled
def own_timer(setup: Setup, which: int) -> int:
    return setup.channels + setup.cpu_count + 1 + setup.servers + which


@compiled
def running_queue(setup: Setup, cpu: int) -> int:
    return setup.channels + cpu


@compiled
def waiting_queue(setup: Setup, cpu: int) -> int:
    return setup.channels + setup.cpu_count + cpu


@compiled
def verifying_queue(setup: Setup, cpu: int) -> int:
    """Verifications that wait. They start before any task that does."""
    return setup.channels + 2 * setup.cpu_count + cpu


@compiled
def own_queue(setup: Setup, which: int) -> int:
    return setup.channels + 3 * setup.cpu_count + which


class Sizes(NamedTuple):
    """How much room each episode needs."""

    tasks: int
    open_tasks: int
    link_slots: int
    track_slots: int = 0
    blocks: int = 1
    heights_ahead: int = 0
    slots: int = 0
    results: bool = False
    open_steps: int = 0
    open_edges: int = 0
    logged_steps: int = 0
    errands: int = 0
    history: int = 0


def empty_state(setup: Setup, rows: int, sizes: Sizes) -> TwinState:
    """On the host: no tasks, idle nodes and no event due. Memory that an episode never reaches is never touched."""
    servers, sources, cells = setup.servers, len(setup.source_cells), len(setup.cell_limits)
    split_sources = sources * setup.splits
    parts = sizes.open_tasks * (servers + 1 if setup.splits else 1) + (MOST_VERIFICATIONS + 1) * setup.cpu_count
    parts += MOST_VERIFICATIONS * servers * setup.routed
    # A step has a part, and for each time that it is sent a carrier for its order and one for each input.
    parts += sizes.open_steps + (sizes.open_steps + sizes.open_edges) * (2 * MAX_ATTEMPTS if setup.has_faults else 1)
    # An errand has a clock, the part that it waits for, and the checks that it has stopped waiting for.
    parts += sizes.errands * (2 + CHECK_SILENCES)
    places, has_errands = sizes.open_tasks + sizes.errands, sizes.errands > 0
    leaves = 1 << own_timer(setup, ARISING_TIMER).bit_length()
    last_number = (records.REWARD if setup.splits else records.PRICE) if sizes.results else records.RESULT_BITS

    def zeros(dtype: Any, *shape: int) -> Any:
        return np.zeros((rows, *(max(length, 1) for length in shape)), dtype)

    state = TwinState(
        numbers=zeros(float, last_number + 1, sizes.tasks),
        indices=zeros(np.int32, (records.PARTS if sizes.results else records.PLACE) + 1, sizes.tasks),
        tasks=zeros(records.TASK_RECORD, places),
        parts=zeros(records.PART_RECORD, parts),
        steps=zeros(records.STEP_RECORD, sizes.open_steps),
        free_steps=zeros(np.int32, len(setup.weights)),
        step_log=zeros(records.LOGGED_STEP_RECORD, sizes.logged_steps),
        queues=zeros(records.QUEUE_RECORD, own_queue(setup, OUTBOX) + 1),
        timers=zeros(records.TIMER_RECORD, 2 * leaves),
        channels=zeros(records.CHANNEL_RECORD, setup.channels),
        hops=zeros(records.HOP_RECORD, len(setup.network.links)),
        sources=zeros(records.SOURCE_RECORD, sources),
        cells=zeros(records.CELL_RECORD, cells),
        nodes=zeros(records.NODE_RECORD, servers + cells + 1),
        cpus=zeros(records.CPU_RECORD, setup.cpu_count),
        servers=zeros(records.SERVER_RECORD, servers),
        turns=zeros(np.int16, SEATED_SETS, sizes.heights_ahead, servers),
        votes=zeros(records.VOTE_RECORD, HEIGHTS_KEPT, servers),
        probes=zeros(records.PROBE_RECORD, cells * setup.has_faults, servers),
        chain=zeros(records.CHAIN_RECORD),
        progress=zeros(records.PROGRESS_RECORD),
        link_bps=zeros(float, sizes.link_slots, servers, servers),
        link_free_s=zeros(float, servers, servers),
        splits=zeros(float, 2, split_sources, 2 * servers + 1),
        tracks_m=zeros(float, split_sources, sizes.track_slots, 2),
        blocks=zeros(records.BLOCK_RECORD, sizes.blocks),
        block_validators=zeros(bool, sizes.blocks, servers),
        rewards=zeros(float, sizes.slots + 1, split_sources),
        changes=zeros(CHANGE, 1),
        misconducts=zeros(MISCONDUCT, 1),
        listed=zeros(bool, 1, 1),
        truths=zeros(trust_records.TRUTH_RECORD, sizes.tasks * setup.trust.has_adversaries),
        history=zeros(trust_records.HISTORY_RECORD, sizes.history),
        cases=zeros(trust_records.CASE_RECORD, places * has_errands),
        verdicts=zeros(trust_records.VERDICT_RECORD, places * has_errands, servers),
        tallies=zeros(trust_records.TALLY_RECORD, cells, min(KINDS * servers**2, _MOST_TALLIES) * 2 * has_errands),
        evidence=zeros(np.int64, table_size(cells, servers) * has_errands),
    )
    state.progress["most_errands"] = sizes.errands
    state.timers["event"][:, leaves:] = np.arange(leaves)
    state.step_log[...] = np.nan, np.nan, np.nan, np.nan, NOBODY, NOBODY, 0
    return state


@compiled
def clear(state: TwinState, setup: Setup) -> None:
    """Empty every queue and stop every timer."""
    for index in range(len(state.queues)):
        queue = state.queues[index]
        queue.head, queue.tail, queue.length = NOBODY, NOBODY, 0
    for index in range(len(state.timers)):
        state.timers[index].due_s = NEVER
    for index in range(setup.cpu_count):
        cpu = state.cpus[index]
        cpu.speed_hz, cpu.served, cpu.at_s = setup.cpus[min(index, setup.servers)].speed_hz, 0.0, 0.0
        cpu.waiting_cycles, cpu.tasks, cpu.verifications = 0.0, 0, 0
    progress, chain = state.progress, state.chain
    progress.slot, progress.next_task, progress.open_worth, progress.waited, progress.last_final_s = 0, 0, 0.0, 0.0, 0.0
    progress.tasks_used, progress.free_task, progress.parts_used, progress.free_part = 0, NOBODY, 0, NOBODY
    progress.first_new, progress.last_new = NOBODY, NOBODY
    progress.steps_used, progress.steps_offered, progress.first_carrier = 0, 0, NOBODY
    for task_class in range(len(state.free_steps)):
        state.free_steps[task_class] = NOBODY
    chain.view_number, chain.free_s, chain.alarm_s, chain.proposal, chain.awaits_block = 0, 0.0, NEVER, 0, False
    chain.stalled, chain.disturbed, chain.seats_ready_s, chain.news_s = False, False, 0.0, NEVER
