"""From the episodes of a comparison to means, intervals and paired differences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from edgeledger.experiment.results.bootstrap import Estimate, Scores, estimate
from edgeledger.experiment.results.formatting import TextTable, interval, number, percent
from edgeledger.model.overview import OfferedLoad

Row = dict[str, Any]
"""The figures of one episode, by their names in `episodes.csv`."""
Curve = dict[str, list[float]]

LABELS = {
    "reward_per_slot": "Reward",
    "on_time_share": "On time (%)",
    "lost_share": "Rejected or failed (%)",
    "throughput_per_s": "Tasks/s",
    "latency_mean_s": "Mean latency (s)",
    "latency_p95_s": "p95 latency (s)",
    "energy_j": "Energy (J)",
    "privacy": "Privacy",
    "tokens": "Tokens",
}
"""The measures that tables and charts show. The CSV files have more."""
_NOT_MEASURES = ("training_seed", "seed", "faithful", "folder")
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
        return [name for name in self.rows[0] if name not in _NOT_MEASURES]

    @property
    def labels(self) -> list[str]:
        """What a table's row starts with: the point of a sweep and its load, and then the policy."""
        load = f"{number(self.load.tasks_per_s)}/s, {percent(self.load.share)}"
        return [*self.point.values(), load, self.policy] if self.point else [self.policy]

    def scores(self, measure: str) -> Scores:
        return np.array([row.get(measure) for row in self.rows], float).reshape(len(self.curves) or 1, -1)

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
        return [measure for measure in LABELS if measure in self.entries[0].measures]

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
        return pl.DataFrame(rows, infer_schema_length=None).hstack(loads)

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
        ]
        return self._frame(rows, "policy", "versus", "measure")

    def tables(self) -> list[TextTable]:
        names = [*self.keys, "Offered load", "Policy"] if self.keys else ["Policy"]
        headings, labels = [*names, *map(LABELS.__getitem__, self.shown)], len(names)
        means = [
            [*entry.labels, *(interval(in_unit(m, entry.estimate(m))) for m in self.shown)] for entry in self.entries
        ]
        tables = [TextTable("Means, with 95% bootstrap intervals", headings, means, labels)]
        if pairs := list(self.pairs()):
            differences = [
                [*entry.labels, *(interval(in_unit(m, entry.minus(other, m))) for m in self.shown)]
                for entry, other, _ in pairs
            ]
            tables.append(TextTable(f"Paired differences from {pairs[0][2]}", headings, differences, labels))
        return tables

    def _frame(self, rows: Sequence[tuple[object, ...]], *labels: str) -> pl.DataFrame:
        schema = [(name, pl.String) for name in (*self.keys, *labels)] + [
            (name, pl.Float64) for name in (*Estimate._fields, *_LOAD_COLUMNS)
        ]
        return pl.DataFrame(rows, schema, orient="row")


def in_unit(measure: str, found: Estimate) -> Estimate:
    """In the unit of the measure's label: shares become percentages."""
    scale = 100 if measure.endswith("_share") else 1
    return Estimate(*(None if value is None else value * scale for value in found))
