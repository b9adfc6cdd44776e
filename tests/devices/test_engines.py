"""What holds on the `paper` engine and in the twin alike."""

import numpy as np
import pytest

from edgeledger.controller.devices import problem
from edgeledger.controller.devices.rules import NearestSplit, RandomSplit
from tests.devices.plays import Always, episode, mobile, outcomes, played, standing

pytestmark = pytest.mark.parametrize("model", ["paper", "twin"])

STAGES = ("dispatch_s", "upload_s", "queue_s", "execute_s", "finality_s")
SHORT = "duration=8 s"


def test_an_episode_is_the_same_alone_and_in_a_batch(model):
    scenario = mobile(SHORT)
    alone = episode(scenario, model, RandomSplit(scenario, [7]), seed=7)
    among = played(scenario, model, RandomSplit(scenario, [3, 7]), [3, 7])[0].finish()[1]
    for table in ("tasks", "slots", "blocks"):
        for name, column in getattr(alone, table).items():
            np.testing.assert_array_equal(getattr(among, table)[name], column, name)


@pytest.mark.parametrize("consensus", ["pos", "pbft", "none"])
@pytest.mark.parametrize("deadline", ["1 s", "{choice: [0.5 s, 3 s]}"])
def test_the_books_balance_under_random_decisions(model, consensus, deadline):
    scenario = mobile(SHORT, f"ledger.consensus={consensus}", f"workload.deadline={deadline}", "drain=200 s")
    environment, steps = played(scenario, model, RandomSplit(scenario, [0]))
    result = environment.finish()[0]
    tasks, final = result.tasks, np.isfinite(result.tasks["latency_s"])
    assert outcomes(tasks) == {"on_time", "late", "failed"}
    assert tasks["task_id"].tolist() == list(range(80))
    assert np.isfinite([tasks[name] for name in ("energy_j", "privacy", "tokens", "reward")]).all()
    np.testing.assert_allclose(sum(tasks[stage] for stage in STAGES), tasks["latency_s"])
    assert min(tasks[stage][final].min() for stage in STAGES) > -1e-12
    assert steps.sum() == pytest.approx(result.slots["reward"].sum()) == tasks["reward"].sum() / 10
    assert result.blocks["records"].sum() == tasks["parts"][final].sum() * (consensus != "none")
    if consensus != "none":
        assert environment.stakes.sum() - 100 == pytest.approx(tasks["tokens"].sum(), rel=1e-5)  # In whole bits.


def test_stake_picks_the_proposer(model):
    scenario = mobile("duration=400 s", "devices.count=1", "cells.count=1", "devices.tokens_per_joule=0")
    proposers = episode(scenario, model).blocks["proposer"]
    assert np.bincount(proposers) / len(proposers) == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.06)


def test_tokens_win_a_seat(model):
    scenario = standing([(333, 300)], "duration=40 s", "ledger.validators=3")
    seated = episode(scenario, model).blocks["validators"][:, 0]
    assert seated[:10].mean() < 0.5 and seated[-10:].all()


def test_devices_share_a_server_beyond_its_cores(model):
    nearly_all = Always([0.01, 0.99, 0, 0, 0], [1.5, 0, 0, 0])
    for devices, slowdown in (4, 1), (8, 2):
        tasks = episode(standing([(333, 300)] * devices, "ledger.consensus=none"), model, nearly_all).tasks
        assert tasks["execute_s"] == pytest.approx(0.99 * 0.25 * slowdown)


def test_a_task_kept_on_its_device_breaks_eq_29(model):
    tasks = episode(standing([(0, 0)], "workload.size=1 Mbit"), model, Always([1, 0, 0, 0, 0], [0] * 4)).tasks
    assert outcomes(tasks) == {"on_time"}
    assert (tasks["reward"] == -1).all() and (tasks["server"] == -1).all()


def test_a_device_out_of_range_fails_and_disturbs_no_other(model):
    tasks = episode(standing([(333, 333), (5e6, 0)]), model).tasks
    assert outcomes({"outcome": tasks["outcome"][1::2]}) == {"failed"}
    assert (tasks["reward"][1::2] == -1).all() and (tasks["energy_j"][1::2] == 0).all()
    assert (tasks["reward"][::2] > 0.1).all()


@pytest.mark.parametrize("slots", [0, 2])
def test_an_episode_cut_short_holds_the_slots_played(model, slots):
    scenario = mobile()
    environment = problem.environment(scenario, model, [0])
    for _ in range(slots):
        environment.step(NearestSplit(scenario, 0.5).decide(environment.observe()))
    result = environment.finish()[0]
    assert {len(column) for column in result.tasks.values()} == {10 * slots}
    assert {len(column) for column in result.slots.values()} == {slots}


def test_a_users_reward_replaces_ours(model, tmp_path):
    (tmp_path / "mine.py").write_text("def thrift(tasks):\n    return -tasks['energy_j']\n")
    environment, steps = played(mobile(SHORT, f"reward.function={tmp_path}/mine.py:thrift"), model)
    tasks = environment.finish()[0].tasks
    assert (tasks["reward"] == -tasks["energy_j"]).all()
    assert steps.sum() == pytest.approx(-tasks["energy_j"].sum() / 10)


def test_the_printed_values_can_be_tried(model):
    printed = ["devices.energy_coefficient=1e-11", "servers.*.speed=40 GHz", "radio.bandwidth=30 GHz"]
    tasks = episode(standing([(300, 300)], *printed), model).tasks
    assert tasks["energy_j"] == pytest.approx(5e15)
