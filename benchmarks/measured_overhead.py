"""What the testbed adds to a measured task of `inference`: its latency less its function's CPU time, at the median.

Links cost nothing and there is no ledger, so all that is left is ours: signing, two messages and the hand-over.
The load is light, so few tasks queue. The baseline is the allowance of 3 ms. A second run has the scenario's own link
delay, inside which the real transport hides, and gives what is added beyond that delay.
"""

import numpy as np

from benchmarks._inference import alone, play

ALLOWED_MS = 3.0
DELAY_S = 0.005
LIGHT = "duration=10 s", "workload.rate=8/s", "ledger.consensus=none"


def measure() -> dict:
    tasks, delayed = (play(alone(*LIGHT, f"links.delay={delay_s} s")).episode.tasks for delay_s in (0, DELAY_S))
    added_ms = 1e3 * (tasks["latency_s"] - tasks["cpu_s"])
    ours = float(np.median(added_ms))
    return {
        "ours": ours,
        "baseline": ALLOWED_MS,
        "ratio": ALLOWED_MS / ours,
        "unit": "ms",
        "beyond_5_ms_links": float(np.median(delayed["latency_s"] - delayed["cpu_s"] - 2 * DELAY_S) * 1e3),
        "tasks": len(added_ms),
        "function_ms": float(np.median(tasks["cpu_s"]) * 1e3),
        "of_which_at_the_worker_ms": float(np.median(tasks["execute_s"] - tasks["cpu_s"]) * 1e3),
    }
