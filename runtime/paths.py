"""A node's ways to its peers on a network, as faults change them."""

from edgeledger.model import routes
from edgeledger.model.network import network_of, route_delays_s
from edgeledger.scenario.schema.scenario import Scenario


def wired_end(network: routes.Network, node: int) -> tuple[int, float]:
    """The vertex at which a node meets the wired links, and the delay to it. A cell's is its access server."""
    cell = node - network.servers
    if 0 <= cell < network.cells:
        return int(network.links[cell]["head"]), float(network.links[cell]["delay_s"])
    return node, 0.0


class Paths:
    def __init__(self, scenario: Scenario, node: str) -> None:
        self.network = network = network_of(scenario)
        self._index = {name: index for index, name in enumerate(scenario.nodes)}
        self._has_faults = bool(network.links["stop_fault"].any())
        self._own = self._index[node]
        self._delays_s: list[list[float]] = route_delays_s(scenario)[:, self._own].tolist()
        self.radio_delay_s = wired_end(network, self._own)[1]
        """How long a message takes from this node to the wired links: nothing, unless it is a cell."""
        entries = {name: wired_end(network, index)[0] for name, index in self._index.items()}
        self.relayed = {name for name, vertex in entries.items() if vertex != entries[node]}
        """The peers that lie beyond wired links. A cell and its access server have only the radio between them."""

    def delay_s(self, peer: str, at_s: float) -> float:
        return self._delays_s[routes.table_at(self.network, at_s)][self._index[peer]]

    def radio_is_cut(self, at_s: float) -> bool:
        """For a cell."""
        return not routes.fault_factor(self.network, self._own - self.network.servers, routes.CUT, at_s)

    def chance(self, peer: str, at_s: float) -> float:
        """That a message which is sent then has a route, and that no link on it loses the message."""
        if not self._has_faults:
            return 1.0
        return routes.chance(self.network, self._own, self._index[peer], at_s)
