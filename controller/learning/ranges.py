"""The ranges from which a family of scenarios is drawn, as a learner's `family` setting gives them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import CoreSchema, PydanticCustomError, core_schema


class Range(NamedTuple):
    """Both ends are included. Users write `[low, high]`, or one number for both."""

    low: float
    high: float

    def uniform(self, random: np.random.Generator) -> float:
        return float(random.uniform(self.low, self.high))

    def log_uniform(self, random: np.random.Generator) -> float:
        """Each doubling is equally likely. `low` must be above 0."""
        return self.low * math.pow(self.high / self.low, random.uniform())

    def log_integer(self, random: np.random.Generator) -> int:
        """A whole number, with each doubling about equally likely. `low` must be at least 1."""
        return min(int(Range(self.low, self.high + 1).log_uniform(random)), int(self.high))


@dataclass(frozen=True)
class Within:
    """Checks a setting that is a range: `cells: Annotated[Range, Within(1, 500, whole=True)] = Range(2, 24)`."""

    least: float
    most: float
    whole: bool = False

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        as_list = core_schema.plain_serializer_function_ser_schema(list)
        return core_schema.no_info_plain_validator_function(self._read, serialization=as_list)

    def _read(self, given: Any) -> Range:
        ends = given if isinstance(given, list | tuple) else (given, given)
        if len(ends) != 2 or not all(map(self._allows, ends)) or ends[0] > ends[1]:
            wanted = f"{'whole ' if self.whole else ''}number from {self.least:g} to {self.most:g}"
            raise PydanticCustomError("range", "give a {wanted}, or two as [low, high]", {"wanted": wanted})
        return Range(*ends)

    def _allows(self, end: Any) -> bool:
        is_number = isinstance(end, int | float) and not isinstance(end, bool)
        return is_number and self.least <= end <= self.most and (not self.whole or end == int(end))
