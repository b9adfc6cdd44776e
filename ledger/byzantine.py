"""Ways for a validator to misbehave. Each rewrites what an honest core sends, so the core knows nothing of them."""

from collections.abc import Callable

from edgeledger.ledger.blocks import Block
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.output import Send
from edgeledger.proto import ledger_pb2 as pb

Behaviour = Callable[[Signer, Send], list[Send]]


def silent(signer: Signer, send: Send) -> list[Send]:
    """Listens, and says nothing."""
    return []


def equivocate(signer: Signer, send: Send) -> list[Send]:
    """Proposes one valid block to half of the validators and another to the rest, and commits to that one too."""
    if not send.message.HasField("proposal"):
        return [send]

    def postdate(header: pb.Header) -> None:
        header.proposed_s += 1e-6

    rival = _forge(signer, send.message, postdate)
    commit = pb.Vote.FromString(rival.proposal.prepare.body)
    commit.phase = pb.COMMIT
    deceived, others = send.to[1::2], send.to[::2]
    return [
        send._replace(to=others),
        send._replace(to=deceived, message=rival),
        Send(deceived, pb.Message(vote=signer.sign(pb.VOTE, commit)), height=send.height),
    ]


def invalid(signer: Signer, send: Send) -> list[Send]:
    """Proposes well-signed blocks whose balances are not what the rules give."""
    if send.message.waiting.leaders_prepare.signer == signer.node:
        return []  # The vote for its honest block would make this an equivocation.
    if not send.message.HasField("proposal"):
        return [send]

    def embezzle(header: pb.Header) -> None:
        header.accounts_digest = header.accounts_digest[::-1]

    return [send._replace(message=_forge(signer, send.message, embezzle))]


def _forge(signer: Signer, honest: pb.Message, edit: Callable[[pb.Header], None]) -> pb.Message:
    original = Block.from_wire(honest.proposal.block)
    edit(original.header)
    block = Block.of(original.header, original.transactions, original.leaves)
    prepare = pb.Vote.FromString(honest.proposal.prepare.body)
    prepare.block_hash = block.hash

    forged = pb.Message()
    forged.CopyFrom(honest)
    forged.proposal.block.header = block.header_bytes
    forged.proposal.prepare.CopyFrom(signer.sign(pb.VOTE, prepare))
    return forged


BEHAVIOURS: dict[str, Behaviour] = {"silent": silent, "equivocate": equivocate, "invalid": invalid}
