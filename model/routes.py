"""How a message crosses the network. The twin compiles these functions, and live nodes call them.

Vertices are numbered as in `Scenario.target_index`: the nodes, and then the routers.
"""

import math
from typing import Any, NamedTuple

from edgeledger.model.rates import bits_by, trace_through_s
from edgeledger.model.records import record

NO_LINK = -1
CUT, LOSE, SLOW_LINK = range(3)
LEAST_BPS = 1.0
"""What an observation gives for a link or a route that carries nothing, so that a policy may divide by any rate."""
_LEAST_WINDOW_S = 0.1

LINK = record(
    ("delay_s", "f8"),
    ("rate_bps", "f8"),  # Its mean, where it varies.
    ("tail", "i4"),  # The vertex that it leaves.
    ("head", "i4"),
    ("first_step", "i4"),  # Its trace in `Network.steps`. The two are equal where the rate is constant.
    ("last_step", "i4"),
    ("first_fault", "i4"),  # Its span of `Network.faults`, without the last.
    ("stop_fault", "i4"),
)
FAULT = record(("start_s", "f8"), ("end_s", "f8"), ("amount", "f8"), ("kind", "i8"))
PERIOD = record(("start_s", "f8"), ("table", "i8"))
ROUTE = record(("bps", "f8"), ("delay_s", "f8"), ("backlog_s", "f8"))


class Network(NamedTuple):
    """Made by `model.network.network_of`. On the mesh, the only links are each cell's radio to each server."""

    links: Any
    """Of `LINK`. Where `routed`, cell c's radio is link c upwards and link `cells + c` downwards. The topology's links
    follow in their order, and the last two attach the controller."""
    next_links: Any
    """[tables, vertices, servers + 1]: the link to take towards each server, and towards the controller."""
    periods: Any
    """Of `PERIOD`, in order: the table that is in force from each time at which a link is cut or comes back."""
    steps: Any
    faults: Any
    servers: int
    cells: int
    routed: bool
    """Whether the scenario has a `network`."""


def radio_link(net: Network, cell: int, server: int) -> int:
    """The link by which a cell's upload to a server leaves."""
    return cell if net.routed else cell * net.servers + server


def table_at(net: Network, at_s: float) -> int:
    period = len(net.periods) - 1
    while period and net.periods[period]["start_s"] > at_s:
        period -= 1
    return int(net.periods[period]["table"])


def next_link(net: Network, table: int, vertex: int, node: int) -> int:
    """The link that leads on from a vertex towards another node, or `NO_LINK`."""
    cell = node - net.servers
    if not 0 <= cell < net.cells:
        return int(net.next_links[table, vertex, min(node, net.servers)])
    access = net.links[cell]["head"]
    if net.next_links[table, node, access] == NO_LINK:  # Its radio is cut.
        return NO_LINK
    return int(net.cells + cell if vertex == access else net.next_links[table, vertex, access])


def fault_factor(net: Network, link: int, kind: int, at_s: float) -> float:
    """What the faults of one kind leave of a link then: of its rate, or of its messages."""
    factor = 1.0
    for index in range(net.links[link]["first_fault"], net.links[link]["stop_fault"]):
        fault = net.faults[index]
        if fault["kind"] == kind and fault["start_s"] <= at_s < fault["end_s"]:
            factor *= fault["amount"] if kind == SLOW_LINK else 1 - fault["amount"]
    return factor


def chance(net: Network, one: int, other: int, at_s: float) -> float:
    """That no link loses a message which one node sends to another then. It is 0 if there is no route."""
    table, odds, vertex = table_at(net, at_s), 1.0, one
    while vertex != other:
        link = next_link(net, table, vertex, other)
        if link == NO_LINK:
            return 0.0
        odds, vertex = odds * fault_factor(net, link, LOSE, at_s), int(net.links[link]["head"])
    return odds


