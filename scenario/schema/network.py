"""The `network` section: routers and links in place of the mesh."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from edgeledger.scenario import limits
from edgeledger.scenario.schema.rates import Rate
from edgeledger.scenario.schema.sources import Loaded
from edgeledger.scenario.schema.units import BitRate, Name, Seconds, Section


class NetworkLink(Section):
    between: tuple[Name, Name] | None = None
    """Two routers or servers. Each direction has the rate to itself."""
    from_: Name | None = Field(None, alias="from")
    to: Name | None = None
    """With `from`, a link in one direction."""
    rate: Rate | None = None
    """`default_rate` if left out."""
    delay: Seconds | None = None
    """`default_delay` if left out."""

    @model_validator(mode="after")
    def _two_ends(self) -> Self:
        if (bool(self.between), bool(self.from_), bool(self.to)) not in ((True, False, False), (False, True, True)):
            raise ValueError("give `between: [a, b]` for both directions, or `from` and `to` for one")
        return self

    @property
    def directions(self) -> list[tuple[str, str]]:
        """The start and the end of each direction that it has."""
        if self.between:
            return [self.between, self.between[::-1]]
        assert self.from_
        assert self.to
        return [(self.from_, self.to)]


class Network(Loaded):
    """Routers, and the links that join them and the servers.

    Its table holds the map in `file`. `ids` names the routers, which have a `latitude` and a `longitude`.
    Each directed link has a `start`, an `end`, a `rate` and a `delay`.
    """

    routers: Annotated[tuple[Name, ...], Field(max_length=limits.ROUTERS)] = ()
    links: Annotated[tuple[NetworkLink, ...], Field(max_length=limits.NETWORK_LINKS)] = ()
    file: Path | None = None
    """A map in GraphML or GML. `routers` and `links` add to it."""
    default_rate: BitRate | None = None
    """Of a link that states none."""
    default_delay: Seconds = 0.0
    """Of a link that states none, and whose length is not known."""
    access: dict[Name, Name] = Field(default_factory=dict)
    """The server that each cell's radio reaches; its nearest edge server if left out."""
    controller: Name | None = None
    """The router or server at which the controller sits; the first edge server if left out."""

    @property
    def router_names(self) -> tuple[str, ...]:
        """The file's routers, and then the written ones."""
        return (*self.table.ids, *self.routers)
