"""Short runs on real node processes."""

from contextlib import closing

import numpy as np

from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.replica import replay
from edgeledger.ledger.state import State
from edgeledger.ledger.store import SqliteStore
from edgeledger.scenario.load import load_scenario
from edgeledger.scenario.world import OUTCOMES

SEED = 3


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


def ended(result, *outcomes):
    return np.isin(result.episode.tasks["outcome"], [OUTCOMES.index(outcome) for outcome in outcomes])


def chain_of(folder, node="cell-1"):
    with closing(SqliteStore(folder / "ledger" / f"{node}.sqlite")) as store:
        return list(replay(store, State(Verifier(store.genesis))))


def records_of(folder):
    return [record for block in chain_of(folder) for record in block.records()]
