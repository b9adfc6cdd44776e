"""What must hold between the network, the rates from files, and the rest of a scenario."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from edgeledger.scenario import limits
from edgeledger.scenario.loading.mistakes import KeyPath, Mistake, named_nodes
from edgeledger.scenario.schema.faults import LINK_KINDS
from edgeledger.scenario.schema.keys import nearest
from edgeledger.scenario.schema.network import Network
from edgeledger.scenario.schema.rates import RateFile
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.topology import Topology, topology_of

Ends = tuple[int, int]


def only_for_cells(scenario: Scenario) -> Iterator[Mistake]:
    """Check this before any file is read."""
    if scenario.problem == "cells":
        return
    keys: dict[KeyPath, object] = {("network",): scenario.network, ("radio", "rate"): scenario.radio.rate}
    keys |= {
        ("workload", "classes", index, "graph"): each.graph for index, each in enumerate(scenario.workload.classes)
    }
    keys[("links", "pairs")] = any(isinstance(pair.rate, RateFile) for pair in scenario.links.pairs)
    for path, given in keys.items():
        if given:
            what = "a rate from a file" if path == ("links", "pairs") else "this"
            yield path, f"{what} is for the cells problem; remove it, or start from `extends: continuum`"


def radio_rates(scenario: Scenario) -> Iterator[Mistake]:
    rates, cells = scenario.radio.rate, scenario.cells.count
    if isinstance(rates, tuple) and len(rates) != cells:
        problem = f"it lists {len(rates):,}, and cells.count is {cells:,}"
        yield ("radio", "rate"), f"{problem}; give one rate for each, or a single rate with no list"
    node, servers = scenario.node_index, len(scenario.servers)
    for index, pair in enumerate(scenario.links.pairs):
        low, high = sorted(node[name] for name in pair.between)
        if isinstance(pair.rate, RateFile) and not low < servers <= high < len(node) - 1:
            problem = "here only the radio between a cell and a server takes a file"
            yield ("links", "pairs", index, "rate"), f"{problem}; put other links in network.links"


def network_mistakes(scenario: Scenario) -> Iterator[Mistake]:
    """Each check may rely on those before it."""
    if not (network := scenario.network):
        for server in (server for server in scenario.servers if server.at):
            yield ("servers", server.name, "at"), "this names a router, and the scenario has no `network`; add one"
        return
    for check in (_routers, _links, _attachments):
        yield from check(scenario, network)
    topology = topology_of(scenario)
    yield from _repeated_links(topology)
    yield from _unreachable(scenario, network, topology)


def link_faults(scenario: Scenario) -> Iterator[Mistake]:
    """The network must be sound, and the faults' names known."""
    faults = [(index, fault) for index, fault in enumerate(scenario.faults) if fault.kind in LINK_KINDS]
    if not scenario.network:
        for index in (index for index, fault in faults if fault.cut):
            yield ("faults", index, "cut"), "this needs a `network`; in the mesh, use `lose` with `share: 1`"
    elif faults:
        topology, neighbours = topology_of(scenario), defaultdict(list)
        links = [(topology.names[start], topology.names[end]) for start, end in _ends(topology)]
        links += zip(scenario.cell_nodes, (topology.names[server] for server in topology.access), strict=True)
        for start, end in links:
            neighbours[start].append(end)
            neighbours[end].append(start)
        for index, fault in faults:
            one, other = fault.targets
            if other not in neighbours[one]:
                advice = nearest(other, neighbours[one]) if neighbours[one] else "name a link's two ends"
                yield ("faults", index, fault.kind), f"no link joins {one} and {other}; {advice}"


def _routers(scenario: Scenario, network: Network) -> Iterator[Mistake]:
    if len(scenario.routers) > limits.ROUTERS:
        yield ("network", "routers"), f"the limit is {limits.ROUTERS:,} routers, with those of the map"
    taken = set(scenario.node_index)
    for index, name in enumerate(network.routers):
        if name in taken:
            yield ("network", "routers", index), f"another router or node is already called {name}; rename this one"
        taken.add(name)


def _links(scenario: Scenario, network: Network) -> Iterator[Mistake]:
    vertices = scenario.vertex_index
    for index, link in enumerate(network.links):
        path = ("network", "links", index)
        for cell in (name for name in link.directions[0] if name.startswith("cell-") and name not in vertices):
            yield path, f"{cell} is reached by radio; see network.access for its server, and radio.rate for its rate"
        yield from named_nodes(link.directions[0], vertices, path, "router or server")
        if not (link.rate or network.default_rate):
            yield path, "give it a rate, or set network.default_rate"


def _attachments(scenario: Scenario, network: Network) -> Iterator[Mistake]:
    routers, servers = set(scenario.routers), [server.name for server in scenario.servers]
    for server in scenario.servers:
        if server.at and server.at not in routers:
            advice = nearest(server.at, scenario.routers) if routers else "list it in network.routers"
            yield ("servers", server.name, "at"), f"there is no router called {server.at}; {advice}"
    if network.controller:
        yield from named_nodes(
            [network.controller], scenario.vertex_index, ("network", "controller"), "router or server"
        )
    cells = dict.fromkeys(scenario.cell_nodes)
    for cell, server_name in network.access.items():
        yield from named_nodes([cell], cells, ("network", "access", cell), "cell")
        yield from named_nodes([server_name], servers, ("network", "access", cell), "server")


def _ends(topology: Topology) -> list[Ends]:
    return list(zip(topology.start.tolist(), topology.end.tolist(), strict=True))


def _repeated_links(topology: Topology) -> Iterator[Mistake]:
    for (start, end), times in Counter(_ends(topology)).items():
        if times > 1:
            problem = f"there is more than one link from {topology.names[start]} to {topology.names[end]}"
            yield ("network", "links"), f"{problem}; keep one, and note that `between` and `at` give both directions"


def _unreachable(scenario: Scenario, network: Network, topology: Topology) -> Iterator[Mistake]:
    """A map may have routers that lead nowhere, as published ones do, so long as nothing sits at them."""
    names, servers, links = topology.names, len(scenario.servers), _ends(topology)
    needed = [*range(servers), topology.controller, *range(len(names) - len(network.routers), len(names))]
    onward, back = _reached(links), _reached((end, start) for start, end in links)
    for vertex in needed:
        if vertex not in onward or vertex not in back:
            start, end = (0, vertex) if vertex not in onward else (vertex, 0)
            problem = f"{names[end]} is unreachable from {names[start]}"
            yield ("network",), f"{problem}; add a link in that direction, or attach a server to a router with `at`"


def _reached(links: Iterable[Ends]) -> set[int]:
    """The vertices that the links lead to from vertex 0."""
    leads_to = defaultdict(list)
    for start, end in links:
        leads_to[start].append(end)
    reached, to_visit = {0}, [0]
    while to_visit:
        new = set(leads_to[to_visit.pop()]) - reached
        reached |= new
        to_visit += new
    return reached
