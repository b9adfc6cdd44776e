"""A user's own policy, which sees one episode at a time and always runs in the user's process."""

import copy
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from edgeledger.controller.problem import Model, Policy, problem_of
from edgeledger.controller.users_part import UsersPart
from edgeledger.experiment.results.tables import TABLES
from edgeledger.experiment.running.own_values import SlotLog, as_measures
from edgeledger.experiment.running.parameters import declared_by, is_class
from edgeledger.experiment.running.rule_calls import EpisodeRules
from edgeledger.experiment.running.user_io import unbatch
from edgeledger.model.episode import Columns, Episode
from edgeledger.model.feedback import Feedback
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

TableOf = Callable[[str], pl.DataFrame]
"""Gives one of an episode's tables, by its name."""


@dataclass(frozen=True)
class Own:
    name: str
    source: Any
    """A class with `decide(observation)`, an instance of one, or such a function."""
    file: Path | None = None
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)
    """For the class's constructor, or for the function."""

    def build(self, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
        shared: dict[str, Policy] = {}
        players = [
            _Player(self._fresh(scenario, seed), EpisodeRules(scenario, model, seed, shared), SlotLog(scenario.slots))
            for seed in seeds
        ]
        return OwnBatch(self.name, scenario, model, players)

    def _fresh(self, scenario: Scenario, seed: int) -> Any:
        """Each episode has its own instance, so that none inherits another's state."""
        with blamed(f"policy {self.name}: creating it"):
            policy = instance_of(self.source, self.parameters, scenario, seed)
        if not callable(getattr(policy, "decide", policy)):
            raise BadInput(f"policy {self.name}: it has no method decide(self, observation); add one")
        return policy


@dataclass
class _Player:
    """The user's policy in one episode."""

    policy: Any
    rules: EpisodeRules
    log: SlotLog
    given: Columns = field(default_factory=dict)
    """The fields of a decision, as it last gave each."""
    ever_given: set[str] = field(default_factory=set)

    def has(self, method: str) -> bool:
        return callable(getattr(self.policy, method, None))


class OwnBatch:
    """A field stays as the policy last gave it. One that it has never given comes from the built-in rule."""

    def __init__(self, name: str, scenario: Scenario, model: Model, players: list[_Player]) -> None:
        self._name, self._scenario, self._players = name, scenario, players
        self._completion = problem_of(scenario).completion(scenario, model)
        self.wants_feedback = all(player.has("feedback") for player in players)

    @property
    def users_part(self) -> UsersPart:
        return self

    @property
    def notes(self) -> list[str]:
        """What a reader of the results must know. Each episode is judged alone, so batches make no difference."""
        optional = self._completion.optional
        left = (", ".join(name for name in optional if name not in player.ever_given) for player in self._players)
        rule = "the built-in rule, as earliest-finish sets them"
        return [f"left {names} to {rule}." for names in dict.fromkeys(left) if names]

    def decide(self, observation: Any) -> Any:
        slot, completion = int(observation.slot[0]), self._completion
        place = f"policy {self._name}, slot {slot}"
        for row, player in enumerate(self._players):
            with blamed(f"{place}: decide"), player.rules.offered():
                answer = getattr(player.policy, "decide", player.policy)(unbatch(observation, row))
            player.given.pop("task_server", None)  # It was for the last slot's tasks.
            try:
                if isinstance(answer, Mapping) and "log" in answer:
                    player.log.note(slot, answer["log"])
                    answer = {name: part for name, part in answer.items() if name != "log"}
                fields = completion.check(completion.fields_of(answer), observation, row)
            except ValueError as error:
                raise BadInput(f"{place}: {error}") from None
            player.given |= player.rules.following_cells(fields, observation, row)
            player.ever_given |= {"server" if name == "task_server" else name for name in player.given}
        return completion.complete(observation, [player.given for player in self._players])

    def hear(self, feedback: Sequence[Feedback]) -> None:
        for player, own in zip(self._players, feedback, strict=True):
            with blamed(f"policy {self._name}, slot {own.slot}: feedback"):
                player.policy.feedback(own)

    def with_log(self, episodes: Sequence[Episode]) -> list[Episode]:
        return [
            replace(episode, slots=episode.slots | player.log.columns(len(episode.slots["slot"])))
            for player, episode in zip(self._players, episodes, strict=True)
        ]

    def with_measures(self, episodes: Sequence[Episode]) -> list[Episode]:
        measured = list(episodes)
        for row, (player, episode) in enumerate(zip(self._players, episodes, strict=True)):
            if player.has("measures"):
                whose, table_of = f"policy {self._name}", tables_of(episode, self._scenario)
                found = measures_by(player.policy.measures, None, whose, self._scenario, table_of)
                measured[row] = replace(episode, own_measures=found)
        return measured


def tables_of(episode: Episode, scenario: Scenario) -> TableOf:
    return cache(lambda name: TABLES[name](episode, scenario))


def measures_by(
    function: Callable[..., Any], name: str | None, whose: str, scenario: Scenario, table_of: TableOf
) -> dict[str, float | None]:
    """Call a user's function with the tables that it asks for. With a `name`, it may return one number and no dict."""
    wanted = declared_by(function)
    offered = {"scenario": scenario, **{table: table_of(table) for table in TABLES if table in wanted}}
    needed = [key for key, each in wanted.items() if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    if unknown := [key for key in needed if key not in offered]:
        raise BadInput(
            f"{whose}: there is no {unknown[0]} to measure; name its parameters {', '.join(TABLES)} or scenario"
        )
    with blamed(f"{whose}: measuring"):
        found = call_with(function, **offered)
    try:
        return as_measures(found if name is None or isinstance(found, Mapping) else {name: found})
    except ValueError as error:
        raise BadInput(f"{whose}: {error}") from None


def instance_of(source: Any, parameters: dict[str, Any], scenario: Scenario, seed: int) -> Any:
    """A new instance of a user's class, or a copy of their object or function. It shares no parameter with another."""
    given = partial(source, **copy.deepcopy(parameters)) if parameters else source
    return call_with(given, scenario=scenario, seed=seed) if is_class(source) else copy.deepcopy(given)


def call_with(function: Callable[..., Any], **offered: Any) -> Any:
    """Give a user's function or class those of the arguments that it has parameters for."""
    wanted = declared_by(function)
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
