from dataclasses import replace

import numpy as np
import pytest

from edgeledger.controller.cells import problem
from edgeledger.controller.cells.observation import count_unexecuted
from edgeledger.controller.cells.rollouts import Rollouts
from edgeledger.controller.cells.spaces import Stage, summarize_new_tasks
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.model.reward import slot_rewards
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import LATE
from tests.cells.playing import Fixed, episode_of, factory, has, play
from tests.twin.graphs import ONE_TASK, Placed, idle_system

ROUTER = "network={routers: [r], links: [{between: [s0, r], rate: 10 Mbit/s}, {between: [r, s1], rate: 10 Mbit/s}]}"


def one_task(servers, *overrides, **options):
    scenario = idle_system(*overrides, **options)
    episode = episode_of(scenario, Placed(scenario, servers), ONE_TASK)
    assert len(episode.tasks["task_id"]) == 1
    return episode


def assert_times(episode, **expected):
    for name, times_s in expected.items():
        np.testing.assert_allclose(episode.steps[name], times_s, atol=1e-6, err_msg=name)


def test_a_diamond_on_one_core_runs_its_steps_in_turn():
    episode = one_task([0, 0, 0, 0])
    assert_times(episode, ready_s=[1, 2, 2, 7], started_s=[1, 2, 4, 7], finished_s=[2, 4, 7, 8], final_s=[2, 4, 7, 8])
    assert episode.tasks["latency_s"] == pytest.approx([8])
    assert episode.tasks["cycles"] == [7e9]


@pytest.mark.parametrize("discipline", ["fifo", "shared", "edf", "priority"])
def test_a_diamond_on_many_cores_takes_its_critical_path(discipline):
    episode = one_task([0, 0, 0, 0], "servers.*.cores=4", f"servers.*.discipline={discipline}")
    assert_times(episode, started_s=[1, 2, 2, 5], finished_s=[2, 4, 5, 6])


def test_branches_share_a_shared_core():
    assert_times(one_task([0, 0, 0, 0], "servers.*.discipline=shared"), started_s=[1, 2, 2, 7], finished_s=[2, 6, 7, 8])


def test_an_output_travels_only_between_different_servers():
    assert_times(one_task([0, 0, 1, 0]), started_s=[1, 2, 2.2, 5.6], finished_s=[2, 4, 5.2, 6.6])


def test_outputs_queue_for_their_link_and_take_its_delay():
    episode = one_task([0, 1, 1, 1], "servers.*.cores=2", "links.pairs=[{between: [s0, s1], delay: 50 ms}]")
    assert_times(episode, started_s=[1, 2.25, 2.45, 5.45])


def test_outputs_are_stored_and_forwarded_in_a_network():
    assert_times(one_task([0, 0, 1, 0], ROUTER, "network.access={cell-1: s0}"), started_s=[1, 2, 2.4, 6.2])


@pytest.mark.parametrize("network", [(), (ROUTER, "network.access={cell-1: s0}")])
def test_outputs_cross_the_radio_to_and_from_a_cells_own_cpu(network):
    episode = one_task(
        [-1, 0, -1, -1],
        "cells={speed: 1 GHz, energy_coefficient: 1e-27}",
        "radio.power=2 W",
        "servers.*.power={idle: 0 W, busy: 0 W}",
        *network,
    )
    assert_times(episode, started_s=[0, 3, 1, 6], finished_s=[1, 5, 4, 7])
    assert episode.steps["local"].tolist() == [True, False, True, True]
    assert episode.tasks["energy_j"] == pytest.approx([5 + 2 * 2])  # A joule for each local Gcycle, and 2 s on the air.


def test_each_first_step_has_an_upload_and_each_last_step_a_result():
    steps = [
        {"name": name, "cycles": "1 Gcycle", "after": after}
        for name, after in {"a": [], "b": [], "c": ["a", "b"], "d": ["a"]}.items()
    ]
    episode = one_task(
        [0, 1, 0, 0], "workload.result_size=500 kbit", "servers.*.price_per_gcycle=3", graph={"steps": steps}
    )
    assert_times(episode, started_s=[1, 2, 3, 2], final_s=[2, 3, 4.5, 3.5])
    assert episode.tasks["price"] == pytest.approx([12])


