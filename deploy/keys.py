"""A certificate authority for one testbed, and a keys folder for each of its members.

The authority's own key is never written down, so nobody can add a member afterwards.
"""

import json
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from nacl.signing import SigningKey

from edgeledger.runtime.identity import OPERATOR, Identity, Role

Seat = tuple[str, Role, str]
"""A node's name, its role, and the HOST:PORT at which the others reach it."""

FILES = ("ca.pem", "cert.pem", "key.pem", "signing.key", "members.json")

_LIFETIME = timedelta(days=3650)
_CLOCK_SKEW = timedelta(days=1)
_PEM = serialization.Encoding.PEM


def write_keys(root: Path, seats: Sequence[Seat]) -> Identity:
    """Write `root/<name>/` for every node and for the operator, whose identity is returned."""
    authority = _Authority()
    signers = {name: SigningKey.generate() for name in [*(seat[0] for seat in seats), OPERATOR]}
    members = [
        {"name": name, "role": role, "address": address, "public_key": bytes(signers[name].verify_key).hex()}
        for name, role, address in seats
    ]
    for name, signer in signers.items():
        folder = root / name
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        listing = json.dumps({"format": 1, "name": name, "members": members}, indent=1)
        contents = (authority.certificate, *authority.issue(name), bytes(signer).hex().encode(), listing.encode())
        for file, content in zip(FILES, contents, strict=True):
            _write_private(folder / file, content)
    return Identity.load(root / OPERATOR)


def identity_from(contents: Mapping[str, bytes]) -> Identity:
    """The identity whose keys folder holds these files."""
    with TemporaryDirectory() as folder:
        for file in FILES:
            Path(folder, file).write_bytes(contents[file])
        return Identity.load(Path(folder))


def export_certificate(identity: Identity, folder: Path) -> None:
    """Write what a plain TLS client needs to speak as `identity`."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for file, content in zip(FILES, (identity.authority, identity.certificate, identity.private_key), strict=False):
        _write_private(folder / file, content)


def _write_private(file: Path, content: bytes) -> None:
    """Write a file that at no moment anyone but its owner can read."""
    file.unlink(missing_ok=True)
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
        stream.write(content)


class _Authority:
    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = f"edgeledger testbed {os.urandom(8).hex()}"
        draft = self._draft(self._name, self._key).add_extension(x509.BasicConstraints(True, 0), critical=True)
        self.certificate = draft.sign(self._key, hashes.SHA256()).public_bytes(_PEM)

    def issue(self, name: str) -> tuple[bytes, bytes]:
        """A member's certificate and its private key."""
        key = ec.generate_private_key(ec.SECP256R1())
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        certificate = (
            self._draft(name, key)
            .add_extension(x509.BasicConstraints(False, None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return certificate.public_bytes(_PEM), private

    def _draft(self, name: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        return x509.CertificateBuilder(
            issuer_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, self._name)]),
            subject_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - _CLOCK_SKEW,
            not_valid_after=now + _LIFETIME,
        )
