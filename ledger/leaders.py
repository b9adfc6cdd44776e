"""Who leads: the rule's order, with those last who have missed their turn or have had too many."""

from collections.abc import Collection, Mapping, Sequence

from edgeledger.ledger.terms import absence_heights, is_streak, leader_rank, streak_heights

Absences = Mapping[str, tuple[int, int]]
"""For each server that missed its last turn: how many it has missed in a row, and the last height of its absence."""


def note_turns(absences: Absences, leaders: Sequence[str], height: int, view: int) -> Absences:
    """The absences after a block that was first proposed in this view. The leaders of earlier views made none."""
    proposer = leaders[view % len(leaders)]
    noted = dict(absences)
    for node in leaders[:view]:
        misses = absences[node][0] + 1 if node in absences else 1
        noted[node] = misses, height + absence_heights(misses)
    noted.pop(proposer, None)
    return noted


def order_leaders(
    by_rule: Sequence[str], height: int, absences: Absences, last_led: Mapping[str, int], convicted: Collection[str]
) -> tuple[str, ...]:
    """Who leads each view of the block after `height`."""
    recent = [node for node, led in last_led.items() if led > height - streak_heights(len(by_rule))]
    on_streak = recent if is_streak(height, len(recent), len(by_rule)) else ()
    absent = [node for node, (_, until) in absences.items() if height < until]
    return tuple(sorted(by_rule, key=lambda node: leader_rank(node in convicted, node in on_streak, node in absent)))
