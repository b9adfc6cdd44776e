"""The twin as an environment: one episode for each seed, all stepped together."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells import results
from edgeledger.controller.cells.spaces import Array, Decision, Observation, fixed_facts
from edgeledger.controller.cells.twin import episodes
from edgeledger.controller.cells.twin.backend import Cpu, backend_of
from edgeledger.controller.cells.twin.state import (
    EXECUTED,
    FINAL,
    LATER,
    LISTED,
    NEVER,
    NEW,
    NOBODY,
    NONE,
    REJECTED,
    UPLOADING,
    State,
    empty_state,
    setup_of,
)
from edgeledger.model.episode import Columns, Episode
from edgeledger.model.reward import horizon_s, slot_rewards, user_columns, user_rewards
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World, draw_world

_OBSERVED = {field.name for field in fields(Observation)}


def draw_worlds(scenario: Scenario, seeds: Sequence[int]) -> list[World]:
    """A search gives the same seeds to all its candidates, so each is drawn once."""
    drawn = {seed: draw_world(scenario, seed) for seed in set(seeds)}
    return [drawn[seed] for seed in seeds]


def observed_fields(backend: Cpu, *records: Any) -> dict[str, Array]:
    """Views of the fields that these records share with an observation."""
    return {name: backend.view(array, name) for array in records for name in array.dtype.names if name in _OBSERVED}


def shared_decision(backend: Cpu, decision: Decision) -> tuple[Any, ...]:
    return (
        backend.share(decision.server, "int64"),
        backend.share(decision.validators, "bool"),
        backend.share(decision.interval, "int64"),
        backend.share(decision.block_size, "int64"),
    )


def fill_tasks(tasks: NDArray[Any], worlds: Sequence[World], spans: Sequence[slice]) -> None:
    """Write a span of each world's tasks into a row of zeroed records."""
    tasks["slot"][len(worlds) :] = LATER
    for row, world, span in zip(tasks, worlds, spans, strict=False):
        count = len(world.slot[span])
        for name in ("slot", "cell", "created_s", "bits", "cycles", "deadline_s"):
            row[name][:count] = getattr(world, name)[span]
        row["stage"][:count], row["slot"][count:] = NEW, LATER


class Twin:
    """On a GPU, observations, decisions and rewards are torch tensors that stay on the card.

    Kernels do not check indices, so decisions must be in the form that `spaces.check` returns. With `record` off, as
    for training, `finish` is not available and nothing is kept for it.
    """

    def __init__(self, scenario: Scenario, seeds: Sequence[int], device: object = "cpu", record: bool = True) -> None:
        self.scenario, self._backend, self._record = scenario, backend_of(device), record
        self._setup = setup_of(scenario, self._backend, faults=True)
        self.reset(seeds)

    def reset(self, seeds: Sequence[int]) -> None:
        """Start new episodes."""
        backend, worlds = self._backend, draw_worlds(self.scenario, seeds)
        self.slot, self._counts = 0, [len(world.slot) for world in worlds]
        self._history: list[Columns] = []
        self._state = state = State._make(backend.place(array) for array in self._first_state(worlds, seeds))
        self._tables = backend.place(np.zeros((len(worlds), _most_listed(self.scenario, worlds)), LISTED))
        self._fields = observed_fields(backend, state.cells, state.servers, state.chain)
        self._table = observed_fields(backend, self._tables)
        self._link_bps, self._link_free_s = backend.view(state.link_bps), backend.view(state.link_free_s)
        self._rewards = backend.view(state.rewards)
        self._first_unpaid = 0
        backend.launch(episodes.begin, len(worlds), state, self._setup, self._tables)

    def observe(self) -> Observation:
        xp = self._backend.xp
        # Finding the table's used width would make a GPU wait, so there it keeps its padding.
        width = self._state.chain["listed_tasks"].max() if xp is np else None
        return Observation(
            **{name: xp.asarray(view, copy=True) for name, view in self._fields.items()},
            **{name: xp.asarray(view[:, :width], copy=True) for name, view in self._table.items()},
            link_bps=xp.asarray(self._link_bps[:, min(self.slot, self._link_bps.shape[1] - 1)], copy=True),
            **fixed_facts(self.scenario, self._fields["slot"]),
            link_backlog_s=(self._link_free_s - self.slot * self.scenario.slot).clip(min=0.0),
        )

    def step(self, decision: Decision) -> Array:
        """Play one slot and return its rewards. The last slot's leave out what the drain will add."""
        if self.slot >= self.scenario.slots:
            raise RuntimeError(f"the episode has ended after its {self.scenario.slots} slots")
        self._play(decision, (self.slot + 1) * self.scenario.slot)
        self.slot += 1
        if self._record:
            self._history.append(results.slot_row(decision, self._fields))
        if self.scenario.reward.function:
            return self._backend.xp.asarray(self._user_rewards(), device=self._rewards.device)
        return self._backend.xp.asarray(self._rewards[:, self.slot - 1], copy=True)

    def copy_rows(self, sources: Array) -> None:
        """Make episode i a copy of episode `sources[i]`, future and all, to try several decisions in one state."""
        for placed in (*self._state, self._tables):
            raw = self._backend.raw(placed).reshape(len(sources), -1)
            raw[...] = raw[sources]

    def finish(self) -> list[Episode]:
        """Let the open tasks settle. Tasks of slots that were not played are left out."""
        scenario, backend = self.scenario, self._backend
        end_s = self.slot * scenario.slot + scenario.drain
        task_slots = backend.view(self._state.tasks, "slot")
        task_slots[task_slots >= self.slot] = LATER
        pending = (self._fields[f"pending_{name}"] for name in ("validators", "interval", "block_size"))
        self._play(Decision(backend.view(self._state.cells, "choice"), *pending), end_s)

        state = State._make(backend.fetch(array) for array in self._state)
        slots = results.slot_columns(scenario, self._history)
        finished = []
        for row, height in enumerate(state.chain["height"]):
            tasks = _task_columns(state.tasks[row, : state.chain["next_task"][row]], end_s)
            blocks = _block_columns(scenario, state.blocks[row, :height], state.block_validators[row, :height])
            reward = slot_rewards(scenario, tasks, blocks, self.slot)
            finished.append(Episode(tasks, {**slots[row], "reward": reward}, blocks))
        return finished

    def _play(self, decision: Decision, until_s: float) -> None:
        arguments = (self._state, self._setup, self._tables, shared_decision(self._backend, decision), until_s)
        self._backend.launch(episodes.step, len(self._counts), *arguments)

    def _first_state(self, worlds: Sequence[World], seeds: Sequence[int]) -> State:
        scenario, tasks = self.scenario, max(*self._counts, 1)
        blocks = _most_blocks(scenario, tasks) if self._record else 1
        state = empty_state(scenario, len(worlds), tasks, len(worlds[0].link_bps), blocks, scenario.slots)
        fill_tasks(state.tasks, worlds, [slice(None)] * len(worlds))
        np.stack([world.link_bps for world in worlds], out=state.link_bps)
        state.servers["speed_hz"] = [server.speed for server in scenario.servers]
        state.servers["alive"] = True
        for name in ("validators", "next_validators", "pending_validators"):
            state.servers[name][:, scenario.edges[: scenario.seats]] = True
        state.chain["in_flight"], state.chain["proposed_s"] = -1, -NEVER
        state.chain["salt"] = [seed * 7919 % 2**31 for seed in seeds]
        return state

    def _user_rewards(self) -> NDArray[np.float64]:
        """The user's function is Python, so it runs on the host, on the tasks that settled in the slot just played."""
        played = self._backend.fetch(self._state.chain)["next_task"].max()
        tasks = self._backend.fetch(self._state.tasks)[:, self._first_unpaid : played]
        end_s = self.slot * self.scenario.slot
        settled_s = np.where(tasks["stage"] == FINAL, tasks["final_s"], tasks["arrived_s"])
        settled = (tasks["stage"] > EXECUTED) & (settled_s < end_s)
        due = settled & (settled_s >= (self.slot - 1) * self.scenario.slot)
        self._first_unpaid += int(np.append((settled | (tasks["stage"] == NONE)).all(axis=0), False).argmin())
        columns = _task_columns(tasks[due], end_s)
        rewards = user_rewards(self.scenario, user_columns(columns))
        return np.bincount(np.nonzero(due)[0], rewards, len(tasks)) / self.scenario.slot