def reconnected_s(net: Network, one: int, other: int, at_s: float) -> float:
    """The first time from then on at which there is a route from one node to the other."""
    for period in range(len(net.periods)):
        if chance(net, one, other, at_s) > 0:
            break
        at_s = max(at_s, net.periods[period]["start_s"])
    return at_s


def varies(net: Network, link: int) -> bool:
    return bool(net.links[link]["first_step"] != net.links[link]["last_step"])


def through_s(net: Network, link: int, start_s: float, bits: float) -> float:
    """When so many bits that start on a link then are through. A `slow_link` fault counts as it is at their start."""
    terms, bits = net.links[link], bits / fault_factor(net, link, SLOW_LINK, start_s)
    if varies(net, link):
        return trace_through_s(net.steps, int(terms["first_step"]), int(terms["last_step"]), start_s, bits)
    return float(start_s + bits / terms["rate_bps"])


def book(net: Network, link: int, free_s: float, now_s: float, bits: float) -> tuple[float, float, bool]:
    """For a message that is at a link's start now: when it starts, when it ends, and whether it is through by then.

    The link is busy until `free_s`. If it is cut first, the message ends at the cut, and goes on from where it is now.
    """
    start_s = max(free_s, now_s)
    end_s, whole = through_s(net, link, start_s, bits), True
    for index in range(net.links[link]["first_fault"], net.links[link]["stop_fault"]):
        fault = net.faults[index]
        if fault["kind"] == CUT and now_s < fault["start_s"] < end_s:
            end_s, whole = fault["start_s"], False
    return min(start_s, end_s), end_s, whole


def recent_bps(net: Network, link: int, now_s: float, slot_s: float) -> float:
    """A link's rate as it is observed. One that varies gives its mean over the last slot, or over 100 ms if longer."""
    terms = net.links[link]
    bps, from_s = terms["rate_bps"], max(now_s - max(slot_s, _LEAST_WINDOW_S), 0.0)
    if varies(net, link) and now_s > 0:
        first, last = int(terms["first_step"]), int(terms["last_step"])
        bps = (bits_by(net.steps, first, last, now_s) - bits_by(net.steps, first, last, from_s)) / (now_s - from_s)
    bps *= fault_factor(net, link, SLOW_LINK, now_s)
    return float(max(bps, LEAST_BPS) if fault_factor(net, link, CUT, now_s) else LEAST_BPS)


def observe_routes(net: Network, table: int, hops: Any, out: Any) -> None:
    """Fill `out`, which is [servers + cells, servers] of `ROUTE`, from each link's `hop_bps` and `hop_backlog_s`.

    A message that is sent now, with no other behind it, arrives within `backlog_s + bits / bps + delay_s`. From a cell,
    the wait for its own radio comes on top.
    """
    for server in range(net.servers):
        for one in range(net.servers):
            bit_s, delay_s, backlog_s, vertex = 0.0, 0.0, 0.0, one
            while vertex != server:
                link = net.next_links[table, vertex, server]
                if link == NO_LINK:
                    bit_s = 1 / LEAST_BPS
                    break
                bit_s += 1 / hops[link]["hop_bps"]
                backlog_s = max(backlog_s, hops[link]["hop_backlog_s"] - delay_s)
                delay_s, vertex = delay_s + net.links[link]["delay_s"], int(net.links[link]["head"])
            route = out[one, server]
            route["bps"] = max(1 / bit_s, LEAST_BPS) if bit_s else math.inf
            route["delay_s"], route["backlog_s"] = delay_s, backlog_s
        for cell in range(net.cells):
            radio, route = net.links[cell], out[net.servers + cell, server]
            onward = out[radio["head"], server]
            route["bps"] = max(1 / (1 / hops[cell]["hop_bps"] + 1 / onward["bps"]), LEAST_BPS)
            route["delay_s"] = radio["delay_s"] + onward["delay_s"]
            route["backlog_s"] = max(onward["backlog_s"] - radio["delay_s"], 0.0)
