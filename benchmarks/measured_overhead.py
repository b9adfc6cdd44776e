"""What the testbed adds to a measured task of `inference`: its latency less its function's CPU time, at the median.

Links cost nothing and there is no ledger, so all that is left is ours: signing, two messages and the hand-over.
The load is light, so few tasks queue. The baseline is the allowance of 3 ms.
"""

import numpy as np

from benchmarks._inference import alone, play

ALLOWED_MS = 3.0


def measure() -> dict:
    tasks = play(alone("duration=15 s", "workload.rate=6/s", "ledger.consensus=none")).episode.tasks
    added_ms = 1e3 * (tasks["latency_s"] - tasks["cpu_s"])
    ours = float(np.median(added_ms))
    return {
        "ours": ours,
        "baseline": ALLOWED_MS,
        "ratio": ALLOWED_MS / ours,
        "unit": "ms",
        "tasks": len(added_ms),
        "function_ms": float(np.median(tasks["cpu_s"]) * 1e3),
        "of_which_at_the_worker_ms": float(np.median(tasks["execute_s"] - tasks["cpu_s"]) * 1e3),
    }
