"""The controller in a run: it gathers each slot's reports, has a policy decide, and tells the nodes."""

import asyncio
import math
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from edgeledger.controller.problem import Policy, problem_of
from edgeledger.controller.service import metrics, relay
from edgeledger.controller.service.cells import CellsAdapter
from edgeledger.controller.service.devices import DevicesAdapter
from edgeledger.controller.service.reports import (
    Reports,
    has_measured_links,
    is_valid_chain_report,
    is_valid_evidence,
    is_valid_server_report,
)
from edgeledger.model.system import LOCAL
from edgeledger.model.timeouts import REPORT_WAIT
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import Invalid
from edgeledger.runtime.paths import Paths
from edgeledger.runtime.run import NodeRun, Role
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.names import CONTROLLER, RELAY
from edgeledger.scenario.schema.scenario import Scenario

_SLOTS_KEPT = 8


class Adapter(Protocol):
    """What is particular to a problem's observation and decision."""

    def is_valid(self, cell: int, report: wire.CellReport) -> bool:
        """Whether its numbers are finite, and its lengths and indices are those that an observation is built on."""

    def observe(self, reports: Reports) -> Any: ...

    def act(self, slot: int, observation: Any, decision: Any) -> None:
        """Send the decision to the nodes."""


_ADAPTERS: dict[str, Callable[[NodeRun, Scenario], Adapter]] = {"cells": CellsAdapter, "devices": DevicesAdapter}


