"""A fault in a scenario's schedule."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from edgeledger.scenario.schema.units import Duration, Name, Positive, Seconds, Section, Share

KINDS = ("kill", "pause", "partition", "cut", "lose", "slow_link", "slow", "byzantine", "cheat", "accuse")
LINK_KINDS = ("cut", "lose", "slow_link")
"""These name the two ends of a link, which may be routers."""
_SETTING_OF = {"lose": "share", "slow_link": "factor", "slow": "factor", "byzantine": "behaviour"}


class Fault(Section):
    at: Seconds
    for_: Duration | None = Field(None, alias="for")
    """How long it lasts; to the end of the run if left out."""
    kill: Name | None = None
    pause: Name | None = None
    partition: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    """These nodes are cut off from all others."""
    cut: tuple[Name, Name] | None = None
    """This link is down in both directions. In a `network`, traffic takes another route."""
    lose: tuple[Name, Name] | None = None
    slow_link: tuple[Name, Name] | None = None
    slow: Name | None = None
    byzantine: Name | None = None
    cheat: Name | None = None
    accuse: Name | None = None
    share: Share | None = None
    """The share of messages that `lose` drops."""
    factor: Positive | None = None
    """What `slow` multiplies a speed by, and `slow_link` a rate."""
    behaviour: Literal["silent", "equivocate", "invalid"] | None = None

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind))

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of the nodes that it strikes."""
        named: str | tuple[str, ...] = getattr(self, self.kind)
        return (named,) if isinstance(named, str) else named

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(KINDS)}")
        for setting in ("share", "factor", "behaviour"):
            needed, given = _SETTING_OF.get(self.kind) == setting, getattr(self, setting) is not None
            if needed != given:
                raise ValueError(f"{self.kind} needs a {setting}" if needed else f"{self.kind} takes no {setting}")
        return self
