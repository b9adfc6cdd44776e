"""Adversaries do the same harm on live nodes as in the twin, and leave the same evidence."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from edgeledger.experiment import run
from edgeledger.ledger.audit import audit_run
from tests.devices.plays import mobile
from tests.live.runs import SEED, light
from tests.live.test_forged import play, small

pytestmark = [pytest.mark.full, pytest.mark.alone]
EXAMPLE = Path(__file__).parents[2] / "examples" / "big_task_cheat.py"


class Watcher:
    """Sends each cell to a server of its own, or all to the same one, and keeps what it observes."""

    def __init__(self, servers, **more):
        self.decision, self.seen = {"server": servers, "interval": 0, "block_size": 0, **more}, []

    def __deepcopy__(self, memo):
        """Each episode plays a copy of its policy, and the test must see what that one saw."""
        return self

    def decide(self, observation):
        if observation.slot == 0:  # A live run is first predicted in the twin.
            self.seen.clear()
        self.seen.append(observation)
        return self.decision | {"validators": self.seen[0].validators}


def four_servers(faults, *overrides):
    servers = "servers=[{name: edge, speed: 20 GHz, count: 4}]"
    # A slow clock keeps a busy host from moving an order across the start of a fault, or a check into another slot.
    pace = "time_scale=2", "work_scale=0.0002", "duration=6 s", "workload.rate=5/s"
    return light(servers, "cells.count=3", "ledger.validators=4", f"faults={faults}", *pace, *overrides)


def both(scenario, folder, *arguments, **decision):
    """The live run and what its policy saw, and then the twin's."""
    live, twin = Watcher(*arguments, **decision), Watcher(*arguments, **decision)
    played = play(scenario, folder, live)
    return (
        played,
        live.seen,
        run(scenario, on="twin", policy=twin, seed=SEED, out=folder / "twin", report=False),
        twin.seen,
    )


def test_unchecked_adversaries_strike_the_same_tasks_and_a_liar_misleads_only_about_itself(tmp_path):
    faults = f"""[{{at: 1 s, cheat: edge-1, share: 0.5, for: 1 s, every: 2 s}},
                  {{at: 0 s, flaky: edge-2, share: 0.4, for: 3 s}},
                  {{at: 0 s, adversary: edge-3, code: "{EXAMPLE}:BigTaskCheat"}}]"""
    scenario = four_servers(faults, "workload.cycles={uniform: [0.2 Gcycle, 0.4 Gcycle]}")
    live, seen, twin, twin_seen = both(scenario, tmp_path, [0, 1, 2])
    columns = "task_id", "server", "outcome", "forged"
    assert live.tasks.select(columns).equals(twin.tasks.select(columns))
    assert set(live.tasks.filter("forged")["server"]) == {"edge-1", "edge-3"}
    assert live.summary["trust"] == twin.summary["trust"]

    last, twins = seen[-1], twin_seen[-1]
    assert last.unanswered[1] > 0 and last.speed_hz.tolist() == [20e9, 20e9, 40e9, 20e9]
    for name in ("unanswered", "checked", "mismatched", "convicted", "reputation", "speed_hz", "alive", "validators"):
        assert getattr(last, name).tolist() == getattr(twins, name).tolist(), name
    assert last.height <= len(live.blocks) and last.service_hz[2] <= 20e9 * 1.01


