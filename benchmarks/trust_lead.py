"""`trust-aware` against `greedy` at its best fixed audit share, on 40 held-out seeds of `trust` and of harder cases.

`greedy` gets the share that is best on these very seeds, chosen anew for each case. A bad outcome is a task that is
late, rejected, failed or forged.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks._learners import lead
from edgeledger.controller.cells.greedy import Greedy
from edgeledger.controller.cells.trust_aware import Caution, TrustAware
from edgeledger.controller.problem import Policy
from edgeledger.experiment.results.measures import as_row
from edgeledger.experiment.results.measures import measure as measure_episode
from edgeledger.experiment.running.simulate import simulate
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario

SEEDS = range(40)
SHARES = (0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1)
FEWER_SHARES = (0, 0.1, 0.3)
_OWN = Path(__file__).with_name("_adversaries.py")
HARD_CASES = {
    "sleeper": f"{{at: 0 s, adversary: {{choice: any}}, code: '{_OWN}:Once'}}",
    "tiny_share": "{at: 0 s, cheat: {choice: any}, share: 0.01}",
    "one_cell": f"{{at: 0 s, adversary: {{choice: any}}, code: '{_OWN}:OneCell'}}",
}
_FIGURES = ("bad_share", "reward_per_slot", "forged_accepted", "checking_share")


def play(rule: Callable[[Scenario], Policy], *overrides: str) -> dict[str, Any]:
    """Each figure for each seed, with shares in percent."""
    scenario = load_scenario("trust", overrides)
    episodes = simulate(scenario, "twin", rule(scenario), SEEDS)
    rows = [as_row(measure_episode(episode, scenario)) for episode in episodes]
    return {name: np.array([row[name] for row in rows]) * (100 if "share" in name else 1) for name in _FIGURES}


def contest(shares: tuple[float, ...], *overrides: str) -> tuple[dict[str, Any], dict[float, dict[str, Any]]]:
    blind = {share: play(Greedy, *overrides, f"ledger.audit_share={share}") for share in shares}
    return play(TrustAware, *overrides), blind


def against_best(ours: dict[str, Any], blind: dict[float, dict[str, Any]]) -> dict[str, Any]:
    best = min(blind, key=lambda share: blind[share]["bad_share"].mean())
    bad, other = ours["bad_share"], blind[best]["bad_share"]
    resampled = np.random.default_rng(0).integers(len(bad), size=(4000, len(bad)))
    low, high = np.percentile(other[resampled].sum(axis=1) / bad[resampled].sum(axis=1), (2.5, 97.5))
    return {
        "ours": float(bad.mean()),
        "baseline": float(other.mean()),
        "ratio": float(other.mean() / bad.mean()),
        "unit": "% of tasks with a bad outcome",
        "ratio_interval": f"[{low:.2f}, {high:.2f}]",
        "difference": lead(bad, other),
        "seeds_lost": int((bad > other).sum()),
        "best_share": best,
        "greedy_by_share": {share: round(float(each["bad_share"].mean()), 2) for share, each in blind.items()},
        **{name: f"{ours[name].mean():.2f} against {blind[best][name].mean():.2f}" for name in _FIGURES[1:]},
    }


def price_of_caution() -> dict[str, Any]:
    """With no adversary, against `greedy` with no checks and with the scenario's."""
    ours, blind = contest((0, 0.1), "faults=[]")
    reward, losses = ours["reward_per_slot"], {}
    for share, each in blind.items():
        other = each["reward_per_slot"]
        losses[f"greedy_at_{share}"] = (
            f"{reward.mean() / other.mean() - 1:+.1%} of {other.mean():.2f}: {lead(reward, other)}"
        )
    return losses | {"checking_share": float(ours["checking_share"].mean())}


def measure() -> dict[str, Any]:
    hard = {name: against_best(*contest(FEWER_SHARES, f"faults=[{fault}]")) for name, fault in HARD_CASES.items()}
    unchecking = play(partial(TrustAware, caution=Caution(least_audit=0, doubt_audit=0)))
    return {
        **against_best(*contest(SHARES)),
        "if_it_never_checked": {name: float(each.mean()) for name, each in unchecking.items()},
        "reward_with_no_adversary": price_of_caution(),
        **hard,
    }
