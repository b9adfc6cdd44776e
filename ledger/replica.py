"""The shell around the core: it saves, then sends, then applies, and keeps one timer.

The clock, the network and the disk are all handed in, so a live node and the simulator run this same code.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol

from edgeledger.ledger.byzantine import BEHAVIOURS, Behaviour
from edgeledger.ledger.core import Core
from edgeledger.ledger.errors import Rejected, StoreError
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.output import Output, Send, Verification
from edgeledger.ledger.restart import Snapshots, replay
from edgeledger.ledger.rules import Rule
from edgeledger.ledger.state import BlockFacts, Committed, State
from edgeledger.ledger.store import Store
from edgeledger.ledger.wire import MAX_BLOCK_BYTES
from edgeledger.proto import ledger_pb2 as pb

# A peer applies one answer in one go, so this bounds how long catching up can hold its event loop.
BLOCKS_PER_ANSWER = 64


class Cancellable(Protocol):
    def cancel(self) -> object: ...


class Scheduler(Protocol):
    def now(self) -> float: ...

    def call_at(self, at_s: float, action: Callable[[], object], /) -> Cancellable: ...


def _reraise(error: StoreError) -> None:
    raise error


class Replica:
    """One node's copy of the ledger. It recovers from its store when made, and acts once started.

    send(to, data, charge_bits, height): deliver to each peer's `receive`, or lose it. Only proposals carry a charge,
        and only the messages by which validators agree on a block carry its height.
    on_block(committed): a block is final: synced on a quorum of validators, and written to this replica's store.
    verify(facts, as_proposer, done): call `done` once the emulated time to verify a block has passed.
    on_failure(error): the store failed, and the replica has closed rather than send what it could not save.
    tail_bytes: how much of the chain a restart may have to replay, if not `restart.TAIL_BYTES`.
    """

    def __init__(
        self,
        signer: Signer,
        store: Store,
        clock: Scheduler,
        *,
        send: Callable[[Sequence[str], bytes, float, int], object],
        on_block: Callable[[Committed], object],
        verify: Callable[[BlockFacts, bool, Callable[[], None]], object] | None = None,
        rule: Rule | None = None,
        on_failure: Callable[[StoreError], object] = _reraise,
        tail_bytes: int | None = None,
    ) -> None:
        self._store, self._clock = store, clock
        self._send, self._on_block, self._verify, self._on_failure = send, on_block, verify, on_failure
        self.state = State(signer, rule)
        self._snapshots = Snapshots(store, self.state, tail_bytes)
        last = self._snapshots.restore()
        last_proposal_s = last.block.header.proposed_s if last else -math.inf
        try:
            self._core = Core(signer, self.state, last_proposal_s, store.promises(self.state.height + 1))
        except Rejected as rejection:
            raise StoreError(f"this replica cannot take up its chain: {rejection}") from None
        self.status = self._core.status
        self._behaviour: Behaviour | None = None
        self._timer: Cancellable | None = None
        self._timer_s = math.inf
        self._flushing = self._closed = False

    def start(self) -> None:
        self._core.start(self._clock.now())
        self._flush()

    def receive(self, sender: str, data: bytes) -> None:
        """A message from an authenticated peer. A bad one is dropped and counted."""
        if not self._closed:
            self._core.receive(sender, data, self._clock.now())
            self._flush()

    def submit(self, *transactions: bytes) -> bool:
        """Send each until it is final or void. False means that too many are open and none was taken: try later.

        Raises `Rejected` if no block could take one of them. Their signatures are left to the validators to check.
        """
        accepted = not self._closed and self._core.submit(transactions, self._clock.now())
        self._flush()
        return accepted

    def history(self) -> Iterator[Committed]:
        """Every stored block again, replayed from the genesis."""
        return replay(self._store, State(self.state.verifier, self.state.rule))

    def misbehave(self, name: str | None) -> None:
        """Take on one of `byzantine.BEHAVIOURS`, or be honest again."""
        self._behaviour = BEHAVIOURS[name] if name else None

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            if self._timer:
                self._timer.cancel()
            self._store.close()

    def _tick(self) -> None:
        # A timer may fire a little early.
        now, self._timer_s = max(self._clock.now(), self._timer_s), math.inf
        self._core.tick(now)
        self._flush()

    def _verified(self, verification: Verification) -> None:
        if not self._closed:
            self._core.verified(verification, self._clock.now())
            self._flush()

    def _flush(self) -> None:
        if self._flushing:  # A callback has called back in. The loop below will reach its output, in order.
            return
        self._flushing = True
        try:
            while not self._closed and (output := self._core.take_output()):
                self._carry_out(output)
        except StoreError as error:
            self.close()
            self._on_failure(error)
        finally:
            self._flushing = False

        # Deadlines mostly move later. The timer is then left to fire for nothing, which costs less than moving it.
        if not self._closed and (at_s := self._core.next_tick_s()) < self._timer_s:
            if self._timer:
                self._timer.cancel()
            self._timer, self._timer_s = self._clock.call_at(at_s, self._tick), at_s

    def _carry_out(self, output: Output) -> None:
        if output.final or output.promises:
            self._store.save(output.final, output.promises, sync=output.sync)
        for send in output.sends:
            self._transmit(send)
        for peer, first_height in output.serves:
            self._transmit(Send([peer], self._stored_blocks(first_height)))
        self._snapshots.note(output.final)  # Before any callback can move the state past those blocks.
        for committed in output.committed:
            self._on_block(committed)
        for verification in output.verifications:
            if self._verify:
                self._verify(verification.facts, verification.as_proposer, partial(self._verified, verification))
            else:
                self._verified(verification)

    def _transmit(self, send: Send) -> None:
        for to, message, charge_bits, height in self._behaviour(self._core.signer, send) if self._behaviour else [send]:
            self._send(to, message.SerializeToString(), charge_bits, height)

    def _stored_blocks(self, first_height: int) -> pb.Message:
        message = pb.Message(blocks=pb.Message.Blocks(sender_height=self.state.height))
        blocks, size = message.blocks.blocks, 0
        for row in self._store.rows(first_height):
            size += len(row.block) + len(row.certificate)
            if blocks and (size > MAX_BLOCK_BYTES or len(blocks) == BLOCKS_PER_ANSWER):
                break
            certified = blocks.add()
            certified.block.ParseFromString(row.block)
            certified.certificate.ParseFromString(row.certificate)
        return message
