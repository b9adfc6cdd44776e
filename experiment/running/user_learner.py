"""A user's own learner: a class whose method `learn` returns a policy. It trains in the user's process."""

import inspect
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgeledger.controller.problem import Model
from edgeledger.experiment.running.parameters import unwrapped
from edgeledger.experiment.running.user_policy import Own, blamed, call_with, instance_of
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario


def is_learner(source: Any) -> bool:
    """What can already decide is a policy, whatever other methods it has."""
    source = unwrapped(source)
    return hasattr(source, "learn") and not any(
        "decide" in vars(kind) or "__call__" in vars(kind)
        for kind in inspect.getmro(source if inspect.isclass(source) else type(source))
    )


@dataclass(frozen=True)
class OwnLearner:
    name: str
    source: Any
    """A class with `learn`, or an instance of one."""
    file: Path | None = None
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)
    """For the class's constructor."""

    def train(self, scenario: Scenario, model: Model, seed: int) -> Own:
        """Each training has its own instance."""
        with blamed(f"learner {self.name}: learn"):
            learner = instance_of(self.source, self.parameters, scenario, seed)
            policy = call_with(learner.learn, scenario=scenario, seed=seed, on=model)
        if not callable(getattr(policy, "decide", policy)):
            wanted = "a function of the observation, or an object with decide(observation)"
            raise BadInput(f"learner {self.name}: learn must return {wanted}, not {type(policy).__name__}")
        return Own(self.name, policy, self.file)
