"""Rebuilds an episode from an observation, for a rollout. Its clock starts at 0 with the observed slot."""

from typing import Any, NamedTuple

from edgeledger.model.routes import table_at
from edgeledger.model.system import LOCAL, SHARED
from edgeledger.twin import cpus, links, network, records, votes
from edgeledger.twin.arrivals import add_new, next_arising_s
from edgeledger.twin.chain import fetching_s, verification_cycles
from edgeledger.twin.committee import seated
from edgeledger.twin.compiling import compiled
from edgeledger.twin.outcomes import charge_deadline, open_task
from edgeledger.twin.parts import channel_of, delay
from edgeledger.twin.queues import head_due_s, new_part, push, set_timer
from edgeledger.twin.records import (
    AT_SERVER,
    EXECUTED,
    FINAL,
    LATER,
    NEVER,
    NEW,
    NOBODY,
    UNUSED,
    UPLOADING,
    WAITING,
    Record,
)
from edgeledger.twin.setup import AS_ASKED, Setup
from edgeledger.twin.state import ARISING_TIMER, MEMPOOL, TwinState, clear, own_queue, own_timer, waiting_queue
from edgeledger.twin.step_records import open_steps
from edgeledger.twin.step_tables import restore_step


class Seen(NamedTuple):
    """A batch of observations, as the twin's records."""

    table: Any
    sources: Any
    servers: Any
    chain: Any
    link_bps: Any
    link_backlog_s: Any
    hops: Any
    slot: Any


class Futures(NamedTuple):
    """Sampled worlds whose slot 0 stands for the observed slot."""

    numbers: Any
    """The tasks that arise until `arrival_slots` more slots have passed, as in a `TwinState`, and one of padding."""
    indices: Any
    link_bps: Any
    arrival_slots: int


@compiled
def restore(state: TwinState, setup: Setup, seen: Seen, one: int, futures: Futures, future: int) -> None:
    """Rebuild observation `one`. Its `end_s` is the time past which none of its tasks can earn or cost anything."""
    clear(state, setup)
    state.rewards[0, 0], state.progress.salt = 0.0, future
    for cell in range(len(state.sources)):
        state.sources[cell] = seen.sources[one, cell]
        state.sources[cell].first_new, state.cells[cell].open_limit = NOBODY, LATER
        state.cells[cell].in_line_s, state.cells[cell].turn = 0.0, 0
        channel = state.channels[channel_of(setup, cell, 0)]
        channel.free_s, channel.return_free_s = state.sources[cell].channel_backlog_s, 0.0
    for server in range(setup.servers):
        state.servers[server] = seen.servers[one, server]
        state.cpus[server].speed_hz, state.nodes[server].dead = (
            state.servers[server].speed_hz,
            not state.servers[server].alive,
        )

    _restore_links(state, setup, seen, one, futures.link_bps[future])
    if setup.has_links:
        _restore_network(state, setup, seen, one)
    end_s = max(_restore_tasks(state, setup, seen.table[one]), setup.slot_s * (futures.arrival_slots + 1))
    _restore_chain(state, setup, seen, one)
    for column in range(futures.indices.shape[2]):
        for row in range(records.DISPATCH_S):
            state.numbers[row, column] = futures.numbers[future, row, column]
        for row in range(records.PLACE):
            state.indices[row, column] = futures.indices[future, row, column]
        if state.indices[records.SLOT, column] == LATER:
            break
        life_s = max(state.numbers[records.DEADLINE_S, column], setup.reward.horizon_s)
        end_s = max(end_s, state.numbers[records.CREATED_S, column] + life_s)
    state.progress.end_s = end_s
    if setup.leaves_at_once:
        set_timer(state.timers, own_timer(setup, ARISING_TIMER), next_arising_s(state, setup))


@compiled
def _restore_links(state: TwinState, setup: Setup, seen: Seen, one: int, sampled_bps: Any) -> None:
    """The Markov chain treats all rates the same, so two can be relabelled to make any sample start at today's."""
    for server in range(setup.servers):
        for other in range(setup.servers):
            state.link_free_s[other, server] = seen.link_backlog_s[one, other, server]
            now_bps, first_bps = seen.link_bps[one, other, server], sampled_bps[0, other, server]
            for slot in range(len(sampled_bps)):
                bps = sampled_bps[slot, other, server]
                state.link_bps[slot, other, server] = (
                    now_bps if bps == first_bps else first_bps if bps == now_bps else bps
                )


