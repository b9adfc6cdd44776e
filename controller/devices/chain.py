"""The twin's ledger: three-phase commits with one block in flight, stakes, and view changes. Compiled by Numba."""

from heapq import heappush
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Events = list[tuple[float, int, int, int]]

PROPOSAL, PREPARE, COMMIT, TIMEOUT, DUE = range(4, 9)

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

VOTES = np.dtype([("height", "i8"), ("prepares", "i4"), ("commits", "i4"), ("verified", "?"), ("sent", "?")], True)


class Terms(NamedTuple):
    by_stake: bool
    seats: int
    quorum: int
    interval_s: float
    capacity: int
    fixed_bits: float
    record_ratio: float
    """A proposal is `fixed_bits`, and this share of its records' offloaded bits."""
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
    """[ROUNDS_KEPT, servers] of VOTES: what each validator has heard in a round."""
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
    state, order, seats = chain.state[0], chain.order, chain.terms.seats
    if chain.terms.by_stake:
        seated = chain.edges[np.argsort(-chain.stakes[chain.edges], kind="mergesort")[:seats]]
        order[:] = seated[np.argsort(chain.luck[state.height % len(chain.luck)][seated] / chain.stakes[seated])]
    else:
        order[:] = np.roll(chain.edges[:seats], -(state.height + 1))
    state.view, state.proposer = 0, order[0]


@njit(cache=True, inline="always")
def submit(chain: Chain, part: int) -> None:
    chain.records[chain.state[0].submitted] = part
    chain.state[0].submitted += 1


@njit(cache=True, inline="always")
def propose(chain: Chain, events: Events, slot: int, now: float) -> None:
    """Start the view's timer, and send a block, if either is due."""
    state = chain.state[0]
    if state.in_flight or state.submitted == state.committed or now < state.due_s:
        return
    if not state.timing:
        state.timing = True
        heappush(events, (now + chain.terms.timeout_s * 2.0**state.view, TIMEOUT, state.timer, 0))
    if chain.hz[state.proposer] and chain.applied[state.proposer] == state.height:
        _send_block(chain, events, slot, now)


@njit(cache=True)
def _send_block(chain: Chain, events: Events, slot: int, now: float) -> None:
    state, terms = chain.state[0], chain.terms
    block, proposer = chain.blocks[state.height], state.proposer
    state.round += 1
    state.in_flight, state.due_s = True, now + terms.interval_s
    if terms.interval_s:
        heappush(events, (state.due_s, DUE, 0, 0))

    block.proposer, block.view, block.round, block.proposed_s = proposer, state.view, state.round, now
    block.slot, block.committed_s = min(slot, len(chain.link_bps) - 1), np.nan
    block.first, block.records = state.committed, min(state.submitted - state.committed, terms.capacity)
    block.bits = terms.fixed_bits
    for index in chain.records[block.first : block.first + block.records]:
        block.bits += terms.record_ratio * chain.parts[index].bits * (chain.parts[index].server >= 0)

    for server in chain.order:
        votes = chain.votes[state.round % ROUNDS_KEPT, server]
        votes.height, votes.prepares, votes.commits, votes.verified, votes.sent = state.height + 1, 0, 0, False, False
        chain.verifiers[state.height, server] = server != proposer
        if server != proposer:
            start_s = max(now, chain.link_free_s[proposer, server])
            chain.link_free_s[proposer, server] = sent_s = (
                start_s + block.bits / chain.link_bps[block.slot, proposer, server]
            )
            heappush(events, (sent_s + chain.delays_s[proposer, server], PROPOSAL, state.round, server))
    verified(chain, events, state.round, proposer, now)


@njit(cache=True, inline="always")
def _open_block(chain: Chain, round_: int, server: int) -> int:
    """The row of the block that was proposed in a round, or -1 if the round is forgotten or was given up."""
    row = chain.votes[round_ % ROUNDS_KEPT, server].height - 1
    return int(row) if chain.blocks[row].round == round_ and chain.state[0].round - round_ < ROUNDS_KEPT else -1


