"""Bulk messages in a network, which are stored and forwarded, and radios whose rates vary.

A message is a part. Each link is a channel, whose queue holds the parts that it is bringing to its far end.
"""

from typing import Any

from edgeledger.model import rates, routes
from edgeledger.model.routes import NO_LINK
from edgeledger.twin.carriers import await_carrier
from edgeledger.twin.compiling import compiled
from edgeledger.twin.queues import push, set_timer
from edgeledger.twin.records import CARRYING, DROPPED, LOST, NEVER, NOBODY, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState

# Every function of the model that a kernel reaches, here or in `links` and `faults`.
compiled(routes.radio_link), compiled(routes.next_link), compiled(routes.table_at), compiled(routes.book)
compiled(routes.fault_factor), compiled(routes.chance), compiled(routes.reconnected_s), compiled(routes.observe_routes)
compiled(routes.varies), compiled(routes.through_s), compiled(routes.recent_bps)
compiled(rates.bits_by), compiled(rates.trace_through_s)


@compiled
def channel_of_link(setup: Setup, link: int) -> int:
    """A cell's radio upwards is its source's own channel."""
    return link * setup.channels_each if link < setup.network.cells else setup.first_link_channel + link


@compiled
def launch(state: TwinState, setup: Setup, index: int, one: int, other: int, bits: float, now_s: float) -> None:
    """Send a part from one node to another. It keeps its stage, and goes on from that once it is wholly there."""
    part = state.parts[index]
    part.vertex, part.bound_for, part.carried_bits = one, other, bits
    forward(state, setup, index, now_s)


@compiled
def is_under_way(part: Record) -> bool:
    """Whether a part that comes off a channel has further to go."""
    return bool(part.bound_for != NOBODY and part.vertex != part.bound_for)


@compiled
def forward(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """Book the part on its next link. It passes at once over those that take no time, but for the last."""
    part, net, due_s, link = state.parts[index], setup.network, now_s, 0
    while due_s == now_s and part.vertex != part.bound_for:
        link = routes.next_link(net, state.progress.routes, part.vertex, part.bound_for)
        if link == NO_LINK:
            _drop(state, setup, index, now_s)
            return
        channel, hop = state.channels[channel_of_link(setup, link)], state.hops[link]
        if setup.holds_rates:
            start_s = max(channel.free_s, now_s)
            end_s, whole = start_s + part.carried_bits / hop.hop_bps, True
        else:
            start_s, end_s, whole = routes.book(net, link, channel.free_s, now_s, part.carried_bits)
        _count(hop, part.carried_bits, now_s, start_s, end_s, whole)
        channel.free_s = due_s = end_s
        if whole:
            part.vertex, due_s = net.links[link].head, end_s + net.links[link].delay_s
    _await_end(state, channel_of_link(setup, link), index, due_s)


@compiled
def _await_end(state: TwinState, channel: int, index: int, due_s: float) -> None:
    push(state, channel, index, due_s)
    if state.queues[channel].head == index:
        set_timer(state.timers, channel, due_s)


@compiled
def _drop(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """No route is left. A cell finds that out by probing, and a validator is told that its proposal will never come."""
    part = state.parts[index]
    if part.task == NOBODY:
        part.vertex, part.download_s = part.bound_for, NEVER
        _await_end(state, setup.first_link_channel, index, now_s)
    elif part.stage >= CARRYING:
        part.stage = DROPPED
        await_carrier(state, setup, index, now_s)
    else:
        part.stage = LOST


@compiled
def _count(hop: Record, bits: float, now_s: float, start_s: float, end_s: float, whole: bool) -> None:
    hop.messages += whole
    hop.bits += bits * whole
    hop.busy_s += end_s - start_s
    hop.waited_s += start_s - now_s


@compiled
def on_air_s(state: TwinState, setup: Setup, cell: int, server: int, bits: float, now_s: float, start_s: float) -> Any:
    """How long a cell's radio takes for so many bits, which are ready now and start then. The setup `has_links`."""
    link = routes.radio_link(setup.network, cell, server)
    if setup.holds_rates:
        return bits / state.hops[link].hop_bps
    end_s = routes.through_s(setup.network, link, start_s, bits)
    _count(state.hops[link], bits, now_s, start_s, end_s, True)
    return end_s - start_s


@compiled
def leave_radio(setup: Setup, part: Record, cell: int, sent_s: float) -> Any:
    """A payload is off the air then. Returns when it is at the access server, from where it is forwarded."""
    radio = setup.network.links[cell]
    part.vertex, part.bound_for, part.carried_bits = radio.head, part.server, part.bits
    return sent_s + radio.delay_s


@compiled
def radio_bps(state: TwinState, setup: Setup, cell: int, server: int) -> Any:
    """As it was last observed."""
    if setup.has_links:
        return state.hops[routes.radio_link(setup.network, cell, server)].hop_bps
    return setup.uplink_bps[cell, server]


@compiled
def access_of(setup: Setup, cell: int) -> int:
    return int(setup.network.links[cell].head)


@compiled
def note_backlogs(state: TwinState, setup: Setup, now_s: float) -> None:
    for link in range(len(state.hops)):
        state.hops[link].hop_backlog_s = max(state.channels[channel_of_link(setup, link)].free_s - now_s, 0.0)


@compiled
def observe(state: TwinState, setup: Setup, out: Any, now_s: float) -> None:
    """Fill in each link's rate, and in a network each route. The backlogs must have been noted."""
    net = setup.network
    for link in range(len(state.hops)):
        state.hops[link].hop_bps = routes.recent_bps(net, link, now_s, setup.slot_s)
    if setup.routed:
        routes.observe_routes(net, routes.table_at(net, now_s), state.hops, out)


@compiled
def plan(
    state: TwinState, setup: Setup, one: int, server: int, bits: float, at_s: float, booked: int
) -> tuple[float, float]:
    """For a message that leaves one server for another, `at_s` after the links were observed.

    Returns what it takes beyond the route's delay, and its time on the slowest link. So many such messages as `booked`
    are added to the observed backlogs.
    """
    taken_s, slowest_s, vertex = 0.0, 0.0, one
    while vertex != server:
        link = setup.network.next_links[state.progress.routes, vertex, server]
        if link == NO_LINK:
            return NEVER, 0.0
        hop, terms = state.hops[link], setup.network.links[link]
        start_s, own_s = max(at_s, hop.hop_backlog_s), bits / hop.hop_bps
        if booked:
            hop.hop_backlog_s = start_s + booked * own_s
        taken_s, slowest_s = taken_s + start_s - at_s + own_s, max(slowest_s, own_s)
        at_s, vertex = start_s + own_s + terms.delay_s, int(terms.head)
    return taken_s, slowest_s
