"""How a decision turns a cell's tasks into parts and routes, for each problem."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

import numpy as np

from edgeledger.model.device_model import DeviceModel
from edgeledger.node.task import LOCAL, Part, Route, Task
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.runtime.links import Channel, Invalid
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World, uplink_bps


class Placement(Protocol):
    """Keeps the latest decision, and goes on with it until there is another."""

    def accept(self, decision: wire.Decision) -> None: ...

    def split(self, tasks: Sequence[Task]) -> None:
        """Give each of a slot's tasks its parts. A task that gets none cannot be sent."""

    def reroute(self, part: Part, servers: Collection[int]) -> Route:
        """The best way to any of these servers."""

    def rates_bps(self, slot: int) -> Iterable[float]:
        """To each server."""

    def report(self, new: Sequence[Task], open_tasks: Iterable[Task], now_s: float) -> wire.CellReport: ...


def _columns(tasks: Sequence[Task]) -> wire.CellReport:
    return wire.CellReport(
        task_ids=[task.id for task in tasks],
        bits=[task.bits for task in tasks],
        cycles=[task.cycles for task in tasks],
        created_s=[task.created_s for task in tasks],
        deadlines_s=[task.deadline_s for task in tasks],
    )


class WholeTasks:
    """`cells`: every task goes whole to one server, over the cell's one radio channel."""

    def __init__(self, scenario: Scenario, cell: int) -> None:
        self._channel = Channel()
        rates_bps = uplink_bps(scenario)[cell].tolist()
        self._routes = [Route(index, self._channel, rate, scenario.radio.power) for index, rate in enumerate(rates_bps)]
        self._chosen = self._best(range(len(rates_bps)))

    def accept(self, decision: wire.Decision) -> None:
        if decision.server >= len(self._routes):
            raise Invalid
        self._chosen = self._routes[decision.server]

    def split(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            task.parts = [Part(task, 0, task.bits, task.cycles, self._chosen)]

    def reroute(self, part: Part, servers: Collection[int]) -> Route:
        return self._best(servers)

    def _best(self, servers: Iterable[int]) -> Route:
        return max((self._routes[server] for server in sorted(servers)), key=lambda route: route.rate_bps)

    def rates_bps(self, slot: int) -> Iterable[float]:
        return [route.rate_bps for route in self._routes]

    def report(self, new: Sequence[Task], open_tasks: Iterable[Task], now_s: float) -> wire.CellReport:
        tasks = list(open_tasks)
        report = _columns(tasks)
        report.backlogs_s.append(self._channel.backlog_s(now_s))
        report.stages.extend(_stage(task, now_s) for task in tasks)
        report.servers.extend(task.parts[0].route.server if task.parts else -1 for task in tasks)
        return report


def _stage(task: Task, now_s: float) -> wire.Stage.ValueType:
    if not task.parts:
        return wire.NEW
    parcel = task.parts[0].parcel
    if not parcel or now_s < parcel.arrives_s:
        return wire.UPLOADING
    return wire.EXECUTED if parcel.done else wire.AT_SERVER


class SplitTasks:
    """`devices`: each task is shared between its device and the servers, and each link is a channel of its own."""

    def __init__(self, scenario: Scenario, cell: int, world: World) -> None:
        assert world.positions_m is not None
        self._model = DeviceModel.of(scenario)
        self._count = scenario.devices.count
        self._devices = np.flatnonzero(world.cell[: self._count] == cell).tolist()
        self._positions_m = world.positions_m
        servers = len(scenario.servers)
        # A device's first channel stands for its CPU's backlog; nothing is transmitted on it.
        self._channels = {device: [Channel() for _ in range(servers + 1)] for device in self._devices}
        nearest = np.eye(servers)[self._model.distances_m(self._positions_m[0, self._devices]).argmin(axis=-1)]
        self._shares = np.column_stack([np.ones(len(nearest)), nearest]) / 2
        self._powers_w = nearest * self._model.device_w

    def accept(self, decision: wire.Decision) -> None:
        if (len(decision.shares), len(decision.powers_w)) != (self._shares.size, self._powers_w.size):
            raise Invalid
        self._shares = np.reshape(decision.shares, self._shares.shape)
        self._powers_w = np.reshape(decision.powers_w, self._powers_w.shape)

    def _position_m(self, task: Task) -> np.ndarray:
        return np.asarray(self._positions_m[divmod(task.id, self._count)])

    def split(self, tasks: Sequence[Task]) -> None:
        """There is one task for each device, in the devices' order."""
        parts = self._model.split(
            self._shares,
            self._powers_w,
            np.array([self._position_m(task) for task in tasks]),
            np.array([task.bits for task in tasks]),
            np.array([task.cycles for task in tasks]),
        )
        for row, task in enumerate(tasks):
            task.shares, task.powers_w = self._shares[row].tolist(), self._powers_w[row].tolist()
            channels = self._channels[task.id % self._count]
            for index in np.flatnonzero(parts.used[row]).tolist():
                if index:
                    route = Route(index - 1, channels[index], parts.rate_bps[row, index], task.powers_w[index - 1])
                else:
                    route = Route(LOCAL, channels[0], math.inf, 0.0)
                task.parts.append(Part(task, index, parts.bits[row, index], parts.cycles[row, index], route))

    def reroute(self, part: Part, servers: Collection[int]) -> Route:
        rates_bps = self._model.lone_rates_bps(self._position_m(part.task))
        server = max(sorted(servers), key=lambda server: rates_bps[server])
        channel = self._channels[part.task.id % self._count][server + 1]
        return Route(server, channel, rates_bps[server], self._model.device_w)

    def rates_bps(self, slot: int) -> Iterable[float]:
        """The mean over the devices, each at full power."""
        rates_bps = self._model.lone_rates_bps(self._positions_m[slot, self._devices])
        return list(rates_bps.sum(axis=0) / max(len(self._devices), 1))

    def report(self, new: Sequence[Task], open_tasks: Iterable[Task], now_s: float) -> wire.CellReport:
        report = _columns(new)
        for task in new:
            report.positions_m.extend(self._position_m(task))
            report.backlogs_s.extend(channel.backlog_s(now_s) for channel in self._channels[task.id % self._count])
        return report
