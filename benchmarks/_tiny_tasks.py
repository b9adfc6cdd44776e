"""`factory`'s nodes with nothing emulated, so that all that is left to measure is the testbed itself."""

import tempfile
from pathlib import Path

from edgeledger.controller.problem import problem_of
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.experiment.running.simulate import simulate
from edgeledger.scenario.loading.load import load_scenario

UNSHAPED = [
    "time_scale=1",
    "workload.burst=null",
    "workload.size=1 kbit",
    "workload.cycles=1 kcycle",
    "radio.bandwidth=1000 GHz",
    "links.rates=[1000 Gbit/s]",
    "links.delay=0 s",
    "servers.*.buffer=100000",
    "cells.buffer=100000",
    "ledger.record_size=200 B",
    "ledger.block_sizes=[16 Mbit]",
    "ledger.padding=false",
    "ledger.signature_cycles=0 cycle",
    "ledger.mac_cycles=0 cycle",
]


def play(overrides: list[str], policy: str):
    scenario = load_scenario("factory", overrides)
    with tempfile.TemporaryDirectory() as folder, start(scenario) as testbed:
        return run_live(scenario, testbed, 0, policy, Path(folder))


def twin_tasks(scenario, rule: str, seed: int = 0):
    policy = problem_of(scenario).rule(rule, scenario, "twin", [seed])
    return simulate(scenario, "twin", policy, [seed])[0].tasks
