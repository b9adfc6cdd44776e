"""The controller's process."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from pathlib import Path
from threading import Event

import grpc

from edgeledger.controller.problem import problem_of
from edgeledger.controller.service import metrics
from edgeledger.controller.service.role import Controller
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto import testbed_pb2_grpc as rpc
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.process import Context, NodeService, main
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario


class ControllerService(NodeService, rpc.TrainerServicer):
    imports_late = True

    def __init__(self, identity: Identity, data: Path) -> None:
        super().__init__(identity, data, Controller)
        for member in identity.members.values():
            if member.role in ("edge", "cloud"):
                metrics.ASSIGNED.labels(member.name)

    def services(self) -> dict[str, Callable[[grpc.aio.Server], None]]:
        return super().services() | {"edgeledger.Trainer": partial(rpc.add_TrainerServicer_to_server, self)}

    async def Train(self, request: pb.TrainRequest, context: Context) -> AsyncIterator[pb.TrainEvent]:
        loop, abandoned = asyncio.get_running_loop(), Event()
        events: asyncio.Queue[pb.TrainEvent | None] = asyncio.Queue()

        def progress(done: float, figures: Mapping[str, float]) -> None:
            if abandoned.is_set():
                raise InterruptedError
            metrics.TRAINING_PROGRESS.set(done)
            metrics.note_training(figures)
            loop.call_soon_threadsafe(events.put_nowait, pb.TrainEvent(done=done, figures=figures))

        def train() -> bytes:
            scenario = Scenario.model_validate_json(request.scenario_json)
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "policy.safetensors")
                problem_of(scenario).train(request.algorithm, scenario, "twin", {request.seed: file}, "auto", progress)
                return file.read_bytes()

        async with await self.claim(context):
            training = loop.run_in_executor(None, train)
            training.add_done_callback(lambda _: events.put_nowait(None))
            try:
                while event := await events.get():
                    yield event
                yield pb.TrainEvent(done=1, policy_file=await training)
            except BadInput as error:
                await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
            finally:
                abandoned.set()


if __name__ == "__main__":
    main(ControllerService)
