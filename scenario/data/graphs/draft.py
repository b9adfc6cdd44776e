"""A graph as its source gives it, and how that becomes checked arrays in topological order."""

import heapq
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario import limits
from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.schema.keys import nearest
from edgeledger.scenario.schema.sources import Table
from edgeledger.scenario.schema.units import CYCLES

_CYCLE_SHOWN = 8


class Draft(NamedTuple):
    names: list[str]
    work: list[float]
    """Each step's: seconds from a file, and otherwise cycles."""
    edges: dict[tuple[str, str], float]
    """The bits from each parent to each of its children."""


def table_of(draft: Draft, cycles_per_work: float, data_scale: float) -> Table:
    """Raises `BadInput` with no more than the cause, for the caller to say where the graph came from."""
    _check_steps(draft)
    order = _topological_order(draft)
    place = {draft.names[step]: index for index, step in enumerate(order)}
    cycles = np.maximum((np.array(draft.work)[order] * cycles_per_work).round(), 1)
    if not cycles.sum() <= limits.TASK_CYCLES:
        raise BadInput(f"the limit for all its steps together is {CYCLES.format(limits.TASK_CYCLES)}")
    edges = sorted((place[parent], place[child], bits) for (parent, child), bits in draft.edges.items())
    parent, child, bits = np.array(edges, np.float64).reshape(-1, 3).T
    bits, names = (bits * data_scale).round(), tuple(place)
    _check_inputs(names, child.astype(np.int64), bits, data_scale)
    columns = {"cycles": cycles, "parent": parent, "child": child, "bits": bits}
    return Table.of_arrays(columns, ids=names, means={"total_cycles": float(cycles.sum())})


def check_size(steps: int, edges: int) -> None:
    if steps > limits.STEPS or edges > limits.EDGES:
        raise BadInput(f"the limit for a graph is {limits.STEPS:,} steps and {limits.EDGES:,} edges; cut it down")


def _check_steps(draft: Draft) -> None:
    if not draft.names:
        raise BadInput("it has no steps")
    check_size(len(draft.names), len(draft.edges))
    known = Counter(draft.names)
    for name, times in known.items():
        if times > 1:
            raise BadInput(f"{times} steps are called {printable(name)}; give each its own name")
    for parent, child in draft.edges:
        for missing in (name for name in (parent, child) if name not in known):
            edge = f"{printable(child)} comes after {printable(parent)}"
            raise BadInput(f"{edge}, but there is no step {printable(missing)}; {nearest(missing, known)}")


def _check_inputs(names: tuple[str, ...], child: NDArray[np.int64], bits: NDArray[np.float64], scale: float) -> None:
    """One message names a step's parents, and one carries all its inputs when it is checked."""
    parents, input_bits = np.bincount(child, minlength=1), np.bincount(child, bits, minlength=1)
    if parents.max() > limits.PARENTS:
        step = printable(names[parents.argmax()])
        raise BadInput(f"{step} comes after {parents.max():,} steps, and the limit is {limits.PARENTS:,}")
    if (most := input_bits.max()) > limits.PAYLOAD_BITS:
        problem = f"{printable(names[input_bits.argmax()])} takes {most / 8e6:,.0f} MB of inputs"
        fix = f"set `data_scale: {0.95 * scale * limits.PAYLOAD_BITS / most:.2g}` or less"
        raise BadInput(f"{problem}, and the limit is {limits.PAYLOAD_BITS / 8e6:.0f} MB; {fix}")


def _topological_order(draft: Draft) -> list[int]:
    """Of the steps that may come next, the one that the source gives first, so that a sorted source keeps its order."""
    index = {name: step for step, name in enumerate(draft.names)}
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(index.values(), ()))
    for parent, child in draft.edges:
        sorter.add(index[child], index[parent])
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = [printable(draft.names[step]) for step in error.args[1]]
        shown = cycle if len(cycle) <= _CYCLE_SHOWN else [*cycle[: _CYCLE_SHOWN - 2], "...", cycle[-1]]
        raise BadInput(f"its steps form a cycle, {' -> '.join(shown)}; remove one of these edges") from None
    order: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        for step in sorter.get_ready():
            heapq.heappush(ready, step)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return order
