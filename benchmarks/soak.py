"""Half an hour of graphs, faults and an adversary: the nodes' memory at the end, against that after five minutes."""

import tempfile
from pathlib import Path
from statistics import median

import psutil

from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.ledger.audit import audit_run
from edgeledger.scenario.loading.load import load_scenario


def measure() -> dict:
    scenario, samples, last = load_scenario(Path(__file__).with_suffix(".yaml")), [], []

    def sample(snapshot) -> None:
        last[:] = [snapshot]
        if snapshot.slot % 60 == 55:
            nodes = psutil.Process().children(recursive=True)
            samples.append((sum(n.memory_info().rss for n in nodes) / 1e6, sum(n.num_fds() for n in nodes)))

    with tempfile.TemporaryDirectory() as folder:
        with start(scenario) as testbed:
            result = run_live(scenario, testbed, 0, "earliest-finish", Path(folder), sample)
        audit = audit_run(Path(folder))
    early, late = ([median(column) for column in zip(*part, strict=True)] for part in (samples[4:7], samples[-3:]))
    return {
        "ours": late[0],
        "baseline": early[0],
        "ratio": early[0] / late[0],
        "unit": "MB",
        "each_minute_mb": [round(megabytes) for megabytes, _ in samples],
        "file_handles": [early[1], late[1]],
        "offered": len(result.episode.tasks["task_id"]),
        "outcomes": last[0].outcomes,
        "records": audit.records,
        "verifies": audit.ok,
        **result.ledger,
        **result.extras["counts"],
    }
