"""What cells have seen of each server: the counts in observations, and the reports that they put on the chain.

A cell's tallies are a list. Its first `reported` are in the report that is on its way, and the others wait.
"""

from edgeledger.ledger.reputation import MISMATCHED, PASSED, REPORT_PERIOD_S
from edgeledger.model import service
from edgeledger.model.system import LOCAL
from edgeledger.twin import links
from edgeledger.twin.committee import reaches_quorum
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.trust_records import CHECK

service_hz = compiled(service.service_hz)


@compiled
def note_service(state: TwinState, part: Record, now_s: float) -> None:
    """A CPU has finished a part."""
    if part.purpose == CHECK:
        state.progress.checking_cycles += part.cycles
        return
    state.progress.working_cycles += part.cycles
    if part.server != LOCAL:
        server = state.servers[part.server]
        server.served_cycles += part.cycles
        server.served_s += now_s - part.arrived_s


@compiled
def measure_service(state: TwinState, setup: Setup) -> None:
    """Once in each slot."""
    for number in range(setup.servers):
        server = state.servers[number]
        server.service_hz = service_hz(server.served_cycles, server.served_s, setup.cpus[number].speed_hz)
        server.served_cycles *= setup.trust.service_kept
        server.served_s *= setup.trust.service_kept


@compiled
def tally(state: TwinState, number: int, server: int, checker: int, kind: int) -> None:
    """Cell `number` has seen a check pass or fail, or an order go unanswered."""
    cell, seen = state.cells[number], state.servers[server]
    seen.checked += kind in (PASSED, MISMATCHED)
    seen.mismatched += kind == MISMATCHED
    seen.unanswered += kind not in (PASSED, MISMATCHED)
    if not state.progress.reports_evidence:
        return
    tallies = state.tallies[number]
    for place in range(cell.reported, cell.tallies):
        each = tallies[place]
        if each.server == server and each.checker == checker and each.kind == kind:
            each.times += 1
            return
    if cell.tallies < len(tallies):
        each = tallies[cell.tallies]
        each.server, each.checker, each.kind, each.times = server, checker, kind, 1
        cell.tallies += 1


@compiled
def begin_slot(state: TwinState, setup: Setup, decided: bool, now_s: float) -> None:
    """Cells send their reports, and take the audit shares of the slot's decision if there is one."""
    chain, progress = state.chain, state.progress
    for number in range(len(state.cells)):
        cell, node = state.cells[number], setup.servers + number
        is_due = (
            cell.tallies and not cell.reported and now_s >= cell.next_report_s and links.is_awake(state, node, now_s)
        )
        if is_due and (not progress.faults_in_force or reaches_quorum(state, setup, node, now_s, False)):
            cell.reported, cell.next_report_s = cell.tallies, now_s + REPORT_PERIOD_S - 1e-9
            cell.report_due_s = now_s + links.delay_s(state, setup, node, chain.proposer)
            chain.news_s = min(chain.news_s, cell.report_due_s)
    for number in range(setup.servers * decided):
        server = state.servers[number]
        server.audit_share = server.asked_share
        progress.reports_evidence |= server.audit_share > 0
