import numpy as np
import pytest

from edgeledger.experiment import BadInput, ask_rule, load_scenario
from edgeledger.experiment.running.policies import choose_policy
from edgeledger.experiment.running.simulate import simulate
from edgeledger.model.feedback import FEEDBACK_COLUMNS, Feedback
from edgeledger.scenario.world import FAILED, LATE, ON_TIME
from tests.experiment.commands import EXAMPLES

OWN_REWARD = f"reward.function={EXAMPLES}/deadline_reward.py:slack"
CHEAT = "faults=[{at: 0 s, cheat: edge-2}]"


def listener(heard, answer=lambda observation: ask_rule("random", observation)):
    class Listener:
        def __init__(self, seed):
            self.heard = heard[seed] = []

        def decide(self, observation):
            assert len(self.heard) == observation.slot, "every slot's feedback comes before the next decision"
            return answer(observation)

        def feedback(self, feedback):
            self.heard.append(feedback)

    return Listener


def played(name, *overrides, on="twin", seeds=(0,), **options):
    """Each seed's episode, with its feedback."""
    scenario, heard = load_scenario(name, ["duration=6 s", *overrides]), {}
    policy = choose_policy(listener(heard, **options), scenario).build(scenario, on, seeds)
    return zip(simulate(scenario, on, policy, seeds), heard.values(), strict=True)


def in_order(heard):
    tasks = Feedback.joined(0, heard).tasks
    return {name: column[tasks["task_id"].argsort(kind="stable")] for name, column in tasks.items()}


@pytest.mark.parametrize(
    ("on", "name", "overrides"),
    [
        ("twin", "factory", []),
        ("twin", "factory", ["workload.rate=40/s", "reward.energy_cost=0.1", "drain=1 s"]),
        ("twin", "factory", [OWN_REWARD]),
        ("twin", "iiot", []),
        ("twin", "continuum", ["duration=3 s"]),
        ("twin", "mobile", []),
        ("twin", "mobile", [OWN_REWARD]),
        ("paper", "factory", []),
        ("paper", "iiot", []),
        ("paper", "mobile", []),
    ],
)
def test_feedback_has_each_task_once_and_adds_up_to_the_episodes_reward(on, name, overrides):
    for episode, heard in played(name, *overrides, on=on, seeds=(3, 4)):
        tasks, rewards = in_order(heard), [each.reward for each in heard]
        assert [each.slot for each in heard] == episode.slots["slot"].tolist()
        assert tuple(tasks) == FEEDBACK_COLUMNS["devices" if name == "mobile" else "cells"]
        for column in tasks.keys() & episode.tasks.keys():
            np.testing.assert_allclose(tasks[column], episode.tasks[column], err_msg=column)
        assert sum(rewards) == pytest.approx(episode.slots["reward"].sum())
        if on == "paper" or name != "mobile":  # There, results count a task in the slot in which it left.
            assert rewards == pytest.approx(episode.slots["reward"])


@pytest.mark.parametrize("name", ["factory", "mobile"])
def test_a_task_is_told_in_the_slot_in_which_it_becomes_final(name):
    [(_, heard)] = played(name)
    for each in heard[:-1]:
        final_s = (each.tasks["created_s"] + each.tasks["latency_s"])[each.tasks["outcome"] <= LATE]
        assert (final_s // 1 == each.slot).all()
    assert sum(len(each.tasks["slot"]) for each in heard[:-1]) > 20


@pytest.mark.parametrize(
    ("name", "overrides"),
    [("factory", []), ("iiot", []), ("continuum", ["duration=3 s"]), ("mobile", []), ("mobile", [OWN_REWARD])],
)
def test_an_unchecked_cheat_leaves_no_trace_in_the_feedback(name, overrides):
    [(_, honest)], [(episode, cheated)] = played(name, *overrides), played(name, *overrides, CHEAT)
    assert episode.tasks["forged"].any()
    assert (episode.tasks["outcome"][episode.tasks["forged"]] == FAILED).all()
    for ours, theirs in zip(honest, cheated, strict=True):
        assert theirs.reward == pytest.approx(ours.reward)
        for column, values in ours.tasks.items():
            np.testing.assert_allclose(theirs.tasks[column], values, err_msg=column)


def test_a_task_that_is_redone_is_told_again_and_paid_once():
    [(episode, heard)] = played("factory", CHEAT, "ledger.audit_share=0.3", "duration=10 s")
    tasks = in_order(heard)
    assert set(tasks["task_id"][tasks["repeated"]]) == set(episode.trust.superseded) != set()
    last = np.append(np.diff(tasks["task_id"]) > 0, True)
    assert sum(each.reward for each in heard) == pytest.approx(tasks["reward"][last].sum())


def test_an_error_in_feedback_names_the_slot_and_the_run_is_kept(play):
    class Deaf:
        def decide(self, observation):
            return {"log": {"slot": observation.slot}}

        def feedback(self, feedback):
            return 1 // (2 - feedback.slot)

    with pytest.raises(BadInput, match="policy Deaf, slot 2: feedback raised ZeroDivisionError") as raised:
        play(policy=Deaf, out="a")
    assert "What was played is in a" in raised.value.__notes__


@pytest.mark.full
@pytest.mark.parametrize("name", ["factory", "mobile"])
def test_live_nodes_give_the_twins_feedback_log_and_measures(play, name):
    """The deadline is long, so that outcomes do not depend on the host keeping time."""
    heard = {}

    class Listener:
        def __init__(self):
            self.heard = heard[len(heard)] = []

        def decide(self, observation):
            if name == "mobile":
                answer = {"shares": np.tile([0.5, 0, 0.5], (3, 1)), "powers_w": np.tile([0, 1.0], (3, 1))}
            else:
                answer = {"server": [0, 1], "validators": [0, 1], "interval": 0, "block_size": 0}
            return answer | {"log": {"slot": observation.slot}}

        def feedback(self, feedback):
            self.heard.append(feedback)

        def measures(self):
            return {"told": sum(len(each.tasks["task_id"]) for each in self.heard)}

    place = ", position: [500 m, 500 m]" * (name == "mobile")
    small = [f"servers=[{{name: edge, speed: 20 GHz, count: 2{place}}}]", "cells.count=2", "ledger.validators=2"]
    small += (
        ["devices.count=3", "devices.verifiers=1"] if name == "mobile" else ["workload.rate=3/s", "workload.burst=null"]
    )
    run = play(name, *small, CHEAT, "duration=4 s", "drain=30 s", "workload.deadline=30 s", on="local", policy=Listener)
    twin, live = in_order(heard[0]), in_order(heard[1])
    assert run.tasks["forged"].any()
    assert (live["outcome"] == ON_TIME).all()
    assert [each.slot for each in heard[1]] == [0, 1, 2, 3]
    assert {name: column.dtype for name, column in live.items()} == {
        name: column.dtype for name, column in twin.items()
    }
    for column in ("task_id", "slot", "cell", "bits", "cycles", "outcome", "repeated"):
        assert live[column].tolist() == twin[column].tolist()
    assert run.summary["own_measures"] == run.summary["twin"]["own_measures"] == {"told": len(run.tasks)}
    assert (run.decisions["policy.slot"] == run.decisions["slot"]).any()
    if run.summary["faithful"] and not run.summary["counts"].get("late_decisions"):
        assert live["server"].tolist() == twin["server"].tolist()
        assert live["reward"] == pytest.approx(twin["reward"], rel=0.05, abs=0.05)
        assert sum(each.reward for each in heard[1]) == pytest.approx(sum(each.reward for each in heard[0]), rel=0.05)
