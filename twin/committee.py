"""Who validates and who proposes, as `ledger.rules` has it."""

from typing import Any

from edgeledger.ledger import reputation, terms
from edgeledger.model.conduct import INVALID
from edgeledger.twin import links
from edgeledger.twin.compiling import compiled
from edgeledger.twin.misconduct import speaks
from edgeledger.twin.records import NOBODY, Record
from edgeledger.twin.setup import AS_ASKED, BY_OWN_RULE, BY_REPUTATION, BY_STAKE, Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.votes import quorum

absence_heights, leader_rank = compiled(terms.absence_heights), compiled(terms.leader_rank)
streak_heights, is_streak = compiled(terms.streak_heights), compiled(terms.is_streak)
seat_rank, turn_rank = compiled(reputation.seat_rank), compiled(reputation.turn_rank)
compiled(terms.tolerated)


@compiled
def seated(state: TwinState) -> int:
    count = 0
    for index in range(len(state.servers)):
        count += state.servers[index].validators
    return count


@compiled
def review_seats(state: TwinState, setup: Setup) -> bool:
    """Work out the set that waits to be seated, after a block or a change. True if that is news."""
    servers, has_convict = state.servers, False
    for index in range(len(servers)):
        has_convict |= servers[index].convicted
    if setup.seating == AS_ASKED and not has_convict:
        for index in range(len(servers)):
            servers[index].pending_validators = servers[index].asked
        return False
    return setup.seating != BY_OWN_RULE and _choose(
        servers, setup.is_edge, setup.chain.seats, setup.seating, setup.margin_ppm
    )


@compiled
def _choose(servers: Any, is_edge: Any, seats: int, seating: int, margin_ppm: int) -> bool:
    """The candidates of highest rank. By stake that is paper A's Eq 2, with stakes scaled."""
    candidates, changed = 0, False
    for index in range(len(servers)):
        server = servers[index]
        if not is_edge[index] or server.convicted:
            server.scratch = -1.0
        elif seating == BY_REPUTATION:
            server.scratch = seat_rank(_millionths(server), server.validators, margin_ppm)
        else:
            server.scratch = server.stake if seating == BY_STAKE else 1.0 * server.asked
        candidates += server.scratch >= 0
    for index in range(len(servers) if candidates else 0):
        server, ahead = servers[index], 0
        for other in range(len(servers)):
            rank = servers[other].scratch
            ahead += rank > server.scratch or (rank == server.scratch and other < index)
        chosen = server.scratch >= 0 and ahead < seats
        server.pending_validators, changed = chosen, changed or chosen != server.pending_validators
    return changed


@compiled
def _millionths(server: Record) -> int:
    return int(server.reputation * reputation.MILLION + 0.5)


@compiled
def reaches_proposer(state: TwinState, setup: Setup, server: int, now_s: float) -> bool:
    """Whether a server is awake, and no partition parts it from the proposer."""
    return speaks(state, server, now_s) and links.chance(setup, server, state.chain.proposer, now_s) > 0


@compiled
def can_seat(state: TwinState, setup: Setup, now_s: float) -> bool:
    """Whether every joiner of the set that is asked for, and a quorum of it, can tell the proposer that it is ready."""
    if not state.progress.faults_in_force:
        return True
    ready = wanted = 0
    for number in range(setup.servers):
        server = state.servers[number]
        if server.pending_validators:
            heard = reaches_proposer(state, setup, number, now_s)
            if not heard and not server.validators:
                return False
            ready, wanted = ready + heard, wanted + 1
    return ready >= quorum(wanted)


@compiled
def note_leaders(state: TwinState) -> None:
    """A block is final. Those who missed their turns at its height lead last for a while."""
    chain = state.chain
    for number in range(len(state.servers)):
        server = state.servers[number]
        if number == chain.proposer:
            server.misses, server.absent_until, server.last_led = 0, 0, chain.height
        elif server.missed:
            server.misses += 1
            server.absent_until = chain.height + absence_heights(server.misses)
        server.missed = False


