"""A user's own policy, which sees one episode at a time and always runs in the user's process."""

import copy
import inspect
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from edgeledger.controller.problem import Model, Policy, problem_of
from edgeledger.experiment.running.parameters import is_class
from edgeledger.experiment.running.user_io import unbatch
from edgeledger.model.episode import Columns
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class Own:
    name: str
    source: Any
    """A class with `decide(observation)`, an instance of one, or such a function."""
    file: Path | None = None
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)
    """For the class's constructor, or for the function."""

    def build(self, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
        return _Batched(self.name, scenario, model, [self._fresh(scenario, seed) for seed in seeds])

    def _fresh(self, scenario: Scenario, seed: int) -> Callable[[Any], Any]:
        """Each episode has its own instance, so that none inherits another's state."""
        with blamed(f"policy {self.name}: creating it"):
            policy = instance_of(self.source, self.parameters, scenario, seed)
        decide: Callable[[Any], Any] = getattr(policy, "decide", policy)
        if not callable(decide):
            raise BadInput(f"policy {self.name}: it has no method decide(self, observation); add one")
        return decide


class _Batched:
    """A field stays as the policy last gave it. One that it has never given comes from the built-in rule."""

    def __init__(self, name: str, scenario: Scenario, model: Model, deciders: list[Callable[[Any], Any]]) -> None:
        self._name, self._scenario, self._deciders = name, scenario, deciders
        self._completion = problem_of(scenario).completion(scenario, model)
        self._given: list[Columns] = [{} for _ in deciders]
        self._ever_given: set[str] = set()

    @property
    def notes(self) -> list[str]:
        """What a reader of the results must know about this policy."""
        never = [name for name in self._completion.optional if name not in self._ever_given]
        return [f"{self._name} left {', '.join(never)} to the built-in rule, as earliest-finish sets them."] * bool(
            never
        )

    def decide(self, observation: Any) -> Any:
        place = f"policy {self._name}, slot {observation.slot[0]}"
        for row, (decide, given) in enumerate(zip(self._deciders, self._given, strict=True)):
            with blamed(f"{place}: decide"):
                answer = decide(unbatch(observation, row))
            given.pop("task_server", None)  # It was for the last slot's tasks.
            try:
                given |= self._completion.check(self._completion.fields_of(answer), observation, row)
                self._ever_given |= {"server" if name == "task_server" else name for name in given}
            except ValueError as error:
                raise BadInput(f"{place}: {error}") from None
        return self._completion.complete(observation, self._given)


def instance_of(source: Any, parameters: dict[str, Any], scenario: Scenario, seed: int) -> Any:
    """A new instance of a user's class, or a copy of their object or function. It shares no parameter with another."""
    given = partial(source, **copy.deepcopy(parameters)) if parameters else source
    return call_with(given, scenario=scenario, seed=seed) if is_class(source) else copy.deepcopy(given)


def call_with(function: Callable[..., Any], **offered: Any) -> Any:
    """Give a user's function or class those of the arguments that it has parameters for."""
    wanted = inspect.signature(function).parameters
    return function(**{name: value for name, value in offered.items() if name in wanted})


@contextmanager
def blamed(doing: str) -> Iterator[None]:
    """Report an exception with the line of the user's code that it came from."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent]
        line = [frame for frame in theirs if frame.filename == theirs[0].filename][-1:]
        where = "".join(f"\n  at {frame.filename}:{frame.lineno}: {frame.line}" for frame in line)
        raise BadInput(f"{doing} raised {type(error).__name__}: {error}{where}") from error
