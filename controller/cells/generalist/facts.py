"""What the network knows of a scenario: its sizes, speeds and mean loads, but nothing of its faults."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.generalist.kernel.arrays import CELL_FACTS, CLASS_FACTS, CPU_FACTS, STEP_FACTS, Facts
from edgeledger.controller.cells.generalist.objective import stakes_of
from edgeledger.ledger.terms import quorum
from edgeledger.model.capacity import block_capacities, class_result_bits, proposal_bps
from edgeledger.model.graphs import GraphTables, graph_tables
from edgeledger.model.network import network_of
from edgeledger.model.network_limits import proposal_sharing
from edgeledger.model.system import EDF, PRIORITY, SHARED, UNBOUNDED, System
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import uplink_bps
from edgeledger.scenario.world.routing import Routing
from edgeledger.twin.cpu_backend import CpuBackend
from edgeledger.twin.placement import SERVER_CHOICES

MEMORY_S = 15.0
"""What a server did this long ago counts half."""


def facts_of(scenario: Scenario, backend: CpuBackend) -> Facts:
    workload, ledger, system, stakes = scenario.workload, scenario.ledger, System.of(scenario), stakes_of(scenario)
    servers, rates, uplinks = len(scenario.servers), scenario.offered_per_s.sum(axis=0), uplink_bps(scenario)
    capacity_hz = system.servers["speed_hz"] * system.servers["cores"]
    speed_hz = float(np.average(system.servers["speed_hz"], weights=capacity_hz))
    bits, cycles, records = workload.mean_uploaded_bits, max(workload.mean_cycles, 1.0), workload.mean_records
    work_s, graphs = cycles / records / speed_hz, graph_tables(scenario)

    cells = np.zeros(len(rates), CELL_FACTS)
    cells["usual_tasks"], cells["best_bps"] = rates * scenario.slot, uplinks.max(axis=1)
    cells["radio_load"], cells["home"] = rates * bits / cells["best_bps"], uplinks.argmax(axis=1)
    classes = np.zeros(len(workload.weights), CLASS_FACTS)
    classes["result_bits"] = class_result_bits(scenario)
    classes["importance"] = stakes.importance
    cpus = _cpus(scenario, system, cells["best_bps"])
    cpus["home_load"][:servers] = np.bincount(cells["home"], rates * cycles, servers) / capacity_hz
    network = network_of(scenario.replace(faults=()))
    tables = {
        "cpus": cpus,
        "cells": cells,
        "classes": classes,
        "steps": _steps(graphs, speed_hz),
        "prices": stakes.prices,
        "sharing": proposal_sharing(scenario) if scenario.network else np.ones((servers, servers)),
        "links": network.links,
        "next_links": network.next_links[0],
        "intervals_s": np.array(ledger.intervals, float),
        "block_bits": np.array(ledger.block_sizes, float),
        "capacities": block_capacities(scenario).astype(float),
    }
    numbers = {
        "slot_s": scenario.slot,
        "deadline_s": workload.mean_deadline,
        "tightest_s": workload.mean_deadline
        if workload.trace
        else min(each.deadline.mean for each in workload.demands),
        "task_bits": bits,
        "task_cycles": cycles,
        "result_bits": workload.mean_result_bits,
        "speed_hz": speed_hz,
        "work_s": work_s,
        "service_s": work_s + bits / records / cells["best_bps"].mean(),
        "demand_hz": rates.sum() * cycles,
        "records_per_s": rates.sum() * records,
        **_usual_blocks(scenario, rates.sum() * records, work_s),
        "link_keep": scenario.links.keep if len(set(scenario.links.rates)) > 1 and not scenario.network else 1,
        "omega": scenario.reward.omega * (scenario.reward.objective == "paper-b" and not scenario.reward.function),
        "audit_share": ledger.audit_share,
        "memory_kept": 0.5 ** (scenario.slot / MEMORY_S),
        "load_kept": 0.5 ** min(scenario.slot / (10 * work_s), 0.4),
    }
    return Facts(
        **{name: backend.place(np.ascontiguousarray(table)) for name, table in tables.items()},
        **{name: float(number) for name, number in numbers.items()},
        graphs=GraphTables._make(map(backend.place, graphs)),
        chain=system.chain,
        servers=servers,
        quorum=quorum(scenario.seats),
        server_choice=SERVER_CHOICES[scenario.cells.server_choice],
        has_local=bool(scenario.cells.speed),
        routed=bool(scenario.network),
        leaves_at_once=scenario.leaves_at_once,
    )


def _cpus(scenario: Scenario, system: System, radio_bps: NDArray[np.float64]) -> NDArray[Any]:
    cpus = np.zeros(len(scenario.servers) + scenario.cells.count, CPU_FACTS)
    servers, own = cpus[: len(scenario.servers)], cpus[len(scenario.servers) :]
    servers["rated_hz"], servers["cores"] = system.servers["speed_hz"], system.servers["cores"]
    servers["buffer"], servers["stake"] = system.servers["buffer"], [server.stake for server in scenario.servers]
    servers["is_edge"][scenario.edges], servers["is_shared"] = True, system.servers["discipline"] == SHARED
    servers["reorders"] = np.isin(system.servers["discipline"], (EDF, PRIORITY))
    own["rated_hz"], own["cores"], own["buffer"] = scenario.cells.speed or 1.0, 1, UNBOUNDED
    own["output_bit_s"] = 1 / radio_bps
    servers["output_bit_s"] = (
        np.median(Routing.of(scenario).bit_s[: len(servers), : len(servers)], axis=1)
        if scenario.network
        else 1 / np.mean(scenario.links.rates)
    )
    return cpus


def _steps(graphs: GraphTables, speed_hz: float) -> NDArray[Any]:
    """The last row, like that of `graphs.steps`, is spare. It stands for a task without a graph."""
    steps, work_s = np.zeros(len(graphs.steps), STEP_FACTS), graphs.steps["cycles"].clip(min=1.0) / speed_hz
    steps["urgency"] = 1.0
    for graph in graphs.classes[graphs.classes["steps"] > 0]:
        rows = slice(graph.first, graph.first + graph.steps)
        edges = graphs.edges[graphs.steps[graph.first].first_output :][: graph.edges]
        own_s, (before_s, ahead_s) = work_s[rows], np.zeros((2, graph.steps))
        pairs = edges[["parent", "child"]].tolist()  # In order of parent, and a parent comes before its children.
        for parent, child in pairs:
            before_s[child] = max(before_s[child], before_s[parent] + own_s[parent])
        for parent, child in reversed(pairs):
            ahead_s[parent] = max(ahead_s[parent], ahead_s[child] + own_s[child])
        through_s = before_s + own_s + ahead_s
        steps["ahead_s"][rows], steps["urgency"][rows] = ahead_s, through_s / through_s.max()
        steps["output_bits"][rows] = np.bincount(edges["parent"], edges["bits"], graph.steps)
    return steps


def _usual_blocks(scenario: Scenario, records_per_s: float, work_s: float) -> dict[str, float]:
    """The most frequent that carry the mean load with room to spare, or else come nearest to it."""
    ledger, rate_bps = scenario.ledger, proposal_bps(scenario)
    bits, capacity = np.array(ledger.block_sizes), block_capacities(scenario)
    least_s = max(min(ledger.intervals), work_s / 2, scenario.slot / 8)
    pace_s = np.maximum(least_s, bits / rate_bps)
    chosen = np.lexsort((bits, (1.2 * records_per_s * pace_s / capacity).clip(min=1.0)))[0]
    sent_bits = bits[chosen] if ledger.padding else min(bits[chosen], records_per_s * least_s * ledger.record_size)
    return {
        "usual_pace_s": scenario.slot if ledger.consensus == "none" else max(least_s, sent_bits / rate_bps),
        "usual_crossing_s": sent_bits / rate_bps + work_s / 2,
        "best_records_per_s": (capacity / pace_s).max(),
    }
