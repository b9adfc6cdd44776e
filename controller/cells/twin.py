"""The twin as an environment of the `cells` problem: one episode for each seed, all stepped together."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from edgeledger.controller.cells import results
from edgeledger.controller.cells.spaces import Array, Decision, Observation, fixed_facts
from edgeledger.controller.settled import OwnReward, TwinFeedback
from edgeledger.model.episode import Episode
from edgeledger.model.feedback import Feedback
from edgeledger.model.network import route_fields
from edgeledger.model.reward import slot_rewards
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.twin.cpu_backend import CpuBackend
from edgeledger.twin.episodes import Episodes
from edgeledger.twin.slots import Decisions

_OBSERVED = {field.name for field in fields(Observation)}


def observed_fields(backend: CpuBackend, *records: Any) -> dict[str, Array]:
    """Views of the fields that these records share with an observation."""
    return {name: backend.view(array, name) for array in records for name in array.dtype.names if name in _OBSERVED}


def as_kernels_take(backend: CpuBackend, decision: Decision, unused: Decisions) -> Decisions:
    """A batch of decisions. `unused` has what stands in for the fields that it lacks."""
    return Decisions(
        backend.share(decision.server, "int64"),
        backend.share(decision.task_server, "int64") if decision.task_server.shape[1] else unused.task_server,
        backend.share(decision.validators, "bool"),
        backend.share(decision.interval, "int64"),
        backend.share(decision.block_size, "int64"),
        unused.splits,
    )


class CellsTwin:
    """On a GPU, observations, decisions and rewards are torch tensors that stay on the card.

    Kernels do not check indices, so decisions must be in the form that `spaces.check` returns. With `record` off, as
    for training, `finish` is not available and nothing is kept for it.
    """

    def __init__(self, scenario: Scenario, seeds: Sequence[int], device: object = "cpu", record: bool = True) -> None:
        self.scenario, self._episodes, self._record = scenario, Episodes(scenario, device, record), record
        self._backend = self._episodes.backend
        self.reset(seeds)

    @property
    def slot(self) -> int:
        return self._episodes.slot

    def reset(self, seeds: Sequence[int]) -> None:
        """Start new episodes."""
        self._episodes.reset(seeds)
        backend, state = self._backend, self._episodes.state
        self._fields = observed_fields(backend, state.sources, state.servers, state.chain, state.progress)
        self._table = observed_fields(backend, self._episodes.views.table)
        self._fixed = fixed_facts(self.scenario, self._fields["slot"])
        self._link_bps, self._link_free_s = backend.view(state.link_bps), backend.view(state.link_free_s)
        self._routes: dict[str, Array] = {}
        if self._episodes.setup.has_links:
            table = {name: backend.view(self._episodes.views.routes, name) for name in ("bps", "delay_s", "backlog_s")}
            self._routes = route_fields(self._episodes.setup.network, table, **observed_fields(backend, state.hops))
        self._rewards, self._listed = backend.view(state.rewards), backend.view(state.progress, "listed_tasks")
        self._own_reward = OwnReward(self._episodes) if self.scenario.reward.function else None
        self._seeds = seeds
        self._feedback: TwinFeedback | None = None
        self._own_total = np.zeros(len(seeds))
        self._servers: list[Array] = []

    def observe(self) -> Observation:
        return self._observation(self._backend.copy)

    def glance(self) -> Observation:
        """The same as views of the twin's own memory. They hold until the next step, and must not be written to."""
        return self._observation(lambda view: view)

    def _observation(self, copy: Callable[[Array], Array]) -> Observation:
        # Finding the table's used width would make a GPU wait, so there it keeps its padding.
        width = self._listed.max() if self._backend.xp is np else None
        return Observation(
            **{name: copy(view) for name, view in self._fields.items()},
            **{name: copy(view[:, :width]) for name, view in self._table.items()},
            **self._link_fields(copy),
        )

    def _link_fields(self, copy: Callable[[Array], Array]) -> dict[str, Array]:
        """With the fixed facts, some of which a network replaces."""
        facts = self._fixed.copy()
        if not self._episodes.setup.routed:
            facts["link_bps"] = copy(self._link_bps[:, min(self.slot, self._link_bps.shape[1] - 1)])
            facts["link_backlog_s"] = (self._link_free_s - self.slot * self.scenario.slot).clip(min=0.0)
        for name, view in self._routes.items():
            facts[name] = copy(view)
        return facts

    def step(self, decision: Decision) -> Array:
        """Play one slot and return its rewards. The last slot's leave out what the drain will add."""
        decisions = as_kernels_take(self._backend, decision, self._episodes.no_decisions)
        self._episodes.play(decisions, decision.audit)
        if self._record:
            self._servers.append(self._backend.fetch(decisions.server).copy())
        if self._own_reward:
            earned = self._own_reward.of_last_slot()[:, 0]
            self._own_total += earned
            return self._backend.xp.asarray(earned, device=self._rewards.device)
        return self._backend.copy(self._rewards[:, self.slot - 1, 0])

    def total_rewards(self) -> Array:
        """After the last slot: let the open tasks settle, and return the sum of each episode's rewards, on the host."""
        self._episodes.drain()
        if self._own_reward:
            return self._own_total + self._own_reward.of_last_slot(drained=True)[:, 0]
        return self._backend.fetch(self._episodes.state.rewards).sum(axis=(1, 2))

    def copy_rows(self, sources: Array) -> None:
        """Make episode i a copy of episode `sources[i]`, future and all, to try several decisions in one state."""
        self._episodes.copy_rows(sources)
        if self._own_reward:
            self._own_reward.copy_rows(sources)

    def feedback(self, drained: bool) -> list[Feedback]:
        self._feedback = self._feedback or TwinFeedback(self._episodes, self._seeds)
        return self._feedback.of_last_slot(drained)

    def finish(self) -> list[Episode]:
        """Let the open tasks settle. Tasks of slots that were not played are left out."""
        scenario, played = self.scenario, self.slot
        self._episodes.drain()
        state, views = self._episodes.fetched()
        servers, chain = views.server_log[:, :played], views.chain_log[:, :played]
        asked = results.settings_columns(scenario, servers["validators"], chain["interval"], chain["block_size"])
        applied = results.settings_columns(
            scenario, servers["applied_validators"], chain["applied_interval"], chain["applied_block_size"]
        )
        columns = {
            **{name: servers[name] for name in ("queue_tasks", "busy_s")},
            "server": np.stack(self._servers, axis=1),
            **asked,
            **{f"applied_{name}": column for name, column in applied.items()},
        }
        finished = []
        for row in range(self._episodes.rows):
            tasks, blocks = self._episodes.played_tasks(state, row), self._episodes.block_columns(state, row)
            if self._own_reward or played < scenario.slots or "forged" in tasks:
                reward = slot_rewards(scenario, tasks, blocks, played)
            else:
                reward = np.append(state.rewards[row, : played - 1, 0], state.rewards[row, played - 1 :].sum())
            slots = {name: column[row].copy() for name, column in columns.items()}
            links = self._episodes.link_columns(state, row)
            steps = self._episodes.played_steps(state, row, tasks)
            trust = self._episodes.played_trust(state, views, row, tasks)
            slots = {"slot": np.arange(played), **slots, "reward": reward}
            finished.append(Episode(tasks, slots, blocks, trust=trust, steps=steps, links=links))
        return finished
