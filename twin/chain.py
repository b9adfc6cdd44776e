"""The ledger: one height in flight, from its proposal through any view changes to its commit.

The records of the block in flight stay in the mempool until it is committed.
"""

from typing import Any

from edgeledger.ledger import terms
from edgeledger.model import pay, system
from edgeledger.model.conduct import SILENT
from edgeledger.model.system import LOCAL
from edgeledger.twin import links, votes
from edgeledger.twin.cases import note_record
from edgeledger.twin.committee import (
    can_lead,
    can_seat,
    note_leaders,
    proposer_at,
    reaches_proposer,
    reaches_quorum,
    review_seats,
    seated,
)
from edgeledger.twin.compiling import compiled
from edgeledger.twin.evidence import apply_block
from edgeledger.twin.filling import fill_block
from edgeledger.twin.parts import delay, finalize
from edgeledger.twin.queues import head_due_s, new_part, push, remove, set_timer, timer_s
from edgeledger.twin.records import AT_SERVER, EXECUTED, NEVER, NOBODY
from edgeledger.twin.setup import AS_ASKED, Setup
from edgeledger.twin.state import MEMPOOL, MOST_VERIFICATIONS, TwinState, chain_timer, own_queue, verifying_queue

first_timeout_s, backoff = compiled(terms.first_timeout_s), compiled(terms.backoff)
ready_wait_s, borne_bits = compiled(terms.ready_wait_s), compiled(pay.borne_bits)
verification_cycles = compiled(system.verification_cycles)


@compiled
def _crossing_s(state: TwinState, setup: Setup) -> Any:
    """How long a full block takes on the slowest link."""
    return setup.block_bits[state.chain.block_size] / setup.chain.slowest_link_bps


@compiled
def timeout_s(state: TwinState, setup: Setup) -> Any:
    """Of view 0."""
    chain = setup.chain
    return first_timeout_s(chain.slack_s, _crossing_s(state, setup), chain.longest_delay_s, chain.hops)


@compiled
def _crossed_s(state: TwinState, setup: Setup) -> Any:
    """Validators expect no new block until the last has had the time that it could need to reach the proposer."""
    return state.chain.proposed_s + state.chain.proposed_bits / setup.chain.slowest_link_bps


@compiled
def fetching_s(state: TwinState, setup: Setup) -> Any:
    """How long after a block is expected a validator has missed it, asked a peer for it, and got the answer."""
    delay_s = setup.chain.longest_delay_s
    return _crossing_s(state, setup) + links.resend_wait_s(setup.chain.slack_s, delay_s) + 2 * delay_s


@compiled
def submit(state: TwinState, setup: Setup, index: int, at_s: float) -> bool:
    """A cell sends a record to the validators, or tries again later. True if it is now the mempool's first."""
    chain, cell = state.chain, setup.servers + state.tasks[state.parts[index].task].cell
    if state.progress.faults_in_force and not reaches_quorum(state, setup, cell, at_s, False):
        delay(state, setup, index, EXECUTED, at_s + setup.intervals_s[chain.interval] + timeout_s(state, setup))
        return False
    state.parts[index].proposal = NOBODY
    push(state, own_queue(setup, MEMPOOL), index, at_s + links.delay_s(state, setup, cell, chain.proposer))
    return bool(state.queues[own_queue(setup, MEMPOOL)].head == index)


@compiled
def readying_s(state: TwinState, setup: Setup, validators: Any, now_s: float) -> float:
    """How long the proposer holds back a change that it has just heard of, until the joiners say they are ready."""
    controller, proposer, wait_s = len(state.nodes) - 1, state.chain.proposer, 0.0
    for server in range(setup.servers * (setup.seating == AS_ASKED)):
        if validators[server] and not state.servers[server].validators:
            way_s = links.delay_s(state, setup, controller, server) + links.delay_s(state, setup, server, proposer)
            heard = reaches_proposer(state, setup, server, now_s)
            wait_s = max(wait_s, way_s - links.delay_s(state, setup, controller, proposer) if heard else NEVER)
    return min(wait_s, ready_wait_s(setup.chain.slack_s, setup.chain.longest_delay_s))


@compiled
def _change_pending(state: TwinState, setup: Setup, now_s: float) -> bool:
    """Seats that move by a rule, or that wait for a joiner, are no reason to make a block."""
    chain, moves = state.chain, False
    if chain.pending_interval != chain.interval or chain.pending_block_size != chain.block_size:
        return True
    for server in range(len(state.servers) * (setup.seating == AS_ASKED)):
        moves |= state.servers[server].pending_validators != state.servers[server].validators
    return moves and can_seat(state, setup, now_s)


