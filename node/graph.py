"""A class's graph as a cell reads it, a step at a time."""

from collections.abc import Iterable

from edgeledger.ledger.statements import Parent
from edgeledger.scenario.schema.graph import TaskGraph


class StepGraph:
    def __init__(self, graph: TaskGraph) -> None:
        self.cycles: list[float] = graph.cycles.tolist()
        self.children: list[dict[int, int]] = [{} for _ in self.cycles]
        """For each step, the bits that go to each of its children."""
        parents: list[list[Parent]] = [[] for _ in self.cycles]
        for parent, child, bits in zip(graph.parent.tolist(), graph.child.tolist(), graph.bits.tolist(), strict=True):
            self.children[parent][child] = int(bits)
            parents[child].append(Parent(parent, int(bits)))
        self.parents = list(map(tuple, parents))
        self._input_bits = [sum(parent.bits for parent in each) for each in parents]

    def bits(self, step: int, task_bits: float) -> float:
        """What a step works on: its parents' outputs or, with no parents, a payload of the task's size."""
        return self._input_bits[step] if self.parents[step] else task_bits

    def with_descendants(self, steps: Iterable[int]) -> list[int]:
        found = set(steps)
        for step, children in enumerate(self.children):  # A parent comes before its children.
            if step in found:
                found.update(children)
        return sorted(found)
