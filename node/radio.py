"""Times what a cell sends and receives over the air."""

from edgeledger.model import routes
from edgeledger.model.network import has_links, network_of
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.task import Parcel, Route


class Radio:
    """Each method books one direction of a route's channel, and returns when the transmission starts and ends."""

    def __init__(self, cell: LedgerNode) -> None:
        self._cell, self._index = cell, cell.scenario.cell_nodes.index(cell.name)
        self._network = None
        if has_links(cell.scenario):
            self._network = cell.links.paths.network if cell.links.paths else network_of(cell.scenario)

    def upload(self, route: Route, bits: float, now_s: float) -> tuple[float, float]:
        return self._reserve(route, bits, now_s, down=False)

    def download(self, route: Route, bits: float, now_s: float) -> tuple[float, float]:
        """The message has had the radio's delay already, though on a network that follows the transmission."""
        delay_s = self._cell.links.paths.radio_delay_s if self._cell.links.paths else 0.0
        start_s, end_s = self._reserve(route, bits, now_s - delay_s, down=True)
        return start_s + delay_s, end_s + delay_s

    def download_result(self, parcel: Parcel, bits: float, now_s: float) -> tuple[float, float]:
        """Unless the radio's rate is a link's or a file's, a result that is no step's returns at its upload's rate."""
        if self._network or parcel.parts[0].task.graph or not self._cell.scenario.links.emulate:
            return self.download(parcel.route, bits, now_s)
        start_s, end_s = parcel.on_air_s
        seconds = (end_s - start_s) * bits / sum(part.bits for part in parcel.parts)
        return parcel.route.channels.down.reserve(now_s, seconds)

    def _reserve(self, route: Route, bits: float, now_s: float, down: bool) -> tuple[float, float]:
        cell, network = self._cell, self._network
        channel = route.channels.down if down else route.channels.up
        if not cell.scenario.links.emulate:
            # Nothing waits for these times. They are estimates, for the backlog that a policy sees and for energy.
            seconds = 0.0 if down else bits / cell.links.measured_bps.get(cell.servers[route.server], route.rate_bps)
            channel.reserve(now_s, seconds)
            return now_s, now_s + seconds
        if network and network.routed:
            link = self._index + down * network.cells
            start_s, end_s, whole = routes.book(network, link, channel.free_s, now_s, bits)
            cell.run.tick.bookings.add(link=link, bits=bits * whole, busy_s=end_s - start_s, waited_s=start_s - now_s)
            channel.free_s = end_s
            return start_s, end_s
        start_s = channel.next_start_s(now_s)
        bits /= cell.links.slowdown(cell.servers[route.server], start_s)
        if network:
            link = routes.radio_link(network, self._index, route.server)
            return channel.reserve(now_s, routes.through_s(network, link, start_s, bits) - start_s)
        return channel.reserve(now_s, route.upload_s(bits, start_s))
