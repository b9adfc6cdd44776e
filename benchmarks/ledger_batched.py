"""Records a second with a signature on each 128, against etcd's transactions of 128 puts."""

from typing import Any

from benchmarks._etcd import etcd_cluster
from benchmarks._ledger import ledger_cluster

BATCH = 128


def measure() -> dict[str, Any]:
    with etcd_cluster() as etcd:
        tried = {callers: etcd.puts_per_s(BATCH, callers, seconds=3) for callers in (4, 16, 64)}
    with ledger_cluster() as ledger:
        ours = ledger.records_per_s(BATCH, window=64, seconds=6)
    baseline = max(tried.values())
    return {"ours": ours, "baseline": baseline, "ratio": ours / baseline, "unit": "records/s", "etcd_by_callers": tried}
