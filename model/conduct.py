"""What an adversary does with each task. Nodes call these functions and the twin compiles them, so both strike alike.

A server's conduct towards an order or a check is settled at the moment when that arrives.
"""

from typing import Any

from edgeledger.model.records import record

KINDS = ("cheat", "flaky", "accuse", "lie", "collude", "silent", "equivocate", "invalid")
CHEAT, FLAKY, ACCUSE, LIE, COLLUDE, SILENT, EQUIVOCATE, INVALID = range(len(KINDS))
"""The last three are the behaviours of a Byzantine validator."""
NO_ONE = -1
CLAIMED_SPEED = 2.0
"""A liar reports this multiple of its speed, and an empty queue."""

RECOMPUTES, VOUCHES, GUESSES = -1, -2, -3
"""A checker works the result out, confirms it whatever it is, or disputes it with a digest that no one else has."""

MISCONDUCT = record(  # One server misbehaves in one way for a while.
    ("start_s", "f8"),
    ("end_s", "f8"),
    ("share", "f8"),  # Of the tasks.
    ("kind", "i4"),
    ("server", "i4"),
    ("ring", "i4"),  # For COLLUDE, the first of the servers that are in league.
    ("listed", "i4"),  # The row of `listed` that marks its tasks, in place of a share; or NO_ONE.
)
_LOW_BITS = 0xFFFFFFFF


def stir(mixed: int, value: int) -> int:
    """32 bits that depend on every bit of both. No product passes 63 bits, so Python and kernels agree."""
    mixed = (mixed ^ value) & _LOW_BITS
    mixed = ((mixed ^ (mixed >> 16)) * 0x21F0AAAD) & _LOW_BITS
    mixed = ((mixed ^ (mixed >> 15)) * 0x735A2D97) & _LOW_BITS
    return mixed ^ (mixed >> 15)


def chance(salt: int, purpose: int, server: int, task: int, part: int) -> float:
    """A number from 0 up to 1, which is the same whenever it is asked for."""
    return stir(stir(stir(stir(int(salt), int(purpose)), int(server)), int(task)), int(part)) / (_LOW_BITS + 1)


def in_force(misconducts: Any, kind: int, server: int, now_s: float) -> int:
    """The first of the server's misconducts of this kind that holds now, or NO_ONE."""
    for index in range(len(misconducts)):
        each = misconducts[index]
        if each.server == server and each.kind == kind and each.start_s <= now_s < each.end_s:
            return index
    return NO_ONE


def ring_of(misconducts: Any, server: int, now_s: float) -> int:
    """The first of the servers that this one is in league with, or NO_ONE."""
    index = in_force(misconducts, COLLUDE, server, now_s)
    return NO_ONE if index == NO_ONE else int(misconducts[index].ring)


def strikes(
    misconducts: Any, listed: Any, salt: int, kind: int, server: int, task: int, part: int, now_s: float
) -> bool:
    """Whether the server forges, drops or disputes this part. Colluders pick the same parts."""
    for index in range(len(misconducts)):
        each = misconducts[index]
        if each.server == server and each.kind == kind and each.start_s <= now_s < each.end_s:
            if each.listed != NO_ONE:
                if task < listed.shape[1] and listed[each.listed, task]:
                    return True
            else:
                ring = ring_of(misconducts, server, now_s)
                if chance(salt, kind, server if ring == NO_ONE else ring, task, part) < each.share:
                    return True
    return False


def forgery(misconducts: Any, listed: Any, salt: int, server: int, task: int, part: int, now_s: float) -> int:
    """Whose made-up result the server returns: its own, or its ring's. NO_ONE if it returns the true one."""
    if not strikes(misconducts, listed, salt, CHEAT, server, task, part, now_s):
        return NO_ONE
    ring = ring_of(misconducts, server, now_s)
    return server if ring == NO_ONE else ring


def testimony(
    misconducts: Any, listed: Any, salt: int, checker: int, producer: int, task: int, part: int, now_s: float
) -> int:
    """RECOMPUTES, VOUCHES or GUESSES; or the ring whose made-up result the checker claims to have computed."""
    ring = ring_of(misconducts, checker, now_s)
    if ring != NO_ONE and ring == ring_of(misconducts, producer, now_s):
        return VOUCHES
    if strikes(misconducts, listed, salt, ACCUSE, checker, task, part, now_s):
        return GUESSES if ring == NO_ONE else ring
    return RECOMPUTES
