"""The charts of a run's tasks: how long they took, how they ended and where they waited."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.report.plots import plot_layers, spread_indices, stage_charts, thin, thinned
from edgeledger.experiment.report.sheet import Panel, Sheet
from edgeledger.experiment.report.style import COLOURS, DARK, RED, TWIN, curve_style
from edgeledger.experiment.report.timeline import PlayedRun
from edgeledger.experiment.results.sample import Sample
from edgeledger.scenario.world import ON_TIME, OUTCOMES

_MOST_NAMED_QUEUES = 7
_OUTCOME_FILLS = (
    {"facecolor": "#b5dcf3"},
    {"facecolor": COLOURS[1], "hatch": "/////", "edgecolor": DARK},
    {"facecolor": RED},
    {"facecolor": DARK},
)


def task_charts(run: PlayedRun) -> Iterator[Chart]:
    yield _latency(run)
    yield from stage_charts([(name, list(figures["stages_s"].values())) for name, figures in run.compared])
    yield _throughput(run)
    yield _queues(run)


def _latency(run: PlayedRun) -> Chart:
    sheet = Sheet()
    [panel] = sheet.panels
    sheet.key[run.summary["engine"]] = _plot_latency(panel, Sample(run.episode, run.scenario), {"color": COLOURS[0]})
    if run.twin:
        sheet.key["twin"] = _plot_latency(panel, Sample(run.twin, run.scenario), TWIN)
    for index, each in enumerate(run.scenario.workload.classes if "class" in run.episode.tasks else ()):
        sample = Sample(run.episode, run.scenario, index)
        sheet.key[f"class {each.name}"] = _plot_latency(panel, sample, curve_style(1 + index))
    panel.set(xlabel="Latency (s)", ylabel="Offered tasks that are final (%)", xlim=0, ylim=(0, 102))
    return Chart("latency", "Latency", "The curve stops short of 100% by the tasks rejected or failed.", sheet)


def _plot_latency(panel: Panel, sample: Sample, style: dict[str, Any]) -> Any:
    latency_s = sample.episode.tasks["latency_s"][sample.final]
    latency_s.sort()
    ranks = spread_indices(len(latency_s))
    style = style if len(ranks) > 1 else style | {"markevery": None}
    return panel.step(latency_s[ranks], 100 * (ranks + 1) / sample.counted.sum(), where="post", **style)[0]


def _throughput(run: PlayedRun) -> Chart:
    sheet, tasks = run.timeline(), run.episode.tasks
    [panel] = sheet.panels
    rates = [run.rate(tasks["created_s"][tasks["outcome"] == index]) for index in range(len(OUTCOMES))]
    areas = plot_layers(panel, run.edges_s, rates, _OUTCOME_FILLS)
    sheet.key = {name.replace("_", " "): area for name, area in zip(OUTCOMES, areas, strict=True)}
    if run.twin:
        on_time = run.rate(run.twin.tasks["created_s"][run.twin.tasks["outcome"] == ON_TIME])
        [sheet.key["twin, on time"]] = panel.step(run.edges_s, [on_time[0], *on_time], **TWIN)
    panel.set(ylabel="Tasks a second", ylim=(0, 1.2 * np.sum(rates, axis=0).max() or 1))
    return Chart("throughput", "Throughput", "Tasks by when they were created, and how they ended.", sheet)


def _queues(run: PlayedRun) -> Chart:
    sheet, names = run.timeline(), run.servers
    [panel], times_s = sheet.panels, thin(run.times_s + run.scenario.slot)
    queues = thin(run.episode.slots["queue_tasks"])
    busiest_first = np.argsort(-queues.sum(axis=0), kind="stable")
    for index, server in enumerate(np.sort(busiest_first[:_MOST_NAMED_QUEUES])):
        [sheet.key[names[server]]] = panel.plot(times_s, queues[:, server], **curve_style(index), linewidth=0.9)
    if len(others := busiest_first[_MOST_NAMED_QUEUES:]):
        rest = queues[:, others]
        band = panel.fill_between(times_s, rest.min(axis=1), rest.max(axis=1), color="#cccccc", linewidth=0.5)
        sheet.key[f"range of the other {len(others)}"] = band
    panel.set(ylabel="Tasks at the server", ylim=(0, 1.05 * max(queues.max(), 4)))
    return Chart("queues", "Queues", f"At the end of each slot.{thinned(len(run.times_s), 'slots')}", sheet)