@compiled
def proposer_at(state: TwinState, setup: Setup, view: int) -> int:
    """In the rule's order, but for validators that are absent, on a streak or convicted, which come last."""
    servers, height, seats = state.servers, state.chain.height, seated(state)
    since, recent, ahead = max(height - streak_heights(seats), 0), 0, view % seats
    for index in range(len(servers)):
        recent += servers[index].last_led > since
    streak = is_streak(height, recent, seats)
    for rank in range(leader_rank(True, True, True) + 1):
        for index in range(len(servers)):
            servers[index].scratch = servers[index].validators * (
                servers[index].stake if setup.chain.proposer_by_stake and not setup.ranks_turns else 1.0
            )
        for place in range(seats):
            if setup.ranks_turns:
                chosen = _next_by_rank(servers, state.turns, setup.seating, setup.margin_ppm, seats, height + 1)
            else:
                chosen = _next_in_turn(state, setup, seats, place)
            server = servers[chosen]
            if leader_rank(server.convicted, streak and server.last_led > since, server.absent_until > height) == rank:
                if not ahead:
                    return chosen
                ahead -= 1
    return NOBODY


@compiled
def _next_by_rank(servers: Any, turns: Any, seating: int, margin_ppm: int, seats: int, height: int) -> int:
    """By reputation, or as a user's rule has ordered them. `scratch` is 1 for the validators that are left."""
    best, row = 0, height % turns.shape[1]
    table = _table_of(servers, turns, row)
    for index in range(len(servers)):
        best = max(best, _millionths(servers[index]) * servers[index].validators)
    chosen, lowest, seat = NOBODY, 0, 0
    for index in range(len(servers)):
        server = servers[index]
        if seating == BY_REPUTATION:
            rank = turn_rank(_millionths(server), best, margin_ppm, seat, seats, height)
        else:  # Where the rule has given no order, as in a rollout, the validators take turns.
            rank = turns[table, row, index] * seats + turn_rank(best, best, margin_ppm, seat, seats, height)
        if server.scratch > 0 and (chosen == NOBODY or rank < lowest):
            chosen, lowest = index, rank
        seat += server.validators
    servers[chosen].scratch = 0.0
    return chosen


@compiled
def _table_of(servers: Any, turns: Any, row: int) -> int:
    """Which of a user's rule's tables of turns is for the present validators."""
    for table in range(len(turns)):
        fits = True
        for index in range(len(servers)):
            fits &= (turns[table, row, index] > 0) == servers[index].validators
        if fits:
            return table
    return 0


@compiled
def _next_in_turn(state: TwinState, setup: Setup, seats: int, place: int) -> int:
    """Validators take turns, or are drawn by stake without replacement. `scratch` holds each one's weight."""
    servers, height, chosen = state.servers, state.chain.height + 1, NOBODY
    ticket = float((height + place) % seats)
    if setup.chain.proposer_by_stake:
        total = 0.0
        for index in range(len(servers)):
            total += servers[index].scratch
        ticket = total * links.uniform(state.progress.salt + 1009 * height + place)
    for index in range(len(servers)):
        if servers[index].scratch > 0 and ticket >= 0:
            chosen, ticket = index, ticket - servers[index].scratch
    if setup.chain.proposer_by_stake:
        servers[chosen].scratch = 0.0
    return chosen


@compiled
def reaches_quorum(state: TwinState, setup: Setup, node: int, now_s: float, awake: bool) -> bool:
    """Whether no partition parts a node from a quorum of the validators, or of those that are `awake`."""
    reached = 0
    for server in range(setup.servers):
        if state.servers[server].validators and (not awake or speaks(state, server, now_s)):
            reached += links.chance(setup, node, server, now_s) > 0
    return reached >= quorum(seated(state))


@compiled
def can_lead(state: TwinState, setup: Setup, server: int, now_s: float) -> bool:
    """Validators refuse an invalid block, and wait for their alarm as if there were none."""
    is_valid = state.servers[server].behaviour != INVALID
    return is_valid and speaks(state, server, now_s) and reaches_quorum(state, setup, server, now_s, True)
