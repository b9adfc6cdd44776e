"""What adversaries do with the orders and checks that reach them, and what they report. `model.conduct` decides it."""

from edgeledger.model import conduct
from edgeledger.model.conduct import CLAIMED_SPEED, FLAKY, GUESSES, LIE, NO_ONE, RECOMPUTES, SILENT, VOUCHES
from edgeledger.twin import links
from edgeledger.twin.compiling import compiled
from edgeledger.twin.queues import set_timer, timer_s
from edgeledger.twin.records import LOST, NEVER
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import PROBE_TIMER, TwinState, own_timer
from edgeledger.twin.trust_records import CHECK, ORDER, TRUE_RESULT

compiled(conduct.stir)
compiled(conduct.ring_of)
chance, in_force, strikes = compiled(conduct.chance), compiled(conduct.in_force), compiled(conduct.strikes)
forgery, testimony = compiled(conduct.forgery), compiled(conduct.testimony)


@compiled
def start_probing(state: TwinState, setup: Setup, now_s: float) -> None:
    """Live cells probe in step with their dispatch."""
    if timer_s(state.timers, own_timer(setup, PROBE_TIMER)) == NEVER:
        probe_s = (now_s // setup.probe_s + 1) * setup.probe_s + 2 * setup.reports_s
        set_timer(state.timers, own_timer(setup, PROBE_TIMER), probe_s)


@compiled
def take_part(state: TwinState, setup: Setup, index: int, now_s: float) -> bool:
    """An order or a check reaches a dishonest server, which settles on its result. False if it drops the order."""
    part, misconducts, listed, salt = state.parts[index], state.misconducts, state.listed, state.progress.salt
    server, number = part.server, part.number
    task_id = state.tasks[part.task].id if part.purpose == ORDER else state.cases[part.task].task_id
    if part.purpose == CHECK:
        case = state.cases[part.task]
        said = testimony(misconducts, listed, salt, server, case.producer, task_id, number, now_s)
        if said == VOUCHES:
            part.result = case.claimed
        elif said != RECOMPUTES:
            part.result = -server - 1 if said == GUESSES else said + 1
    elif strikes(misconducts, listed, salt, FLAKY, server, task_id, number, now_s):
        part.stage, part.arrived_s = LOST, now_s
        start_probing(state, setup, now_s)
        return False
    else:
        forger = forgery(misconducts, listed, salt, server, task_id, number, now_s)
        part.result = TRUE_RESULT if forger == NO_ONE else forger + 1
    return True


@compiled
def falsify_reports(state: TwinState, setup: Setup, now_s: float) -> None:
    """The controller discards what a liar says of the chain, so only its speed and its queue matter."""
    for number in range(setup.servers):
        server = state.servers[number]
        if server.dishonest and in_force(state.misconducts, LIE, number, now_s) != NO_ONE:
            server.speed_hz *= CLAIMED_SPEED
            server.queue_tasks, server.queue_cycles, server.head_cycles = 0, 0.0, 0.0


@compiled
def speaks(state: TwinState, server: int, now_s: float) -> bool:
    """Whether a server sends its messages as a validator."""
    return links.is_awake(state, server, now_s) and state.servers[server].behaviour != SILENT


@compiled
def deceives(state: TwinState, setup: Setup, server: int, now_s: float) -> bool:
    """Whether a proposer that equivocates sends this validator the rival block, as it does every second one.

    That validator's vote is then of no use, and it has the proof for a charge once the block has crossed its link.
    """
    chain, before = state.chain, 0
    for other in range(server):
        before += int(state.servers[other].validators and other != chain.proposer)
    proposer = state.servers[chain.proposer]
    if before % 2 and not proposer.convicted:
        crossed_s = now_s + chain.proposed_bits / setup.chain.slowest_link_bps + 2 * setup.chain.longest_delay_s
        proposer.equivocated_s = min(proposer.equivocated_s, crossed_s)
        chain.news_s = min(chain.news_s, crossed_s)
    return before % 2 == 1
