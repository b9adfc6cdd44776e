import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgeledger.controller.cells import paper
from edgeledger.controller.cells.spaces import action_sizes, unflatten_action
from edgeledger.model.reward import slot_rewards
from edgeledger.model.system import System, verification_cycles
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import World, score_unit, uplink_bps
from edgeledger.scenario.world.radio import gains
from tests.cells.playing import Fixed, episode_of, factory, has, mean_reward, play

WORKED = json.loads(Path(__file__).with_name("worked_examples.json").read_text())


def exactly(expected):
    return pytest.approx(expected, rel=WORKED["relative_tolerance"], abs=1e-15)


def scenario_of(inputs):
    given, action = inputs["p"], inputs["action"]
    scenario = load_scenario(
        "iiot",
        [
            "duration=2 s",
            f"servers.*.buffer={given['buffer_limit']}",
            f"ledger.record_size={given['tx_bits']} bit",
            f"ledger.timeout={given['timeout_s']} s",
            f"ledger.intervals=[{action['interval_s']} s]",
            f"ledger.block_sizes=[{action['block_bits']} bit]",
        ],
    )
    assert gains(scenario).tolist() == given["gain"]
    assert score_unit(scenario) == exactly(given["score_unit"])
    return scenario


def engine_of(scenario, inputs, monkeypatch):
    """The engine at the example's slot, with its tasks, links and queues."""
    cell, *sizes = (
        np.array([task[key] for task in inputs["tasks"]]) for key in ("cell", "bits", "cycles", "deadline_s")
    )
    world = World(0 * cell, cell, cell, 0 * cell, 0.0 * cell, *sizes, 0.0 * cell, np.array([inputs["link_bps"]] * 2))
    monkeypatch.setattr(paper, "draw_worlds", lambda *_: [world])
    engine, queues = paper.CellsPaper(scenario, [0]), inputs["queues_cycles"]
    engine._places = np.repeat(np.arange(len(queues)), [len(queue) for queue in queues])
    engine._cycles_until_done = np.concatenate([np.cumsum(queue) for queue in queues])
    engine._queue_cycles = np.array([[sum(queue) for queue in queues]], float)
    engine._look(np.zeros(1, int))
    return engine


@pytest.mark.parametrize("case", WORKED["paper_b"], ids=lambda case: case["name"])
def test_worked_example(case, monkeypatch):
    inputs, expected, action = case["inputs"], case["expected"], case["inputs"]["action"]
    scenario = scenario_of(inputs)
    engine, ledger = engine_of(scenario, inputs, monkeypatch), scenario.ledger
    decision = Fixed(scenario, action["server"], action["validators"]).decision

    (servers,), (tasks,), ((slot,),) = paper.Equations(scenario).evaluate(engine.observe(), decision[:, None])
    assert servers["speed_hz"] == exactly(expected["effective_hz"])
    assert slot["primary"] == expected["primary"]
    assert ledger.capacity(action["block_bits"]) == expected["eq12_delta"]
    eq8_cycles = verification_cycles(System.of(scenario).chain, expected["eq12_delta"], action["block_bits"], True)
    assert eq8_cycles / servers["speed_hz"][slot["primary"]] == exactly(expected["eq8_primary_s"])
    assert slot["verification_s"] == exactly(max(expected["eq8_primary_s"], expected["eq9_replica_s"]))
    assert slot["finality_s"] - action["interval_s"] - slot["verification_s"] == exactly(expected["eq10_delivery_s"])
    assert slot["finality_s"] == exactly(expected["eq6_finality_s"])
    assert servers["timed_out"].any() == expected["timed_out"]
    assert slot["mean_score"] == exactly(expected["eq16_mean_score"])
    assert slot["throughput_per_s"] == exactly(expected["eq17_effective_throughput_per_s"])
    assert slot["penalty"] == exactly(expected["eq20_penalty"])
    for task, given, wanted in zip(tasks, inputs["tasks"], expected["tasks"], strict=True):
        assert task["admitted"] == wanted["eq18_admitted"]
        if task["admitted"]:
            assert uplink_bps(scenario)[given["cell"], action["server"]] == exactly(wanted["eq2_rate_bps"])
            stages_s = [task[name] for name in ("upload_s", "queue_s", "execute_s", "latency_s")]
            assert stages_s == exactly(
                [wanted[f"{name}_s"] for name in ("eq3_upload", "eq4_queue", "eq5_exec", "eq1_total")]
            )

    assert engine.step(decision)[0] == exactly(expected["eq20_reward"])
    after, queues = engine.observe(), expected["queues_after_cycles"]
    assert after.queue_tasks[0].tolist() == [len(queue) for queue in queues]
    assert after.queue_cycles[0] == exactly([sum(queue) for queue in queues])
    assert after.head_cycles[0] == exactly([sum(queue[:1]) for queue in queues])
    assert (~has(engine.finish()[0], "on_time")).sum() == expected["missed_tasks"]


