"""The twin's ledger: three-phase commits with one block in flight, stakes, and view changes. Compiled by Numba."""

from heapq import heapify, heappop, heappush
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Events = list[tuple[float, int, int, int]]

PROPOSAL, APPLY, TIMEOUT, DUE = range(4, 8)

ROUNDS_KEPT = 64
"""A validator that is further behind than this many proposals is taken to catch up instead of voting."""

STATE = np.dtype(
    [(name, "i8") for name in ("height", "view", "proposer", "round", "timer", "submitted", "committed")]
    + [("due_s", "f8"), ("in_flight", "?"), ("timing", "?")],
    align=True,
)
"""`height` counts blocks, `round` proposals, and `submitted` and `committed` records."""

BLOCK = np.dtype(
    [(name, "f8") for name in ("proposed_s", "committed_s", "bits")]
    + [(name, "i8") for name in ("proposer", "view", "slot", "first", "records", "round")]
)

VOTES = np.dtype([("row", "i8"), ("prepare_s", "f8"), ("commit_s", "f8"), ("apply_s", "f8")])
"""A round's row among the blocks, and when a validator takes each step in it: never, as far as is known yet."""


class Terms(NamedTuple):
    by_stake: bool
    seats: int
    quorum: int
    interval_s: float
    capacity: int
    block_bits: float
    """A block holds at most `capacity` records and, unless it has only one, this many bits."""
    fixed_bits: float
    record_bits: float
    record_ratio: float
    """A proposal is `fixed_bits`, `record_bits` for each record, and this share of their offloaded bits."""
    verify_cycles_per_bit: float
    timeout_s: float


class Chain(NamedTuple):
    terms: Terms
    state: NDArray[Any]
    """[1] of STATE."""
    parts: NDArray[Any]
    records: NDArray[np.int64]
    """Parts, in the order in which they reached the validators."""
    blocks: NDArray[Any]
    """Of BLOCK; height h is row h - 1."""
    verifiers: NDArray[np.bool_]
    """[blocks, servers]"""
    votes: NDArray[Any]
    """[ROUNDS_KEPT, servers] of VOTES."""
    order: NDArray[np.int64]
    """[seats]: the committee of the next height, in the order of its views."""
    applied: NDArray[np.int64]
    """[servers]: the height that each has."""
    hz: NDArray[np.float64]
    edges: NDArray[np.int64]
    stakes: NDArray[np.float64]
    tokens_per_cycle: NDArray[np.float64]
    luck: NDArray[np.float64]
    """[any, servers]: exponential draws, a row for each height and then again from the first."""
    delays_s: NDArray[np.float64]
    link_bps: NDArray[np.float64]
    link_free_s: NDArray[np.float64]
    """[servers, servers]"""


@njit(cache=True)
def seat_committee(chain: Chain) -> None:
    """PoS seats the largest stakes and orders them by a stake-weighted draw. PBFT rotates the first edge servers."""
    state, order, edges, stakes = chain.state[0], chain.order, chain.edges, chain.stakes
    if chain.terms.by_stake:
        luck = chain.luck[state.height % len(chain.luck)]
        seated = [(-stakes[edge], edge) for edge in edges]
        heapify(seated)
        drawn = [(luck[edge] / stakes[edge], edge) for edge in [heappop(seated)[1] for _ in order]]
        heapify(drawn)
        for view in range(len(order)):
            order[view] = heappop(drawn)[1]
    else:
        for view in range(len(order)):
            order[view] = edges[(state.height + 1 + view) % len(order)]
    state["view"], state.proposer = 0, order[0]


