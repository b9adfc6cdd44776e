"""Task graphs on live nodes, against times worked out by hand and against the twin."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from edgeledger.controller.cells.spaces import Decision, Stage
from edgeledger.controller.problem import problem_of
from edgeledger.deploy.testbed import start
from edgeledger.experiment.commands.ledger import app
from edgeledger.experiment.live.running import run_live
from edgeledger.experiment.results.tables import step_table, task_table, write_csv
from edgeledger.experiment.running.simulate import simulate
from edgeledger.ledger.audit import audit_run
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import LATE, ON_TIME
from tests.experiment.commands import EXAMPLES
from tests.live.runs import SEED, play, play_faithfully, slow_enough
from tests.node.graphs import one_task
from tests.scenario.networks import PUBLIC, needs_public_files, with_map

pytestmark = pytest.mark.full

LIGHT_WORK = "work_scale=0.0002"
LEDGER = "ledger.consensus=pbft", "ledger.validators=4"


class Steps:
    """Each new task's steps go to these CPUs."""

    def __init__(self, *servers):
        self.servers, self.observations = servers, {}

    def decide(self, observation):
        self.observations[int(observation.slot[0])] = observation[[0]]
        zero, placed = np.zeros(1, int), np.resize(self.servers, observation.new_tasks.sum())
        return Decision(zero[None], np.ones((1, 4), bool), zero, zero, placed[None])


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Plays `one_task` live and in the twin, on one testbed."""
    with start(one_task(), "local") as testbed:

        def play_both(servers, *overrides):
            scenario, policies = one_task(LIGHT_WORK, *overrides), [Steps(*servers), Steps(*servers)]

            def attempt(slowed, into):
                return run_live(slowed, testbed, SEED, policies[0], into)

            live = slow_enough(scenario, attempt, tmp_path_factory.mktemp("run")).episode
            (twin,) = simulate(scenario, "twin", policies[1], [SEED])
            for table in (task_table, step_table):
                assert table(live, scenario).schema == table(twin, scenario).schema
            assert live.tasks["outcome"].tolist() == twin.tasks["outcome"].tolist()
            for name in ("task_id", "step", "server", "local", "attempts"):
                assert live.steps[name].tolist() == twin.steps[name].tolist(), name
            return live, twin, *(policy.observations for policy in policies)

        yield play_both


def since_dispatch_s(episode, column):
    return episode.steps[column][:4] - episode.tasks["dispatch_s"][0]


@pytest.mark.parametrize(
    ("servers", "finished_s"),
    [
        ((0, 0, 0, 0), [0.12, 0.32, 0.62, 0.72]),
        ((0, 1, 2, 3), [0.12, 0.43, 0.53, 0.64]),
        ((-1, 0, 1, -1), [0.1, 0.41, 0.61, 0.72]),
    ],
    ids=["one server", "across servers", "own CPU"],
)
def test_a_diamond_takes_the_times_worked_out_by_hand(both, servers, finished_s):
    live, twin, *_ = both(servers)
    assert since_dispatch_s(twin, "finished_s") == pytest.approx(finished_s)
    assert since_dispatch_s(live, "finished_s") == pytest.approx(finished_s, abs=0.05)
    for name in ("latency_s", "energy_j"):
        assert live.tasks[name][0] == pytest.approx(twin.tasks[name][0], rel=0.1)


def test_a_policy_sees_the_same_steps(both):
    *_, live, twin = both((0, 1, 2, 3), "slot=0.3 s", "duration=0.6 s", "workload.rate=30/s")
    assert twin[1].task_stage[0, :4].tolist() == [Stage.FINAL, Stage.AT_SERVER, Stage.AT_SERVER, Stage.WAITING]
    for slot in (0, 1):
        for name in ("task_stage", "task_step", "task_server", "task_bits", "task_cycles"):
            assert getattr(live[slot], name)[0, :4].tolist() == getattr(twin[slot], name)[0, :4].tolist(), name
        assert live[slot].new_tasks.tolist() == twin[slot].new_tasks.tolist()


def test_after_a_kill_in_mid_graph_only_the_lost_step_is_redone(both):
    live, twin, *_ = both((0, 1, 2, 3), "faults=[{kill: edge-3, at: 0.35 s, for: 1 s}]")
    assert live.steps["attempts"][:4].tolist() == [1, 1, 2, 1] and live.tasks["outcome"][0] == ON_TIME
    assert live.tasks["latency_s"][0] == pytest.approx(twin.tasks["latency_s"][0], rel=0.1)


def test_steps_of_a_users_function_are_checked_live_and_recomputed_offline(tmp_path):
    function = f"{EXAMPLES / 'matrix_task.py'}:multiply"
    cheat = "ledger.audit_share=1", "faults=[{cheat: edge-2, at: 0 s}]"
    scenario = one_task(LIGHT_WORK, *LEDGER, *cheat, f"workload.function={function}")
    live = play(scenario, Steps(0, 1, 2, 3), tmp_path).episode
    assert live.tasks["outcome"][0] <= LATE and live.trust.forged_redone == 1
    assert [conviction[1:] for conviction in live.trust.convictions] == [(1, "cheating")]
    for name, table in (("tasks", task_table), ("steps", step_table)):
        write_csv(table(live, scenario), tmp_path / f"{name}.csv")
    assert not audit_run(tmp_path).problems
    words = ["recompute", str(tmp_path), "0", "--seed", str(SEED), "--function", function, "--json"]
    rows = json.loads(CliRunner().invoke(app, words).stdout)["recomputed"]
    assert [(row["step"], row["server"]) for row in rows if not row["matches"]] == [(1, "edge-2")]
    assert sorted(row["step"] for row in rows) == [0, 1, 1, 2, 3, 3]


def assert_within_a_tenth(scenario, policy, folder):
    live = play_faithfully(scenario, policy, folder).episode
    (twin,) = simulate(scenario, "twin", problem_of(scenario).rule(policy, scenario, "twin", [SEED]), [SEED])

    def figures(tasks):
        final_s = tasks["created_s"] + tasks["latency_s"]
        return np.nanmean(tasks["latency_s"]), np.sum(tasks["outcome"] <= LATE) / np.nanmax(final_s)

    assert np.sum(live.tasks["outcome"] <= LATE) >= 5
    assert figures(live.tasks) == pytest.approx(figures(twin.tasks), rel=0.1)


def test_continuum_has_the_twins_latency_and_throughput(tmp_path):
    assert_within_a_tenth(load_scenario("continuum", ["duration=5 s", LIGHT_WORK]), "earliest-finish", tmp_path)


@needs_public_files
def test_montage_on_abilene_has_the_twins_latency_and_throughput(tmp_path):
    graph = f"{{file: {PUBLIC / 'Montage_25.xml'}, reference_speed: 0.1 GHz, data_scale: 0.01}}"
    flow = f"workload.classes=[{{name: montage, rate: 0.75/s, size: 10 kbit, deadline: 10 s, graph: {graph}}}]"
    overrides = flow, "cells.count=2", "ledger.validators=4", "duration=5 s", "drain=20 s", LIGHT_WORK
    scenario = with_map(PUBLIC / "Abilene.graphml", *overrides, at=(0, 3, 6, 9), keys="default_rate: 100 Mbit/s")
    assert_within_a_tenth(scenario, "earliest-finish", tmp_path)
