"""A quantity that is one value, or is drawn at random."""

import math
from statistics import NormalDist, fmean
from typing import Annotated, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, GetJsonSchemaHandler, SerializerFunctionWrapHandler, model_serializer, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from edgeledger.scenario.schema.units import Bits, Cycles, Duration, Section

Q = TypeVar("Q", bound=float)


class Normal(Section, Generic[Q]):
    mean: Q
    std: Q
    min: Q | None = None
    """Draws below this are raised to it; a thousandth of the mean if left out."""
    max: Q | None = None
    """Draws above this are lowered to it; eight deviations above the mean if left out."""

    @property
    def bounds(self) -> tuple[float, float]:
        low = self.mean / 1000 if self.min is None else self.min
        return low, self.mean + 8 * self.std if self.max is None else self.max

    @property
    def clipped_mean(self) -> float:
        if not self.std:
            return self.mean
        low, high = self.bounds
        curve = NormalDist(self.mean, self.std)
        below, above = curve.cdf(low), 1 - curve.cdf(high)
        inside = self.mean * (1 - below - above) + self.std**2 * (curve.pdf(low) - curve.pdf(high))
        return low * below + inside + high * above

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.bounds[0] <= self.mean <= self.bounds[1]:
            raise ValueError("the mean must lie between min and max")
        return self


class Distribution(Section, Generic[Q]):
    constant: Q | None = None
    uniform: tuple[Q, Q] | None = None
    choice: Annotated[tuple[Q, ...], Field(min_length=1)] | None = None
    normal: Normal[Q] | None = None
    exponential: Q | None = None
    """The mean."""

    @model_validator(mode="before")
    @classmethod
    def _one_value(cls, value: object) -> object:
        if isinstance(value, list):
            raise ValueError("a list needs a distribution: write {choice: [...]} or {uniform: [low, high]}")
        return value if isinstance(value, dict | Distribution) else {"constant": value}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give one value, or exactly one of uniform, choice, normal and exponential")
        if self.uniform and self.uniform[0] > self.uniform[1]:
            raise ValueError("uniform takes [low, high]; swap the two")
        if not self.bounds[1] > 0 or (self.choice and not min(self.choice)):
            raise ValueError("must be above zero")
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler) -> Any:
        written = {kind: value for kind, value in dump(self).items() if value is not None}
        return written.get("constant", written)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        mapping = handler(schema)
        handler.resolve_ref_schema(mapping)["type"] = ["object", "string"]
        return mapping

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle cannot find the class of `normal` by its name."""
        return type(self).model_validate_json, (self.model_dump_json(),)

    @property
    def _values(self) -> tuple[float, ...]:
        return self.uniform or self.choice or (self.constant or 0.0,)

    @property
    def mean(self) -> float:
        return self.normal.clipped_mean if self.normal else self.exponential or fmean(self._values)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that a draw can be. An exponential's tail is cut where one draw in 1e9 lies."""
        if self.normal:
            return self.normal.bounds
        return (0.0, self.exponential * math.log(1e9)) if self.exponential else (min(self._values), max(self._values))

    def draw(self, random: np.random.Generator, count: int) -> NDArray[np.float64]:
        if self.uniform:
            return random.uniform(*self.uniform, count)
        if self.normal:
            return random.normal(self.normal.mean, self.normal.std, count).clip(*self.bounds)
        if self.exponential:
            return random.exponential(self.exponential, count).clip(*self.bounds)
        return np.array(self._values)[random.integers(len(self._values), size=count)]


class RandomBits(Distribution[Bits]):
    pass


class RandomCycles(Distribution[Cycles]):
    pass


class RandomDuration(Distribution[Duration]):
    pass