def test_a_decisions_checks_convict_a_cheat_despite_a_false_accuser_as_in_the_twin(tmp_path):
    scenario = four_servers("[{at: 0 s, accuse: edge-1, share: 0.5}, {at: 3 s, cheat: edge-2}]")
    live, seen, twin, twin_seen = both(scenario, tmp_path, [1, 1, 1], audit=[0, 1, 0, 0])
    assert live.summary["convicted"] == twin.summary["convicted"] == {"edge-2": "cheating"}
    ours, theirs = live.summary["trust"], twin.summary["trust"]
    assert (
        ours["forged_accepted"] == theirs["forged_accepted"] == 0 < min(ours["forged_redone"], theirs["forged_redone"])
    )
    assert ours["checks"] == pytest.approx(theirs["checks"], rel=0.3)
    assert ours["checking_share"] == pytest.approx(theirs["checking_share"], rel=0.3)
    caught_s = [result.summary["faults"][1]["convicted_after_s"] for result in (live, twin)]
    assert caught_s[0] == pytest.approx(caught_s[1], abs=1.5)
    assert (live.tasks.filter(pl.col("created_s") < 3)["outcome"] == "on_time").all()

    for result, observations in ((live, seen), (twin, twin_seen)):
        before, last = observations[3], observations[-1]
        assert before.reputation[1] > 0.8 and not before.mismatched.any(), "false accusations count for nothing"
        assert last.convicted.tolist() == [False, True, False, False] and not last.alive[1]
        assert np.flatnonzero(last.checked).tolist() == np.flatnonzero(last.mismatched).tolist() == [1]
        history = pl.read_csv(result.folder / "reputation.csv")["reputation_edge-2"]
        assert history[2] > 0.8 and history[-1] == 0


def test_a_colluder_who_is_the_only_checker_lets_every_forgery_pass_as_in_the_twin(tmp_path):
    faults = "faults=[{at: 0 s, collude: [edge-1, edge-2]}, {at: 0 s, cheat: edge-2, share: 0.5}]"
    live, _, twin, _ = both(small(2, faults, "ledger.audit_share=1", "duration=3 s"), tmp_path, [0, 1])
    assert live.tasks["forged"].to_list() == twin.tasks["forged"].to_list() and live.tasks["forged"].any()
    assert live.summary["trust"] == pytest.approx(twin.summary["trust"]) and not live.summary["trust"]["disputed"]


def test_forgeries_from_before_a_cells_restart_are_redone_once_the_cheat_is_convicted(tmp_path):
    class ChecksLate(Watcher):
        def decide(self, observation):
            return super().decide(observation) | {"audit": float(observation.slot >= 4)}

    faults = "faults=[{at: 0 s, cheat: edge-2}, {at: 2.8 s, kill: cell-2, for: 0.2 s}]"
    scenario = small(3, faults, "duration=7 s", "drain=8 s")  # The tasks that the cell loses use up the drain.
    result = run(scenario, policy=ChecksLate([1, 1]), seed=SEED, out=tmp_path / "run", report=False)
    assert result.summary["convicted"] == {"edge-2": "cheating"} and not result.tasks["forged"].any()
    early = result.tasks.filter(pl.col("created_s") < 2, pl.col("cell") == "cell-2")
    assert len(early) and set(early["outcome"]) <= {"on_time", "late"} and "edge-2" not in set(early["server"])
    assert audit_run(result.folder).problems == []


def test_a_convicts_share_of_a_split_task_is_redone_and_the_other_shares_stay(tmp_path):
    class Halves:
        def decide(self, observation):
            decision = {"shares": [[0.2, 0.4, 0.4, 0]] * 2, "powers_w": [[power_w / 2, power_w / 2, 0]] * 2}
            return decision | {"audit": float(observation.slot >= 2)}

    servers = "servers=[{name: edge, speed: 20 GHz, count: 3, position: [300 m, 300 m]}]"
    few = servers, "ledger.validators=3", "devices.verifiers=2", "devices.count=2", "cells.count=1", "duration=3 s"
    scenario = mobile(*few, "faults=[{at: 0 s, cheat: edge-1}]", "drain=60 s")
    power_w = scenario.radio.power
    result = play(scenario, tmp_path, Halves())
    assert result.summary["convicted"] == {"edge-1": "cheating"} and result.summary["trust"]["forged_redone"] >= 2
    assert set(result.tasks["parts"]) == {3} and set(result.tasks["outcome"]) <= {"on_time", "late"}
