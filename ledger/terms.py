"""The ledger's arithmetic, as plain functions of numbers. Replicas call these, and the twin compiles them."""

MAX_BACKOFF = 16
HEIGHTS_KEPT = 8
"""A replica keeps messages for this many heights ahead of its own. Further behind, it fetches the blocks."""


def quorum(voters: int) -> int:
    """ceil(2k/3). The usual 2f+1 lets two quorums miss each other unless k is exactly 3f+1."""
    return (2 * voters + 2) // 3


def tolerated(voters: int) -> int:
    """How many of these may be Byzantine."""
    return (voters - 1) // 3


def first_timeout_s(slack_s: float, crossing_s: float, delay_s: float) -> float:
    """The time that a proposer has in view 0, given how long its block may take to cross a link."""
    return slack_s + crossing_s + 4 * delay_s


def backoff(view: int) -> int:
    """How many first timeouts a view lasts."""
    return min(1 << min(view, MAX_BACKOFF), MAX_BACKOFF)


def unpadded_bits(header_bits: int, record_bits: int, record_ratio_ppm: int, records: int, offloaded_bits: int) -> int:
    """A block's size without padding: paper A, Eq 1, where there is a record ratio, and otherwise by its records."""
    if record_ratio_ppm:
        return header_bits + offloaded_bits * record_ratio_ppm // 1_000_000
    return header_bits + records * record_bits
