"""A rule seats the same validators in the twin as on live nodes."""

import numpy as np
import pytest

from edgeledger.ledger.audit import audit_run
from edgeledger.scenario.plugins import load_object
from tests.live.runs import SEED, light, play
from tests.scenario import playing

pytestmark = [pytest.mark.full, pytest.mark.alone]

RULE = """
class Richest:
    def committee(self, standing):
        return sorted(standing.candidates, key=standing.balances.get)[-3:]

    def proposers(self, standing):
        first = standing.height // 2 % len(standing.validators)
        return standing.validators[first:] + standing.validators[:first]
"""


def blocks_of(scenario, folder):
    """On live nodes, and in the twin."""
    twin = playing.play(scenario, "twin", "round-robin", SEED)
    return play(scenario, "round-robin", folder).episode.blocks, twin.blocks


def test_a_users_rule_gives_the_same_seats_and_proposers(tmp_path):
    (tmp_path / "mine.py").write_text(RULE)
    rule, stakes = f"{tmp_path}/mine.py:Richest", (f"servers.{server}.stake=50" for server in (0, 2, 4))
    live, twin = blocks_of(light("duration=8 s", f"ledger.rule={rule}", *stakes), tmp_path)
    for blocks in live, twin:
        assert np.flatnonzero(blocks["validators"][-1]).tolist() == [0, 2, 4]
    # A busy host may cost a leader its turn, or make a joiner miss the first block.
    heights = min(len(live["height"]), len(twin["height"]))
    alike = (live["validators"][:heights] == twin["validators"][:heights]).all(axis=1)
    comparable = alike & (live["view"][:heights].cumsum() == 0)
    assert alike[3:].all()
    assert (live["proposer"][:heights] == twin["proposer"][:heights])[comparable].all()
    assert audit_run(tmp_path, load_object(rule)()).problems == []


def test_a_flaky_validator_loses_its_seat_by_reputation(tmp_path):
    scenario = light("duration=12 s", "ledger.rule=reputation", "faults=[{at: 0 s, flaky: edge-2}]")
    for blocks in blocks_of(scenario, tmp_path):
        assert np.flatnonzero(blocks["validators"][0]).tolist() == [0, 1, 2, 3]
        assert np.flatnonzero(blocks["validators"][-1]).tolist() == [0, 2, 3, 4]
    assert audit_run(tmp_path).problems == []