def test_each_step_has_a_record_and_the_task_is_final_with_the_last():
    episode = one_task([0, 0, 1, 0], "ledger.consensus=pbft")
    assert episode.blocks["records"].sum() == 4
    assert (episode.steps["final_s"] > episode.steps["finished_s"]).all()
    assert episode.tasks["latency_s"] == pytest.approx([episode.steps["final_s"].max()])
    assert episode.tasks["block"] == [episode.steps["block"].max()]


def test_a_refused_step_rejects_its_task_and_the_steps_behind_it_never_run():
    episode = one_task([0, 0, 0, 0], "servers.*.buffer=1")
    assert has(episode, "rejected").all()
    assert_times(episode, finished_s=[2, 4, np.nan, np.nan])


def test_a_lost_step_is_redone_alone_on_its_parents_output():
    episode = one_task([0, 0, 1, 0], "faults=[{at: 4.5 s, kill: s1}]")
    assert_times(episode, started_s=[1, 2, 4.5, 7.5])
    assert episode.steps["attempts"].tolist() == [1, 1, 2, 1]


def test_the_cell_sends_the_output_of_a_parent_whose_server_is_dead():
    episode = one_task([1, 0, 1, 0], "faults=[{at: 4.5 s, kill: s1}]")
    assert_times(episode, started_s=[1, 2.2, 6.5, 9.5])  # Its 2 Mbit take 2 s on the radio.
    assert episode.steps["attempts"].tolist() == [1, 1, 2, 1]


def test_an_output_that_a_partition_drops_comes_from_the_cell():
    episode = one_task([0, 0, 1, 0], "faults=[{at: 1.9 s, for: 0.2 s, partition: [s1]}]")
    assert_times(episode, started_s=[1, 2, 2.2 + 0.75 + 2, 8.35])
    assert (episode.steps["attempts"] == 1).all()


def test_the_task_table_follows_each_step_and_a_rollout_from_it_ends_on_time():
    scenario = idle_system("slot=1 s", "duration=7 s", "cells.buffer=1", "workload.classes.0.rate=1/s")
    twin, policy, rollouts, stages = (
        CellsTwin(scenario, [ONE_TASK]),
        Placed(scenario, [0, 0, 1, 0]),
        Rollouts(scenario),
        {},
    )
    for slot in range(scenario.slots):
        seen = twin.observe()
        stages[slot], decision = seen.task_stage[0].tolist(), policy.decide(seen)
        rollouts.restore(seen)
        assert slot + rollouts.play(decision[:, None]).settled_s[0, 0] == pytest.approx(6.6)
        twin.step(decision)
    assert seen.task_step.tolist() == [[0, 1, 2, 3]]
    assert seen.task_bits.tolist() == [[1e6, 0, 0, 0]]
    assert stages[0] == [Stage.NEW] * 4
    assert stages[3] == [Stage.FINAL, Stage.AT_SERVER, Stage.AT_SERVER, Stage.WAITING]
    assert count_unexecuted(np.array([stages[3]])) == [3]


