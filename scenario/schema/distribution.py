"""A quantity that is one value, or is drawn at random."""

import math
from statistics import NormalDist, fmean
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, GetJsonSchemaHandler, SerializerFunctionWrapHandler, model_serializer, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from edgeledger.scenario import limits
from edgeledger.scenario.schema.units import Bits, Cycles, Duration, Number, Section

Q = TypeVar("Q", bound=float)
_KEPT_MEAN = 0.99
"""A heavy tail is cut at a limit only if that leaves this share of its mean."""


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


class Lognormal(Section, Generic[Q]):
    median: Q
    sigma: Annotated[Number, Field(gt=0, le=5)]
    """The deviation of the logarithm."""
    max: Q | None = None
    """Draws above this are lowered to it; six deviations above the median if left out."""

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, self.median * math.exp(6 * self.sigma) if self.max is None else self.max

    @property
    def clipped_mean(self) -> float:
        high, below = self.bounds[1], NormalDist().cdf
        cut = math.log(high / self.median) / self.sigma
        return self.median * math.exp(self.sigma**2 / 2) * below(cut - self.sigma) + high * below(-cut)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not 0 < self.median <= self.bounds[1]:
            raise ValueError("the median must be above zero, and at most max")
        return self


class Pareto(Section, Generic[Q]):
    min: Q
    shape: Annotated[Number, Field(ge=0.1, le=100)]
    """The tail's exponent, often called alpha: a draw is above x with the chance (min / x) ^ shape."""
    max: Q | None = None
    """Draws above this are lowered to it; if left out, it is where one draw in a million lies."""

    @property
    def bounds(self) -> tuple[float, float]:
        return self.min, self.min * 1e6 ** (1 / self.shape) if self.max is None else self.max

    @property
    def clipped_mean(self) -> float:
        span, power = math.log(self.bounds[1] / self.min), 1 - self.shape
        return self.min * (1 + (math.expm1(power * span) / power if power else span))

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not 0 < self.min <= self.bounds[1]:
            raise ValueError("min must be above zero, and at most max")
        return self


class Distribution(Section, Generic[Q]):
    limit: ClassVar[float] = math.inf
    """The most that a draw of this quantity may be."""

    constant: Q | None = None
    uniform: tuple[Q, Q] | None = None
    choice: Annotated[tuple[Q, ...], Field(min_length=1)] | None = None
    normal: Normal[Q] | None = None
    exponential: Q | None = None
    """The mean."""
    lognormal: Lognormal[Q] | None = None
    pareto: Pareto[Q] | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_value(cls, value: object) -> object:
        if isinstance(value, list):
            raise ValueError("a list needs a distribution: write {choice: [...]} or {uniform: [low, high]}")
        return value if isinstance(value, dict | Distribution) else {"constant": value}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError(
                "give one value, or exactly one of uniform, choice, normal, exponential, lognormal and pareto"
            )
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
        """Pickle cannot find a generic class, such as that of `normal`, by its name."""
        return type(self).model_validate_json, (self.model_dump_json(),)

    @property
    def _values(self) -> tuple[float, ...]:
        return self.uniform or self.choice or (self.constant or 0.0,)

    @property
    def _curve(self) -> Normal[Q] | Lognormal[Q] | Pareto[Q] | None:
        """A heavy tail with no `max` is cut at the limit, unless that would change its mean."""
        tail = self.lognormal or self.pareto
        if tail and tail.max is None and tail.bounds[0] <= self.limit < tail.bounds[1]:
            cut = tail.replace(max=self.limit)
            return cut if cut.clipped_mean >= _KEPT_MEAN * tail.clipped_mean else tail
        return self.normal or tail

    @property
    def mean(self) -> float:
        curve = self._curve
        return curve.clipped_mean if curve else self.exponential or fmean(self._values)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that a draw can be. An exponential's tail is cut where one draw in 1e9 lies."""
        if curve := self._curve:
            return curve.bounds
        return (0.0, self.exponential * math.log(1e9)) if self.exponential else (min(self._values), max(self._values))

    def draw(self, random: np.random.Generator, count: int) -> NDArray[np.float64]:
        if self.uniform:
            return random.uniform(*self.uniform, count)
        if self.normal:
            return random.normal(self.normal.mean, self.normal.std, count).clip(*self.bounds)
        if self.lognormal:
            return random.lognormal(math.log(self.lognormal.median), self.lognormal.sigma, count).clip(*self.bounds)
        if self.pareto:
            return (self.pareto.min * (1 + random.pareto(self.pareto.shape, count))).clip(*self.bounds)
        if self.exponential:
            return random.exponential(self.exponential, count).clip(*self.bounds)
        return np.array(self._values)[random.integers(len(self._values), size=count)]


class RandomBits(Distribution[Bits]):
    limit = limits.PAYLOAD_BITS


class RandomCycles(Distribution[Cycles]):
    limit = limits.TASK_CYCLES


class RandomDuration(Distribution[Duration]):
    pass
