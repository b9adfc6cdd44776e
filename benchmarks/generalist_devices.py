"""`generalist` for devices against the rule `search`: three trainings, and 40 seeds that none saw. Ten minutes.

The files from the family have never played any of these scenarios, and that of 150 devices lies outside its ranges.
"""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgeledger.controller.devices import problem
from edgeledger.controller.problem import Model, Policy
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario

TRAINING_SEEDS, SEEDS = range(3), range(40)


def crowd(devices: int, across: int, down: int, *overrides: str) -> list[str]:
    """A grid of `mobile`'s servers, 400 m apart."""
    places = [f"[{200 + 400 * x} m, {200 + 400 * y} m]" for y in range(down) for x in range(across)]
    servers = ", ".join(f"{{name: e{n}, speed: 4 GHz, cores: 4, position: {at}}}" for n, at in enumerate(places))
    area = f"devices.area=[{400 * across} m, {400 * down} m]"
    return [f"servers=[{servers}]", area, f"devices.count={devices}", *overrides]


_BEYOND = ["links.rates=[500 Mbit/s]", "devices.record_ratio=0.03", "duration=10 s"]
_FAULTS = "faults=[{at: 10 s, kill: edge-1, for: 15 s}, {at: 30 s, slow: edge-4, factor: 0.2, for: 20 s}]"
CASES: dict[str, tuple[Model, list[str]]] = {
    "paper": ("paper", []),
    "twin": ("twin", []),
    "paper, 30 devices": ("paper", ["devices.count=30"]),
    "twin, 20 devices": ("twin", ["devices.count=20"]),
    "twin, faults": ("twin", [_FAULTS]),
    "twin, arrivals": ("twin", ["workload.rate=0.5/s"]),
    "twin, 60 devices": ("twin", crowd(60, 4, 3, "links.rates=[100 Mbit/s]", "duration=20 s")),
    "twin, 150 devices": ("twin", crowd(150, 5, 5, *_BEYOND)),
}
"""Changes to `mobile`."""


def measure() -> dict[str, Any]:
    figures: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        family, figures["family_cpu_s"] = trained(Path(folder, "family"), "twin", ["learner.family={}"])
        for case, (model, overrides) in CASES.items():
            scenario, kinds = load_scenario("mobile", overrides), {"family": family}
            if not overrides:
                kinds["own"], figures[f"{case}: own_cpu_s"] = trained(Path(folder, case), model, [])
            search = rewards(scenario, model, problem.rule("search", scenario, model, SEEDS))
            figures[f"{case}: search"] = search.mean()
            for kind, files in kinds.items():
                ours = np.array([rewards(scenario, model, problem.load(file, scenario, model)) for file in files])
                figures[f"{case}: {kind}"] = described(ours, search)
                if (case, kind) == ("twin", "family"):
                    headline = {"ours": ours.mean(), "baseline": search.mean(), "ratio": ours.mean() / search.mean()}
        mobile = load_scenario("mobile")
        figures["decision_ms"] = decision_ms(mobile, problem.load(family[0], mobile))
        figures["search_decision_ms"] = decision_ms(mobile, problem.rule("search", mobile, "paper", [0]))
    return {**headline, "unit": "reward per slot", **figures}


def trained(folder: Path, model: Model, overrides: list[str]) -> tuple[list[Path], float]:
    """A file for each training seed, and the CPU time for each."""
    files, started_s = {seed: folder / f"{seed}.safetensors" for seed in TRAINING_SEEDS}, time.process_time()
    problem.train("generalist", load_scenario("mobile", overrides), model, files, "cpu", lambda *_: None)
    return list(files.values()), (time.process_time() - started_s) / len(files)


def rewards(scenario: Scenario, model: Model, policy: Policy) -> NDArray[Any]:
    """Each seed's reward per slot."""
    episodes = problem.environment(scenario, model, SEEDS)
    for _ in range(scenario.slots):
        episodes.advance(policy.decide(episodes.observe()))
    return np.asarray(episodes.task_rewards().mean(axis=(1, 2)))


def described(ours: NDArray[Any], search: NDArray[Any]) -> str:
    """From [trainings, seeds]. The 95% interval is paired over seeds, for the mean of the trainings."""
    low, high = stats.ttest_rel(ours.mean(axis=0), search).confidence_interval()
    each = ", ".join(f"{mean:.4f}" for mean in ours.mean(axis=1))
    return f"{ours.mean():.4f} ({each}), lead {ours.mean() - search.mean():+.4f} [{low:+.4f}, {high:+.4f}]"


def decision_ms(scenario: Scenario, policy: Policy, repeats: int = 200) -> float:
    observation, started_s = problem.environment(scenario, "paper", [0]).observe(), time.process_time()
    for _ in range(repeats):
        policy.decide(observation)
    return 1000 * (time.process_time() - started_s) / repeats
