"""Has a sample of a cell's results recomputed by other servers, and brings a confirmed mismatch to the chain."""

import hmac
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from edgeledger.ledger.replica import Replica
from edgeledger.ledger.statements import check_mismatch, conviction_transaction
from edgeledger.ledger.transactions import Transaction
from edgeledger.model.system import LOCAL
from edgeledger.node.courier import Courier
from edgeledger.node.disputes import Disputes
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.placement import Placement
from edgeledger.node.task import Part
from edgeledger.node.work import payload_of
from edgeledger.proto import ledger_pb2
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import Invalid

_PATIENCE_S = (5.0, 10.0, 20.0)
"""How long each try at a check waits for an answer, from the end of its upload."""
_MUTED_S = 3.0
MAX_REMEMBERED = 1000
"""How many of each server's latest results a cell redoes if that server is convicted."""


@dataclass
class _Case:
    part: Part
    server: int
    check: wire.Check
    draw: int
    """Picks the checker."""
    asked: set[int] = field(default_factory=set)
    answered: set[str] = field(default_factory=set)
    accusations: dict[bytes, dict[str, bytes]] = field(default_factory=lambda: defaultdict(dict))
    """Signed mismatches, by what the accuser computed and then by accuser."""


class Auditor:
    def __init__(
        self,
        cell: LedgerNode,
        replica: Replica,
        courier: Courier,
        placement: Placement,
        disputes: Disputes,
        submit: Callable[[bytes], None],
    ) -> None:
        self._cell, self._replica, self._courier, self._placement = cell, replica, courier, placement
        self._disputes, self._submit = disputes, submit
        # From the cell's signing key, so that it is the same after a restart and no one else can work it out.
        self._secret = hmac.digest(cell.run.identity.signing_seed, b"audit" + cell.signer.genesis.chain_id, "sha256")
        self._charged: dict[int, set[str]] = {}
        """The accusers of each server whose conviction is submitted and not yet on the chain."""
        self._cases: dict[tuple[int, int], _Case] = {}
        self._muted_until_s: dict[tuple[str, int], float] = defaultdict(float)
        self.accepted: dict[int, OrderedDict[Part, None]] = defaultdict(OrderedDict)
        """For each server, in order, the latest final parts. Checked ones stay, since a checker may lie."""
        cell.links.handlers[Envelope.VERDICT] = self._judged

    def unfinished(self) -> int:
        return len(self._cases) + len(self._charged)

    def close_cases(self, cheat: int) -> list[Part]:
        """The server is convicted. Returns what must be redone."""
        self._charged.pop(cheat, None)
        self._cases = {key: case for key, case in self._cases.items() if case.server != cheat}
        return list(self.accepted.pop(cheat, ()))

    def drop_charges_by(self, convict: str) -> None:
        """A convict's word no longer counts, so the chain may refuse the convictions that rest on it."""
        self._charged = {server: accusers for server, accusers in self._charged.items() if convict not in accusers}

    def consider(self, part: Part, transaction: Transaction) -> None:
        """The cell's secret decides what is checked and by whom, so no server or proposer can foresee or steer that."""
        server = part.route.server
        if server == LOCAL:
            return
        accepted = self.accepted[server]
        accepted[part] = None
        if len(accepted) > MAX_REMEMBERED:
            accepted.popitem(last=False)
        key = part.task.id, part.index
        draw = hmac.digest(self._secret, repr((*key, server)).encode(), "sha256")
        if int.from_bytes(draw[:8]) < self._cell.scenario.ledger.audit_share * 2**64 and len(self._cell.servers) > 1:
            self._cases[key] = case = _Case(part, server, self._check_of(part, transaction), int.from_bytes(draw[8:16]))
            self._pursue(case, 0)

    def _pursue(self, case: _Case, tries: int) -> None:
        """Ask a checker, and another if none has answered: a check can be lost, or meet a full buffer."""
        key = case.part.task.id, case.part.index
        if self._cases.get(key) is not case:
            return
        if tries == len(_PATIENCE_S) or self._cell.halted:
            del self._cases[key]
            return
        sent_s, others = self._cell.clock.now(), self._others(case)
        if others and not case.answered:
            checkers = [other for other in others if other not in case.asked] or others
            sent_s = self._ask(case, checkers[case.draw % len(checkers)])
        self._cell.clock.call_at(sent_s + _PATIENCE_S[tries], partial(self._pursue, case, tries + 1))

    def _check_of(self, part: Part, transaction: Transaction) -> wire.Check:
        """From the chain's bytes, since a server may have given this cell one result and the chain another."""
        assert transaction.work
        signed, order = ledger_pb2.Transaction.FromString(transaction.data).task, transaction.work.order
        key = part.task.id, part.index
        return wire.Check(
            order=signed.order.SerializeToString(),
            results=signed.results.SerializeToString(),
            index=list(zip(order.task_ids, order.parts, strict=True)).index(key),
            payload=payload_of(self._cell.run.plan.seed, part.task.id, part.first_index, round(part.bits)),
            due_s=part.task.created_s + part.task.deadline_s,
            priority=self._cell.scenario.workload.priorities[part.task.task_class],
        )

    def _others(self, case: _Case) -> list[int]:
        return [other for other in self._courier.usable(case.part) if other != case.server]

    def _ask(self, case: _Case, checker: int) -> float:
        """Returns when the upload ends."""
        cell = self._cell
        case.asked.add(checker)
        cell.run.counts["checks"] += 1
        route = self._placement.reroute(case.part, [checker], cell.clock.now())
        start_s, end_s = self._courier.transmit(route, case.part.bits, cell.clock.now())
        body = case.check.SerializeToString()
        send = partial(cell.links.send_booked, cell.servers[checker], Envelope.CHECK, body, case.part.bits, end_s)
        cell.clock.call_at(start_s, send)
        return end_s

    def _judged(self, peer: str, body: bytes) -> None:
        verdict, servers = wire.Verdict.FromString(body), self._cell.servers
        key = verdict.task_id, verdict.part
        case = self._cases.get(key)
        if not case or peer not in (servers[checker] for checker in case.asked):
            return
        if verdict.mismatch:
            self._accused(case, peer, verdict.mismatch)
        case.answered.add(peer)
        if not case.accusations or len(case.answered) == len(case.asked):
            del self._cases[key]

    def _accused(self, case: _Case, peer: str, statement: bytes) -> None:
        accuser, mismatch = check_mismatch(self._cell.signer, statement)
        # A late verdict may be about an earlier record of the same part.
        if accuser != peer or mismatch.claimed_digest != case.part.result or not mismatch.recomputed_digest:
            raise Invalid
        first = not case.accusations
        self._cell.run.counts["disputed"] += first
        agreeing = case.accusations[mismatch.SerializeToString()]
        agreeing[accuser] = statement
        state = self._replica.state
        credible = {node: signed for node, signed in agreeing.items() if node not in state.convicted}
        if len(credible) >= state.accusers_needed(self._cell.servers[case.server]):
            if case.server not in self._charged:
                self._charged[case.server] = set(credible)
                self._submit(conviction_transaction(list(credible.values())))
        # Asking everyone costs the radio a payload for each, so one accuser gets to do it once in a while.
        elif self._cell.clock.now() >= self._muted_until_s[accuser, case.server]:
            self._muted_until_s[accuser, case.server] = self._cell.clock.now() + _MUTED_S
            for checker in self._others(case):
                if checker not in case.asked:
                    self._ask(case, checker)
        self._disputes.accuse(case.part, self._cell.servers.index(peer), mismatch.recomputed_digest, first)
