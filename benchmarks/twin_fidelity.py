"""The twin against live runs on the same seeds. Its 40 live runs take about a quarter of an hour.

Each live run is set beside four models:

    twin     the same policy in the twin, which is the prediction that a run's summary shows
    replay   the twin, given the live run's decisions: the model's own error, without the policy's feedback
    nudged   the prediction again with a few more milliseconds on each hop: how far chance alone moves it
    paper    the same policy under the papers' equations, as the baseline

`ours` is the share of the twin's figures that are within tolerance of the live ones.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks._live import Turn, play_live
from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.devices import spaces as devices
from edgeledger.controller.problem import problem_of
from edgeledger.experiment import train
from edgeledger.experiment.results import measures
from edgeledger.experiment.running.simulate import simulate
from edgeledger.scenario.loading.load import load_scenario

# Nothing was tuned on the last two, and they run the policy that was trained on `factory`.
SCENARIOS = {
    "factory": ("factory", []),
    "iiot": ("iiot", []),
    "mobile": ("mobile", []),
    "overloaded": ("factory", ["workload.rate=20/s", "workload.burst.rate=40/s", "cells.buffer=200"]),
    "slow-links": ("factory", ["links.rates=[5 Mbit/s, 10 Mbit/s, 20 Mbit/s]", "links.delay=30 ms"]),
}
RULES = {"cells": ("random", "static", "greedy"), "devices": ("random", "nearest", "search")}
LEARNERS = {"factory": "dqn", "iiot": "dqn", "mobile": "maac"}
SEEDS = (0, 1)
TESTBEDS = {"cells": 2, "devices": 1}
"""Side by side. `mobile` makes ten times the blocks, and needs the host to itself."""
NUDGES_S = (0.001, 0.002, 0.003, 0.004)
TOLERANCES = {"reward_per_slot": 0.10, "throughput_per_s": 0.10, "mean_latency_s": 0.10, "p95_latency_s": 0.15}


def source_of(name):
    base, overrides = SCENARIOS[name]
    return base, [*overrides, "duration=25 s"]


class DevicesReplay:
    def __init__(self, scenario, episodes):
        self._slots = [episode.slots for episode in episodes]

    def decide(self, observation):
        slot = observation.slot[0]
        return devices.Decision(
            *(np.array([each[name][slot] for each in self._slots]) for name in ("shares", "powers_w"))
        )


class CellsReplay:
    def __init__(self, scenario, episodes):
        self._ledger, self._slots = scenario.ledger, [episode.slots for episode in episodes]
        self._tasks, self._per_task = (
            [episode.tasks for episode in episodes],
            scenario.cells.server_choice == "per_task",
        )

    def decide(self, observation):
        server, validators, interval_s, block_bits = (
            np.array([slots[name][observation.slot[0]] for slots in self._slots])
            for name in ("server", "validators", "interval_s", "block_bits")
        )
        interval = [self._ledger.intervals.index(each) for each in interval_s]
        block_size = [self._ledger.block_sizes.index(each) for each in block_bits]
        task_server = self._task_servers(observation, server) if self._per_task else None
        return cells.Decision(server, validators, np.array(interval), np.array(block_size), task_server)

    def _task_servers(self, observation, cell_servers):
        """Each new task goes where it ended in the run, or to its cell's server if it was never sent."""
        new = observation.task_stage == cells.Stage.NEW
        servers = np.zeros((len(new), new.sum(axis=1).max()), int)
        for episode, (tasks, rows) in enumerate(zip(self._tasks, new, strict=True)):
            ended_on = tasks["server"][np.searchsorted(tasks["task_id"], observation.task_id[episode, rows])]
            of_its_cell = cell_servers[episode, observation.task_cell[episode, rows]]
            servers[episode, : rows.sum()] = np.where(ended_on < 0, of_its_cell, ended_on)
        return servers


def set_beside_models(scenario, policy, results):
    """Each figure's mean over the seeds, live and in each model."""

    problem, replay = problem_of(scenario), DevicesReplay if scenario.problem == "devices" else CellsReplay

    def figures(episodes):
        each = [measures.measure(episode, scenario) for episode in episodes]
        each = [one | {f"{kind}_latency_s": one["latency_s"][kind] for kind in ("mean", "p95")} for one in each]
        return {key: float(np.mean([one[key] for one in each])) for key in TOLERANCES}

    def predicted(model, nudge_s=0.0):
        built = (
            problem.rule(policy, scenario, model, SEEDS) if isinstance(policy, str) else problem.load(policy, scenario)
        )
        nudged = scenario.replace(links=scenario.links.replace(delay=scenario.links.delay + nudge_s))
        return figures(simulate(nudged, model, built, SEEDS))

    episodes, nudged = [result.episode for result in results], [predicted("twin", each) for each in NUDGES_S]
    return {
        "live": figures(episodes),
        "twin": predicted("twin"),
        "replay": figures(simulate(scenario, "twin", replay(scenario, episodes), SEEDS)),
        "nudged": {key: [extreme(each[key] for each in nudged) for extreme in (min, max)] for key in TOLERANCES},
        "paper": predicted("paper"),
        "unfaithful_runs": sum(not result.faithful for result in results),
    }


def summarize(table):
    """`table[scenario][policy]` is what `set_beside_models` returned."""
    rows = [row for policies in table.values() for row in policies.values()]
    one_figure = 1 / (len(rows) * len(TOLERANCES))

    def share_within(model):
        gaps = [abs(row[model][key] / row["live"][key] - 1) / most for row in rows for key, most in TOLERANCES.items()]
        return float(np.mean(np.array(gaps) <= 1))

    def ranking(policies, engine):
        return sorted(policies, key=lambda policy: policies[policy][engine]["reward_per_slot"])

    return {
        "ours": share_within("twin"),
        "baseline": share_within("paper"),
        "ratio": share_within("twin") / max(share_within("paper"), one_figure),
        "unit": "share of figures within tolerance of live",
        "replay": share_within("replay"),
        "same_ranking": {name: ranking(each, "twin") == ranking(each, "live") for name, each in table.items()},
        "unfaithful_runs": sum(row["unfaithful_runs"] for row in rows),
        "table": table,
    }


def measure() -> dict:
    table = {name: {} for name in SCENARIOS}
    with tempfile.TemporaryDirectory() as folder:
        learned = {
            base: train(load_scenario(*source_of(base)), algo=algo, out=Path(folder, base))
            for base, algo in LEARNERS.items()
        }
        for name, (base, _) in SCENARIOS.items():
            scenario = load_scenario(*source_of(name))
            policies = {rule: rule for rule in RULES[scenario.problem]} | {LEARNERS[base]: learned[base]}
            turns = [Turn(policy, seed) for policy in policies.values() for seed in SEEDS]
            results = iter(play_live(*source_of(name), turns, TESTBEDS[scenario.problem]))
            for label, policy in policies.items():
                table[name][label] = set_beside_models(scenario, policy, [next(results) for _ in SEEDS])
    return summarize(table)
