"""Estimates of what a network can carry, and of how long a block can take to cross it."""

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.network import routings
from edgeledger.model.rates import longest_s, steps_of
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.radio import uplink_bps
from edgeledger.scenario.world.routing import Routing

# Payloads that could fill this share of a link may queue there for as long as a cell lets its tasks wait.
_CROWDED_SHARE = 0.5


def proposal_bit_s(scenario: Scenario, routing: Routing) -> NDArray[np.float64]:
    """[servers, servers]: the most that a bit of a proposal takes from one edge server to another on idle links.

    Each validator gets its own copy, and on every link this one may be the last of those that share the link.
    """
    servers, edges, bps = len(scenario.servers), scenario.edges, routing.topology.bps
    hops = np.array(list(routing.hops()), np.int64).reshape(-1, servers + 1, servers + 1)
    bit_s = np.zeros((servers, servers))
    for proposer in edges:
        links = hops[:, proposer, edges]
        copies = np.bincount(links[links >= 0], minlength=len(bps)).clip(max=max(scenario.seats - 1, 1))
        bit_s[proposer, edges] = np.append(copies / bps, 0.0)[links].sum(axis=0)
    return bit_s


def proposal_sharing(scenario: Scenario) -> NDArray[np.float64]:
    """[servers, servers]: how many times longer that is than for a lone message, with every link up."""
    routing = Routing.of(scenario)
    lone_s = routing.bit_s[:-1, :-1]
    return np.asarray(np.divide(proposal_bit_s(scenario, routing), lone_s, np.ones_like(lone_s), where=lone_s > 0))


def worst_proposal_bit_s(scenario: Scenario) -> NDArray[np.float64]:
    """The same on the worst routes that `cut` faults bring about."""
    return np.asarray(np.max([proposal_bit_s(scenario, routing) for routing, _ in routings(scenario)[0]], axis=0))


def proposal_wait_s(scenario: Scenario) -> NDArray[np.float64]:
    """[servers, servers]: how much longer a proposal may take behind payloads, and where rates vary.

    A slot's payloads may all be ahead of it. On a link that they can crowd, so may those of a whole deadline.
    """
    tables, workload = [routing for routing, _ in routings(scenario)[0]], scenario.workload
    topology, servers = tables[0].topology, len(scenario.servers)
    task_bits = max(workload.mean_bits, workload.mean_result_bits)
    sent_bps = np.minimum(scenario.offered_per_s.sum(axis=0) * task_bits, uplink_bps(scenario).max(axis=1)).sum()
    share = sent_bps / topology.bps
    waits_s = share * np.where(share > _CROWDED_SHARE, max(workload.mean_deadline, scenario.slot), scenario.slot)
    waits_s += 2 * task_bits / topology.bps
    bits = max(scenario.ledger.block_sizes) * max(scenario.seats - 1, 1)
    dips_s = np.array([*(longest_s(steps_of(*trace), bits) for trace in topology.traces), 0.0])[topology.trace]
    dips_s = (dips_s - bits / topology.bps).clip(min=0.0)
    worst_s = np.max([each.along(waits_s, np.maximum) + each.along(dips_s) for each in tables], axis=0)
    return np.asarray(worst_s[:servers, :servers])


def carried_per_s(scenario: Scenario) -> float:
    """About the most tasks a second that the servers can execute, given the links from the access servers to them.

    The routes are filled one after another, the shortest first, until a link or the CPU at the end is full.
    """
    routing, workload, servers = Routing.of(scenario), scenario.workload, len(scenario.servers)
    hops = np.array(list(routing.hops()), np.int64).reshape(-1, servers + 1, servers + 1)
    spare_per_s = np.array([server.speed * server.cores for server in scenario.servers]) / workload.mean_cycles
    spare_bps, total = routing.topology.bps.copy(), 0.0
    entries = np.unique(routing.topology.access)
    order = np.argsort(routing.delay_s[entries, :servers], axis=None, kind="stable")
    for entry, server in zip(entries[order // servers], order % servers, strict=True):
        if spare_per_s[server] > 0:
            ways = (hops[:, entry, server], workload.mean_bits), (hops[:, server, entry], workload.mean_result_bits)
            used = [(links[links >= 0], bits) for links, bits in ways if bits]
            per_s = min([spare_per_s[server], *(spare_bps[links].min(initial=np.inf) / bits for links, bits in used)])
            for links, bits in used:
                spare_bps[links] -= per_s * bits
            spare_per_s[server] -= per_s
            total += per_s
    return float(total)
