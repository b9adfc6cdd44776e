"""Seeded storms of faults, and proof that they would notice a broken core."""

import pytest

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


@pytest.mark.parametrize(
    ("sabotage", "violation"),
    [(lower_the_quorum, "disagrees"), (ignore_locks, "disagrees"), (forget_votes, "voted twice")],
)
def test_it_catches_a_broken_core_and_names_the_seed(monkeypatch, sabotage, violation):
    sabotage(monkeypatch)
    with pytest.raises(Violation, match=violation) as caught:
        for seed in range(200):
            simulate(seed)
    assert f"--first {seed} " in caught.value.__notes__[0]
