"""The fields of an observation that come from a network's links, or from radios whose rates vary."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.service.reports import Reports
from edgeledger.model.network import network_of, observed_routes
from edgeledger.scenario.schema.scenario import Scenario


class RouteFacts:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._network = scenario, network_of(scenario)

    def observe(self, reports: Reports, channel_backlog_s: NDArray[np.float64]) -> dict[str, Any]:
        """The relay knows the wired links' backlogs, and each cell its own radio's."""
        network, backlog_s = self._network, np.zeros(len(self._network.links))
        if network.routed:
            backlog_s[: len(reports.link_backlogs_s)] = reports.link_backlogs_s
            backlog_s[: network.cells] = channel_backlog_s
            for cell, report in reports.cells.items():
                backlog_s[network.cells + cell] = report.download_backlog_s
        return observed_routes(self._scenario, network, reports.slot * self._scenario.slot, backlog_s)
