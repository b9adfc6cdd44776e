"""The task graphs of all classes in three flat tables, in which a step's parents and children are found at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.records import record
from edgeledger.scenario.schema.graph import TaskGraph
from edgeledger.scenario.schema.scenario import Scenario

GRAPH = record(
    ("cycles", "f8"),  # Of all its steps.
    ("first", "i8"),  # The row of its step 0 in the table of steps.
    ("steps", "i8"),  # 0 for a class without a graph.
    ("edges", "i8"),
    ("uploads", "i8"),  # Its steps that have no parent.
    ("results", "i8"),  # Its steps that have no child.
    ("heaviest", "i8"),  # The step whose server stands for the task's.
)
STEP = record(
    ("cycles", "f8"),
    ("input_bits", "f8"),  # From all its parents.
    ("first_output", "i8"),  # Its outputs are the rows of the table of edges from here on, in order of child.
    ("outputs", "i8"),
    ("first_input", "i8"),  # The same for its inputs, through the edges' `by_child`.
    ("inputs", "i8"),
)
EDGE = record(
    ("bits", "f8"),
    ("parent", "i8"),  # These two count from their graph's step 0.
    ("child", "i8"),
    ("by_child", "i8"),  # The edge that would be in this row, were the table in order of child.
)


class GraphTables(NamedTuple):
    """`steps` and `edges` end in a spare row, since a card takes no empty array."""

    classes: Any
    steps: Any
    edges: Any


def graph_tables(scenario: Scenario) -> GraphTables:
    graphs = scenario.workload.graphs
    classes = np.zeros(len(graphs), GRAPH)
    all_steps, all_edges, first_step, first_edge = [], [], 0, 0
    for task_class, graph in enumerate(graphs):
        if graph:
            steps, edges = _steps_and_edges(graph, first_edge)
            ends = (steps["inputs"] == 0).sum(), (steps["outputs"] == 0).sum()
            classes[task_class] = graph.cycles.sum(), first_step, len(steps), len(edges), *ends, graph.cycles.argmax()
            all_steps.append(steps)
            all_edges.append(edges)
            first_step, first_edge = first_step + len(steps), first_edge + len(edges)
    return GraphTables(classes, _joined(all_steps, STEP), _joined(all_edges, EDGE))


def step_rows(scenario: Scenario, task_class: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each step of tasks of these classes, in order: which task it is of, and its index in that task's graph."""
    counts = np.array([len(graph.names) if graph else 0 for graph in scenario.workload.graphs])[task_class]
    task = np.repeat(np.arange(len(counts)), counts)
    return task, np.arange(len(task)) - (counts.cumsum() - counts)[task]


def _steps_and_edges(graph: TaskGraph, first_edge: int) -> tuple[NDArray[Any], NDArray[Any]]:
    count = len(graph.names)
    steps, edges = np.zeros(count, STEP), np.zeros(len(graph.bits), EDGE)
    steps["cycles"], steps["input_bits"] = graph.cycles, np.bincount(graph.child, graph.bits, count)
    for name, ends in (("output", graph.parent), ("input", graph.child)):
        steps[f"{name}s"] = each = np.bincount(ends, minlength=count)
        steps[f"first_{name}"] = first_edge + each.cumsum() - each
    edges["bits"], edges["parent"], edges["child"] = graph.bits, graph.parent, graph.child
    edges["by_child"] = first_edge + np.argsort(graph.child, kind="stable")
    return steps, edges


def _joined(tables: list[NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.concatenate([*tables, np.zeros(1, dtype)], dtype=dtype)
