"""Steps that read and write named files, as WfFormat and DAX both describe them."""

import reprlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from edgeledger.scenario import limits
from edgeledger.scenario.data.graphs.draft import Draft, check_size
from edgeledger.scenario.errors import BadInput, printable


class Job(NamedTuple):
    name: str
    runtime_s: float
    inputs: set[str]
    output_bytes: dict[str, float]


def amount(value: Any, what: str, step: str) -> float:
    """A runtime or a size."""
    if value is None:
        raise BadInput(f"step {printable(step)} has no {what}; give it one")
    try:
        number = float(value)
    except (ValueError, TypeError, OverflowError):
        number = -1
    if not 0 <= number <= limits.QUANTITY:
        raise BadInput(f"step {printable(step)}: its {what} is {reprlib.repr(value)}; it must be a number from 0 up")
    return number


def draft_of(jobs: Sequence[Job], edges: Collection[tuple[str, str]]) -> Draft:
    """An edge carries the files that its parent writes and its child reads."""
    check_size(len(jobs), len(edges))
    by_name = {job.name: job for job in jobs}
    bits = dict.fromkeys(edges, 0.0)
    for parent, child in edges:
        if parent in by_name and child in by_name:
            written = by_name[parent].output_bytes
            fewer, more = sorted((written.keys(), by_name[child].inputs), key=len)
            bits[parent, child] = 8 * sum(written[file] for file in fewer if file in more)
    return Draft([job.name for job in jobs], [job.runtime_s for job in jobs], bits)
