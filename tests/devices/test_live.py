"""`mobile` on real node processes."""

from contextlib import closing

import numpy as np
import pytest

from edgeledger.controller.devices import problem
from edgeledger.ledger.genesis import MICROTOKENS
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.restart import replay
from edgeledger.ledger.state import State
from edgeledger.ledger.store import SqliteStore
from tests.devices.plays import episode, mobile
from tests.live.runs import SEED, play_faithfully

pytestmark = pytest.mark.full

TOKENS_PER_CYCLE = 0.1 * 1e-27 * 4e9**2


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A briefly trained policy, which still splits some tasks among servers."""
    folder = tmp_path_factory.mktemp("mobile")
    scenario, file = mobile("duration=8 s", "drain=30 s", "learner.steps=2400"), folder / "maac.safetensors"
    problem.train("maac", scenario, "twin", {0: file}, "cpu", lambda *_: None)
    return (
        play_faithfully(scenario, file, folder),
        episode(scenario, "twin", problem.load(file, scenario), SEED),
        folder,
    )


def test_the_chains_balances_are_eq_23_over_the_recorded_work(run):
    live, _, folder = run
    tasks, blocks = live.episode.tasks, live.episode.blocks
    with closing(SqliteStore(folder / "ledger" / "cell-1.sqlite")) as store:
        chain = list(replay(store, state := State(Verifier(store.genesis))))

    stakes = {"edge-1": 10.0, "edge-2": 20.0, "edge-3": 30.0, "edge-4": 40.0}
    servers, recorded_bits = list(stakes), np.zeros(len(tasks["bits"]))
    for block, proposer in zip(chain, blocks["proposer"], strict=True):
        block_bits = 16e3
        for record in block.records():
            recorded_bits[record.assignment.task_id] += record.assignment.bits
            if record.server in stakes:
                stakes[record.server] += TOKENS_PER_CYCLE * record.assignment.cycles
                block_bits += 0.1 * record.assignment.bits
        for server in set(servers) - {servers[proposer]}:
            stakes[server] += TOKENS_PER_CYCLE * 500 * block_bits

    final = np.isfinite(tasks["latency_s"])
    assert final.mean() > 0.9 and live.ledger["agree"]
    assert recorded_bits[final] == pytest.approx(tasks["bits"][final], abs=8)
    # The ledger rounds each block's pay down to a microtoken.
    assert {server: state.balances[server] / MICROTOKENS for server in servers} == pytest.approx(stakes, abs=1e-3)
    assert tasks["tokens"].sum() == pytest.approx(sum(stakes.values()) - 100, abs=1e-3)


def test_the_twin_predicts_a_policy_that_was_trained_in_it(run):
    live, twin, _ = run
    for name in ("energy_j", "privacy", "latency_s"):
        assert np.nanmean(live.episode.tasks[name]) == pytest.approx(np.nanmean(twin.tasks[name]), rel=0.1), name
