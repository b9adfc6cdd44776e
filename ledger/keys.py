"""Signing and checking statements for one chain."""

from hashlib import sha256

from google.protobuf.message import Message
from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair
from nacl.exceptions import BadSignatureError

from edgeledger.ledger.errors import LedgerError, require
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.wire import MAX_CHANGE_BYTES, MAX_STATEMENT_BYTES
from edgeledger.proto import ledger_pb2 as pb

SIGNATURE_BYTES = 64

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

    def digest(self, kind: pb.Kind.ValueType, signer: str, body: bytes) -> bytes:
        """What a signature covers. The chain and the kind are in it, so it means nothing anywhere else."""
        require(signer in self._public_keys, "unknown signer")
        hasher = sha256(b"%b%c%b" % (self.genesis.chain_id, kind, self._public_keys[signer]))
        hasher.update(body)
        return hasher.digest()

    def check(self, kind: pb.Kind.ValueType, signed: pb.Signed) -> bytes:
        """The statement's digest, if its signature is good."""
        require(kind not in _LIMIT_BYTES or signed.ByteSize() <= _LIMIT_BYTES[kind], "oversized")
        signer = signed.signer
        digest = self.digest(kind, signer, signed.body)
        require(self._is_signature(signed.signature, digest, self._public_keys[signer]), "bad signature")
        return digest

    def _is_signature(self, signature: bytes, digest: bytes, public_key: bytes) -> bool:
        try:
            return len(signature) == SIGNATURE_BYTES and crypto_sign_open(signature + digest, public_key) == digest
        except BadSignatureError:
            return False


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

    def _signature(self, digest: bytes) -> bytes:
        return crypto_sign(digest, self._secret_key)[:SIGNATURE_BYTES]
