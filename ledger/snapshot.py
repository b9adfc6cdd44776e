"""The replicated state as bytes, and back.

Every attribute of a `State` is saved but for the few in `FIXED`, so a new attribute cannot be left out by mistake.
One that is not plain data raises `TypeError`.
"""

import json
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from edgeledger.ledger.errors import require
from edgeledger.ledger.genesis import ChainSettings
from edgeledger.ledger.state import State

FIXED = frozenset({"verifier", "genesis", "rule"})
"""The attributes that no block changes."""

_CHECKSUM_BYTES = 32
_SCALARS = frozenset({type(None), bool, int, float, str})
# JSON has only lists, so any other value becomes a list that starts with the name of its type.
_BUILDERS: dict[str, Callable[[list[Any]], object]] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "ChainSettings": ChainSettings._make,
    "dict": lambda items: dict(zip(items[: len(items) // 2], items[len(items) // 2 :], strict=True)),
    "bytes": lambda items: bytes.fromhex(items[0]),
}


def encode_state(state: State) -> bytes:
    """A checksum, and then JSON."""
    attributes = {name: _to_json(value) for name, value in vars(state).items() if name not in FIXED}
    body = json.dumps(attributes, separators=(",", ":"), check_circular=False).encode()
    return _checksum(state, body) + body


def decode_state(state: State, snapshot: bytes) -> dict[str, Any]:
    """The attributes that a snapshot holds for a state of this chain. Raises `Rejected` if it is of no use."""
    checksum, body = snapshot[:_CHECKSUM_BYTES], snapshot[_CHECKSUM_BYTES:]
    require(checksum == _checksum(state, body), "wrong checksum")
    attributes = json.loads(body)
    require(attributes.keys() == vars(state).keys() - FIXED, "saved by another version")
    return {name: _from_json(value) for name, value in attributes.items()}


def _checksum(state: State, body: bytes) -> bytes:
    return sha256(state.genesis.chain_id + body).digest()


def _to_json(value: Any) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind.__name__ not in _BUILDERS:
        raise TypeError(f"a snapshot cannot hold a {kind.__name__}")
    if kind is bytes:
        return ["bytes", value.hex()]
    items = [*value, *value.values()] if kind is dict else value
    return [kind.__name__, *[item if type(item) in _SCALARS else _to_json(item) for item in items]]


def _from_json(value: Any) -> Any:
    if type(value) is not list:
        return value
    return _BUILDERS[value[0]]([_from_json(item) if type(item) is list else item for item in value[1:]])
