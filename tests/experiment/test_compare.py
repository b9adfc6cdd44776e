import asyncio
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from edgeledger.controller.cells import problem
from edgeledger.experiment import compare, load_scenario
from edgeledger.experiment.bootstrap import estimate
from edgeledger.experiment.study import locked
from edgeledger.scenario.world import TRAINING_SEEDS
from tests.experiment.commands import SHORT, TINY_TRAINING

QUICK = [*SHORT, "--no-report", "--json"]
COUNTING = """
from pathlib import Path

class Counting:
    def __init__(self, scenario, seed):
        if scenario.reward.omega == 6 and Path("stop").exists():
            raise KeyboardInterrupt
        with open("started", "a") as log:
            print(scenario.reward.omega, seed, file=log)

    def decide(self, observation):
        return 5
"""


def test_means_and_differences_are_those_of_single_runs(edgeledger, play):
    sweep = ["--sweep", "ledger.intervals=[0.4 s],[0.8 s, 1.2 s]", "--sweep", "reward.omega=4,6"]
    ended = edgeledger("compare", "--policy", "random", "round-robin", "--seeds", 3, *sweep, *QUICK, "--out", "a")
    point = {"ledger.intervals": "[0.8 s, 1.2 s]", "reward.omega": "6"}
    overrides = [f"{key}={value}" for key, value in point.items()]
    random, robin = (
        np.array([play("factory", *overrides, policy=name, seed=seed).summary["reward_per_slot"] for seed in range(3)])
        for name in ("random", "round-robin")
    )
    for table, expected in (("means", robin), ("differences", robin - random)):
        rows = pl.DataFrame(ended.summary[table]).filter(**point, policy="round-robin", measure="reward_per_slot")
        assert rows["mean"].item() == pytest.approx(expected.mean())
        assert expected.min() - 1e-9 <= rows["low"].item() < rows["high"].item() <= expected.max() + 1e-9
        assert len(pl.read_csv(f"a/{table}.csv")) == len(ended.summary[table])
    assert len(pl.read_csv("a/episodes.csv")) == 2 * 4 * 3
    assert "Paired differences from random" in Path("a/tables.tex").read_text()


def test_seeds_are_one_batch_and_it_works_inside_a_running_loop(tmp_path, monkeypatch):
    batches, environment = [], problem.environment
    monkeypatch.setattr(problem, "environment", lambda *given: batches.append(given[2]) or environment(*given))

    class Stateful:
        calls = 0

        def decide(self, observation):
            assert self.calls == observation.slot
            self.calls += 1
            return 5

    async def notebook():
        scenario = load_scenario("factory", ["duration=6 s"])
        return compare(scenario, policies={"mine": Stateful()}, seeds=8, out=tmp_path / "a", report=False)

    assert asyncio.run(notebook()).episodes["seed"].to_list() == list(range(8))
    assert batches == [list(range(8))]


def test_learners_train_on_seeds_of_their_own_and_settings_can_be_swept(edgeledger):
    words = ["compare", "iiot", "--on", "paper", "--policy", "dqn", "--seeds", 2, "--training-seeds", 2, *TINY_TRAINING]
    summary = edgeledger(*words, "--sweep", "learner.hidden=[8],[16]", *QUICK, "--out", "a").summary
    episodes = pl.read_csv("a/episodes.csv")
    assert episodes["seed"].max() < TRAINING_SEEDS <= episodes["training_seed"].min()
    assert episodes["reward_per_slot"].n_unique() == 8
    assert {(row["learner.hidden"], row["versus"]) for row in summary["differences"]} == {("[16]", "[8]")}


def test_it_resumes_and_grows_but_never_overwrites(edgeledger):
    Path("my.py").write_text(COUNTING)
    words = ["compare", "--policy", "my.py:Counting", "--sweep", "reward.omega=4,6", *QUICK, "--out", "a"]
    Path("stop").touch()
    assert edgeledger(*words, "--seeds", 2).status == 130
    Path("stop").unlink()
    assert "Resuming" in edgeledger(*words, "--seeds", 2).err
    grown = edgeledger(*words, "--seeds", 3).summary
    assert Path("started").read_text().split("\n") == ["4.0 0", "4.0 1", "6.0 0", "6.0 1", "4.0 2", "6.0 2", ""]
    assert grown == edgeledger(*words[:-1], "b", "--seeds", 3).summary

    with locked(Path("a")):
        assert "another command" in edgeledger(*words, "--seeds", 3).err
    assert "never overwritten" in edgeledger(*words, "--seeds", 2).err
    Path("my.py").write_text(COUNTING.replace("return 5", "return 4"))
    assert "never overwritten" in edgeledger(*words, "--seeds", 3).err
    assert json.loads(Path("a/summary.json").read_text()) == grown


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--sweep", "reward.omega"], "KEY=V1,V2"),
        (["--sweep", "reward.omega=[4"], "KEY=V1,V2"),
        (["--sweep", "reward.omga=4,6"], "omega"),
        (["--sweep", "reward.omega=4,4"], "different"),
        (["--sweep", "reward.omega=4", "--sweep", "reward.omega=6"], "twice"),
        (["--sweep", "ledger.validators=4,9"], "ledger.validators"),
        (["--policy", "random"], "name of its own"),
        (["--policy", "gredy"], "greedy"),
        (["--policy", "dqn", "--sweep", "learner.steps=100,-1"], "learner.steps"),
        (["--seeds", 0], "--seeds"),
        (["--on", "cloud"], "--on"),
    ],
)
def test_bad_input_is_refused_before_any_work(edgeledger, words, named):
    ended = edgeledger("compare", "--policy", "random", *words)
    assert ended.status == 2
    assert named in ended.err
    assert not list(Path().iterdir())


def test_intervals_cover_the_truth_when_training_seeds_vary_too():
    rng = np.random.default_rng(1)
    draws = (rng.normal(size=(8, 1)) + rng.normal(size=(1, 20)) + rng.normal(size=(8, 20)) for _ in range(100))
    assert sum(found.low < 0 < found.high for found in map(estimate, draws)) >= 87


def test_pairing_cancels_what_seeds_share_and_gaps_are_not_zeros():
    luck = np.random.default_rng(2).normal(0, 100, (1, 10))
    assert estimate(luck + 1, luck) == pytest.approx((1, 1, 1))
    assert estimate(np.where(luck > 0, luck + 1, np.nan), luck) == pytest.approx((1, 1, 1))
    assert estimate(np.array([[3.0]])) == (3, None, None)
    assert estimate(np.full((1, 2), np.nan)) == (None, None, None)
