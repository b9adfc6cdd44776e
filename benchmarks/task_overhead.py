"""The time that the testbed adds to each of `factory`'s tasks, beyond what the scenario prescribes.

Until a task is executed, the twin gives the prescribed time. From its block's proposal on, with one link rate and free
verification, that is a block's crossing and four delays. The baseline is the lateness of one bare timer.
"""

import asyncio
import time

import numpy as np
import uvloop

from benchmarks._tiny_tasks import play, twin_tasks
from edgeledger.scenario.loading.load import load_scenario

OVERRIDES = [
    "duration=30 s",
    "links.rates=[50 Mbit/s]",
    "ledger.intervals=[0.4 s]",
    "ledger.block_sizes=[12 Mbit]",
    "ledger.signature_cycles=0 cycle",
    "ledger.mac_cycles=0 cycle",
]


def measure() -> dict:
    scenario = load_scenario("factory", OVERRIDES)
    prescribed, result = twin_tasks(scenario, "static"), play(OVERRIDES, "static")
    live, blocks = result.episode.tasks, result.episode.blocks
    until_executed_s = (live["latency_s"] - live["finality_s"]) - (prescribed["latency_s"] - prescribed["finality_s"])
    since_proposal_s = live["created_s"] + live["latency_s"] - blocks["proposed_s"][live["block"] - 1]
    added_ms = 1e3 * (until_executed_s + since_proposal_s - (12 / 50 + 4 * scenario.links.delay))
    ours, baseline = float(np.nanmedian(added_ms)), uvloop.run(_timer_lateness_ms())
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / ours,
        "unit": "ms",
        "p99": float(np.nanpercentile(added_ms, 99)),
        "mean_by_the_nodes": result.extras["host"]["mean_added_s"] * 1e3,
        "faithful": result.faithful,
    }


async def _timer_lateness_ms() -> float:
    lateness_s = []
    for _ in range(100):
        due = time.monotonic() + 0.005
        await asyncio.sleep(0.005)
        lateness_s.append(abs(time.monotonic() - due))
    return float(np.median(lateness_s) * 1e3)
