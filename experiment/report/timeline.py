"""A played run as its charts see it, and the time axis that they share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from numpy.typing import NDArray

from edgeledger.experiment.report.lettering import NOTE_SIZE, text_height, wrap
from edgeledger.experiment.report.plots import MAX_POINTS
from edgeledger.experiment.report.sheet import Sheet
from edgeledger.experiment.report.style import GREY, RED
from edgeledger.model.episode import Episode
from edgeledger.model.faults import draw_faults
from edgeledger.scenario.schema.scenario import Scenario

_AXIS_LENGTH = 200.0
"""In points: about that of the time axis."""


@dataclass(frozen=True)
class PlayedRun:
    scenario: Scenario
    summary: dict[str, Any]
    episode: Episode
    twin: Episode | None
    """The prediction of a live run."""

    @property
    def times_s(self) -> Any:
        """Of each slot's start."""
        return self.episode.slots["slot"] * self.scenario.slot

    @property
    def end_s(self) -> float:
        return float(self.summary["slots"] * self.scenario.slot)

    @property
    def edges_s(self) -> NDArray[np.float64]:
        """Of the bins in which tasks are counted."""
        return np.linspace(0, self.end_s, min(len(self.times_s), MAX_POINTS) + 1)

    @property
    def servers(self) -> list[str]:
        return [server.name for server in self.scenario.servers]

    @property
    def compared(self) -> list[tuple[str, dict[str, Any]]]:
        """The figures of the run, its twin and its baselines, by name."""
        summary = self.summary
        named = [(summary["policy"], summary), ("its twin", summary["twin"]), *summary["baselines"].items()]
        return [(name, figures) for name, figures in named if figures]

    def rate(self, created_s: NDArray[Any]) -> Any:
        """Tasks a second, between each pair of edges."""
        return np.histogram(created_s, self.edges_s - 1e-9)[0] / np.diff(self.edges_s)

    def timeline(self, panels: int = 1, end_s: float | None = None) -> Sheet:
        """Panels on one time axis, with the warm-up and the faults shaded. A single panel names them, where it can."""
        sheet = Sheet(panels, same_x=True)
        sheet.panels[-1].set(xlabel="Time (s)", xlim=(0, end_s or self.end_s))
        corners = [[(start, 0), (end, 0), (end, 1), (start, 1)] for start, end, *_ in self._spans]
        for panel in sheet.panels if corners else ():
            colours, across = [colour for *_, colour in self._spans], panel.get_xaxis_transform()
            spans = PolyCollection(corners, facecolors=colours, alpha=0.12, lw=0, zorder=0, transform=across)
            panel.add_collection(spans, autolim=False)
        panel, free_s = sheet.panels[0], 0.0
        for start_s, _, name, _ in self._spans if panels == 1 else ():
            at_s, text = max(start_s, free_s), wrap(name, panel.height - 4, NOTE_SIZE)
            width_s = text_height(text, NOTE_SIZE) / _AXIS_LENGTH * self.end_s
            if at_s - start_s <= width_s and at_s + width_s <= self.end_s:
                panel.text(at_s, 0.99, text, transform=across, rotation=90, va="top", fontsize=NOTE_SIZE)
                free_s = at_s + width_s
        return sheet

    @cached_property
    def _spans(self) -> list[tuple[float, float, str, str]]:
        """The start, end, name and colour of the warm-up, and of each fault that struck."""
        spans = [(0.0, self.scenario.warmup, "warm-up", GREY)] if self.scenario.warmup else []
        names = list(self.scenario.target_index)
        for fault in draw_faults(self.scenario, self.summary["seed"]):
            if fault.start_s < self.end_s:
                name = f"{fault.kind} {names[fault.nodes[0]]}"
                spans.append((fault.start_s, min(fault.end_s, self.end_s), name, RED))
        return sorted(spans)
