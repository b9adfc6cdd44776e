"""Tells the nodes that were lost in a live run from those that the scenario took down."""

from collections.abc import Sequence
from typing import Any

from edgeledger.proto import testbed_pb2 as pb

# A node may start a fault this much before it is due by the operator's clock.
_EARLY_S = 0.25
_SILENT = "it stopped answering"


class Losses:
    """Times are scenario time."""

    def __init__(self, faults: Sequence[pb.Fault]) -> None:
        self._faults = [fault for fault in faults if fault.kind in ("kill", "pause")]
        self._kills_to_come = sorted((f for f in faults if f.kind == "kill"), key=lambda fault: fault.start_s)
        self._losses: list[tuple[float, str, str]] = []
        """When, who and how."""
        self.busy: set[str] = set()
        """Nodes whose own computing, which is part of the experiment, keeps them from answering."""

    def is_scheduled(self, node: str, from_s: float, until_s: float) -> bool:
        """Whether the scenario has the node killed or paused at some moment of that time."""
        return any(node in f.nodes and f.start_s - _EARLY_S <= until_s and from_s <= f.end_s for f in self._faults)

    def note_disconnected(self, node: str, at_s: float) -> None:
        """Each of the scenario's kills explains one broken connection, however late that is noticed."""
        for fault in self._kills_to_come:
            if node in fault.nodes and fault.start_s - _EARLY_S <= at_s:
                self._kills_to_come.remove(fault)
                return
        if not self.is_scheduled(node, at_s, at_s):
            self.note(node, at_s, "its process ended or its connection broke")

    def note_silent(self, node: str, from_s: float, until_s: float) -> None:
        if not self.is_scheduled(node, from_s, until_s):
            self.note(node, from_s, _SILENT)

    def note(self, node: str, at_s: float, how: str) -> None:
        self._losses.append((max(at_s, 0.0), node, how))

    def entries(self) -> list[dict[str, Any]]:
        """For the summary: when and how each node was first lost."""
        first: dict[str, dict[str, Any]] = {}
        for at_s, node, how in self._losses:
            if how != _SILENT or node not in self.busy:
                first.setdefault(node, {"node": node, "at_s": at_s, "how": how})
        return list(first.values())

    def advice(self) -> str:
        """Why the run is not faithful, or nothing if no node was lost."""
        lost = ["{node} was lost at {at_s:.1f} s ({how})".format(**entry) for entry in self.entries()]
        if not lost:
            return ""
        return f"Outside the scenario, {', '.join(lost)}. See logs/, find what stopped or paused it, and run again."
