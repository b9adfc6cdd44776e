"""Reputation's arithmetic, and the bound that docs/trust.md states."""

import random

import numpy as np
import pytest

from edgeledger.ledger import reputation
from edgeledger.ledger.reputation import (
    MAX_COUNT,
    MILLION,
    MISMATCHED,
    NO_CHECKER,
    PASSED,
    UNANSWERED,
    UNIT,
    ReputationTerms,
    add_evidence,
    beta_mean,
    counted,
    forget,
    reputation_of,
    table_size,
)
from edgeledger.model.genesis import reputation_terms
from edgeledger.scenario.loading.load import load_scenario

KINDS = PASSED, MISMATCHED, UNANSWERED
DEFAULTS = ReputationTerms()


def table_of(blocks, cells, servers, terms=DEFAULTS, empty=lambda size: [0] * size):
    """Each block is a list of (cell, checker, kind, count) about server 0."""
    table = empty(table_size(cells, servers))
    for block in blocks:
        forget(table, terms.keep_ppm)
        for cell, checker, kind, count in block:
            add_evidence(table, cells, servers, cell, 0, checker, kind, count)
    return table


def some_tallies(draw, cells, checkers, kinds, most):
    tallies = []
    for _ in range(draw.randrange(6)):
        kind = draw.choice(kinds)
        checker = NO_CHECKER if kind == UNANSWERED else draw.choice(checkers)
        tallies.append((draw.choice(cells), checker, kind, draw.randint(1, most)))
    return tallies


def weight(blocks, kind, terms, witness=lambda cell, checker: True):
    """What the tallies of some witnesses come to, by the definition and with no rounding."""
    return sum(
        UNIT * count * (terms.keep_ppm / MILLION) ** age
        for age, block in enumerate(reversed(blocks))
        for cell, checker, its_kind, count in block
        if its_kind == kind and witness(cell, checker)
    )


@pytest.mark.parametrize("hostile", ["cell", "checker"])
def test_one_hostile_member_invents_nothing_and_hides_at_most_one_honest_members_share(hostile):
    for seed in range(300):
        draw = random.Random(seed)
        cells, servers = draw.randint(2, 6), draw.randint(3, 6)
        terms = ReputationTerms(draw.choice([MILLION, 980_000, 500_000]), *(draw.randint(1, 20) for _ in range(4)))
        all_cells, checkers = range(cells), range(1, servers)
        if hostile == "cell":
            honest_ones, hostile_ones = (all_cells[1:], checkers, KINDS), ([0], checkers, KINDS)
        else:
            honest_ones, hostile_ones = (all_cells, checkers[1:], KINDS), (all_cells, [1], KINDS[:2])
        honest = [some_tallies(draw, *honest_ones, 5) for _ in range(draw.randint(1, 20))]
        both = [block + some_tallies(draw, *hostile_ones, draw.choice([3, MAX_COUNT])) for block in honest]
        table, least, most = table_of(both, cells, servers, terms), {}, {}

        rounding = len(honest) * (cells + servers)
        for kind in KINDS:
            shares = [weight(honest, kind, terms, lambda cell, _, one=one: cell == one) for one in all_cells]
            shares += [weight(honest, kind, terms, lambda _, checker, one=one: checker == one) for one in checkers]
            most[kind] = weight(honest, kind, terms) + 1e-6
            least[kind] = max(most[kind] - max(shares) - rounding, 0)
            assert least[kind] <= counted(table, cells, servers, 0, kind) <= most[kind], seed
        lowest = beta_mean(terms, least[PASSED], most[MISMATCHED], most[UNANSWERED])
        highest = beta_mean(terms, most[PASSED], least[MISMATCHED], least[UNANSWERED])
        assert lowest <= reputation_of(terms, table, cells, servers, 0) <= highest + 1, seed


def test_an_only_cell_is_believed_and_of_two_the_lower_figure_counts():
    assert counted(table_of([[(0, NO_CHECKER, UNANSWERED, 7)]], 1, 3), 1, 3, 0, UNANSWERED) == 7 * UNIT
    tallies = [(0, NO_CHECKER, UNANSWERED, 7), (1, NO_CHECKER, UNANSWERED, 2)]
    assert counted(table_of([tallies], 2, 3), 2, 3, 0, UNANSWERED) == 2 * UNIT


def test_a_hostile_cell_and_a_hostile_checker_together_are_beyond_the_bound():
    accused = [(1, 1, MISMATCHED, 5), (0, 2, MISMATCHED, 5)]
    assert counted(table_of([accused], 4, 4), 4, 4, 0, MISMATCHED) == 5 * UNIT


@pytest.mark.parametrize(("kind", "blocks"), [(MISMATCHED, 5), (UNANSWERED, 18)])
def test_a_trusted_server_falls_below_a_half_when_three_cells_see_it_fail_whatever_a_fourth_says(kind, blocks):
    """Each honest cell saw one check pass in every block. Then, in every block, it sees one failure instead."""
    praise = (0, 1, PASSED, MAX_COUNT)
    good = [praise, *((cell, cell, PASSED, 1) for cell in (1, 2, 3))]
    bad = [praise, *((cell, NO_CHECKER if kind == UNANSWERED else cell, kind, 1) for cell in (1, 2, 3))]

    def after(failing):
        return reputation_of(DEFAULTS, table_of([good] * 100 + [bad] * failing, 4, 5), 4, 5, 0) / MILLION

    assert after(0) > 0.98
    assert next(failing for failing in range(100) if after(failing) < 0.5) == blocks


def test_all_is_forgotten_in_the_end():
    seen = [(cell, NO_CHECKER, UNANSWERED, 10) for cell in range(3)]
    assert reputation_of(DEFAULTS, table_of([seen], 3, 3), 3, 3, 0) == MILLION // 42
    assert not any(table_of([seen] + [[]] * 400, 3, 3))


def test_the_largest_figures_come_out_the_same_in_64_bits():
    terms = ReputationTerms(MILLION, *[reputation.MAX_FACTOR] * 4)
    flood = [[(cell, 1 + cell % 2, kind, MAX_COUNT) for cell in range(4) for kind in KINDS[:2]]] * 120
    exact, narrow = table_of(flood, 4, 3, terms), table_of(flood, 4, 3, terms, lambda size: np.zeros(size, np.int64))
    assert exact == narrow.tolist() and max(exact) == reputation.MAX_ENTRY
    assert reputation_of(terms, exact, 4, 3, 0) == reputation_of(terms, narrow, 4, 3, 0)
    assert (90_000 * reputation.MAX_ENTRY + reputation.MAX_FACTOR * UNIT) * MILLION < 2**63


def test_the_scenarios_keys_become_the_terms():
    assert reputation_terms(load_scenario("factory", [])) == DEFAULTS
    keys = "{forgetting: 0.1, prior_good: 2, prior_bad: 3, mismatch_weight: 4, unanswered_weight: 5, margin: 0.06}"
    assert reputation_terms(load_scenario("factory", [f"ledger.reputation={keys}"])) == (900_000, 2, 3, 4, 5, 60_000)
