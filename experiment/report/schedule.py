"""The chart of one task's schedule: when and where each of its steps ran."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from numpy.typing import NDArray

from edgeledger.experiment.report.canvas import COLOURS, GREY, Chart, canvas, legend, name_rows, short
from edgeledger.model.episode import Columns, Episode
from edgeledger.scenario.schema.graph import TaskGraph
from edgeledger.scenario.schema.scenario import Scenario

_MOST_CLASSES, _MOST_LABELS, _MOST_EDGES, _MOST_SHAPES = 4, 14, 400, 1000
_LETTERS_ACROSS = 80
"""How many letters of a step's name would fill the time axis."""


def schedule_charts(scenario: Scenario, episode: Episode) -> Iterator[Chart]:
    """For each class with a graph, the task with the median latency among those that became final."""
    if not episode.steps:
        return
    tasks, graphs = episode.tasks, [(place, graph) for place, graph in enumerate(scenario.workload.graphs) if graph]
    for task_class, graph in graphs[:_MOST_CLASSES]:
        final = np.flatnonzero((tasks["class"] == task_class) & np.isfinite(tasks["latency_s"]))
        if len(final):
            task = final[np.argsort(tasks["latency_s"][final], kind="stable")[len(final) // 2]]
            rows = episode.steps["task_id"] == tasks["task_id"][task]
            steps = {name: column[rows] for name, column in episode.steps.items()}
            figure, [axes] = canvas(left_in=1.0)
            _plot_schedule(axes, scenario, graph, steps, tasks["created_s"][task])
            caption = (
                f"Task {tasks['task_id'][task]}, whose latency is the median of its class's final tasks. Steps that "
                "ran at once on a CPU have a row each. The critical path follows each step's last parent to finish."
            )
            title = f"Schedule: {scenario.workload.classes[task_class].name}"
            yield Chart(f"schedule-{task_class + 1}", title, caption, figure)


def _plot_schedule(axes: Axes, scenario: Scenario, graph: TaskGraph, steps: Columns, created_s: float) -> None:
    start_s, end_s, final_s = (steps[name] - created_s for name in ("started_s", "finished_s", "final_s"))
    cpu = np.where(steps["local"], len(scenario.servers) + steps["cell"], steps["server"])
    lane, lane_cpus = _lanes(cpu, start_s, end_s)
    critical, span_s, many = _critical_path(graph, end_s), 1.03 * final_s.max(), len(cpu) > _MOST_SHAPES

    handles: dict[str, Any] = {}
    corners = np.stack([[start_s, lane - 0.3], [end_s, lane - 0.3], [end_s, lane + 0.3], [start_s, lane + 0.3]])
    for label, chosen, colour in (("critical path", critical, COLOURS[1]), ("other steps", ~critical, COLOURS[4])):
        if chosen.any():
            boxes: Any = corners.transpose(2, 0, 1)[chosen]
            bars = PolyCollection(boxes, facecolors=colour, edgecolors="white", linewidths=0 if many else 0.4)
            bars.set(rasterized=many, zorder=2)
            handles[label] = axes.add_collection(bars)
    crossing = np.flatnonzero(cpu[graph.parent] != cpu[graph.child])
    if 0 < len(crossing) <= _MOST_EDGES:
        parent, child = graph.parent[crossing], graph.child[crossing]
        ways: Any = np.stack([[end_s[parent], lane[parent]], [start_s[child], lane[child]]]).transpose(2, 0, 1)
        handles["output"] = axes.add_collection(LineCollection(ways, colors=GREY, linewidths=0.5, zorder=1))
    handles["task final"] = axes.axvline(final_s.max(), color="#333333", linestyle="--", linewidth=1)

    letters = ((end_s - start_s) / span_s * _LETTERS_ACROSS).astype(int)
    for step in np.flatnonzero(letters >= 4) if len(lane_cpus) <= _MOST_LABELS else ():
        name = short(graph.names[step], letters[step])
        axes.text((start_s[step] + end_s[step]) / 2, lane[step], name, ha="center", va="center", fontsize=6.5)
    names = [*(server.name for server in scenario.servers), *scenario.cell_nodes]
    name_rows(axes, [short(names[each], 12) for each in lane_cpus], every=-(-len(lane_cpus) // _MOST_LABELS))
    axes.set(xlabel="Time since the task arose (s)", xlim=(0, span_s))
    legend(axes, handles)


def _lanes(cpu: NDArray[Any], start_s: NDArray[Any], end_s: NDArray[Any]) -> tuple[NDArray[np.int64], list[int]]:
    """Each step's row of the chart, and each row's CPU. A step takes the first of its CPU's rows that is free."""
    lane, lane_cpus = np.zeros(len(cpu), np.int64), list[int]()
    for each in np.unique(cpu):
        own = np.flatnonzero(cpu == each)
        free_s, used = np.full(len(own), -np.inf), 0
        for step in own[np.argsort(start_s[own])]:
            row = int(np.argmax(free_s[: used + 1] <= start_s[step] + 1e-6))
            lane[step], free_s[row], used = len(lane_cpus) + row, end_s[step], max(used, row + 1)
        lane_cpus += [each] * used
    return lane, lane_cpus


def _critical_path(graph: TaskGraph, end_s: NDArray[Any]) -> NDArray[np.bool_]:
    last_parent = np.full(len(end_s), -1)
    for edge in np.argsort(end_s[graph.parent]):
        last_parent[graph.child[edge]] = graph.parent[edge]
    on_path, step = np.zeros(len(end_s), bool), end_s.argmax()
    while step >= 0:
        on_path[step], step = True, last_parent[step]
    return on_path
