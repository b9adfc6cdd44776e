"""One proposal's phases, under either protocol. Proposals contend for links, and votes take a delay but no bandwidth.

Since votes never queue, all that follows from the prepares so far is known at once, and a later one can only bring it
forward. A validator commits on a quorum of prepares even if it is still verifying, as a live one does.
"""

from typing import Any

from edgeledger.ledger import terms
from edgeledger.ledger.terms import HEIGHTS_KEPT
from edgeledger.model.conduct import EQUIVOCATE
from edgeledger.twin import links, network
from edgeledger.twin.compiling import compiled
from edgeledger.twin.misconduct import deceives
from edgeledger.twin.queues import free_part, new_part, set_timer
from edgeledger.twin.records import NEVER, NOBODY, UPLOADING
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import MOST_VERIFICATIONS, TwinState, chain_timer

PROPOSAL, PREPARE, COMMIT, PREPARED, DECIDED = range(5)
"""The kinds of message. The last two are the certificates that a proposer sends where it gathers the votes."""
_UNDER_WAY_S = 1e300
"""In place of a proposal's arrival while it crosses a network, since that is known only at the last hop."""

quorum = compiled(terms.quorum)


@compiled
def ring_row(proposal: int) -> int:
    """Of `TwinState.votes`."""
    return proposal % HEIGHTS_KEPT


@compiled
def open_votes(state: TwinState) -> None:
    """For a new proposal."""
    state.chain.proposal += 1
    state.chain.proposed_by = state.chain.proposer
    votes = state.votes[ring_row(state.chain.proposal)]
    for server in range(len(votes)):
        vote = votes[server]
        vote.due_s, vote.received_s, vote.prepare_s, vote.commit_s = NEVER, NEVER, NEVER, NEVER


@compiled
def broadcast(state: TwinState, setup: Setup, now_s: float) -> None:
    """The proposer has verified its block, and sends it to each other validator."""
    chain, votes = state.chain, state.votes[ring_row(state.chain.proposal)]
    proposer = chain.proposer
    votes[proposer].received_s = now_s
    for server in range(setup.servers):
        if state.servers[server].validators and not state.nodes[server].dead and server != proposer:
            equivocates = state.servers[proposer].behaviour == EQUIVOCATE
            if setup.has_faults and equivocates and deceives(state, setup, server, now_s):
                continue
            if setup.routed:
                _launch(state, setup, server, now_s)
                continue
            start_s = max(now_s, state.link_free_s[proposer, server])
            through_s = links.book_link(state, setup, proposer, server, chain.proposed_bits, now_s)
            votes[server].due_s = through_s + links.delay_s(state, setup, proposer, server)
            if setup.has_faults and state.progress.faults_in_force:
                late_s = _resending_s(state, setup, proposer, server, PROPOSAL, start_s)
                if late_s:  # It is missed only once it is overdue on the slowest link, and then crosses again.
                    votes[server].due_s += late_s + setup.block_bits[chain.block_size] / setup.chain.slowest_link_bps
            await_proposal(state, setup, server, now_s)


@compiled
def _launch(state: TwinState, setup: Setup, server: int, now_s: float) -> None:
    """Send a validator its copy over the network. One that has too many coming already will fetch the block instead."""
    chain, late_s = state.chain, 0.0
    vote, validator = state.votes[ring_row(chain.proposal), server], state.servers[server]
    if state.progress.faults_in_force:
        late_s = _resending_s(state, setup, chain.proposer, server, PROPOSAL, now_s)
        if late_s:
            late_s += setup.block_bits[chain.block_size] / setup.chain.slowest_link_bps
    if late_s < NEVER:
        vote.due_s = _UNDER_WAY_S
        if validator.proposals_coming < MOST_VERIFICATIONS:
            validator.proposals_coming += 1
            index = new_part(state, NOBODY, NOBODY, chain.proposed_bits, vote.cycles)
            copy = state.parts[index]
            copy.stage, copy.proposal, copy.download_s = UPLOADING, chain.proposal, late_s
            network.launch(state, setup, index, chain.proposer, server, chain.proposed_bits, now_s)
    await_proposal(state, setup, server, now_s)


