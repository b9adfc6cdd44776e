"""A forged result is a failure in a run's results, unless it was caught and redone."""

import numpy as np
import pytest

from edgeledger.experiment import run
from edgeledger.experiment.live.log import Log
from edgeledger.ledger.audit import audit_run
from edgeledger.ledger.statements import REPLACEMENT
from edgeledger.node.work import digest, hash_chain, made_up, payload_of
from edgeledger.proto import ledger_pb2
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.world import FAILED, ON_TIME
from tests.devices.plays import mobile
from tests.live.runs import SEED, light, records_of


def small(servers, *overrides):
    servers = f"servers=[{{name: edge, speed: 20 GHz, count: {servers}}}]"
    return light(servers, "cells.count=2", "ledger.validators=2", "duration=4 s", "work_scale=0.0002", *overrides)


class OwnServer:
    """Cell 1 to edge-1 and cell 2 to edge-2, which are also the validators."""

    def decide(self, observation):
        return {"server": [0, 1], "validators": np.arange(len(observation.alive)) < 2, "interval": 0, "block_size": 0}


def play(scenario, folder, policy=None):
    """Also checks `forged` against a recomputation of each task's last records."""
    result = run(scenario, policy=policy or OwnServer(), seed=SEED, out=folder / "run", report=False)
    assert audit_run(result.folder).problems == []
    latest = {(each.assignment.task_id, each.assignment.part % REPLACEMENT): each for each in records_of(result.folder)}
    wrong = {
        task_id
        for (task_id, part), (_, _, work, result_digest, _) in latest.items()
        if result_digest != digest(hash_chain(payload_of(SEED, task_id, part, work.bits), work.rounds))
    }
    assert set(result.tasks.filter("forged")["task_id"]) == wrong
    return result


def test_cells_see_a_forged_task_as_on_time_and_the_episode_has_it_as_failed():
    log = Log(small(2, "ledger.consensus=none", "workload.rate=20/s"), SEED, ledger_pb2.Genesis())

    def settle(slot, result):
        row = pb.TaskRow(task_id=0, outcome=ON_TIME, server=1, block=-1, stages_s=[0.01] * 5, results=[result])
        row.result_servers.append(1)
        log.note("cell-1", pb.Tick(slot=slot, tasks=[row]))
        return log.snapshot(slot, [True, True])[0], log.episode(4)

    seen, forged = settle(1, digest(made_up("edge-2")))
    assert seen.outcomes["on_time"] == 1 and seen.reward > 0
    assert (forged.tasks["forged"][0], forged.tasks["outcome"][0]) == (True, FAILED)
    seen_again, redone = settle(2, b"true")
    assert seen_again.reward == pytest.approx(0), "a redone task is not paid twice"
    assert (redone.tasks["forged"][0], redone.tasks["outcome"][0]) == (False, ON_TIME)
    assert redone.slots["reward"].sum() > forged.slots["reward"].sum() + seen.reward


@pytest.mark.parametrize("engine", ["paper", "twin"])
def test_the_models_forge_nothing(engine, tmp_path):
    result = run(mobile("duration=2 s"), on=engine, policy="random", out=tmp_path / "run", report=False)
    assert not result.tasks["forged"].any() and set(result.summary["trust"].values()) == {0}


@pytest.mark.full
@pytest.mark.alone
def test_unchecked_forgeries_fail_and_the_summary_says_so(tmp_path):
    result = play(small(2, "faults=[{at: 0 s, cheat: edge-2, for: 2 s}]"), tmp_path)
    forged, summary = result.tasks.filter("forged"), result.summary
    assert set(forged["outcome"]) == {"failed"} and set(forged["server"]) == {"edge-2"}
    assert forged["block"].null_count() == 0 and forged["latency_s"].count() == 0
    assert summary["trust"]["forged_accepted"] == summary["tasks"]["failed"] == len(forged)
    assert (summary["faults"][0]["recovery_s"], summary["faults"][0]["forged_accepted"]) == (None, len(forged))
    assert any("Forged results from edge-2" in note for note in summary["notes"])


@pytest.mark.full
@pytest.mark.alone
def test_with_too_few_servers_to_convict_every_checked_forgery_is_redone(tmp_path):
    summary = play(small(2, "faults=[{at: 0 s, cheat: edge-2}]", "ledger.audit_share=1"), tmp_path).summary
    trust = summary["trust"]
    assert not summary["convicted"] and summary["tasks"]["failed"] == trust["forged_accepted"] == 0
    assert trust["forged_redone"] == trust["disputed"] > 0
    assert trust["checking_share"] == pytest.approx(0.5, abs=0.2)


@pytest.mark.full
@pytest.mark.alone
def test_forgeries_of_the_last_slot_are_caught_in_the_drain(tmp_path):
    late = "faults=[{at: 2.9 s, cheat: edge-2}]", "ledger.audit_share=1", "ledger.intervals=[2 s]", "workload.rate=6/s"
    summary = play(small(4, *late), tmp_path).summary
    assert summary["convicted"] == {"edge-2": "cheating"} and summary["trust"]["forged_redone"] > 0
    assert summary["tasks"]["failed"] == 0


@pytest.mark.full
@pytest.mark.alone
def test_a_devices_forged_part_is_replaced_and_both_executions_cost_energy(tmp_path):
    servers = "servers=[{name: edge, speed: 4 GHz, count: 2, position: [300 m, 300 m]}]"
    few = servers, "ledger.validators=2", "devices.verifiers=1", "devices.count=2", "cells.count=1", "duration=3 s"
    cheat = "faults=[{at: 0 s, cheat: edge-1}]", "ledger.audit_share=1", "drain=60 s"
    result = play(mobile(*few, *cheat), tmp_path, "nearest")
    redone = result.tasks.filter(result.tasks["parts"] == 3)
    assert result.summary["trust"]["forged_redone"] == len(redone) > 0 and not result.tasks["forged"].any()
    assert (redone["energy_j"] > 1.5 * redone["tokens"] / 0.1).all()