class Controller(Role):
    def __init__(self, run: NodeRun) -> None:
        self._scenario = scenario = Scenario.model_validate_json(run.plan.scenario_json)
        super().__init__(run, scenario.slot)
        if scenario.network:
            run.links.join_network(Paths(scenario, CONTROLLER))
        self._adapter = _ADAPTERS[scenario.problem](run, scenario)
        self._servers = [server.node for server in scenario.servers]
        self._index = {node: index for index, node in enumerate(scenario.nodes)}
        self._policy: Policy | None = None
        self._reports = Reports(-1)
        self._awaited: set[str] = set()
        self._heard = set(run.plan.delays_s)
        self._observations: dict[int, Any] = {}
        self._decisions: dict[int, Any] = {}
        self._leaves: dict[int, tuple[float, float]] = {}
        """For each observed slot, the earliest time at which its decision may leave, and that time's slip."""
        self._learner = ThreadPoolExecutor(1)
        self._lesson: asyncio.Future[None] | None = None
        run.links.handlers[Envelope.REPORT] = self._reported

    async def prepare(self) -> None:
        self._policy = await asyncio.to_thread(self._load_policy)

    def _load_policy(self) -> Policy | None:
        plan, scenario = self.run.plan, self._scenario
        problem = problem_of(scenario)
        if plan.HasField("rule"):
            policy = problem.rule(plan.rule, scenario, "twin", [plan.seed])
        elif plan.HasField("policy_file"):
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "policy.safetensors")
                file.write_bytes(plan.policy_file)
                policy = problem.load(file, scenario)
        else:
            return None
        if plan.learn and not hasattr(policy, "learn"):
            raise BadInput("--learn: this policy cannot go on learning; give a learner of the cells problem")
        # The first decision imports, compiles and allocates. `random` must keep its first draw, so a copy makes it.
        warming_up = problem.rule("random", scenario, "twin", [0]) if plan.rule == "random" else policy
        warming_up.decide(problem.environment(scenario, "twin", [plan.seed]).observe())
        return policy

    def begin_slot(self) -> None:
        if self.slot >= self._scenario.slots:
            return
        links = self.run.links
        self._reports = reports = Reports(self.slot)
        self._awaited, self._heard = set(filter(links.mesh.connected, self._heard)), set()
        due_s = (self.slot + REPORT_WAIT) * self.slot_s + max(links.delays_s.values())
        self.run.clock.call_at(due_s, partial(self._observe, reports))

    def _reported(self, peer: str, body: bytes) -> None:
        report, reports = wire.Report.FromString(body), self._reports
        if not self._is_valid(peer, report):
            raise Invalid
        self._heard.add(peer)
        metrics.note_assigned(report.cell.sent_at_once, self._servers, peer)
        if report.slot != reports.slot:
            return
        if report.HasField("chain") and peer != RELAY:
            reports.chains[self._index[peer]] = report.chain
        if peer == RELAY:
            reports.link_backlogs_s = report.relay.backlogs_s
        elif (cell := self._index[peer] - len(self._servers)) >= 0:
            reports.cells[cell] = report.cell
        else:
            reports.servers[self._index[peer]] = report.server
        if self._awaited <= self._heard:
            # Set, not called, so that other reports that are due at the same time come first.
            clock = self.run.clock
            clock.call_at(clock.due_s(), partial(self._observe, reports), clock.slip_s)

    def _is_valid(self, peer: str, report: wire.Report) -> bool:
        if (paths := self.run.links.paths) and peer == RELAY:
            backlogs_s = report.relay.backlogs_s
            return len(backlogs_s) == len(paths.network.links) and all(0 <= each < math.inf for each in backlogs_s)
        if report.HasField("chain") and not is_valid_chain_report(report.chain, self._scenario):
            return False
        if (cell := self._index[peer] - len(self._servers)) < 0:
            return report.HasField("server") and is_valid_server_report(report.server, self._scenario)
        known_servers = all(LOCAL <= server < len(self._servers) for server in report.cell.sent_at_once)
        known_servers &= is_valid_evidence(report.cell, len(self._servers))
        is_whole = report.HasField("cell") and has_measured_links(report.cell, self._scenario)
        return is_whole and known_servers and self._adapter.is_valid(cell, report.cell)

    def _observe(self, reports: Reports) -> None:
        slot = reports.slot
        if slot in self._observations or not reports.servers or self.halted:
            return
        self._observations[slot] = observation = self._adapter.observe(reports)
        self._leaves[slot] = self.run.clock.due_s() + self._scenario.decision_time, self.run.clock.slip_s
        for kept in (self._observations, self._decisions, self._leaves):
            kept.pop(slot - _SLOTS_KEPT, None)
        if not self._policy:
            self.run.emit(pb.Event(observation=relay.pack(slot, observation)))
            return
        started, cpu_s = time.perf_counter(), time.thread_time()
        decision = self._policy.decide(observation)
        took_s = time.perf_counter() - started
        # The policy's own computing is part of the experiment, and no lateness of the host.
        self.run.clock.slip_s -= (time.thread_time() - cpu_s) / self.run.clock.time_scale
        self._decided(slot, decision)
        metrics.DECISION_TIME.observe(took_s)
        self.run.counts.update({"decisions": 1, "decision_wall_s": took_s})

    def _decided(self, slot: int, decision: Any) -> None:
        """The decision leaves now, or once the scenario's `decision_time` is over."""
        self._decisions[slot] = decision
        act, (leaves_s, slip_s) = partial(self._act, slot, self._observations[slot], decision), self._leaves[slot]
        if leaves_s > self.run.clock.now():
            self.run.clock.call_at(leaves_s, act, slip_s)
        else:
            act()

    def _act(self, slot: int, observation: Any, decision: Any) -> None:
        if self.halted:
            return
        self._adapter.act(slot, observation, decision)
        self.run.emit(pb.Event(decision=relay.pack(slot, decision)))
        metrics.DECISIONS.inc()
        metrics.note_audit(decision.audit[0].tolist(), self._scenario.ledger.audit_share, self._servers)

    def obey(self, command: pb.Command) -> None:
        if command.HasField("feedback"):
            self._take_feedback(command.feedback)
        elif command.decision.slot in self._observations and not self.halted:
            self._decided(command.decision.slot, relay.unpack(command.decision, "Decision", self._scenario))

    def _take_feedback(self, feedback: pb.Feedback) -> None:
        metrics.REWARD.set(feedback.reward)
        metrics.ENERGY.inc(feedback.energy_j)
        metrics.TOKENS.inc(feedback.tokens)
        metrics.PRIVACY.set(feedback.privacy)
        if self.run.plan.learn:
            # By then the next slot has been decided, so learning does not delay that decision.
            self.run.clock.call_at((feedback.slot + 1 + REPORT_WAIT) * self.slot_s, partial(self._learn, feedback))

    def _learn(self, feedback: pb.Feedback) -> None:
        slot, policy = feedback.slot, self._policy
        if slot not in self._decisions or slot + 1 not in self._observations:
            return
        if self._lesson and not self._lesson.done():
            return
        step = (
            self._observations[slot],
            self._decisions[slot],
            np.array([feedback.reward]),
            self._observations[slot + 1],
        )
        self.run.counts["lessons"] += 1
        self._lesson = asyncio.get_running_loop().run_in_executor(
            self._learner,
            lambda: metrics.note_training(policy.learn(*step)),  # type: ignore[union-attr]
        )
        self._lesson.add_done_callback(lambda lesson: lesson.result())

    def close(self) -> None:
        self._learner.shutdown(wait=False)
