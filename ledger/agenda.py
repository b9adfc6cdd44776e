"""What an edge server holds for the next block: transactions, the latest change, and ready statements."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from edgeledger.ledger import merkle
from edgeledger.ledger.blocks import Block
from edgeledger.ledger.consensus import Proposal
from edgeledger.ledger.errors import Rejected, require
from edgeledger.ledger.keys import bare
from edgeledger.ledger.pool import Pool, share_bytes
from edgeledger.ledger.state import Change, Committed, Draft, State, read_change, read_ready
from edgeledger.ledger.transactions import read_transaction
from edgeledger.proto import ledger_pb2 as pb


class Agenda:
    """Everything in it has had its signatures checked, once."""

    def __init__(self, state: State, dropped: Counter[str]) -> None:
        self.mempool = Pool(share_bytes(state.genesis))
        self.change: Change | None = None
        self._readies: dict[str, tuple[int, pb.Signed]] = {}
        self._state, self._dropped = state, dropped

    @property
    def has_work(self) -> bool:
        return bool(self.mempool.waiting or self.change)

    def add_transactions(self, sender: str, transactions: Iterable[bytes]) -> None:
        for data in transactions:
            if (digest := merkle.leaf_hash(data)) not in self.mempool.waiting:
                try:
                    transaction = read_transaction(self._state.verifier, data, trusted=False, digest=digest)
                    self._state.admit(transaction)
                    require(self.mempool.add(sender, transaction), "mempool full")
                except Rejected as rejection:
                    self._dropped[str(rejection)] += 1

    def add_change(self, signed: pb.Signed) -> Change | None:
        """The change, if it is the newest so far."""
        change = read_change(self._state.verifier, bare(signed))
        if change.number <= (self.change.number if self.change else self._state.change_number):
            return None
        self.change = change
        return change

    def add_ready(self, signed: pb.Signed) -> None:
        height = read_ready(self._state.verifier, signed)
        if signed.signer not in self._readies or height > self._readies[signed.signer][0]:
            self._readies[signed.signer] = height, bare(signed)

    def clear(self, block: Block, committed: Committed) -> None:
        """Drop what a final block has dealt with."""
        self.mempool.clear(block, committed, self._state)
        if self.change and self.change.number <= committed.change_number:
            self.change = None

    def build(self, proposer: str, now: float) -> Proposal:
        """The oldest transactions that fit. The change rides in the header, so a full block still has room for it."""
        state, draft = self._state, Draft(self._state, proposer)
        for transaction in self.mempool.waiting.values():
            if not draft.has_room(transaction):
                break
            with suppress(Rejected):  # An earlier transaction has taken its records.
                draft.add(transaction)
        effect = draft.finish(self.change, {node: height for node, (height, _) in self._readies.items()})

        header = pb.Header(
            height=state.height + 1,
            epoch=state.epoch,
            parent_hash=state.head,
            proposer=proposer,
            proposed_s=now,
            change=self.change.signed if self.change else None,
            next=effect.settings.to_wire(),
            accounts_digest=effect.accounts_digest(),
        )
        if (seated := effect.settings.validators) != state.settings.validators:
            header.readies.extend(self._readies[node][1] for node in seated if node in self._readies)
        transactions = [transaction for transaction, _ in effect.won]
        block = Block.of(header, [each.data for each in transactions], [each.digest for each in transactions])
        return Proposal(block, effect)