@pytest.mark.parametrize(("rule", "expected"), [("random", -45.0), ("static", 13.3), ("greedy", 36.0)])
def test_baselines_on_iiot_match_an_independent_model(rule, expected):
    assert mean_reward(load_scenario("iiot"), rule, range(10), "paper") == pytest.approx(expected, rel=0.07)


def test_greedy_is_the_best_of_all_actions():
    scenario = load_scenario("iiot", ["duration=10 s"])
    every = unflatten_action(np.array([list(np.ndindex(*action_sizes(scenario)))]), scenario)
    best = []

    def watch(seen, _decision):
        best.append(paper.Equations(scenario).evaluate(seen, every).slots["reward"].max())

    assert play(scenario, "greedy", model="paper", watch=watch)[1][0] == pytest.approx(best)


def test_without_a_ledger_every_admitted_task_counts_at_once():
    scenario = factory("ledger.consensus=none", "workload.rate=2/s", "workload.burst=null")
    episode = episode_of(scenario, Fixed(scenario), model="paper")
    assert not episode.tasks["finality_s"].any()
    assert len(episode.blocks["height"]) == 0
    assert episode.slots["throughput_per_s"].sum() == len(episode.tasks["cell"])


def test_each_task_goes_where_task_server_says():
    scenario = factory("cells.server_choice=per_task", "duration=1 s")
    engine = paper.CellsPaper(scenario, [0])
    task_server = np.arange(engine.observe().new_tasks.sum()) % 6
    engine.step(replace(Fixed(scenario).decision, task_server=task_server[None]))
    tasks = engine.finish()[0].tasks
    assert tasks["server"].tolist() == task_server.tolist()
    assert tasks["upload_s"] == exactly(tasks["bits"] / uplink_bps(scenario)[tasks["cell"], task_server])


def test_weights_and_costs_count_as_on_the_other_engines():
    scenario = factory(
        *("workload.classes=[{name: a, rate: 4/s, weight: 3}, {name: b, rate: 9/s}]", "servers.*.buffer=20"),
        *("servers.*.power={idle: 10 W, busy: 40 W}", "servers.*.price_per_gcycle=0.2"),
        *("reward.energy_cost=0.1", "reward.price_cost=0.5"),
    )
    episode = episode_of(scenario, Fixed(scenario), model="paper")
    tasks, executed = episode.tasks, ~has(episode, "rejected")
    assert set(tasks["class"]) == {0, 1} and 0.1 < executed.mean() < 0.9
    seconds = executed * tasks["cycles"] / np.take([server.speed for server in scenario.servers], tasks["server"])
    assert tasks["energy_j"] == exactly(0.1 * tasks["upload_s"] + 30 * seconds)
    assert tasks["price"] == exactly(executed * tasks["cycles"] * 0.2e-9)
    assert episode.slots["reward"].sum() == exactly(slot_rewards(scenario, tasks, episode.blocks, 20).sum())


def test_a_server_is_busy_for_as_long_as_its_tasks_take():
    scenario = factory("ledger.consensus=none", "workload.rate=1/s", "workload.burst=null")
    episode = episode_of(scenario, Fixed(scenario), model="paper")
    executed_s = np.bincount(episode.tasks["server"], episode.tasks["execute_s"], 6)
    assert episode.slots["busy_s"].sum(axis=0) == exactly(executed_s)
