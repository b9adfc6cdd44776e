"""For `devices`: turns the nodes' reports into an observation, and a decision into messages."""

import math
from itertools import chain

import numpy as np

from edgeledger.controller.devices.spaces import Decision, Observation
from edgeledger.controller.service import metrics
from edgeledger.controller.service.chain_view import ChainView
from edgeledger.controller.service.reports import Reports
from edgeledger.controller.service.standing import ServerStanding
from edgeledger.ledger.genesis import Genesis
from edgeledger.model.system import LOCAL, System
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.run import NodeRun
from edgeledger.scenario.schema.scenario import Scenario


class DevicesAdapter:
    def __init__(self, run: NodeRun, scenario: Scenario) -> None:
        self._links, self._cells = run.links, scenario.cell_nodes
        self._servers = [server.node for server in scenario.servers]
        self._slot_s = scenario.slot
        self._chain, self._standing = ChainView(Genesis(run.plan.genesis), self._servers), ServerStanding(scenario)
        count, workload, source_cells = scenario.devices.count, scenario.workload, System.of(scenario).source_cells
        self._devices_of = [np.flatnonzero(source_cells == cell) for cell in range(len(self._cells))]
        self._means = {
            "bits": workload.mean_bits,
            "cycles": workload.mean_cycles,
            "deadlines_s": workload.mean_deadline,
        }
        # A device's last position and backlogs stand while its cell is silent.
        self._positions_m, self._backlog_s = np.zeros((count, 2)), np.zeros((count, len(self._servers) + 1))

    def is_valid(self, cell: int, report: wire.CellReport) -> bool:
        rows = len(self._devices_of[cell])
        if {len(report.new_tasks), len(report.bits), len(report.cycles), len(report.deadlines_s)} != {rows}:
            return False
        amounts = chain(report.bits, report.cycles, report.deadlines_s, report.positions_m, report.backlogs_s)
        if not all(map(math.isfinite, amounts)):
            return False
        return (len(report.positions_m), len(report.backlogs_s)) == (2 * rows, (len(self._servers) + 1) * rows)

    def observe(self, reports: Reports) -> Observation:
        heard = [device for cell in reports.cells for device in self._devices_of[cell]]
        self._positions_m[heard] = reports.tasks("positions_m").reshape(-1, 2)
        self._backlog_s[heard] = reports.tasks("backlogs_s").reshape(-1, len(self._servers) + 1)
        new_tasks = np.zeros((1, len(self._positions_m)), np.int64)
        new_tasks[0, heard] = reports.tasks("new_tasks", int)
        demands = {name: np.full(new_tasks.shape, float(mean)) for name, mean in self._means.items()}
        for name, column in demands.items():
            column[0, heard] = np.where(new_tasks[0, heard], reports.tasks(name), column[0, heard])
        self._chain.update(reports, reports.slot * self._slot_s)
        server_hz = reports.of_servers("speed_hz", np.zeros(len(self._servers))) * self._chain.alive(reports)
        return Observation(
            slot=np.array([reports.slot]),
            positions_m=self._positions_m[None].copy(),
            bits=demands["bits"],
            cycles=demands["cycles"],
            deadline_s=demands["deadlines_s"],
            backlog_s=self._backlog_s[None].copy(),
            server_hz=server_hz[None],
            new_tasks=new_tasks,
            **{name: column[None] for name, column in self._standing.observe(reports, self._chain).items()},
        )

    def act(self, slot: int, observation: Observation, decision: Decision) -> None:
        for node, devices in zip(self._cells, self._devices_of, strict=True):
            shares, powers_w = decision.shares[0, devices], decision.powers_w[0, devices]
            answer = wire.Decision(slot=slot, shares=shares.flat, powers_w=powers_w.flat, audit=decision.audit.flat)
            self._links.send(node, Envelope.DECISION, answer.SerializeToString())
            parts = observation.new_tasks[0, devices] @ (shares > 0)
            metrics.note_assigned(dict(enumerate(parts.tolist(), LOCAL)), self._servers, node)