def random_scenario(seed):
    draw = np.random.default_rng(seed).choice
    graphs = [
        f"{{name: g{each}, rate: 1/s, size: 100 kbit, result_size: {draw(['null', '50 kbit'])}, priority: {each}, "
        f"graph: {{random: {{steps: {draw(12) + 1}, width: {draw(4) + 1}, "
        f"data_per_gcycle: {draw([0, 0.2, 1])} Mbit, seed: {seed}}}}}}}"
        for each in range(2)
    ]
    kinds = [
        "kill: edge-2",
        "kill: edge-3",
        "pause: edge-1",
        "partition: [edge-4]",
        "kill: cell-1",
        "pause: cell-2",
        "partition: [cell-2]",
    ]
    faults = [f"{{at: {draw(5) + 0.37} s, for: {draw(3) + 1} s, {draw(kinds)}}}" for _ in range(draw([0, 4]))]
    settings = (
        f"workload.classes=[{', '.join(graphs)}, {{name: plain, rate: 1/s, size: 100 kbit, cycles: 0.1 Gcycle}}]",
        f"servers.*.discipline={draw(['fifo', 'shared', 'edf', 'priority'])}",
        *(f"servers.*.cores={draw(3) + 1}", f"servers.*.buffer={draw([3, 100])}", "servers.*.speed=2 GHz"),
        *("cells={count: 2, speed: 1 GHz, server_choice: per_task}", f"faults=[{', '.join(faults)}]"),
        *(f"workload.arrivals={draw(['slot', 'continuous'])}", f"ledger.consensus={draw(['pbft', 'none'])}"),
        *("duration=6 s", "slot=0.5 s", "drain=300 s", "workload.burst=null", "reward.energy_cost=0.01"),
    )
    return load_scenario(str(draw(["factory", "continuum"])), settings)


class Scattered(Fixed):
    def __init__(self, scenario, seed):
        super().__init__(scenario)
        self.random, self.servers = np.random.default_rng(seed), len(scenario.servers)

    def decide(self, observation):
        placed = self.random.integers(-1, self.servers, (1, observation.new_tasks.sum()))
        return replace(super().decide(observation), task_server=placed)


@pytest.mark.parametrize("seed", range(40))
def test_rules_that_random_graphs_keep(seed):
    scenario = random_scenario(seed)

    def watch(seen, _):
        for name, summary in summarize_new_tasks(vars(seen), scenario.cells.count).items():
            np.testing.assert_allclose(getattr(seen, name), summary)

    policy = Scattered(scenario, seed) if seed % 4 else ["earliest-finish", "heft", "greedy"][seed % 3]
    [episode], _ = play(scenario, policy, [seed], watch=watch)
    tasks, steps = episode.tasks, episode.steps
    final = tasks["outcome"] <= LATE
    assert final.any()
    assert (np.isfinite(tasks["latency_s"]) == final).all()
    if not scenario.faults:
        assert not has(episode, "failed").any()
    for task in tasks["task_id"][tasks["class"] < 2]:
        own = {name: column[steps["task_id"] == task] for name, column in steps.items()}
        graph = scenario.workload.graphs[tasks["class"][task]]
        assert own["step"].tolist() == list(range(len(graph.names)))
        assert np.isfinite(own["final_s"]).all() == final[task] or scenario.faults
        if final[task]:
            assert own["final_s"].max() == pytest.approx(tasks["created_s"][task] + tasks["latency_s"][task])
        ran, first_try = np.isfinite(own["started_s"][graph.child]), own["attempts"][graph.parent] == 1
        moved = own["server"][graph.parent] != own["server"][graph.child]
        arrives_s = own["finished_s"][graph.parent] + moved * graph.bits / 50e6  # No link is faster.
        assert (own["ready_s"][graph.child] >= arrives_s - 1e-9)[ran & first_try].all()
        assert not (own["started_s"] < own["ready_s"]).any()
    expected = slot_rewards(scenario, tasks, episode.blocks, scenario.slots)
    assert episode.slots["reward"].sum() == pytest.approx(expected.sum())


@pytest.mark.parametrize("choice", ["per_task", "per_cell", "batch"])
@pytest.mark.parametrize("rule", sorted(set(problem.RULES) - {"static"}))
def test_every_rule_finishes_graphs(rule, choice):
    flow = "{name: flow, rate: 0.5/s, size: 100 kbit, graph: {random: {steps: 6, data_per_gcycle: 100 kbit}}}"
    scenario = factory(
        f"workload.classes=[{flow}]",
        f"cells={{speed: 2 GHz, server_choice: {choice}}}",
        "duration=4 s",
        "workload.burst=null",
        "drain=60 s",
    )
    episode = episode_of(scenario, rule)
    assert len(episode.steps["final_s"]) == 6 * len(episode.tasks["task_id"]) > 0
    assert np.isfinite(episode.steps["final_s"]).all()
