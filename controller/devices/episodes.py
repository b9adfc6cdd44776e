"""What the `paper` engine and the twin share: the drawn tasks, the decisions taken, and the result's columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.devices.spaces import Decision, Observation
from edgeledger.model.device_model import Costs, DeviceModel, Parts
from edgeledger.model.episode import Columns, Episode
from edgeledger.model.reward import user_rewards
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import FAILED, LATE, ON_TIME, draw_world

Rows = tuple[NDArray[np.intp], ...]
"""The episode, slot and device of some tasks."""

PROPOSERS, RANDOM_POLICY = 100, 101
"""Streams of random numbers beside those of a seed's world."""


def task_columns(
    scenario: Scenario,
    task_id: NDArray[np.int64],
    drawn: Columns,
    shares: NDArray[np.float64],
    server: NDArray[np.intp],
    costs: Costs,
) -> Columns:
    """The columns of some settled tasks, all but their stages. `drawn` has their bits, cycles and deadline_s."""
    slot, device = np.divmod(task_id, scenario.devices.count)
    outcome = np.where(costs.latency_s <= drawn["deadline_s"], ON_TIME, LATE)
    columns = {
        "task_id": task_id,
        "cell": device % scenario.cells.count,
        "server": server,
        **drawn,
        "created_s": slot * scenario.slot,
        "outcome": np.where(np.isnan(costs.latency_s), FAILED, outcome),
        "device": device,
        "parts": np.count_nonzero(shares, axis=-1),
        **vars(costs),
    }
    return {**columns, "reward": user_rewards(scenario, columns)} if scenario.reward.function else columns


class Episodes(ABC):
    """One episode for each seed. Arrays about tasks are [episodes, slots, devices, ...]."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self.scenario, self.model, self.slot = scenario, DeviceModel.of(scenario), 0
        shape, servers = (len(seeds), scenario.slots, scenario.devices.count), len(scenario.servers)
        worlds = [vars(draw_world(scenario, seed)) for seed in seeds]
        self.drawn = {
            name: np.stack([world[name] for world in worlds]).reshape(shape)
            for name in ("bits", "cycles", "deadline_s")
        }
        self.positions_m = np.stack([world["positions_m"] for world in worlds])
        self.link_bps = np.stack([world["link_bps"] for world in worlds])
        self.stakes = np.tile([float(server.stake) for server in scenario.servers], (len(seeds), 1))
        """[episodes, servers], now."""
        self.shares, self.powers_w = np.zeros((*shape, servers + 1)), np.zeros((*shape, servers))
        self.queue_tasks = np.zeros((*shape[:2], servers), dtype=np.int64)
        self.rewards = np.zeros((len(seeds), scenario.devices.count))
        """[episodes, devices], for the last step."""

    def observe(self) -> Observation:
        slot = min(self.slot, self.scenario.slots - 1)
        drawn = {name: column[:, slot].copy() for name, column in self.drawn.items()}
        backlog_s, server_hz = self._state()
        slots, positions_m = np.full(len(backlog_s), self.slot), self.positions_m[:, slot].copy()
        return Observation(slots, positions_m, **drawn, backlog_s=backlog_s, server_hz=server_hz)

    def advance(self, decision: Decision) -> None:
        """Play one slot without working out its reward, which `task_rewards` and `finish` give anyway."""
        now = np.s_[:, self.slot]
        self.shares[now], self.powers_w[now] = decision.shares, decision.powers_w
        bits, cycles = self.drawn["bits"][now], self.drawn["cycles"][now]
        self._play(self.model.split(self.shares[now], self.powers_w[now], self.positions_m[now], bits, cycles))
        self.slot += 1

    def step(self, decision: Decision) -> NDArray[np.float64]:
        """Play one slot, and pay the mean over devices for the tasks whose reward became known in it."""
        self.advance(decision)
        episode, _, device = rows = self._newly_settled()
        self.rewards = np.zeros_like(self.rewards)
        np.add.at(self.rewards, (episode, device), self._tasks(rows)["reward"])
        return np.asarray(self.rewards.mean(axis=-1))

    def task_rewards(self) -> NDArray[np.float64]:
        """Let the open tasks settle, and return the reward of each: [episodes, slots played, devices]."""
        self._drain()
        shape = self.shares[:, : self.slot].shape[:3]
        return self._tasks(tuple(np.indices(shape).reshape(3, -1)))["reward"].reshape(shape)

    def finish(self) -> list[Episode]:
        self._drain()
        slot, device = np.indices((self.slot, self.scenario.devices.count)).reshape(2, -1)
        episodes = []
        for episode in range(len(self.shares)):
            rows, played = (np.full_like(slot, episode), slot, device), np.s_[episode, : self.slot]
            tasks = {**self._tasks(rows), **self._stages(episode), "cpu_s": np.full(len(slot), np.nan)}
            slots = {
                "slot": np.arange(self.slot),
                "reward": tasks["reward"].reshape(-1, self.scenario.devices.count).mean(axis=-1),
                "queue_tasks": self.queue_tasks[played],
                "shares": self.shares[played],
                "powers_w": self.powers_w[played],
            }
            episodes.append(Episode(tasks, slots, self._blocks(episode)))
        return episodes

    def _tasks(self, rows: Rows) -> Columns:
        task_id = rows[1] * self.scenario.devices.count + rows[2]
        drawn = {name: column[rows] for name, column in self.drawn.items()}
        return task_columns(self.scenario, task_id, drawn, self.shares[rows], self._servers(rows), self._costs(rows))

    def _servers(self, rows: Rows) -> NDArray[np.intp]:
        """Where each task's largest offloaded part went; -1 if it has none."""
        offloaded = self.shares[rows][:, 1:]
        return np.where(offloaded.any(axis=-1), offloaded.argmax(axis=-1), -1)

    @abstractmethod
    def _state(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The observation's backlogs and server speeds."""

    @abstractmethod
    def _play(self, parts: Parts) -> None: ...

    @abstractmethod
    def _drain(self) -> None: ...

    @abstractmethod
    def _newly_settled(self) -> Rows: ...

    @abstractmethod
    def _costs(self, rows: Rows) -> Costs: ...

    @abstractmethod
    def _stages(self, episode: int) -> Columns:
        """The five stage times and the block of each task played."""

    @abstractmethod
    def _blocks(self, episode: int) -> Columns: ...
