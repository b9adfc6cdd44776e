"""The live controller's eyes and hands for `devices`."""

import numpy as np

from edgeledger.controller.devices.spaces import Decision, Observation
from edgeledger.controller.service import metrics
from edgeledger.controller.service.reports import Reports
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.run import Run
from edgeledger.scenario.schema.scenario import Scenario

_REPORTED_AS = {
    "positions_m": "positions_m",
    "bits": "bits",
    "cycles": "cycles",
    "deadline_s": "deadlines_s",
    "backlog_s": "backlogs_s",
}


class Devices:
    def __init__(self, run: Run, scenario: Scenario) -> None:
        self._links, self._cells = run.links, scenario.cell_nodes
        self._servers = [server.node for server in scenario.servers]
        count, workload = scenario.devices.count, scenario.workload
        # The last word from each device stands while its cell is silent.
        self._devices = {
            "positions_m": np.zeros((count, 2)),
            "bits": np.full(count, workload.mean_bits),
            "cycles": np.full(count, workload.mean_cycles),
            "deadline_s": np.full(count, workload.deadline.mean),
            "backlog_s": np.zeros((count, len(self._servers) + 1)),
        }

    def observe(self, reports: Reports) -> Observation:
        devices = reports.tasks("task_ids", int) % len(self._devices["bits"])
        for name, column in self._devices.items():
            column[devices] = reports.tasks(_REPORTED_AS[name]).reshape(-1, *column.shape[1:])
        server_hz = reports.of_servers("speed_hz", np.zeros(len(self._servers))) * reports.alive(self._servers)
        seen = {name: column[None].copy() for name, column in self._devices.items()}
        return Observation(slot=np.array([reports.slot]), **seen, server_hz=server_hz[None])

    def act(self, slot: int, observation: Observation, decision: Decision) -> None:
        for cell, node in enumerate(self._cells):
            own = np.s_[0, cell :: len(self._cells)]
            answer = wire.Decision(slot=slot, shares=decision.shares[own].flat, powers_w=decision.powers_w[own].flat)
            self._links.send(node, Envelope.DECISION, answer.SerializeToString())
        for node, parts in zip(self._servers, np.count_nonzero(decision.shares[0, :, 1:], axis=0), strict=True):
            metrics.ASSIGNED.labels(node).inc(parts)
