"""The operator's side of one live run, from planning it to fetching its ledgers."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import grpc

from edgeledger.controller.service import relay
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.handle import Testbed
from edgeledger.experiment.live.line import CALL_S, Line, explain
from edgeledger.experiment.live.log import Log
from edgeledger.experiment.live.plan import Scales, choose_scales, plans_for
from edgeledger.experiment.live.result import Snapshot
from edgeledger.proto import ledger_pb2
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto.identity import CONTROLLER
from edgeledger.scenario.schema import Scenario
from edgeledger.scenario.timeouts import slowest_link_bps, view_slack_s

_PLANNING_S = 600.0
_LEAD_S, _LEAD_PER_NODE_S = 0.1, 0.005
# The share of a slot for which a node's tick is awaited.
_TICK_WAIT = 0.24
_INTERRUPTED_WAIT_S = 3.0


class Operator:
    """`on_snapshot` and `on_observation` are called on the loop, in order, and must not block."""

    log: Log
    scales: Scales

    def __init__(
        self,
        scenario: Scenario,
        testbed: Testbed,
        on_snapshot: Callable[[Snapshot], None],
        on_observation: Callable[[pb.Relayed], None],
    ) -> None:
        self._scenario, self._testbed = scenario, testbed
        self._on_snapshot, self._on_observation = on_snapshot, on_observation
        self.lines = {node: Line(testbed, node) for node in scenario.nodes}
        self.interrupted = asyncio.Event()
        self.slot = -1
        """That of the last snapshot."""
        self._ticks = dict.fromkeys(self.lines, -1)
        self._news = asyncio.Event()
        self._observation: pb.Relayed | None = None

    async def run(self, seed: int, policy: object, learn: bool, ledgers: Path) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                self.scales = choose_scales(self._scenario, await self._calibrate())
                plans = plans_for(self._scenario, self._testbed.identity, seed, self.scales, policy, learn)
                self.log = Log(self._scenario, seed, ledger_pb2.Genesis.FromString(plans[CONTROLLER].genesis))
                holds = []
                # The controller first: it is the lock that keeps two operators from each taking half a testbed.
                for nodes in ([CONTROLLER], self._scenario.nodes[:-1]):
                    for node in nodes:
                        self.lines[node].tell(pb.Command(plan=plans[node]))
                        holds.append(group.create_task(self.lines[node].hold(self._on_event)))
                    await self._require(pb.Event.PLANNED, nodes)
                self._tell_all(pb.Command(connect=True))
                await self._require(pb.Event.CONNECTED, self.lines)
                await self._play()
                await self._wind_down(plans[CONTROLLER].run, ledgers)
                for hold in holds:
                    hold.cancel()
        except ExceptionGroup as failures:
            first = failures.exceptions[0]
            raise explain("a node", first) if isinstance(first, grpc.aio.AioRpcError) else first from None
        finally:
            await asyncio.gather(*(line.channel.close() for line in self.lines.values()))

    async def _calibrate(self) -> pb.Calibration:
        """The weakest server's host sets the scales."""
        workload = self._scenario.workload
        request = pb.CalibrateRequest(function=str(workload.function or ""), payload_bytes=int(workload.mean_bits / 8))
        await asyncio.gather(*(line.status() for line in self.lines.values()))
        for line in self.lines.values():
            await line.synchronize()
        hosts = [await self.lines[s.node].stub.Calibrate(request, timeout=CALL_S * 3) for s in self._scenario.servers]
        return pb.Calibration(rounds_per_s=min(h.rounds_per_s for h in hosts), cores=min(h.cores for h in hosts))

    def _tell_all(self, command: pb.Command) -> None:
        for line in self.lines.values():
            line.tell(command)

    async def _await(self, step: pb.Event.Step.ValueType, nodes: Iterable[str], patience_s: float) -> list[str]:
        """Those that have not reached the step in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                for node in nodes:
                    await self.lines[node].reached[step].wait()
        return [node for node in nodes if not self.lines[node].reached[step].is_set()]

    async def _require(self, step: pb.Event.Step.ValueType, nodes: Iterable[str]) -> None:
        patience_s = _PLANNING_S if step == pb.Event.PLANNED else 3 * CALL_S
        if behind := await self._await(step, nodes, patience_s):
            raise DeployError(f"Not {pb.Event.Step.Name(step).lower()} after {patience_s:.0f} s: {', '.join(behind)}")

    def _on_event(self, node: str, event: pb.Event) -> None:
        if event.HasField("tick"):
            self.log.note(node, event.tick)
            self._ticks[node] = event.tick.slot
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

    def interrupt(self) -> None:
        self.interrupted.set()
        self._news.set()

    async def _play(self) -> None:
        scenario, lines = self._scenario, self.lines
        origin = time.monotonic() + _LEAD_S + _LEAD_PER_NODE_S * len(lines)
        for line in lines.values():
            line.start(origin)
        for slot in range(scenario.slots + scenario.drain_slots + 1):
            awaited = [node for node, last in self._ticks.items() if last >= slot - 1]
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    origin + (slot + _TICK_WAIT) * scenario.slot * self.scales.time - time.monotonic()
                ):
                    while not awaited or any(lines[node].up and self._ticks[node] < slot for node in awaited):
                        if self.interrupted.is_set():
                            return
                        self._news.clear()
                        await self._news.wait()
            snapshot, feedback = self.log.snapshot(slot, [self._ticks[s.node] >= slot for s in scenario.servers])
            self.slot = slot
            if slot:
                lines[CONTROLLER].mention(pb.Command(feedback=feedback))
            self._on_snapshot(snapshot)
            self._pass_observation()
            if slot >= scenario.slots and self.log.is_idle():
                return

    async def _wind_down(self, run: str, ledgers: Path) -> None:
        scenario = self._scenario
        crossing_s = max(scenario.ledger.block_sizes) / slowest_link_bps(scenario)
        patience_s = CALL_S + 4 * (view_slack_s(scenario) + crossing_s) * self.scales.time
        if self.interrupted.is_set():
            patience_s = _INTERRUPTED_WAIT_S
        self._tell_all(pb.Command(halt=True))
        away = await self._await(pb.Event.HALTED, self.lines, patience_s)
        if scenario.ledger.consensus == "none":
            return
        replicas = [line for node, line in self.lines.items() if node not in (CONTROLLER, *away)]
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                await _level(replicas)
        ledgers.mkdir(parents=True, exist_ok=True)
        await asyncio.gather(*(line.fetch_ledger(run, ledgers / f"{line.node}.sqlite") for line in replicas))


async def _level(replicas: list[Line]) -> None:
    """Wait until no block is in flight and all have the same height. Halted proposers start no new one."""
    while True:
        statuses = await asyncio.gather(*(line.status() for line in replicas))
        if len({status.height for status in statuses}) <= 1 and not any(s.block_in_flight for s in statuses):
            return
        await asyncio.sleep(0.05)
