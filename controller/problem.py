"""What every problem offers, so that running, training and comparing are written once."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Protocol, cast

from numpy.typing import NDArray

from edgeledger.model.episode import Columns, Episode
from edgeledger.model.feedback import Feedback
from edgeledger.scenario.schema.scenario import Scenario

Model = Literal["paper", "twin"]
Progress = Callable[[float, Mapping[str, float]], None]
"""Told the share of training that is done, and the latest figures (reward, loss)."""


class Policy(Protocol):
    def decide(self, observation: Any) -> Any:
        """Map a batch of observations to a batch of decisions."""


class Environment(Protocol):
    """One episode per seed, all stepped together."""

    def observe(self) -> Any:
        """The batch of observations for the coming slot."""

    def step(self, decision: Any) -> NDArray[Any]:
        """Play one slot and return its reward for each seed."""

    def finish(self) -> list[Episode]:
        """Let the open tasks settle, and return each seed's episode."""

    def feedback(self, drained: bool) -> list[Feedback]:
        """Each episode's, for the slot just played. Ask after every slot, and for the last only after `finish`."""


class Completion(Protocol):
    """Makes whole decisions from the fields that a user's policy gives."""

    optional: Sequence[str]
    """The fields that may be left out."""

    def fields_of(self, answer: Any) -> Columns:
        """The fields that a policy's answer gives, each as a batch of one. Raises `ValueError` if it makes no sense."""

    def check(self, given: Columns, observation: Any, row: int) -> Columns:
        """Return one episode's fields in canonical form, or raise `ValueError` saying what is wrong with them."""

    def complete(self, observation: Any, given: Sequence[Columns]) -> Any:
        """The batch of decisions, from each episode's checked fields."""


class Problem(Protocol):
    """The module `edgeledger.controller.<problem>.problem`."""

    RULES: Sequence[str]
    LEARNERS: Sequence[str]
    DEFAULT_LEARNER: str
    PAPER_LEARNER: str
    """The paper's own algorithm, which is the default on the `paper` engine."""
    LEARNS_LIVE: bool
    """Whether its learners can go on learning during a live run."""
    BASELINES: Sequence[str]
    """The rules whose figures are shown beside a run's."""

    def environment(self, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Environment: ...

    def rule(self, name: str, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
        """A built-in policy for a batch of episodes. Row i behaves as it would alone with `seeds[i]`."""

    def flatten(self, observation: Any, scenario: Scenario) -> Any:
        """A batch of observations as the environments' vectors."""

    def unflatten(self, action: Any, scenario: Scenario) -> Any:
        """The decisions for a batch of the environments' actions. Raises `ValueError` for any outside their space."""

    def completion(self, scenario: Scenario, model: Model) -> Completion: ...

    def train(
        self,
        algorithm: str,
        scenario: Scenario,
        model: Model,
        outputs: Mapping[int, Path],
        device: str,
        progress: Progress,
        start: Path | None = None,
    ) -> None:
        """Write one policy file for each training seed in `outputs`. All begin from the policy file `start`, if any."""

    def check_learner(self, algorithm: str, scenario: Scenario) -> None:
        """Refuse `learner` settings that this algorithm does not have or cannot use."""

    def load(self, file: Path, scenario: Scenario, model: Model = "twin") -> Policy:
        """Read a policy file to play in `model`, refusing one that was trained for another topology."""

    def check(self, decision: Any, scenario: Scenario) -> Any:
        """Return a batch of decisions in canonical form, or raise `ValueError` saying what is wrong with it."""


def problem_of(scenario: Scenario) -> Problem:
    return cast(Problem, import_module(f"edgeledger.controller.{scenario.problem}.problem"))


def default_learner(scenario: Scenario, engine: str | None) -> str:
    problem = problem_of(scenario)
    return problem.PAPER_LEARNER if engine == "paper" else problem.DEFAULT_LEARNER
