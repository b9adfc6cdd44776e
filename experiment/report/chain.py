"""The charts of a run's blocks."""

from collections.abc import Iterator, Mapping
from typing import Any

from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.report.plots import spread_indices, thin, thinned
from edgeledger.experiment.report.sheet import Sheet
from edgeledger.experiment.report.style import RED
from edgeledger.experiment.report.timeline import PlayedRun


def chain_charts(run: PlayedRun) -> Iterator[Chart]:
    blocks = run.episode.blocks
    commit_s, means = blocks["committed_s"] - blocks["proposed_s"], thinned(len(blocks["height"]), "blocks")
    sheet = _per_block(run, {"Records": blocks["records"], "Commit (s)": commit_s})
    if len(changed := (blocks["view"] > 0).nonzero()[0]):
        changed = changed[spread_indices(len(changed))]
        marks = sheet.panels[1].plot(blocks["committed_s"][changed], commit_s[changed], "x", color=RED)
        [sheet.key["after a view change"]] = marks
    caption = f"{len(commit_s):,} blocks: their records, and the time from proposal to commit.{means}"
    yield Chart("chain", "The chain", caption, sheet)
    if "messages" in blocks:
        sheet = _per_block(run, {"Messages": blocks["messages"], "Size (kB)": blocks["message_bytes"] / 1e3})
        caption = "What validators sent each other to agree on each block. A proposal counts at its emulated size."
        yield Chart("traffic", "The cost of agreement", caption + means, sheet)


def _per_block(run: PlayedRun, columns: Mapping[str, Any]) -> Sheet:
    """A panel for each column, which starts at zero."""
    committed_s = run.episode.blocks["committed_s"]
    sheet = run.timeline(len(columns), 1.01 * max(run.end_s, committed_s[-1]))
    for panel, (label, values) in zip(sheet.panels, columns.items(), strict=True):
        panel.plot(thin(committed_s), thin(values), ".", markersize=3, clip_on=False)
        panel.update_datalim([(0, 0)])
        panel.set_ylabel(label)
        panel.margins(y=0.06)
    return sheet
