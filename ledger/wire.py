"""Parsing, and the limits on everything that a peer can send."""

from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from edgeledger.ledger.errors import Rejected

FORMAT = 2
"""Of the ledgers that this version writes."""
READABLE_FORMATS = (1, 2)

MAX_DIGEST_BYTES = 64
MAX_STATEMENT_BYTES = 512
MAX_CHANGE_BYTES = 32 << 10
MAX_HEADER_BYTES = 256 << 10
MAX_TRANSACTION_BYTES = 512 << 10
MAX_BLOCK_BYTES = 2 << 20
MAX_BLOCK_TRANSACTIONS = 20_000
# Room for a full block, its header and its justification.
MAX_MESSAGE_BYTES = 3 << 20
MAX_EDGE_SERVERS = 256
MAX_PATH_STEPS = 8
MAX_TALLIES = 256
"""In one report of evidence."""

M = TypeVar("M", bound=Message)


def parse(form: type[M], data: bytes, limit_bytes: int = MAX_MESSAGE_BYTES) -> M:
    """Decode untrusted bytes."""
    if len(data) > limit_bytes:
        raise Rejected("oversized")
    try:
        return form.FromString(data)
    except DecodeError:
        raise Rejected("malformed") from None
