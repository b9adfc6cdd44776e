"""One run under `hotstuff`, with changes of settings, a killed validator, a cheat and an equivocator."""

from contextlib import closing

import numpy as np
import pytest

from edgeledger.controller.cells.spaces import Decision
from edgeledger.ledger.audit import audit_run, common_genesis
from edgeledger.ledger.proof import check_proof, prove
from edgeledger.ledger.store import SqliteStore
from tests.live.runs import chain_of, ended, light, play_faithfully

KILLED_S, BACK_S = 4.1, 7.1
SCENARIO = light(
    "duration=12 s",
    "ledger.consensus=hotstuff",
    "ledger.audit_share=0.5",
    "ledger.intervals=[0.2 s, 0.3 s]",
    "ledger.block_sizes=[1 Mbit, 2 Mbit]",
    f"""faults=[{{at: {KILLED_S} s, kill: edge-2, for: {BACK_S - KILLED_S} s}}, {{at: 0 s, cheat: cloud}},
                {{at: 9 s, byzantine: edge-3, behaviour: equivocate}}]""",
)


class Reseating:
    """From slot 2, edge-5 takes the seat of edge-1, and the interval and the size change. One cell uses the cloud."""

    def decide(self, observation):
        later = int(observation.slot[0] >= 2)
        seats = np.roll(np.arange(6) < 4, later)
        return Decision(np.array([[0, 2, 3, 4, 5]]), seats[None], np.array([later]), np.array([later]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def result(folder):
    return play_faithfully(SCENARIO, Reseating(), folder)


def test_every_task_is_final_on_one_chain_that_verifies(result, folder):
    assert ended(result, "on_time", "late").all()
    assert result.ledger["agree"] and result.ledger["replicas"] == 11
    assert audit_run(folder).problems == []
    assert common_genesis(folder).terms.protocol == "hotstuff"


def test_validators_interval_and_size_change_as_the_controller_asks(result, folder):
    in_force = [block.settings for block in chain_of(folder)]
    assert in_force[0] == (("edge-1", "edge-2", "edge-3", "edge-4"), 0.2, 1e6)
    assert (("edge-2", "edge-3", "edge-4", "edge-5"), 0.3, 2e6) in in_force


def test_blocks_go_on_without_a_killed_validator_whose_turn_is_then_skipped(result):
    blocks = result.episode.blocks
    meanwhile = (blocks["proposed_s"] > KILLED_S + 0.1) & (blocks["committed_s"] < BACK_S)
    assert meanwhile.sum() >= 3 and blocks["validators"][meanwhile, 1].all()
    assert (blocks["view"][meanwhile] > 0).sum() <= 1
    assert result.extras["counts"]["restarts"] == 1


def test_a_cheat_and_an_equivocator_are_convicted(result):
    assert result.extras["convicted"] == {"cloud": "cheating", "edge-3": "equivocation"}


def test_a_proof_leads_through_the_changes_to_a_late_task(result, folder):
    task_id, height = (int(result.episode.tasks[name][-1]) for name in ("task_id", "block"))
    with closing(SqliteStore(folder / "ledger" / "edge-2.sqlite")) as store:
        proved = check_proof(common_genesis(folder), prove(store, task_id))
    assert [(each.height, each.record.assignment.task_id) for each in proved] == [(height, task_id)]


def test_a_healthy_block_takes_five_messages_for_each_other_validator(result):
    blocks = result.episode.blocks
    healthy = blocks["committed_s"] < KILLED_S - 0.5
    assert np.median(blocks["messages"][healthy]) == pytest.approx(5 * 3, abs=1)
    assert (blocks["message_bytes"][healthy] > 3 * blocks["block_bits"][healthy] / 8).all()
