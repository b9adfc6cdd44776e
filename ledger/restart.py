"""Bringing a replica's state back from its own disk: the latest snapshot, and then the blocks after it."""

import logging
from collections.abc import Iterator, Sequence

from edgeledger.ledger.blocks import Certified
from edgeledger.ledger.errors import Rejected, StoreError, require
from edgeledger.ledger.snapshot import decode_state, encode_state
from edgeledger.ledger.state import Committed, State
from edgeledger.ledger.store import Row, Store

TAIL_BYTES = 2 << 20
"""A snapshot is saved once the blocks since the last one are this large. That is about 6,000 one-task transactions."""
# Replaying a block takes as long as replaying this much of transactions, however little it holds.
_BLOCK_BYTES = 1024

_log = logging.getLogger("edgeledger")


def replay(store: Store, state: State) -> Iterator[Committed]:
    """Apply a replica's own blocks after the state's height. Their signatures were checked before they were stored."""
    for row in store.rows(state.height + 1):
        yield _replay_row(row, state)[1]


def _replay_row(row: Row, state: State) -> tuple[Certified, Committed]:
    try:
        final = row.read()
        effect = state.check(final.block, trusted=True)
    except Rejected as rejection:
        raise StoreError(f"the stored block {row.height} is damaged: {rejection}") from None
    return final, state.apply(final, effect)


def _size_bytes(final: Certified) -> int:
    return _BLOCK_BYTES + sum(map(len, final.block.transactions))


class Snapshots:
    """Keeps a recent snapshot of one state in its store. It is only a cache: the chain can always replace it."""

    def __init__(self, store: Store, state: State, tail_bytes: int | None = None) -> None:
        self._store, self._state = store, state
        self._most_bytes = TAIL_BYTES if tail_bytes is None else tail_bytes
        self._tail_bytes = 0

    def restore(self) -> Certified | None:
        """Bring a new state up to the last stored block, and return that block."""
        last = None
        try:
            last = self._load()
        except (Rejected, StoreError) as error:
            _log.warning("the ledger's snapshot is of no use (%s), so it is rebuilt from the chain", error)
            self._tail_bytes = self._most_bytes
        for row in self._store.rows(self._state.height + 1):
            last, _ = _replay_row(row, self._state)
            self._tail_bytes += _size_bytes(last)
        self._save_if_due()
        return last

    def note(self, saved: Sequence[Certified]) -> None:
        """These blocks have just been stored, and the state is at the last of them."""
        if saved:
            self._tail_bytes += sum(map(_size_bytes, saved))
            self._save_if_due()

    def _load(self) -> Certified | None:
        """Returns the block at which the snapshot was saved. Changes the state only if all is well."""
        snapshot = self._store.snapshot()
        if snapshot is None:
            return None
        attributes = decode_state(self._state, snapshot)
        row = next(self._store.rows(attributes["height"]), None)
        final = row.read() if row else None
        require(final and final.block.hash == attributes["head"], "its block is not on the chain")
        vars(self._state).update(attributes)
        self._most_bytes = max(self._most_bytes, len(snapshot))
        return final

    def _save_if_due(self) -> None:
        if not self._state.height or self._tail_bytes < self._most_bytes:
            return
        snapshot, self._tail_bytes = encode_state(self._state), 0
        # Scattered task ids make a snapshot large. It then waits for as much chain, so it never costs more than that.
        self._most_bytes = max(self._most_bytes, len(snapshot))
        try:
            self._store.save_snapshot(snapshot)
        except StoreError as error:
            _log.warning("the ledger's snapshot is not saved, so a restart will replay more: %s", error)
