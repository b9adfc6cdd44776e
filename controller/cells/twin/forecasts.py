"""The kernels that rebuild an episode from an observation and play candidate decisions forward from it.

Their clock starts at 0 with the observed slot. A thread works through its share of the jobs in one row of a `State`.
"""

from typing import Any, NamedTuple

from edgeledger.controller.cells.twin.backend import compiled
from edgeledger.controller.cells.twin.chain import chain_event, expect_proposal
from edgeledger.controller.cells.twin.events import measure, play_slot
from edgeledger.controller.cells.twin.placement import choose_earliest_finish
from edgeledger.controller.cells.twin.queues import push, set_timer
from edgeledger.controller.cells.twin.state import (
    AT_SERVER,
    EXECUTED,
    FINAL,
    LATER,
    NEVER,
    NEW,
    NOBODY,
    NONE,
    UPLOADING,
    Setup,
    State,
    episode,
    layout,
)
from edgeledger.controller.cells.twin.tasks import admit, charge_deadline, worth

FORECAST = layout("reward wait_s settled_s")


class Seen(NamedTuple):
    """A batch of observations, as the twin's records."""

    table: Any
    cells: Any
    servers: Any
    chain: Any
    link_bps: Any
    link_backlog_s: Any


class Futures(NamedTuple):
    """Sampled worlds whose slot 0 stands for the observed slot."""

    tasks: Any
    """Those of the next `arrival_slots` slots, and at least one row of padding."""
    link_bps: Any
    arrival_slots: int


@compiled
def forecast(
    row: int, states: State, setup: Setup, seen: Seen, futures: Futures, candidates: Any, results: Any
) -> None:
    """Fill `results[observation, candidate, future]`. Later slots keep the ledger settings and use earliest finish."""
    state = episode(states, row)
    server, validators, interval, block_size = candidates
    observations, choices, samples = results.shape
    for job in range(row, observations * choices * samples, len(states.chain)):
        one, choice, future = job // (choices * samples), job // samples % choices, job % samples
        end_s = _restore(state, setup, seen, one, futures, future)
        for cell in range(len(state.cells)):
            state.cells[cell].choice = server[one, choice, cell]
        for slot in range(futures.arrival_slots + 1):
            if slot:
                measure(state, setup)
                choose_earliest_finish(state, setup)
            until_s = end_s if slot == futures.arrival_slots else (slot + 1) * setup.slot_s
            play_slot(state, setup, validators[one, choice], interval[one, choice], block_size[one, choice], until_s)

        result = results[one, choice, future]
        result.reward, result.wait_s, result.settled_s = state.rewards[0], 0.0, 0.0
        for index in range(state.chain.next_task):
            task = state.tasks[index]
            settled_s = min(task.final_s, end_s) if task.stage == FINAL else end_s
            result.wait_s += worth(setup, task) * (settled_s - task.slot * setup.slot_s)
            result.settled_s = max(result.settled_s, settled_s)


@compiled
def earliest_finish(row: int, states: State, setup: Setup, seen: Seen, futures: Futures, chosen: Any) -> None:
    state = episode(states, row)
    for one in range(row, len(chosen), len(states.chain)):
        _restore(state, setup, seen, one, futures, 0)
        choose_earliest_finish(state, setup)
        for cell in range(len(state.cells)):
            chosen[one, cell] = state.cells[cell].choice


