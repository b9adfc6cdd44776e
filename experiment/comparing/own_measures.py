"""A user's functions that measure every episode of a comparison, whichever policy played it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from edgeledger.experiment.results.measures import OWN, Row
from edgeledger.experiment.running.policies import split_name
from edgeledger.experiment.running.user_policy import TableOf, measures_by
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.plugins import load_object
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class OwnMeasure:
    name: str
    """In the results, unless the function returns a dict of several measures."""
    function: Callable[..., Any]
    reference: str = ""
    """`file.py:function`, or empty for a function in memory."""

    @property
    def file(self) -> Path | None:
        return Path(self.reference.rpartition(":")[0]) if self.reference else None

    @classmethod
    def all_of(cls, given: Sequence[Any] | Mapping[str, Any]) -> tuple[Self, ...]:
        """Each is a function or `file.py:function`. A mapping's key or `NAME=` replaces the function's name."""
        measures = []
        for name, source in given.items() if isinstance(given, Mapping) else map(split_name, given):
            reference = source if isinstance(source, str) else ""
            if not callable(function := load_object(reference) if ".py:" in reference else source):
                raise BadInput(f"--measure: {source!r} is no function; write it like mine.py:name")
            measures.append(cls(name.rpartition(":")[2] if name == reference else name, function, reference))
        return tuple(measures)


def with_measures(row: Row, measures: Sequence[OwnMeasure], scenario: Scenario, table_of: TableOf) -> Row:
    """One episode's row, with these measures added."""
    row = dict(row)
    for each in measures:
        for name, value in measures_by(each.function, each.name, f"measure {each.name}", scenario, table_of).items():
            if OWN + name in row:
                raise BadInput(f"--measure: two measures are called {name}; give each a name of its own")
            row[OWN + name] = value
    return row
