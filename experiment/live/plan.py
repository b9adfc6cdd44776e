"""What the operator works out before a live run: its scales, its genesis and each node's plan."""

import math
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from edgeledger.ledger.genesis import Caps
from edgeledger.model import capacity
from edgeledger.model.faults import draw_faults
from edgeledger.model.genesis import encode_genesis
from edgeledger.model.system import System
from edgeledger.node.task import PARCEL_S, most_parcel_parts
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.runtime.identity import Identity
from edgeledger.scenario.names import CONTROLLER, RELAY
from edgeledger.scenario.schema.graph import TaskGraph
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.radio import delays_s, uplink_bps
from edgeledger.scenario.world.tasks import draw_tasks

REFERENCE_HZ = 3e9
"""A real cycle is this much of one of the host's cores, whatever its clock really is."""
# With every server busy, their work takes at most these shares of all cores, and of one core.
_WORK_SHARE, _SERVER_SHARE = 0.35, 0.5
# The testbed's own CPU seconds for an order, for each validator that checks it, and for a node's slot or block.
_ORDER_S, _CHECK_S, _NODE_S = 0.0012, 0.0004, 0.001
# And for a task, whether or not it is taken, and however many share its order.
_TASK_S = 0.00005
# And for a message that goes through the relay.
_RELAYED_S = 0.001
# And for a step's output, and for each of its bits, which are made, carried and checked.
_OUTPUT_S, _OUTPUT_BIT_S = 0.0005, 1e-9
_OVERHEAD_SHARE = 0.25
# The CPU seconds for each bit of a payload, which is made, hashed at both ends, encrypted and copied.
_PAYLOAD_BIT_S = 2e-9
# That work should be through within the payload's emulated upload and this much more scenario time.
_PAYLOAD_SLACK_S = 0.03
# All nodes wake together for a slot or a block. The host should be through with them within this scenario time.
_RUSH_S = 0.012
# The CPU seconds in which a replica that does not validate reads a transaction. All of them do so as a block arrives,
# and its tasks wait meanwhile, so that may take only this share of the time between blocks.
_READING_S, _READING_SHARE = 0.00005, 0.03
_QUIET_SHARE = 0.08


@dataclass(frozen=True)
class Scales:
    work: float
    time: float
    rounds_per_cycle: float


def choose_scales(scenario: Scenario, host: pb.Calibration) -> Scales:
    """`auto` takes the cautious view that all nodes share one host."""
    system = System.of(scenario)
    speeds_hz = [server.speed * server.cores for server in scenario.servers]
    total_hz = sum(speeds_hz) + (0.0 if system.local is None else scenario.sources * float(system.local["speed_hz"]))
    work_in_real_time = REFERENCE_HZ * min(_WORK_SHARE * host.cores / total_hz, _SERVER_SHARE / max(speeds_hz))
    time_scale = scenario.time_scale if scenario.links.emulate and scenario.execution == "emulated" else 1.0
    if time_scale == "auto":
        needed = _overhead_cores(scenario, system) / (_OVERHEAD_SHARE * host.cores)
        needed = max(needed, len(scenario.live_nodes) * _NODE_S / host.cores / _RUSH_S)
        needed = max(needed, _reading_cores(scenario, system) / (_READING_SHARE * host.cores))
        needed = max(needed, _scale_for_payloads(scenario, host.cores))
        if scenario.work_scale != "auto":
            needed = max(needed, scenario.work_scale / work_in_real_time)
        time_scale = max(1.0, math.ceil(2 * needed) / 2)
    work_scale = min(1.0, work_in_real_time * time_scale) if scenario.work_scale == "auto" else scenario.work_scale
    return Scales(work_scale, time_scale, work_scale * host.rounds_per_s / REFERENCE_HZ)


def _scale_for_payloads(scenario: Scenario, cores: float) -> float:
    """A node answers nothing while it handles a payload, and one that is silent for long is given up."""
    workload, radio_bps = scenario.workload, float(capacity.best_radio_bps(scenario).max(initial=1.0))
    largest_bits = float(draw_tasks(scenario, 0)["bits"].max(initial=workload.mean_bits))
    for_the_largest = largest_bits * _PAYLOAD_BIT_S / (largest_bits / radio_bps + _PAYLOAD_SLACK_S)
    sent_bps = min(scenario.expected_tasks / scenario.duration * workload.mean_bits, radio_bps * scenario.sources)
    return max(for_the_largest, sent_bps * _PAYLOAD_BIT_S / (_OVERHEAD_SHARE * cores))


def _overhead_cores(scenario: Scenario, system: System) -> float:
    ledger, nodes, orders_per_s = scenario.ledger, len(scenario.live_nodes), _orders_per_s(scenario, system)
    relayed_s = _RELAYED_S if scenario.network else 0.0
    cores = (
        scenario.expected_tasks / scenario.duration * _TASK_S
        + orders_per_s * (_ORDER_S + relayed_s)
        + nodes * _NODE_S / scenario.slot
    )
    for graph, per_s in _graph_rates(scenario):
        cores += per_s * (len(graph.bits) * (_OUTPUT_S + relayed_s) + graph.bits.sum() * _OUTPUT_BIT_S)
    if ledger.consensus == "none":
        return cores
    # Records come in bunches after a slot's start, so even with no interval a block holds two on average.
    blocks_per_s = min(orders_per_s / 2, 1 / max(min(ledger.intervals), 8 * scenario.links.delay, 0.02))
    block_s = (nodes + ledger.validators**2) * _NODE_S + ledger.validators * relayed_s
    return cores + orders_per_s * ledger.validators * _CHECK_S + blocks_per_s * block_s


