"""Runs and trains on a live testbed, from any thread.

The operator works on the background loop. The caller's thread stays free for the caller's code: the
live view, a relayed policy, and Ctrl-C.
"""

import asyncio
import queue
from collections.abc import Callable, Coroutine
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import numpy as np

from edgeledger.controller.problem import Policy, Progress
from edgeledger.controller.service import relay
from edgeledger.deploy.handle import Testbed
from edgeledger.experiment.live.incidents import incidents
from edgeledger.experiment.live.line import explain
from edgeledger.experiment.live.operating import Operator
from edgeledger.experiment.live.result import LiveResult, Snapshot
from edgeledger.experiment.live.verdict import Host, backlog_added_s, distortion
from edgeledger.ledger.audit import compare_replicas
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto import testbed_pb2_grpc as rpc
from edgeledger.proto.background import background_loop
from edgeledger.proto.identity import CONTROLLER
from edgeledger.proto.transport import open_channel
from edgeledger.scenario.schema import Scenario


class _Bridge:
    """Runs a coroutine on another thread, and whatever it posts on this one."""

    def __init__(self) -> None:
        self._posted: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self.loop = background_loop()
        self.post: Callable[[Callable[[], object]], None] = self._posted.put

    def run(self, work: Coroutine[Any, Any, None], on_interrupt: Callable[[], bool] = lambda: False) -> None:
        """Ctrl-C cancels the work, unless `on_interrupt` returns True to say that it will end by itself."""
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        future.add_done_callback(lambda _: self._posted.put(None))
        try:
            self._serve(on_interrupt)
        finally:
            future.cancel()
        future.result()

    def _serve(self, on_interrupt: Callable[[], bool]) -> None:
        while True:
            try:
                for call in iter(self._posted.get, None):
                    call()
                return
            except KeyboardInterrupt:
                if not on_interrupt():
                    raise


def run_live(
    scenario: Scenario,
    testbed: Testbed,
    seed: int,
    policy: str | Path | Policy,
    folder: Path,
    watch: Callable[[Snapshot], None] = lambda snapshot: None,
    learn: bool = False,
) -> LiveResult:
    """Play one episode, and write `ledger/` and `logs/` in `folder`.

    A rule's name or a policy file runs in the controller; a policy object runs here, and skips the slots that it is
    too late for. Ctrl-C ends the run early with what it has, and a second Ctrl-C gives that up too.
    """
    bridge = _Bridge()
    operator: Operator | None = None

    def decide(observation: pb.Relayed) -> None:
        assert operator and not isinstance(policy, str | Path)
        if observation.slot == operator.slot and not operator.interrupted.is_set():
            decision = relay.pack(observation.slot, policy.decide(relay.unpack(observation, "Observation", scenario)))
            bridge.loop.call_soon_threadsafe(operator.lines[CONTROLLER].mention, pb.Command(decision=decision))

    def interrupt() -> bool:
        if not operator or operator.slot < 0 or operator.interrupted.is_set():
            return False
        bridge.loop.call_soon_threadsafe(operator.interrupt)
        return True

    async def play() -> None:
        nonlocal operator
        operator = Operator(
            scenario,
            testbed,
            on_snapshot=lambda snapshot: bridge.post(partial(watch, snapshot)),
            on_observation=lambda observation: bridge.post(partial(decide, observation)),
        )
        await operator.run(seed, policy, learn, folder / "ledger")

    try:
        bridge.run(play(), interrupt)
    finally:
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        for node in scenario.nodes:
            (folder / "logs" / f"{node}.log").write_text(testbed.logs(node))
    assert operator
    return _result(scenario, operator, folder)


def _result(scenario: Scenario, operator: Operator, folder: Path) -> LiveResult:
    log, scales = operator.log, operator.scales
    episode = log.episode(min(operator.slot + 1, scenario.slots))
    block_slip_s = np.array([log.block_slip_s[height] for height in episode.blocks["height"]])
    added_s = log.late_s[episode.tasks["task_id"]] + backlog_added_s(scenario, episode, block_slip_s)
    host = Host.of(episode.tasks, added_s, log.counts)
    advice = distortion(host, episode.tasks, scales, scenario.slot)
    ledger = {"blocks": 0, "replicas": 0, "agree": True}
    if scenario.ledger.consensus != "none":
        agreement = compare_replicas(folder)
        ledger = {name: getattr(agreement, name) for name in ledger}
    restarts = sum(line.restarts for line in operator.lines.values())
    extras = {"host": asdict(host), **incidents(scenario, episode, log, restarts)}
    interrupted = operator.interrupted.is_set()
    return LiveResult(episode, scales.work, scales.time, not advice, advice, interrupted, ledger, extras)


def train_live(scenario: Scenario, testbed: Testbed, algorithm: str, seed: int, out: Path, progress: Progress) -> None:
    """Train in the controller, on its GPU if it has one, and write the policy file here."""
    bridge = _Bridge()

    async def train() -> None:
        request = pb.TrainRequest(scenario_json=scenario.model_dump_json(), algorithm=algorithm, seed=seed)
        async with open_channel(testbed.identity, CONTROLLER, testbed.address(CONTROLLER)) as channel:
            try:
                async for event in rpc.TrainerStub(channel).Train(request):
                    if event.policy_file:
                        out.write_bytes(event.policy_file)
                    else:
                        bridge.post(partial(progress, event.done, dict(event.figures)))
            except grpc.aio.AioRpcError as error:
                raise explain(CONTROLLER, error) from None

    bridge.run(train())
