"""The network as a policy. It needs no PyTorch on a CPU."""

from typing import Any

import numpy as np

from edgeledger.controller.cells.generalist.facts import facts_of
from edgeledger.controller.cells.generalist.kernel import arrays
from edgeledger.controller.cells.generalist.kernel.arrays import Network, Plan, Seen
from edgeledger.controller.cells.generalist.kernel.deciding import decide
from edgeledger.controller.cells.generalist.network import UNITS, split
from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.trust import why_no_audit
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.twin.backend import backend_of

_KINDS = {
    name: "float64" if name.endswith(("_s", "_bps", "_hz", "_bits", "_cycles")) else "int64" for name in Seen._fields
}
_KINDS |= {name: "bool" for name in Seen._fields if name.endswith(("validators", "alive", "convicted"))}
_KINDS["reputation"] = "float64"


class Generalist:
    """It remembers how servers have behaved, so it follows one batch of episodes until they start again."""

    def __init__(self, scenario: Scenario, weights: Array, device: object = "cpu") -> None:
        self._scenario, self._backend = scenario, backend_of(device)
        self._facts = facts_of(scenario, self._backend)
        self._audits = scenario.ledger.audit_share > 0 and not why_no_audit(scenario)
        self._last_slot: Array = np.zeros(0)
        self.use(weights)

    def use(self, weights: Array) -> None:
        """[rows, SIZE]: one row for all episodes, or one for each. Another thread may be deciding meanwhile."""
        self._network = Network._make(self._backend.share(part, "float64") for part in split(weights))

    def decide(self, observation: Observation) -> Decision:
        slot = observation.slot
        if slot.shape != self._last_slot.shape or not (slot > self._last_slot).all():
            self.forget(len(slot))
        self._last_slot = slot
        return self.decide_next(observation)

    def forget(self, episodes: int) -> None:
        """Start this many new episodes."""
        self._memory = self._zeros((episodes, len(self._scenario.servers)), arrays.MEMORY)

    def decide_next(self, observation: Observation) -> Decision:
        """For the episodes' next slot. Nothing here makes the host wait for a card."""
        backend, scenario, (batch, width) = self._backend, self._scenario, observation.task_stage.shape
        fields = {name: getattr(observation, name) for name in _KINDS}
        if not scenario.network:  # They are then not read, and a card takes no empty array.
            fields["hop_bps"] = fields["hop_backlog_s"] = observation.channel_backlog_s
        seen = Seen._make(backend.share(fields[name], kind) for name, kind in _KINDS.items())
        placed = 0
        if scenario.cells.server_choice == "per_task":  # On a card the table's width stands in for the count.
            placed = int(observation.new_tasks.sum(axis=1).max()) if backend.xp is np else width
        plan = self._empty_plan(batch, width, placed)
        backend.launch(decide, batch, self._network, self._facts, seen, plan)
        server, task_server, validators, blocks, audit = map(backend.view, plan[-5:])
        return Decision(
            server, validators, blocks[:, 0], blocks[:, 1], task_server[:, :placed], audit if self._audits else None
        )

    def _empty_plan(self, batch: int, rows: int, placed: int) -> Plan:
        servers, cells = len(self._scenario.servers), self._scenario.cells.count
        shapes: dict[str, tuple[tuple[int, ...], Any]] = {
            "cpus": ((servers + cells,), arrays.CPU_PLAN),
            "cells": ((cells,), arrays.CELL_PLAN),
            "rows": ((rows,), arrays.ROW_PLAN),
            "job": ((1,), arrays.JOB),
            "totals": ((1,), arrays.TOTALS),
            "units": ((UNITS,), float),
            "ready": ((arrays.BINS + 1,), float),
            "booked_s": ((len(self._facts.links),), float),
            "links": ((servers, servers), arrays.LINK),
            "turns": ((arrays.TURNS, 3), arrays.LINK),
            "members": ((servers,), np.int64),
            "arrivals": ((servers,), arrays.ARRIVAL),
            "outlook": ((1,), arrays.OUTLOOK),
            "server": ((cells,), np.int64),
            "task_server": ((max(placed, 1),), np.int64),
            "validators": ((servers,), bool),
            "blocks": ((2,), np.int64),
            "audit": ((servers,), float),
        }
        return Plan(
            self._memory, **{name: self._zeros((batch, *shape), kind) for name, (shape, kind) in shapes.items()}
        )

    def _zeros(self, shape: tuple[int, ...], kind: Any) -> Any:
        placed = self._backend.empty(shape, np.dtype(kind))
        self._backend.raw(placed)[...] = 0
        return placed
