"""Records a second with a signature on each, against etcd's single puts. Each side at the best of three loads."""

from typing import Any

from benchmarks._etcd import etcd_cluster
from benchmarks._ledger import ledger_cluster


def measure() -> dict[str, Any]:
    with etcd_cluster() as etcd:
        tried = {callers: etcd.puts_per_s(1, callers, seconds=3) for callers in (64, 256, 1024)}
    ours, baseline = max(map(_records_per_s, (1000, 2000, 4000))), max(tried.values())
    return {"ours": ours, "baseline": baseline, "ratio": ours / baseline, "unit": "records/s", "etcd_by_callers": tried}


def _records_per_s(window: int) -> float:
    with ledger_cluster() as ledger:
        return ledger.records_per_s(batch=1, window=window, seconds=3)
