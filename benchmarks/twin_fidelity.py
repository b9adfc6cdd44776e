"""The twin's prediction against live runs on the same seeds. It makes 48 live runs, which take about half an hour.

`ours` is the share of comparisons within tolerance, and `baseline` the same for the `paper` engine.
"""

import tempfile
from pathlib import Path

import numpy as np

from edgeledger.experiment import run, train
from edgeledger.scenario.load import load_scenario

# Nothing in the twin, the rules or the learner was tuned on the last two.
SCENARIOS = {
    "factory": ("factory", []),
    "iiot": ("iiot", []),
    "overloaded": ("factory", ["workload.rate=20/s", "workload.burst.rate=40/s", "cells.buffer=200"]),
    "slow-links": ("factory", ["links.rates=[5 Mbit/s, 10 Mbit/s, 20 Mbit/s]", "links.delay=30 ms"]),
}
RULES = ("random", "static", "greedy")
LEARNER = "dqn"
SEEDS = (0, 1, 2)
SHORT_AND_LIGHT = ["duration=25 s", "work_scale=0.001"]
TOLERANCES = {"reward_per_slot": 0.10, "throughput_per_s": 0.10, "mean_latency_s": 0.10, "p95_latency_s": 0.15}


def scenario_of(name):
    base, overrides = SCENARIOS[name]
    return load_scenario(base, [*overrides, *SHORT_AND_LIGHT])


def play(name, policy, seed):
    """One seed's figures from live nodes, the twin and the paper's equations."""
    with tempfile.TemporaryDirectory() as folder:
        live, paper = (
            run(scenario_of(name), on=engine, policy=policy, seed=seed, out=Path(folder, engine), report=False).summary
            for engine in ("local", "paper")
        )
    return {
        "faithful": live["faithful"],
        "live": _figures(live),
        "twin": _figures(live["twin"]),
        "paper": _figures(paper),
    }


def _figures(summary):
    latencies_s = {f"{kind}_latency_s": summary["latency_s"][kind] for kind in ("mean", "p95")}
    return {key: summary[key] for key in ("reward_per_slot", "throughput_per_s")} | latencies_s


def summarize(runs):
    """`runs[scenario][policy]` lists what `play` returned for each seed. Means over the seeds are compared."""
    table = {name: {policy: _means(seeds) for policy, seeds in policies.items()} for name, policies in runs.items()}
    rows = [row for policies in table.values() for row in policies.values()]

    def share_within(model):
        return float(
            np.mean(
                [
                    abs(row[model][key] / row["live"][key] - 1) <= most
                    for row in rows
                    for key, most in TOLERANCES.items()
                ]
            )
        )

    def ranking(policies, engine):
        return sorted(policies, key=lambda policy: policies[policy][engine]["reward_per_slot"])

    return {
        "ours": share_within("twin"),
        "baseline": share_within("paper"),
        "ratio": share_within("twin") / share_within("paper"),
        "unit": "share of figures within tolerance of live",
        "same_ranking": {
            name: ranking(policies, "twin") == ranking(policies, "live") for name, policies in table.items()
        },
        "unfaithful_runs": sum(row["unfaithful_runs"] for row in rows),
        "table": table,
    }


def _means(seeds):
    engines = ("live", "twin", "paper")
    means = {
        engine: {key: float(np.mean([each[engine][key] for each in seeds])) for key in TOLERANCES} for engine in engines
    }
    return means | {"unfaithful_runs": sum(not each["faithful"] for each in seeds)}


def measure() -> dict:
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in SCENARIOS:
            learned = train(scenario_of(name), algo=LEARNER, out=Path(folder, f"{name}.safetensors"))
            policies = {rule: rule for rule in RULES} | {LEARNER: learned}
            runs[name] = {label: [play(name, policy, seed) for seed in SEEDS] for label, policy in policies.items()}
    return summarize(runs)
