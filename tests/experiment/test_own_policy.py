from pathlib import Path

import numpy as np
import pytest

from edgeledger.controller.cells.spaces import Stage
from edgeledger.controller.problem import problem_of
from edgeledger.experiment import BadInput, flat_decision, flat_observation, load_scenario
from edgeledger.experiment.running.policies import choose_policy
from tests.experiment.commands import EXAMPLES, SHORT

QUICK = ["--on", "twin", *SHORT, "--no-baselines", "--no-report", "--json"]


def test_a_class_from_a_file_decides_and_may_print(edgeledger):
    Path("my.py").write_text(
        "class Mine:\n"
        "    def __init__(self, seed):\n"
        "        self.server = seed\n"
        "    def decide(self, observation):\n"
        "        print('thinking')\n"
        "        return self.server\n"
    )
    ended = edgeledger("run", *QUICK, "--policy", "my.py:Mine", "--seed", 5, "--out", "a")
    assert ended.summary["policy"] == "my.py:Mine"
    assert "thinking" in ended.err
    assert {line.split(",")[2] for line in Path("a/tasks.csv").read_text().splitlines()[1:]} == {"cloud"}


@pytest.mark.parametrize(
    ("name", "policy"), [("factory", "least_work.py:LeastWork"), ("mobile", "half_to_nearest.py:HalfToNearest")]
)
def test_the_examples_beat_random(play, name, policy):
    ours, random = (play(name, policy=each).summary for each in (f"{EXAMPLES}/{policy}", "random"))
    assert ours["reward_per_slot"] > random["reward_per_slot"]


def test_what_a_decision_leaves_out_stays_as_it_was_asked(play):
    def policy(observation):
        assert observation.queue_tasks.shape == (6,)
        assert (observation.task_stage == Stage.NEW).sum() == observation.new_tasks.sum()
        assert (observation.task_stage != Stage.NONE).all()
        change = {"validators": [4, 1, 2, 3], "interval": 1, "block_size": 2} if observation.slot == 2 else {}
        return {"server": [0, 1, 2, 3, 4], **change}

    asked = play(policy=policy).decisions.select("validators", "interval_s", "block_bits").rows()
    assert asked[2:] == [("edge-2 edge-3 edge-4 edge-5", 0.6, 12e6)] * 4


@pytest.mark.parametrize("on", ["paper", "twin"])
def test_what_a_policy_never_decides_comes_from_the_baselines_rule(play, on):
    def round_robin(observation):
        return (observation.slot + np.arange(5)) % 6

    ours, baseline = play(on=on, policy=round_robin), play(on=on, policy="round-robin")
    assert ours.decisions.equals(baseline.decisions)
    assert play(on=on, policy=lambda _: {}).tasks.equals(play(on=on, policy="earliest-finish").tasks)


def test_the_rule_fits_its_settings_to_those_that_are_given(play):
    decisions = play(policy=lambda _: {"interval": 3}).decisions
    assert set(decisions["interval_s"]) == {1.2}
    assert decisions["block_bits"].mean() > play(policy=lambda _: {"interval": 0}).decisions["block_bits"].mean()


def test_a_shrunken_committee_does_not_end_a_policy_that_chooses_only_servers():
    scenario = load_scenario("faults")
    seen = problem_of(scenario).environment(scenario, "twin", [0]).observe()
    for name in ("alive", "validators", "next_validators", "pending_validators"):
        getattr(seen, name)[0, 1] = False
    assert choose_policy(lambda _: 0, scenario).build(scenario, "twin", [0]).decide(seen).validators.sum() == 5


@pytest.mark.parametrize(
    ("name", "answer", "named"),
    [
        ("factory", np.nan, "server"),
        ("factory", 6, "from 0 to 5"),
        ("factory", "cloud", "indices"),
        ("factory", None, "server"),
        ("factory", [0, 1], "shape"),
        ("factory", {"servers": 0}, "servers"),
        ("factory", {"server": 0, "validators": [0, 0, 1, 2]}, "distinct"),
        ("factory", {"server": 0, "validators": [0, 1, 2, 5]}, "edge servers"),
        ("factory", {"server": 0, "interval": 0.4}, "interval"),
        ("mobile", 0, "shares, powers_w"),
        ("mobile", {"shares": np.full((10, 5), np.nan), "powers_w": np.zeros((10, 4))}, "NaN"),
        ("mobile", {"shares": np.full((10, 5), 0.2), "powers_w": np.ones((10, 4))}, "radio.power"),
    ],
)
def test_a_bad_decision_is_refused_with_the_policy_and_the_slot(play, name, answer, named):
    good = 0 if name == "factory" else {"shares": np.full((10, 5), 0.2), "powers_w": np.full((10, 4), 0.1)}

    def flawed(observation):
        return answer if observation.slot == 3 else good

    with pytest.raises(BadInput, match=f"policy flawed, slot 3: .*{named}"):
        play(name, policy=flawed)