@compiled
def schedule(state: TwinState, setup: Setup, now_s: float) -> None:
    """Set the chain's timer: for the commit of the block in flight, for the next proposal, or for the view's alarm.

    The alarm can ring only once a fault has struck. Without one, the twin takes every view to be long enough.
    """
    chain, counts_votes = state.chain, state.chain.in_flight >= 0 or state.chain.awaits_block
    decided_s = votes.decided_s(state, setup, chain.proposer, now_s) if counts_votes else now_s
    if chain.in_flight < 0:
        decided_s = min(decided_s, chain.fetched_s)
    due_s = max(decided_s, now_s)
    if chain.in_flight < 0:
        work_s = (
            now_s
            if chain.unlisted_records or _change_pending(state, setup, now_s)
            else min(head_due_s(state, own_queue(setup, MEMPOOL)), chain.news_s)
        )
        work_s = max(work_s, chain.proposed_s + setup.intervals_s[chain.interval], chain.free_s, now_s)
        if chain.disturbed and chain.alarm_s == NEVER:
            chain.alarm_s = max(work_s, _crossed_s(state, setup)) + timeout_s(state, setup)
        due_s = max(due_s, work_s)
        if timer_s(state.timers, chain_timer(setup) + 1 + chain.proposer) < NEVER:
            due_s = NEVER  # An earlier block is still on its way to the proposer.
        elif decided_s <= now_s:
            chain.awaits_block = False
        if chain.disturbed and (chain.stalled or not can_lead(state, setup, chain.proposer, now_s)):
            due_s = NEVER
    elif state.nodes[chain.proposer].dead:
        due_s = NEVER
    chain.timing_out = chain.disturbed and chain.alarm_s < due_s
    set_timer(state.timers, chain_timer(setup), max(chain.alarm_s, now_s) if chain.timing_out else due_s)


@compiled
def propose(state: TwinState, setup: Setup, now_s: float) -> None:
    """Fill a block, and add the change that waits. The proposer then verifies it."""
    chain = state.chain
    chain.fetched_s = max(now_s, _crossed_s(state, setup)) + fetching_s(state, setup)
    votes.open_votes(state)
    fill_block(state, setup, now_s)
    chain.proposed_s, chain.awaits_block, chain.voters = now_s, False, seated(state)
    chain.next_interval, chain.next_block_size = chain.pending_interval, chain.pending_block_size
    chain.alarm_s = min(chain.alarm_s, now_s + timeout_s(state, setup) * backoff(chain.view_number))
    chain.disturbed = state.progress.faults_in_force > 0
    seating = now_s >= chain.seats_ready_s and can_seat(state, setup, now_s)
    for number in range(setup.servers):
        server, proposing = state.servers[number], number == chain.proposer
        server.next_validators = server.pending_validators if seating else server.validators
        cycles = verification_cycles(setup.chain, chain.in_flight, chain.proposed_bits, proposing)
        state.votes[votes.ring_row(chain.proposal), number].cycles = cycles


@compiled
def receive(state: TwinState, setup: Setup, server: int, now_s: float) -> int:
    """A validator takes the next proposal that has reached it. Returns its number, or NOBODY if it is passed over."""
    validator, taken = state.servers[server], NOBODY
    proposal = max(validator.next_proposal, state.chain.proposal - len(state.votes) + 1)
    vote = state.votes[votes.ring_row(proposal), server]
    if max(vote.due_s, state.nodes[server].paused_until_s) <= now_s:
        vote.due_s, validator.next_proposal, taken = NEVER, proposal + 1, proposal
        vote.received_s = NEVER if validator.behaviour == SILENT else now_s  # Without it, it casts no vote.
    votes.await_proposal(state, setup, server, now_s)
    return taken


@compiled
def start_verifying(state: TwinState, setup: Setup, server: int, proposal: int) -> bool:
    """Queue the job. False if it costs nothing, so that the validator is through with it already."""
    cycles, cpu = state.votes[votes.ring_row(proposal), server].cycles, state.cpus[server]
    if cycles and cpu.verifications < MOST_VERIFICATIONS:
        index = new_part(state, NOBODY, server, 0.0, cycles)
        state.parts[index].stage, state.parts[index].proposal = AT_SERVER, proposal
        push(state, verifying_queue(setup, server), index, 0.0)
        cpu.verifications += 1
    return bool(cycles)


@compiled
def verified(state: TwinState, setup: Setup, server: int, proposal: int, now_s: float) -> None:
    """The validator prepares. A proposer does that by sending its block. A vote on an older one no longer matters."""
    chain = state.chain
    if proposal == chain.proposal and state.servers[server].behaviour != SILENT:
        vote = state.votes[votes.ring_row(proposal), server]
        vote.prepare_s = max(now_s, state.nodes[server].paused_until_s)
        if server == chain.proposer and chain.in_flight >= 0:
            votes.broadcast(state, setup, vote.prepare_s)


