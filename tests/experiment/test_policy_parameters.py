import math
import warnings
from functools import partial
from pathlib import Path

import gymnasium
import pytest

from edgeledger.experiment import BadInput, compare, load_scenario
from tests.experiment.commands import SHORT

QUICK = ["--on", "paper", *SHORT, "--no-report", "--json"]
FILE = """
class Fixed:
    def __init__(self, scenario, server=0, unused=0.5):
        self.server = server
    def decide(self, observation):
        return self.server
"""


class Fixed:
    def __init__(self, server=0):
        self.server = server

    def decide(self, observation):
        return self.server


class Learner:
    def __init__(self, server=0):
        self.server = server

    def learn(self):
        return Fixed(self.server)


@pytest.fixture
def study(tmp_path):
    def call(*overrides, **options):
        scenario = load_scenario("factory", ["duration=3 s", *overrides])
        return compare(scenario, on="paper", seeds=2, report=False, out=tmp_path / "study", **options)

    return call


def test_a_parameter_reaches_the_constructor_and_is_kept_with_the_named_results(edgeledger):
    Path("my.py").write_text(FILE)
    words = ["--policy", "to the cloud=my.py:Fixed", "--set", "policy.server=5", "--no-baselines"]
    summary = edgeledger("run", *QUICK, *words, "--out", "a").summary
    assert (summary["policy"], summary["policy_source"]) == ("to the cloud", "my.py:Fixed")
    assert summary["policy_parameters"] == {"server": 5, "unused": 0.5}
    assert {line.split(",")[2] for line in Path("a/tasks.csv").read_text().splitlines()[1:]} == {"cloud"}
    assert load_scenario("a/scenario.yaml").policy == {"server": 5}


@pytest.mark.parametrize("policy", [Fixed, partial(Fixed, server=1), Learner, lambda _, server=0: server])
def test_every_kind_of_policy_is_given_its_parameters(play, policy):
    assert set(play("factory", "policy.server=5", on="paper", policy=policy).tasks["server"]) == {"cloud"}


def test_a_default_that_json_cannot_hold_is_kept_as_text(play, study):
    def policy(observation, limit=math.inf, unset=math.nan, V=0.5):
        return 0

    kept = {"limit": "inf", "unset": "nan", "V": 0.5}
    assert play(on="paper", policy=policy).summary["policy_parameters"] == kept
    assert study(policies=[policy]).summary["policies"][0]["parameters"] == kept


@pytest.mark.parametrize("value", [math.inf, math.nan, [1, -math.inf]])
def test_a_number_that_is_not_finite_is_refused_and_never_becomes_text(value):
    with pytest.raises(BadInput, match=r"policy\.V: .*finite numbers"):
        load_scenario("factory", {"policy.V": value})


def test_keys_that_displace_each_other_elsewhere_all_arrive():
    overrides = ["policy.steps=1", "policy.random=true", "policy.file=none.csv", "policy.normal=2", "policy.uniform=3"]
    assert len(load_scenario("factory", overrides).policy) == 5


def test_a_parameter_under_a_name_is_for_that_policy_alone(edgeledger):
    Path("my.py").write_text(FILE)
    words = ["--policy", "a=my.py:Fixed", "V=2=my.py:Fixed", "--set", "policy.server=1", "--set", "policy.a.server=5"]
    summary = edgeledger("compare", *QUICK, "--seeds", 1, *words).summary
    assert {each["policy"]: each["parameters"]["server"] for each in summary["policies"]} == {"a": 5, "V=2": 1}


def test_keyword_arguments_do_not_take_another_policys_parameters(study):
    result = study("policy.V=1", "policy.b.server=2", policies={"a": lambda _, **given: len(given), "b": Fixed})
    assert [each["parameters"] for each in result.summary["policies"]] == [{"V": 1}, {"server": 2}]


def test_a_file_whose_path_holds_an_equals_sign_is_not_split(play):
    Path("V=1").mkdir()
    Path("V=1/my.py").write_text(FILE)
    assert play(on="paper", policy="V=1/my.py:Fixed").summary["policy"] == "V=1/my.py:Fixed"
    assert play(on="paper", policy="mine=V=1/my.py:Fixed").summary["policy"] == "mine"