@compiled
def _restore_network(state: TwinState, setup: Setup, seen: Seen, one: int) -> None:
    """Links keep the rates, and messages the routes, of the observed slot's start."""
    for link in range(len(state.hops)):
        state.hops[link] = seen.hops[one, link]
    if not setup.routed:
        return
    state.progress.routes = table_at(setup.network, seen.slot[one] * setup.slot_s)
    for link in range(setup.network.cells, len(state.hops)):
        state.channels[network.channel_of_link(setup, link)].free_s = state.hops[link].hop_backlog_s
    # A route's backlog may be payloads alone, so it stands for a proposal only while a block is in flight.
    chain = seen.chain[one]
    for sender in range(setup.servers):
        for server in range(setup.servers):
            coming = chain.in_flight >= 0 and sender == chain.proposer and seen.servers[one, server].validators
            if not coming:
                state.link_free_s[sender, server] = 0.0


@compiled
def _restore_chain(state: TwinState, setup: Setup, seen: Seen, one: int) -> None:
    """A server whose link is still busy awaits the latest proposal, and every other validator has prepared it."""
    chain, was = state.chain, seen.chain[one]
    chain.height, chain.proposer, chain.in_flight = was.height, was.proposer, was.in_flight
    chain.proposed_s = -was.since_proposal_s if was.height or was.in_flight >= 0 else -NEVER
    chain.proposed_bits = setup.block_bits[was.block_size]
    chain.interval, chain.block_size = was.interval, was.block_size
    chain.fetched_s = chain.proposed_s + fetching_s(state, setup)
    chain.next_interval, chain.next_block_size = was.next_interval, was.next_block_size
    chain.pending_interval, chain.pending_block_size = was.pending_interval, was.pending_block_size
    listed_records = state.queues[own_queue(setup, MEMPOOL)].length
    chain.unlisted_records = max(was.mempool + max(was.in_flight, 0) - listed_records, 0)

    chain.proposal, state.progress.faults_in_force = NOBODY, 0
    chain.voters = seated(state)
    votes.open_votes(state)
    index = state.queues[own_queue(setup, MEMPOOL)].head
    for place in range(listed_records):  # The observation does not say which are in flight, so the oldest are.
        in_flight = chain.unlisted_records + place < chain.in_flight
        state.parts[index].proposal, index = chain.proposal if in_flight else NOBODY, state.parts[index].after
    for server in range(setup.servers):
        validator, vote, sender = state.servers[server], state.votes[0, server], 0
        validator.stake, validator.next_proposal = setup.stakes[server], 0
        if setup.seating != AS_ASKED:  # What the controller asked for then says nothing of the seats.
            validator.pending_validators = validator.next_validators
        validator.asked = validator.pending_validators
        validator.last_led, validator.absent_until = chain.height, 0 if validator.alive else LATER
        state.progress.faults_in_force += not validator.alive
        for other in range(setup.servers):
            if state.link_free_s[other, server] > state.link_free_s[sender, server]:
                sender = other
        if validator.alive and state.link_free_s[sender, server] > 0:
            vote.due_s = state.link_free_s[sender, server] + links.delay_s(state, setup, sender, server)
            vote.cycles = verification_cycles(setup.chain, max(chain.in_flight, 0), chain.proposed_bits, False)
            votes.await_proposal(state, setup, server, 0.0)
        elif validator.alive and validator.validators:
            vote.received_s, vote.prepare_s = 0.0, 0.0
    chain.disturbed = state.progress.faults_in_force > 0


@compiled
def _restore_tasks(state: TwinState, setup: Setup, table: Any) -> float:
    """Queues refill oldest first, and end when the observation says. Returns when the last task stops mattering."""
    end_s, place = 0.0, NOBODY
    for number in range(len(table)):
        row = table[number]
        if row.task_stage == UPLOADING and row.task_server != LOCAL:
            channel = state.channels[channel_of(setup, row.task_cell, row.task_server)]
            channel.free_s -= row.task_bits / network.radio_bps(state, setup, row.task_cell, row.task_server)
    for number in range(len(table)):
        row = table[number]
        if row.task_stage == UNUSED:
            continue
        if not row.task_step:
            place = _restore_task(state, setup, row)
            end_s = max(end_s, max(row.task_deadline_s, setup.reward.horizon_s) - row.task_age_s)
        if row.task_stage != NEW and (row.task_server != LOCAL or setup.has_local):
            index = NOBODY if row.task_stage in (WAITING, FINAL) else _restore_part(state, setup, place, row)
            if setup.has_graphs and state.tasks[place].steps:
                restore_step(state, setup, place, row, index)
    for channel in range(setup.channels):
        if state.queues[channel].length:
            set_timer(state.timers, channel, head_due_s(state, channel))
    for cpu in range(setup.cpu_count):
        _fit_to_backlog(state, setup, cpu)
    return end_s


