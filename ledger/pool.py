"""Transactions that wait for a block."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable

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
    """A bounded lane for each sender, oldest first. It serves as a validator's mempool and as an author's outbox.

    Lanes go by sender and not by signer, because anyone can make variants of a transaction that another signed. One
    that two have sent is in both their lanes, so that no one can bury another's transaction in its own backlog.
    """

    def __init__(self, share_bytes: int) -> None:
        self.waiting: dict[bytes, Transaction] = {}
        self.records = 0
        self._share_bytes = share_bytes
        # In the order of their turns. A lane goes to the back when its first transaction leaves, and only then.
        self._lanes: OrderedDict[str, OrderedDict[bytes, Transaction]] = OrderedDict()
        self._senders: dict[bytes, list[str]] = {}
        self._used_bytes: Counter[str] = Counter()

    def holds(self, sender: str, digest: bytes) -> bool:
        return sender in self._senders.get(digest, ())

    def has_room(self, sender: str, before: Iterable[Transaction] = ()) -> bool:
        """Whether the sender's share would take one more transaction after those."""
        return self._used_bytes[sender] + sum(map(_cost_bytes, before)) < self._share_bytes

    def add(self, sender: str, transaction: Transaction) -> None:
        digest = transaction.digest
        if self.holds(sender, digest):
            return
        if digest not in self.waiting:
            self.waiting[digest], self._senders[digest] = transaction, []
            self.records += transaction.records
        if sender not in self._lanes:
            self._lanes[sender] = OrderedDict()
        self._lanes[sender][digest] = transaction
        self._senders[digest].append(sender)
        self._used_bytes[sender] += _cost_bytes(transaction)

    def offer_by_turns(self, take: Callable[[Transaction], bool]) -> None:
        """One from each lane, round and round. A lane drops out when `take` refuses its transaction."""
        lanes = deque(iter(lane.values()) for lane in self._lanes.values())
        while lanes:
            lane = lanes.popleft()
            if (transaction := next(lane, None)) and take(transaction):
                lanes.append(lane)

    def firsts(self) -> list[Transaction]:
        """The oldest of each lane, in the order of their turns."""
        return [next(iter(lane.values())) for lane in self._lanes.values()]

    def clear(self, block: Block, committed: Committed, state: State) -> None:
        """Drop what a final block holds or has made void."""
        self._remove(block.leaves)
        self.drop_stale(state, thorough=bool(committed.convicted))

    def drop_stale(self, state: State, *, thorough: bool) -> None:
        """Forget what other transactions have made void: everywhere, or only until each lane starts with a live one."""
        stale = []
        for lane in self._lanes.values():
            for digest, transaction in lane.items():
                try:
                    state.admit(transaction)
                except Rejected:
                    stale.append(digest)
                else:
                    if not thorough:
                        break
        self._remove(stale)

    def _remove(self, digests: Iterable[bytes]) -> None:
        for digest in digests:
            if transaction := self.waiting.pop(digest, None):
                self.records -= transaction.records
                for sender in self._senders.pop(digest):
                    self._leave_lane(sender, transaction)

    def _leave_lane(self, sender: str, transaction: Transaction) -> None:
        lane = self._lanes[sender]
        if next(iter(lane)) == transaction.digest:
            self._lanes.move_to_end(sender)
        del lane[transaction.digest]
        if not lane:
            del self._lanes[sender]
        self._used_bytes[sender] -= _cost_bytes(transaction)


def _cost_bytes(transaction: Transaction) -> int:
    return len(transaction.data) + _OVERHEAD_BYTES