@compiled
def deliver(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """A copy of a proposal is at the end of its route. Its `download_s` is what being lost and sent again adds."""
    copy = state.parts[index]
    server, due_s = copy.bound_for, now_s + copy.download_s
    vote = state.votes[ring_row(copy.proposal), server]
    state.servers[server].proposals_coming -= 1
    in_ring = state.chain.proposal - copy.proposal < HEIGHTS_KEPT
    if in_ring and (vote.due_s == _UNDER_WAY_S or due_s < vote.due_s < NEVER):
        vote.due_s, vote.cycles = due_s, copy.cycles
        await_proposal(state, setup, server, now_s)
    free_part(state, index)


@compiled
def await_proposal(state: TwinState, setup: Setup, server: int, now_s: float) -> None:
    """Set a server's timer for the oldest proposal that is on its way. It takes them in order.

    One that has dropped out of the ring is passed over: a live validator that is so far behind fetches the block.
    """
    validator, latest = state.servers[server], state.chain.proposal
    validator.next_proposal = max(validator.next_proposal, latest - len(state.votes) + 1)
    while validator.next_proposal < latest and state.votes[ring_row(validator.next_proposal), server].due_s == NEVER:
        validator.next_proposal += 1
    due_s = state.votes[ring_row(validator.next_proposal), server].due_s if validator.next_proposal <= latest else NEVER
    set_timer(state.timers, chain_timer(setup) + 1 + server, max(due_s, now_s, state.nodes[server].paused_until_s))


@compiled
def overtake_proposals(state: TwinState, setup: Setup, now_s: float) -> None:
    """The block is final. A validator that fetches it before its proposal arrives has nothing to verify."""
    for server in range(setup.servers):
        vote = state.votes[ring_row(state.chain.proposal), server]
        if state.chain.fetched_s < vote.due_s < NEVER:
            vote.due_s, vote.cycles = state.chain.fetched_s, 0.0
            await_proposal(state, setup, server, now_s)


@compiled
def decided_s(state: TwinState, setup: Setup, listener: int, now_s: float) -> Any:
    """When a validator has a quorum of commits for the latest proposal, by the prepares so far."""
    votes, prepared = state.votes[ring_row(state.chain.proposal)], 0
    for server in range(len(votes)):
        prepared += votes[server].prepare_s < NEVER
    if prepared < quorum(state.chain.voters):
        return NEVER
    leader, gathers = state.chain.proposed_by, setup.chain.gathers_votes
    locked_s = _quorum_s(state, setup, votes, leader, PREPARE, now_s) if gathers else NEVER
    for server in range(len(votes)):
        voter = votes[server]
        voter.commit_s = voter.received_s
        if voter.received_s < NEVER and gathers:
            voter.commit_s = max(voter.received_s, _heard_s(state, setup, leader, server, PREPARED, locked_s, now_s))
        elif voter.received_s < NEVER:
            voter.commit_s = max(voter.received_s, _quorum_s(state, setup, votes, server, PREPARE, now_s))
    final_s = _quorum_s(state, setup, votes, leader if gathers else listener, COMMIT, now_s)
    return _heard_s(state, setup, leader, listener, DECIDED, final_s, now_s) if gathers else final_s


@compiled
def _heard_s(state: TwinState, setup: Setup, sender: int, listener: int, kind: int, sent_s: float, now_s: float) -> Any:
    heard_s = sent_s + links.delay_s(state, setup, sender, listener)
    if setup.has_faults and heard_s < NEVER and state.chain.disturbed:
        heard_s += _resending_s(state, setup, sender, listener, kind, min(heard_s, now_s))
        heard_s = max(heard_s, state.nodes[listener].paused_until_s)
    return heard_s


@compiled
def _resending_s(state: TwinState, setup: Setup, sender: int, listener: int, kind: int, at_s: float) -> float:
    """The draw is a hash of the message, since a vote is counted anew at each event."""
    message = (((DECIDED + 1) * state.chain.proposal + kind) * setup.servers + sender) * setup.servers + listener
    odds = links.chance(setup, sender, listener, at_s)
    return links.resending_s(
        odds, 5 * state.progress.salt + 7919 * message, setup.chain.slack_s, setup.chain.longest_delay_s
    )


@compiled
def _quorum_s(state: TwinState, setup: Setup, votes: Any, listener: int, kind: int, now_s: float) -> Any:
    """When a quorum of prepares, or of commits, has reached a validator: an insertion sort of their arrivals."""
    servers, heard = state.servers, 0
    for server in range(len(votes)):
        sent_s = votes[server].commit_s if kind == COMMIT else votes[server].prepare_s
        heard_s = _heard_s(state, setup, server, listener, kind, sent_s, now_s)
        if heard_s < NEVER:
            for place in range(heard):
                earlier_s = servers[place].scratch
                servers[place].scratch, heard_s = min(earlier_s, heard_s), max(earlier_s, heard_s)
            servers[heard].scratch = heard_s
            heard += 1
    needed = quorum(state.chain.voters)
    return servers[needed - 1].scratch if heard >= needed else NEVER
