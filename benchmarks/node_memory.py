"""The peak resident memory of the largest server or cell in a `factory` run, against an empty gRPC server's."""

from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks._bare_server import bare_servers
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario


def measure() -> dict:
    scenario = load_scenario("factory", ["duration=20 s"])
    samples = []
    with start(scenario) as testbed, TemporaryDirectory() as folder:
        supervisors = {
            node: process
            for process in psutil.Process().children(recursive=True)
            for node in scenario.nodes
            if testbed.address(node) in process.cmdline() and "edgeledger.node.supervisor" in process.cmdline()
        }
        nodes = {name: supervisor.children()[0] for name, supervisor in supervisors.items()}

        def sample(_snapshot) -> None:
            samples.append({name: _megabytes(process) for name, process in nodes.items()})

        run_live(scenario, testbed, 0, "greedy", Path(folder), sample)
        # Nearly all that a supervisor has resident is shared with the launcher, so only its own pages count.
        supervisor_mb = max(process.memory_full_info().uss for process in supervisors.values()) / 1e6
    peaks = {name: max(sampled[name] for sampled in samples) for name in nodes}
    controller_mb = peaks.pop("controller")
    with bare_servers(1) as (pid,):
        baseline = _megabytes(psutil.Process(pid))
    ours = max(peaks.values())
    details = {"supervisor_mb": supervisor_mb, "controller_mb": controller_mb}
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "MB", **details}


def _megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6
