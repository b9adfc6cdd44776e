"""The median time for a block of one task with 31 validators, and with 16: `hotstuff` against `pbft`.

All validators share this host, so the time follows the work that a block takes in all, and not its rounds of messages.
"""

from typing import Any

from benchmarks._ledger import median_latency_ms


def measure() -> dict[str, Any]:
    return {**_compare(31, seconds=8), "unit": "ms", "with_16": _compare(16, seconds=4)}


def _compare(validators: int, seconds: float) -> dict[str, float]:
    ours, baseline = (median_latency_ms(name, validators, seconds) for name in ("hotstuff", "pbft"))
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours}
