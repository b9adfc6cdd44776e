"""A million batch-signed records: the last fifth's rate against the first's, validators' memory, and the audit."""

import time
from typing import Any, NamedTuple

import psutil

from benchmarks._ledger import VALIDATORS, ledger_cluster
from edgeledger.ledger.audit import audit_run

RECORDS = 1_000_000


class _Mark(NamedTuple):
    at_s: float
    records: int
    largest_rss_mb: float

    def rate_since(self, earlier: "_Mark") -> float:
        return (self.records - earlier.records) / (self.at_s - earlier.at_s)


def measure() -> dict[str, Any]:
    marks: list[_Mark] = []

    def finished(final: int) -> bool:
        if final > len(marks) * RECORDS / 5:
            rss_mb = max(psutil.Process(pid).memory_info().rss for pid in ledger.validator_pids) / 1e6
            marks.append(_Mark(time.perf_counter(), final, rss_mb))
        return final > RECORDS

    with ledger_cluster() as ledger:
        ledger.load(batch=128, window=64, finished=finished)
        start = time.perf_counter()
        audit = audit_run(ledger.folder / "ledger" / f"{VALIDATORS[0]}.sqlite")
        audit_s = time.perf_counter() - start
    if not audit.ok:
        raise RuntimeError(f"the chain does not verify: {audit.problems[0]}")
    first, last = marks[1].rate_since(marks[0]), marks[-1].rate_since(marks[-2])
    return {
        "ours": last,
        "baseline": first,
        "ratio": last / first,
        "unit": "records/s",
        "largest_rss_mb_by_fifth": [round(mark.largest_rss_mb) for mark in marks[1:]],
        "verified_records_per_s": audit.records / audit_s,
    }
