"""From the episodes of a comparison to means, intervals and paired differences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from edgeledger.experiment.results.bootstrap import Estimate, Scores, estimate
from edgeledger.experiment.results.formatting import TextTable, interval, number, percent
from edgeledger.experiment.results.measures import MEASURES, OWN, Row, class_measure, classes_in, measure_called
from edgeledger.model.overview import OfferedLoad

Curve = dict[str, list[float]]

NOT_MEASURES = ("training_seed", "seed", "faithful", "folder", "notes")
_LOAD_COLUMNS = ("offered_per_s", "offered_load")
"""The fields of `OfferedLoad`, as the CSV files call them."""


@dataclass(frozen=True)
class PolicyEpisodes:
    """One policy's episodes at one point of a sweep, in order of training seed and then seed."""

    point: dict[str, str]
    policy: str
    rows: list[Row]
    curves: list[Curve]
    load: OfferedLoad
    _estimates: dict[str, Estimate] = field(default_factory=dict)

    @property
    def measures(self) -> list[str]:
        """A user's own may be missing from some episodes."""
        return [name for name in dict.fromkeys(chain(*self.rows)) if name not in NOT_MEASURES]

    @property
    def trainings(self) -> int:
        """How often it was trained, which for a rule is never."""
        return len({row.get("training_seed") for row in self.rows} - {None})

    @property
    def classes(self) -> list[str]:
        return classes_in(self.rows[0])

    @property
    def labels(self) -> list[str]:
        """What a table's row starts with: the point of a sweep and its load, and then the policy."""
        load = f"{number(self.load.tasks_per_s)}/s, {percent(self.load.share)}"
        return [*self.point.values(), load, self.policy] if self.point else [self.policy]

    def scores(self, measure: str) -> Scores:
        return np.array([row.get(measure) for row in self.rows], float).reshape(self.trainings or 1, -1)

    def estimate(self, measure: str) -> Estimate:
        if measure not in self._estimates:
            self._estimates[measure] = estimate(self.scores(measure))
        return self._estimates[measure]

    def minus(self, other: "PolicyEpisodes", measure: str) -> Estimate:
        return estimate(self.scores(measure), other.scores(measure))


class Statistics(NamedTuple):
    entries: list[PolicyEpisodes]

    @property
    def keys(self) -> list[str]:
        return list(self.entries[0].point)

    @property
    def shown(self) -> list[str]:
        """The measures in tables and charts. A cost that is always zero, such as an unstated price, is left out."""
        own = dict.fromkeys(name for entry in self.entries for name in entry.measures if name.startswith(OWN))
        built_in = [
            name
            for name, each in MEASURES.items()
            if each.shown
            and (not each.often_zero or any(row.get(name) for entry in self.entries for row in entry.rows))
        ]
        return [*built_in, *own]

    def pairs(self) -> Iterator[tuple[PolicyEpisodes, PolicyEpisodes, str]]:
        """Each policy with the first one at the same point; a lone policy with itself at the first point."""
        first = reference = self.entries[0]
        lone = all(entry.policy == first.policy for entry in self.entries)
        for entry in self.entries[1:]:
            if lone:
                yield entry, first, ", ".join(first.point.values())
            elif entry.policy == first.policy:
                reference = entry
            else:
                yield entry, reference, first.policy

    def episodes(self) -> pl.DataFrame:
        rows = [{**entry.point, "policy": entry.policy, **row} for entry in self.entries for row in entry.rows]
        loads = pl.DataFrame([entry.load for entry in self.entries for _ in entry.rows], _LOAD_COLUMNS, orient="row")
        return pl.DataFrame(rows, infer_schema_length=None).drop("notes").hstack(loads)

    def means(self) -> pl.DataFrame:
        rows = [
            (*entry.point.values(), entry.policy, measure, *entry.estimate(measure), *entry.load)
            for entry in self.entries
            for measure in entry.measures
        ]
        return self._frame(rows, "policy", "measure")

    def differences(self) -> pl.DataFrame:
        rows = [
            (*entry.point.values(), entry.policy, versus, measure, *entry.minus(reference, measure), *entry.load)
            for entry, reference, versus in self.pairs()
            for measure in entry.measures
            if not measure.startswith(OWN) or measure in reference.measures
        ]
        return self._frame(rows, "policy", "versus", "measure")

    def notes(self) -> list[str]:
        """What each policy says that a reader must know, once."""
        said = ((entry.policy, note) for entry in self.entries for row in entry.rows for note in row["notes"])
        return list(dict.fromkeys(note if note.startswith(f"{name} ") else f"{name}: {note}" for name, note in said))

    def tables(self) -> list[TextTable]:
        pairs = list(self.pairs())
        tables = []
        for by_class in (False, True):
            each = " for each class" if by_class else ""
            means = [(entry, entry.estimate) for entry in self.entries]
            tables.append(self._table(f"Means{each}, with 95% bootstrap intervals", means, by_class))
            if pairs:
                differences = [(entry, partial(entry.minus, other)) for entry, other, _ in pairs]
                tables.append(self._table(f"Paired differences from {pairs[0][2]}{each}", differences, by_class))
        return [table for table in tables if table.rows]

    def _table(
        self, title: str, rows: Sequence[tuple[PolicyEpisodes, Callable[[str], Estimate]]], by_class: bool
    ) -> TextTable:
        shown = [name for name in self.shown if not by_class or (name in MEASURES and MEASURES[name].by_class)]
        labels = [*self.keys, "Offered load", "Policy"] if self.keys else ["Policy"]
        cells = []
        for entry, estimate_of in rows:
            groups = [([each], [class_measure(each, name) for name in shown]) for each in entry.classes]
            for group, names in groups if by_class else [([], shown)]:
                cells.append([*entry.labels, *group, *(interval(in_unit(name, estimate_of(name))) for name in names)])
        labels += ["Class"] if by_class else []
        return TextTable(title, [*labels, *map(label_of, shown)], cells, len(labels))

    def _frame(self, rows: Sequence[tuple[object, ...]], *labels: str) -> pl.DataFrame:
        schema = [(name, pl.String) for name in (*self.keys, *labels)] + [
            (name, pl.Float64) for name in (*Estimate._fields, *_LOAD_COLUMNS)
        ]
        return pl.DataFrame(rows, schema, orient="row")


def label_of(measure: str) -> str:
    if measure.startswith(OWN):
        return measure.removeprefix(OWN)
    return MEASURES[measure].label + (" (%)" if MEASURES[measure].is_share else "")


def in_unit(measure: str, found: Estimate) -> Estimate:
    """In the unit of the measure's label: shares become percentages."""
    known = measure_called(measure)
    scale = 100 if known and known.is_share else 1
    return Estimate(*(None if value is None else value * scale for value in found))
