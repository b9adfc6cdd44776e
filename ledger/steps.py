"""Checks that the steps of a task's graph worked from their parents' committed results.

No block is refused over this, since a step's record may reach the chain before its parent's. An audit checks it.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from edgeledger.ledger.statements import Record, step_of


class Break(NamedTuple):
    """A step none of whose records follows from the chain's records of its parents."""

    height: int
    step: int
    parent: int
    parent_is_recorded: bool
    """Otherwise the parent's record may just not have been committed when the run ended."""

    def __str__(self) -> str:
        if self.parent_is_recorded:
            return f"has a step {self.step} whose input is not the committed result of step {self.parent}"
        return f"has a step {self.step} whose parent, step {self.parent}, is not on the chain"


def first_break(records: Iterable[tuple[int, Record]]) -> Break | None:
    """Given one task's records and their heights.

    A step that was done again has several records. One that follows from its parents' is enough, provided that those
    follow from theirs.
    """
    by_step: defaultdict[int, list[tuple[int, Record]]] = defaultdict(list)
    for height, record in records:
        by_step[step_of(record.assignment.part)].append((height, record))
    sound: defaultdict[int, set[bytes]] = defaultdict(set)
    for step in sorted(by_step):  # A parent's number is below its child's.
        for height, record in by_step[step]:
            inputs = zip(record.assignment.parents, record.input_digests, strict=True)
            if unsound := [parent.step for parent, digest in inputs if digest not in sound[parent.step]]:
                latest = Break(height, step, unsound[0], unsound[0] in by_step)
            else:
                sound[step].add(record.result_digest)
        if not sound[step]:
            return latest
    return None