def _reading_cores(scenario: Scenario, system: System) -> float:
    """It grows with the square of a testbed's size, since more cells mean both more readers and more to read."""
    if scenario.ledger.consensus == "none":
        return 0.0
    readers = len(scenario.servers) + len(scenario.cell_nodes) - scenario.ledger.validators
    return readers * _orders_per_s(scenario, system) * _READING_S


def _graph_rates(scenario: Scenario) -> list[tuple[TaskGraph, float]]:
    """Each graph, and how many tasks a second have it."""
    classes = zip(scenario.workload.graphs, scenario.workload.demands, strict=True)
    return [(graph, fmean(demand.rates) * scenario.cells.count) for graph, demand in classes if graph]


def _orders_per_s(scenario: Scenario, system: System) -> float:
    """A split task has about two parts. Otherwise cells send what they can, and a slot's tiny tasks share orders."""
    if system.splits:
        return 2 * scenario.expected_tasks / scenario.duration
    workload, rates_bps = scenario.workload, uplink_bps(scenario)
    local_per_s = 0.0 if system.local is None else system.local["speed_hz"] / workload.mean_cycles
    sent_per_s = np.minimum(workload.mean_rate, rates_bps.max(axis=1) / workload.mean_bits + local_per_s)
    bits = workload.mean_bits + workload.mean_result_bits
    task_s = bits / rates_bps.min() + workload.mean_cycles / system.servers["speed_hz"].min()
    together = 1 if scenario.leaves_at_once else workload.mean_rate * scenario.slot
    sharing = min(PARCEL_S // task_s, *most_parcel_parts(scenario, system), together)
    steps_per_s = sum(per_s * len(graph.names) for graph, per_s in _graph_rates(scenario))  # None shares an order.
    return float(sent_per_s.sum() / max(sharing, 1) + steps_per_s)


def order_caps(scenario: Scenario, system: System, seed: int) -> Caps:
    """The most that an honest order holds in this seed's world: its largest task, or a parcel of tiny ones."""
    tasks, parts = draw_tasks(scenario, seed), max(most_parcel_parts(scenario, system))
    bits, cycles = tasks["bits"], tasks["cycles"]
    largest_bits, largest_cycles = bits.max(initial=1.0), cycles.max(initial=1.0)
    for graph in filter(None, scenario.workload.graphs):  # A step's order holds the bits of all its inputs.
        largest_bits = np.bincount(graph.child, graph.bits).max(initial=largest_bits)
    fastest_hz = max(system.servers["speed_hz"].max(), 0.0 if system.local is None else system.local["speed_hz"])
    parcel_cycles = min(PARCEL_S * fastest_hz, parts * largest_cycles)
    parcel_bits = min(parcel_cycles * (bits / cycles).max(initial=0.0), parts * largest_bits)
    # Each part's figures are rounded, by less than one.
    return Caps(
        parts,
        *(math.ceil(max(sizes)) + parts for sizes in ((largest_bits, parcel_bits), (largest_cycles, parcel_cycles))),
    )


def genesis_of(scenario: Scenario, identity: Identity, seed: int) -> bytes:
    keys = {node: bytes.fromhex(identity.members[node].public_key) for node in scenario.nodes}
    return encode_genesis(scenario, keys, order_caps(scenario, System.of(scenario), seed), secrets.token_bytes(16))


def planned_faults(scenario: Scenario, seed: int) -> list[pb.Fault]:
    """The model's fault windows, as nodes are told them."""
    names = [*scenario.nodes, *scenario.routers]
    return [
        pb.Fault(
            kind=kind,
            nodes=[names[node] for node in nodes],
            start_s=start_s,
            end_s=end_s,
            amount=amount,
            behaviour=behaviour,
            tasks=tasks,
        )
        for kind, nodes, start_s, end_s, amount, behaviour, tasks in draw_faults(scenario, seed)
    ]


def plans_for(
    scenario: Scenario, identity: Identity, seed: int, scales: Scales, policy: object, learn: bool
) -> dict[str, pb.Plan]:
    """Each node's plan. Cells have no links to each other."""
    common = pb.Plan(
        run=f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}",
        scenario_json=scenario.model_dump_json(),
        seed=seed,
        time_scale=scales.time,
        rounds_per_cycle=scales.rounds_per_cycle,
        genesis=genesis_of(scenario, identity, seed),
        faults=planned_faults(scenario, seed),
        real_links=not scenario.links.emulate,
        # A relayed policy is told the last slot's reward before it decides, so then the ticks cannot wait.
        quiet_s=scenario.slot * _QUIET_SHARE if isinstance(policy, str | Path) else 0.0,
    )
    plans, nodes, cells = {}, scenario.nodes, set(scenario.cell_nodes)
    for node, delays in zip(nodes, delays_s(scenario), strict=True):
        peers = {peer: delay for peer, delay in zip(nodes, delays, strict=True) if not {node, peer} <= cells}
        plans[node] = pb.Plan(delays_s={peer: delay for peer, delay in peers.items() if peer != node})
        plans[node].MergeFrom(common)
    if scenario.network:  # The streams to the relay are the emulation's own, and have no delay.
        for plan in plans.values():
            plan.delays_s[RELAY] = 0.0
        plans[RELAY] = pb.Plan(delays_s=dict.fromkeys(nodes, 0.0))
        plans[RELAY].MergeFrom(common)
    if isinstance(policy, str):
        plans[CONTROLLER].rule = policy
    elif isinstance(policy, Path):
        plans[CONTROLLER].policy_file = policy.read_bytes()
    plans[CONTROLLER].learn = learn
    return plans
