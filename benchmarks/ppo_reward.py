"""The reward of Stable-Baselines3's PPO on `factory` after two minutes on one core, against `earliest-finish`.

Both choose a server for each cell. PPO has its default settings but for the batch. It trains on episodes of 15 s with
normalised rewards, and is judged on whole episodes of seeds that it never met. `ours` is with ranked actions, where the
environment does much of the work: `constant` is what always taking action 0 earns there. `unranked` has the same
features without the ranking. The clock counts CPU time, and stops during evaluations.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import edgeledger.experiment as edgeledger
from benchmarks._learners import rewards
from edgeledger.controller.cells.rules import EarliestFinish
from edgeledger.controller.learning.device import one_thread

SCENARIO = edgeledger.load_scenario("factory", ["cells.server_choice=per_cell"])
BUDGET_S, LOOK_EVERY_S = 120, 20
HELD_OUT = range(64)
EPISODES, PRACTICE_SLOTS, MINIBATCH = 128, 15, 480


def measure() -> dict[str, Any]:
    baseline = float(rewards(SCENARIO, EarliestFinish(SCENARIO).decide, HELD_OUT).mean())
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        ranked, unranked = processes.map(train, (True, False))
    figures = {"ours": ranked["trained"], "baseline": baseline, "ratio": ranked["trained"] / baseline}
    return {**figures, "unit": "reward per slot", "ranked": ranked, "unranked": unranked}


@one_thread()
def train(ranked: bool) -> dict[str, Any]:
    form = {"scenario": SCENARIO, "observation": "features", "ranked": ranked}
    batch = edgeledger.stable_baselines_env(EPISODES, overrides=[f"duration={PRACTICE_SLOTS} s"], **form)
    scaled = VecNormalize(batch, norm_obs=False)
    model = PPO("MultiInputPolicy", scaled, n_steps=PRACTICE_SLOTS, batch_size=MINIBATCH, seed=0, device="cpu")
    judged = gymnasium.make_vec("edgeledger/Cells-v0", len(HELD_OUT), **form)

    def score(act=lambda shown: model.predict(shown, deterministic=True)[0]) -> float:
        shown, total = judged.reset(seed=HELD_OUT[0])[0], 0.0
        for _ in range(SCENARIO.slots):
            shown, earned, *_ = judged.step(act(shown))
            total += earned.mean()
        return float(total / SCENARIO.slots)

    figures = {"untrained": score(), "constant": score(lambda _: np.zeros(judged.action_space.shape, int))}
    curve, spent_s, round_s = {}, 0.0, 0.0
    for until_s in range(LOOK_EVERY_S, BUDGET_S + 1, LOOK_EVERY_S):
        while spent_s + round_s < until_s:
            started_s = time.process_time()
            model.learn(EPISODES * PRACTICE_SLOTS, reset_num_timesteps=False)
            round_s = time.process_time() - started_s
            spent_s += round_s
        curve[until_s] = score()
    return {**figures, "trained": curve[BUDGET_S], "steps": model.num_timesteps, "by_second": curve}
