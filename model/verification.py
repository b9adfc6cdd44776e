"""What checking a block costs a validator, on every engine."""

from typing import Any


def verification_cycles(records: Any, validators: int, signature: float, mac: float, proposing: bool) -> Any:
    """Paper B, Eq 8 for the proposer and Eq 9 for the others, from the cycles of one signature and one MAC."""
    return records * signature + ((2 if proposing else 1) * records + 4 * (validators - 1)) * mac
