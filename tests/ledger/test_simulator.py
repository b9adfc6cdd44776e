"""Seeded storms of faults, and proof that they would notice a broken core."""

import pytest

from edgeledger.ledger.pool import Pool
from edgeledger.ledger.seats import ready_servers
from edgeledger.ledger.state import State
from edgeledger.ledger.terms import quorum
from tests.ledger.cluster import FakeDisk, Violation
from tests.ledger.simulator import Simulation, simulate


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_the_ledger_keeps_its_promises(first):
    assert all(simulate(seed)["blocks"] for seed in range(first, first + 50))


@pytest.mark.full
@pytest.mark.parametrize("first", range(200, 1000, 200))
def test_the_ledger_keeps_its_promises_on_more_seeds(first):
    assert all(simulate(seed)["blocks"] for seed in range(first, first + 200))


def test_a_seed_replays_exactly():
    one, other = Simulation(7), Simulation(7)
    assert one.run() == other.run()
    assert [block.hash for block in one.cluster.chain] == [block.hash for block in other.cluster.chain]


def lower_the_quorum(monkeypatch):
    for module in "tally", "blocks", "views":
        monkeypatch.setattr(f"edgeledger.ledger.{module}.quorum", lambda voters: max(1, quorum(voters) - 1))


def ignore_locks(monkeypatch):
    monkeypatch.setattr("edgeledger.ledger.views.highest_lock", lambda view_changes: None)


def forget_votes(monkeypatch):
    monkeypatch.setattr(FakeDisk, "promises", lambda disk, height: None)


def lift_the_caps(monkeypatch):
    """Replicas then take any order, and their timeouts still allow only for what the genesis says."""
    monkeypatch.setattr("edgeledger.ledger.statements.check_caps", lambda caps, bits, cycles: None)


def fill_oldest_first(monkeypatch):
    def offer_in_order_of_arrival(pool, take):
        all(map(take, pool.waiting.values()))

    monkeypatch.setattr(Pool, "offer_by_turns", offer_in_order_of_arrival)


def let_streaks_run(monkeypatch):
    monkeypatch.setattr("edgeledger.ledger.leaders.is_streak", lambda height, recent_leaders, voters: False)


def trust_ready_statements_for_other_changes(monkeypatch):
    for module in "agenda", "state":
        monkeypatch.setattr(
            f"edgeledger.ledger.{module}.ready_servers",
            lambda statements, height, _: ready_servers(statements, height, 0),
        )


def believe_every_cell(monkeypatch):
    monkeypatch.setattr("edgeledger.ledger.reputation.all_but_largest", lambda table, at, n: sum(table[at : at + n]))


def forget_report_numbers(monkeypatch):
    admit = State.admit
    monkeypatch.setattr(State, "admit", lambda state, each: {} if each.report else admit(state, each))


@pytest.mark.parametrize(
    ("sabotage", "violation"),
    [
        (lower_the_quorum, "disagrees"),
        (ignore_locks, "disagrees"),
        (forget_votes, "voted twice|which it had left"),
        (lift_the_caps, "no progress after healing|no block came"),
        (fill_oldest_first, "left the task out"),
        (let_streaks_run, "blocks in a row"),
        (trust_ready_statements_for_other_changes, "seated after it had died"),
        (believe_every_cell, "invented evidence"),
        (forget_report_numbers, "counted again"),
    ],
)
def test_it_catches_a_broken_core_and_names_the_seed(monkeypatch, protocol, sabotage, violation):
    sabotage(monkeypatch)
    with pytest.raises(Violation, match=violation) as caught:
        for seed in range(400):
            simulate(seed, protocol)
    assert f"--first {seed} " in caught.value.__notes__[0]
