"""The part of an observation that says how far each server can be trusted. No server's own word goes into it."""

from typing import Any

import numpy as np

from edgeledger.controller.service import metrics
from edgeledger.controller.service.chain_view import ChainView
from edgeledger.controller.service.reports import Reports
from edgeledger.model.service import kept_share, service_hz
from edgeledger.scenario.schema.scenario import Scenario


class ServerStanding:
    def __init__(self, scenario: Scenario) -> None:
        self._servers = [server.node for server in scenario.servers]
        self._stated_hz = np.array([server.speed for server in scenario.servers])
        self._kept_share, self._slot = kept_share(scenario.slot), -1
        self._counts = np.zeros((scenario.cells.count, len(self._servers), 3), np.int64)
        """Passed, mismatched and unanswered. A cell's last report stands while it is silent."""
        self._served = np.zeros((len(self._servers), 2))
        """Cycles and seconds."""

    def observe(self, reports: Reports, chain: ChainView) -> dict[str, Any]:
        """The observation's fields, without their batch axis."""
        self._served *= self._kept_share ** (reports.slot - self._slot)
        self._slot = reports.slot
        for cell, report in reports.cells.items():
            self._counts[cell] = 0
            for server, seen in report.seen.items():
                self._counts[cell, server] = seen.passed, seen.mismatched, seen.unanswered
                self._served[server] += seen.served_cycles, seen.served_s
        passed, mismatched, unanswered = self._counts.sum(axis=0).T
        fields = {
            "checked": passed + mismatched,
            "mismatched": mismatched,
            "unanswered": unanswered,
            "reputation": np.array(chain.final.reputation),
            "convicted": np.array([node in chain.final.convicted for node in self._servers]),
            "service_hz": service_hz(self._served[:, 0], self._served[:, 1], self._stated_hz),
        }
        metrics.note_standing(fields, self._servers)
        return fields
