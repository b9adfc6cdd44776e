"""Stable-Baselines3's PPO on `factory`, choosing a server for each cell.

It has its default settings but for the batch. It trains on episodes of 15 s with normalised rewards, and is judged on
whole episodes of seeds that it never met.
"""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import edgeledger.experiment as edgeledger
from benchmarks._learners import rewards
from edgeledger.controller.cells.rules import EarliestFinish

SCENARIO = edgeledger.load_scenario("factory", ["cells.server_choice=per_cell"])
HELD_OUT = range(64)
EPISODES, PRACTICE_SLOTS, MINIBATCH = 128, 15, 480


def earliest_finish_reward() -> float:
    return float(rewards(SCENARIO, EarliestFinish(SCENARIO).decide, HELD_OUT).mean())


class StockPpo:
    def __init__(self, ranked: bool, seed: int = 0) -> None:
        self._form = {"scenario": SCENARIO, "observation": "features", "ranked": ranked}
        batch = edgeledger.stable_baselines_env(EPISODES, overrides=[f"duration={PRACTICE_SLOTS} s"], **self._form)
        scaled = VecNormalize(batch, norm_obs=False)
        self.model = PPO(
            "MultiInputPolicy", scaled, n_steps=PRACTICE_SLOTS, batch_size=MINIBATCH, seed=seed, device="cpu"
        )

    def train_one_round(self) -> None:
        self.model.learn(EPISODES * PRACTICE_SLOTS, reset_num_timesteps=False)

    def reward(self) -> float:
        return self._held_out_reward(lambda shown: self.model.predict(shown, deterministic=True)[0])

    def reward_of_action_0(self) -> float:
        return self._held_out_reward(lambda _: np.zeros((len(HELD_OUT), *self.model.action_space.shape), int))

    def _held_out_reward(self, act: Callable[[Any], Any]) -> float:
        judged = gymnasium.make_vec("edgeledger/Cells-v0", len(HELD_OUT), **self._form)
        shown, total = judged.reset(seed=HELD_OUT[0])[0], 0.0
        for _ in range(SCENARIO.slots):
            shown, earned, *_ = judged.step(act(shown))
            total += earned.mean()
        return float(total / SCENARIO.slots)
