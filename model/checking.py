"""How a cell has a result checked: one server after another is asked, until enough of them agree.

It also has the pace at which a convicted cheat's results are redone.
Live cells call these functions, and the twin compiles them.
"""

CHECK_WAIT_S = 5.0
"""How long a cell waits for a verdict, from the end of the check's upload, before it asks another server."""
CHECK_RETRY_S = 1.0
"""How long it waits when it can reach nobody to ask, and before it repeats a trial that was lost or rejected."""
CHECK_SILENCES = 3
"""After this many such waits in one case, it stops asking."""

ASK_ANOTHER, CLEAR, CHARGE, TRY_AGAIN, DROP = range(5)


def next_step(passes: int, mismatches: int, matching: int, needed: int, can_ask: bool) -> int:
    """What a cell does with a case, given the verdicts so far.

    `matching` is the most mismatches that name one and the same result. Among `needed` servers at least one is honest,
    and the server that gave the result counts as one who stands by it.

    - `CLEAR`: the result passes.
    - `CHARGE`: the mismatches go on the chain as a conviction.
    - `TRY_AGAIN`: too few servers can be asked to settle it, so an accuser computes the part as a trial.
    - `DROP`: nothing was learnt.
    """
    if matching >= needed:
        return CHARGE
    if passes and (not mismatches or passes + 1 >= needed):
        return CLEAR
    if can_ask:
        return ASK_ANOTHER
    return TRY_AGAIN if mismatches > passes else DROP


REDO_WINDOW = 2
"""How many of a convict's results a cell has redone at a time, so that its new tasks still find radio and CPU."""


def may_redo(under_way: int, draining: bool) -> bool:
    """Whether a cell starts on another of a convict's tasks, with that many parts being redone and not yet final.

    It asks at each slot's start and after each block, for the newest task first, which is the likeliest to be forged.
    In the drain there are no new tasks to hold up, and little time, so all that is left goes at once.
    """
    return draining or under_way < REDO_WINDOW


def redo_merit(rate_bps: float, under_way_there: int) -> float:
    """A task is redone at the usable server for which this is highest, which spreads the work by the links' rates."""
    return rate_bps / (under_way_there + 1)
