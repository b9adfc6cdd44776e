"""The report of one run."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import NDArray

from edgeledger.experiment.report.canvas import (
    COLOURS,
    GREY,
    MAX_POINTS,
    RED,
    Chart,
    canvas,
    curve_chart,
    legend,
    name_rows,
    short,
    stage_chart,
    thin,
)
from edgeledger.experiment.report.chart import by_name
from edgeledger.experiment.report.network import network_charts
from edgeledger.experiment.report.page import write_page
from edgeledger.experiment.report.schedule import schedule_charts
from edgeledger.experiment.report.trust import trust_charts
from edgeledger.experiment.results.formatting import TextTable, findings, run_tables, server_table, shown_value
from edgeledger.experiment.results.measures import MEASURES
from edgeledger.experiment.results.sample import Sample
from edgeledger.model.episode import Episode
from edgeledger.model.faults import draw_faults
from edgeledger.model.system import LOCAL
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import ON_TIME, OUTCOMES, World, draw_world

_HEADLINES = (
    "reward_per_slot",
    "offered",
    "on_time_share",
    "lost_share",
    "throughput_per_s",
    "latency_mean_s",
    "latency_p95_s",
)
_PREDICTED = (
    "reward_per_slot",
    "throughput_per_s",
    "latency_mean_s",
    "latency_p95_s",
    "energy_j",
    "utilisation",
    "messages_per_block",
    "bytes_per_block",
)
_TWIN: dict[str, Any] = {"color": "#333333", "linestyle": "--", "linewidth": 1}
_PALE = "#dddddd"
_MAX_LINES = len(COLOURS)
_LABEL_WIDTH = 0.027
"""Of a line of upright text, as a share of the time axis."""


def write_run_report(
    folder: Path,
    scenario: Scenario,
    summary: dict[str, Any],
    episode: Episode,
    twin: Episode | None,
    curve: Mapping[str, list[float]] | None,
) -> None:
    """`twin` is the prediction of a live run, and `curve` the training of a learned policy."""
    headlines = {MEASURES[name].label: shown_value(MEASURES[name], summary) for name in _HEADLINES}
    title = f"{summary['policy']} on {scenario.name}"
    subtitle = f"Engine {summary['engine']}, seed {summary['seed']}, {summary['slots']:,} slots of {scenario.slot:g} s"
    tables = [*run_tables(summary), *([_gap_table(summary)] if twin else [])]
    tables += [server_table(summary)] if "servers" in summary else []
    charts = run_charts(scenario, summary, episode, twin, curve)
    write_page(folder, title, subtitle, headlines, findings(summary), tables, charts)


def run_charts(
    scenario: Scenario,
    summary: dict[str, Any],
    episode: Episode,
    twin: Episode | None = None,
    curve: Mapping[str, list[float]] | None = None,
) -> dict[str, Chart]:
    """The report's charts by name. Nothing is written."""
    return by_name(_Charts(scenario, summary, episode, twin).all(curve) if summary["slots"] else ())


def _gap_table(summary: dict[str, Any]) -> TextTable:
    rows = []
    for measure in (MEASURES[name] for name in _PREDICTED):
        if measure.is_in(summary) and measure.is_in(summary["twin"]):
            live, twin = measure.value(summary), measure.value(summary["twin"])
            gap = f"{(twin - live) / abs(live):+.1%}" if live and twin is not None else "-"
            rows.append([measure.label, shown_value(measure, summary), shown_value(measure, summary["twin"]), gap])
    return TextTable("Twin against live", ["", "Live", "Twin", "Gap"], rows)


