"""What a final block does with the cells' reports and the charges in it: reputations change and convictions hold.

A block holds all that had reached the proposer when it was proposed. Such news takes no room, but calls for a block.
"""

from edgeledger.ledger import reputation
from edgeledger.ledger.reputation import MILLION
from edgeledger.twin import cases, faults, history
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import EXECUTED, NEVER, NOBODY, UNUSED
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.trust_records import CHEATING, CHECK, CLOCK, EQUIVOCATION, ORDER, TRUE_RESULT

compiled(reputation.row_start)
compiled(reputation.all_but_largest)
compiled(reputation.counted)
compiled(reputation.beta_mean)
forget, add_evidence = compiled(reputation.forget), compiled(reputation.add_evidence)
reputation_of = compiled(reputation.reputation_of)


@compiled
def apply_block(state: TwinState, setup: Setup, now_s: float) -> None:
    chain, cells, terms = state.chain, len(state.cells), setup.trust.reputation
    chain.news_s = NEVER
    if state.progress.reports_evidence:
        forget(state.evidence, terms.keep_ppm)
        for cell in range(cells):
            _apply_report(state, setup, cell)
    for number in range(setup.servers):
        server = state.servers[number]
        if server.charged_s <= chain.proposed_s:
            _convict(state, number, CHEATING, now_s)
            _shun(state, setup, number, now_s)
        elif server.equivocated_s <= chain.proposed_s:
            _convict(state, number, EQUIVOCATION, now_s)
        elif state.progress.reports_evidence and not server.convicted:
            server.reputation = reputation_of(terms, state.evidence, cells, setup.servers, number) / MILLION
        chain.news_s = min(chain.news_s, server.charged_s, server.equivocated_s)
    for cell in range(cells):
        if state.cells[cell].reported:
            chain.news_s = min(chain.news_s, state.cells[cell].report_due_s)
    if state.progress.redo_pending:
        history.redo_convicts(state, setup, now_s)


@compiled
def _apply_report(state: TwinState, setup: Setup, number: int) -> None:
    cell, tallies = state.cells[number], state.tallies[number]
    if not cell.reported or cell.report_due_s > state.chain.proposed_s:
        return
    for place in range(cell.reported):
        each = tallies[place]
        add_evidence(
            state.evidence, len(state.cells), setup.servers, number, each.server, each.checker, each.kind, each.times
        )
    for place in range(cell.reported, cell.tallies):
        tallies[place - cell.reported] = tallies[place]
    cell.tallies, cell.reported = cell.tallies - cell.reported, 0


@compiled
def _convict(state: TwinState, number: int, offence: int, now_s: float) -> None:
    server = state.servers[number]
    server.convicted, server.offence, server.reputation, server.stake = True, offence, 0.0, 0.0
    server.charged_s, server.equivocated_s = server.charged_s if offence == EQUIVOCATION else NEVER, NEVER
    if offence == CHEATING:
        server.cheat_convicted_s = now_s
    else:
        server.equivocation_convicted_s = now_s


@compiled
def _shun(state: TwinState, setup: Setup, cheat: int, now_s: float) -> None:
    """Cells close its cases and send its open orders elsewhere. Its records are redone, executed steps once final."""
    state.progress.redo_pending = True
    for index in range(state.progress.parts_used):
        part = state.parts[index]
        if part.stage == UNUSED or part.server != cheat or part.task == NOBODY or part.purpose == CHECK:
            continue
        if part.purpose == CLOCK:
            cases.close_case(state, setup, part.task)
        elif faults.is_away(part) or (part.stage == EXECUTED and part.step == NOBODY):
            if part.stage == EXECUTED and part.purpose == ORDER and part.result != TRUE_RESULT:
                state.truths[state.tasks[part.task].id].forgery_discarded = True
            faults.retry(state, setup, index, now_s)
