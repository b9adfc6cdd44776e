from dataclasses import replace

import numpy as np
import pytest

from edgeledger.controller.cells import spaces
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from tests.cells.playing import Fixed, factory


@pytest.mark.parametrize("name", ["factory", "iiot"])
def test_every_flat_action_is_a_valid_decision_and_comes_back(name):
    scenario = load_scenario(name)
    sizes = spaces.action_sizes(scenario)
    actions = np.random.default_rng(0).integers(sizes, size=(200, len(sizes)))
    decision = spaces.check(spaces.unflatten_action(actions, scenario), scenario)
    np.testing.assert_array_equal(spaces.flatten_action(decision, scenario), actions)


def test_iiot_has_paper_bs_400_actions():
    assert np.prod(spaces.action_sizes(load_scenario("iiot"))) == 400


def test_too_many_validator_sets_are_refused_without_listing_them():
    with pytest.raises(BadInput, match=r"ledger\.validators"):
        spaces.action_sizes(factory("servers=[{name: edge, count: 60, speed: 1 GHz}]", "ledger.validators=30"))


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("server", [[0, 1, 2, 3, 6]], "from 0 to 5"),
        ("server", [[0, 1, 2, 3, -2]], "from 0 to 5"),
        ("server", [[0, 1, 2, 3, -1]], "give cells.speed"),
        ("server", [[0, 1, 2, 3, np.nan]], "from 0 to 5"),
        ("server", [[0, 1]], r"shape \[1, 5\]"),
        ("server", [["edge-1"]], "indices"),
        ("validators", [[1, 1, 1, 0, 0, 0]], "exactly 4"),
        ("validators", [[1, 1, 1, 0, 0, 1]], "edge servers"),
        ("validators", [[0, 1, 2, 3]], "mask"),
        ("interval", [0.4], "indices from 0 to 3"),
        ("block_size", None, "indices from 0 to 4"),
    ],
)
def test_a_wrong_decision_is_explained(field, value, complaint):
    with pytest.raises(ValueError, match=f"{field}.*{complaint}"):
        spaces.check(replace(Fixed(factory()).decision, **{field: value}), factory())


def test_a_batch_goes_to_one_server():
    with pytest.raises(ValueError, match="server_choice"):
        spaces.check(Fixed(factory()).decision, factory("cells.server_choice=batch"))
