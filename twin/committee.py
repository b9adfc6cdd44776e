"""Who validates and who proposes, as `ledger.rules` has it."""

from edgeledger.twin import links
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import NOBODY
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.votes import quorum


@compiled
def seat_by_stake(state: TwinState, setup: Setup) -> None:
    """The edge servers with the largest stakes, which is what paper A's Eq 2 comes to once stakes are scaled."""
    servers = state.servers
    for index in range(len(servers)):
        server, ahead = servers[index], 0
        for other in range(len(servers)):
            stake = servers[other].stake
            ahead += setup.is_edge[other] and (stake > server.stake or (stake == server.stake and other < index))
        seated = setup.is_edge[index] and ahead < setup.chain.seats
        server.validators, server.next_validators, server.pending_validators = seated, seated, seated


@compiled
def proposer_at(state: TwinState, setup: Setup, view: int) -> int:
    """PBFT rotates over the validators. PoS draws their order by stake, without replacement."""
    servers, height, by_stake = state.servers, state.chain.height + 1, setup.chain.proposer_by_stake
    for index in range(len(servers)):
        servers[index].scratch = servers[index].validators * (servers[index].stake if by_stake else 1.0)
    chosen = NOBODY
    for draw in range(view % setup.chain.seats + 1 if by_stake else 1):
        ticket = float((height + view) % setup.chain.seats)
        if by_stake:
            total = 0.0
            for index in range(len(servers)):
                total += servers[index].scratch
            ticket = total * links.uniform(state.progress.salt + 1009 * height + draw)
        for index in range(len(servers)):
            if servers[index].scratch > 0 and ticket >= 0:
                chosen, ticket = index, ticket - servers[index].scratch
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
