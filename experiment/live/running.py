"""Runs and trains on a live testbed, from any thread.

The operator works on the background loop. The caller's thread stays free for the caller's code: the
live view, a relayed policy, and Ctrl-C.
"""

import asyncio
import queue
import time
from collections.abc import Callable, Coroutine
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import grpc
import numpy as np

from edgeledger.controller.problem import Policy, Progress
from edgeledger.controller.service import relay
from edgeledger.controller.users_part import users_part
from edgeledger.deploy.engines.handle import Testbed
from edgeledger.deploy.errors import DeployError
from edgeledger.experiment.live.incidents import incidents
from edgeledger.experiment.live.node_client import explain
from edgeledger.experiment.live.operating import Operator
from edgeledger.experiment.live.result import LiveResult, Snapshot
from edgeledger.experiment.live.verdict import Host, backlog_added_s, judge, not_judged, overflow
from edgeledger.experiment.results.folder import naming
from edgeledger.experiment.results.transits import write_transits
from edgeledger.ledger.audit import Agreement, compare_replicas
from edgeledger.ledger.errors import StoreError
from edgeledger.model.episode import Episode
from edgeledger.model.feedback import Feedback
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto import testbed_pb2_grpc as rpc
from edgeledger.runtime.background import background_loop
from edgeledger.runtime.transport import open_channel
from edgeledger.scenario.names import CONTROLLER
from edgeledger.scenario.schema.scenario import Scenario

if TYPE_CHECKING:
    from edgeledger.experiment.results.writer import RunWriter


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
    writer: "RunWriter | None" = None,
    before_start: Callable[[], object] | None = None,
) -> LiveResult:
    """Play one episode, and write `ledger/`, `logs/` and `transits.csv` in `folder`.

    A rule's name or a policy file runs in the controller; a policy object runs here, and skips the slots that it is
    too late for. Ctrl-C ends the run once the tasks in flight have settled, and a second Ctrl-C gives that up.
    A `writer` is given the rows as the run goes, and the summary both before and after the ledgers are fetched. An
    error that ends the run is then raised only after that. `before_start` is called on another thread once the nodes
    are ready, and their clock waits for it.
    """
    bridge = _Bridge()
    operator: Operator | None = None
    own = users_part(policy)
    from_last_slot: list[Feedback] = []

    def decide(observation: pb.Relayed) -> None:
        assert operator and not isinstance(policy, str | Path)
        if observation.slot == operator.slot:
            seen, started = relay.unpack(observation, "Observation", scenario), time.perf_counter()
            decision = relay.pack(observation.slot, policy.decide(seen))
            took = {"decisions": 1, "decision_wall_s": time.perf_counter() - started}
            bridge.loop.call_soon_threadsafe(operator.log.counts.update, took)
            bridge.loop.call_soon_threadsafe(operator.clients[CONTROLLER].mention, pb.Command(decision=decision))

    def call(callers_code: Callable[[Any], None], argument: object) -> None:
        assert operator
        try:
            if not operator.error:
                callers_code(argument)
        except (Exception, SystemExit) as error:
            operator.fail(error)

    def tell(snapshot: Snapshot) -> None:
        """The feedback of the last slot and of the drain is given in one, as in a model."""
        assert operator and own and snapshot.feedback
        if snapshot.slot >= operator.slots:
            from_last_slot.append(snapshot.feedback)
        elif snapshot.slot:
            own.hear([snapshot.feedback])

    def result_so_far(agreement: Agreement | None) -> LiveResult:
        assert operator
        result = _result(scenario, operator, agreement)
        return replace(result, episode=own.with_log([result.episode])[0]) if own else result

    def conclude(episodes: list[Episode]) -> None:
        """Give the last feedback, and add the policy's measures to the episodes."""
        assert operator and own
        if own.wants_feedback:
            rest = operator.log.last_feedback(operator.slots)
            own.hear([Feedback.joined(rest.slot, [*from_last_slot, rest])])
        episodes[:] = own.with_measures(episodes)

    def show(snapshot: Snapshot) -> None:
        if own and own.wants_feedback:
            call(tell, snapshot)
        # Without a writer, raising KeyboardInterrupt is how `watch` stops a run, and it must not do so twice.
        if operator and (writer or not operator.stop.is_set()):
            call(watch, snapshot)

    def interrupt() -> bool:
        if not operator or operator.slot < 0 or operator.stop.is_set():
            return False
        operator.stop.set()
        return True

    def write_before_fetching() -> None:
        assert operator
        if writer and operator.missing:
            result = result_so_far(None)
            try:
                writer.write(result.episode, result.conditions(operator.error))
            except OSError as error:
                operator.fail(error)

    async def play() -> None:
        nonlocal operator
        operator = Operator(
            scenario,
            testbed,
            on_snapshot=lambda snapshot: bridge.post(partial(show, snapshot)),
            on_observation=lambda observation: bridge.post(partial(call, decide, observation)),
            writer=writer,
            before_start=before_start,
        )
        await operator.run(seed, policy, learn, folder, write_before_fetching)

    try:
        bridge.run(play(), interrupt)
    finally:
        logs_error = _copy_logs(scenario, testbed, folder / "logs")
    assert operator
    if logs_error:
        operator.fail(logs_error)
    try:
        write_transits(operator.log.transits, folder)
    except OSError as error:
        operator.fail(error)
    result = result_so_far(_compare(operator, folder))
    if own:
        call(conclude, episodes := [result.episode])
        result = replace(result, episode=episodes[0])
    if writer:
        writer.write(result.episode, result.conditions(operator.error))
    if operator.error:
        raise operator.error
    return result


