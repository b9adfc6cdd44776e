"""The CPU time from scratch to 90% of the reward of `earliest-finish`: `generalist` against Stable-Baselines3's PPO.

All choose a server for each cell of `factory`, and are judged on the same held-out seeds. Each time is the median of
three training seeds, and is capped at ten minutes. The clock stops during evaluations, and a first training on each
side loads the libraries and the compiled code.

`generalist` trains anew with more and more `learner.steps`, and its time is that of the first training that is good
enough. PPO trains on, and is looked at after each round, or later after each further 5% of its time. It has ranked
actions, the only form in which it gets there within two minutes.
"""

import math
import os
import time
from collections.abc import Iterator
from statistics import median
from typing import Any, NamedTuple

from benchmarks._learners import generalists, rewards
from benchmarks._ppo import HELD_OUT, SCENARIO, StockPpo, earliest_finish_reward
from edgeledger.controller.cells import problem
from edgeledger.controller.learning.device import one_thread

SHARE, CAP_S = 0.9, 600.0
TRAINING_SEEDS = range(3)
FIRST_STEPS, MORE_STEPS = 16, 1.5
MORE_TIME = 1.05


class Look(NamedTuple):
    """A learner after some training. The first look is at the untrained one."""

    cpu_s: float
    steps: int
    reward: float


@one_thread()
def measure() -> dict[str, Any]:
    target = SHARE * earliest_finish_reward()
    generalist_after(FIRST_STEPS, seed=0)
    StockPpo(ranked=True).train_one_round()
    ours = [race(generalist_looks(seed), target) for seed in TRAINING_SEEDS]
    theirs = [race(ppo_looks(seed), target) for seed in TRAINING_SEEDS]
    ours_s, theirs_s = (median(each["cpu_s"] for each in side) for side in (ours, theirs))
    return {
        "ours": ours_s,
        "baseline": theirs_s,
        "ratio": theirs_s / ours_s,
        "unit": f"CPU s to a reward of {target:.1f}",
        "ours_by_seed": ours,
        "baseline_by_seed": theirs,
    }


def race(looks: Iterator[Look], target: float) -> dict[str, Any]:
    look = untrained = next(looks)
    while look.reward < target and look.cpu_s < CAP_S:
        look = next(looks)
    reached = look.reward >= target and look.cpu_s <= CAP_S
    return {**look._asdict(), "cpu_s": min(look.cpu_s, CAP_S), "reached": reached, "untrained": untrained.reward}


def generalist_looks(seed: int) -> Iterator[Look]:
    steps = 0
    while True:
        yield generalist_after(steps, seed)
        steps = max(FIRST_STEPS, math.ceil(steps * MORE_STEPS))


def generalist_after(steps: int, seed: int) -> Look:
    started_s = cpu_s()
    with generalists(SCENARIO.replace(learner={"steps": steps}), [seed]) as (file,):
        spent_s = cpu_s() - started_s
        return Look(spent_s, steps, float(rewards(SCENARIO, problem.load(file, SCENARIO).decide, HELD_OUT).mean()))


def ppo_looks(seed: int) -> Iterator[Look]:
    started_s, ppo = cpu_s(), StockPpo(ranked=True, seed=seed)
    spent_s = cpu_s() - started_s
    while True:
        yield Look(spent_s, ppo.model.num_timesteps, ppo.reward())
        started_s = cpu_s()
        while cpu_s() - started_s <= (MORE_TIME - 1) * spent_s:
            ppo.train_one_round()
        spent_s += cpu_s() - started_s


def cpu_s() -> float:
    """Of all this process's threads, and of its children that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