@compiled
def _restore(state: State, setup: Setup, seen: Seen, one: int, futures: Futures, future: int) -> float:
    """Rebuild observation `one`, and return the time past which none of its tasks can earn or cost anything."""
    for cell in range(len(state.cells)):
        state.cells[cell] = seen.cells[one, cell]
        state.cells[cell].free_s = state.cells[cell].channel_backlog_s
    for server in range(len(state.servers)):
        state.servers[server] = seen.servers[one, server]
        state.servers[server].checking_s = -NEVER
    for index in range(len(state.queues)):
        queue = state.queues[index]
        queue.head, queue.tail, queue.length = NOBODY, NOBODY, 0
    for index in range(len(state.timers)):
        state.timers[index].due_s = NEVER
    state.rewards[0] = 0.0

    chain, was = state.chain, seen.chain[one]
    chain.slot, chain.next_task, chain.view_number, chain.free_s, chain.salt = 0, 0, 0, 0.0, future
    chain.height, chain.proposer, chain.in_flight = was.height, was.proposer, was.in_flight
    chain.proposed_s = -was.since_proposal_s if was.height or was.in_flight >= 0 else -NEVER
    chain.proposed_bits = setup.block_bits[was.block_size]
    chain.interval, chain.block_size = was.interval, was.block_size
    chain.next_interval, chain.next_block_size = was.next_interval, was.next_block_size
    chain.pending_interval, chain.pending_block_size = was.pending_interval, was.pending_block_size

    _restore_links(state, setup, seen, one, futures.link_bps[future])
    count = _restore_tasks(state, setup, seen.table[one])
    listed_records = state.queues[chain_event(state)].length
    chain.unlisted_records = max(was.mempool + max(was.in_flight, 0) - listed_records, 0)
    for index in range(futures.tasks.shape[1]):
        state.tasks[count + index] = futures.tasks[future, index]

    end_s, index = setup.slot_s * (futures.arrival_slots + 1), 0
    while state.tasks[index].slot != LATER:
        end_s = max(end_s, state.tasks[index].created_s + max(state.tasks[index].deadline_s, setup.horizon_s))
        index += 1
    return float(end_s)


@compiled
def _restore_links(state: State, setup: Setup, seen: Seen, one: int, sampled_bps: Any) -> None:
    """A link's rates are all alike to its Markov chain, so swapping two turns any sample into one from today's rate."""
    for server in range(len(state.servers)):
        sender = 0
        for other in range(len(state.servers)):
            state.link_free_s[other, server] = seen.link_backlog_s[one, other, server]
            if state.link_free_s[other, server] > state.link_free_s[sender, server]:
                sender = other
            now_bps, first_bps = seen.link_bps[one, other, server], sampled_bps[0, other, server]
            for slot in range(len(sampled_bps)):
                bps = sampled_bps[slot, other, server]
                state.link_bps[slot, other, server] = (
                    now_bps if bps == first_bps else first_bps if bps == now_bps else bps
                )
        validator = state.servers[server]
        waits = validator.alive and state.link_free_s[sender, server] > 0
        validator.received_s = validator.prepare_s = (
            0.0 if validator.alive and validator.validators and not waits else NEVER
        )
        if waits:
            expect_proposal(state, setup, sender, server)


@compiled
def _restore_tasks(state: State, setup: Setup, table: Any) -> int:
    """Queues refill oldest first, and end when the observation says: older, unlisted work goes before them."""
    count = 0
    for index in range(len(table)):
        listed = table[index]
        if listed.task_stage != NONE:
            task = state.tasks[count]
            task.stage, task.slot, task.cell, task.server = listed.task_stage, 0, listed.task_cell, listed.task_server
            task.bits, task.cycles = listed.task_bits, listed.task_cycles
            task.created_s, task.deadline_s = -listed.task_age_s, listed.task_deadline_s
            count += 1
            if task.stage == UPLOADING and task.server != NOBODY:
                state.cells[task.cell].free_s -= task.bits / setup.uplink_bps[task.cell, task.server]
            elif task.stage == AT_SERVER:
                state.servers[task.server].scratch += task.cycles

    for index in range(count):
        task = state.tasks[index]
        if task.stage != NEW and task.created_s + task.deadline_s >= 0:
            charge_deadline(state, setup, task, 1.0)
        if task.stage == UPLOADING and task.server != NOBODY:
            cell = state.cells[task.cell]
            cell.free_s += task.bits / setup.uplink_bps[task.cell, task.server]
            delay_s = setup.delay_s[len(state.servers) + task.cell, task.server]
            push(state.tasks, state.queues[task.cell], index, max(cell.free_s + delay_s, 0.0))
        elif task.stage == AT_SERVER:
            cpu = state.servers[task.server]
            admit(state, index, (cpu.queue_cycles - cpu.scratch) / cpu.speed_hz)
        elif task.stage == EXECUTED:
            push(state.tasks, state.queues[chain_event(state)], index, 0.0)

    for cell in range(len(state.cells)):
        if state.queues[cell].length:
            set_timer(state.timers, cell, state.tasks[state.queues[cell].head].due_s)
    return count
