import numpy as np
import pytest

from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import unused_keys
from tests.cells.playing import Fixed, episode_of, factory, has, mean_reward


@pytest.mark.parametrize("model", ["paper", "twin"])
def test_an_on_time_task_pays_by_its_latency_and_any_other_costs_the_penalty(model):
    scenario = factory("slot=0.5 s", "reward.penalty=3")
    episode = episode_of(scenario, "random", model=model)
    on_time, tasks = has(episode, "on_time"), episode.tasks
    assert 0.1 < on_time.mean() < 0.9
    earned = np.where(on_time, 1 - tasks["latency_s"] / (2 * tasks["deadline_s"]), -3).sum()
    assert episode.slots["reward"].sum() * scenario.slot == pytest.approx(earned)


def test_only_paper_b_pays_for_a_slow_ledger():
    def gain_from_slowness(objective):
        light = ["workload.rate=0.8/s", "workload.burst=null", "workload.deadline=8 s", "ledger.intervals=[0.1 s, 3 s]"]
        scenario = factory(*light, f"reward.objective={objective}")
        quick, slow = (mean_reward(scenario, Fixed(scenario, interval=interval), range(4)) for interval in (0, 1))
        return slow - quick

    assert gain_from_slowness("deadline") < 0 < gain_from_slowness("paper-b")


@pytest.mark.parametrize(
    ("text", "objective", "omega"),
    [
        ("extends: factory", "deadline", 4),
        ("extends: iiot", "paper-b", 6),
        ("{format: 1, extends: factory}", "paper-b", 4),
        ("{format: 1, extends: factory, reward: {objective: deadline}}", "deadline", 4),
        ("{format: 1, servers: [{name: a, speed: 1 GHz, count: 4}], workload: {cycles: 1 Mcycle}}", "paper-b", 6),
        ("extends: old.yaml", "paper-b", 4),
    ],
)
def test_a_file_of_format_1_keeps_its_reward(tmp_path, text, objective, omega):
    (tmp_path / "old.yaml").write_text("{format: 1, extends: factory}")
    (tmp_path / "mine.yaml").write_text(text)
    scenario = load_scenario(tmp_path / "mine.yaml")
    assert (scenario.format, scenario.reward.objective, scenario.reward.omega) == (2, objective, omega)
    assert load_scenario(save_scenario(scenario, tmp_path)).reward.objective == objective


def test_omega_is_listed_as_unused_only_if_the_user_gave_it(tmp_path):
    def listed(scenario):
        return [key for key in unused_keys(scenario, "twin") if "omega" in key]

    assert "reward.objective: paper-b" in listed(factory("reward.omega=4"))[0]
    assert not listed(factory("reward.omega=5", "reward.objective=paper-b"))
    assert not any(
        map(listed, [factory(), load_scenario(factory()), load_scenario(save_scenario(factory(), tmp_path))])
    )
    assert load_scenario(factory(), ["reward.objective=paper-b"]).reward.omega == 4


@pytest.mark.parametrize("model", ["paper", "twin"])
@pytest.mark.parametrize("rule", ["random", "static", "greedy"])
def test_no_ledger_needs_no_validators(model, rule):
    scenario = factory(
        "servers=[{name: a, speed: 200 GHz}]", "ledger.consensus=none", "workload.rate=1/s", "duration=3 s"
    )
    assert has(episode_of(scenario, rule, model=model), "on_time").all()


def test_a_link_between_servers_is_unused_with_no_ledger():
    pair = "links.pairs=[{between: [edge-1, edge-2], rate: 1 Mbit/s, delay: 9 ms}]"
    keys = {"links.pairs.0.rate", "links.pairs.0.delay"}
    assert keys <= set(unused_keys(factory(pair, "ledger.consensus=none"), "twin"))
    assert not keys & set(unused_keys(factory(pair), "twin"))