def _copy_logs(scenario: Scenario, testbed: Testbed, logs: Path) -> Exception | None:
    """Returns an error in place of raising it, where it would hide whatever ended the run."""
    try:
        for node in scenario.live_nodes:
            text = testbed.logs(node)
            with naming(logs / f"{node}.log") as file:
                logs.mkdir(parents=True, exist_ok=True)
                file.write_text(text, "utf-8")
    except (DeployError, OSError) as error:
        return error
    return None


def _compare(operator: Operator, folder: Path) -> Agreement | None:
    """How the fetched replicas compare, if there are any."""
    try:
        return compare_replicas(folder) if any(folder.glob("ledger/*.sqlite")) else None
    except StoreError as error:
        operator.fail(DeployError(str(error)))
        return None


def _result(scenario: Scenario, operator: Operator, agreement: Agreement | None) -> LiveResult:
    log, scales, missing = operator.log, operator.scales, dict(operator.missing)
    episode = log.episode(operator.slots)
    block_slip_s = np.array([log.block_slip_s[height] for height in episode.blocks["height"]])
    added_s = log.late_s[episode.tasks["task_id"]] + backlog_added_s(scenario, episode, block_slip_s)
    host = Host.of(episode.tasks, added_s, log.counts)
    # A lost node makes the host look slow, and a slower clock would not bring it back.
    advice = operator.losses.advice() or overflow(log.counts) or judge(scenario, host, episode.tasks, scales)
    ledger: dict[str, Any] = {"blocks": len(log.blocks), "replicas": 0, "agree": None if operator.ledgers_in else True}
    if agreement:
        ledger = {name: getattr(agreement, name) for name in ledger}
    ledger |= {"missing": missing, "left_in": operator.ledgers_in if missing else None}
    restarts = sum(client.restarts for client in operator.clients.values())
    extras: dict[str, Any] = {
        "host": asdict(host),
        "lost": operator.losses.entries(),
        **incidents(scenario, episode, log, restarts),
    }
    extras["not_judged"] = not_judged(scenario)
    extras["notes"] += extras["not_judged"]
    decisions = log.counts["decisions"]
    extras["decision_wall_s"] = log.counts["decision_wall_s"] / decisions if decisions else None
    interrupted = operator.slots < scenario.slots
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
