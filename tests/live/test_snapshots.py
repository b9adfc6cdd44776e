"""Real nodes save snapshots, and start from them after a kill."""

import sqlite3
from contextlib import closing

import pytest

from benchmarks._tiny_tasks import UNSHAPED
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.ledger.audit import audit_run
from tests.live.runs import SEED, ended, factory


@pytest.mark.full
def test_a_restarted_node_uses_its_snapshot_and_rebuilds_a_damaged_one(tmp_path):
    # Enough tiny tasks for a snapshot within the first three slots.
    load = ["duration=8 s", "workload.rate=12000/s", "cells.count=1", "ledger.intervals=[0.1 s]", "time_scale=2"]
    kills = "faults=[{at: 4.5 s, kill: edge-1, for: 2 s}, {at: 4.5 s, kill: edge-5, for: 2 s}]"
    scenario, damaged = factory(*UNSHAPED, *load, kills), []

    def damage(snapshot):
        if not snapshot.server_up[4] and not damaged:
            [file] = testbed.own_folder.glob("ledgers/edge-5/*.sqlite")
            with closing(sqlite3.connect(file)) as database, database:
                damaged.append(database.execute("UPDATE snapshot SET snapshot = SUBSTR(snapshot, 2)").rowcount)

    with start(scenario, "local") as testbed:
        result = run_live(scenario, testbed, SEED, "round-robin", tmp_path, damage)
    assert damaged == [1] and result.extras["counts"]["restarts"] == 2
    logs = {node: (tmp_path / "logs" / f"{node}.log").read_text() for node in ("edge-1", "edge-5")}
    assert "rebuilt from the chain" in logs["edge-5"] and "rebuilt" not in logs["edge-1"]
    assert ended(result, "on_time", "late").all()
    assert result.ledger["agree"] and audit_run(tmp_path).problems == []
