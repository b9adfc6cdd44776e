"""Reputation's arithmetic, as plain functions of whole numbers. Replicas call these, and the twin compiles them.

The evidence is one flat table of weights: a list for a replica, and an int64 array for the twin. For each server and
each kind of evidence it has a row, with an entry for each cell and then one for each server as a checker. Cells and
servers are numbered from 0, each in index order. docs/trust.md gives the reasons and the bound.
"""

from typing import NamedTuple, Protocol

PASSED, MISMATCHED, UNANSWERED = 0, 1, 2
KINDS = 3
NO_CHECKER = -1

MILLION = 1_000_000
"""Reputations and shares are in millionths."""
UNIT = 1000
"""The weight of one check or one unanswered order that is not yet forgotten at all."""
MAX_COUNT = 1000
"""The most that one tally of one report may count."""
REPORT_PERIOD_S = 1.0
"""The least time that an honest cell leaves between two reports."""
MAX_ENTRY = 100_000 * UNIT
MAX_FACTOR = 1000
"""The largest prior or weight. With `MAX_ENTRY`, it keeps every product within 64 bits for up to 90,000 cells."""


class ReputationTerms(NamedTuple):
    """Fixed by the genesis. One that gives none has these."""

    keep_ppm: int = 980_000
    """The share of all evidence that outlasts a block."""
    prior_good: int = 1
    prior_bad: int = 1
    """Every server counts as having passed and failed this many checks."""
    mismatch_weight: int = 10
    unanswered_weight: int = 2
    """How many passed checks one of these outweighs."""
    margin_ppm: int = 200_000
    """Under the rule `reputation`, a smaller difference moves no seat and no turn."""


class Numbers(Protocol):
    """A list or an array."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...


def table_size(cells: int, servers: int) -> int:
    return servers * KINDS * (cells + servers)


def row_start(cells: int, servers: int, server: int, kind: int) -> int:
    return (server * KINDS + kind) * (cells + servers)


def forget(table: Numbers, keep_ppm: int) -> None:
    """Once for each block, before its evidence is added."""
    for index in range(len(table)):
        table[index] = table[index] * keep_ppm // MILLION


def add_evidence(
    table: Numbers, cells: int, servers: int, cell: int, server: int, checker: int, kind: int, count: int
) -> None:
    """A cell's word about a server. Unanswered orders have `NO_CHECKER`."""
    row = row_start(cells, servers, server, kind)
    table[row + cell] = min(table[row + cell] + count * UNIT, MAX_ENTRY)
    if checker != NO_CHECKER:
        table[row + cells + checker] = min(table[row + cells + checker] + count * UNIT, MAX_ENTRY)


def all_but_largest(table: Numbers, start: int, length: int) -> int:
    """The sum of some entries without the largest, which no one entry can raise above the sum of the others."""
    total = largest = 0
    for index in range(start, start + length):
        total += table[index]
        largest = max(largest, table[index])
    return total - largest


def counted(table: Numbers, cells: int, servers: int, server: int, kind: int) -> int:
    """The weight of the evidence that does not rest on one cell's word or one checker's. An only cell is believed."""
    row = row_start(cells, servers, server, kind)
    by_cells = table[row] if cells == 1 else all_but_largest(table, row, cells)
    if kind == UNANSWERED:
        return by_cells
    return min(by_cells, all_but_largest(table, row + cells, servers))


def beta_mean(terms: ReputationTerms, passed: int, mismatched: int, unanswered: int) -> int:
    """In millionths, from weights of evidence."""
    good = terms.prior_good * UNIT + passed
    bad = terms.prior_bad * UNIT + terms.mismatch_weight * mismatched + terms.unanswered_weight * unanswered
    return good * MILLION // (good + bad)


def reputation_of(terms: ReputationTerms, table: Numbers, cells: int, servers: int, server: int) -> int:
    """In millionths, for a server that is not convicted. A convict's is zero."""
    return beta_mean(
        terms,
        counted(table, cells, servers, server, PASSED),
        counted(table, cells, servers, server, MISMATCHED),
        counted(table, cells, servers, server, UNANSWERED),
    )


# ---- The rule `reputation`


def seat_rank(reputation: int, seated: bool, margin_ppm: int) -> int:
    """The candidates of highest rank are seated, and ties go by index. The margin keeps seats from going to and fro."""
    return 2 * (reputation + margin_ppm) + 1 if seated else 2 * reputation


def turn_rank(reputation: int, best: int, margin_ppm: int, seat: int, seats: int, height: int) -> int:
    """Validators lead by rising rank: by how many whole margins they trail the `best` of them, and then in turn.

    `seat` is the validator's place among the validators, in index order, and `height` is the block to be led.
    """
    return (best - reputation) // margin_ppm * seats + (seat + seats - height % seats) % seats
