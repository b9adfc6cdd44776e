"""`generalist`, trained once on its family, against the rules on eight scenarios that it never met. Over an hour.

Three training seeds each play 40 seeds of 180 s in the twin. A scenario's best rule is chosen on those very seeds, and
anew for each figure. The headline is the mean of the scenarios' missed shares. One scenario could carry that, so the
geometric mean of their ratios stands beside it. `ours_over_theirs` and `geometric` are below 1 where ours is better.
The same figures stand under `seen` for eight more scenarios, whose results guided the design of the learner.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks._learners import generalists
from benchmarks._paired import Pair, geometric_ratio, pooled, shown
from benchmarks._suite import (
    MEAN_LATENCY,
    MISSED,
    P95,
    REWARD,
    SEEN,
    SUITE,
    Case,
    Figures,
    best_rule,
    play,
    rules_for,
    stacked,
)
from edgeledger.scenario.loading.load import load_scenario

TRAINING_SEEDS = range(3)
TRUST = {"trust": Case("trust"), "trust_for_180_s": Case("trust", ("duration=180 s",))}
Files = Sequence[str | Path]
"""A policy file for each training seed."""
Play = Callable[[Case, str | Path], Figures]


def measure() -> dict[str, Any]:
    remembered = cache(play)
    with generalists(load_scenario("factory"), TRAINING_SEEDS, family=True) as files:
        table = judge(files, remembered) | judge_trust(files, remembered)
        table["seen"] = judge(files, remembered, SEEN)
    with generalists(load_scenario("factory", ["learner.steps=0"]), family=True) as files:
        return table | {"untrained": judge(files, remembered)["missed_against_best_rule"]}


def judge(files: Files, play: Play = play, suite: dict[str, Case] = SUITE) -> dict[str, Any]:
    """`play` may give stored results."""
    ours = {name: stacked([play(case, file) for file in files]) for name, case in suite.items()}
    rules = {name: {rule: play(case, rule) for rule in rules_for(case.load())} for name, case in suite.items()}
    per_cell = {name: play(case.changed("cells.server_choice=per_cell"), "greedy") for name, case in suite.items()}

    def against_best(figure: str) -> dict[str, Pair]:
        best = {name: best_rule(rules[name], figure) for name in suite}
        return {f"{name}, {rule}": Pair(ours[name][figure], rules[name][rule][figure]) for name, rule in best.items()}

    def against_per_cell(figure: str) -> dict[str, Pair]:
        return {name: Pair(ours[name][figure], per_cell[name][figure]) for name in suite}

    missed, reward, p95 = against_best(MISSED), against_best(REWARD), against_best(P95)
    headline = pooled(list(missed.values()))
    return {
        "ours": headline.ours.mean(),
        "baseline": headline.other.mean(),
        "ratio": headline.other.mean() / headline.ours.mean(),
        "unit": "% of deadlines missed, as the mean over the scenarios",
        "missed_against_best_rule": over_the_suite(missed),
        "missed_against_greedy_per_cell": over_the_suite(against_per_cell(MISSED)),
        "mean_latency_s_against_greedy_per_cell": over_the_suite(against_per_cell(MEAN_LATENCY)),
        "reward_against_best_rule": {name: str(pair) for name, pair in reward.items()},
        "p95_s_against_best_rule": {name: str(pair) for name, pair in p95.items()},
        "significantly_lower_reward": [name for name, pair in reward.items() if pair.difference().high < 0],
        "significantly_higher_p95": [name for name, pair in p95.items() if pair.difference().low > 0],
    }


def judge_trust(files: Files, play: Play = play) -> dict[str, Any]:
    pairs = {
        name: Pair(stacked([play(case, file) for file in files])[MISSED], play(case, "trust-aware")[MISSED])
        for name, case in TRUST.items()
    }
    return {"bad_outcomes_against_trust_aware": {name: str(pair) for name, pair in pairs.items()}}


def over_the_suite(pairs: dict[str, Pair]) -> dict[str, Any]:
    mean = pooled(list(pairs.values()))
    return {
        "mean": str(mean),
        "ours_over_theirs": shown(mean.ratio()),
        "geometric": shown(geometric_ratio(list(pairs.values()))),
        "by_training_seed": mean.ours.mean(axis=1).round(3).tolist(),
        "by_scenario": {name: str(pair) for name, pair in pairs.items()},
    }
