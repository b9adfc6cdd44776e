"""Short runs on real node processes."""

import math
import shutil
from contextlib import closing

import numpy as np

from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.restart import replay
from edgeledger.ledger.state import State
from edgeledger.ledger.store import SqliteStore
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import OUTCOMES

SEED = 3
SLOWDOWNS = (1.0, 3.0, 9.0, 27.0)
"""How many times slower than the scenario's own clock each attempt at a faithful run is."""


def factory(*overrides):
    return load_scenario("factory", list(overrides))


def light(*overrides):
    """`factory` at a load that any policy carries, with small blocks and short timeouts."""
    easy = ["workload.rate=3/s", "workload.burst=null", "workload.deadline=8 s", "workload.cycles=0.3 Gcycle"]
    ledger = ["ledger.intervals=[0.2 s]", "ledger.block_sizes=[1 Mbit]", "ledger.record_size=2 kbit"]
    return factory(*easy, *ledger, "drain=30 s", *overrides)


def play(scenario, policy, folder, **options):
    with start(scenario, "local") as testbed:
        return run_live(scenario, testbed, SEED, policy, folder, **options)


def slow_enough(scenario, attempt, folder, most_lag_s=math.inf):
    """Call `attempt(scenario, folder)` on ever slower clocks, until the host keeps up. Returns that run's result.

    Every test that asserts on times gets its run here, so that a busy host makes it slower, and never fail or skip.
    `most_lag_s` is for a test that is stricter than the verdict: it bounds how late timers are on average.
    """
    first = None
    for slowdown in SLOWDOWNS:
        if first:
            # `work_scale: auto` would grow with the time, and keep the host just as busy.
            scales = {"time_scale": first.time_scale * slowdown, "work_scale": first.work_scale}
            scenario = scenario.model_copy(update=scales)
            for made in ("ledger", "logs"):
                shutil.rmtree(folder / made, ignore_errors=True)
        result = attempt(scenario, folder)
        if result.faithful and result.extras["host"]["mean_lag_s"] <= most_lag_s:
            return result
        first = first or result
    raise AssertionError(f"even {slowdown:g} times slower the host did not keep up: {result.extras['host']}")


def play_faithfully(scenario, policy, folder):
    return slow_enough(scenario, lambda slowed, into: play(slowed, policy, into), folder)


def ended(result, *outcomes):
    return np.isin(result.episode.tasks["outcome"], [OUTCOMES.index(outcome) for outcome in outcomes])


def chain_of(folder, node="cell-1"):
    with closing(SqliteStore(folder / "ledger" / f"{node}.sqlite")) as store:
        return list(replay(store, State(Verifier(store.genesis))))


def records_of(folder):
    return [record for block in chain_of(folder) for record in block.records()]
