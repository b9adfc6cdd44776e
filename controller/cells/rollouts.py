"""What would follow from a decision, judged by the twin from an observation alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.cells.twin import as_kernels_take, observed_fields
from edgeledger.model.graphs import graph_tables
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World
from edgeledger.twin import forecasts, records
from edgeledger.twin.backend import backend_of
from edgeledger.twin.compiling import Kernel
from edgeledger.twin.cpu_backend import CpuBackend
from edgeledger.twin.episodes import fill_tasks
from edgeledger.twin.placement import PER_CELL, PER_TASK, SERVER_CHOICES, Placing
from edgeledger.twin.restoring import Futures, Seen
from edgeledger.twin.setup import setup_of
from edgeledger.twin.slots import Decisions
from edgeledger.twin.state import Sizes, TwinState, empty_state

RADIO_WEIGHT = 0.5
"""That of `Placing`: the best of five values on training seeds of `factory`, at two loads and with cells' CPUs."""
LINK_SLOTS = 5
"""How far ahead a future's link rates go; the last then hold."""


@dataclass(frozen=True)
class Forecast:
    """For K candidates. The first three are [B,K], and means over the futures."""

    reward: Array
    """All that the open tasks will still earn or cost, by the built-in reward."""
    wait_s: Array
    """The time until each task is final, weighted by what it pays and summed."""
    settled_s: Array
    """When the last task is final, or can earn nothing more."""
    upload_s: Array
    """[B,K,C]: how long each cell's radio needs for its new tasks."""
    new_cycles: Array
    """[B,K,S]: those of the new tasks that go to each server."""


