"""A learner's settings, read from the scenario's `learner` mapping."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_jsonable_python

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
    learners, own = problem_of(scenario).LEARNERS, _own_settings(algorithm, scenario)
    shared = {key: value for key, value in scenario.learner.items() if key not in learners}
    try:
        return kind.model_validate({**shared, **own})
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden" and key == "family":
            fix = f"{algorithm} trains on one scenario only; leave out --family and this setting, or use generalist"
        elif fault["type"] == "extra_forbidden":
            *sections, name = map(str, fault["loc"])
            known = _names_under(kind, sections)
            nearest = get_close_matches(name, known if sections else [*known, *learners], n=1, cutoff=0)[0]
            fix = f"{algorithm} has no such setting; did you mean {nearest}? It has {', '.join(known)}"
        else:
            fix = f"{fault['msg']}, not {fault['input']!r}"
        raise BadInput(f"{scenario.name}: learner.{key}: {fix}") from None


def _names_under(kind: Any, sections: list[str]) -> list[str]:
    for section in sections:
        annotation = kind.model_fields[section].annotation
        kind = (get_args(annotation) or [annotation])[0]  # A section that may be left out is `Section | None`.
    return list(kind.model_fields)


def with_family(scenario: Scenario, algorithm: str, ranges: Mapping[str, Any]) -> Scenario:
    """The scenario with the setting `family` given, and `ranges` laid over those that it already has."""
    own = _own_settings(algorithm, scenario)
    given = own.get("family", scenario.learner.get("family"))
    if given is None or isinstance(given, Mapping):  # `read_settings` refuses anything else.
        given = {**(given or {}), **to_jsonable_python(dict(ranges), fallback=repr)}
    return scenario.replace(learner={**scenario.learner, algorithm: {**own, "family": given}})


def _own_settings(algorithm: str, scenario: Scenario) -> Mapping[str, Any]:
    own = scenario.learner.get(algorithm, {})
    if not isinstance(own, Mapping):
        raise BadInput(f"{scenario.name}: learner.{algorithm}: give a mapping, as in learner.{algorithm}.KEY=VALUE")
    return own
