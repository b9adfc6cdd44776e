"""One client's median time from signing a record to holding it as final, against etcd's single put."""

import statistics
import time
from itertools import pairwise
from typing import Any

from benchmarks._etcd import etcd_cluster
from benchmarks._ledger import ledger_cluster

RECORDS = 1000


def measure() -> dict[str, Any]:
    marks = []

    def finished(final: int) -> bool:
        marks.append(time.perf_counter())
        return final == RECORDS

    with etcd_cluster() as etcd:
        baseline = etcd.median_latency_s(RECORDS) * 1e3
    with ledger_cluster() as ledger:
        ledger.load(batch=1, window=1, finished=finished)
    latencies_ms = [(end - start) * 1e3 for start, end in pairwise(marks)]
    ours, p99 = statistics.median(latencies_ms), statistics.quantiles(latencies_ms, n=100)[-1]
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "ms", "p99_ms": p99}
