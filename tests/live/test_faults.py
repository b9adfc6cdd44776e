"""Faults on real processes. Whatever happens, each task has one outcome and at most one standing record."""

import random
import time
from collections import Counter
from contextlib import suppress

import numpy as np
import psutil
import pytest

from edgeledger.controller.cells.spaces import Decision
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.ledger.audit import audit_run
from edgeledger.node.work import digest, hash_chain, payload_of
from tests.live.runs import SEED, chain_of, ended, light, play, play_faithfully, records_of

pytestmark = pytest.mark.full


class Stubborn:
    """Each cell to its own edge server and the first four seated, dead or alive."""

    def decide(self, observation):
        return Decision(np.arange(5)[None], np.arange(6)[None] < 4, np.array([0]), np.array([0]))


def suffer(folder, faults, *overrides, policy=None):
    result = play_faithfully(light("duration=8 s", f"faults={faults}", *overrides), policy or Stubborn(), folder)
    assert result.ledger["agree"] and result.ledger["replicas"] == 11
    assert audit_run(folder).problems == []
    return result


def assert_all_recorded_once(result, folder):
    assert ended(result, "on_time", "late").all()
    recorded = sorted(record.assignment.task_id for record in records_of(folder))
    assert recorded == result.episode.tasks["task_id"].tolist()


def test_a_dead_servers_tasks_go_elsewhere_and_blocks_go_on(tmp_path):
    result = suffer(tmp_path, "[{at: 2.15 s, kill: edge-1, for: 3 s}]", "workload.rate=8/s")
    assert_all_recorded_once(result, tmp_path)
    tasks = result.episode.tasks
    assert not (tasks["server"][np.isin(tasks["created_s"], (3, 4))] == 0).any()
    assert result.extras["counts"]["restarts"] == 1
    assert result.episode.blocks["view"].max() > 0
    assert ((result.episode.blocks["committed_s"] > 2.5) & (result.episode.blocks["committed_s"] < 5.15)).any()


def test_paused_partitioned_and_lossy_servers_lose_no_task(tmp_path):
    faults = """[{at: 0.5 s, pause: edge-2, for: 3 s}, {at: 4 s, partition: [edge-3], for: 3 s},
                 {at: 0 s, lose: [cell-5, edge-5], share: 0.3}]"""
    result = suffer(tmp_path, faults)
    assert_all_recorded_once(result, tmp_path)
    assert result.extras["counts"]["retries"] > 0


def test_half_the_validators_cannot_commit_until_the_partition_heals(tmp_path):
    result = suffer(tmp_path, "[{at: 2 s, partition: [edge-1, edge-2], for: 4 s}]")
    assert_all_recorded_once(result, tmp_path)
    proposed_s, committed_s = (result.episode.blocks[name] for name in ("proposed_s", "committed_s"))
    assert not ((proposed_s > 2) & (committed_s < 6)).any()
    (fault,) = result.extras["faults"]
    assert fault["longest_block_gap_s"] > 3


def test_cells_go_on_without_the_controller_and_slowdowns_show(tmp_path):
    faults = """[{at: 1.5 s, kill: controller, for: 2 s}, {at: 0 s, slow: edge-4, factor: 0.1},
                 {at: 0 s, slow_link: [cell-2, edge-2], factor: 0.5}]"""
    result = suffer(tmp_path, faults, "workload.size=300 kbit")
    assert_all_recorded_once(result, tmp_path)
    tasks = result.episode.tasks
    assert (tasks["server"] == tasks["cell"]).all() and result.extras["counts"]["late_decisions"] > 0
    assert tasks["execute_s"][tasks["server"] == 3].min() >= 0.099
    assert tasks["upload_s"][tasks["cell"] == 1].min() >= 2 * 300e3 / 6.66e6


def test_a_cheat_is_convicted_even_after_false_alarms_and_its_results_are_redone(tmp_path):
    result = suffer(
        tmp_path, "[{at: 0 s, accuse: edge-1, for: 2 s}, {at: 2 s, cheat: edge-2}]", "ledger.audit_share=0.5"
    )
    assert result.extras["convicted"] == {"edge-2": "cheating"}
    assert ended(result, "on_time", "late").all()
    tasks = result.episode.tasks
    assert not (tasks["server"][tasks["created_s"] >= 2] == 1).any()
    assert "edge-2" not in chain_of(tmp_path)[-1].next_settings.validators
    records = records_of(tmp_path)
    assert any(record.server == "edge-2" for record in records)
    for record in {record.assignment.task_id: record for record in records}.values():
        task = record.assignment
        assert record.result_digest == digest(hash_chain(payload_of(SEED, task.task_id, 0, task.bits), task.rounds))


