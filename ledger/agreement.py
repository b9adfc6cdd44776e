"""What the core needs of an agreement protocol. docs/ledger.md says how to add one.

A protocol decides which block follows the last. It owns its messages, the promises that it saves, and the check of its
certificates. The core owns the rest: what goes into a block, whether a block is valid, who leads, and catching up.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from edgeledger.ledger.blocks import Block, Certified
from edgeledger.ledger.keys import Signer, Verifier
from edgeledger.ledger.output import Outlet, Promises
from edgeledger.ledger.state import Effect, State
from edgeledger.ledger.timing import Timing
from edgeledger.ledger.transactions import Transaction
from edgeledger.proto import ledger_pb2 as pb


class Proposal(NamedTuple):
    """A valid block, and what it would do."""

    block: Block
    effect: Effect


class Seat(NamedTuple):
    """What a validator works with."""

    signer: Signer
    state: State
    outlet: Outlet
    timing: Timing
    checked: Mapping[bytes, Transaction]
    """By digest, the transactions whose signatures need no second look."""


class Work(NamedTuple):
    """Something waits for a block."""

    due_s: float
    """A leader may propose from then on."""
    expected_s: float
    """The others start to wait for it then."""
    build: Callable[[int, float], Proposal]
    """Makes this validator's block, given the view and the time."""


class Place(NamedTuple):
    """Where a message belongs."""

    height: int
    slot: Hashable
    """Of a sender's messages that come before their height, the latest in each slot is kept. Slots must be few."""
    is_stuck: bool = False
    """Whether its sender should be given the block, if that height is final here."""


class Agreement(ABC):
    """One validator's part in agreeing on the block after `seat.state`. A method rejects bad input with `Rejected`."""

    hops: ClassVar[int]
    """The link delays that a timeout allows for."""

    def __init__(self, seat: Seat, promises: Promises | None) -> None:
        """`promises` are those that it saved at this height before a restart."""
        self.height = seat.state.height + 1
        self.view = 0
        """`seat.state.leader(view)` leads it."""
        self.proposal: Proposal | None = None
        """This view's, once it has been found valid."""
        self.equivocations: list[tuple[pb.Signed, pb.Signed]] = []
        """Pairs of conflicting votes. The core takes them out and submits them as evidence."""

    @staticmethod
    @abstractmethod
    def check_certificate(
        verifier: Verifier, votes: Sequence[pb.Signed], height: int, block_hash: bytes, validators: Collection[str]
    ) -> None:
        """Require that these votes make the block final. Followers, `verify` and proofs rely on this alone."""

    @staticmethod
    @abstractmethod
    def place(message: pb.Message) -> Place:
        """The core asks this of every message whose kind is not one of its own."""

    @abstractmethod
    def receive(self, sender: str, message: pb.Message, now: float) -> None:
        """A message of this height."""

    @abstractmethod
    def drive(self, work: Work | None, now: float) -> None:
        """Called after every input: propose if it is time to, and run the view's clock while there is work."""

    @abstractmethod
    def on_verified(self, view: int, now: float) -> None:
        """A `Verification` that it asked for has had its time."""

    @abstractmethod
    def next_tick_s(self) -> float:
        """When it next has something to do unprompted."""

    @abstractmethod
    def tick(self, now: float) -> Sequence[str]:
        """Do what is due. Returns the validators that may not know of the waiting work, for the core to tell."""

    @abstractmethod
    def decision(self) -> Certified | None:
        """The final block, once this validator holds both it and its certificate."""

    @abstractmethod
    def awaits_block(self) -> bool:
        """Whether it knows that a block is final, and only the proposal has yet to arrive."""

    @abstractmethod
    def announce(self, final: Certified) -> None:
        """Its own `decision` has been applied. Send it to those who rely on this validator for it."""

    @abstractmethod
    def retire(self, final: Block) -> None:
        """The height is final, by whatever way. From now on only `receive_late` and `is_unanimous` are called."""

    @abstractmethod
    def receive_late(self, sender: str, message: pb.Message) -> None:
        """A message of this height that came after it was final."""

    @abstractmethod
    def is_unanimous(self) -> bool:
        """Whether every validator told this one that it backs the final block."""
