import sys
from pathlib import Path

import pytest

from edgeledger.experiment import BadInput, compare, load_scenario
from edgeledger.scenario.world import TRAINING_SEEDS

LEARNER = """
class BySeed:
    def learn(self, scenario, seed):
        with open("trained.txt", "a") as log:
            print(seed, file=log)
        return lambda observation: seed % 2 * 5
"""
SHORT = ["--set", "duration=4 s"]
TINY_DQN = ["train", "iiot", "--on", "paper", "--algo", "dqn", *SHORT, "--set", "learner.steps=600", "--out", "p.st"]


def test_it_is_trained_once_for_each_training_seed_and_not_again_on_resuming(edgeledger):
    Path("mine.py").write_text(LEARNER)
    command = ["compare", *SHORT, "--policy", "mine.py:BySeed", "--seeds", 3, "--no-report", "--out", "c"]
    edgeledger(*command, "--training-seeds", 1)
    edgeledger(*command, "--training-seeds", 2)
    assert Path("trained.txt").read_text().split() == [str(TRAINING_SEEDS), str(TRAINING_SEEDS + 1)]
    assert len(Path("c/episodes.csv").read_text().splitlines()) == 1 + 2 * 3


def test_each_trainings_policy_is_judged_and_the_interval_covers_them(tmp_path):
    class BySeed:
        def learn(self, seed):
            return lambda observation: seed % 2 * 5

    policies = {"mine": BySeed(), "first": lambda _: 0, "cloud": lambda _: 5}
    found = compare(
        load_scenario("factory", ["duration=4 s"]), policies=policies, seeds=2, training_seeds=2, out=tmp_path
    )
    rewards = found.episodes["reward_per_slot"].to_list()
    assert rewards[:4] == rewards[4:]
    assert found.summary["training_seeds"] == 2
    mine = found.means.filter(policy="mine", measure="reward_per_slot").row(0, named=True)
    assert (mine["low"], mine["high"]) == pytest.approx((min(rewards), max(rewards)))


def test_a_policy_that_also_has_a_method_learn_stays_a_policy(play):
    class Online:
        def decide(self, observation):
            return 1

        def learn(self):
            raise AssertionError

    assert play(policy=Online).summary["slots"] == 6


def test_a_learner_that_fails_or_returns_no_policy_is_named(play):
    class Raises:
        def learn(self):
            raise KeyError("oops")

    class Forgets:
        def learn(self):
            pass

    with pytest.raises(BadInput, match=r"(?s)learner Raises: learn raised KeyError.*test_own_learner\.py"):
        play(policy=Raises)
    with pytest.raises(BadInput, match="learn must return"):
        play(policy=Forgets)


def test_tensorboard_gets_the_curve_that_the_policy_file_holds(edgeledger):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    from edgeledger.controller.learning.files import read_policy

    edgeledger(*TINY_DQN, "--tensorboard", "logs")
    curve, logged = read_policy(Path("p.st")).curve, EventAccumulator("logs").Reload().Scalars("train/reward")
    assert [event.step for event in logged] == curve["steps"]
    assert [event.value for event in logged] == pytest.approx(curve["reward"])


def test_without_tensorboard_nothing_trains_and_the_extra_is_named(edgeledger, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert "edgeledger[tensorboard]" in str(edgeledger(*TINY_DQN, "--tensorboard", "logs"))
    assert not Path("p.st").exists()
