"""Has a sample of a cell's results recomputed by other servers, and brings a confirmed mismatch to the chain.

`model/checking.py` has the rule by which a case is settled.
"""

import hmac
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from edgeledger.ledger.reputation import MISMATCHED, PASSED, UNANSWERED
from edgeledger.ledger.state import State
from edgeledger.ledger.statements import Record, check_mismatch, conviction_transaction, mismatch_of
from edgeledger.ledger.transactions import Transaction
from edgeledger.model import checking
from edgeledger.node import metrics
from edgeledger.node.courier import Courier
from edgeledger.node.disputes import Disputes
from edgeledger.node.evidence import Evidence
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.placement import Placement
from edgeledger.node.task import Part, Task
from edgeledger.node.work import digest
from edgeledger.proto import ledger_pb2
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import Invalid


@dataclass(eq=False)
class _Case:
    part: Part
    server: int
    record: Record
    check: wire.Check
    draw: int
    """Picks the checkers."""
    asked: list[int] = field(default_factory=list)
    awaited: int | None = None
    """The server whose verdict is due."""
    silences: int = 0
    passed_by: list[int] = field(default_factory=list)
    accusations: dict[bytes, dict[int, bytes]] = field(default_factory=lambda: defaultdict(dict))
    """Signed mismatches, by what the accuser computed and then by accuser."""

    @property
    def key(self) -> tuple[int, int]:
        return self.part.task.id, self.part.index

    @property
    def accusers(self) -> list[int]:
        return [accuser for agreeing in self.accusations.values() for accuser in agreeing]


