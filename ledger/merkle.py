"""Merkle trees, shaped and hashed as in RFC 6962."""

from collections.abc import Sequence
from hashlib import sha256

# A sibling's hash, and whether it stands on the left.
Step = tuple[bytes, bool]
STEP_BYTES = 33
"""Of a packed step."""


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\0" + data).digest()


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


def paths(leaves: Sequence[bytes], indices: Sequence[int]) -> list[list[Step]]:
    """The way from each of these leaves up to the root."""
    ways: list[list[Step]] = [[] for _ in indices]
    while len(leaves) > 1:
        for steps, index in zip(ways, indices, strict=True):
            if (sibling := index ^ 1) < len(leaves):
                steps.append((leaves[sibling], sibling < index))
        leaves, indices = _level_above(leaves), [index // 2 for index in indices]
    return ways


def pack(steps: Sequence[Step]) -> bytes:
    return b"".join(b"%c%b" % (on_left, sibling) for sibling, on_left in steps)


def climb_packed(leaf: bytes, packed: bytes) -> bytes:
    """As `climb`. Every validator does this for every order, so the steps are not unpacked first."""
    for at in range(0, len(packed), STEP_BYTES):
        sibling = packed[at + 1 : at + STEP_BYTES]
        leaf = _join(sibling, leaf) if packed[at] else _join(leaf, sibling)
    return leaf


def climb(leaf: bytes, steps: Sequence[Step]) -> bytes:
    """The root that a path leads to."""
    for sibling, on_left in steps:
        leaf = _join(sibling, leaf) if on_left else _join(leaf, sibling)
    return leaf
