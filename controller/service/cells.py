"""For `cells`: turns the nodes' reports into an observation, and a decision into messages."""

import math
from collections import Counter, defaultdict, deque
from itertools import chain, groupby
from typing import Any

import numpy as np

from edgeledger.controller.cells.spaces import Decision, Observation, Stage, fixed_facts
from edgeledger.controller.service import metrics
from edgeledger.controller.service.chain_view import ChainView
from edgeledger.controller.service.link_facts import MeasuredLinks
from edgeledger.controller.service.reports import Reports
from edgeledger.controller.service.route_facts import RouteFacts
from edgeledger.controller.service.standing import ServerStanding
from edgeledger.ledger.genesis import ChainSettings, Genesis
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.statements import change_message
from edgeledger.model.network import has_links
from edgeledger.model.reward import horizon_s
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.run import NodeRun
from edgeledger.scenario.schema.scenario import Scenario

_TASK_COLUMNS = ("classes", "bits", "cycles", "created_s", "deadlines_s", "stages", "servers", "steps")


class CellsAdapter:
    def __init__(self, run: NodeRun, scenario: Scenario) -> None:
        self._run, self._scenario = run, scenario
        self._genesis = Genesis(run.plan.genesis)
        self._signer = Signer(self._genesis, run.identity.name, run.identity.signing_seed)
        self._servers = servers = [server.node for server in scenario.servers]
        self._block_sizes = [round(bits) for bits in scenario.ledger.block_sizes]
        # A server's last report stands while it is silent.
        self._speed_hz = np.array([server.speed for server in scenario.servers])
        self._link_bps = np.full((len(servers), len(servers)), min(scenario.links.rates))
        self._chain, self._standing = ChainView(self._genesis, servers), ServerStanding(scenario)
        self._asked: deque[tuple[float, ChainSettings]] = deque(maxlen=64)
        """When each recent change reached the proposer."""
        self._number = 0
        self._routes = RouteFacts(scenario) if has_links(scenario) else None
        self._measured = None if scenario.links.emulate else MeasuredLinks(scenario)
        self._steps = [len(graph.names) if graph else 1 for graph in scenario.workload.graphs]
        self._fixed_facts = {name: value[0] for name, value in fixed_facts(scenario, np.zeros(1)).items()}

    def is_valid(self, cell: int, report: wire.CellReport) -> bool:
        rows = len(report.task_ids)
        if len(report.backlogs_s) != 2 or any(len(getattr(report, name)) != rows for name in _TASK_COLUMNS):
            return False
        known_classes = max(report.classes, default=0) < len(self._scenario.workload.weights)
        known_servers = all(-1 <= index < len(self._servers) for index in report.servers)
        amounts = chain(report.bits, report.cycles, report.created_s, report.deadlines_s, report.backlogs_s)
        return known_classes and known_servers and all(map(math.isfinite, amounts)) and self._lists_whole_tasks(report)

    def _lists_whole_tasks(self, report: wire.CellReport) -> bool:
        """Policies find a step's parents by their rows, so a task lists all its steps in order, all new or none."""
        if not self._scenario.workload.has_graphs:
            return not any(report.steps)
        is_new = [stage == wire.NEW for stage in report.stages]
        tasks = zip(report.task_ids, report.classes, report.created_s, report.deadlines_s, is_new, strict=True)
        steps = [step for (_, task_class, *_), _ in groupby(tasks) for step in range(self._steps[task_class])]
        return steps == report.steps and steps.count(0) == len(set(report.task_ids))

    def observe(self, reports: Reports) -> Observation:
        scenario, servers = self._scenario, len(self._servers)
        now_s = reports.slot * scenario.slot
        self._chain.update(reports, now_s)
        block, in_force = self._chain.next_block, ChainSettings.from_wire(self._chain.final.settings)
        in_flight = block.in_flight_records is not None
        proposed = [settings for at_s, settings in self._asked if in_flight and at_s <= block.last_proposal_s]
        self._speed_hz = reports.of_servers("speed_hz", self._speed_hz)
        self._link_bps = reports.of_servers("link_bps", self._link_bps)
        backlog_s = np.zeros((scenario.cells.count, 2))
        backlog_s[list(reports.cells)] = reports.tasks("backlogs_s").reshape(-1, 2)
        link_backlog_s = reports.of_servers("link_backlogs_s", np.zeros((servers, servers)))
        facts = self._fixed_facts | {"link_bps": self._link_bps, "link_backlog_s": link_backlog_s}
        if self._routes:
            facts |= self._routes.observe(reports, backlog_s[:, 1])
        if self._measured:
            facts |= self._measured.observe(reports)
        return Observation.from_facts(
            slot=reports.slot,
            **self._task_table(reports, now_s),
            local_backlog_s=backlog_s[:, 0],
            channel_backlog_s=backlog_s[:, 1],
            **facts,
            **self._standing.observe(reports, self._chain),
            alive=self._chain.alive(reports),
            speed_hz=self._speed_hz,
            queue_tasks=reports.of_servers("queue_tasks", np.zeros(servers, int)),
            queue_cycles=reports.of_servers("queue_cycles", np.zeros(servers)),
            head_cycles=reports.of_servers("head_cycles", np.zeros(servers)),
            height=self._chain.final.height,
            proposer=self._servers.index(block.proposer),
            since_proposal_s=max(now_s - block.last_proposal_s, 0.0),
            in_flight=-1 if block.in_flight_records is None else block.in_flight_records,
            mempool=block.mempool_records,
            **self._as_indices("", in_force),
            **self._as_indices("next_", proposed[-1] if proposed else in_force),
            **self._as_indices("pending_", self._asked[-1][1] if self._asked else in_force),
        )

    def act(self, slot: int, observation: Observation, decision: Decision) -> None:
        servers = decision.server[0].tolist()
        new = observation.task_stage[0] == Stage.NEW
        task_ids, cells = observation.task_id[0, new].tolist(), observation.task_cell[0, new].tolist()
        chosen: list[defaultdict[int, list[int]]] = [defaultdict(list) for _ in servers]
        for task_id, cell, server in zip(task_ids, cells, decision.task_server[0].tolist(), strict=False):
            chosen[cell][task_id].append(server)
        for cell, node in enumerate(self._scenario.cell_nodes):
            answer = wire.Decision(slot=slot, server=servers[cell], audit=decision.audit.flat)
            for task_id, (first, *others) in chosen[cell].items():
                if others:
                    answer.step_servers[task_id].servers.extend([first, *others])
                elif first != servers[cell]:
                    answer.task_servers[task_id] = first
            self._run.links.send(node, Envelope.DECISION, answer.SerializeToString())
            assigned = Counter(chain(*chosen[cell].values()))
            assigned[servers[cell]] += observation.new_tasks[0, cell] - assigned.total()
            metrics.note_assigned(assigned, self._servers, node)
        if self._scenario.ledger.consensus != "none":
            seats = tuple(node for node, seated in zip(self._servers, decision.validators[0], strict=True) if seated)
            interval_s = self._scenario.ledger.intervals[decision.interval[0]]
            self._ask(ChainSettings(seats, interval_s, self._block_sizes[decision.block_size[0]]))

    def _ask(self, settings: ChainSettings) -> None:
        """Submit a change, and again each slot until the chain has it."""
        run = self._run
        if settings != (self._asked[-1][1] if self._asked else ChainSettings.from_wire(self._chain.final.settings)):
            # The time numbers it, so that a restarted controller's changes outrank those it has forgotten.
            self._number = max(self._number + 1, int(run.clock.now() * 1000))
            now_s = run.clock.now()
            self._asked.append((now_s + run.links.delay_s(self._chain.next_block.proposer, now_s), settings))
        if self._number > self._chain.final.change_number:
            message = change_message(self._signer, self._number, settings)
            for edge in self._genesis.edges:
                run.links.send(edge, Envelope.LEDGER, message)
        metrics.ASKED_INTERVAL.set(settings.interval_s)
        metrics.ASKED_BLOCK_SIZE.set(settings.block_bits / 8)
        for edge in self._genesis.edges:
            metrics.ASKED_VALIDATOR.labels(edge).set(edge in settings.validators)

    def _task_table(self, reports: Reports, now_s: float) -> dict[str, Any]:
        table = {
            "task_stage": reports.tasks("stages", int),
            "task_cell": np.repeat(list(reports.cells), [len(report.task_ids) for report in reports.cells.values()]),
            "task_id": reports.tasks("task_ids", int),
            "task_class": reports.tasks("classes", int),
            "task_step": reports.tasks("steps", int),
            "task_server": reports.tasks("servers", int),
            "task_bits": reports.tasks("bits"),
            "task_cycles": reports.tasks("cycles"),
            "task_age_s": now_s - reports.tasks("created_s"),
            "task_deadline_s": reports.tasks("deadlines_s"),
        }
        in_play = table["task_age_s"] <= np.maximum(table["task_deadline_s"], horizon_s(self._scenario))
        order = np.lexsort((table["task_cell"], table["task_id"]))  # A task's steps stay together, and in order.
        order = order[(in_play | (table["task_stage"] == Stage.NEW))[order]]
        # One row of padding, so that the table is never empty.
        return {name: np.append(column[order], 0) for name, column in table.items()}

    def _as_indices(self, prefix: str, settings: ChainSettings) -> dict[str, Any]:
        return {
            f"{prefix}validators": [node in settings.validators for node in self._servers],
            f"{prefix}interval": self._scenario.ledger.intervals.index(settings.interval_s),
            f"{prefix}block_size": self._block_sizes.index(settings.block_bits),
        }
