"""Who validates and who proposes, as `ledger.rules` has it."""

from edgeledger.ledger import terms
from edgeledger.twin import links
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import NOBODY
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.votes import quorum

absence_heights, leader_rank = compiled(terms.absence_heights), compiled(terms.leader_rank)
streak_heights, is_streak = compiled(terms.streak_heights), compiled(terms.is_streak)
compiled(terms.tolerated)


@compiled
def choose_by_stake(state: TwinState, setup: Setup) -> bool:
    """Ask for the edge servers with the largest stakes: paper A's Eq 2, with stakes scaled. True if that is news."""
    servers, changed = state.servers, False
    for index in range(len(servers)):
        server, ahead = servers[index], 0
        for other in range(len(servers)):
            stake = servers[other].stake
            ahead += setup.is_edge[other] and (stake > server.stake or (stake == server.stake and other < index))
        seated = setup.is_edge[index] and ahead < setup.chain.seats
        server.pending_validators, changed = seated, changed or seated != server.pending_validators
    return changed


@compiled
def reaches_proposer(state: TwinState, setup: Setup, server: int, now_s: float) -> bool:
    """Whether a server is awake, and no partition parts it from the proposer."""
    return links.is_awake(state, server, now_s) and links.chance(setup, server, state.chain.proposer, now_s) > 0


@compiled
def can_seat(state: TwinState, setup: Setup, now_s: float) -> bool:
    """Whether every joiner of the set that is asked for, and a quorum of it, can tell the proposer that it is ready."""
    if not state.progress.faults_in_force:
        return True
    ready = 0
    for number in range(setup.servers):
        server = state.servers[number]
        if server.pending_validators:
            heard = reaches_proposer(state, setup, number, now_s)
            if not heard and not server.validators:
                return False
            ready += heard
    return ready >= quorum(setup.chain.seats)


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
    """In the rule's order, but for validators that are absent or on a streak, which come last."""
    servers, height, seats = state.servers, state.chain.height, setup.chain.seats
    since, recent, ahead = max(height - streak_heights(seats), 0), 0, view % seats
    for index in range(len(servers)):
        recent += servers[index].last_led > since
    streak = is_streak(height, recent, seats)
    for rank in range(leader_rank(False, True, True) + 1):
        for index in range(len(servers)):
            servers[index].scratch = servers[index].validators * (
                servers[index].stake if setup.chain.proposer_by_stake else 1.0
            )
        for place in range(seats):
            chosen = _next_by_rule(state, setup, place)
            server = servers[chosen]
            if leader_rank(False, streak and server.last_led > since, server.absent_until > height) == rank:
                if not ahead:
                    return chosen
                ahead -= 1
    return NOBODY


@compiled
def _next_by_rule(state: TwinState, setup: Setup, place: int) -> int:
    """Validators take turns, or are drawn by stake without replacement. `scratch` holds each one's weight."""
    servers, height, chosen = state.servers, state.chain.height + 1, NOBODY
    ticket = float((height + place) % setup.chain.seats)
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
        if state.servers[server].validators and (not awake or links.is_awake(state, server, now_s)):
            reached += links.chance(setup, node, server, now_s) > 0
    return reached >= quorum(setup.chain.seats)


@compiled
def can_lead(state: TwinState, setup: Setup, server: int, now_s: float) -> bool:
    return links.is_awake(state, server, now_s) and reaches_quorum(state, setup, server, now_s, True)
