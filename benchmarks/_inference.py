"""One server and one cell that play `inference`, with links that cost nothing."""

import tempfile
from pathlib import Path

from edgeledger.deploy import testbed
from edgeledger.experiment.live.result import LiveResult
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario

_ALONE = (
    *("servers=[{name: edge, speed: 3 GHz, buffer: 100}]", "cells.count=1", "links.delay=0 s"),
    *("radio.rate=100 Gbit/s", "ledger.validators=1", "ledger.audit_share=0"),
)
SEED = 0


def alone(*overrides: str) -> Scenario:
    return load_scenario("inference", [*_ALONE, *overrides])


def play(scenario: Scenario) -> LiveResult:
    with testbed.start(scenario, "local") as nodes, tempfile.TemporaryDirectory() as folder:
        return run_live(scenario, nodes, SEED, "static", Path(folder))
