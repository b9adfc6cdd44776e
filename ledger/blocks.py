"""Blocks, and the certificates that make them binding."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import sha256

from edgeledger.ledger import merkle
from edgeledger.ledger.errors import require
from edgeledger.ledger.keys import Verifier, bare
from edgeledger.ledger.terms import quorum
from edgeledger.ledger.wire import MAX_BLOCK_BYTES, MAX_BLOCK_TRANSACTIONS, MAX_HEADER_BYTES, parse
from edgeledger.proto import ledger_pb2 as pb


def block_hash(header_bytes: bytes) -> bytes:
    return sha256(header_bytes).digest()


def parse_header(data: bytes) -> pb.Header:
    return parse(pb.Header, data, MAX_HEADER_BYTES)


@dataclass(frozen=True, slots=True)
class Block:
    """A header together with the very transactions that its Merkle root names."""

    hash: bytes
    header_bytes: bytes
    header: pb.Header
    transactions: Sequence[bytes]
    leaves: Sequence[bytes]

    @classmethod
    def of(cls, header: pb.Header, transactions: Sequence[bytes], leaves: Sequence[bytes]) -> "Block":
        header.transactions_root = merkle.root(leaves)
        header_bytes = header.SerializeToString()
        return cls(block_hash(header_bytes), header_bytes, header, transactions, leaves)

    @classmethod
    def from_wire(cls, block: pb.Block) -> "Block":
        header_bytes = block.header
        header = parse_header(header_bytes)
        require(math.isfinite(header.proposed_s), "malformed")
        require(len(block.transactions) <= MAX_BLOCK_TRANSACTIONS, "oversized")
        transactions = block.transactions[:]
        require(sum(map(len, transactions)) <= MAX_BLOCK_BYTES, "oversized")
        leaves = list(map(merkle.leaf_hash, transactions))
        require(merkle.root(leaves) == header.transactions_root, "wrong Merkle root")
        return cls(block_hash(header_bytes), header_bytes, header, transactions, leaves)

    def write_to(self, block: pb.Block) -> pb.Block:
        """Fills a message in place, since passing a finished one to its parent would copy it again."""
        block.header = self.header_bytes
        block.transactions.extend(self.transactions)
        return block

    def encode(self) -> bytes:
        return self.write_to(pb.Block()).SerializeToString()


@dataclass(frozen=True, slots=True)
class Certified:
    """A block with a quorum of votes from one view: prepares make it a lock, and commits make it final."""

    block: Block
    view: int
    votes: Sequence[pb.Signed]

    @classmethod
    def from_wire(cls, block: pb.Block, certificate: pb.Certificate) -> "Certified":
        """The votes are not checked here: see `protocols.check_final`."""
        return cls(Block.from_wire(block), view_of(certificate.votes), certificate.votes)

    def write_to(self, certified: pb.CertifiedBlock) -> None:
        self.block.write_to(certified.block)
        certified.certificate.votes.extend(self.votes)

    def encode_votes(self) -> bytes:
        """As a certificate, without any unknown fields that a peer may have hung on the signatures."""
        return pb.Certificate(votes=map(bare, self.votes)).SerializeToString()

    def as_message(self) -> pb.Message:
        message = pb.Message()
        self.write_to(message.blocks.blocks.add())
        return message


def view_of(votes: Sequence[pb.Signed]) -> int:
    require(votes, "no quorum")
    return parse(pb.Vote, votes[0].body).view


def check_quorum(statements: Sequence[pb.Signed], validators: Collection[str]) -> None:
    """Exactly a quorum, so that no stored signature is spare and none can be damaged unnoticed."""
    signers = {signed.signer for signed in statements}
    require(len(signers) == len(statements) == quorum(len(validators)) and signers.issubset(validators), "no quorum")


def check_votes(verifier: Verifier, votes: Sequence[pb.Signed], claim: pb.Vote, validators: Collection[str]) -> None:
    """Require that a quorum of these validators signed this very vote."""
    check_quorum(votes, validators)
    for signed in votes:
        require(ballot_of(parse(pb.Vote, signed.body)) == ballot_of(claim), "vote for something else")
        verifier.check(pb.VOTE, signed)


def ballot_of(vote: pb.Vote) -> tuple[int, int, int, bytes]:
    return vote.phase, vote.height, vote.view, vote.block_hash
