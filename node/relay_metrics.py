"""The relay's metrics. docs/metrics.md lists them."""

import math
from collections.abc import Callable
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge

from edgeledger.model import routes
from edgeledger.scenario.schema.scenario import Scenario

_ENDS = ("from", "to")


class RelayMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        counter = partial(Counter, namespace="edgeledger", registry=registry)
        gauge = partial(Gauge, namespace="edgeledger", registry=registry)
        self.clock = counter("relay_clock_seconds", "Scenario time that has passed in runs")
        self._held = gauge("relay_held_bytes", "Real bytes of the messages that are crossing the network")
        self._bytes = counter("hop_bytes", "What bulk messages were charged on the link", _ENDS)
        self._busy = counter("hop_busy_seconds", "Time for which the link was booked", _ENDS)
        self._backlog = gauge("hop_backlog_seconds", "How long a message that comes now waits for the link", _ENDS)
        self._rate = gauge("hop_bytes_per_second", "The link's rate, as policies see it", _ENDS)
        self._counters: dict[int, tuple[Counter, Counter]] = {}

    def watch(
        self,
        scenario: Scenario,
        network: routes.Network,
        now_s: Callable[[], float],
        backlog_s: Callable[[int, float], float],
        held_bytes: Callable[[], float],
    ) -> None:
        """Follow a run's wired links. The gauges are worked out only when they are scraped, as a map has many."""
        names = list(scenario.target_index)
        self._backlog.clear()
        self._rate.clear()
        self._counters.clear()
        self._held.set_function(held_bytes)

        def follow(link: int, ends: tuple[str, str]) -> None:
            self._counters[link] = self._bytes.labels(*ends), self._busy.labels(*ends)
            self._backlog.labels(*ends).set_function(lambda: backlog_s(link, now_s()))
            self._rate.labels(*ends).set_function(lambda: routes.recent_bps(network, link, now_s(), scenario.slot) / 8)

        for link, terms in enumerate(network.links):
            if link >= 2 * network.cells and terms["rate_bps"] < math.inf:
                follow(link, (names[terms["tail"]], names[terms["head"]]))

    def count(self, link: int, bits: float, busy_s: float) -> None:
        if link in self._counters:
            charged, busy = self._counters[link]
            charged.inc(bits / 8)
            busy.inc(busy_s)
