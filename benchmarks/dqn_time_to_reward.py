"""The time that `dqn` and Stable-Baselines3's DQN take to one held-out reward on `iiot --on paper`, on one core.

Both get the same batched environment, input encoding, reward scale, joint actions and schedules. Both were tuned over
the same settings, and the same ones were fastest for each. The clock stops during evaluations. `on_flat_input` is
Stable-Baselines3 without our encoding, on the observation that the Gymnasium environment gives it.
"""

import math
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import VecEnv

from benchmarks._learners import rewards
from edgeledger.controller.cells.agent import CPU
from edgeledger.controller.cells.dqn.agent import Dqn
from edgeledger.controller.cells.dqn.features import DqnFeatures
from edgeledger.controller.cells.dqn.settings import DqnSettings
from edgeledger.controller.cells.paper import CellsPaper
from edgeledger.controller.cells.spaces import (
    Decision,
    Observation,
    action_sizes,
    flatten_observation,
    unflatten_action,
)
from edgeledger.controller.learning.device import one_thread
from edgeledger.controller.learning.draws import Draws
from edgeledger.scenario.loading.load import load_scenario

SCENARIO = load_scenario("iiot", ["duration=40 s"])
TARGET, MOST_ROUNDS = 30.0, 58
"""About 85% of `greedy`. The rounds are all of `DqnSettings.steps`."""
TRAINING_SEEDS, HELD_OUT = range(3), range(16)
SETTINGS = DqnSettings(environments=256, hidden=(64, 64), discount=0.5, exploration=0.02, updates=4, learning_rate=5e-3)
Contender = tuple[Callable[[int], object], Callable[[Observation], Decision]]
"""Trains for one more round of episodes, and decides."""


@one_thread()
def measure() -> dict[str, Any]:
    our_dqn(SETTINGS, 0)[0](0)  # Compiles the environment.
    ours = [seconds_to_target(our_dqn(SETTINGS, seed)) for seed in TRAINING_SEEDS]
    theirs = [seconds_to_target(their_dqn(SETTINGS, seed)) for seed in TRAINING_SEEDS]
    figures = {"ours": median(ours), "baseline": median(theirs), "ratio": median(theirs) / median(ours)}
    flat = [seconds_to_target(their_dqn(SETTINGS, seed, encoded=False)) for seed in TRAINING_SEEDS]
    by_seed = {"ours_by_seed": ours, "baseline_by_seed": theirs, "on_flat_input": [f"{each:.1f}" for each in flat]}
    return {**figures, "unit": f"s to a reward of {TARGET:g}", **by_seed}


def seconds_to_target(contender: Contender) -> float:
    (train, decide), spent_s = contender, 0.0
    for index in range(MOST_ROUNDS):
        started_s = time.perf_counter()
        train(index)
        spent_s += time.perf_counter() - started_s
        with torch.no_grad():
            if rewards(SCENARIO, decide, HELD_OUT, "paper").mean() >= TARGET:
                return spent_s
    return math.inf


def our_dqn(settings: DqnSettings, seed: int) -> Contender:
    agent = Dqn(SCENARIO, "paper", settings, [seed], CPU)
    return lambda index: agent.play_round(index, Draws([seed], CPU, index + 1)), lambda seen: agent.decide(
        agent.policy, seen
    )


def their_dqn(settings: DqnSettings, seed: int, encoded: bool = True) -> Contender:
    environment = Batched(settings.environments, seed, encoded)
    model = DQN(
        "MlpPolicy",
        environment,
        learning_rate=settings.learning_rate,
        buffer_size=settings.replay,
        learning_starts=0,
        batch_size=settings.batch,
        gamma=settings.discount,
        train_freq=1,
        gradient_steps=settings.updates,
        target_update_interval=settings.target_every * settings.environments // settings.updates,
        policy_kwargs={"net_arch": list(settings.hidden), "optimizer_kwargs": {"fused": True}},
        seed=seed,
        device="cpu",
    )
    # Its own schedules would start again with each call of `learn`.
    model.lr_schedule = lambda _: settings.learning_rate * (1 - model.num_timesteps / settings.steps)
    explored = settings.exploration * settings.steps
    model.exploration_schedule = lambda _: float(np.interp(model.num_timesteps, [0, explored], [1, settings.epsilon]))
    return (
        lambda _: model.learn(settings.environments * SCENARIO.slots, reset_num_timesteps=False, log_interval=None),
        lambda seen: environment.decision(model.predict(environment.encode(seen), deterministic=True)[0]),
    )


class Batched(VecEnv):
    def __init__(self, environments: int, seed: int, encoded: bool) -> None:
        self._features = DqnFeatures(SCENARIO, CPU) if encoded else None
        self._sizes, self._seed, self._rounds = action_sizes(SCENARIO), seed, 0
        seen = spaces.Box(-np.inf, np.inf, self.encode(CellsPaper(SCENARIO, [0]).observe()).shape[1:])
        super().__init__(environments, seen, spaces.Discrete(np.prod(self._sizes)))

    def encode(self, seen: Observation) -> Any:
        return self._features(seen).numpy() if self._features else flatten_observation(seen, SCENARIO)

    def decision(self, actions: Any) -> Decision:
        return unflatten_action(np.stack(np.unravel_index(actions, self._sizes), axis=1), SCENARIO)

    def reset(self) -> Any:
        self._rounds += 1
        self._paper = CellsPaper(SCENARIO, Draws([self._seed], CPU, self._rounds).worlds(self.num_envs), record=False)
        return self.encode(self._paper.observe())

    def step_async(self, actions: Any) -> None:
        self._rewards = self._paper.step(self.decision(actions)) / (SCENARIO.cells.count * SCENARIO.workload.mean_rate)

    def step_wait(self) -> Any:
        states, ended = self.encode(self._paper.observe()), self._paper.slot == SCENARIO.slots
        infos = [{"terminal_observation": state, "TimeLimit.truncated": True} if ended else {} for state in states]
        return self.reset() if ended else states, self._rewards, np.full(self.num_envs, ended), infos

    def get_attr(self, *_: Any, **__: Any) -> list[Any]:
        """The base class requires these five, and asks only for the render mode."""
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr
