"""What the core asks of whoever drives it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edgeledger.ledger.blocks import Block, Certified
from edgeledger.ledger.state import BlockFacts, Committed
from edgeledger.proto import ledger_pb2 as pb


class Promises(NamedTuple):
    """What a validator has told others at the height in flight, and so must remember through a crash."""

    height: int
    data: bytes
    """In a form that only the agreement protocol reads."""
    block: Block | None
    """The block that it is locked on. It is stored apart, so that it need not be written again once it is final."""


class Send(NamedTuple):
    to: Sequence[str]
    message: pb.Message
    charge_bits: int = 0
    height: int = 0
    """Of the block that validators are agreeing on with this message. Zero for every other message."""


class Verification(NamedTuple):
    """A valid block that waits for `Core.verified` before this node votes for it."""

    facts: BlockFacts
    as_proposer: bool
    view: int


@dataclass(slots=True)
class Output:
    """Carry these out in the order of the fields. Nothing may be sent until the first two are saved."""

    final: list[Certified] = field(default_factory=list)
    promises: Promises | None = None
    sync: bool = False
    """Whether that save must reach the disk first, as it must before a vote. Otherwise it may wait for the next."""
    sends: list[Send] = field(default_factory=list)
    serves: list[tuple[str, int]] = field(default_factory=list)
    """Peers that want the stored blocks from a height on."""
    committed: list[Committed] = field(default_factory=list)
    verifications: list[Verification] = field(default_factory=list)


class Outlet:
    """Where the core's parts put their output until the driver takes it."""

    def __init__(self, node: str) -> None:
        self._node = node
        self._output: Output | None = None

    @property
    def output(self) -> Output:
        if self._output is None:
            self._output = Output()
        return self._output

    def send(self, to: Sequence[str], message: pb.Message, charge_bits: int = 0, height: int = 0) -> None:
        if others := [peer for peer in to if peer != self._node]:
            self.output.sends.append(Send(others, message, charge_bits, height))

    def promise(self, promises: Promises) -> None:
        """These reach the disk before anything that is sent from now on."""
        self.output.promises, self.output.sync = promises, True

    def take(self) -> Output | None:
        output, self._output = self._output, None
        return output