def _most_listed(scenario: Scenario, worlds: Sequence[World]) -> int:
    """The most tasks that can be in play at once."""
    longest_s = max(horizon_s(scenario), *(world.deadline_s.max(initial=0.0) for world in worlds))
    window = min(math.ceil(longest_s / scenario.slot) + 1, scenario.slots)
    firsts = np.array([np.searchsorted(world.slot, np.arange(scenario.slots + 1)) for world in worlds])
    return max(int((firsts[:, window:] - firsts[:, :-window]).max()), 1)


def _most_blocks(scenario: Scenario, tasks: int) -> int:
    """Every block holds a record or a change, and none follows another sooner than the shortest interval."""
    most = tasks + scenario.slots
    if shortest_s := min(scenario.ledger.intervals):
        most = min(most, math.ceil((scenario.slots * scenario.slot + scenario.drain) / shortest_s))
    return most + 1


def _task_columns(tasks: NDArray[Any], end_s: float) -> Columns:
    stage = tasks["stage"]
    final = (stage == FINAL) & (tasks["final_s"] <= end_s)
    executed = (stage == EXECUTED) | (stage == FINAL)

    def span_s(start: str, end: str, reached: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.where(reached, tasks[end] - tasks[start], np.nan)

    latency_s = span_s("created_s", "final_s", final)
    return {
        "task_id": np.arange(len(tasks)),
        **{name: tasks[name].astype(np.int64) for name in ("cell", "server")},
        **{name: tasks[name].copy() for name in ("bits", "cycles", "created_s", "deadline_s")},
        "dispatch_s": tasks["sent_s"] - tasks["created_s"],
        "upload_s": span_s("sent_s", "arrived_s", stage > UPLOADING),
        "queue_s": span_s("arrived_s", "started_s", executed),
        "execute_s": span_s("started_s", "finished_s", executed),
        "finality_s": span_s("finished_s", "final_s", final),
        "latency_s": latency_s,
        "cpu_s": np.full(len(tasks), np.nan),
        "outcome": results.outcomes(latency_s, tasks["deadline_s"], stage == REJECTED),
        "block": np.where(final & (tasks["block"] > 0), tasks["block"], NOBODY).astype(np.int64),
    }


def _block_columns(scenario: Scenario, blocks: NDArray[Any], validators: NDArray[np.bool_]) -> Columns:
    return {
        "height": np.arange(1, len(blocks) + 1),
        **{name: blocks[name].copy() for name in ("proposer", "proposed_s", "committed_s", "records")},
        "view": blocks["view_number"].copy(),
        **results.settings_columns(scenario, validators.copy(), blocks["interval"], blocks["block_size"]),
    }