@njit(cache=True, inline="always")
def verify_cycles(chain: Chain, round_: int, server: int) -> float:
    """Paper A, Eq 14."""
    row = chain.votes[round_ % ROUNDS_KEPT, server].height - 1
    return float(chain.blocks[row].bits * chain.terms.verify_cycles_per_bit)


@njit(cache=True)
def verified(chain: Chain, events: Events, round_: int, server: int, now: float) -> None:
    """A validator has checked the proposal. It prepares, and a proposal counts as its sender's prepare."""
    row = _open_block(chain, round_, server)
    if row < 0:
        return
    votes = chain.votes[round_ % ROUNDS_KEPT, server]
    votes.verified, votes.prepares = True, votes.prepares + 1
    if server != chain.blocks[row].proposer:
        votes.prepares += 1
        _broadcast(chain, events, PREPARE, round_, row, server, now)
    _advance(chain, events, round_, row, server, now)


@njit(cache=True, inline="always")
def count_vote(chain: Chain, events: Events, kind: int, round_: int, server: int, now: float) -> None:
    row = _open_block(chain, round_, server)
    if row >= 0 and chain.hz[server]:
        votes = chain.votes[round_ % ROUNDS_KEPT, server]
        votes.prepares += kind == PREPARE
        votes.commits += kind == COMMIT
        _advance(chain, events, round_, row, server, now)


@njit(cache=True, inline="always")
def _broadcast(chain: Chain, events: Events, kind: int, round_: int, row: int, sender: int, now: float) -> None:
    for server in range(len(chain.hz)):
        if server != sender and (chain.verifiers[row, server] or server == chain.blocks[row].proposer):
            heappush(events, (now + chain.delays_s[sender, server], kind, round_, server))


@njit(cache=True, inline="always")
def _advance(chain: Chain, events: Events, round_: int, row: int, server: int, now: float) -> None:
    votes, quorum = chain.votes[round_ % ROUNDS_KEPT, server], chain.terms.quorum
    if votes.verified and not votes.sent and votes.prepares >= quorum:
        votes.sent, votes.commits = True, votes.commits + 1
        _broadcast(chain, events, COMMIT, round_, row, server, now)
    if votes.verified and votes.commits >= quorum:
        votes.verified = False
        _apply(chain, row, server, now)


@njit(cache=True)
def _apply(chain: Chain, row: int, server: int, now: float) -> None:
    """The first validator to apply a block moves the chain on. Its proposer tells the cells and the other servers."""
    state, block = chain.state[0], chain.blocks[row]
    records = chain.records[block.first : block.first + block.records]
    chain.applied[server] = max(chain.applied[server], row + 1)
    if row == state.height:
        for index in records:
            part = chain.parts[index]
            if part.server >= 0:
                chain.stakes[part.server] += part.cycles * chain.tokens_per_cycle[part.server]
        for other in range(len(chain.hz)):
            if chain.verifiers[row, other]:
                chain.stakes[other] += block.bits * chain.terms.verify_cycles_per_bit * chain.tokens_per_cycle[other]
            elif other != block.proposer:
                chain.applied[other] = row + 1
        state.height, state.committed = row + 1, block.first + block.records
        _end_view(chain)
        seat_committee(chain)
    if np.isnan(block.committed_s) and (server == block.proposer or not chain.hz[block.proposer]):
        block.committed_s = now
        for index in records:
            part = chain.parts[index]
            part.block, part.final_s = row, now + chain.delays_s[server, part.cell]


@njit(cache=True)
def next_view(chain: Chain, timer: int) -> None:
    """Give up a view whose timer ran out. A validator that missed a block has it by then."""
    state = chain.state[0]
    if timer == state.timer:
        chain.blocks[state.height].round = -1
        chain.applied[:] = state.height
        _end_view(chain)
        state.view += 1
        state.proposer = chain.order[state.view % len(chain.order)]


@njit(cache=True, inline="always")
def _end_view(chain: Chain) -> None:
    state = chain.state[0]
    state.timer += 1
    state.in_flight = state.timing = False
