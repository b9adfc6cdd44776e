"""The charts of a run with adversaries or checks: what the servers really did, and what was made of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from edgeledger.experiment.report.canvas import (
    COLOURS,
    GREY,
    MAX_POINTS,
    RED,
    Chart,
    canvas,
    legend,
    name_rows,
    short,
    thin,
)
from edgeledger.experiment.results.recovery import DOUBTED_BELOW
from edgeledger.experiment.results.reputation import concerns_trust
from edgeledger.model.episode import Episode, TrustRecord
from edgeledger.model.faults import FaultWindow
from edgeledger.scenario.schema.faults import ADVERSARY_KINDS
from edgeledger.scenario.schema.scenario import Scenario

_KIND_COLOURS = {
    "cheat": RED,
    "flaky": COLOURS[1],
    "lie": COLOURS[4],
    "accuse": COLOURS[3],
    "collude": "#bbbbbb",
    "byzantine": COLOURS[6],
}
_HOSTILE_COLOURS = (COLOURS[0], COLOURS[2], COLOURS[7], "#000000")
_HONEST_COLOUR = "#bbbbbb"
_MOST_HONEST, _MOST_ROWS = 30, 12


def trust_charts(scenario: Scenario, summary: dict[str, Any], episode: Episode) -> Iterator[Chart]:
    if not (episode.trust and concerns_trust(episode, scenario)):
        return
    end_s = summary["slots"] * scenario.slot
    yield _reputation(scenario, episode.trust, end_s)
    if faults := [each for each in summary["faults"] if each["kind"] in ADVERSARY_KINDS and each["at_s"] < end_s]:
        yield _detection(faults, end_s)
    yield _forgeries(summary)


def _reputation(scenario: Scenario, trust: TrustRecord, end_s: float) -> Chart:
    windows = [window for window in trust.faults if window.kind in ADVERSARY_KINDS and window.start_s < end_s]
    hostile = sorted({server for window in windows for server in window.nodes})
    honest = [server for server in range(len(scenario.servers)) if server not in hostile]
    named = {server: scenario.servers[server].name for server in hostile[: len(_HOSTILE_COLOURS)]}
    figure, panels = canvas(rows=1 + bool(windows), left_in=0.9)
    axes, reputation = panels[0], thin(trust.reputation)
    times_s = thin(np.arange(1, len(trust.reputation) + 1) * scenario.slot)

    handles: dict[str, Any] = {}
    for server in honest[:_MOST_HONEST]:
        [handles["honest servers"]] = axes.plot(times_s, reputation[:, server], color=_HONEST_COLOUR, linewidth=0.9)
    for server in hostile[len(named) : _MOST_HONEST]:
        [handles["other adversaries"]] = axes.plot(times_s, reputation[:, server], color=RED, linewidth=0.7)
    for (server, name), colour in zip(named.items(), _HOSTILE_COLOURS, strict=False):
        [handles[name]] = axes.plot(times_s, reputation[:, server], color=colour)
    if convicted_s := [at_s for at_s, _, _ in trust.convictions if at_s <= end_s]:
        marks = axes.plot(convicted_s, np.zeros(len(convicted_s)), "x", color="black", clip_on=False, markersize=6)
        handles["convicted"] = marks[0]
    axes.axhline(DOUBTED_BELOW, color=GREY, linestyle=":", linewidth=0.8)
    axes.set(ylabel="Reputation", ylim=(0, 1.02), yticks=[0, 0.5, 1])
    legend(axes, handles)
    panels[-1].set(xlabel="Time (s)", xlim=(0, end_s))
    caption = "As the chain held it at each slot's end. A server under the dotted line is doubted."
    if windows:
        _plot_truth(panels[1], windows, named, end_s)
        panels[0].set_position((0.173, 0.5, 0.798, 0.38))  # This leaves room for the bars' legend.
        panels[1].set_position((0.173, 0.17, 0.798, 0.23))
        caption += " The bars are what the adversaries really did, which no policy sees."
    return Chart("reputation", "Reputation and the truth" if windows else "Reputation", caption, figure)


def _plot_truth(axes: Axes, windows: list[FaultWindow], named: dict[int, str], end_s: float) -> None:
    """A row for each named server, with a thin bar for each kind of thing that it did."""
    for row, server in enumerate(named):
        own = [window for window in windows if server in window.nodes]
        kinds = [kind for kind in _KIND_COLOURS if any(window.kind == kind for window in own)]
        height = 0.8 / len(kinds)
        for lane, kind in enumerate(kinds):
            spans = [(each.start_s, min(each.end_s, end_s) - each.start_s) for each in own if each.kind == kind]
            top = row - 0.4 + lane * height
            axes.broken_barh(spans[:MAX_POINTS], (top, 0.9 * height), color=_KIND_COLOURS[kind], linewidth=0)
    name_rows(axes, [short(name, 10) for name in named.values()])
    done = {window.kind for window in windows}
    legend(axes, {kind: Patch(color=colour) for kind, colour in _KIND_COLOURS.items() if kind in done})


def _detection(faults: list[dict[str, Any]], end_s: float) -> Chart:
    """From the summary's `faults`. One that repeats has a row for its first time."""
    firsts: dict[tuple[str, ...], dict[str, Any]] = {}
    for fault in sorted(faults, key=lambda each: each["at_s"]):
        firsts.setdefault((fault["kind"], *fault["nodes"]), fault)
    shown = list(firsts.values())[:_MOST_ROWS]
    figure, [axes] = canvas(left_in=1.35)
    handles: dict[str, Any] = {}
    for row, fault in enumerate(shown):
        after_s = fault["detected_after_s"]
        if after_s is None:
            handles["never doubted"] = axes.barh(row, end_s - fault["at_s"], 0.6, color="#dddddd")
        else:
            handles["until found out"] = bars = axes.barh(row, after_s, 0.6, color=COLOURS[0])
            axes.bar_label(bars, [f"{after_s:.1f} s" if after_s else "already"], padding=6, fontsize=7)
        if fault["convicted_after_s"] is not None:
            [handles["convicted"]] = axes.plot(fault["convicted_after_s"], row, "x", color="black", markersize=6)
    others = [f" +{len(fault['nodes']) - 1}" if fault["nodes"][1:] else "" for fault in shown]
    name_rows(axes, [f"{fault['kind']} {fault['nodes'][0]}{more}" for fault, more in zip(shown, others, strict=True)])
    axes.set(xlabel="Time since it began (s)", xlim=(0, 1.15 * max(axes.get_xlim()[1], 1.0)))
    legend(axes, handles)
    caption = "From each adversary's first start until the chain doubted or convicted its server, for whatever reason."
    return Chart("detection", "Time to detection", caption, figure)


