"""A busy cell submits several transactions at a time, and none misses a block for it."""

from types import SimpleNamespace

import pytest

from edgeledger.ledger.errors import Rejected
from edgeledger.node.submitter import GATHER_S, Submitter
from tests.node.bench import RunClock

DELAY_S = 0.005


def block(interval_s):
    return SimpleNamespace(proposed_s=0.0, next_settings=SimpleNamespace(interval_s=interval_s))


def submissions(interval_s, ready_s):
    """When each transaction is submitted, after a block that was proposed at time 0."""
    clock, submitted_s = RunClock(), []
    replica = SimpleNamespace(
        submit=lambda *transactions: submitted_s.extend([clock.now()] * len(transactions)) or True
    )
    submitter = Submitter(replica, clock, DELAY_S)
    submitter.on_block(block(interval_s))
    for at_s in ready_s:
        clock.call_at(at_s, lambda: submitter.submit(b"transaction"))
    clock.run(10)
    return submitted_s


def test_transactions_go_together_while_the_next_block_is_far_off():
    assert submissions(1.0, [0.1, 0.101, 0.102, 0.5]) == pytest.approx([0.1, 0.1 + GATHER_S, 0.1 + GATHER_S, 0.5])


def test_a_refused_transaction_does_not_take_the_others_with_it():
    clock, taken = RunClock(), []

    def submit(*transactions):
        if b"void" in transactions:
            raise Rejected("executed by a cheat")
        taken.extend(transactions)
        return True

    submitter = Submitter(SimpleNamespace(submit=submit), clock, DELAY_S)
    submitter.on_block(block(interval_s=1))
    for transaction in b"a", b"b", b"void", b"c":
        submitter.submit(transaction)
    clock.run(1)
    assert taken == [b"a", b"b", b"c"]


@pytest.mark.parametrize("interval_s", [0, 0.02, 0.1, 0.4])
def test_whatever_could_reach_the_next_block_still_does(interval_s):
    ready_s = [step / 1000 for step in range(500)]
    for at_s, submitted_s in zip(ready_s, submissions(interval_s, ready_s), strict=True):
        assert submitted_s == at_s or submitted_s + DELAY_S < interval_s
