"""What a user's policy adds to the results, and how it asks a built-in rule."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from edgeledger.controller.cells.problem import RULES
from edgeledger.experiment import BadInput, ask_rule, compare, load_scenario
from tests.experiment.commands import SHORT


class Counting:
    def __init__(self, scale=1):
        self.scale, self.slots = scale, 0

    def decide(self, observation):
        self.slots += 1
        sometimes = {"even": True} if observation.slot % 2 == 0 else {}
        return ask_rule("random", observation) | {"log": {"pair": [observation.slot, self.scale], **sometimes}}

    def measures(self, tasks):
        return {"Scaled tasks": self.scale * len(tasks), "late_share": self.slots, "never": np.nan}


@pytest.mark.parametrize("on", ["paper", "twin"])
@pytest.mark.parametrize("name", ["factory", "mobile"])
def test_logged_values_and_measures_are_in_a_runs_files(play, name, on):
    run = play(name, on=on, policy=Counting, export=True)
    decisions = pl.read_csv(run.folder / "decisions.csv").unique("slot").sort("slot")
    assert decisions["policy.pair.0"].to_list() == list(range(6))
    assert decisions["policy.even"].to_list() == [1, None] * 3
    assert run.summary["own_measures"] == {"Scaled tasks": len(run.tasks), "late_share": 6, "never": None}


def test_own_measures_get_intervals_and_differences_between_policies_that_have_them(tmp_path):
    scenario = load_scenario("factory", ["duration=3 s", "policy.double.scale=2"])
    policies = {"single": Counting, "double": Counting, "rule": "random"}
    result = compare(scenario, policies=policies, on="paper", seeds=4, report=False, out=tmp_path)
    offered = result.means.filter(policy="single", measure="offered").select("mean", "low", "high")
    gained = result.differences.filter(measure="own.Scaled tasks")
    assert gained["policy"].to_list() == ["double"]
    assert gained.select("mean", "low", "high").row(0) == pytest.approx(offered.row(0))
    table = result.tables[0]
    assert [row[table.headings.index("late_share")][:4] for row in table.rows] == ["3.00", "3.00", "-"]


def test_a_function_measures_every_policy_and_an_edit_to_it_is_noticed(edgeledger):
    words = ["compare", "--on", "paper", *SHORT, "--seeds", 3, "--policy", "random", "nearest", "--no-report", "--json"]
    for scale in (1, 2):
        Path("my.py").write_text(f"def slow(tasks): return {scale} * tasks['latency_s'].mean()")
        summary = edgeledger(*words, "--measure", "Slowness (s)=my.py:slow", "--measure", "my.py:slow").summary
        found = {row["measure"]: np.array([row["mean"], row["low"], row["high"]]) for row in summary["differences"]}
        assert found["own.Slowness (s)"] == pytest.approx(scale * found["latency_mean_s"])
        assert found["own.slow"] == pytest.approx(found["own.Slowness (s)"])


@pytest.mark.parametrize(
    ("measures", "named"),
    [
        (["latency"], "is no function"),
        ({"a": lambda table: 1}, "no table to measure; name its parameters tasks"),
        ({"a": lambda tasks: tasks["latency"]}, "measure a: measuring raised"),
        ({"a": lambda tasks: tasks["bits"]}, "one number"),
        ({"a": lambda: 1, "b": lambda: {"a": 2}}, "two measures are called a"),
    ],
)
def test_a_measure_that_cannot_work_is_refused(tmp_path, measures, named):
    scenario = load_scenario("factory", ["duration=2 s"])
    with pytest.raises(BadInput, match=named):
        compare(scenario, policies=["random"], measures=measures, on="paper", seeds=1, out=tmp_path)


@pytest.mark.parametrize(
    ("log", "named"),
    [
        (lambda slot: 3, "a dict"),
        (lambda slot: {"arm": "left"}, "numeric"),
        (lambda slot: {"a.b": 1}, "without a dot"),
        (lambda slot: {"table": np.eye(2)}, "flat list"),
        (lambda slot: {"growing": [0] * (slot + 1)}, "slot 1: .*had shape"),
        (lambda slot: {"wide": np.zeros(1001)}, "1,000 columns"),
    ],
)
def test_a_log_that_cannot_be_a_column_is_refused(play, log, named):
    with pytest.raises(BadInput, match=named):
        play(on="paper", policy=lambda observation: {"log": log(observation.slot)})


def test_a_logged_tensor_that_has_a_gradient_is_named(play):
    import torch

    with pytest.raises(BadInput, match=r"slot 0: log: loss cannot be read as numbers .*detach"):
        play(on="paper", policy=lambda observation: {"log": {"loss": torch.ones((), requires_grad=True)}})


@pytest.mark.parametrize(
    ("on", "name", "rule"),
    [
        *(("twin", "continuum", rule) for rule in RULES if rule != "static"),
        *(("paper", "factory", rule) for rule in ("random", "static", "greedy")),
        ("twin", "factory", "trust-aware"),
        ("twin", "mobile", "random"),
        ("paper", "mobile", "search"),
    ],
)
def test_a_policy_that_only_asks_a_rule_plays_as_that_rule(play, on, name, rule):
    short = [name, "duration=1 s" if name == "continuum" else "duration=3 s"]
    ours = play(*short, on=on, seed=2, policy=lambda observation: ask_rule(rule, observation))
    theirs = play(*short, on=on, seed=2, policy=rule)
    assert ours.tasks["server"].equals(theirs.tasks["server"])
    assert ours.summary["reward_per_slot"] == pytest.approx(theirs.summary["reward_per_slot"])


@pytest.mark.parametrize(("name", "rule"), [("factory", "random"), ("factory", "nearest"), ("mobile", "nearest")])
def test_episodes_that_ask_a_rule_together_do_not_affect_each_other(tmp_path, name, rule):
    policies = {"rule": rule, "asking": lambda observation: ask_rule(rule, observation)}
    result = compare(load_scenario(name, ["duration=3 s"]), policies=policies, seeds=3, report=False, out=tmp_path)
    theirs, ours = (result.episodes.filter(policy=each)["reward_per_slot"].to_list() for each in policies)
    assert ours == pytest.approx(theirs)


def test_a_changed_server_moves_that_cells_tasks_and_no_others(play):
    def policy(observation):
        answer = ask_rule("earliest-finish", observation)
        answer["server"][0] = (answer["server"][0] + 1) % 6
        return answer

    ours, theirs = (play("factory", "duration=1 s", policy=each).tasks for each in (policy, "earliest-finish"))
    assert ours.filter(cell="cell-1")["server"].n_unique() == 1 < theirs.filter(cell="cell-1")["server"].n_unique()
    assert ours.filter(pl.col("cell") != "cell-1")["server"].equals(theirs.filter(pl.col("cell") != "cell-1")["server"])


def test_a_rule_can_be_asked_about_a_changed_observation(play):
    def policy(observation):
        return ask_rule("earliest-finish", replace(observation, alive=np.arange(6) > 0))

    assert "edge-1" in play(policy="earliest-finish").tasks["server"]
    assert "edge-1" not in play(policy=policy).tasks["server"]


def test_asking_an_unknown_rule_or_outside_a_run_is_refused(play):
    with pytest.raises(BadInput, match="did you mean greedy"):
        play(on="paper", policy=lambda observation: ask_rule("gredy", observation))
    seen = []
    play(on="paper", policy=lambda observation: seen.append(observation) or 0)
    with pytest.raises(BadInput, match="decide method"):
        ask_rule("greedy", seen[0])
