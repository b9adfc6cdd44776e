"""Has a sample of a cell's results recomputed by other servers, and brings a confirmed mismatch to the chain."""

import hashlib
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from edgeledger.ledger.replica import Replica
from edgeledger.ledger.statements import check_mismatch, conviction_transaction
from edgeledger.ledger.transactions import Transaction
from edgeledger.node.courier import Courier
from edgeledger.node.member import Member
from edgeledger.node.placement import Placement
from edgeledger.node.task import LOCAL, Part
from edgeledger.node.work import payload_of
from edgeledger.proto import ledger_pb2
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.links import Invalid
from edgeledger.proto.mesh_pb2 import Envelope

_PATIENCE_S = 30.0
_MUTED_S = 3.0
MAX_UNCHECKED = 1000


@dataclass
class _Case:
    part: Part
    server: int
    check: wire.Check
    asked: set[int] = field(default_factory=set)
    answered: set[str] = field(default_factory=set)
    accusations: dict[bytes, dict[str, bytes]] = field(default_factory=lambda: defaultdict(dict))
    """Signed mismatches, by what the accuser computed and then by accuser."""


class Auditor:
    def __init__(
        self, cell: Member, replica: Replica, courier: Courier, placement: Placement, submit: Callable[[bytes], None]
    ) -> None:
        self._cell, self._replica, self._courier, self._placement = cell, replica, courier, placement
        self._submit = submit
        self._cases: dict[tuple[int, int], _Case] = {}
        self._muted_until_s: dict[tuple[str, int], float] = defaultdict(float)
        self.unchecked: dict[int, OrderedDict[Part, None]] = defaultdict(OrderedDict)
        """For each server, in order, the latest final parts that no one has confirmed."""
        cell.links.handlers[Envelope.VERDICT] = self._judged

    def consider(self, part: Part, transaction: Transaction, block_hash: bytes) -> None:
        """The block decides what is checked and by whom, so a server cannot know when it signs."""
        server = part.route.server
        if server == LOCAL:
            return
        unchecked = self.unchecked[server]
        unchecked[part] = None
        if len(unchecked) > MAX_UNCHECKED:
            unchecked.popitem(last=False)
        key = part.task.id, part.index
        draw = hashlib.sha256(block_hash + repr(key).encode()).digest()
        others = self._others(server)
        if int.from_bytes(draw[:8]) < self._cell.scenario.ledger.audit_share * 2**64 and others:
            self._cases[key] = case = _Case(part, server, self._check_of(part, transaction))
            self._ask(case, others[int.from_bytes(draw[8:16]) % len(others)])
            self._cell.clock.call_at(self._cell.clock.now() + _PATIENCE_S, partial(self._cases.pop, key, None))

    def _check_of(self, part: Part, transaction: Transaction) -> wire.Check:
        """From the chain's bytes, since a server may have given this cell one result and the chain another."""
        assert transaction.work
        signed, order = ledger_pb2.Transaction.FromString(transaction.data).task, transaction.work.order
        key = part.task.id, part.index
        return wire.Check(
            order=signed.order.SerializeToString(),
            results=signed.results.SerializeToString(),
            index=list(zip(order.task_ids, order.parts, strict=True)).index(key),
            payload=payload_of(self._cell.run.plan.seed, *key, round(part.bits)),
        )

    def _others(self, server: int) -> list[int]:
        return [other for other in self._courier.usable() if other != server]

    def _ask(self, case: _Case, checker: int) -> None:
        cell = self._cell
        case.asked.add(checker)
        cell.run.counts["checks"] += 1
        route = self._placement.reroute(case.part, [checker])
        start_s, end_s = self._courier.transmit(route, case.part.bits, cell.clock.now())
        body = case.check.SerializeToString()
        cell.clock.call_at(start_s, partial(cell.links.send, cell.servers[checker], Envelope.CHECK, body, end_s))

    def _judged(self, peer: str, body: bytes) -> None:
        verdict, servers = wire.Verdict.FromString(body), self._cell.servers
        key = verdict.task_id, verdict.part
        case = self._cases.get(key)
        if not case or peer not in (servers[checker] for checker in case.asked):
            return
        case.answered.add(peer)
        if verdict.mismatch:
            self._accused(case, peer, verdict.mismatch)
        elif not case.accusations:
            self.unchecked[case.server].pop(case.part, None)
        if len(case.answered) == len(case.asked):
            del self._cases[key]

    def _accused(self, case: _Case, peer: str, statement: bytes) -> None:
        accuser, mismatch = check_mismatch(self._cell.signer, statement)
        if accuser != peer:
            raise Invalid
        agreeing = case.accusations[mismatch.SerializeToString()]
        agreeing[accuser] = statement
        if len(agreeing) >= self._replica.state.accusers_needed(self._cell.servers[case.server]):
            self._submit(conviction_transaction(list(agreeing.values())))
        # Asking everyone costs the radio a payload for each, so one accuser gets to do it once in a while.
        elif self._cell.clock.now() >= self._muted_until_s[accuser, case.server]:
            self._muted_until_s[accuser, case.server] = self._cell.clock.now() + _MUTED_S
            for checker in self._others(case.server):
                if checker not in case.asked:
                    self._ask(case, checker)