def test_a_false_accuser_convicts_no_one_and_an_equivocator_convicts_itself(tmp_path):
    faults = "[{at: 0 s, accuse: edge-1}, {at: 1 s, byzantine: edge-3, behaviour: equivocate}]"
    result = suffer(tmp_path, faults, "ledger.audit_share=0.5")
    assert_all_recorded_once(result, tmp_path)
    assert result.extras["convicted"] == {"edge-3": "equivocation"}
    assert result.extras["counts"]["checks"] > 0


def test_fifty_kills_lose_no_final_record(tmp_path):
    scenario, chance, victims = light("duration=400 s", "slot=0.25 s", "workload.rate=6/s"), random.Random(0), []

    def validators():
        nodes = [p for p in psutil.Process().children(recursive=True) if p.cmdline()[1:3] == ["-m", "edgeledger.node"]]
        return [p for p in nodes if p.cmdline()[4].endswith(("edge-1", "edge-2", "edge-3", "edge-4"))]

    def strike(snapshot):
        """One at a time: the next kill waits until the last victim is back and the chain has moved."""
        if all(snapshot.server_up) and (not victims or snapshot.height > victims[-1]):
            if len(victims) == 50:
                raise KeyboardInterrupt
            with suppress(psutil.NoSuchProcess):  # The last victim may be just leaving.
                if len(running := validators()) == 4 and all(p.num_threads() > 8 for p in running):
                    time.sleep(chance.uniform(0, 0.25))
                    chance.choice(running).kill()
                    victims.append(snapshot.height + 1)

    with start(scenario, "local") as testbed:
        result = run_live(scenario, testbed, SEED, Stubborn(), tmp_path, strike)
    assert len(victims) == 50
    assert result.ledger["agree"] and result.ledger["replicas"] == 11
    assert audit_run(tmp_path).problems == []
    tasks, final = result.episode.tasks, ended(result, "on_time", "late")
    assert final.mean() > 0.9
    for node in scenario.nodes[:4]:
        records = [(r.assignment.task_id, block.height) for block in chain_of(tmp_path, node) for r in block.records()]
        assert set(zip(tasks["task_id"][final], tasks["block"][final], strict=True)) <= set(records)
        assert max(Counter(task for task, _ in records).values()) == 1


def test_without_a_ledger_a_task_is_final_when_its_result_is_back(tmp_path):
    result = play(light("duration=2 s", "ledger.consensus=none"), "random", tmp_path)
    assert ended(result, "on_time", "late").all() and (result.episode.tasks["block"] == -1).all()
    assert result.ledger["blocks"] == 0 and not (tmp_path / "ledger").exists()


def test_under_stake_the_richest_validator_proposes_most(tmp_path):
    scenario = light("duration=5 s", "slot=0.25 s", "ledger.consensus=pos", "servers.edge-2.stake=100")
    result = play_faithfully(scenario, Stubborn(), tmp_path)
    assert_all_recorded_once(result, tmp_path)
    assert np.bincount(result.episode.blocks["proposer"]).argmax() == 1


@pytest.mark.alone
def test_at_ten_times_capacity_queues_stay_bounded_and_the_surplus_is_rejected(tmp_path):
    tight = ["workload.size=10 kbit", "workload.cycles=10 Gcycle", "servers.*.buffer=4", "cells.buffer=20"]
    scenario, snapshots = light("duration=5 s", "workload.rate=23/s", "time_scale=1", *tight), []
    result = play(scenario, Stubborn(), tmp_path, watch=snapshots.append)
    assert max(max(snapshot.queue_tasks) for snapshot in snapshots) <= 4
    assert ended(result, "on_time", "late", "rejected").all()
    assert ended(result, "on_time", "late").sum() >= 5 * 11.5 and ended(result, "rejected").mean() > 0.8


def test_work_that_the_host_cannot_do_in_time_is_not_faithful(tmp_path):
    result = play(light("duration=2 s", "work_scale=1", "time_scale=1"), "random", tmp_path)
    assert not result.faithful and "--set" in result.advice
