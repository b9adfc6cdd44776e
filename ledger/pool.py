"""Transactions that wait for a block."""

from collections import Counter, OrderedDict
from collections.abc import Iterable

from edgeledger.ledger.blocks import Block
from edgeledger.ledger.errors import Rejected
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.state import Committed, State
from edgeledger.ledger.transactions import Transaction

_MEMPOOL_BYTES = 64 << 20
_MAX_SHARE_BYTES = 16 << 20
# Roughly what Python spends on a parsed transaction, beyond its bytes.
_OVERHEAD_BYTES = 1024


def share_bytes(genesis: Genesis) -> int:
    """Each member's part of a mempool. With fixed parts, none can crowd out another."""
    return min(_MAX_SHARE_BYTES, _MEMPOOL_BYTES // len(genesis.members))


class Pool:
    """Oldest first, and bounded. It serves as a validator's mempool and as an author's outbox.

    Room is charged to whoever sent a transaction, because anyone can make variants of one that another signed.
    """

    def __init__(self, share_bytes: int) -> None:
        self.waiting: OrderedDict[bytes, Transaction] = OrderedDict()
        self.records = 0
        self._share_bytes = share_bytes
        self._senders: dict[bytes, str] = {}
        self._used_bytes: Counter[str] = Counter()

    def add(self, sender: str, *transactions: Transaction) -> bool:
        """All of them or, if the sender's share runs out first, none."""
        added: list[bytes] = []
        for transaction in transactions:
            if transaction.digest not in self.waiting:
                if self._used_bytes[sender] >= self._share_bytes:
                    self._remove(added)
                    return False
                self.waiting[transaction.digest], self._senders[transaction.digest] = transaction, sender
                self._count(sender, transaction, +1)
                added.append(transaction.digest)
        return True

    def clear(self, block: Block, committed: Committed, state: State) -> None:
        """Drop what a final block holds or has made void."""
        self._remove(block.leaves)
        self.drop_stale(state, thorough=bool(committed.convicted))

    def _remove(self, digests: Iterable[bytes]) -> None:
        for digest in digests:
            if transaction := self.waiting.pop(digest, None):
                self._count(self._senders.pop(digest), transaction, -1)

    def drop_stale(self, state: State, *, thorough: bool) -> None:
        """Forget what other transactions have made void: everywhere, or only until the oldest is a live one."""
        stale = []
        for digest, transaction in self.waiting.items():
            try:
                state.admit(transaction)
            except Rejected:
                stale.append(digest)
            else:
                if not thorough:
                    break
        self._remove(stale)

    def _count(self, sender: str, transaction: Transaction, sign: int) -> None:
        self.records += sign * transaction.records
        self._used_bytes[sender] += sign * (len(transaction.data) + _OVERHEAD_BYTES)
