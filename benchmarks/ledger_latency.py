"""One client's median time from signing an order to holding its task as final, against etcd's single put."""

from typing import Any

from benchmarks._etcd import etcd_cluster
from benchmarks._ledger import PROTOCOLS, median_latency_ms


def measure() -> dict[str, Any]:
    with etcd_cluster() as etcd:
        baseline = etcd.median_latency_s(3000) * 1e3
    by_protocol = {name: median_latency_ms(name, validators=4, seconds=4) for name in PROTOCOLS}
    ours = min(by_protocol.values())
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "ms"} | by_protocol