@pytest.mark.parametrize(
    ("code", "policy", "named"),
    [
        (
            "class P:\n  def decide(self, o):\n    return 1 // (2 - int(o.slot))",
            "my.py:P",
            "slot 2: decide raised Zero",
        ),
        ("class P:\n  def decide(self, o):\n    return o.queues", "my.py:P", "my.py:3: return o.queues"),
        ("class P:\n  def __init__(self, size): ...", "my.py:P", "size"),
        ("class P: ...", "my.py:P", "no method decide"),
        ("class P: ...", "my.py:Q", "it has P"),
        ("class P: ...", "my.py", "my.py:MyPolicy"),
        ("class P", "my.py:P", "SyntaxError"),
    ],
)
def test_a_broken_policy_file_is_reported_before_nodes_start(edgeledger, code, policy, named):
    Path("my.py").write_text(code)
    ended = edgeledger("run", "--policy", policy, "--out", "a")
    assert ended.status == 2
    assert named in ended.err
    assert not Path("a").exists()


def test_a_policy_cannot_change_the_simulation_through_its_observation(play):
    def vandal(observation):
        for array in vars(observation).values():
            if array.ndim and array.dtype == float:
                array[...] = 0
        return 5

    assert play(policy=vandal).tasks.equals(play(policy=lambda _: 5).tasks)


@pytest.mark.parametrize("name", ["factory", "mobile"])
def test_an_export_holds_what_the_policy_saw_did_and_earned(play, name):
    seen = []
    action = [0, 1, 2, 3, 5, 4, 1, 2] if name == "factory" else np.full((10, 10), 0.1)
    scenario = play(name, policy="random").scenario

    def policy(observation):
        seen.append(flat_observation(observation, scenario))
        return flat_decision(action, scenario)

    run = play(name, policy=policy, export=True)
    saved = np.load(run.folder / "experience.npz")
    assert saved["format"] == 1
    assert np.array_equal(saved["observations"], seen)
    assert saved["observation_slot"].tolist() == list(range(6))
    assert saved["rewards"].mean() == pytest.approx(run.summary["reward_per_slot"])
    if name == "factory":
        assert saved["actions"].tolist() == [action] * 6
    else:
        assert saved["device_rewards"].mean(axis=1) == pytest.approx(saved["rewards"])


@pytest.mark.parametrize("engine", ["paper", "twin"])
@pytest.mark.parametrize(("name", "tasks_a_unit"), [("factory", 1), ("mobile", 10)])
def test_a_users_reward_replaces_ours(play, engine, name, tasks_a_unit):
    run = play(name, f"reward.function={EXAMPLES}/deadline_reward.py:slack", on=engine, policy="random")
    slack = (1 - run.tasks["latency_s"] / run.tasks["deadline_s"]).fill_null(-1).clip(-1)
    assert run.summary["reward_per_slot"] == pytest.approx(slack.sum() / 6 / tasks_a_unit)


def test_warmup_is_left_out_of_the_figures_but_not_the_tables(play):
    whole, run = play(policy="random"), play("factory", "warmup=2 s", policy="random")
    later = whole.tasks.filter(whole.tasks["created_s"] >= 2)
    assert run.tasks.equals(whole.tasks)
    assert run.summary["tasks"]["offered"] == len(later)
    assert run.summary["latency_s"]["mean"] == pytest.approx(later["latency_s"].mean())
    assert 0 < run.summary["throughput_per_s"] < later["latency_s"].count() / 4  # Work goes on in the drain.
    assert run.summary["reward_per_slot"] == pytest.approx(whole.decisions["reward"][2:].mean())


@pytest.mark.parametrize("words", [["--on", "twin"], ["--policy", "greedy"], ["mobile"], ["--export"]])
def test_learning_live_is_refused_where_it_cannot_work(edgeledger, words):
    ended = edgeledger("run", "--learn", *words)
    assert ended.status == 2
    assert "--learn" in ended.err
