"""Who a process is, and who else belongs to its testbed.

A keys folder holds one member's secrets and everyone's public facts:

    ca.pem        the testbed's certificate authority
    cert.pem      this member's certificate: its name is the common name and a DNS name
    key.pem       that certificate's private key
    signing.key   the hexadecimal Ed25519 seed that signs for it on the ledger
    members.json  {"format": 1, "name": ..., "members": [{"name", "role", "address", "public_key"}, ...]}
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Role = Literal["edge", "cloud", "cell", "controller", "relay"]
OPERATOR = "operator"


@dataclass(frozen=True)
class Member:
    name: str
    role: Role
    address: str
    """HOST:PORT, as the other members reach it."""
    public_key: str
    """Ed25519, in hexadecimal."""


@dataclass(frozen=True)
class Identity:
    name: str
    members: Mapping[str, Member]
    """Every node by name, in the same order everywhere. The operator is not one of them."""
    authority: bytes
    certificate: bytes
    private_key: bytes = field(repr=False)
    signing_seed: bytes = field(repr=False)

    @classmethod
    def load(cls, folder: Path) -> "Identity":
        listing = json.loads((folder / "members.json").read_bytes())
        return cls(
            name=listing["name"],
            members={entry["name"]: Member(**entry) for entry in listing["members"]},
            authority=(folder / "ca.pem").read_bytes(),
            certificate=(folder / "cert.pem").read_bytes(),
            private_key=(folder / "key.pem").read_bytes(),
            signing_seed=bytes.fromhex((folder / "signing.key").read_text()),
        )
