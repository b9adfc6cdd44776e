"""A user's adversary. It is asked once, before the run, what it will do in the seeded world."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.plugins import load_object
from edgeledger.scenario.schema.code import Code
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World

_KIND_OF = {"forges": "cheat", "drops": "flaky", "accuses": "accuse", "lies": "lie"}


def ask_adversary(
    code: Code, scenario: Scenario, world: World, random: np.random.Generator
) -> dict[str, NDArray[np.bool_]]:
    """For each kind of fault that the class has a method for, which tasks it strikes; for `lie`, which slots."""
    adversary = load_object(code)
    methods = [name for name in _KIND_OF if hasattr(adversary, name)]
    if not isinstance(adversary, type) or not methods:
        raise BadInput(f"{code}: an adversary is a class with one or more of the methods {', '.join(_KIND_OF)}")
    try:
        instance: Any = adversary()
        answers = {name: np.asarray(getattr(instance, name)(scenario, world, random)) for name in methods}
    except Exception as error:
        raise BadInput(f"{code}: the adversary raised {error!r}") from error
    for name, answer in answers.items():
        count, what = (scenario.slots, "slots") if name == "lies" else (len(world.slot), "tasks")
        if answer.dtype != bool or answer.shape != (count,):
            got = f"got {answer.dtype} of shape {list(answer.shape)}"
            raise BadInput(f"{code}: {name} must return true or false for each of the {count} {what}; {got}")
    return {_KIND_OF[name]: answer for name, answer in answers.items()}
