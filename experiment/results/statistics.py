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
_MAIN_MEASURES = ("reward_per_slot", "on_time_share", "latency_mean_s")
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

    def labels(self, with_load: bool) -> list[str]:
        """What a table's row starts with: the point of a sweep and its load, and then the policy."""
        load = f"{number(self.load.tasks_per_s)}/s, {percent(self.load.share)}"
        return [*self.point.values(), load, self.policy] if with_load else [*self.point.values(), self.policy]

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
        said = (f"{entry.policy} {note}" for entry in self.entries for row in entry.rows for note in row["notes"])
        return list(dict.fromkeys(said))

    def tables(self) -> list[TextTable]:
        by_class = [name for name in self.shown if name in MEASURES and MEASURES[name].by_class]
        return [*self._tables(self.shown, bool(self.keys)), *self._tables(by_class, bool(self.keys), by_class=True)]

    def brief_tables(self) -> list[TextTable]:
        """For a small screen: the main measures and the user's own, and the offered load only if it varies."""
        measures = [name for name in self.shown if name in _MAIN_MEASURES or name.startswith(OWN)]
        return self._tables(measures, any(entry.load != self.entries[0].load for entry in self.entries))

    def _tables(self, measures: list[str], with_load: bool, by_class: bool = False) -> list[TextTable]:
        """The means, and then the differences."""
        each = " for each class" if by_class else ""
        table = partial(self._table, measures=measures, with_load=with_load, by_class=by_class)
        means = [(entry, entry.estimate) for entry in self.entries]
        tables = [table(f"Means{each}, with 95% bootstrap intervals", means)]
        if pairs := list(self.pairs()):
            differences = [(entry, partial(entry.minus, other)) for entry, other, _ in pairs]
            tables.append(table(f"Paired differences from {pairs[0][2]}{each}", differences))
        return [found for found in tables if found.rows]

    def _table(
        self,
        title: str,
        rows: Sequence[tuple[PolicyEpisodes, Callable[[str], Estimate]]],
        measures: list[str],
        with_load: bool,
        by_class: bool,
    ) -> TextTable:
        labels = [*self.keys, "Offered load", "Policy"] if with_load else [*self.keys, "Policy"]
        cells = []
        for entry, estimate_of in rows:
            groups = [([each], [class_measure(each, name) for name in measures]) for each in entry.classes]
            for group, names in groups if by_class else [([], measures)]:
                intervals = [interval(in_unit(name, estimate_of(name))) for name in names]
                cells.append([*entry.labels(with_load), *group, *intervals])
        labels += ["Class"] if by_class else []
        return TextTable(title, [*labels, *map(label_of, measures)], cells, len(labels))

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
