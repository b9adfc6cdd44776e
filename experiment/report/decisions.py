"""The charts of what a run's policy decided, and of the values that it logged."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.report.plots import MAX_POINTS, plot_layers, spread_indices, thin, thinned
from edgeledger.experiment.report.sheet import Sheet
from edgeledger.experiment.report.style import COLOURS, DARK, PALE, curve_style, fill_style, shade
from edgeledger.experiment.report.timeline import PlayedRun
from edgeledger.experiment.results.folder import slug
from edgeledger.model.episode import LOGGED
from edgeledger.model.system import LOCAL
from edgeledger.scenario.world import ON_TIME, World, draw_world

_MOST_NAMED_SERVERS, _MOST_LOGGED_LINES, _MOST_MAP_TASKS = 12, 8, 1500
_NOT_SENT = "#f2f2f2"


def placement_charts(run: PlayedRun) -> Iterator[Chart]:
    if "shares" in run.episode.slots:
        world = draw_world(run.scenario, run.summary["seed"])
        yield from (_shares(run, world), _map(run, world))
    else:
        yield from (_executors(run), _cell_choices(run))


def ledger_setting_charts(run: PlayedRun) -> Iterator[Chart]:
    if "applied_validators" in run.episode.slots:
        yield from (_validators(run), _block_settings(run))


def logged_charts(run: PlayedRun) -> Iterator[Chart]:
    """One for each value that the policy logged, with a line for each item of a list. A slot without one is a gap."""
    for column, values in run.episode.slots.items():
        if (name := column.removeprefix(LOGGED)) == column:
            continue
        sheet, means = run.timeline(), thin(np.where(np.isfinite(values), values, np.nan).reshape(len(values), -1))
        [panel], times_s, items = sheet.panels, thin(run.times_s), means.shape[1]
        if items > _MOST_LOGGED_LINES:
            lowest, highest = np.fmin.reduce(means, axis=1), np.fmax.reduce(means, axis=1)
            sheet.key[f"range of all {items}"] = panel.fill_between(times_s, lowest, highest, color="#cccccc")
            means = np.ma.masked_invalid(means).mean(axis=1, keepdims=True).filled(np.nan)
        for index, line in enumerate(means.T):
            # A line alone would not show a value that stands between two gaps.
            style = curve_style(index)
            if np.isnan(line).any():
                style.update(markevery=None, markersize=2)
            [drawn] = panel.plot(times_s, line, **style)
            if items > 1:
                sheet.key["their mean" if items > _MOST_LOGGED_LINES else f"{name}.{index}"] = drawn
        panel.set_ylabel(name)
        caption = f"As the policy logged it in each slot.{thinned(len(values), 'slots')}"
        yield Chart(f"policy-{slug(name)}", f"Logged: {name}", caption, sheet)


def _executors(run: PlayedRun) -> Chart:
    tasks = run.episode.tasks
    rates = [run.rate(tasks["created_s"][tasks["server"] == server]) for server in range(len(run.servers))]
    local = {"own CPU": run.rate(tasks["created_s"][tasks["local"]])} if "local" in tasks else {}
    sheet = _by_server(run, run.edges_s, local, np.array(rates))
    sheet.panels[0].set(ylabel="Tasks a second", ylim=0)
    return Chart("placement", "Placement", "Tasks by when they were created, and where they went.", sheet)


def _shares(run: PlayedRun, world: World) -> Chart:
    tasks, asked = run.episode.tasks, run.episode.slots["shares"]
    counts = np.zeros(asked.shape[:2])
    np.add.at(counts, (world.slot[tasks["task_id"]], tasks["device"]), 1)
    totals = thin(np.einsum("td,tds->ts", counts, asked))
    kept, *sent = (100 * totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-12)).T
    sheet = _by_server(run, run.edges_s, {"on the device": kept}, np.array(sent))
    sheet.panels[0].set(ylabel="Share of a task (%)", ylim=(0, 100))
    return Chart("shares", "Decisions: shares", "Where the data went, as a mean over tasks.", sheet)


def _by_server(run: PlayedRun, edges_s: Any, local: dict[str, Any], amounts: Any) -> Sheet:
    """Stack what stayed at its source, and [servers, bins] of `amounts`. The least used of many share a layer."""
    names, layers = run.servers, list(amounts)
    if len(names) > _MOST_NAMED_SERVERS:
        named, others = np.split(np.argsort(-amounts.sum(axis=1), kind="stable"), [_MOST_NAMED_SERVERS - 1])
        names = [*(names[server] for server in np.sort(named)), f"the other {len(others)}"]
        layers = [*amounts[np.sort(named)], amounts[others].sum(axis=0)]
    fills = [{"facecolor": PALE}] * len(local) + [fill_style(index, len(names)) for index in range(len(names))]
    sheet = run.timeline()
    areas = plot_layers(sheet.panels[0], edges_s, [*local.values(), *layers], fills)
    sheet.key = dict(zip([*local, *names], areas, strict=True))
    return sheet


def _cell_choices(run: PlayedRun) -> Chart:
    chosen, colours = run.episode.slots["server"], _server_colours(run)
    sheet = _grid(run, chosen - LOCAL, run.scenario.cell_nodes, [_NOT_SENT, *colours])
    if chosen.min() < 0:
        sheet.key["own CPU" if run.scenario.cells.speed else "none"] = Patch(facecolor=_NOT_SENT, ec=DARK, lw=0.3)
    named = spread_indices(len(colours), _MOST_NAMED_SERVERS)
    sheet.key |= {run.servers[server]: Patch(color=colours[server]) for server in named}
    caption = f"Where each cell sent the tasks that were not placed singly.{_sampled(run)}"
    caption += " The other servers have the colours between those named." * (len(named) < len(colours))
    return Chart("servers", "Decisions: servers", caption, sheet)


def _validators(run: PlayedRun) -> Chart:
    edges, colours = run.scenario.edges, [PALE, COLOURS[0]]
    seats = run.episode.slots["applied_validators"][:, edges]
    sheet = _grid(run, seats, [run.servers[edge] for edge in edges], colours)
    sheet.key = {"validator": Patch(color=colours[1]), "not a validator": Patch(color=colours[0])}
    caption = f"The set in force at the end of each slot.{_sampled(run)}"
    return Chart("validators", "Decisions: validators", caption, sheet)


def _block_settings(run: PlayedRun) -> Chart:
    sheet, slots, shown = run.timeline(2), run.episode.slots, spread_indices(len(run.times_s))
    columns, times_s = (("block_bits", 1e6, "Size (Mbit)"), ("interval_s", 1, "Interval (s)")), run.times_s[shown]
    for panel, (column, unit, label) in zip(sheet.panels, columns, strict=True):
        [sheet.key["applied"]] = panel.step(times_s, slots[f"applied_{column}"][shown] / unit, where="post")
        [sheet.key["asked"]] = panel.plot(times_s, slots[column][shown] / unit, "x", markersize=3, clip_on=False)
        panel.set_ylabel(label)
    caption = f"A change applies once a block has carried it.{_sampled(run)}"
    return Chart("block-settings", "Decisions: blocks", caption, sheet)


def _map(run: PlayedRun, world: World) -> Chart:
    sheet, tasks, colours = Sheet(), run.episode.tasks, np.array(_server_colours(run))
    [panel], shown = sheet.panels, spread_indices(len(tasks["task_id"]), _MOST_MAP_TASKS)
    assert world.positions_m is not None
    x_m, y_m = world.positions_m[world.slot[tasks["task_id"][shown]], tasks["device"][shown]].T
    server, missed = tasks["server"][shown], tasks["outcome"][shown] != ON_TIME
    dots = np.where(server[:, None] < 0, (0.7, 0.7, 0.7, 1), colours[server])
    panel.scatter(x_m[~missed], y_m[~missed], s=5, c=dots[~missed], linewidths=0)
    sheet.key["on time"] = Line2D([], [], linestyle="none", marker=".", color=shade(1, 3))
    sheet.key["missed"] = panel.scatter(x_m[missed], y_m[missed], s=9, c=DARK, marker="x", linewidths=0.6)
    x_m, y_m = np.array([each.position for each in run.scenario.servers]).T
    sheet.key["server"] = panel.scatter(x_m, y_m, s=50, c=colours, marker="^", edgecolors=DARK, linewidths=0.6)
    panel.height = 170.0
    panel.set(xlabel="x (m)", ylabel="y (m)")
    panel.set_aspect("equal", "datalim")
    caption = "Tasks where they were created, in the colour of their main server, or grey if they have none."
    caption += f" {len(shown):,} of {len(tasks['task_id']):,} are shown." * (len(shown) < len(tasks["task_id"]))
    return Chart("map", "Map", caption, sheet)


def _server_colours(run: PlayedRun) -> list[Any]:
    return [shade(server, len(run.servers)) for server in range(len(run.servers))]


def _grid(run: PlayedRun, values: Any, names: Sequence[str], colours: list[Any]) -> Sheet:
    """[slots, rows] of indices into `colours`."""
    sheet = Sheet()
    [panel], image = sheet.panels, values[spread_indices(len(values))].T
    extent, palette = (0, run.end_s, len(names) - 0.5, -0.5), ListedColormap(colours)
    panel.imshow(palette(image.astype(int), bytes=True), aspect="auto", interpolation="none", extent=extent)
    panel.name_rows(names)
    panel.set_xlabel("Time (s)")
    return sheet


def _sampled(run: PlayedRun) -> str:
    slots = len(run.times_s)
    return f" {MAX_POINTS} of {slots:,} slots are shown, evenly spread." * (slots > MAX_POINTS)
