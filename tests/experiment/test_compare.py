import asyncio
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from edgeledger.controller import fingerprint
from edgeledger.controller.cells import problem
from edgeledger.controller.learning.files import read_policy
from edgeledger.experiment import compare, load_scenario
from edgeledger.experiment.comparing.study import locked
from edgeledger.experiment.results.bootstrap import estimate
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


def test_work_done_by_other_code_is_never_resumed(edgeledger, monkeypatch):
    Path("my.py").write_text(COUNTING)
    words = ["compare", "--policy", "my.py:Counting", "--sweep", "reward.omega=4,6", "--seeds", 1, *QUICK]
    before = edgeledger(*words).summary
    [finished] = Path("runs").iterdir()
    Path("stop").touch()
    assert edgeledger(*words, "--out", "stopped").status == 130
    Path("stop").unlink()
    Path("started").unlink()

    monkeypatch.setattr(fingerprint, "CODE", "edited")
    assert "from other code" in edgeledger(*words, "--out", finished).err
    for out in ([], ["--out", "stopped"]):
        ended = edgeledger(*words, *out)
        assert (ended.summary["code"], "Resuming" in ended.err) == ("edited", False)
    assert Path("started").read_text() == "4.0 0\n6.0 0\n" * 2
    assert json.loads((finished / "summary.json").read_text()) == before


def test_the_fingerprint_follows_the_source_of_every_package_and_not_its_place(tmp_path):
    skipped = shutil.ignore_patterns("__pycache__")
    folders = fingerprint.package_folders()
    copies = {name: shutil.copytree(folder, tmp_path / name, ignore=skipped) for name, folder in folders.items()}
    assert copies.keys() == {file.parent.name for file in Path(__file__).parents[2].glob("*/py.typed")}
    (tmp_path / "experiment/report/sheet.py").write_text("")
    seen = [fingerprint.fingerprint(copies)]
    assert seen == [fingerprint.fingerprint(folders)]
    for folder in (*copies.values(), tmp_path / "controller/cells/dqn"):
        (folder / "__init__.py").write_text("edited = True")
        seen.append(fingerprint.fingerprint(copies))
    assert len(set(seen)) == len(seen)


def test_a_policy_trained_in_one_model_is_not_taken_for_the_others(edgeledger):
    words = ["compare", "iiot", "--policy", "dqn", "--seeds", 1, "--training-seeds", 1, *TINY_TRAINING, *QUICK]
    for model in ("paper", "twin"):
        assert edgeledger(*words, "--on", model, "--out", "a").status == 0
        Path("a/summary.json").unlink()
    assert sorted(read_policy(file).model for file in Path("a/policies").iterdir()) == ["paper", "twin"]


@pytest.mark.parametrize(
    ("sweep", "tasks_per_s", "warned"),
    [
        (["--sweep", "workload.rate=4/s,12/s"], [140 / 3, 220 / 3], True),
        (["--sweep", "workload.rate=4/s,12/s", "--set", "workload.burst=null"], [20, 60], False),
        (["--sweep", "workload={rate: 4/s, burst: {rate: 10/s}},{rate: 12/s, burst: {rate: 30/s}}"], [30, 90], False),
    ],
)
def test_each_point_of_a_sweep_has_its_offered_load(edgeledger, sweep, tasks_per_s, warned):
    ended = edgeledger("compare", "--policy", "random", "round-robin", "--seeds", 1, *sweep, *QUICK, "--out", "a")
    for name in ("episodes", "means", "differences"):
        loads = pl.read_csv(f"a/{name}.csv").select("offered_per_s", "offered_load").unique(maintain_order=True)
        assert loads.to_numpy() == pytest.approx(np.outer(tasks_per_s, [1, 1.2 / 155]), rel=1e-4)
    assert any("Bursts stay at 20/s" in note for note in ended.summary["notes"]) == warned


def test_the_offered_load_is_in_the_terminal_the_latex_and_the_report(edgeledger):
    sweep = ["--sweep", "workload.rate=4/s,12/s"]
    ended = edgeledger("compare", "--policy", "random", "--seeds", 1, *sweep, *SHORT, "--out", "a")
    page, latex = Path("a/report.html").read_text(), Path("a/tables.tex").read_text()
    assert all("Offered load" in text and "73.3/s, 56.8" in text for text in (ended.out, latex, page))
    assert ">Offered load (tasks/s)</text>" in page


def test_without_a_policy_the_baselines_are_compared(edgeledger):
    means = edgeledger("compare", "--seeds", 1, *QUICK, "--out", "a").summary["means"]
    assert list(dict.fromkeys(row["policy"] for row in means)) == list(problem.BASELINES)


def test_a_sweep_of_the_protocols_shows_what_trust_costs(edgeledger):
    sweep = ["--sweep", "ledger.consensus=none,pbft,pos,hotstuff"]
    summary = edgeledger("compare", *sweep, "--seeds", 2, *QUICK, "--out", "a").summary
    added = {(row["ledger.consensus"], row["measure"]): row["mean"] for row in summary["differences"]}
    assert {row["versus"] for row in summary["differences"]} == {"none"}
    assert all(added[protocol, "finality_s"] > 0 for protocol in ("pbft", "pos", "hotstuff"))
    assert 0 < added["hotstuff", "messages_per_block"] < added["pbft", "messages_per_block"]
    assert added["hotstuff", "bytes_per_block"] > 0
    assert [note.partition(":")[0] for note in summary["notes"]] == ["Not used at some points of the sweep"]
    assert "Messages a" in Path("a/tables.tex").read_text()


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


def test_what_a_policy_left_to_the_rule_is_said_once_and_again_on_resuming(edgeledger):
    Path("my.py").write_text(COUNTING)
    words = ["compare", "--policy", "random", "my.py:Counting", "--seeds", 2, *SHORT, "--out", "a"]
    for _ in range(2):
        assert edgeledger(*words).out.count("my.py:Counting left validators, interval, block_size") == 1
    assert "my.py:Counting left" in Path("a/report.html").read_text()
    assert len(Path("started").read_text().splitlines()) == 2
