"""The charts of a run with adversaries or checks: what the servers really did, and what was made of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edgeledger.experiment.report.chart import Chart, in_parts
from edgeledger.experiment.report.lettering import NOTE_SIZE
from edgeledger.experiment.report.plots import plot_bars, thin, thinned
from edgeledger.experiment.report.scales import linear
from edgeledger.experiment.report.sheet import MOST_ROWS, Panel, Sheet
from edgeledger.experiment.report.style import COLOURS, DARK, GREY, PALE, RED, curve_style, fill_style
from edgeledger.experiment.report.timeline import PlayedRun
from edgeledger.experiment.results.recovery import DOUBTED_BELOW
from edgeledger.experiment.results.reputation import concerns_trust
from edgeledger.model.episode import TrustRecord
from edgeledger.model.faults import FaultWindow
from edgeledger.scenario.schema.faults import ADVERSARY_KINDS

_MOST_NAMED = 6


def trust_charts(run: PlayedRun) -> Iterator[Chart]:
    if not (run.episode.trust and concerns_trust(run.episode, run.scenario)):
        return
    yield _reputation(run, run.episode.trust)
    firsts: dict[tuple[str, ...], dict[str, Any]] = {}
    for fault in sorted(run.summary["faults"], key=lambda each: each["at_s"]):
        if fault["kind"] in ADVERSARY_KINDS and fault["at_s"] < run.end_s:
            firsts.setdefault((fault["kind"], *fault["nodes"]), fault)
    for ending, faults in in_parts(list(firsts.values()), MOST_ROWS):
        caption = "From each adversary's first start until the chain doubted or convicted its server, for any reason."
        yield Chart("detection", f"Time to detection{ending}", caption, _detection(faults, run.end_s))
    yield _forgeries(run)


def _reputation(run: PlayedRun, trust: TrustRecord) -> Chart:
    windows = [window for window in trust.faults if window.kind in ADVERSARY_KINDS and window.start_s < run.end_s]
    hostile = sorted({server for window in windows for server in window.nodes})
    honest = [server for server in range(len(run.servers)) if server not in hostile]
    sheet, reputation = Sheet(1 + bool(windows), same_x=True), thin(trust.reputation)
    panel, times_s = sheet.panels[0], thin(np.arange(1, len(trust.reputation) + 1) * run.scenario.slot)

    groups = (("honest servers", honest, "#cccccc"), ("other adversaries", hostile[_MOST_NAMED:], "#e8a87c"))
    for name, servers, colour in groups:
        if servers:
            own = reputation[:, servers]
            sheet.key[name] = panel.fill_between(times_s, own.min(axis=1), own.max(axis=1), color=colour, alpha=0.7)
    for index, server in enumerate(hostile[:_MOST_NAMED]):
        [sheet.key[run.servers[server]]] = panel.plot(times_s, reputation[:, server], **curve_style(index))
    if convicted_s := [at_s for at_s, _, _ in trust.convictions if at_s <= run.end_s]:
        marks = panel.plot(convicted_s, np.zeros(len(convicted_s)), "x", color=DARK, clip_on=False, markersize=6)
        [sheet.key["convicted"]] = marks
    panel.axhline(DOUBTED_BELOW, color=GREY, linestyle=":", linewidth=0.6)
    panel.height = 100.0
    panel.set(ylabel="Reputation", ylim=(0, 1.02), yticks=[0, 0.5, 1])
    sheet.panels[-1].set(xlabel="Time (s)", xlim=(0, run.end_s))
    caption = f"As the chain held it at each slot's end.{thinned(len(trust.reputation), 'slots')}"
    caption += " A band holds all the servers of its group. A server under the dotted line is doubted."
    if windows:
        sheet.key |= _plot_truth(sheet.panels[1], windows, hostile, run)
        caption += " The bars are what the adversaries really did, which no policy sees."
    return Chart("reputation", "Reputation and the truth" if windows else "Reputation", caption, sheet)


def _plot_truth(panel: Panel, windows: list[FaultWindow], hostile: list[int], run: PlayedRun) -> dict[str, Any]:
    """A row for each hostile server, with a thin bar for each kind of thing that it did. Returns the legend."""
    done, handles = sorted({window.kind for window in windows}), {}
    for row, server in enumerate(hostile):
        own = [window for window in windows if server in window.nodes]
        kinds = sorted({window.kind for window in own})
        height = 0.8 / len(kinds)
        for lane, kind in enumerate(kinds):
            spans = [(each.start_s, min(each.end_s, run.end_s) - each.start_s) for each in own if each.kind == kind]
            fill = fill_style(done.index(kind), len(done))
            handles[kind] = panel.broken_barh(spans, (row - 0.4 + lane * height, 0.9 * height), lw=0, **fill)
    panel.name_rows([run.servers[server] for server in hostile], 12 + 3 * len(done))
    return {kind: handles[kind] for kind in done}


def _detection(faults: Sequence[dict[str, Any]], end_s: float) -> Sheet:
    """From the summary's `faults`."""
    sheet = Sheet()
    [panel] = sheet.panels
    for row, fault in enumerate(faults):
        after_s = fault["detected_after_s"]
        if after_s is None:
            sheet.key["never doubted"] = panel.barh(row, end_s - fault["at_s"], 0.6, color=PALE)
        else:
            sheet.key["until found out"] = bars = panel.barh(row, after_s, 0.6, color=COLOURS[0])
            panel.bar_label(bars, [f"{after_s:.1f} s" if after_s else "already"], padding=6, fontsize=NOTE_SIZE)
        if fault["convicted_after_s"] is not None:
            [sheet.key["convicted"]] = panel.plot(fault["convicted_after_s"], row, "x", color=DARK, markersize=6)
    others = [f" +{len(fault['nodes']) - 1}" if fault["nodes"][1:] else "" for fault in faults]
    panel.name_rows([f"{fault['kind']} {fault['nodes'][0]}{more}" for fault, more in zip(faults, others, strict=True)])
    panel.set(xlabel="Time since it began (s)", xlim=(0, 1.25 * max(panel.get_xlim()[1], 1.0)))
    return sheet


def _forgeries(run: PlayedRun) -> Chart:
    accepted, redone, checking = (
        np.array([figures["trust"][key] for _, figures in run.compared])
        for key in ("forged_accepted", "forged_redone", "checking_share")
    )
    sheet = Sheet(2)
    forged, work = sheet.panels
    sheet.key["accepted"] = plot_bars(forged, accepted, facecolor=RED)
    sheet.key["caught and redone"] = plot_bars(forged, redone, accepted, facecolor="#b5dcf3")
    plot_bars(work, 100 * checking, facecolor=GREY)
    for panel in sheet.panels:
        panel.name_rows([name for name, _ in run.compared])
    forged.set(xlabel="Forged results", xlim=(0, 1.05 * max((accepted + redone).max(), 4)))
    linear(forged.xaxis, integer=True)
    work.set(xlabel="Checks (% of all cycles)", xlim=(0, 1.05 * max(100 * checking.max(), 1)))
    return Chart("forgeries", "Forged results and checking work", "For each policy, on this run's seed.", sheet)
