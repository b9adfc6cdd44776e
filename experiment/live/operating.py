"""The operator's side of one live run, from planning it to fetching its ledgers."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import grpc

from edgeledger.controller.service import relay
from edgeledger.deploy.engines.handle import Testbed
from edgeledger.deploy.errors import DeployError
from edgeledger.experiment.live.journal import Journal
from edgeledger.experiment.live.log import Log
from edgeledger.experiment.live.losses import Losses
from edgeledger.experiment.live.node_client import CALL_S, NodeClient, explain
from edgeledger.experiment.live.plan import Scales, choose_scales, plans_for
from edgeledger.experiment.live.result import Snapshot
from edgeledger.experiment.results.folder import naming
from edgeledger.model.timeouts import slowest_link_bps, view_slack_s
from edgeledger.proto import ledger_pb2
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.names import CONTROLLER
from edgeledger.scenario.schema.scenario import Scenario

if TYPE_CHECKING:
    from edgeledger.experiment.results.writer import RunWriter

_PLANNING_S = 600.0
# Each stream between two nodes takes a TLS handshake, and all of them may share one host.
_CONNECTING_S, _CONNECTING_PER_STREAM_S = 60.0, 0.02
_LEAD_S, _LEAD_PER_NODE_S = 0.1, 0.005
# The share of a slot for which a node's tick is awaited.
_TICK_WAIT = 0.24
# A node whose tick is overdue is lost if it does not answer within this wall time, or one scenario second if longer.
_SILENT_S = 2.0
_APPEND_EVERY_S = 0.5
_FETCHES_AT_ONCE = 8


class Operator:
    """`on_snapshot` and `on_observation` are called on the loop, in order, and must not block.

    With a `writer`, rows are written as the run goes, and an error after the start ends the run as an interrupt does.
    """

    log: Log
    scales: Scales

    def __init__(
        self,
        scenario: Scenario,
        testbed: Testbed,
        on_snapshot: Callable[[Snapshot], None],
        on_observation: Callable[[pb.Relayed], None],
        writer: "RunWriter | None",
        before_start: Callable[[], object] | None = None,
    ) -> None:
        self._before_start = before_start
        self._scenario, self._testbed, self._writer = scenario, testbed, writer
        self._on_snapshot, self._on_observation = on_snapshot, on_observation
        self.clients = {node: NodeClient(testbed, node) for node in scenario.live_nodes}
        self.stop = writer.stop if writer else threading.Event()
        """Set from any thread to end the run with the slots that have begun."""
        self.slots = scenario.slots
        """How many count. Fewer than the scenario's after an early end."""
        self.error: BaseException | None = None
        """The first thing that went wrong after the start."""
        self.losses = Losses(())
        replicas = scenario.nodes[:-1] if scenario.ledger.consensus != "none" else ()
        self.missing = dict.fromkeys(replicas, "the command ended before fetching it")
        """Why each replica has not been fetched."""
        self.ledgers_in: str | None = None
        """Where the nodes store this run's replicas."""
        self._origin: float | None = None
        self._slot_began = asyncio.Event()
        self.slot = -1
        """That of the last snapshot."""
        self._ticks = dict.fromkeys(self.clients, -1)
        self._news = asyncio.Event()
        self._observation: pb.Relayed | None = None

    async def run(self, seed: int, policy: object, learn: bool, folder: Path, on_played: Callable[[], None]) -> None:
        """`on_played` is called when all tasks have their outcome, before the ledgers are fetched into `folder`."""
        try:
            async with asyncio.TaskGroup() as group:
                self.scales = choose_scales(self._scenario, await self._calibrate())
                plans = plans_for(self._scenario, self._testbed.identity, seed, self.scales, policy, learn)
                self.losses = Losses(plans[CONTROLLER].faults)
                self.log = Log(self._scenario, seed, ledger_pb2.Genesis.FromString(plans[CONTROLLER].genesis))
                holds, run = [], plans[CONTROLLER].run
                # The controller first: it is the lock that keeps two operators from each taking half a testbed.
                for nodes in ([CONTROLLER], [node for node in self.clients if node != CONTROLLER]):
                    for node in nodes:
                        self.clients[node].tell(pb.Command(plan=plans[node]))
                        holds.append(group.create_task(self._hold(self.clients[node])))
                    await self._require(pb.Event.PLANNED, nodes, _PLANNING_S)
                self._tell_all(pb.Command(connect=True))
                streams = sum(len(plan.delays_s) for plan in plans.values()) / 2
                patience_s = _CONNECTING_S + _CONNECTING_PER_STREAM_S * streams
                await self._require(pb.Event.CONNECTED, self.clients, patience_s)
                if self._before_start:
                    await asyncio.to_thread(self._before_start)
                self._begin(run, folder)
                await self._play(group)
                halted = await self._halt()
                on_played()
                if self.missing:
                    await self._fetch_ledgers(run, halted, folder / "ledger")
                for hold in holds:
                    hold.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            await asyncio.gather(*(client.channel.close() for client in self.clients.values()))

    async def _calibrate(self) -> pb.Calibration:
        """The weakest server's host sets the scales."""
        workload = self._scenario.workload
        function_json = workload.function.model_dump_json() if workload.function else ""
        request = pb.CalibrateRequest(function_json=function_json, payload_bytes=int(workload.mean_bits / 8))
        answers = await asyncio.gather(*(client.answers(CALL_S) for client in self.clients.values()))
        if silent := [node for node, answered in zip(self.clients, answers, strict=True) if not answered]:
            raise DeployError(f"No answer after {CALL_S:.0f} s from {', '.join(silent)}")
        hosts, servers = [], {server.node for server in self._scenario.servers}
        for node, client in self.clients.items():
            try:
                await client.synchronize()
                if node in servers:
                    hosts.append(await client.stub.Calibrate(request, timeout=_PLANNING_S))
            except grpc.aio.AioRpcError as error:
                raise explain(node, error) from None
        return pb.Calibration(rounds_per_s=min(h.rounds_per_s for h in hosts), cores=min(h.cores for h in hosts))

    def _tell_all(self, command: pb.Command) -> None:
        for client in self.clients.values():
            client.tell(command)

    async def _await(self, step: pb.Event.Step.ValueType, nodes: Iterable[str], patience_s: float) -> list[str]:
        """Those that have not reached the step in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                for node in nodes:
                    await self.clients[node].reached[step].wait()
        return [node for node in nodes if not self.clients[node].reached[step].is_set()]

    async def _require(self, step: pb.Event.Step.ValueType, nodes: Iterable[str], patience_s: float) -> None:
        if behind := await self._await(step, nodes, patience_s):
            raise DeployError(f"Not {pb.Event.Step.Name(step).lower()} after {patience_s:.0f} s: {', '.join(behind)}")

    def _on_event(self, node: str, event: pb.Event) -> None:
        if event.HasField("tick"):
            self.log.note(node, event.tick)
            self._ticks[node] = event.tick.slot
            if event.tick.counts.get("decision_wall_s", 0.0) >= _SILENT_S:
                self.losses.busy.add(node)
            self._news.set()
        elif event.HasField("decision"):
            self.log.decisions[event.decision.slot] = relay.unpack(event.decision, "Decision", self._scenario)
        else:
            self._observation = event.observation
            self._pass_observation()

    def _pass_observation(self) -> None:
        """Only after its slot's snapshot, which holds the last slot's reward."""
        if self._observation and self._observation.slot <= self.slot:
            self._on_observation(self._observation)
            self._observation = None

    def fail(self, error: BaseException) -> None:
        """End the run in good order because of `error`; or at once, by raising it, if there is nothing to keep."""
        if not self._writer or self._origin is None:
            raise error
        self.error = self.error or error

    def _now_s(self) -> float:
        assert self._origin is not None
        return (time.monotonic() - self._origin) / self.scales.time

    async def _hold(self, client: NodeClient) -> None:
        try:
            await client.hold(self._on_event, self._on_break)
        except (DeployError, BadInput) as error:
            self.fail(error)
            client.up, client.ended = False, client.ended or str(error)
            self.losses.note(client.node, self._now_s(), client.ended)

    def _on_break(self, node: str) -> None:
        if self._origin is not None:
            self.losses.note_disconnected(node, self._now_s())

    def _begin(self, run: str, folder: Path) -> None:
        self.ledgers_in = self._testbed.ledgers_of(run) if self.missing else None
        if self._writer:
            self._writer.begin(self.ledgers_in)
            if self.ledgers_in:
                self._testbed.keep_ledgers(run, folder)

    async def _play(self, group: asyncio.TaskGroup) -> None:
        """After an early end the cells go on as before, until the tasks of the slots that count have settled."""
        scenario, clients, journal = self._scenario, self.clients, Journal(self._scenario, self.log)
        self._origin = origin = time.monotonic() + _LEAD_S + _LEAD_PER_NODE_S * len(clients)
        for client in clients.values():
            client.start(origin)
        appending = group.create_task(self._append_rows(journal))
        counted_tasks = None
        while (slot := self.slot + 1) <= self.slots + scenario.drain_slots:
            for node in await self._await_ticks(slot, origin):
                group.create_task(self._probe(node))
            if (self.stop.is_set() or self.error) and 0 < slot < self.slots:
                self.slots, counted_tasks = slot, self.log.episode(slot).tasks["task_id"]
            snapshot, feedback = self.log.snapshot(slot, [self._ticks[s.node] >= slot for s in scenario.servers])
            self.slot = slot
            if slot:
                clients[CONTROLLER].mention(pb.Command(feedback=feedback))
            self._on_snapshot(snapshot)
            self._pass_observation()
            if self._writer:
                journal.note(snapshot)
                self._slot_began.set()
            if slot >= self.slots and (
                self.log.is_idle() if counted_tasks is None else self.log.settled[counted_tasks].all()
            ):
                break
        appending.cancel()
        await asyncio.wait([appending])
        self._append(journal)

    async def _await_ticks(self, slot: int, origin: float) -> list[str]:
        """Returns the nodes that have fallen silent with this slot."""
        awaited = [node for node, last in self._ticks.items() if last >= slot - 1]

        def overdue() -> list[str]:
            return [node for node in awaited if self.clients[node].up and self._ticks[node] < slot]

        due = origin + (slot + _TICK_WAIT) * self._scenario.slot * self.scales.time
        with suppress(TimeoutError):
            async with asyncio.timeout(due - time.monotonic()):
                while not awaited or overdue():
                    self._news.clear()
                    await self._news.wait()
        return overdue()

    async def _probe(self, node: str) -> None:
        """A node that is only late still answers."""
        asked_s = self._now_s()
        if not await self.clients[node].answers(max(_SILENT_S, self.scales.time)):
            self.losses.note_silent(node, asked_s, self._now_s())

    async def _append_rows(self, journal: Journal) -> None:
        """Write in the middle of a slot, when no decision waits for this process."""
        while True:
            self._slot_began.clear()
            await self._slot_began.wait()
            await asyncio.sleep(self._scenario.slot * self.scales.time / 2)
            self._append(journal)
            await asyncio.sleep(_APPEND_EVERY_S - self._scenario.slot * self.scales.time)

    def _append(self, journal: Journal) -> None:
        if self._writer and (rows := journal.take()):
            try:
                self._writer.append(rows)
            except OSError as error:
                self.fail(error)

    def _patience_s(self) -> float:
        scenario = self._scenario
        crossing_s = max(scenario.ledger.block_sizes) / slowest_link_bps(scenario)
        return CALL_S + 4 * (view_slack_s(scenario) + crossing_s) * self.scales.time

    async def _halt(self) -> list[str]:
        """Returns the nodes that did halt. One that is down may do so once it is back."""
        self._tell_all(pb.Command(halt=True))
        now_s, deadline = self._now_s(), time.monotonic() + self._patience_s()
        # Only after an early end can a fault of the scenario have long to go.
        over_s = now_s + _SILENT_S / self.scales.time
        struck = [node for node in self.clients if self.losses.is_scheduled(node, now_s, now_s)]
        struck = [node for node in struck if self.losses.is_scheduled(node, over_s, over_s)]

        def pending() -> list[str]:
            return [node for node, client in self.clients.items() if not client.reached[pb.Event.HALTED].is_set()]

        while time.monotonic() < deadline and any(not (self.clients[n].ended or n in struck) for n in pending()):
            await asyncio.sleep(0.01)
        for node in pending():
            reason = "a fault of the scenario had it down when the run ended"
            if node not in struck:
                reason = self.clients[node].ended or "it did not answer when the run ended"
                self.losses.note(node, now_s, reason)
            if node in self.missing:
                self.missing[node] = reason
        return [node for node in self.clients if node not in pending()]

    async def _fetch_ledgers(self, run: str, halted: list[str], ledgers: Path) -> None:
        """One replica's failure does not keep the others from being fetched."""
        replicas = [self.clients[node] for node in halted if node in self.missing]
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patience_s()):
                await _level(replicas)
        turns = asyncio.Semaphore(_FETCHES_AT_ONCE)

        async def fetch(client: NodeClient) -> None:
            try:
                with naming(ledgers):
                    ledgers.mkdir(parents=True, exist_ok=True)
                async with turns:
                    reason = await client.fetch_ledger(run, ledgers / f"{client.node}.sqlite")
            except (DeployError, OSError) as error:
                self.missing[client.node] = str(error)
                self.fail(error)
                return
            if reason:
                self.missing[client.node] = reason
                self.losses.note(client.node, self._now_s(), reason)
            else:
                del self.missing[client.node]

        await asyncio.gather(*map(fetch, replicas))
        if not self.missing:
            self._testbed.release_ledgers(run)


async def _level(replicas: list[NodeClient]) -> None:
    """Wait until no block is in flight and all have the same height. Halted proposers start no new one."""
    while True:
        with suppress(grpc.aio.AioRpcError):  # A node that is restarting is asked again.
            statuses = await asyncio.gather(*(client.status(_SILENT_S) for client in replicas if not client.ended))
            if len({status.height for status in statuses}) <= 1 and not any(s.block_in_flight for s in statuses):
                return
        await asyncio.sleep(0.05)
