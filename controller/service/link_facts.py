"""The fields of an observation that nodes measure under `links.emulate: false`."""

from typing import Any

from edgeledger.controller.service.reports import Reports
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import delays_s, uplink_bps


class MeasuredLinks:
    """The stated figures stand until a node reports its own, and its last report stands while it is silent."""

    def __init__(self, scenario: Scenario) -> None:
        servers, delays = len(scenario.servers), delays_s(scenario)
        self._bps, self._delay_s = uplink_bps(scenario), delays[servers:-1, :servers]
        self._link_delay_s = delays[:servers, :servers]

    def observe(self, reports: Reports) -> dict[str, Any]:
        self._bps, self._delay_s = self._bps.copy(), self._delay_s.copy()
        for cell, report in reports.cells.items():
            self._bps[cell], self._delay_s[cell] = report.link_bps, report.link_delays_s
        self._link_delay_s = reports.of_servers("link_delays_s", self._link_delay_s)
        return {
            "uplink_bps": self._bps,
            "route_bps": self._bps,
            "route_delay_s": self._delay_s,
            "link_delay_s": self._link_delay_s,
        }
