"""The twin as an environment of the `devices` problem: one episode for each seed, all stepped together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.devices.spaces import Decision, Observation
from edgeledger.controller.settled import OwnReward, TwinFeedback
from edgeledger.model.episode import Columns, Episode
from edgeledger.model.feedback import Feedback
from edgeledger.model.reward import user_rewards
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.twin.episodes import Episodes

_EVIDENCE = ("checked", "mismatched", "unanswered", "reputation", "convicted", "service_hz")


class DevicesTwin:
    """Observations, decisions and rewards are NumPy arrays, wherever the kernel runs."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int], device: object = "cpu") -> None:
        self.scenario, self._episodes = scenario, Episodes(scenario, device)
        self._episodes.reset(seeds)
        self._fetch, self._state = self._episodes.backend.fetch, self._episodes.state
        self._tracks_m, workload = self._fetch(self._state.tracks_m), scenario.workload
        self._means = {"bits": workload.mean_bits, "cycles": workload.mean_cycles, "deadline_s": workload.mean_deadline}
        self._own_reward = OwnReward(self._episodes) if scenario.reward.function else None
        self._seeds = seeds
        self._feedback: TwinFeedback | None = None
        self._splits = np.zeros((scenario.slots, len(seeds), scenario.devices.count, 2 * len(scenario.servers) + 1))
        self.rewards = np.zeros((len(seeds), scenario.devices.count))
        """[episodes, devices], for the last step."""

    @property
    def slot(self) -> int:
        return self._episodes.slot

    @property
    def stakes(self) -> NDArray[np.float64]:
        """[episodes, servers], now."""
        return self._fetch(self._state.servers)["stake"].copy()

    def observe(self) -> Observation:
        sources, servers = self._fetch(self._state.sources), self._fetch(self._state.servers)
        new_tasks = sources["new_tasks"].copy()
        has_tasks = new_tasks > 0
        return Observation(
            slot=self._fetch(self._state.progress)["slot"].copy(),
            positions_m=self._tracks_m[:, :, self.slot].copy(),
            **{name: np.where(has_tasks, sources[f"new_{name}"], mean) for name, mean in self._means.items()},
            backlog_s=self._fetch(self._episodes.views.backlog_s).copy(),
            server_hz=servers["speed_hz"] * servers["alive"],
            new_tasks=new_tasks,
            **{name: servers[name].copy() for name in _EVIDENCE},
        )

    def advance(self, decision: Decision) -> None:
        """Play one slot without working out its reward, which `task_rewards` and `finish` give anyway."""
        splits = self._splits[min(self.slot, self.scenario.slots - 1)]
        np.concatenate([decision.shares, decision.powers_w], axis=-1, out=splits)
        unused = self._episodes.no_decisions
        self._episodes.play(unused._replace(splits=self._episodes.backend.place(splits)), decision.audit)

    def step(self, decision: Decision) -> NDArray[np.float64]:
        """Play one slot, and pay the mean over devices for the tasks whose reward became known in it.

        That is when a task is final, out of range, or past its deadline. The last slot pays for the drain too.
        """
        self.advance(decision)
        if last := self.slot == self.scenario.slots:
            self._episodes.drain()
        if self._own_reward:
            self.rewards = self._own_reward.of_last_slot(drained=last)
        else:
            rewards = self._fetch(self._state.rewards)
            self.rewards = rewards[:, self.slot - 1 :].sum(axis=1) if last else rewards[:, self.slot - 1].copy()
        return np.asarray(self.rewards.sum(axis=-1) / self.scenario.devices.count)

    def task_rewards(self) -> NDArray[np.float64]:
        """Let the open tasks settle. Returns [episodes, slots played, devices]: what each slot's tasks earned."""
        self._episodes.drain()
        state, _ = self._episodes.fetched()
        return np.stack(
            [self._by_slot_and_device(state, row, self._tasks(state, row)) for row in range(len(self.rewards))]
        )

    def feedback(self, drained: bool) -> list[Feedback]:
        self._feedback = self._feedback or TwinFeedback(self._episodes, self._seeds)
        return self._feedback.of_last_slot(drained)

    def finish(self) -> list[Episode]:
        self._episodes.drain()
        state, views = self._episodes.fetched()
        servers, episodes = len(self.scenario.servers), []
        for row in range(len(self.rewards)):
            tasks, splits = self._tasks(state, row), self._splits[: self.slot, row]
            slots = {
                "slot": np.arange(self.slot),
                "reward": self._by_slot_and_device(state, row, tasks).mean(axis=1),
                **{name: views.server_log[name][row, : self.slot].copy() for name in ("queue_tasks", "busy_s")},
                "shares": splits[..., : servers + 1],
                "powers_w": splits[..., servers + 1 :],
            }
            trust = self._episodes.played_trust(state, views, row, tasks)
            episodes.append(Episode(tasks, slots, self._episodes.block_columns(state, row), trust=trust))
        return episodes

    def _tasks(self, state: Any, row: int) -> Columns:
        tasks = self._episodes.played_tasks(state, row)
        return tasks | {"reward": user_rewards(self.scenario, tasks)} if self._own_reward else tasks

    def _by_slot_and_device(self, state: Any, row: int, tasks: Columns) -> NDArray[np.float64]:
        devices, slot = self.scenario.devices.count, self._episodes.slots_of(state, row)[: len(tasks["reward"])]
        sums = np.bincount(slot * devices + tasks["device"], tasks["reward"], self.slot * devices)
        return sums.astype(np.float64).reshape(-1, devices)
