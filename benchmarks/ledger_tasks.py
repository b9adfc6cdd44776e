"""Separately signed results a second, against etcd's single puts. Each side at the best of its loads."""

from typing import Any

from benchmarks._etcd import etcd_cluster
from benchmarks._ledger import PROTOCOLS, ledger_cluster


def measure() -> dict[str, Any]:
    with etcd_cluster() as etcd:
        by_callers = {callers: etcd.puts_per_s(callers, seconds=3) for callers in (64, 256, 1024)}
    by_protocol = {name: max(_tasks_per_s(name, window) for window in (1000, 3000)) for name in PROTOCOLS}
    ours, baseline = max(by_protocol.values()), max(by_callers.values())
    figures = {"ours": ours, "baseline": baseline, "ratio": ours / baseline, "unit": "1/s"}
    return figures | by_protocol | {"etcd_by_callers": by_callers}


def _tasks_per_s(consensus: str, window: int) -> float:
    with ledger_cluster(consensus) as ledger:
        return ledger.tasks_per_s(window, seconds=4)
