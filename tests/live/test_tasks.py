"""One fault-free run, looked at from every side."""

from collections import Counter
from urllib.request import urlopen

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from edgeledger.controller.cells.spaces import Decision
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.ledger.audit import audit_run
from edgeledger.node.work import digest, hash_chain, payload_of
from edgeledger.scenario.world import OUTCOMES, STAGES, draw_world, uplink_bps
from tests.live.runs import SEED, ended, factory, records_of, slow_enough

SCENARIO = factory("duration=6 s", "drain=30 s", "workload.burst=null", "workload.rate=5/s")
STAGE_ERROR_S = 0.003


class Restless:
    """Each cell to its own edge server, and other ledger settings every two slots."""

    def decide(self, observation):
        turn = int(observation.slot[0]) // 2
        seats = np.arange(6) != turn
        seats[5] = False
        return Decision(np.arange(5)[None], seats[None], np.array([turn % 2]), np.array([1 + turn % 2]))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, snapshots, samples = tmp_path_factory.mktemp("run"), [], Counter()

    def attempt(scenario, into):
        snapshots.clear()
        samples.clear()
        with start(scenario, "local") as testbed:
            result = run_live(scenario, testbed, SEED, Restless(), into, snapshots.append)
            for node in scenario.nodes:
                for family in text_string_to_metric_families(urlopen(testbed.metrics_url(node)).read().decode()):
                    for sample in family.samples:
                        samples[sample.name, *sample.labels.values()] += sample.value
        return result

    return slow_enough(SCENARIO, attempt, folder, most_lag_s=STAGE_ERROR_S / 3), folder, snapshots, samples


@pytest.fixture
def tasks(run):
    return run[0].episode.tasks


def test_the_tasks_are_those_of_the_seed(run):
    world, records = draw_world(SCENARIO, SEED), sorted(records_of(run[1]), key=lambda record: record.assignment)
    assert [record.assignment.bits for record in records] == world.bits.tolist()
    assert [record.assignment.cycles for record in records] == world.cycles.tolist()
    assert [record.cell for record in records] == [f"cell-{cell + 1}" for cell in world.cell]


def test_every_task_has_one_outcome_and_is_on_the_chain_once(run, tasks):
    result, folder, snapshots, _ = run
    assert ended(result, "on_time", "late").all()
    assert sum(snapshots[-1].outcomes.values()) == len(tasks["task_id"])
    assert sorted(record.assignment.task_id for record in records_of(folder)) == tasks["task_id"].tolist()


def test_all_eleven_replicas_hold_the_same_valid_chain(run):
    result, folder, *_ = run
    blocks = len(result.episode.blocks["height"])
    assert result.ledger == {"blocks": blocks, "replicas": 11, "agree": True, "missing": {}, "left_in": None}
    assert audit_run(folder).problems == []


def test_a_result_can_be_recomputed_from_its_payload_and_its_record(run):
    for record in records_of(run[1])[::10]:
        assignment = record.assignment
        payload = payload_of(SEED, assignment.task_id, assignment.part, assignment.bits)
        assert len(payload) == -(-assignment.bits // 8)
        assert digest(payload) == assignment.payload_digest
        assert digest(hash_chain(payload, assignment.rounds)) == record.result_digest


def test_cpu_time_is_linear_in_cycles(tasks):
    per_cycle, small = tasks["cpu_s"] / tasks["cycles"], tasks["cycles"] < 0.9e9
    assert np.median(per_cycle[small]) == pytest.approx(np.median(per_cycle[tasks["cycles"] > 1.5e9]), rel=0.25)
    assert np.median(tasks["cpu_s"]) > 1e-4


def test_uploads_and_executions_take_what_the_formulas_say(tasks):
    on_air_s, free_s, upload_s = tasks["bits"] / uplink_bps(SCENARIO)[tasks["cell"], tasks["server"]], Counter(), []
    for cell, sent_s, seconds in zip(tasks["cell"], tasks["created_s"] + tasks["dispatch_s"], on_air_s, strict=True):
        free_s[cell] = max(free_s[cell], sent_s) + seconds
        upload_s.append(free_s[cell] + SCENARIO.links.delay - sent_s)
    execute_s = tasks["cycles"] / np.array([server.speed for server in SCENARIO.servers])[tasks["server"]]
    for stage, expected in {"upload_s": np.array(upload_s), "execute_s": execute_s}.items():
        assert np.median(abs(tasks[stage] - expected) / np.maximum(0.05 * expected, STAGE_ERROR_S)) <= 1, stage


def test_stages_add_up_to_the_latency(tasks):
    assert sum(tasks[f"{stage}_s"] for stage in STAGES) == pytest.approx(tasks["latency_s"])
    assert min(tasks[f"{stage}_s"].min() for stage in STAGES) >= 0


def test_the_ledger_takes_the_settings_that_the_controller_asks_for(run):
    blocks = run[0].episode.blocks
    in_force = zip(blocks["validators"][:, :5].argmin(axis=1), blocks["interval_s"], blocks["block_bits"], strict=True)
    assert list(dict.fromkeys(in_force)) == [(4, 0.4, 4e6), (0, 0.4, 8e6), (1, 0.6, 12e6), (2, 0.4, 8e6)]
    assert (blocks["records"] <= (blocks["block_bits"] - 8e3) // 240e3).all()
    assert blocks["validators"][np.arange(len(blocks["height"])), blocks["proposer"]].all()
    assert (np.diff(blocks["proposed_s"]) >= blocks["interval_s"][1:] - 0.01).all()


def test_a_blocks_messages_are_counted_and_its_proposals_at_their_emulated_size(run):
    blocks = run[0].episode.blocks
    assert np.median(blocks["messages"]) == pytest.approx(2 * 4 * 3, abs=3)
    assert np.median(blocks["message_bytes"] / (blocks["block_bits"] / 8)) == pytest.approx(3, rel=0.01)


def test_the_slots_rewards_add_up_to_the_runs(run):
    result, _, snapshots, _ = run
    assert sum(snapshot.reward for snapshot in snapshots) == pytest.approx(result.episode.slots["reward"].sum())


def test_the_metrics_count_what_the_run_did(run, tasks):
    samples = run[3]
    assert samples["edgeledger_tasks_offered_total",] == len(tasks["task_id"])
    for index, outcome in enumerate(OUTCOMES):
        assert samples["edgeledger_tasks_total", outcome] == (tasks["outcome"] == index).sum()
    assert samples["edgeledger_task_latency_seconds_sum",] == pytest.approx(tasks["latency_s"].sum())
    assert samples["edgeledger_work_cpu_seconds_total",] == pytest.approx(tasks["cpu_s"].sum())
