"""Reading a transaction: every rule that does not depend on the chain's state."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Literal, NamedTuple

from edgeledger.ledger import merkle
from edgeledger.ledger.errors import Rejected, require
from edgeledger.ledger.evidence import EvidenceReport, parse_report
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.statements import OrderBody, Record, parse_order, parse_results
from edgeledger.ledger.wire import MAX_TRANSACTION_BYTES, parse
from edgeledger.proto import ledger_pb2 as pb

# Which records exist is kept as bitmaps. Ids are time-ordered, so neighbours share a page and each costs a few bits.
PAGE_IDS = 1024
Page = tuple[str, int, int]
Claims = Mapping[Page, int]
_BATCH_PART = -1

Offence = Literal["equivocation", "cheating"]
_Open = Callable[[pb.Kind.ValueType, pb.Signed], bytes]


def claim(author: str, number: int, part: int) -> tuple[Page, int]:
    """The page and the bit that stand for one part of a cell's task."""
    page, bit = divmod(number, PAGE_IDS)
    return (author, part, page), 1 << bit


def holds(claims: Claims, author: str, number: int, part: int) -> bool:
    page, bit = claim(author, number, part)
    return bool(claims.get(page, 0) & bit)


class ExecutedOrder(NamedTuple):
    """An order and its results. The totals count executed assignments only."""

    cell: str
    server: str
    order: OrderBody
    digests: Sequence[bytes]
    cycles: int
    offloaded_bits: int
    input_digests: Sequence[bytes]

    def records(self, claims: Claims) -> Iterator[Record]:
        """The executed assignments that are among `claims`."""
        for assignment, digest in zip(self.order.assignments(), self.digests, strict=True):
            if digest and holds(claims, self.cell, assignment.task_id, assignment.part):
                yield Record(self.cell, self.server, assignment, digest, self.input_digests)


@dataclass(frozen=True, slots=True)
class Charge:
    """Signed grounds to convict a server."""

    offender: str
    offence: Offence
    accusers: frozenset[str] = frozenset()
    mismatch: pb.Mismatch | None = None


@dataclass(slots=True)
class Transaction:
    """Tasks (`work`), grounds to convict (`charge`), evidence (`report`) or else one of format 1's opaque batches."""

    data: bytes
    digest: bytes
    records: int = 0
    claims: Claims = field(default_factory=dict)
    work: ExecutedOrder | None = None
    charge: Charge | None = None
    report: EvidenceReport | None = None


def read_transaction(verifier: Verifier, data: bytes, *, trusted: bool, digest: bytes = b"") -> Transaction:
    """`trusted` skips the signatures, for what a quorum has already certified."""
    body = parse(pb.Transaction, data, MAX_TRANSACTION_BYTES)
    digest = digest or merkle.leaf_hash(data)
    check: _Open = _skip if trusted else verifier.check

    match body.WhichOneof("kind"):
        case "task":
            work = _read_work(verifier, body.task, check)
            claims = _claims_of(work)
            records = sum(map(int.bit_count, claims.values()))
            require(records == len(work.digests) - work.digests.count(b""), "duplicate record")
            require(records, "no record")
            return Transaction(data, digest, records, claims, work=work)
        case "batch" if verifier.genesis.format == 1:
            signed = body.batch
            author, batch = signed.signer, parse(pb.Batch, signed.body)
            records = len(batch.records)
            require(records, "no record")
            check(pb.BATCH, signed)
            page, bit = claim(author, batch.sequence, _BATCH_PART)
            return Transaction(data, digest, records, {page: bit})
        case "evidence" if verifier.genesis.format > 1:
            report = parse_report(verifier.genesis, body.evidence)
            check(pb.EVIDENCE, body.evidence)
            return Transaction(data, digest, report=report)
        case "equivocation":
            charge = _read_equivocation(body.equivocation.statements, check)
        case "conviction":
            charge = _read_conviction(verifier, body.conviction.statements, check)
        case _:
            raise Rejected("malformed")
    require(charge.offender in verifier.genesis.servers, "evidence against no server")
    return Transaction(data, digest, charge=charge)


def _skip(kind: pb.Kind.ValueType, signed: pb.Signed) -> bytes:
    return b""


def _read_work(verifier: Verifier, task: pb.Transaction.Task, check: _Open) -> ExecutedOrder:
    signed_order, signed_results = task.order, task.results
    order = parse_order(verifier.genesis, signed_order)
    cell, server = signed_order.signer, order.server
    order_digest = check(pb.ORDER, signed_order) or verifier.digest(pb.ORDER, cell, signed_order.body)
    digests, inputs = parse_results(signed_results, server, order_digest, len(order.task_ids), len(order.parents))
    check(pb.RESULTS, signed_results)
    offloaded_bits = 0 if server == cell else sum(compress(order.bits, digests))
    return ExecutedOrder(cell, server, order, digests, sum(compress(order.cycles, digests)), offloaded_bits, inputs)


def _claims_of(work: ExecutedOrder) -> Claims:
    claims: dict[Page, int] = {}
    for task_id, part in compress(zip(work.order.task_ids, work.order.parts, strict=True), work.digests):
        page, bit = claim(work.cell, task_id, part)
        claims[page] = claims.get(page, 0) | bit
    return claims


def _read_equivocation(statements: Sequence[pb.Signed], check: _Open) -> Charge:
    require(len(statements) == 2 and statements[0].signer == statements[1].signer, "not an equivocation")
    one, other = (parse(pb.Vote, signed.body) for signed in statements)
    same_ballot = (one.phase, one.height, one.view) == (other.phase, other.height, other.view)
    require(same_ballot and one.block_hash != other.block_hash, "not an equivocation")
    for signed in statements:
        check(pb.VOTE, signed)
    return Charge(statements[0].signer, "equivocation")


def _read_conviction(verifier: Verifier, statements: Sequence[pb.Signed], check: _Open) -> Charge:
    accusers = frozenset(signed.signer for signed in statements)
    require(0 < len(accusers) == len(statements) and accusers.issubset(verifier.genesis.servers), "too few accusers")
    mismatch, *others = (parse(pb.Mismatch, signed.body) for signed in statements)
    require(all(other == mismatch for other in others), "accusations differ")
    require(mismatch.claimed_digest != mismatch.recomputed_digest, "not a mismatch")
    for signed in statements:
        check(pb.MISMATCH, signed)
    return Charge(mismatch.server, "cheating", accusers - {mismatch.server}, mismatch)


def equivocation_transaction(one: pb.Signed, other: pb.Signed) -> bytes:
    """Sorted, so that two witnesses of one pair of votes write the same bytes."""
    statements = pb.Transaction.Statements(statements=sorted((one, other), key=lambda signed: signed.body))
    return pb.Transaction(equivocation=statements).SerializeToString()
