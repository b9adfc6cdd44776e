"""A task that its cell does itself is on the chain like any other."""

import pytest

from edgeledger.experiment import run
from edgeledger.ledger.audit import audit_run
from tests.live.runs import SEED, light, records_of

pytestmark = pytest.mark.full


class FirstCellLocal:
    def decide(self, observation):
        return {"server": [-1, 1], "validators": [True, True], "interval": 0, "block_size": 0}


def test_the_table_and_the_chain_both_name_the_cell_as_the_executor(tmp_path):
    few = "servers=[{name: edge, speed: 20 GHz, count: 2}]", "cells.count=2", "ledger.validators=2"
    scenario = light(*few, "cells.speed=5 GHz", "duration=2 s", "work_scale=0.0002", "ledger.audit_share=1")
    result = run(scenario, policy=FirstCellLocal(), seed=SEED, out=tmp_path / "run", report=False)
    executors = {(record.cell, record.server) for record in records_of(result.folder)}
    assert executors == {("cell-1", "cell-1"), ("cell-2", "edge-2")}
    assert set(result.tasks.select("cell", "server").rows()) == executors
    assert audit_run(result.folder).problems == []
