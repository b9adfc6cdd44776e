"""A learner's settings, read from the scenario's `learner` mapping."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgeledger.controller.problem import problem_of
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

Share = Annotated[float, Field(ge=0, le=1)]
Discount = Annotated[float, Field(ge=0, lt=1)]
Layers = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(min_length=1, max_length=8)]


class Settings(BaseModel):
    """The base of each algorithm's settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


S = TypeVar("S", bound=Settings)


def read_settings(kind: type[S], algorithm: str, scenario: Scenario) -> S:
    """`learner.KEY` applies to whichever algorithm trains, and `learner.ALGORITHM.KEY` to that one alone."""
    learners = problem_of(scenario).LEARNERS
    own = scenario.learner.get(algorithm, {})
    if not isinstance(own, Mapping):
        raise BadInput(f"{scenario.name}: learner.{algorithm}: give a mapping, as in learner.{algorithm}.KEY=VALUE")
    shared = {key: value for key, value in scenario.learner.items() if key not in learners}
    try:
        return kind.model_validate({**shared, **own})
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            nearest = get_close_matches(key, [*kind.model_fields, *learners], n=1, cutoff=0)[0]
            fix = f"{algorithm} has no such setting; did you mean {nearest}? It has {', '.join(kind.model_fields)}"
        else:
            fix = f"{fault['msg']}, not {fault['input']!r}"
        raise BadInput(f"{scenario.name}: learner.{key}: {fix}") from None
