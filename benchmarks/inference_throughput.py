"""The inferences a second of one saturated server of one core, with its ledger on, against a bare loop.

The loop calls the same function under ONNX Runtime in this process, on the same texts, before the run and
again after it.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks._inference import SEED, alone, play
from edgeledger.deploy.bundle import Bundle
from edgeledger.node.payloads import Payloads
from edgeledger.scenario.builtin.inference import embed
from edgeledger.scenario.world import LATE, draw_world

_RUN_S, _LOAD = 10, 1.3


def measure() -> dict:
    function = alone().workload.function
    with tempfile.TemporaryDirectory() as name:
        Bundle.of(function).copy_to(folder := Path(name))
        payloads = Payloads.of(function, folder, SEED)

        def bare_s(bits: np.ndarray) -> float:
            """The seconds for each bit."""
            texts = [payloads.payload(task, 0, int(size)) for task, size in enumerate(bits)]
            embed(texts[0], folder=folder / "model")
            start = time.perf_counter()
            for text in texts:
                embed(text, folder=folder / "model")
            return (time.perf_counter() - start) / bits.sum()

        bits = draw_world(alone(), SEED).bits[:200]
        before_s = bare_s(bits)
        rate = _LOAD / (before_s * bits.mean())
        tasks = play(
            alone(f"duration={_RUN_S} s", f"workload.rate={rate:.0f}/s", "workload.deadline=10 s")
        ).episode.tasks
        after_s = bare_s(bits)
    finished_s = tasks["created_s"] + tasks["latency_s"] - tasks["finality_s"]
    # The queue has filled after two seconds.
    counted = (tasks["outcome"] <= LATE) & (finished_s > 2) & (finished_s <= _RUN_S)
    ours = int(counted.sum()) / (_RUN_S - 2)
    baseline = 2 / ((before_s + after_s) * tasks["bits"][counted].mean())
    return {
        "ours": ours,
        "baseline": float(baseline),
        "ratio": float(ours / baseline),
        "unit": "inferences/s",
        "worker_held_share": float(tasks["execute_s"][counted].sum() / (_RUN_S - 2)),
        "in_the_function_share": float(tasks["cpu_s"][counted].sum() / (_RUN_S - 2)),
        "baseline_after_over_before": float(before_s / after_s),
    }
