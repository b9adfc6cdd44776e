"""The ledger's arithmetic, as plain functions of numbers. Replicas call these, and the twin compiles them."""

MAX_BACKOFF = 16
HEIGHTS_KEPT = 8
"""A replica keeps messages for this many heights ahead of its own. Further behind, it fetches the blocks."""
PBFT_HOPS, HOTSTUFF_HOPS = 4, 6
"""The link delays that a timeout allows for: those from a proposal to its decision, and one for a late start."""
MAX_MISSES = 6
"""Further missed turns do not make an absence longer."""


def quorum(voters: int) -> int:
    """ceil(2k/3). The usual 2f+1 lets two quorums miss each other unless k is exactly 3f+1."""
    return (2 * voters + 2) // 3


def tolerated(voters: int) -> int:
    """How many of these may be Byzantine."""
    return (voters - 1) // 3


def accusers_needed(servers: int) -> int:
    """To convict one of this many servers in good standing: more than may be faulty, and never just one."""
    return max(2, tolerated(servers) + 1)


def unpadded_bits(header_bits: int, record_bits: int, record_ratio_ppm: int, records: int, offloaded_bits: int) -> int:
    """A block's size without padding: paper A, Eq 1, where there is a record ratio, and otherwise by its records."""
    if record_ratio_ppm:
        return header_bits + offloaded_bits * record_ratio_ppm // 1_000_000
    return header_bits + records * record_bits


# ---- Waiting


def first_timeout_s(slack_s: float, crossing_s: float, delay_s: float, hops: int = PBFT_HOPS) -> float:
    """The time that a leader has in view 0, given how long its block may take to cross a link."""
    return slack_s + crossing_s + hops * delay_s


def backoff(view: int) -> int:
    """How many first timeouts a view lasts."""
    return min(1 << min(view, MAX_BACKOFF), MAX_BACKOFF)


def resend_wait_s(slack_s: float, delay_s: float) -> float:
    """How long a replica waits for a message that is due before it takes it for lost."""
    return slack_s / 4 + 2 * delay_s


def retry_wait_s(slack_s: float, delay_s: float) -> float:
    """How long it waits between further tries, once it has taken one message for lost."""
    return slack_s / 16 + 2 * delay_s


def ready_wait_s(slack_s: float, delay_s: float) -> float:
    """How long a change of validators waits for their ready statements before a block takes it without them."""
    return slack_s / 8 + 2 * delay_s


# ---- Who leads


def absence_heights(misses: int) -> int:
    """For how many heights a validator leads last after missing this many turns in a row: 1, 4, 16 ... 1024."""
    return 1 << 2 * (min(misses, MAX_MISSES) - 1)


def streak_heights(voters: int) -> int:
    """How many blocks in a row may be led by so few servers that all of them could be faulty."""
    return 4 * (tolerated(voters) + 1)


def is_streak(height: int, recent_leaders: int, voters: int) -> bool:
    """Whether those who led the `streak_heights` blocks up to this height must now let another lead."""
    return height >= streak_heights(voters) and recent_leaders <= tolerated(voters)


def leader_rank(convicted: bool, on_streak: bool, absent: bool) -> int:
    """Validators lead by rising rank, and within one rank in the order that the rule gives."""
    return 3 if convicted else 2 if on_streak else 1 if absent else 0


# ---- The bound on finality, which docs/ledger.md derives


def finality_blocks(voters: int, senders: int) -> int:
    """A transaction that is first in its sender's lane at every honest validator is in one of this many next blocks."""
    honest_blocks = voters * (senders - 1) + 1
    return 1 + honest_blocks * (streak_heights(voters) + 1)


def longest_height_s(voters: int, interval_s: float, timeout_s: float) -> float:
    """The longest that one block takes on a timely network, while work waits."""
    timeouts = 2
    for view in range(tolerated(voters) + 2):
        timeouts += backoff(view)
    return interval_s + timeouts * timeout_s
