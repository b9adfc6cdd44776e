"""The scenarios that judge a learner for cells, and how one policy plays one of them.

No family file is trained on them. `SUITE` is held out: no learner is tuned on it either. `SEEN` is an earlier suite,
whose results guided changes to `generalist`, so it flatters that learner. The loads of both were set with rules alone,
on seeds above 1000, and must not change with a learner's results.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.experiment.results.measures import as_row, measure
from edgeledger.experiment.running.policies import choose_policy
from edgeledger.experiment.running.simulate import simulate
from edgeledger.model.episode import Episode
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario

SEEDS = range(40)
MISSED, REWARD, MEAN_LATENCY, P95 = FIGURES = ("bad_share", "reward_per_slot", "latency_mean_s", "latency_p95_s")
"""A task misses its deadline if it is late, rejected, failed or forged. Latencies are those of final tasks."""
Figures = dict[str, NDArray[Any]]
"""Each of `FIGURES`, as [training seeds, seeds]. A rule has one row. The missed share is in percent."""

_RULES = ("static", "nearest", "round-robin", "shortest-queue", "earliest-finish", "heft", "greedy")


class Case(NamedTuple):
    source: str
    """A built-in scenario or a file."""
    overrides: tuple[str, ...] = ()

    def load(self) -> Scenario:
        return load_scenario(self.source, self.overrides)

    def changed(self, *overrides: str) -> "Case":
        return Case(self.source, (*self.overrides, *overrides))


def _cases_in(folder: str) -> dict[str, Case]:
    files = (Path(__file__).with_name("suite") / folder).glob("*.yaml")
    return {file.stem: Case(str(file)) for file in sorted(files)}


SUITE = _cases_in("held_out")
SEEN = {"city": Case("city")} | _cases_in("seen")


def rules_for(scenario: Scenario) -> tuple[str, ...]:
    """The rules that compete to be a scenario's best."""
    return (*_RULES, "trust-aware") if scenario.faults else _RULES


def play(case: Case, policy: str | Path, seeds: Sequence[int] = SEEDS) -> Figures:
    return play_scenario(case.load(), policy, seeds)


def play_scenario(scenario: Scenario, policy: str | Path, seeds: Sequence[int]) -> Figures:
    """A rule, a policy file or `file.py:Class`, in the twin."""
    player = choose_policy(policy, scenario).build(scenario, "twin", seeds)
    return figures_of(simulate(scenario, "twin", player, seeds), scenario)


def figures_of(episodes: Sequence[Episode], scenario: Scenario) -> Figures:
    rows = [as_row(measure(episode, scenario)) for episode in episodes]
    return {name: np.array([[row[name] for row in rows]], float) * (100 if name == MISSED else 1) for name in FIGURES}


def stacked(trainings: Sequence[Figures]) -> Figures:
    return {name: np.vstack([each[name] for each in trainings]) for name in FIGURES}


def best_rule(rules: dict[str, Figures], figure: str) -> str:
    """The one with the highest mean reward, or the lowest mean of any other figure."""
    return (max if figure == REWARD else min)(rules, key=lambda rule: rules[rule][figure].mean())
