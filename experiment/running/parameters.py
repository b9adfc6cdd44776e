"""Which keys of a scenario's `policy` mapping go to which of a user's policies."""

import inspect
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.schema.keys import nearest
from edgeledger.scenario.schema.scenario import Scenario

_GIVEN_BY_THE_RUN = ("scenario", "seed")
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def is_class(source: Any) -> bool:
    """A `functools.partial` of a class counts as one."""
    return inspect.isclass(unwrapped(source))


def unwrapped(source: Any) -> Any:
    return source.func if isinstance(source, partial) else source


def declared_by(source: Any) -> Mapping[str, inspect.Parameter]:
    """The parameters of a user's function or class."""
    try:
        return inspect.signature(source).parameters
    except ValueError:  # Python cannot tell for a built-in type, or for a class that inherits one's constructor.
        return {}


def parameters_for(name: str, source: Any, scenario: Scenario) -> dict[str, Any]:
    """What the policy called `name` is given: each `policy.KEY` that it has a parameter for, and `policy.NAME.KEY`."""
    settable = _settable(source)
    own = _stated(own) if isinstance(own := scenario.policy.get(name), dict) else None
    shared = {key: value for key, value in _stated(scenario.policy).items() if own is None or key != name}
    for key in own or ():
        if not (key in settable or _takes_any(source, key)):
            raise BadInput(
                f"policy.{name}.{printable(key)}: {name} has no such parameter; {_advice(key, {name: source})}"
            )
    given = {key: value for key, value in shared.items() if _takes(source, key, value)} | (own or {})
    for key, parameter in settable.items():
        if parameter.default is parameter.empty and key not in given:
            raise BadInput(f"policy {name}: its parameter {key} has no default; give one, or --set policy.{key}=VALUE")
    return given


def with_defaults(source: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """For the results: what was given, and each default that is a plain number, text or truth value."""
    defaults = {key: each.default for key, each in _settable(source).items()}
    plain = {key: value for key, value in defaults.items() if isinstance(value, int | float | str)}
    # JSON has no infinity and no NaN, so such a default is kept as text.
    texts = {key: str(value) for key, value in plain.items() if isinstance(value, float) and not math.isfinite(value)}
    return plain | texts | dict(given)


def unused_parameters(scenario: Scenario, sources: Mapping[str, Any]) -> list[str]:
    """The keys that none of these policies is given. `sources` has the users' own policies, by name.

    Such a key is probably misspelt, and is refused. It is only listed if no policy is a user's, or if it is a mapping,
    since one scenario may hold the parameters of several policies.
    """
    unused = []
    for key, value in _stated(scenario.policy).items():
        if (key in sources and isinstance(value, dict)) or any(_takes(each, key, value) for each in sources.values()):
            continue
        if sources and not isinstance(value, dict):
            advice = f"{_advice(key, sources)} If the key is in the scenario's file, add --set policy.{key}=null"
            raise BadInput(f"policy.{printable(key)}: {' or '.join(sources)} has no such parameter; {advice}")
        unused.append(f"policy.{key}")
    return unused


def _takes(source: Any, key: str, value: Any) -> bool:
    """`**kwargs` is given no mapping, which may hold another policy's parameters."""
    return key in _settable(source) or (_takes_any(source, key) and not isinstance(value, dict))


def _takes_any(source: Any, key: str) -> bool:
    return key not in _GIVEN_BY_THE_RUN and any(each.kind is each.VAR_KEYWORD for each in _signature(source))


def _advice(key: str, sources: Mapping[str, Any]) -> str:
    if key in _GIVEN_BY_THE_RUN:
        return f"the run itself gives a policy its {key}."
    if known := [name for source in sources.values() for name in _settable(source)]:
        return f"{nearest(key, known)}.".replace("?.", "?")
    return "add it to __init__, and give the class and not an instance."


def _stated(mapping: Mapping[str, Any]) -> dict[str, Any]:
    """As everywhere in a scenario, null resets a key to its default."""
    return {key: value for key, value in mapping.items() if value is not None}


def _settable(source: Any) -> dict[str, inspect.Parameter]:
    return {
        each.name: each for each in _signature(source) if each.kind in _NAMED and each.name not in _GIVEN_BY_THE_RUN
    }


def _signature(source: Any) -> list[inspect.Parameter]:
    """A class's parameters, or those of a function after the observation. An instance has none left to set."""
    if not (is_class(source) or inspect.isfunction(unwrapped(source))):
        return []
    return list(declared_by(source).values())[0 if is_class(source) else 1 :]
