"""A cell's signed reports of what it saw of the servers, and the reputations that follow from them."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from edgeledger.ledger.errors import require
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.reputation import (
    MAX_COUNT,
    MILLION,
    MISMATCHED,
    NO_CHECKER,
    PASSED,
    UNANSWERED,
    UNIT,
    add_evidence,
    counted,
    forget,
    reputation_of,
)
from edgeledger.ledger.wire import MAX_STATEMENT_BYTES, MAX_TALLIES, parse
from edgeledger.proto import ledger_pb2 as pb

KIND_NAMES = {PASSED: "passed", MISMATCHED: "mismatched", UNANSWERED: "unanswered"}
_TALLY_BYTES = 16


class EvidenceTally(NamedTuple):
    """How often a cell saw one thing of one server. Servers go by their place in `Genesis.servers`."""

    server: int
    checker: int
    """`NO_CHECKER` for unanswered orders."""
    kind: int
    times: int


class EvidenceReport(NamedTuple):
    cell: str
    number: int
    tallies: Sequence[EvidenceTally]


def evidence_transaction(cell: Signer, number: int, tallies: Iterable[EvidenceTally]) -> bytes:
    """The ledger takes it if `number` is above that of the cell's last final report.

    A later report makes an earlier one void, so a cell sends the next only once the last is final.
    """
    evidence = pb.Evidence(number=number)
    for server, checker, kind, count in tallies:
        evidence.tallies.add(server=server, checker=None if checker == NO_CHECKER else checker, kind=kind, count=count)
    return pb.Transaction(evidence=cell.sign(pb.EVIDENCE, evidence)).SerializeToString()


def parse_report(genesis: Genesis, signed: pb.Signed) -> EvidenceReport:
    """A report, if it is well formed. Its signature is not looked at."""
    require(signed.signer in genesis.cells, "evidence not from a cell")
    evidence, servers = parse(pb.Evidence, signed.body), len(genesis.servers)
    require(len(evidence.tallies) <= MAX_TALLIES, "oversized")
    require(signed.ByteSize() <= MAX_STATEMENT_BYTES + len(evidence.tallies) * _TALLY_BYTES, "oversized")
    tallies = [
        EvidenceTally(each.server, each.checker if each.HasField("checker") else NO_CHECKER, each.kind, each.count)
        for each in evidence.tallies
    ]
    require(tallies and len({tally[:3] for tally in tallies}) == len(tallies), "malformed")
    for server, checker, kind, count in tallies:
        require(server < servers and checker < servers, "evidence against no server")
        require(kind == UNANSWERED if checker == NO_CHECKER else kind in (PASSED, MISMATCHED), "malformed")
        require(checker != server, "checked by itself")
        require(0 < count <= MAX_COUNT, "count out of range")
    return EvidenceReport(signed.signer, evidence.number, tallies)


def table_after(genesis: Genesis, before: Sequence[int], reports: Iterable[EvidenceReport]) -> list[int]:
    """The table of evidence after a block that holds these reports."""
    table, cells, servers = list(before), len(genesis.cells), len(genesis.servers)
    if any(table):
        forget(table, genesis.reputation.keep_ppm)
    for report in reports:
        for tally in report.tallies:
            add_evidence(table, cells, servers, genesis.cell_numbers[report.cell], *tally)
    return table


def reputations(genesis: Genesis, table: list[int], convicted: Collection[str]) -> dict[str, float]:
    """From 0 to 1, and always a whole number of millionths."""
    cells, servers = len(genesis.cells), len(genesis.servers)
    return {
        node: 0.0 if node in convicted else reputation_of(genesis.reputation, table, cells, servers, number) / MILLION
        for number, node in enumerate(genesis.servers)
    }


def counted_evidence(genesis: Genesis, table: list[int], server: str) -> dict[str, float]:
    """What a server's reputation rests on: each kind's checks or orders that count, less what is forgotten."""
    place = len(genesis.cells), len(genesis.servers), genesis.servers.index(server)
    return {name: counted(table, *place, kind) / UNIT for kind, name in KIND_NAMES.items()}
