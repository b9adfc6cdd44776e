"""Whether `generalist`'s lead over the best rule holds on live nodes. It takes half an hour past training.

The rule is the one that misses fewest deadlines on the same seeds in the twin, whose prediction stands beside each live
figure. The two take turns on one testbed, since several side by side are not faithful on two cores.
"""

from pathlib import Path
from typing import Any

from benchmarks._learners import generalists
from benchmarks._live import Turn, play_live
from benchmarks._paired import Pair, pooled
from benchmarks._suite import FIGURES, MISSED, SEEN, SUITE, Case, best_rule, figures_of, play, rules_for
from edgeledger.scenario.loading.load import load_scenario

SCENARIOS = {"market": SEEN["market"], "cooperative": SUITE["cooperative"]}
"""Of seven that suit two cores, the two on which it has a clear lead in the twin, on seeds 100 to 111."""
SEEDS, DURATION_S = range(10), 30


def measure(file: str | Path | None = None) -> dict[str, Any]:
    """`file` is a policy that is already trained on the family."""
    if file is None:
        with generalists(load_scenario("factory"), family=True) as (trained,):
            return measure(trained)
    contests = {name: contest(case.changed(f"duration={DURATION_S} s"), file) for name, case in SCENARIOS.items()}
    missed = pooled([pair for pair, _ in contests.values()])
    return {
        "ours": missed.ours.mean(),
        "baseline": missed.other.mean(),
        "ratio": missed.other.mean() / missed.ours.mean(),
        "unit": "% of deadlines missed, as the mean over the scenarios",
        "mean": str(missed),
        **{name: table for name, (_, table) in contests.items()},
    }


def contest(case: Case, file: str | Path) -> tuple[Pair, dict[str, Any]]:
    """The live missed shares, and all figures as text."""
    scenario = case.load()
    rules = {rule: play(case, rule, SEEDS) for rule in rules_for(scenario)}
    rule, predicted = best_rule(rules, MISSED), play(case, file, SEEDS)
    turns = [Turn(policy, seed) for seed in SEEDS for policy in (Path(file), rule)]
    results = play_live(case.source, case.overrides, turns)
    ours, other = (figures_of([result.episode for result in results[first::2]], scenario) for first in (0, 1))
    return Pair(ours[MISSED], other[MISSED]), {
        "rule": rule,
        "live": {figure: str(Pair(ours[figure], other[figure])) for figure in FIGURES},
        "twin": {figure: str(Pair(predicted[figure], rules[rule][figure])) for figure in FIGURES},
        "unfaithful_runs": sum(not result.faithful for result in results),
        "time_scale": max(result.time_scale for result in results),
    }
