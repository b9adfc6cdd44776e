"""The ledger: one height in flight, proposals that contend for links, and votes that take a delay but no bandwidth.

The block in flight is the front of the mempool, which it leaves only on commit.
"""

from typing import Any

from edgeledger.controller.cells.twin.backend import compiled
from edgeledger.controller.cells.twin.queues import pop, set_timer, timer_s
from edgeledger.controller.cells.twin.state import NEVER, NOBODY, Setup, State
from edgeledger.controller.cells.twin.tasks import finalize, verify
from edgeledger.model import verification

MOST_BACKOFF = 16.0
verification_cycles = compiled(verification.verification_cycles)


@compiled
def chain_event(state: State) -> int:
    """The number of the chain's timer and of the mempool. Server s receives proposals on this plus 1 + s."""
    return len(state.queues) - 1


@compiled
def quorum(setup: Setup) -> int:
    return (2 * setup.seats + 2) // 3


@compiled
def proposer_at(state: State, setup: Setup, view: int) -> int:
    """PBFT rotates over the validators. PoS draws by stake, and after a timeout among the living only."""
    servers, height = state.servers, state.chain.height + 1
    total = 0.0
    for server in range(len(servers)):
        total += _turns(state, setup, server, view)
    ticket = float((height + view) % setup.seats)
    if setup.by_stake:
        ticket = total * _uniform(state.chain.salt + 1009 * height + view)
    chosen = NOBODY
    for server in range(len(servers)):
        turns = _turns(state, setup, server, view)
        if turns > 0 and ticket >= 0:
            chosen, ticket = server, ticket - turns
    return chosen


@compiled
def _turns(state: State, setup: Setup, server: int, view: int) -> float:
    """A server's weight in the choice of a proposer."""
    if not state.servers[server].validators:
        return 0.0
    return float(setup.stakes[server] * (state.servers[server].alive or view == 0)) if setup.by_stake else 1.0


@compiled
def _uniform(number: int) -> float:
    """A hash in [0, 1): two rounds of multiply and shift that stay within 63 bits."""
    for _ in range(2):
        number = ((number ^ (number >> 16)) & 0xFFFFFFFF) * 0x45D9F3B & 0xFFFFFFFF
    return (number ^ (number >> 16)) / 2.0**32


@compiled
def timeout_s(state: State, setup: Setup, view: int) -> Any:
    """How long validators wait for a view's proposer."""
    first_s = setup.patience_s + setup.block_bits[state.chain.block_size] / setup.patience_bps
    return first_s * min(2.0**view, MOST_BACKOFF)


@compiled
def change_pending(state: State) -> bool:
    chain = state.chain
    pending = chain.pending_interval != chain.interval or chain.pending_block_size != chain.block_size
    for server in range(len(state.servers)):
        pending |= state.servers[server].pending_validators != state.servers[server].validators
    return bool(pending)


@compiled
def schedule(state: State, setup: Setup, now_s: float) -> None:
    """With no block in flight, set the time of the next proposal. Each dead proposer costs a timeout."""
    chain, servers, mempool = state.chain, state.servers, state.queues[chain_event(state)]
    due_s = state.tasks[mempool.head].due_s if mempool.length else NEVER
    if chain.unlisted_records or change_pending(state):
        due_s = now_s
    due_s = max(due_s, chain.proposed_s + setup.intervals_s[chain.interval], chain.free_s, now_s)
    voters = 0
    for server in range(len(servers)):
        voters += servers[server].validators and servers[server].alive
    if voters < quorum(setup):
        due_s = NEVER
    while due_s < NEVER and not servers[chain.proposer].alive:
        # Validators first give the last block the time that it could need to reach the proposer.
        due_s = max(due_s, chain.proposed_s + chain.proposed_bits / setup.patience_bps)
        chain.free_s = due_s = due_s + timeout_s(state, setup, chain.view_number)
        chain.view_number += 1
        chain.proposer = proposer_at(state, setup, chain.view_number)
    if timer_s(state.timers, chain_event(state) + 1 + chain.proposer) < NEVER:
        due_s = NEVER  # The last block is still on its way to the proposer.
    set_timer(state.timers, chain_event(state), due_s)


@compiled
def propose(state: State, setup: Setup, now_s: float) -> None:
    chain, servers = state.chain, state.servers
    capacity = setup.capacities[chain.block_size]
    records, index = min(chain.unlisted_records, capacity), state.queues[chain_event(state)].head
    while records < capacity and index != NOBODY and state.tasks[index].due_s <= now_s:
        records, index = records + 1, state.tasks[index].after
    chain.in_flight, chain.proposed_s = records, now_s
    chain.next_interval, chain.next_block_size = chain.pending_interval, chain.pending_block_size

    bits = setup.block_bits[chain.block_size] if setup.padding else setup.header_bits + records * setup.record_bits
    chain.proposed_bits = bits
    cycles = verification_cycles(records, setup.seats, setup.signature_cycles, setup.mac_cycles, True)
    sent_s = verify(state, chain.proposer, cycles, now_s)
    for server in range(len(servers)):
        servers[server].next_validators = servers[server].pending_validators
        servers[server].received_s = servers[server].prepare_s = sent_s if server == chain.proposer else NEVER
        if servers[server].validators and servers[server].alive and server != chain.proposer:
            start_s = max(sent_s, state.link_free_s[chain.proposer, server])
            slot = int(min(start_s / setup.slot_s, len(state.link_bps) - 1))
            state.link_free_s[chain.proposer, server] = start_s + bits / state.link_bps[slot, chain.proposer, server]
            expect_proposal(state, setup, chain.proposer, server)


