"""How a decision turns a cell's tasks into parts and routes: whole, or split between CPUs."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Protocol

import numpy as np

from edgeledger.model import device_radio
from edgeledger.model.device_model import DeviceModel
from edgeledger.model.system import LOCAL, System
from edgeledger.node.task import Duplex, Part, Route, Task
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.runtime.links import Invalid
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World, uplink_bps


class Placement(Protocol):
    """Keeps the latest decision, and goes on with it until there is another."""

    def accept(self, decision: wire.Decision) -> None: ...

    def split(self, tasks: Sequence[Task]) -> None:
        """Give each task its parts. A task that gets none cannot be sent."""

    def in_range(self, part: Part, servers: list[int], now_s: float) -> list[int]:
        """Those of these servers that the part's source can reach."""

    def reroute(self, part: Part, servers: Collection[int], now_s: float) -> Route:
        """The best way to any of these servers."""

    def radio_routes(self) -> list[Route]:
        """The way to each server over the cell's own radio, if it has one."""

    def rates_bps(self, slot: int) -> Iterable[float]:
        """To each server."""

    def report(self, slot: int, new: Sequence[Task], open_tasks: Iterable[Task], now_s: float) -> wire.CellReport: ...


class WholeTasks:
    """Every task goes whole to one server, over the cell's one radio channel, or else to the cell's own CPU."""

    def __init__(self, scenario: Scenario, system: System, cell: int) -> None:
        self._radio, self._own_cpu = Duplex(), Duplex()
        self._rates_bps: list[float] = uplink_bps(scenario)[cell].tolist()
        self._routes = {
            server: Route(server, self._radio, rate, scenario.radio.power)
            for server, rate in enumerate(self._rates_bps)
        }
        self._chosen = self._best(self._routes)
        self._chosen_for: dict[int, Route] = {}
        """By id, the routes of the tasks that the decision places singly."""
        self._chosen_for_steps: dict[int, list[Route]] = {}
        if system.local is not None:
            self._routes[LOCAL] = Route(LOCAL, self._own_cpu, math.inf, 0.0)

    def accept(self, decision: wire.Decision) -> None:
        servers = dict(decision.task_servers)
        step_servers = {task_id: steps.servers[:] for task_id, steps in decision.step_servers.items()}
        if not self._routes.keys() >= {decision.server, *servers.values(), *chain(*step_servers.values())}:
            raise Invalid
        self._chosen = self._routes[decision.server]
        self._chosen_for = {task_id: self._routes[server] for task_id, server in servers.items()}
        self._chosen_for_steps = {
            task_id: [self._routes[server] for server in steps] for task_id, steps in step_servers.items()
        }

    def split(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            if graph := task.graph:
                others = self._chosen_for.get(task.id, self._chosen)
                routes = chain(self._chosen_for_steps.get(task.id, ()), repeat(others))
                steps = enumerate(zip(graph.cycles, routes, strict=False))
                task.parts = [Part(task, at, graph.bits(at, task.bits), cycles, route) for at, (cycles, route) in steps]
            else:
                task.parts = [Part(task, 0, task.bits, task.cycles, self._chosen_for.get(task.id, self._chosen))]

    def in_range(self, part: Part, servers: list[int], now_s: float) -> list[int]:
        return servers

    def reroute(self, part: Part, servers: Collection[int], now_s: float) -> Route:
        return self._best(servers)

    def radio_routes(self) -> list[Route]:
        return [self._routes[server] for server in range(len(self._rates_bps))]

    def _best(self, servers: Iterable[int]) -> Route:
        return max((self._routes[server] for server in sorted(servers)), key=lambda route: route.rate_bps)

    def rates_bps(self, slot: int) -> Iterable[float]:
        return self._rates_bps

    def report(self, slot: int, new: Sequence[Task], open_tasks: Iterable[Task], now_s: float) -> wire.CellReport:
        """A row for each task, or for each of its steps."""
        rows = [(task, step) for task in open_tasks for step in range(len(task.graph.cycles) if task.graph else 1)]
        tasks = [task for task, _ in rows]
        return wire.CellReport(
            task_ids=[task.id for task in tasks],
            classes=[task.task_class for task in tasks],
            steps=[step for _, step in rows],
            bits=[0.0 if task.graph and task.graph.parents[step] else task.bits for task, step in rows],
            cycles=[task.graph.cycles[step] if task.graph else task.cycles for task, step in rows],
            created_s=[task.created_s for task in tasks],
            deadlines_s=[task.deadline_s for task in tasks],
            stages=[_stage(task.parts[step], now_s) if task.parts else wire.NEW for task, step in rows],
            servers=[task.parts[step].route.server if task.parts else -1 for task, step in rows],
            backlogs_s=[self._own_cpu.up.backlog_s(now_s), self._radio.up.backlog_s(now_s)],
            download_backlog_s=self._radio.down.backlog_s(now_s),
        )


def _stage(part: Part, now_s: float) -> wire.Stage.ValueType:
    """A cell does not see outputs travel, so it takes a step to be at its server once all its parents have finished."""
    if part.final:
        return wire.FINAL
    parcel = part.parcel
    if not (part.result or all(part.task.parts[parent.step].result for parent in part.parents)):
        return wire.WAITING
    if not parcel or now_s < parcel.arrives_s:
        return wire.UPLOADING
    return wire.EXECUTED if parcel.done else wire.AT_SERVER


class SplitTasks:
    """Each task is shared between its device and the servers, and each link is a channel of its own."""

    def __init__(self, scenario: Scenario, system: System, cell: int, world: World) -> None:
        assert world.tracks_m is not None
        self._model, self._radio = DeviceModel.of(scenario), device_radio.device_radio(scenario)
        devices = np.flatnonzero(system.source_cells == cell).tolist()
        self._rows = {device: row for row, device in enumerate(devices)}
        """Each of this cell's devices, and its row in a decision, a report and the arrays below."""
        self._tracks_m = world.tracks_m[:, devices]
        self._channels = [[Duplex() for _ in range(len(scenario.servers) + 1)] for _ in devices]
        """For each device: its own CPU, and then its link to each server."""
        self._shares, self._powers_w = self._model.first_decision(self._tracks_m[0])

    def accept(self, decision: wire.Decision) -> None:
        if (len(decision.shares), len(decision.powers_w)) != (self._shares.size, self._powers_w.size):
            raise Invalid
        self._shares = np.reshape(decision.shares, self._shares.shape)
        self._powers_w = np.reshape(decision.powers_w, self._powers_w.shape)

    def _position_m(self, task: Task, at_s: float) -> tuple[float, float]:
        return device_radio.position_m(self._radio, self._tracks_m[:, self._rows[task.source]], at_s)

    def _route(self, task: Task, server: int, place_m: tuple[float, float], powers_w: Sequence[float] | None) -> Route:
        """Without `powers_w`, the link has full power and the device's other links count as silent."""
        row, radio, alone = self._rows[task.source], self._radio, powers_w is None
        if server == LOCAL:
            return Route(LOCAL, self._channels[row][0], math.inf, 0.0)
        return Route(
            server,
            self._channels[row][server + 1],
            device_radio.rate_bps(radio, place_m, powers_w, server, alone),
            radio.full_power_w if powers_w is None else powers_w[server],
            partial(device_radio.upload_s, radio, self._tracks_m[:, row], powers_w, server, alone),
        )

    def split(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            row, place_m = self._rows[task.source], self._position_m(task, task.created_s)
            task.shares, powers_w = self._shares[row].tolist(), self._powers_w[row].tolist()
            used = {server: share for server, share in enumerate(task.shares, LOCAL) if share > 0}
            if all(
                server == LOCAL or device_radio.can_upload(self._radio, place_m, powers_w, server, share * task.bits)
                for server, share in used.items()
            ):
                for server, share in used.items():
                    route = self._route(task, server, place_m, powers_w)
                    task.parts.append(Part(task, server + 1, share * task.bits, share * task.cycles, route))

    def in_range(self, part: Part, servers: list[int], now_s: float) -> list[int]:
        place_m = self._position_m(part.task, now_s)
        return [server for server in servers if device_radio.in_range(self._radio, place_m, server)]

    def reroute(self, part: Part, servers: Collection[int], now_s: float) -> Route:
        place_m = self._position_m(part.task, now_s)
        routes = (self._route(part.task, server, place_m, None) for server in sorted(servers))
        return max(routes, key=lambda route: route.rate_bps)

    def radio_routes(self) -> list[Route]:
        return []

    def rates_bps(self, slot: int) -> Iterable[float]:
        """The mean over the devices, each at full power."""
        return list(self._model.lone_rates_bps(self._tracks_m[slot]).sum(axis=0) / max(len(self._rows), 1))

    def report(self, slot: int, new: Sequence[Task], open_tasks: Iterable[Task], now_s: float) -> wire.CellReport:
        of_device: list[list[Task]] = [[] for _ in self._rows]
        for task in new:
            of_device[self._rows[task.source]].append(task)
        return wire.CellReport(
            new_tasks=[len(tasks) for tasks in of_device],
            bits=[sum(task.bits for task in tasks) for tasks in of_device],
            cycles=[sum(task.cycles for task in tasks) for tasks in of_device],
            deadlines_s=[min((task.deadline_s for task in tasks), default=0.0) for tasks in of_device],
            positions_m=self._tracks_m[slot].ravel().tolist(),
            backlogs_s=[each.up.backlog_s(now_s) for channels in self._channels for each in channels],
        )
