"""Everything that version 0.1.0 stored opens whole. The files are as it wrote them, and must never be regenerated."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from edgeledger.controller.problem import problem_of
from edgeledger.experiment import load_scenario, run
from edgeledger.experiment.running.simulate import simulate

HERE = Path(__file__).parent
RUNS = ["pbft-run", "pos-run", "conviction-run"]


@pytest.fixture
def stored(tmp_path):
    """A copy, so that a fault in the product cannot change the samples."""
    return Path(shutil.copytree(HERE / "0.1.0", tmp_path / "stored"))


def ledger(*words):
    command = [sys.executable, "-m", "edgeledger.experiment.cli", "ledger", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("name", RUNS)
def test_the_ledgers_verify(stored, name):
    summary, audit = json.loads((stored / name / "summary.json").read_text()), ledger("verify", stored / name)
    assert audit["ok"]
    assert (len(audit["heights"]), audit["blocks"]) == (summary["ledger"]["replicas"], summary["ledger"]["blocks"])


def test_the_proof_checks(stored):
    assert ledger("check", stored / "proof.json", "--genesis", stored / "genesis.bin")["proved"]


@pytest.mark.parametrize("algorithm", ["dqn", "maac", "qmix"])
def test_the_networks_decide_as_before(stored, algorithm):
    if algorithm == "dqn":
        scenario = load_scenario(stored / "small.yaml")
    else:
        scenario = load_scenario("mobile", ["devices.count=4", "duration=4 s"])
    problem = problem_of(scenario)
    policy = problem.load(stored / f"{algorithm}.safetensors", scenario)
    environment = problem.environment(scenario, "twin", [0, 1])
    for before in json.loads((HERE / "0.1.0-decisions.json").read_text())[algorithm]:
        decision = policy.decide(environment.observe())
        for field, values in before.items():
            np.testing.assert_allclose(getattr(decision, field), values, atol=1e-4)
        environment.step(decision)


def test_rollout_value_earns_about_what_it_did(stored):
    scenario = load_scenario(stored / "small.yaml", ["format=1"])
    policy = problem_of(scenario).load(stored / "rollout-value.safetensors", scenario)
    reward = np.mean([episode.slots["reward"] for episode in simulate(scenario, "twin", policy, range(30))])
    assert reward == pytest.approx(json.loads((HERE / "0.1.0-decisions.json").read_text())["rollout-value"], rel=0.02)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_scenario_runs_again_with_its_meaning(stored, name):
    before = json.loads((stored / name / "summary.json").read_text())
    again = run(stored / name / "scenario.yaml", on="twin", policy=before["policy"], out=stored / "again", report=False)
    drawn = ["task_id", "cell", "bits", "cycles", "created_s", "deadline_s"]
    assert again.tasks.select(drawn).equals(pl.read_csv(stored / name / "tasks.csv").select(drawn))
    assert again.summary["reward_per_slot"] == pytest.approx(before["twin"]["reward_per_slot"], rel=0.02)
    assert not any(key.startswith("reward") for key in again.summary["unused_keys"])
