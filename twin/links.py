"""Whether a message gets from one node to another while faults are in force."""

import math
from typing import Any

from edgeledger.ledger import terms
from edgeledger.model import routes
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import NEVER
from edgeledger.twin.setup import LOSE, PARTITION, SLOW_LINK, Setup
from edgeledger.twin.state import TwinState

resend_wait_s, retry_wait_s = compiled(terms.resend_wait_s), compiled(terms.retry_wait_s)


@compiled
def delay_s(state: TwinState, setup: Setup, one: int, other: int) -> Any:
    """Of a small message from one node to another, by the routes in force."""
    return setup.delay_s[state.progress.routes, one, other]


@compiled
def uniform(number: int) -> float:
    """A hash in [0, 1): two rounds of multiply and shift that stay within 63 bits."""
    for _ in range(2):
        number = ((number ^ (number >> 16)) & 0xFFFFFFFF) * 0x45D9F3B & 0xFFFFFFFF
    return (number ^ (number >> 16)) / 2.0**32


@compiled
def link_state(faults: Any, named: Any, one: int, other: int, at_s: float) -> tuple[float, float, float]:
    """The chance that a message gets through, the factor on the link's rate, and when its partitions end."""
    chance, factor, ends_s = 1.0, 1.0, at_s
    for index in range(len(faults)):
        fault = faults[index]
        if fault.start_s <= at_s < fault.end_s and one != other:
            both = named[index, one] and named[index, other]
            if fault.kind == PARTITION and named[index, one] != named[index, other]:
                chance, ends_s = 0.0, max(ends_s, fault.end_s)
            elif fault.kind == LOSE and both:
                chance *= 1 - fault.amount
            elif fault.kind == SLOW_LINK and both:
                factor *= fault.amount
    return chance, factor, ends_s


@compiled
def chance(setup: Setup, one: int, other: int, at_s: float) -> float:
    if not setup.has_faults or len(setup.link_faults) == 1:
        return 1.0
    return _chance(setup.link_faults, setup.link_fault_nodes, setup.network, one, other, at_s)


@compiled
def _chance(faults: Any, named: Any, net: routes.Network, one: int, other: int, at_s: float) -> float:
    odds = link_state(faults, named, one, other, at_s)[0]
    return odds * routes.chance(net, one, other, at_s) if net.routed else odds


@compiled
def healed_s(setup: Setup, one: int, other: int, at_s: float) -> float:
    """When no partition parts two nodes any longer, and there is a route between them."""
    at_s = link_state(setup.link_faults, setup.link_fault_nodes, one, other, at_s)[2]
    return routes.reconnected_s(setup.network, one, other, at_s) if setup.routed else at_s


@compiled
def slowdown(setup: Setup, one: int, other: int, at_s: float) -> float:
    if not setup.has_faults or len(setup.link_faults) == 1:
        return 1.0
    return link_state(setup.link_faults, setup.link_fault_nodes, one, other, at_s)[1]


@compiled
def book_link(state: TwinState, setup: Setup, sender: int, receiver: int, bits: float, now_s: float) -> Any:
    """Put bits in line on the mesh's link between two servers. Returns when the last of them leaves."""
    start_s = max(now_s, state.link_free_s[sender, receiver])
    slot = int(min(start_s / setup.slot_s, len(state.link_bps) - 1))
    bps = state.link_bps[slot, sender, receiver] * slowdown(setup, sender, receiver, start_s)
    state.link_free_s[sender, receiver] = start_s + bits / bps
    return state.link_free_s[sender, receiver]


@compiled
def gets_through(state: TwinState, setup: Setup, one: int, other: int, at_s: float) -> bool:
    """For one message that is sent then."""
    odds = chance(setup, one, other, at_s)
    if odds == 1:
        return True
    state.progress.draws += 1
    return uniform(3 * state.progress.salt + 7919 * state.progress.draws) < odds


@compiled
def resending_s(odds: float, draw: int, slack_s: float, longest_s: float) -> float:
    """How much later one of the ledger's messages arrives for being lost and sent again. NEVER across a partition."""
    if odds == 0 or odds == 1:
        return 0.0 if odds else NEVER
    losses = math.floor(math.log1p(-uniform(draw)) / math.log1p(-odds))
    return resend_wait_s(slack_s, longest_s) + (losses - 1) * retry_wait_s(slack_s, longest_s) if losses else 0.0


@compiled
def is_awake(state: TwinState, node: int, at_s: float) -> bool:
    return bool(not state.nodes[node].dead and state.nodes[node].paused_until_s <= at_s)