@compiled
def expect_proposal(state: State, setup: Setup, sender: int, server: int) -> None:
    """A validator takes proposals in order of height. Any beyond the second are merged with the second."""
    validator, event = state.servers[server], chain_event(state) + 1 + server
    due_s = state.link_free_s[sender, server] + setup.delay_s[sender, server]
    records = max(state.chain.in_flight, 0)
    cycles = verification_cycles(records, setup.seats, setup.signature_cycles, setup.mac_cycles, False)
    if timer_s(state.timers, event) == NEVER:
        set_timer(state.timers, event, due_s)
        validator.first_cycles, validator.second_cycles, validator.second_s = cycles, 0.0, 0.0
    else:
        validator.second_cycles += cycles
        validator.second_s = max(validator.second_s, due_s)


@compiled
def receive(state: State, server: int, now_s: float) -> None:
    validator = state.servers[server]
    checked_s = verify(state, server, validator.first_cycles, now_s)
    behind = validator.second_s > 0
    set_timer(state.timers, chain_event(state) + 1 + server, max(validator.second_s, now_s) if behind else NEVER)
    validator.first_cycles, validator.second_cycles, validator.second_s = validator.second_cycles, 0.0, 0.0
    if validator.validators and not behind:
        validator.received_s, validator.prepare_s = now_s, checked_s


@compiled
def count_votes(state: State, setup: Setup, now_s: float) -> None:
    """With a block in flight, set the time of its commit from the votes so far. A later one can only advance it."""
    for server in range(len(state.servers)):
        voter = state.servers[server]
        voter.commit_s = voter.received_s
        if voter.received_s < NEVER:
            voter.commit_s = max(voter.received_s, _quorum_s(state, setup, server, False))
    set_timer(state.timers, chain_event(state), max(_quorum_s(state, setup, state.chain.proposer, True), now_s))


@compiled
def _quorum_s(state: State, setup: Setup, listener: int, commits: bool) -> Any:
    """When a quorum of commits, or else of prepares, has reached a validator: an insertion sort of their arrivals."""
    servers, votes = state.servers, 0
    for server in range(len(servers)):
        heard_s = (servers[server].commit_s if commits else servers[server].prepare_s) + setup.delay_s[server, listener]
        if heard_s < NEVER:
            for place in range(votes):
                earlier_s = servers[place].scratch
                servers[place].scratch, heard_s = min(earlier_s, heard_s), max(earlier_s, heard_s)
            servers[votes].scratch = heard_s
            votes += 1
    return servers[quorum(setup) - 1].scratch if votes >= quorum(setup) else NEVER


@compiled
def commit(state: State, setup: Setup, now_s: float) -> None:
    """The proposer applies its block and sends it to the cells. A change that it carries is in force from here."""
    chain, servers, ring = state.chain, state.servers, state.chain.height % len(state.blocks)
    chain.height += 1
    block, proposer = state.blocks[ring], chain.proposer
    block.proposed_s, block.committed_s, block.records = chain.proposed_s, now_s, chain.in_flight
    block.proposer, block.view_number = proposer, chain.view_number
    block.interval, block.block_size = chain.interval, chain.block_size

    unlisted = min(chain.unlisted_records, chain.in_flight)
    chain.unlisted_records -= unlisted
    limit_s = setup.omega * setup.intervals_s[chain.interval]
    for _ in range(chain.in_flight - unlisted):
        task = state.tasks[pop(state.tasks, state.queues[chain_event(state)])]
        task.block = chain.height
        finalize(state, setup, task, now_s + setup.delay_s[proposer, len(servers) + task.cell], limit_s)

    for server in range(len(servers)):
        state.block_validators[ring, server] = servers[server].validators
        servers[server].validators = servers[server].next_validators
    chain.interval, chain.block_size = chain.next_interval, chain.next_block_size
    chain.in_flight, chain.view_number = -1, 0
    chain.proposer = proposer_at(state, setup, 0)
    if state.block_validators[ring, chain.proposer]:
        chain.free_s = _quorum_s(state, setup, chain.proposer, True)
    else:
        chain.free_s = now_s + setup.delay_s[proposer, chain.proposer] + setup.joining_s


@compiled
def abandon(state: State, now_s: float) -> None:
    """The block in flight is lost with its proposer or its quorum. Its records and its change wait for the next."""
    chain = state.chain
    chain.in_flight, chain.free_s = -1, now_s
    chain.next_interval, chain.next_block_size = chain.interval, chain.block_size
    for server in range(len(state.servers)):
        state.servers[server].next_validators = state.servers[server].validators
