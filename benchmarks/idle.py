"""The share of one core that `factory`'s nodes use between runs, against as many empty gRPC servers."""

import time

import psutil

from benchmarks._bare_server import bare_servers
from edgeledger.deploy.testbed import start
from edgeledger.scenario.loading.load import load_scenario


def measure() -> dict:
    scenario = load_scenario("factory")
    with start(scenario):
        ours = _percent_of_a_core()
    with bare_servers(len(scenario.nodes)):
        baseline = _percent_of_a_core()
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "% of a core"}


def _percent_of_a_core(seconds: float = 15) -> float:
    def used_s() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))

    time.sleep(1)
    before = used_s()
    time.sleep(seconds)
    return 100 * (used_s() - before) / seconds
