"""The chart of one task's schedule: when and where each of its steps ran."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from numpy.typing import NDArray

from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.report.lettering import NOTE_SIZE, text_width
from edgeledger.experiment.report.sheet import MOST_ROWS, Sheet
from edgeledger.experiment.report.style import COLOURS, DARK, GREY
from edgeledger.model.episode import Columns, Episode
from edgeledger.scenario.schema.graph import TaskGraph
from edgeledger.scenario.schema.scenario import Scenario

_MOST_EDGES, _MOST_SHAPES = 400, 1000
_LEAST_AXIS_LENGTH = 170.0
"""In points. A step is named if that fits into its bar."""


def schedule_charts(scenario: Scenario, episode: Episode) -> Iterator[Chart]:
    """For each class with a graph, the task with the median latency among those that became final."""
    if not episode.steps:
        return
    tasks, graphs = episode.tasks, [(place, graph) for place, graph in enumerate(scenario.workload.graphs) if graph]
    for task_class, graph in graphs:
        final = np.flatnonzero((tasks["class"] == task_class) & np.isfinite(tasks["latency_s"]))
        if len(final):
            task = final[np.argsort(tasks["latency_s"][final], kind="stable")[len(final) // 2]]
            rows = episode.steps["task_id"] == tasks["task_id"][task]
            steps = {name: column[rows] for name, column in episode.steps.items()}
            sheet = _schedule(scenario, graph, steps, tasks["created_s"][task])
            caption = (
                f"Task {tasks['task_id'][task]}, whose latency is the median of its class's final tasks. Steps that "
                "ran at once on a CPU have a row each. The critical path follows each step's last parent to finish."
            )
            title = f"Schedule: {scenario.workload.classes[task_class].name}"
            yield Chart(f"schedule-{task_class + 1}", title, caption, sheet)


def _schedule(scenario: Scenario, graph: TaskGraph, steps: Columns, created_s: float) -> Sheet:
    start_s, end_s, final_s = (steps[name] - created_s for name in ("started_s", "finished_s", "final_s"))
    cpu = np.where(steps["local"], len(scenario.servers) + steps["cell"], steps["server"])
    lane, lane_cpus = _lanes(cpu, start_s, end_s)
    critical, span_s, many = _critical_path(graph, end_s), 1.03 * final_s.max(), len(cpu) > _MOST_SHAPES

    sheet = Sheet()
    [axes], handles = sheet.panels, sheet.key
    corners = np.stack([[start_s, lane - 0.3], [end_s, lane - 0.3], [end_s, lane + 0.3], [start_s, lane + 0.3]])
    for label, chosen, colour in (("critical path", critical, COLOURS[1]), ("other steps", ~critical, "#cfe8f7")):
        if chosen.any():
            boxes: Any = corners.transpose(2, 0, 1)[chosen]
            bars = PolyCollection(boxes, facecolors=colour, edgecolors=GREY, linewidths=0 if many else 0.3)
            bars.set(rasterized=many, zorder=2)
            handles[label] = axes.add_collection(bars)
    crossing = np.flatnonzero(cpu[graph.parent] != cpu[graph.child])
    if 0 < len(crossing) <= _MOST_EDGES:
        parent, child = graph.parent[crossing], graph.child[crossing]
        ways: Any = np.stack([[end_s[parent], lane[parent]], [start_s[child], lane[child]]]).transpose(2, 0, 1)
        handles["output"] = axes.add_collection(LineCollection(ways, colors=GREY, linewidths=0.5, zorder=1))
    handles["task final"] = axes.axvline(final_s.max(), color=DARK, linestyle="--", linewidth=1)

    room = (end_s - start_s) / span_s * _LEAST_AXIS_LENGTH
    for step, name in enumerate(graph.names) if len(lane_cpus) <= MOST_ROWS else ():
        if text_width(name, NOTE_SIZE) <= room[step]:
            axes.text((start_s[step] + end_s[step]) / 2, lane[step], name, ha="center", va="center", size=NOTE_SIZE)
    names = [*(server.name for server in scenario.servers), *scenario.cell_nodes]
    axes.name_rows([names[each] for each in lane_cpus], 15)
    axes.set(xlabel="Time since the task arose (s)", xlim=(0, span_s))
    return sheet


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