@njit(cache=True)
def propose(chain: Chain, events: Events, slot: int, now: float) -> None:
    """A block is due: start the view's timer, and send the block if the proposer can."""
    state, terms = chain.state[0], chain.terms
    block, proposer = chain.blocks[state.height], state.proposer
    if not state.timing:
        state.timing = True
        heappush(events, (now + terms.timeout_s * 2.0 ** state["view"], TIMEOUT, state.timer, 0))
    if not chain.hz[proposer] or chain.applied[proposer] < state.height:
        return
    state.round += 1
    state.in_flight, state.due_s = True, now + terms.interval_s
    if terms.interval_s:
        heappush(events, (state.due_s, DUE, 0, 0))

    block.proposer, block["view"], block.round, block.proposed_s = proposer, state["view"], state.round, now
    block.slot, block.committed_s = min(slot, len(chain.link_bps) - 1), np.nan
    block.first, block.records, block.bits = state.committed, 0, terms.fixed_bits
    for record in range(state.committed, min(state.submitted, state.committed + terms.capacity)):
        part = chain.parts[chain.records[record]]
        bits = block.bits + terms.record_bits + terms.record_ratio * part.bits * (part.server >= 0)
        if block.records and bits > terms.block_bits:
            break
        block.records, block.bits = block.records + 1, bits

    for server in range(len(chain.hz)):
        votes = chain.votes[state.round % ROUNDS_KEPT, server]
        votes.row, votes.prepare_s, votes.commit_s, votes.apply_s = state.height, np.inf, np.inf, np.inf
    chain.votes[state.round % ROUNDS_KEPT, proposer].prepare_s = now
    for server in chain.order:
        chain.verifiers[state.height, server] = server != proposer
        if server != proposer:
            start_s = max(now, chain.link_free_s[proposer, server])
            sent_s = start_s + block.bits / chain.link_bps[block.slot, proposer, server]
            chain.link_free_s[proposer, server] = sent_s
            heappush(events, (sent_s + chain.delays_s[proposer, server], PROPOSAL, state.round, server))
    verified(chain, events, state.round, proposer, now)


@njit(cache=True)
def verified(chain: Chain, events: Events, round_: int, verifier: int, now: float) -> None:
    """A validator has checked the proposal and prepares. Votes take no bandwidth, so all that follows is known.

    Each validator commits when a quorum of prepares has reached it, and applies when a quorum of commits has. A later
    prepare can only bring those times forward.
    """
    if chain.state[0].round - round_ >= ROUNDS_KEPT:
        return
    votes, delays_s, quorum = chain.votes[round_ % ROUNDS_KEPT], chain.delays_s, chain.terms.quorum
    votes[verifier].prepare_s = now
    voters = [server for server in range(len(votes)) if votes[server].prepare_s <= now]
    if len(voters) < quorum:
        return
    for server in voters:
        heard_s = [votes[voter].prepare_s + delays_s[voter, server] for voter in voters]
        votes[server].commit_s = max(votes[server].prepare_s, _quorum_s(heard_s, quorum))
    for server in voters:
        heard_s = [votes[voter].commit_s + delays_s[voter, server] for voter in voters]
        apply_s = max(votes[server].prepare_s, _quorum_s(heard_s, quorum))
        if apply_s < votes[server].apply_s:
            votes[server].apply_s = apply_s
            heappush(events, (apply_s, APPLY, round_, server))


@njit(cache=True)
def _quorum_s(heard_s: list[float], quorum: int) -> float:
    heapify(heard_s)
    for _ in range(quorum - 1):
        heappop(heard_s)
    return heard_s[0]


@njit(cache=True)
def apply(chain: Chain, round_: int, server: int, now: float) -> None:
    """The first validator to apply a block moves the chain on. Its proposer tells the cells and the other servers."""
    state, row = chain.state[0], chain.votes[round_ % ROUNDS_KEPT, server].row
    block = chain.blocks[row]
    if block.round != round_ or not chain.hz[server]:
        return
    records = range(block.first, block.first + block.records)
    chain.applied[server] = max(chain.applied[server], row + 1)
    if row == state.height:
        for record in records:
            part = chain.parts[chain.records[record]]
            if part.server >= 0:
                chain.stakes[part.server] += part.cycles * chain.tokens_per_cycle[part.server]
        for other in range(len(chain.hz)):
            if chain.verifiers[row, other]:
                chain.stakes[other] += block.bits * chain.terms.verify_cycles_per_bit * chain.tokens_per_cycle[other]
            elif other != block.proposer:
                chain.applied[other] = row + 1
        state.height, state.committed = row + 1, block.first + block.records
        _end_view(state)
        seat_committee(chain)
    if np.isnan(block.committed_s) and (server == block.proposer or not chain.hz[block.proposer]):
        block.committed_s = now
        for record in records:
            part = chain.parts[chain.records[record]]
            part.block, part.final_s = row, now + chain.delays_s[server, part.cell]


@njit(cache=True)
def next_view(chain: Chain) -> None:
    """Give up a view whose timer ran out. A validator that missed a block has caught up by then."""
    state = chain.state[0]
    chain.blocks[state.height].round = -1
    chain.applied.fill(state.height)
    _end_view(state)
    state["view"] += 1
    state.proposer = chain.order[state["view"] % len(chain.order)]


@njit(cache=True)
def _end_view(state: Any) -> None:
    state.timer += 1
    state.in_flight = state.timing = False
