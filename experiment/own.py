"""A user's own policy, which sees one episode at a time and always runs in the user's process."""

import copy
import inspect
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeledger.controller.problem import Model, Policy
from edgeledger.experiment.forms import decision_of, join, unbatch
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema import Scenario


@dataclass(frozen=True)
class Own:
    name: str
    source: Any
    """A class with `decide(observation)`, an instance of one, or such a function."""
    file: Path | None = None

    def build(self, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
        return _Batched(self.name, scenario, [self._fresh(scenario, seed) for seed in seeds])

    def _fresh(self, scenario: Scenario, seed: int) -> Callable[[Any], Any]:
        """Each episode has its own instance, so that none inherits another's state."""
        policy: Any
        with _blamed(f"policy {self.name}: creating it"):
            if inspect.isclass(self.source):
                wanted = inspect.signature(self.source).parameters
                offered = {"scenario": scenario, "seed": seed}
                policy = self.source(**{name: value for name, value in offered.items() if name in wanted})
            else:
                policy = copy.deepcopy(self.source)
        decide: Callable[[Any], Any] = getattr(policy, "decide", policy)
        if not callable(decide):
            raise BadInput(f"policy {self.name}: it has no method decide(self, observation); add one")
        return decide


class _Batched:
    def __init__(self, name: str, scenario: Scenario, deciders: list[Callable[[Any], Any]]) -> None:
        self._name, self._scenario, self._deciders = name, scenario, deciders

    def decide(self, observation: Any) -> Any:
        place = f"policy {self._name}, slot {observation.slot[0]}"
        decisions = []
        for row, decide in enumerate(self._deciders):
            seen = unbatch(observation, row)
            with _blamed(f"{place}: decide"):
                answer = decide(seen)
            try:
                decisions.append(decision_of(answer, seen, self._scenario))
            except ValueError as error:
                raise BadInput(f"{place}: {error}") from None
        return join(decisions)


@contextmanager
def _blamed(doing: str) -> Iterator[None]:
    """Report an exception with the line of the user's code that it came from."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.filename != __file__]
        line = [frame for frame in theirs if frame.filename == theirs[0].filename][-1:]
        where = "".join(f"\n  at {frame.filename}:{frame.lineno}: {frame.line}" for frame in line)
        raise BadInput(f"{doing} raised {type(error).__name__}: {error}{where}") from error
