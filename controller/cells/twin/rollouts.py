"""What would follow from a decision, judged by the twin from an observation alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.cells.twin import forecasts
from edgeledger.controller.cells.twin.backend import Kernel, backend_of
from edgeledger.controller.cells.twin.environment import fill_tasks, observed_fields, shared_decision
from edgeledger.controller.cells.twin.state import CELL, CHAIN, LISTED, SERVER, TASK, State, empty_state, setup_of
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World

LINK_SLOTS = 5
"""How far ahead a future's link rates go; the last then hold."""


@dataclass(frozen=True)
class Forecast:
    """Each is [B,K], for K candidates, and a mean over the futures."""

    reward: Array
    """All that the open tasks will still earn or cost, by the built-in reward."""
    wait_s: Array
    """The time until each task is final, weighted by what it pays and summed."""
    settled_s: Array
    """When the last task is final, or can earn nothing more."""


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
        self._shape = (0, 0)
        self.sample(futures, arrival_slots)

    def sample(self, futures: Sequence[World], arrival_slots: int) -> None:
        """Use other futures from the next `restore` on."""
        servers = len(self._scenario.servers)
        spans = [slice(*np.searchsorted(world.slot, [1, arrival_slots + 1])) for world in futures]
        link_bps = np.array([world.link_bps[:LINK_SLOTS] for world in futures] or np.ones((1, 1, servers, servers)))
        tasks = np.zeros((len(link_bps), 1 + max((span.stop - span.start for span in spans), default=0)), TASK)
        fill_tasks(tasks, futures, spans)
        self._futures = forecasts.Futures(self._backend.place(tasks), self._backend.place(link_bps), arrival_slots)
        self._shape = (0, 0)

    def restore(self, observation: Observation) -> None:
        batch, width = observation.task_stage.shape
        if batch != self._shape[0] or width > self._shape[1]:
            self._allocate(batch, width + width // 2 + 1)
        self._fields["task_stage"][:, width:] = 0
        for name, view in self._fields.items():
            given = getattr(observation, name)
            (view[:, :width] if name.startswith("task_") else view)[...] = given

    def play(self, candidates: Decision) -> Forecast:
        """Candidates have a second axis: `server` is [B,K,C], `validators` [B,K,S], and the others [B,K]."""
        backend, shape = self._backend, (*candidates.interval.shape, len(self._futures.link_bps))
        results = backend.empty(shape, forecasts.FORECAST)
        self._launch(forecasts.forecast, shared_decision(backend, candidates), results)
        return Forecast(*(backend.view(results, name).mean(-1) for name in ("reward", "wait_s", "settled_s")))

    def earliest_finish(self) -> Array:
        """[B,C]: the live server on which each cell's tasks would be done first."""
        chosen = self._backend.empty((self._shape[0], self._scenario.cells.count), np.dtype(np.int64))
        self._launch(forecasts.earliest_finish, chosen)
        return self._backend.view(chosen)

    def _launch(self, kernel: Kernel, *arguments: object) -> None:
        rows = len(self._state.chain)
        self._backend.launch(kernel, rows, self._state, self._setup, self._seen, self._futures, *arguments)

    def _allocate(self, batch: int, width: int) -> None:
        scenario, backend = self._scenario, self._backend
        cells, servers = scenario.cells.count, len(scenario.servers)
        records = (((batch, width), LISTED), ((batch, cells), CELL), ((batch, servers), SERVER), (batch, CHAIN))
        arrays = [np.zeros(*record) for record in records] + [np.zeros((batch, servers, servers)) for _ in range(2)]
        self._seen = seen = forecasts.Seen._make(backend.place(array) for array in arrays)
        self._fields = observed_fields(backend, seen.table, seen.cells, seen.servers, seen.chain)
        self._fields |= {"link_bps": backend.view(seen.link_bps), "link_backlog_s": backend.view(seen.link_backlog_s)}
        tasks, link_slots = width + self._futures.tasks.shape[1], self._futures.link_bps.shape[1]
        self._state = State._make(backend.workspaces(empty_state(scenario, 1, tasks, link_slots, blocks=1, slots=0)))
        self._shape = (batch, width)
