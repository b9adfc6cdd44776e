"""The values of a fault that may be drawn from the seed: which server, when, and for how long."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag
from pydantic.json_schema import SkipJsonSchema

from edgeledger.scenario.schema.distribution import Distribution, RandomDuration
from edgeledger.scenario.schema.sections import Server
from edgeledger.scenario.schema.units import Duration, Name, Seconds, Section


class RandomServer(Section):
    """A server that is drawn from the seed. Draws give different servers for as long as any is left."""

    choice: Annotated[
        Annotated[Literal["any"], Tag("constant")] | Annotated[tuple[Name, ...], Field(min_length=1), Tag("each")],
        Discriminator(lambda given: "each" if isinstance(given, list | tuple) else "constant"),
    ]
    """A list of names, or `any` for all the servers."""
    label: Name | None = None
    """Draws with the same label are one draw, so that one server has several faults."""


class RandomStart(Distribution[Seconds]):
    pass


def _form(given: object) -> str:
    return "each" if isinstance(given, dict | Section) else "constant"


_BY_FORM = Discriminator(_form)
Target = Annotated[Annotated[Name, Tag("constant")] | Annotated[RandomServer, Tag("each")], _BY_FORM]
# The JSON Schema of a distribution takes a plain value too, and editors want exactly one form to match.
Start = Annotated[Annotated[SkipJsonSchema[Seconds], Tag("constant")] | Annotated[RandomStart, Tag("each")], _BY_FORM]
Length = Annotated[
    Annotated[SkipJsonSchema[Duration], Tag("constant")] | Annotated[RandomDuration, Tag("each")], _BY_FORM
]


def bounds_s(time: float | Distribution[float]) -> tuple[float, float]:
    """The least and the most that it can be."""
    return time.bounds if isinstance(time, Distribution) else (time, time)


def candidates(target: str | RandomServer, servers: Sequence[Server]) -> tuple[str, ...]:
    """The names that it may stand for."""
    if isinstance(target, str):
        return (target,)
    return tuple(server.name for server in servers) if target.choice == "any" else target.choice
