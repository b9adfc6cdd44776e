"""The reward of Stable-Baselines3's PPO on `factory` after two minutes on one core, against `earliest-finish`.

Both choose a server for each cell. `ours` is with ranked actions, where the environment does much of the work:
`constant` is what always taking action 0 earns there. `unranked` has the same features without the ranking. The clock
counts CPU time, and stops during evaluations.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from benchmarks._ppo import StockPpo, earliest_finish_reward
from edgeledger.controller.learning.device import one_thread

BUDGET_S, LOOK_EVERY_S = 120, 20


def measure() -> dict[str, Any]:
    baseline = earliest_finish_reward()
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        ranked, unranked = processes.map(train, (True, False))
    figures = {"ours": ranked["trained"], "baseline": baseline, "ratio": ranked["trained"] / baseline}
    return {**figures, "unit": "reward per slot", "ranked": ranked, "unranked": unranked}


@one_thread()
def train(ranked: bool) -> dict[str, Any]:
    ppo = StockPpo(ranked)
    figures = {"untrained": ppo.reward(), "constant": ppo.reward_of_action_0()}
    curve, spent_s, round_s = {}, 0.0, 0.0
    for until_s in range(LOOK_EVERY_S, BUDGET_S + 1, LOOK_EVERY_S):
        while spent_s + round_s < until_s:
            started_s = time.process_time()
            ppo.train_one_round()
            round_s = time.process_time() - started_s
            spent_s += round_s
        curve[until_s] = ppo.reward()
    return {**figures, "trained": curve[BUDGET_S], "steps": ppo.model.num_timesteps, "by_second": curve}