class Auditor:
    def __init__(
        self,
        cell: LedgerNode,
        state: State,
        courier: Courier,
        placement: Placement,
        disputes: Disputes,
        evidence: Evidence,
        figures: metrics.CellMetrics,
        submit: Callable[[bytes], None],
    ) -> None:
        self._cell, self._state, self._courier, self._placement = cell, state, courier, placement
        self._disputes, self._evidence, self._metrics, self._submit = disputes, evidence, figures, submit
        # From the cell's signing key, so that it is the same after a restart and no one else can work it out.
        self._secret = hmac.digest(cell.run.identity.signing_seed, b"audit" + cell.signer.genesis.chain_id, "sha256")
        self._charged: dict[int, set[int]] = {}
        """The accusers of each server whose conviction is submitted and not yet on the chain."""
        self._cases: dict[tuple[int, int], _Case] = {}
        self._refusals: dict[tuple[int, int], set[tuple[int, int]]] = {}
        """By task and server, the parts that the server has rejected, each with its attempt."""
        self.has_checked = False
        """Whether any share has been above zero."""
        self.set_shares(())
        cell.links.handlers[Envelope.VERDICT] = self._judged

    def set_shares(self, shares: Sequence[float]) -> None:
        """A decision's `audit`. Without one, the scenario's share holds for every server."""
        self._shares = list(shares) or [self._cell.scenario.ledger.audit_share] * len(self._cell.servers)
        self.has_checked |= any(self._shares)

    def note_refusal(self, part: Part) -> None:
        """If a record of it comes from that server all the same, it is checked whatever the share."""
        self._refusals.setdefault((part.task.id, part.route.server), set()).add((part.index, part.attempt))

    def unfinished(self) -> int:
        return len(self._cases) + len(self._charged)

    def tasks(self) -> Iterator[Task]:
        return (case.part.task for case in self._cases.values())

    def note_conviction(self, convict: int, of_cheating: bool) -> None:
        """A convict's word no longer counts, so the chain may refuse the convictions that rest on it."""
        self._charged = {server: accusers for server, accusers in self._charged.items() if convict not in accusers}
        if of_cheating:
            self._charged.pop(convict, None)
            self._cases = {key: case for key, case in self._cases.items() if case.server != convict}

    def consider(self, part: Part, record: Record, transaction: Transaction) -> None:
        """The cell's secret decides what is checked and by whom, so no server or proposer can foresee or steer that."""
        server = part.route.server
        refused = self._refusals.get((part.task.id, server), ())
        share = 1.0 if refused else self._shares[server]
        if not share or len(self._shares) == 1:
            return
        if self._cell.compares and (part.output is None or digest(part.output) != record.result_digest):
            # The chain has only its digest, and that says nothing of a result that is not exact.
            if (record.assignment.part, record.assignment.attempt) in refused:
                self._evidence.note(UNANSWERED, server)
            return
        draw = hmac.digest(self._secret, repr((part.task.id, part.index, server)).encode(), "sha256")
        if int.from_bytes(draw[:8]) < share * 2**64:
            case = _Case(part, server, record, self._check_of(part, record, transaction), int.from_bytes(draw[8:16]))
            self._cases[case.key] = case
            self._advance(case)

    def _check_of(self, part: Part, record: Record, transaction: Transaction) -> wire.Check:
        """From the chain's bytes, since a server may have given this cell one result and the chain another."""
        assert transaction.work
        signed, order = ledger_pb2.Transaction.FromString(transaction.data).task, transaction.work.order
        return wire.Check(
            order=signed.order.SerializeToString(),
            results=signed.results.SerializeToString(),
            index=list(zip(order.task_ids, order.parts, strict=True)).index((part.task.id, part.index)),
            payload=self._courier.payloads.input_of(record.assignment, record.input_digests),
            claimed=part.output if self._cell.compares else None,
            due_s=part.task.created_s + part.task.deadline_s,
            priority=self._cell.scenario.workload.priorities[part.task.task_class],
        )

    def _advance(self, case: _Case) -> None:
        """Take the next step, at the start and after each verdict or silence."""
        accusers, candidates = case.accusers, self._candidates(case)
        matching = max(map(self._credible, case.accusations.values()), key=len, default={})
        can_ask = case.silences < checking.CHECK_SILENCES and bool(candidates or not (accusers or case.passed_by))
        needed = self._state.accusers_needed(case.record.server)
        step = checking.next_step(len(case.passed_by), len(accusers), len(matching), needed, can_ask)
        if step == checking.ASK_ANOTHER and not self._cell.halted:
            self._ask(case, candidates)
            return
        del self._cases[case.key]
        if step == checking.CLEAR:
            self._evidence.note(PASSED, case.server, case.passed_by[-1])
        elif step == checking.CHARGE:
            self._evidence.note(MISMATCHED, case.server, case.asked[-1])
            if case.server not in self._charged:
                self._charged[case.server] = set(matching)
                self._submit(conviction_transaction(list(matching.values())))
        elif step == checking.TRY_AGAIN:
            self._disputes.open(case.part, set(case.accusations))

    def _is_credible(self, server: int) -> bool:
        return self._cell.servers[server] not in self._state.convicted

    def _credible(self, agreeing: dict[int, bytes]) -> dict[int, bytes]:
        return {accuser: signed for accuser, signed in agreeing.items() if self._is_credible(accuser)}

    def _candidates(self, case: _Case) -> list[int]:
        """Those that have stayed silent are asked again only when no one else is left."""
        heard = {case.server, *case.passed_by, *case.accusers}
        others = [other for other in self._courier.usable(case.part) if other not in heard and self._is_credible(other)]
        return [other for other in others if other not in case.asked] or others

    def _ask(self, case: _Case, candidates: list[int]) -> None:
        cell, now_s = self._cell, self._cell.clock.now()
        until_s = now_s + checking.CHECK_RETRY_S
        if candidates:
            case.awaited = checker = candidates[case.draw % len(candidates)]
            case.asked.append(checker)
            cell.run.counts["checks"] += 1
            self._metrics.checks.inc()
            until_s = self._upload(case, checker, now_s) + checking.CHECK_WAIT_S
        cell.clock.call_at(until_s, partial(self._waited, case, len(case.asked)))

    def _upload(self, case: _Case, checker: int, now_s: float) -> float:
        """Returns when the upload ends."""
        cell, bits = self._cell, case.part.bits
        start_s, end_s = self._courier.transmit(self._placement.reroute(case.part, [checker], now_s), bits, now_s)
        message = cell.servers[checker], Envelope.CHECK, case.check.SerializeToString()
        cell.clock.call_at(start_s, partial(cell.links.send_booked, *message, bits, end_s))
        return end_s

    def _waited(self, case: _Case, asks: int) -> None:
        """A check can be lost, or meet a full buffer."""
        if self._cases.get(case.key) is case and len(case.asked) == asks:
            case.awaited = None
            case.silences += 1
            self._advance(case)

    def _judged(self, peer: str, body: bytes) -> None:
        verdict = wire.Verdict.FromString(body)
        case = self._cases.get((verdict.task_id, verdict.part))
        if not case or case.awaited is None or peer != self._cell.servers[case.awaited]:
            return
        if verdict.mismatch:
            self._note_accusation(case, case.awaited, verdict.mismatch)
        else:
            case.passed_by.append(case.awaited)
        case.awaited = None
        self._advance(case)

    def _note_accusation(self, case: _Case, accuser: int, statement: bytes) -> None:
        """Only a statement that the chain would take counts, or one accuser could spoil the others' conviction."""
        signer, mismatch = check_mismatch(self._cell.signer, statement)
        computed = mismatch.recomputed_digest
        is_mismatch = computed not in (b"", case.record.result_digest)
        if signer != self._cell.servers[accuser] or not is_mismatch or mismatch != mismatch_of(case.record, computed):
            raise Invalid
        if not case.accusations:
            self._cell.run.counts["disputed"] += 1
            self._metrics.disputed.inc()
        case.accusations[computed][accuser] = statement
