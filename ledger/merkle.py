"""Merkle trees, shaped and hashed as in RFC 6962."""

from collections.abc import Sequence
from hashlib import sha256

# A sibling's hash, and whether it stands on the left.
Step = tuple[bytes, bool]


def leaf_hash(data: bytes) -> bytes:
    hasher = sha256(b"\0")
    hasher.update(data)
    return hasher.digest()


def _join(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def _level_above(level: Sequence[bytes]) -> list[bytes]:
    # An odd hash moves up alone: pairing it with itself would give two lists one root.
    odd = level[len(level) & ~1 :]
    return [*map(_join, level[::2], level[1::2]), *odd]


def root(leaves: Sequence[bytes]) -> bytes:
    while len(leaves) > 1:
        leaves = _level_above(leaves)
    return leaves[0] if leaves else sha256().digest()


def path(leaves: Sequence[bytes], index: int) -> list[Step]:
    """The way from one leaf up to the root."""
    steps = []
    while len(leaves) > 1:
        if (sibling := index ^ 1) < len(leaves):
            steps.append((leaves[sibling], sibling < index))
        leaves, index = _level_above(leaves), index // 2
    return steps


def climb(leaf: bytes, steps: Sequence[Step]) -> bytes:
    """The root that a path leads to."""
    for sibling, on_left in steps:
        leaf = _join(sibling, leaf) if on_left else _join(leaf, sibling)
    return leaf