def _forgeries(summary: dict[str, Any]) -> Chart:
    compared = [(summary["policy"], summary), ("its twin", summary["twin"]), *summary["baselines"].items()]
    rows = [(name, figures["trust"]) for name, figures in compared if figures]
    accepted, redone, checking = (
        np.array([trust[key] for _, trust in rows]) for key in ("forged_accepted", "forged_redone", "checking_share")
    )
    figure, [whole] = canvas(left_in=1.35)
    whole.set_axis_off()
    forged, work = whole.inset_axes((0, 0, 0.52, 1)), whole.inset_axes((0.6, 0, 0.4, 1))
    places = range(len(rows))
    handles = {
        "accepted": forged.barh(places, accepted, 0.6, color=RED),
        "caught and redone": forged.barh(places, redone, 0.6, accepted, color=COLOURS[4]),
    }
    work.barh(places, 100 * checking, 0.6, color=GREY)
    name_rows(forged, [name for name, _ in rows])
    name_rows(work, [""] * len(rows))
    forged.set(xlabel="Forged results", xlim=(0, 1.05 * max((accepted + redone).max(), 4)))
    forged.locator_params(axis="x", nbins=4, integer=True)
    work.set(xlabel="Checks (% of all cycles)", xlim=(0, 1.05 * max(100 * checking.max(), 1)))
    legend(forged, handles)
    return Chart("forgeries", "Forged results and checking work", "For each policy, on this run's seed.", figure)