@compiled
def _restore_task(state: TwinState, setup: Setup, row: Record) -> Any:
    """From its only row, or that of its step 0. Returns its place."""
    cell, age_s, graph = row.task_cell, row.task_age_s, setup.graphs.classes[row.task_class]
    cycles = graph.cycles if graph.steps else row.task_cycles
    place = open_task(state, setup, cell, row.task_class, row.task_bits, cycles, -age_s, row.task_deadline_s)
    task = state.tasks[place]
    task.result_bits = setup.result_bits[row.task_class]
    if setup.has_graphs and graph.steps:
        open_steps(state, setup, place)
    if row.task_stage == NEW or task.deadline_s >= age_s:
        charge_deadline(state, setup, task, 1.0)
    if row.task_stage == NEW:
        add_new(state, place)
        if state.sources[cell].first_new == NOBODY:
            state.sources[cell].first_new = place
    return place


@compiled
def _restore_part(state: TwinState, setup: Setup, place: int, row: Record) -> Any:
    task, server, stage = state.tasks[place], row.task_server, row.task_stage
    index = new_part(state, place, server, row.task_bits, row.task_cycles)
    part, task.server, task.main_part, task.parts = state.parts[index], server, index, 1
    task.parts_left += 1
    part.stage = stage
    part.on_air_s = 0.0 if server == LOCAL else part.bits / network.radio_bps(state, setup, task.cell, server)
    if stage == EXECUTED:
        if setup.chain.has_ledger:
            push(state, own_queue(setup, MEMPOOL), index, 0.0)
        else:
            delay(state, setup, index, EXECUTED, 0.0)
    elif stage == AT_SERVER or server == LOCAL:
        part.stage = AT_SERVER
        cpus.queue_part(state, setup, cpus.cpu_of(setup, server, task.source), index)
    else:
        number = channel_of(setup, task.source, server)
        state.channels[number].free_s += part.on_air_s
        due_s = state.channels[number].free_s + links.delay_s(state, setup, setup.servers + task.cell, server)
        if setup.routed and state.channels[number].free_s > 0:
            due_s = network.leave_radio(setup, part, task.cell, state.channels[number].free_s)
        elif setup.routed:  # It is somewhere on its route, and the links' backlogs hold it already.
            access = network.access_of(setup, task.cell)
            onward_s, own_s = network.plan(state, setup, access, server, task.bits, 0.0, 0)
            due_s += onward_s - own_s
        push(state, number, index, max(due_s, 0.0))
    return index


@compiled
def _fit_to_backlog(state: TwinState, setup: Setup, number: int) -> None:
    """Make a CPU's cycles those that were observed: older, unlisted work goes first, and running jobs are part done."""
    cpu, terms, waiting = state.cpus[number], cpus.terms_of(setup, number), waiting_queue(setup, number)
    if number < setup.servers:
        unlisted = state.servers[number].queue_cycles - cpu.waiting_cycles
    else:
        unlisted = state.sources[number - setup.servers].local_backlog_s * cpu.speed_hz - cpu.waiting_cycles
    if unlisted > 1:
        index = new_part(state, NOBODY, number, 0.0, unlisted)
        state.parts[index].stage, state.parts[index].proposal = AT_SERVER, NOBODY
        push(state, waiting, index, -NEVER)
        cpu.waiting_cycles += unlisted
    running, index = (
        cpu.tasks if terms.discipline == SHARED else min(cpu.tasks, terms.cores),
        state.queues[waiting].head,
    )
    while unlisted < -1 and index != NOBODY:
        part = state.parts[index]
        done = min(-unlisted / max(running, 1), part.cycles)
        part.cycles -= done
        cpu.waiting_cycles -= done
        unlisted, running, index = unlisted + done, running - 1, part.after
    if state.queues[waiting].length:
        cpus.reschedule(state, setup, number)
