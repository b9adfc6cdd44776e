"""What a cell works out from the steps of one task: which must be done again, and what it tells the operator."""

from collections.abc import Iterator

from edgeledger.ledger.statements import REPLACEMENT
from edgeledger.model.system import LOCAL
from edgeledger.node.task import Part, Task
from edgeledger.proto import testbed_pb2 as pb


def stale_steps(part: Part) -> list[int]:
    """Of a step that has just got its result and its children, those that worked from another result than a parent's.

    Either may have its result first. They differ after a forged result is replaced, or if a server has signed two.
    """
    task, stale = part.task, []
    assert task.graph
    for step in (part.first_index, *task.graph.children[part.first_index]):
        child = task.parts[step]
        inputs = zip(child.parents, child.input_digests, strict=True) if child.result else ()
        if any(task.parts[parent.step].result not in (b"", used) for parent, used in inputs):
            stale.append(step)
    return stale


def replace_steps(parts: list[Part]) -> None:
    """Give their places to new parts, whose records the chain will take beside any that it has of these."""
    for old in parts:
        new = Part(old.task, old.index + REPLACEMENT, old.bits, old.cycles, old.route, old.attempt)
        new.redone, new.sendings = True, old.sendings
        old.task.parts[old.first_index] = new


def last_finished(task: Task) -> Part:
    return max(
        task.parts, key=lambda part: part.answered.done.finished_s if part.answered and part.answered.done else 0
    )


def step_rows(task: Task) -> Iterator[pb.StepRow]:
    for part in task.parts:
        times_s = []
        if part.answered and (done := part.answered.done):
            times_s = [done.arrived_s, done.started_s, done.finished_s] if part.result else [done.arrived_s]
        yield pb.StepRow(
            server=part.route.server,
            local=part.route.server == LOCAL,
            times_s=times_s,
            final_s=part.final_s if part.final else None,
            block=part.block,
            attempts=part.sendings,
        )
