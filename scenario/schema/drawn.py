"""The values of a fault that may be drawn from the seed: which server, when, and for how long."""

from typing import Annotated

from pydantic import Discriminator, Field, Tag

from edgeledger.scenario.schema.distribution import Distribution, RandomDuration
from edgeledger.scenario.schema.units import Duration, Name, Seconds, Section


class RandomServer(Section):
    """A server that is drawn from the seed. Draws give different servers for as long as any is left."""

    choice: Annotated[tuple[Name, ...], Field(min_length=1)]
    label: Name | None = None
    """Draws with the same label are one draw, so that one server has several faults."""


class RandomStart(Distribution[Seconds]):
    pass


def _form(given: object) -> str:
    return "each" if isinstance(given, dict | Section) else "constant"


_BY_FORM = Discriminator(_form)
Target = Annotated[Annotated[Name, Tag("constant")] | Annotated[RandomServer, Tag("each")], _BY_FORM]
Start = Annotated[Annotated[Seconds, Tag("constant")] | Annotated[RandomStart, Tag("each")], _BY_FORM]
Length = Annotated[Annotated[Duration, Tag("constant")] | Annotated[RandomDuration, Tag("each")], _BY_FORM]


def bounds_s(time: float | Distribution[float]) -> tuple[float, float]:
    """The least and the most that it can be."""
    return time.bounds if isinstance(time, Distribution) else (time, time)


def candidates(target: str | RandomServer) -> tuple[str, ...]:
    """The names that it may stand for."""
    return target.choice if isinstance(target, RandomServer) else (target,)
