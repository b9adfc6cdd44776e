"""A replica's own transactions, which it sends until they are final or void."""

import math
from collections.abc import Iterable, Iterator, Sequence

from edgeledger.ledger.agenda import Agenda
from edgeledger.ledger.agreement import Seat
from edgeledger.ledger.blocks import Block
from edgeledger.ledger.pool import Pool, share_bytes
from edgeledger.ledger.state import Committed
from edgeledger.ledger.transactions import Transaction, read_transaction
from edgeledger.ledger.wire import MAX_BLOCK_BYTES, MAX_BLOCK_TRANSACTIONS
from edgeledger.proto import ledger_pb2 as pb


class Outbox:
    def __init__(self, seat: Seat, agenda: Agenda) -> None:
        self._seat, self._state, self._agenda, self._node = seat, seat.state, agenda, seat.signer.node
        # Half a share, so that an honest author meets its own limit before that of a validator a few blocks behind.
        self.pool = Pool(share_bytes(seat.state.genesis) // 2)
        self._audience = self._choose_audience()
        self.resend_s = math.inf
        self._overdue: set[bytes] = set()
        self._with_leader_only: Sequence[Transaction] = ()
        self._spread_s = math.inf

    @property
    def alarm_s(self) -> float:
        return min(self.resend_s, self._spread_s)

    def _choose_audience(self) -> Sequence[str]:
        """Where most edge servers validate, all are sent the transactions, and a joiner starts with a full mempool."""
        edges, validators = self._state.genesis.edges, self._state.settings.validators
        return edges if len(edges) <= 2 * len(validators) else validators

    def submit(self, encoded: Sequence[bytes], now: float) -> bool:
        """All of them or, if there is no room, none."""
        transactions = [read_transaction(self._seat.signer, data, trusted=True) for data in encoded]
        for transaction in transactions:
            self._state.admit(transaction)
        if not self.pool.has_room(self._node, transactions[:-1]):
            return False
        # With no interval and no delay the leader proposes at once, so the others can wait for its block.
        if self.pool.waiting or self._state.settings.interval_s or self._seat.timing.delay_s:
            self._spread(now)
            self._offer(self._audience, transactions, now)
        else:
            self._with_leader_only, self._spread_s = transactions, now + self._seat.timing.resend_s
            self._offer([self._state.leader(0)], transactions, now)
        for transaction in transactions:
            self.pool.add(self._node, transaction)
        if self.resend_s == math.inf:
            self.resend_s, self._overdue = now + self._seat.timing.period_s, set(self.pool.waiting)
        return True

    def _offer(self, to: Sequence[str], transactions: Iterable[Transaction], now: float) -> None:
        for parcel in _parcels(transactions):
            message = pb.Message(transactions=pb.Message.Transactions(transactions=parcel))
            self._seat.outlet.send(to, message)
            if self._node in to:
                self._agenda.add_transactions(self._node, message.transactions, now)

    def tick(self, now: float) -> None:
        """Send again what has waited for a whole period."""
        if now >= self._spread_s:
            self._spread(now)
        if now >= self.resend_s:
            self.pool.drop_stale(self._state, thorough=True)
            waiting = self.pool.waiting
            self._offer(self._audience, [waiting[each] for each in waiting if each in self._overdue], now)
            self._overdue = set(waiting)
            self.resend_s = now + self._seat.timing.period_s if waiting else math.inf

    def clear(self, block: Block, committed: Committed, now: float) -> Sequence[str]:
        """Drop what a final block has dealt with. Returns the servers that have only now been sent the rest."""
        self.pool.clear(block, committed, self._state)
        self._spread(now)
        if not self.pool.waiting:
            self.resend_s = math.inf
        if committed.next_settings.validators == committed.settings.validators:
            return ()
        before, self._audience = self._audience, self._choose_audience()
        if joiners := [node for node in self._audience if node not in before]:
            self._offer(joiners, list(self.pool.waiting.values()), now)
        return joiners

    def _spread(self, now: float) -> None:
        """What the leader alone was sent, and has not made final, goes to all."""
        left, self._with_leader_only, self._spread_s = self._with_leader_only, (), math.inf
        self._offer(self._audience, [each for each in left if each.digest in self.pool.waiting], now)


def _parcels(transactions: Iterable[Transaction]) -> Iterator[list[bytes]]:
    """Their bytes, in lists that each fit one message."""
    parcel: list[bytes] = []
    size = 0
    for transaction in transactions:
        if size + len(transaction.data) > MAX_BLOCK_BYTES or len(parcel) == MAX_BLOCK_TRANSACTIONS:
            yield parcel
            parcel, size = [], 0
        parcel.append(transaction.data)
        size += len(transaction.data)
    if parcel:
        yield parcel
