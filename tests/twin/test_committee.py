"""The twin seats and orders validators as the ledger's rules do."""

import random
from dataclasses import replace

import numpy as np
import pytest

from edgeledger.experiment import load_scenario
from edgeledger.ledger.genesis import Caps, Genesis
from edgeledger.ledger.leaders import order_leaders
from edgeledger.ledger.rules import Standing, choose_committee, order_proposers, rule_of
from edgeledger.model.genesis import encode_genesis
from edgeledger.scenario.errors import BadInput
from edgeledger.twin.committee import proposer_at, review_seats
from edgeledger.twin.cpu_backend import CpuBackend
from edgeledger.twin.setup import setup_of
from edgeledger.twin.state import Sizes, empty_state, episode
from tests.scenario.playing import play

RULES = """
class Backwards:
    def committee(self, standing):
        return standing.candidates[-3:]

    def proposers(self, standing):
        first = -standing.height % len(standing.validators)
        return standing.validators[first:] + standing.validators[:first]

class Obedient(Backwards):
    def committee(self, standing):
        return standing.asked

    def proposers(self, standing):
        first = standing.height % len(standing.validators)
        return standing.validators[first:] + standing.validators[:first]

class Poorest(Backwards):
    def committee(self, standing):
        return sorted(standing.candidates, key=standing.balances.get)[:2]

class Cloudy(Backwards):
    def committee(self, standing):
        return ["cloud"]
"""


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "mine.py").write_text(RULES)
    return f"ledger.rule={tmp_path}/mine.py"


@pytest.mark.parametrize("rule", ["null", "reputation"])
def test_the_kernels_choose_as_the_ledger_does_whatever_the_reputations_and_convictions(rule):
    scenario, draw = load_scenario("factory", [f"ledger.rule={rule}"]), random.Random(0)
    keys = {node: node.encode().ljust(32) for node in scenario.nodes}
    genesis = Genesis(encode_genesis(scenario, keys, Caps(1, 1, 1), b""))
    setup, nodes = setup_of(scenario, CpuBackend(), faults=True), genesis.servers
    for _ in range(300):
        state = episode(empty_state(setup, 1, Sizes(1, 1, 1)), 0)
        validators, asked = (genesis.in_index_order(draw.sample(genesis.edges, k)) for k in (draw.randint(1, 5), 4))
        convicted = draw.sample(genesis.edges, draw.choice([0, 0, 1, 2]))
        reputation = {node: draw.choice([0.3, 0.5, 0.7, draw.randrange(10**6) / 10**6]) for node in nodes}
        for name, chosen in ("validators", validators), ("asked", asked), ("convicted", convicted):
            state.servers[name] = [node in chosen for node in nodes]
        state.servers["reputation"], state.chain.height = list(reputation.values()), draw.randrange(4)
        candidates = tuple(node for node in genesis.edges if node not in convicted)
        standing = Standing(genesis, int(state.chain.height) + 1, validators, candidates, asked, {}, reputation)

        review_seats(state, setup)
        wanted = choose_committee(rule_of(genesis, None), replace(standing, height=standing.height + 1))
        assert tuple(np.compress(state.servers["pending_validators"], nodes)) == wanted
        leaders = order_leaders(order_proposers(rule_of(genesis, None), standing), 0, {}, {}, convicted)
        assert tuple(nodes[proposer_at(state, setup, view)] for view in range(len(validators))) == leaders


@pytest.mark.parametrize("interval", ["0.4 s", "0.05 s"])
def test_a_users_rule_seats_any_number_and_orders_every_height(rules, interval):
    keys = "duration=8 s", f"ledger.intervals=[{interval}]", "ledger.padding=false", "workload.rate=3/s"
    blocks = play(load_scenario("factory", [*keys, f"{rules}:Backwards"]), "twin").blocks
    assert blocks["validators"][0].tolist() == [True] * 4 + [False] * 2
    assert blocks["validators"][1:].tolist() == [[False, False, True, True, True, False]] * (len(blocks["height"]) - 1)
    assert blocks["proposer"].tolist() == [3, *(2 + -blocks["height"][1:] % 3)]
    assert set(blocks["messages"][1:]) == {2 * 3 * 2}


def test_a_users_rule_sees_what_the_controller_asked_for(rules):
    slots = play(
        load_scenario("factory", ["duration=20 s", "ledger.intervals=[0.4 s]", f"{rules}:Obedient"]), "twin", "random"
    ).slots
    followed = (slots["applied_validators"] == slots["validators"]).all(axis=1)
    assert followed.mean() > 0.5 and len(np.unique(slots["applied_validators"], axis=0)) > 2


def test_a_users_rule_sees_the_balances_move(rules):
    blocks = play(
        load_scenario("mobile", ["duration=30 s", "servers.*.stake=0.001", f"{rules}:Poorest"]), "twin"
    ).blocks
    assert set(blocks["validators"][1:].sum(axis=1)) == {2}
    assert len(np.unique(blocks["validators"][1:], axis=0)) > 1


def test_a_rule_that_gives_a_wrong_answer_is_bad_input(rules):
    with pytest.raises(BadInput, match=r"ledger\.rule: Cloudy\.committee gave"):
        play(load_scenario("factory", ["duration=2 s", f"{rules}:Cloudy"]), "twin")