@compiled
def commit(state: TwinState, setup: Setup, now_s: float) -> None:
    """The proposer applies its block and sends it to the cells. A change that it carries is in force from here."""
    chain, servers, ring = state.chain, state.servers, state.chain.height % len(state.blocks)
    chain.height += 1
    block, proposer = state.blocks[ring], chain.proposer
    block.proposed_s, block.committed_s, block.records = chain.proposed_s, now_s, chain.in_flight
    block.proposer, block.view_number = proposer, chain.view_number
    block.interval, block.block_size = chain.interval, chain.block_size
    block.bits, block.voters = chain.proposed_bits, 0
    _finalize_records(state, setup, now_s)
    if setup.watching:
        apply_block(state, setup, now_s)
    note_leaders(state)
    chain.fetched_s = max(chain.fetched_s, now_s + 2 * setup.chain.longest_delay_s)
    votes.overtake_proposals(state, setup, now_s)

    for server in range(len(servers)):
        block.voters += servers[server].validators and not state.nodes[server].dead
        state.block_validators[ring, server] = servers[server].validators
        servers[server].validators = servers[server].next_validators
    if review_seats(state, setup):
        chain.seats_ready_s = now_s + 2 * setup.chain.longest_delay_s
    chain.interval, chain.block_size = chain.next_interval, chain.next_block_size
    chain.in_flight, chain.view_number, chain.alarm_s, chain.free_s = -1, 0, NEVER, now_s
    chain.proposer = proposer_at(state, setup, 0)
    chain.awaits_block = state.block_validators[ring, chain.proposer] and chain.proposer != proposer
    if not state.block_validators[ring, chain.proposer]:
        chain.free_s += links.delay_s(state, setup, proposer, chain.proposer) + setup.joining_s


@compiled
def _finalize_records(state: TwinState, setup: Setup, now_s: float) -> None:
    chain, interval_s = state.chain, setup.intervals_s[state.chain.interval]
    joules_per_bit, tokens_per_bit = _pay_verifiers(state, setup) if setup.splits else (0.0, 0.0)
    unlisted = min(chain.unlisted_records, chain.in_flight)
    chain.unlisted_records -= unlisted
    following = state.queues[own_queue(setup, MEMPOOL)].head
    for _ in range(chain.in_flight - unlisted):
        index = following
        while state.parts[index].proposal != chain.proposal:
            index = state.parts[index].after
        part = state.parts[index]
        task, following = state.tasks[part.task], part.after
        remove(state, index)
        state.cells[task.cell].in_line_s = now_s
        cell, task.block = setup.servers + task.cell, chain.height
        if setup.splits:
            ratio, offloaded_bits = setup.chain.record_ratio_ppm / 1e6, part.bits * (part.server != LOCAL)
            bits = borne_bits(ratio, offloaded_bits, setup.chain.header_bits, chain.in_flight)
            task.energy_j += bits * joules_per_bit
            task.tokens += bits * tokens_per_bit
            if part.server != LOCAL:
                state.servers[part.server].stake += part.cycles * setup.cpus[part.server].tokens_per_cycle
        final_s = now_s + links.delay_s(state, setup, chain.proposer, cell)
        if state.progress.faults_in_force:
            if setup.has_faults and not links.gets_through(state, setup, chain.proposer, cell, now_s):
                # The next block that gets through shows the cell that it is behind, and it fetches this one.
                healed_s = links.healed_s(setup, chain.proposer, cell, now_s)
                final_s = healed_s + interval_s + setup.chain.slack_s / 8 + 3 * setup.chain.longest_delay_s
            final_s = max(final_s, state.nodes[cell].paused_until_s)
        if setup.watching:
            note_record(state, setup, index, final_s, setup.reward.omega * interval_s)
        finalize(state, setup, index, final_s, setup.reward.omega * interval_s)


@compiled
def _pay_verifiers(state: TwinState, setup: Setup) -> tuple[float, float]:
    """Add their tokens to their stakes. Returns the joules and tokens for each bit of the block (paper A)."""
    chain, cycles_per_bit, joules, tokens = state.chain, setup.chain.verify_cycles_per_bit, 0.0, 0.0
    slot = int(min(chain.proposed_s / setup.slot_s, len(state.link_bps) - 1))
    for server in range(setup.servers):
        if state.servers[server].validators and server != chain.proposer:
            cpu = setup.cpus[server]
            joules += cycles_per_bit * cpu.joules_per_cycle
            joules += setup.block_power_w / state.link_bps[slot, chain.proposer, server]
            tokens += cycles_per_bit * cpu.tokens_per_cycle
            state.servers[server].stake += chain.proposed_bits * cycles_per_bit * cpu.tokens_per_cycle
    return joules, tokens


@compiled
def change_view(state: TwinState, setup: Setup, now_s: float) -> None:
    """The alarm rings. A block in flight is given up, and its records and its change wait for the next.

    A view's clock runs only once a quorum has reached it, so a long outage costs one view and not many.
    """
    chain = state.chain
    chain.in_flight, chain.awaits_block, chain.free_s = -1, False, now_s + setup.chain.longest_delay_s
    chain.next_interval, chain.next_block_size = chain.interval, chain.block_size
    state.servers[chain.proposer].missed |= not chain.stalled
    chain.view_number += not chain.stalled
    chain.proposer, chain.stalled = proposer_at(state, setup, chain.view_number), True
    for server in range(setup.servers):
        state.servers[server].next_validators = state.servers[server].validators
        if state.servers[server].validators and can_lead(state, setup, server, now_s):
            chain.stalled = False
    chain.alarm_s = chain.free_s + timeout_s(state, setup) * (1 if chain.stalled else backoff(chain.view_number))
