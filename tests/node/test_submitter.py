"""A busy cell submits several transactions at a time, and none misses a block for it."""

from types import SimpleNamespace

import pytest

from edgeledger.ledger.errors import Rejected
from edgeledger.node.submitter import GATHER_S, Submitter
from tests.node.bench import RunClock

DELAY_S = 0.005


def submitter_after_a_block(submit, clock, interval_s, crossing_s=0.0, slot_s=100.0):
    """The block was proposed at time 0."""
    genesis = SimpleNamespace(crossing_s=lambda bits: crossing_s)
    replica = SimpleNamespace(submit=submit, state=SimpleNamespace(genesis=genesis))
    submitter = Submitter(replica, clock, DELAY_S, slot_s, interval_s)
    settings, facts = SimpleNamespace(interval_s=interval_s), SimpleNamespace(charged_bits=1)
    submitter.on_block(SimpleNamespace(proposed_s=0.0, next_settings=settings, facts=facts))
    return submitter


def submissions(interval_s, ready_s, **options):
    """When each transaction is submitted."""
    clock, submitted_s = RunClock(), []

    def submit(*transactions):
        submitted_s.extend([clock.now()] * len(transactions))
        return True

    submitter = submitter_after_a_block(submit, clock, interval_s, **options)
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

    submitter = submitter_after_a_block(submit, clock, interval_s=1)
    clock.run(0.1)
    for transaction in b"a", b"b", b"void", b"c":
        submitter.submit(transaction)
    clock.run(1)
    assert taken == [b"a", b"b", b"c"]


@pytest.mark.parametrize("interval_s", [0, 0.02, 0.1, 0.4])
def test_whatever_could_reach_a_block_or_a_slots_report_still_does(interval_s):
    ready_s, looks_s = [step / 1000 for step in range(1000)], [interval_s, 2 * interval_s, 0.3, 0.6, 0.9]
    for at_s, submitted_s in zip(ready_s, submissions(interval_s, ready_s, slot_s=0.3), strict=True):
        assert not any(at_s + DELAY_S <= look_s < submitted_s + DELAY_S for look_s in looks_s)
        assert at_s < 2 * interval_s or submitted_s == at_s


@pytest.mark.parametrize(
    ("earlier_s", "crossing_s", "held"),
    [
        pytest.param([0.5], 0.0, True, id="proposed when due"),
        pytest.param([], 0.0, False, id="the proposer may have had no work"),
        pytest.param([0.5], 1.0, False, id="the proposer may not have had the last block"),
    ],
)
def test_past_a_blocks_due_time_transactions_wait_only_if_it_must_have_been_proposed(earlier_s, crossing_s, held):
    *_, submitted_s = submissions(1.0, [*earlier_s, 1.1, 1.101], crossing_s=crossing_s)
    assert submitted_s == pytest.approx(1.1 + GATHER_S if held else 1.101)
