"""Play a policy in the `paper` or `twin` model."""

import copy
import time
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from edgeledger.controller.problem import Model, Policy, problem_of
from edgeledger.controller.users_part import users_part
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario


def simulate(
    scenario: Scenario,
    model: Model,
    policy: Policy,
    seeds: Sequence[int],
    stop_after: Callable[[int], bool] = lambda slots: False,
) -> list[Episode]:
    """One episode for each seed, all in one batch. `stop_after` is told how many slots have been played."""
    environment = problem_of(scenario).environment(scenario, model, seeds)
    own = users_part(policy)
    listener = own if own and own.wants_feedback else None
    for slot in range(scenario.slots):
        if listener and slot:
            listener.hear(environment.feedback(drained=False))
        environment.step(policy.decide(environment.observe()))
        if stop_after(slot + 1):
            break
    episodes = environment.finish()
    if listener:
        listener.hear(environment.feedback(drained=True))
    return own.with_measures(own.with_log(episodes)) if own else episodes


class Replayable:
    """Stands in for the policy of one episode, times it, and can give that episode as it stands after any slot."""

    def __init__(self, scenario: Scenario, model: Model, policy: Policy, seed: int) -> None:
        self._scenario, self._model, self._policy, self._seed = scenario, model, policy, seed
        self.users_part = users_part(policy)
        self._decisions: list[Any] = []
        self._walls_s: list[float] = []

    @property
    def decision_wall_s(self) -> float | None:
        """The mean. The first decision may load or compile code, so it counts only if there is no other."""
        return fmean(self._walls_s[1:] or self._walls_s) if self._walls_s else None

    def decide(self, observation: Any) -> Any:
        began = time.perf_counter()
        decision = self._policy.decide(observation)
        self._walls_s.append(time.perf_counter() - began)
        self._decisions.append(copy.deepcopy(decision))
        return decision

    def episode(self, slots: int) -> Episode:
        """An environment that has finished cannot go on, so the same decisions are played in a new one."""
        environment = problem_of(self._scenario).environment(self._scenario, self._model, [self._seed])
        for decision in self._decisions[:slots]:
            environment.step(decision)
        episodes = environment.finish()
        return (self.users_part.with_log(episodes) if self.users_part else episodes)[0]