class Rollouts:
    """Call `restore` with a batch of observations, and then `play` as often as needed.

    With no `futures`, links keep their rates and no more tasks come. Otherwise each candidate is played once in each
    of those worlds, which lend their changes of link rates and the tasks of `arrival_slots` more slots.
    """

    def __init__(
        self, scenario: Scenario, futures: Sequence[World] = (), arrival_slots: int = 0, device: object = "cpu"
    ) -> None:
        self._scenario, self._backend = scenario, backend_of(device)
        self._setup = setup_of(scenario, self._backend, faults=False)
        self.placing = _placing(scenario, self._backend)
        self._unused = Decisions(*[None] * 6)
        self._graphs = graph_tables(scenario).classes
        self.sample(futures, arrival_slots)

    def sample(self, futures: Sequence[World], arrival_slots: int) -> None:
        """Use other futures from the next `restore` on."""
        servers = len(self._scenario.servers)
        first = 0 if self._scenario.leaves_at_once else 1  # Otherwise the observation has slot 0's tasks.
        spans = [slice(*np.searchsorted(world.slot, [first, arrival_slots + 1])) for world in futures]
        link_bps = np.array([world.link_bps[:LINK_SLOTS] for world in futures] or np.ones((1, 1, servers, servers)))
        columns = 1 + max((span.stop - span.start for span in spans), default=0)
        numbers = np.zeros((len(link_bps), records.DISPATCH_S, columns))
        indices = np.zeros((len(link_bps), records.PLACE, columns), np.int32)
        indices[:, records.SLOT] = records.LATER
        for row, (world, span) in enumerate(zip(futures, spans, strict=True)):
            fill_tasks(numbers[row], indices[row], world, span)
        later = [self._graphs[world.task_class[span]] for world, span in zip(futures, spans, strict=True)]
        self._later_steps, self._later_edges = (
            max((int(each[name].sum()) for each in later), default=0) for name in ("steps", "edges")
        )
        place = self._backend.place
        self._futures = Futures(place(numbers), place(indices), place(link_bps), arrival_slots)
        self._shape = (0, 0)

    def restore(self, observation: Observation) -> None:
        batch, width = observation.task_stage.shape
        if batch != self._shape[0] or width > self._shape[1]:
            self._allocate(batch, width + width // 2 + 1)
        self._fields["task_stage"][:, width:] = 0
        # Counting the new tasks would make a GPU wait, so there the table's width stands in for their number.
        self._most_new = int(observation.new_tasks.sum(axis=1).max()) if self._backend.xp is np else width
        for name, view in self._fields.items():
            given = getattr(observation, name)
            (view[:, :width] if name.startswith("task_") else view)[...] = given

    def play(self, candidates: Decision) -> Forecast:
        """Candidates have a second axis: `server` is [B,K,C], `validators` [B,K,S], and so on."""
        backend, (batch, choices) = self._backend, candidates.interval.shape
        flat = Decision(*(field.reshape(batch * choices, *field.shape[2:]) for field in vars(candidates).values()))
        if self._unused.task_server is None or len(self._unused.task_server) < batch * choices:
            unplaced, splits = np.full((batch * choices, 1), records.AS_SOURCE), np.zeros((1, 1, 1))
            self._unused = self._unused._replace(task_server=backend.place(unplaced), splits=backend.place(splits))
        out = forecasts.Outputs(
            backend.empty((batch, choices, len(self._futures.link_bps)), forecasts.FORECAST_RECORD),
            backend.empty((batch, choices, self._scenario.cells.count), np.dtype(float)),
            backend.empty((batch, choices, len(self._scenario.servers)), np.dtype(float)),
        )
        self._launch(forecasts.forecast, as_kernels_take(backend, flat, self._unused), out)
        samples = [backend.view(out.forecasts, name) for name in ("reward", "wait_s", "settled_s")]
        means = [each[..., 0] if each.shape[2] == 1 else each.mean(-1) for each in samples]
        return Forecast(*means, backend.view(out.upload_s), backend.view(out.new_cycles))  # type: ignore[call-arg]

    def earliest_finish(self, per_task: bool) -> tuple[Array, Array]:
        """A decision's `server` and `task_server`: the live servers on which the tasks would be done first."""
        backend, placing = self._backend, self.placing
        if not per_task:
            placing = placing._replace(server_choice=min(placing.server_choice, PER_CELL))
        width = self._most_new if placing.server_choice == PER_TASK else 0
        server = backend.empty((self._shape[0], self._scenario.cells.count), np.dtype(np.int64))
        task_server = backend.empty((self._shape[0], max(width, 1)), np.dtype(np.int64))
        self._launch(forecasts.earliest_finish, server, task_server, placing=placing)
        return backend.view(server), backend.view(task_server)[:, :width]

    def _launch(self, kernel: Kernel, *arguments: object, placing: Placing | None = None) -> None:
        shared = self._state, self._setup, placing or self.placing, self._seen, self._futures
        self._backend.launch(kernel, len(self._state.chain), *shared, *arguments)

    def _allocate(self, batch: int, width: int) -> None:
        backend, cells, servers = self._backend, self._scenario.cells.count, len(self._scenario.servers)
        arrays = [
            np.zeros((batch, width), records.LISTED_RECORD),
            np.zeros((batch, cells), records.SOURCE_RECORD),
            np.zeros((batch, servers), records.SERVER_RECORD),
            np.zeros(batch, records.CHAIN_RECORD),
            *(np.zeros((batch, servers, servers)) for _ in range(2)),
            np.zeros((batch, len(self._setup.network.links)), records.HOP_RECORD),
            np.zeros(batch, np.int64),
        ]
        self._seen = seen = Seen._make(map(backend.place, arrays))
        self._fields = observed_fields(backend, seen.table, seen.sources, seen.servers, seen.chain)
        self._fields |= {"link_bps": backend.view(seen.link_bps), "link_backlog_s": backend.view(seen.link_backlog_s)}
        if self._setup.has_links:
            self._fields |= observed_fields(backend, seen.hops) | {"slot": backend.view(seen.slot)}
        later, link_slots = self._futures.indices.shape[2], self._futures.link_bps.shape[1]
        edges_a_row = (self._graphs["edges"] / self._graphs["steps"].clip(min=1)).max()
        sizes = Sizes(
            tasks=later,
            open_tasks=width + later,
            link_slots=link_slots,
            open_steps=width * self._setup.has_graphs + self._later_steps,
            open_edges=math.ceil(width * edges_a_row) + self._later_edges,
        )
        state = empty_state(self._setup, 1, sizes)
        self._state, self._shape = TwinState._make(backend.workspaces(state)), (batch, width)


def _placing(scenario: Scenario, backend: CpuBackend) -> Placing:
    workload, cells = scenario.workload, scenario.cells.count
    rates = np.sum([np.broadcast_to(demand.rates, cells) for demand in workload.demands], axis=0)
    return Placing(
        server_choice=SERVER_CHOICES[scenario.cells.server_choice],
        radio_weight=RADIO_WEIGHT,
        mean_bits=float(workload.mean_uploaded_bits),
        mean_cycles=float(workload.mean_cycles),
        result_ratio=workload.mean_result_bits / workload.mean_bits,
        usual_tasks=backend.place(scenario.slot * (np.full(cells, workload.mean_rate) if workload.trace else rates)),
    )