def test_a_sweep_plays_once_a_policy_that_it_does_not_reach(study):
    slots = []

    def baseline(observation):
        slots.append(observation.slot)
        return 0

    result = study(policies={"baseline": baseline, "mine": Fixed}, sweep={"policy.server": [0, 1, 5]})
    assert len(slots) == 2 * 3
    assert any(note.startswith("policy.server does not apply to baseline") for note in result.summary["notes"])
    gains = result.differences.filter(measure="reward_per_slot")["mean"]
    assert gains[0] == 0
    assert gains.n_unique() == 3


@pytest.mark.parametrize(
    ("overrides", "options", "named"),
    [
        (["policy.sever=1"], {"policies": [Fixed]}, "policy.sever: .*did you mean server"),
        (["policy.Fixed.sever=1"], {"policies": [Fixed]}, "policy.Fixed.sever: .*did you mean server"),
        (["policy.seed=1"], {"policies": [Fixed]}, "the run itself"),
        (["policy.server=1"], {"policies": [Fixed()]}, "not an instance"),
        ([], {"policies": [lambda _, size: 0]}, "--set policy.size="),
        ([], {"policies": ["greedy"], "sweep": {"policy.V": [1, 2]}}, "changes nothing for greedy"),
        ([], {"policies": [Fixed], "sweep": {"policy": [{"server": 1}, {"server": 2}]}}, "sweep one parameter"),
        ([], {"policies": ["=greedy"]}, "cannot be a policy's name"),
        ([], {"policies": ["a=greedy", "a=random"]}, "a name of its own"),
    ],
)
def test_a_parameter_or_name_that_cannot_work_is_refused(study, overrides, options, named):
    with pytest.raises(BadInput, match=named):
        study(*overrides, **options)


def test_parameters_for_a_policy_that_does_not_play_are_listed_as_unused(play):
    assert "policy.V" in play("factory", "policy.V=1", on="paper", policy="random").summary["unused_keys"]
    assert "policy.other" in play("factory", "policy.other.V=1", on="paper", policy=Fixed).summary["unused_keys"]


def test_a_check_and_an_environment_list_parameters_as_unused(edgeledger):
    assert "takes them: policy.V" in edgeledger("scenario", "check", "--set", "policy.V=1").out
    with pytest.warns(UserWarning, match="Not used by an environment: policy.V"):
        gymnasium.make("edgeledger/Cells-v0", on="paper", overrides=["policy.V=1"])
    with warnings.catch_warnings(action="error"):  # As a learner that has this parameter makes its environment.
        gymnasium.make("edgeledger/Cells-v0", on="paper", scenario=load_scenario("factory", ["policy.V=1"]))


def test_notes_call_a_policy_by_each_name_that_it_was_given(edgeledger):
    Path("my.py").write_text(FILE)
    alone = edgeledger("run", *QUICK, "--no-baselines", "--policy", "one=my.py:Fixed").summary["notes"]
    both = edgeledger("compare", *QUICK, "--seeds=1", "--policy", "one=my.py:Fixed", "two=my.py:Fixed").summary["notes"]
    assert [note.partition(" left ")[0] for note in [*alone, *both] if " left " in note] == ["one", "one", "two"]


def test_a_sweep_is_brief_on_a_terminal_and_whole_in_a_pipe(edgeledger, monkeypatch):
    Path("my.py").write_text(FILE)
    words = ["compare", "--on=paper", *SHORT, "--no-report", "--seeds=3", "--sweep=policy.server=0,1,2,3,4"]
    words += ["--policy", "earliest-finish", "mine=my.py:Fixed"]
    assert "Tasks/s" in edgeledger(*words).out
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "80")
    shown = edgeledger(*words).out
    assert "Reward per slot" in shown and "On time" in shown and "Tasks/s" not in shown
    assert len(shown.splitlines()) < 55