class _Charts:
    def __init__(self, scenario: Scenario, summary: dict[str, Any], episode: Episode, twin: Episode | None) -> None:
        self.scenario, self.summary, self.episode, self.twin = scenario, summary, episode, twin
        self.times_s, self.end_s = episode.slots["slot"] * scenario.slot, summary["slots"] * scenario.slot
        self.servers = [server.name for server in scenario.servers]

    def all(self, curve: Mapping[str, list[float]] | None) -> Iterator[Chart]:
        summary = self.summary
        compared = [(summary["policy"], summary), ("its twin", summary["twin"]), *summary["baselines"].items()]
        yield self.latency()
        yield stage_chart([(name, list(figures["stages_s"].values())) for name, figures in compared if figures])
        yield self.throughput()
        yield self.queues()
        yield from (
            (self.shares(), self.map()) if "shares" in self.episode.slots else (self.executors(), self.cell_choices())
        )
        if self.episode.links:
            yield from network_charts(self.scenario, self.episode, self.twin)
        yield from schedule_charts(self.scenario, self.episode)
        yield from trust_charts(self.scenario, summary, self.episode)
        if len(self.episode.blocks["height"]):
            if "applied_validators" in self.episode.slots:
                yield from (self.validators(), self.settings())
            yield self.chain()
            if "messages" in self.episode.blocks:
                yield self.traffic()
        if curve:
            yield curve_chart({summary["policy"]: [curve]})

    def latency(self) -> Chart:
        figure, [axes] = canvas()
        lines = {}
        for name, episode, style in ((self.summary["engine"], self.episode, {}), ("twin", self.twin, _TWIN)):
            if episode:
                lines[name] = _plot_latency(axes, Sample(episode, self.scenario), **style)
        classes = self.scenario.workload.classes if "class" in self.episode.tasks else ()
        for index, each in enumerate(classes[: _MAX_LINES - 1]):
            sample = Sample(self.episode, self.scenario, index)
            lines[f"class {each.name}"] = _plot_latency(axes, sample, color=COLOURS[1 + index], linewidth=1)
        axes.set(xlabel="Latency (s)", ylabel="Offered tasks that are final (%)", xlim=0, ylim=(0, 102))
        legend(axes, lines)
        return Chart("latency", "Latency", "The curve stops short of 100% by the tasks rejected or failed.", figure)

    def throughput(self) -> Chart:
        figure, [axes] = canvas()
        edges_s, rate = self._edges_s(), self._rate
        outcome, floor, handles = self.episode.tasks["outcome"], np.zeros(len(edges_s) - 1), {}
        for index, colour in enumerate((COLOURS[4], COLOURS[1], RED, GREY)):
            top = floor + rate(self.episode, outcome == index)
            handles[OUTCOMES[index].replace("_", " ")] = axes.stairs(
                top, edges_s, baseline=floor, fill=True, color=colour
            )
            floor = top
        if self.twin:
            on_time = rate(self.twin, self.twin.tasks["outcome"] == ON_TIME)
            handles["twin, on time"] = axes.stairs(on_time, edges_s, baseline=None, **_TWIN)
        axes.set(ylabel="Tasks a second", ylim=(0, 1.2 * floor.max() or 1))
        self._timeline(axes)
        legend(axes, handles)
        return Chart("throughput", "Throughput", "Tasks by when they were created, and how they ended.", figure)

    def queues(self) -> Chart:
        figure, [axes] = canvas()
        queues = self.episode.slots["queue_tasks"]
        busiest = np.sort(np.argsort(-queues.sum(axis=0), kind="stable")[:_MAX_LINES])
        lines = axes.plot(thin(self.times_s + self.scenario.slot), thin(queues[:, busiest]))
        axes.set(ylabel="Tasks at the server", ylim=(0, 1.05 * max(thin(queues).max(), 4)))
        self._timeline(axes)
        legend(axes, {self.servers[server]: line for server, line in zip(busiest, lines, strict=True)})
        some = f", for the {_MAX_LINES} busiest servers" if len(self.servers) > _MAX_LINES else ""
        return Chart("queues", "Queues", f"At the end of each slot{some}.", figure)

    def cell_choices(self) -> Chart:
        figure, [axes] = canvas()
        colours = [COLOURS[server % len(COLOURS)] for server in range(len(self.servers))]
        chosen = self.episode.slots["server"]
        self._grid(axes, chosen - LOCAL, self.scenario.cell_nodes, [_PALE, *colours])
        handles = {"own CPU" if self.scenario.cells.speed else "none": Patch(color=_PALE)} if chosen.min() < 0 else {}
        legend(axes, handles | {name: Patch(color=colour) for name, colour in zip(self.servers, COLOURS, strict=False)})
        repeat = " Colours repeat." if len(self.servers) > len(COLOURS) else ""
        caption = f"Where each cell sent the tasks that were not placed singly.{repeat}"
        return Chart("servers", "Decisions: servers", caption, figure)

    def executors(self) -> Chart:
        figure, [axes] = canvas()
        tasks, edges_s = self.episode.tasks, self._edges_s()
        rates = [self._rate(self.episode, tasks["server"] == server) for server in range(len(self.servers))]
        names, colours = self.servers, [COLOURS[server % len(COLOURS)] for server in range(len(self.servers))]
        if "local" in tasks:
            rates, names, colours = (
                [self._rate(self.episode, tasks["local"]), *rates],
                ["own CPU", *names],
                [_PALE, *colours],
            )
        areas = axes.stackplot(edges_s, [np.append(rate, rate[-1]) for rate in rates], colors=colours, step="post")
        axes.set_ylabel("Tasks a second")
        self._timeline(axes)
        legend(axes, dict(zip(names[:_MAX_LINES], areas, strict=False)))
        return Chart("placement", "Placement", "Tasks by when they were created, and where they went.", figure)

    def validators(self) -> Chart:
        figure, [axes] = canvas(left_in=0.9)
        edges, colours = self.scenario.edges, [_PALE, COLOURS[2]]
        seats = self.episode.slots["applied_validators"][:, edges]
        self._grid(axes, seats, [self.servers[edge] for edge in edges], colours)
        legend(axes, {"seated": Patch(color=colours[1]), "not seated": Patch(color=colours[0])})
        return Chart("validators", "Decisions: validators", "The set in force at the end of each slot.", figure)

    def settings(self) -> Chart:
        figure, panels = canvas(rows=2)
        slots, shown = self.episode.slots, _spread_indices(len(self.times_s))
        columns = (("block_bits", 1e6, "Size (Mbit)"), ("interval_s", 1, "Interval (s)"))
        for axes, (column, unit, label) in zip(panels, columns, strict=True):
            [applied] = axes.step(self.times_s[shown], slots[f"applied_{column}"][shown] / unit, where="post")
            [asked] = axes.plot(self.times_s[shown], slots[column][shown] / unit, ".", markersize=3)
            axes.set_ylabel(label)
        self._timeline(panels[1])
        legend(panels[0], {"applied": applied, "asked": asked})
        return Chart("block-settings", "Decisions: blocks", "A change applies once a block has carried it.", figure)

    def shares(self) -> Chart:
        figure, [axes] = canvas()
        tasks, asked = self.episode.tasks, self.episode.slots["shares"]
        counts = np.zeros(asked.shape[:2])
        np.add.at(counts, (self._world.slot[tasks["task_id"]], tasks["device"]), 1)
        totals = thin(np.einsum("td,tds->ts", counts, asked))
        shares = 100 * totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-12)
        edges_s = np.linspace(0, self.end_s, len(shares) + 1)
        areas = axes.stackplot(edges_s, np.vstack([shares, shares[-1]]).T, step="post")
        axes.set(ylabel="Share of a task (%)", ylim=(0, 100))
        self._timeline(axes)
        legend(axes, dict(zip(["on the device", *self.servers][:_MAX_LINES], areas, strict=False)))
        return Chart("shares", "Decisions: shares", "Where the data went, as a mean over tasks.", figure)

    def map(self) -> Chart:
        figure, [axes] = canvas()
        tasks, world = self.episode.tasks, self._world
        assert world.positions_m is not None
        shown = _spread_indices(len(tasks["task_id"]), 1500)
        x_m, y_m = world.positions_m[world.slot[tasks["task_id"][shown]], tasks["device"][shown]].T
        server, missed = tasks["server"][shown], tasks["outcome"][shown] != ON_TIME
        colours = np.array(COLOURS)[(server + 1) % len(COLOURS)]
        handles = {
            "on time": axes.scatter(x_m[~missed], y_m[~missed], s=7, c=colours[~missed], linewidths=0),
            "missed": axes.scatter(x_m[missed], y_m[missed], s=12, c="black", marker="x", linewidths=0.7),
        }
        x_m, y_m = np.array([each.position for each in self.scenario.servers]).T
        colours = np.array(COLOURS)[np.arange(1, len(x_m) + 1) % len(COLOURS)]
        handles["server"] = axes.scatter(x_m, y_m, s=70, c=colours, marker="^", edgecolors="black", linewidths=0.7)
        axes.set(xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", "datalim")
        legend(axes, handles)
        return Chart("map", "Map", "Tasks where they were created, in the colour of their main server.", figure)

    def chain(self) -> Chart:
        figure, [records, commits] = canvas(rows=2)
        blocks = self.episode.blocks
        times_s, changed = thin(blocks["committed_s"]), np.flatnonzero(blocks["view"] > 0)
        commit_s = blocks["committed_s"] - blocks["proposed_s"]
        records.plot(times_s, thin(blocks["records"]), ".")
        commits.plot(times_s, thin(commit_s), ".")
        if len(changed):
            changed = changed[_spread_indices(len(changed))]
            [marks] = commits.plot(blocks["committed_s"][changed], commit_s[changed], "x", color=RED)
            legend(records, {"after a view change": marks})
        records.set(ylabel="Records", ylim=0)
        commits.set(ylabel="Commit (s)", ylim=0)
        self._timeline(commits, 1.01 * max(self.end_s, times_s[-1]))
        caption = f"{len(commit_s):,} blocks: their records, and the time from proposal to commit."
        return Chart("chain", "The chain", caption, figure)

    def traffic(self) -> Chart:
        figure, [messages, sizes] = canvas(rows=2)
        blocks = self.episode.blocks
        times_s = thin(blocks["committed_s"])
        messages.plot(times_s, thin(blocks["messages"]), ".")
        sizes.plot(times_s, thin(blocks["message_bytes"] / 1e3), ".")
        messages.set(ylabel="Messages", ylim=0)
        sizes.set(ylabel="Size (kB)", ylim=0)
        self._timeline(sizes, 1.01 * max(self.end_s, times_s[-1]))
        caption = "What validators sent each other to agree on each block. A proposal counts at its emulated size."
        return Chart("traffic", "The cost of agreement", caption, figure)

    @cached_property
    def _world(self) -> World:
        return draw_world(self.scenario, self.summary["seed"])

    def _edges_s(self) -> NDArray[np.float64]:
        return np.linspace(0, self.end_s, min(len(self.times_s), MAX_POINTS) + 1)

    def _rate(self, episode: Episode, chosen: NDArray[np.bool_]) -> Any:
        """Of the creation of the chosen tasks, between each pair of edges."""
        edges_s = self._edges_s()
        return np.histogram(episode.tasks["created_s"][chosen], edges_s - 1e-9)[0] / np.diff(edges_s)

    def _grid(self, axes: Axes, values: Any, names: list[str], colours: list[str]) -> None:
        """[slots, rows] of indices into `colours`."""
        image, extent = values[_spread_indices(len(values))].T, (0, self.end_s, len(names) - 0.5, -0.5)
        palette = ListedColormap(colours)
        axes.imshow(
            image, palette, aspect="auto", interpolation="none", vmin=-0.5, vmax=len(colours) - 0.5, extent=extent
        )
        name_rows(axes, [short(name, 10) for name in names], every=-(-len(names) // 12))
        axes.set_xlabel("Time (s)")

    def _timeline(self, axes: Axes, end_s: float | None = None) -> None:
        """Label the time axis, and shade the warm-up and the faults that struck. A chart of one panel names them."""
        axes.set(xlabel="Time (s)", xlim=(0, end_s or self.end_s))
        spans = [(0.0, self.scenario.warmup, "warm-up", GREY)] if self.scenario.warmup else []
        names = list(self.scenario.target_index)
        for fault in draw_faults(self.scenario, self.summary["seed"])[:MAX_POINTS]:
            if fault.start_s < self.end_s:
                label = f"{fault.kind} {short(names[fault.nodes[0]], 12)}"
                spans.append((fault.start_s, fault.end_s - fault.start_s, label, RED))
        panels, free_s = axes.figure.axes, 0.0
        for start_s, length_s, label, colour in sorted(spans):
            for panel in panels:
                panel.axvspan(start_s, min(start_s + length_s, self.end_s), color=colour, alpha=0.12, lw=0, zorder=0)
            if len(panels) == 1 and (at_s := max(start_s, free_s)) < self.end_s:
                axes.text(at_s, 0.99, label, transform=axes.get_xaxis_transform(), rotation=90, va="top", fontsize=7)
                free_s = at_s + _LABEL_WIDTH * self.end_s


def _plot_latency(axes: Axes, sample: Sample, **style: Any) -> Any:
    latency_s = sample.episode.tasks["latency_s"][sample.final]
    latency_s.sort()
    ranks = _spread_indices(len(latency_s))
    return axes.step(latency_s[ranks], 100 * (ranks + 1) / sample.counted.sum(), where="post", **style)[0]


def _spread_indices(count: int, most: int = MAX_POINTS) -> Any:
    """Evenly spread indices, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
