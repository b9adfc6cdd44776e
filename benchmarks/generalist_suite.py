"""`generalist`, trained once on its family, against the rules on eight scenarios that it never met. Up to an hour.

Three training seeds each play 40 seeds of 180 s in the twin. A scenario's best rule is chosen on those very seeds, and
anew for each figure. The headline is the mean of the scenarios' missed shares. One scenario could carry that, so the
geometric mean of their ratios stands beside it. `ours_over_theirs` and `geometric` are below 1 where ours is better.
The same figures stand under `seen` for eight more scenarios, whose results guided the design of the learner.
`untrained` and `within_the_family` show what the training adds, and `specialised` what training on each scenario does.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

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
    play_scenario,
    rules_for,
    stacked,
)
from edgeledger.controller.cells.generalist.family import draw_scenario
from edgeledger.controller.cells.generalist.settings import Family
from edgeledger.scenario.loading.load import load_scenario

TRAINING_SEEDS = range(3)
TRUST = {"trust": Case("trust"), "trust_for_180_s": Case("trust", ("duration=180 s",))}
DRAWS, DRAWN_SLOTS, DRAWN_SEEDS = 120, 100, (1001, 1002)
Files = Sequence[str | Path]
"""A policy file for each training seed."""
Play = Callable[[Case, str | Path], Figures]


def measure() -> dict[str, Any]:
    remembered = cache(play)
    with (
        generalists(load_scenario("factory"), TRAINING_SEEDS, family=True) as files,
        generalists(load_scenario("factory", ["learner.steps=0"]), family=True) as untrained,
    ):
        table = judge(files, remembered) | judge_trust(files, remembered)
        table["seen"] = judge(files, remembered, SEEN)
        table["untrained"] = judge(untrained, remembered) | judge_trust(untrained, remembered)
        table["within_the_family"] = judge_training(files, untrained[0])
    with ExitStack() as kept:
        own = {case: kept.enter_context(generalists(case.load()))[0] for case in SUITE.values()}
        return table | {"specialised": judge_specialised(own, remembered)}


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


def judge_specialised(own: dict[Case, Path], play: Play = play) -> dict[str, Any]:
    """Each scenario is played by the file that was trained on it, on other seeds."""
    return judge(["own"], lambda case, policy: play(case, own[case] if policy == "own" else policy))


def judge_training(files: Files, untrained: str | Path) -> dict[str, str]:
    """On scenarios that are drawn anew from the family. The interval is over those."""
    base, missed = load_scenario("factory"), []
    for draw in range(DRAWS):
        scenario = draw_scenario(Family(), base, DRAWN_SLOTS, np.random.default_rng([999, draw]))
        missed.append([play_scenario(scenario, file, DRAWN_SEEDS)[MISSED].mean() for file in (untrained, *files)])
    before, after = np.split(np.transpose(missed), [1])
    return {
        "missed_against_untrained": str(Pair(after, before)),
        "median": f"{np.median(after):.3g} against {np.median(before):.3g}",
    }


def over_the_suite(pairs: dict[str, Pair]) -> dict[str, Any]:
    mean = pooled(list(pairs.values()))
    return {
        "mean": str(mean),
        "ours_over_theirs": shown(mean.ratio()),
        "geometric": shown(geometric_ratio(list(pairs.values()))),
        "by_training_seed": mean.ours.mean(axis=1).round(3).tolist(),
        "by_scenario": {name: str(pair) for name, pair in pairs.items()},
    }
