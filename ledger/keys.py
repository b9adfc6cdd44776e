"""Signing and checking statements for one chain."""

from collections.abc import Sequence
from hashlib import sha256

from google.protobuf.message import Message
from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair
from nacl.exceptions import BadSignatureError

from edgeledger.ledger import merkle
from edgeledger.ledger.errors import LedgerError, require
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.wire import MAX_CHANGE_BYTES, MAX_PATH_STEPS, MAX_STATEMENT_BYTES
from edgeledger.proto import ledger_pb2 as pb

SIGNATURE_BYTES = 64
_SIGNATURES_REMEMBERED = 4096

# Honest nodes pack these into certificates and headers, which a padded statement could push past their limits.
_LIMIT_BYTES = {
    pb.VOTE: MAX_STATEMENT_BYTES,
    pb.VIEW_CHANGE: MAX_STATEMENT_BYTES,
    pb.READY: MAX_STATEMENT_BYTES,
    pb.MISMATCH: MAX_STATEMENT_BYTES,
    pb.CHANGE: MAX_CHANGE_BYTES,
}


def bare(signed: pb.Signed) -> pb.Signed:
    """A copy with no unknown fields, which does not keep alive the whole message that the statement came in."""
    return pb.Signed(signer=signed.signer, body=signed.body, signature=signed.signature)


class Verifier:
    """Checks the signatures of a chain's members."""

    def __init__(self, genesis: Genesis) -> None:
        self.genesis = genesis
        self._public_keys = {node: member.public_key for node, member in genesis.members.items()}
        # Each is a signature joined to its digest. Orders share signatures, and votes come again in certificates.
        self._known_good: set[bytes] = set()

    def digest(self, kind: pb.Kind.ValueType, signer: str, body: bytes) -> bytes:
        """What a signature covers. The chain and the kind are in it, so it means nothing anywhere else."""
        require(signer in self._public_keys, "unknown signer")
        return sha256(b"%b%c%b%b" % (self.genesis.chain_id, kind, self._public_keys[signer], body)).digest()

    def check(self, kind: pb.Kind.ValueType, signed: pb.Signed) -> bytes:
        """The statement's digest, if its signature is good."""
        require(kind not in _LIMIT_BYTES or signed.ByteSize() <= _LIMIT_BYTES[kind], "oversized")
        signer = signed.signer
        covered = digest = self.digest(kind, signer, signed.body)
        if (path := signed.path) and self.genesis.format > 1:
            steps, rest = divmod(len(path), merkle.STEP_BYTES)
            require(kind == pb.ORDER and steps <= MAX_PATH_STEPS and not rest, "malformed")
            covered = self.digest(pb.ORDERS, signer, merkle.climb_packed(merkle.leaf_hash(digest), path))
        require(self._is_signature(signed.signature, covered, self._public_keys[signer]), "bad signature")
        return digest

    def _is_signature(self, signature: bytes, digest: bytes, public_key: bytes) -> bool:
        if len(signature) != SIGNATURE_BYTES:
            return False
        if (joined := signature + digest) not in self._known_good:
            try:
                crypto_sign_open(joined, public_key)
            except BadSignatureError:
                return False
            self._remember(joined)
        return True

    def _remember(self, joined: bytes) -> None:
        if len(self._known_good) >= _SIGNATURES_REMEMBERED:
            self._known_good.clear()
        self._known_good.add(joined)


class Signer(Verifier):
    """Also signs, as one member. `seed` is its 32-byte Ed25519 key: `bytes(nacl.signing.SigningKey)`."""

    def __init__(self, genesis: Genesis, node: str, seed: bytes) -> None:
        super().__init__(genesis)
        self.node = node
        public_key, self._secret_key = crypto_sign_seed_keypair(seed)
        if self._public_keys.get(node) != public_key:
            raise LedgerError(f"the genesis does not list this key for {node}")

    def sign(self, kind: pb.Kind.ValueType, statement: Message) -> pb.Signed:
        body = statement.SerializeToString()
        return pb.Signed(signer=self.node, body=body, signature=self._signature(self.digest(kind, self.node, body)))

    def sign_together(self, orders: Sequence[pb.Order]) -> list[pb.Signed]:
        """One signature for all, which a verifier checks once. Each order carries its path to the signed root."""
        if len(orders) == 1:
            return [self.sign(pb.ORDER, orders[0])]
        bodies = [order.SerializeToString() for order in orders]
        leaves = [merkle.leaf_hash(self.digest(pb.ORDER, self.node, body)) for body in bodies]
        signature = self._signature(self.digest(pb.ORDERS, self.node, merkle.root(leaves)))
        return [
            pb.Signed(signer=self.node, body=body, signature=signature, path=merkle.pack(steps))
            for body, steps in zip(bodies, merkle.paths(leaves, range(len(leaves))), strict=True)
        ]

    def _signature(self, digest: bytes) -> bytes:
        joined = crypto_sign(digest, self._secret_key)
        self._remember(joined)
        return joined[:SIGNATURE_BYTES]
