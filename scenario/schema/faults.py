"""A fault in a scenario's schedule."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from edgeledger.scenario.schema.code import Code, split_reference
from edgeledger.scenario.schema.distribution import Distribution
from edgeledger.scenario.schema.drawn import Length, RandomServer, Start, Target, bounds_s
from edgeledger.scenario.schema.units import Duration, Name, Positive, Section, Share

ADVERSARY_KINDS = ("byzantine", "cheat", "accuse", "flaky", "lie", "collude", "adversary")
KINDS = ("kill", "pause", "partition", "cut", "lose", "slow_link", "slow", *ADVERSARY_KINDS)
LINK_KINDS = ("cut", "lose", "slow_link")
"""These name the two ends of a link, which may be routers."""
_SETTING_OF = {"lose": "share", "slow_link": "factor", "slow": "factor", "byzantine": "behaviour", "adversary": "code"}
_SHARE_OPTIONAL = ("cheat", "flaky", "accuse")


class Fault(Section):
    at: Start
    for_: Length | None = Field(None, alias="for")
    """How long it lasts; to the end of the run if left out."""
    every: Duration | None = None
    """It starts again this long after each start."""
    kill: Target | None = None
    pause: Target | None = None
    partition: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    """These nodes are cut off from all others."""
    cut: tuple[Name, Name] | None = None
    """This link is down in both directions. In a `network`, traffic takes another route."""
    lose: tuple[Name, Name] | None = None
    slow_link: tuple[Name, Name] | None = None
    slow: Target | None = None
    byzantine: Target | None = None
    cheat: Target | None = None
    accuse: Target | None = None
    flaky: Target | None = None
    """It takes orders and never answers them."""
    lie: Target | None = None
    """It reports an empty queue, twice its speed and a chain of its own."""
    collude: Annotated[tuple[Target, ...], Field(min_length=2)] | None = None
    """These servers vouch for each other's results, and agree on what they forge and on their false accusations."""
    adversary: Target | None = None
    """It does what the class in `code` says."""
    code: Annotated[Code, BeforeValidator(split_reference, str | Code)] | None = None
    share: Share | None = None
    """The share of messages that `lose` drops, or of tasks that `cheat`, `flaky` or `accuse` strikes."""
    factor: Positive | None = None
    """What `slow` multiplies a speed by, and `slow_link` a rate."""
    behaviour: Literal["silent", "equivocate", "invalid"] | None = None

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind))

    @property
    def given_targets(self) -> tuple[str | RandomServer, ...]:
        named: str | RandomServer | tuple[str | RandomServer, ...] = getattr(self, self.kind)
        return named if isinstance(named, tuple) else (named,)

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of the nodes that it strikes, but for those that are drawn."""
        return tuple(target for target in self.given_targets if isinstance(target, str))

    @property
    def is_drawn(self) -> bool:
        """Whether it differs from seed to seed."""
        times = (isinstance(time, Distribution) for time in (self.at, self.for_))
        return bool(self.code) or any(times) or self.targets != self.given_targets

    @property
    def amount(self) -> float:
        """The share or the factor, or 0 for a kind that has neither."""
        if self.share is not None:
            return self.share
        return self.factor or float(self.kind in _SHARE_OPTIONAL)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(KINDS)}")
        for setting in ("share", "factor", "behaviour", "code"):
            needed, given = _SETTING_OF.get(self.kind) == setting, getattr(self, setting) is not None
            if needed != given and not (setting == "share" and self.kind in _SHARE_OPTIONAL):
                raise ValueError(f"{self.kind} needs a {setting}" if needed else f"{self.kind} takes no {setting}")
        if self.is_drawn and self.kind in (*LINK_KINDS, "partition"):
            raise ValueError(f"only the faults of nodes can be drawn at random; give {self.kind} fixed times")
        if self.every and not (self.for_ and bounds_s(self.for_)[1] < self.every):
            raise ValueError("a fault that comes back needs a `for` that is shorter than `every`")
        return self
