"""Episodes that the caller steps, in a model or on live nodes. Both kinds of environment are built on these."""

import queue
import tempfile
import threading
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.controller.problem import Model, problem_of
from edgeledger.experiment.live.result import Snapshot
from edgeledger.experiment.results.measures import Figures, measure
from edgeledger.experiment.running.engines import choose_engine
from edgeledger.experiment.running.live_engine import LiveEngine
from edgeledger.model.episode import Episode
from edgeledger.model.system import System
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class SessionStep:
    observation: Any
    """It may be a view of the engine's memory, like that which `reset` returns. `Session.observations` is to keep."""
    rewards: NDArray[np.float64]
    """[episodes] for `cells`, and [episodes, devices] for `devices`."""
    figures: list[Figures] = field(default_factory=list)
    """Each episode's, once they are over."""


class Session:
    """The last step pays for the drain too, so that an episode's rewards add up to those of a run."""

    def __init__(self, scenario: Scenario, agents: int) -> None:
        """`agents` is the number of devices that are each paid their own reward, or 0 for one reward in all."""
        self.scenario, self._agents, self._playing = scenario, agents, False
        self._seen: Any = None

    @property
    def observations(self) -> Any:
        """The latest batch."""
        if self._seen is None:
            raise RuntimeError("no episode has begun: call reset() first")
        return self._seen

    def reset(self, seeds: Sequence[int]) -> Any:
        self._paid: Any = 0.0
        observation = self._begin(seeds)
        self._playing = True
        return observation

    def step(self, decision: Any) -> SessionStep:
        if not self._playing:
            raise RuntimeError("no episode is under way: call reset() first")
        step = self._advance(decision)
        self._paid, self._playing = self._paid + step.rewards, not step.figures
        return step

    def close(self) -> None:
        self._playing = False

    def _last(self, observation: Any, episodes: list[Episode], **conditions: Any) -> SessionStep:
        if self._agents:
            totals = [np.bincount(each.tasks["device"], each.tasks["reward"], self._agents) for each in episodes]
        else:
            totals = [episode.slots["reward"].sum() for episode in episodes]
        system = System.of(self.scenario)
        figures = [measure(episode, self.scenario, system) | conditions for episode in episodes]
        return SessionStep(observation, np.array(totals) - self._paid, figures)

    def _begin(self, seeds: Sequence[int]) -> Any:
        raise NotImplementedError

    def _advance(self, decision: Any) -> SessionStep:
        raise NotImplementedError


def open_session(scenario: Scenario, on: str, agents: int) -> Session:
    engine = choose_engine(on, "on")
    if isinstance(engine, LiveEngine):
        return _LiveSession(scenario, agents, engine)
    return _ModelSession(scenario, agents, engine.model)


class _ModelSession(Session):
    def __init__(self, scenario: Scenario, agents: int, model: Model) -> None:
        super().__init__(scenario, agents)
        self._model = model
        self._environment: Any = None
        self._decisions: list[Any] = []

    def _begin(self, seeds: Sequence[int]) -> Any:
        self._seeds, self._decisions = list(seeds), []
        self._environment = problem_of(self.scenario).environment(self.scenario, self._model, seeds)
        return self._glance()

    def _advance(self, decision: Any) -> SessionStep:
        environment = self._environment
        rewards = environment.step(decision)
        self._decisions.append(decision)
        if len(self._decisions) == self.scenario.slots:
            return self._last(self._look(), environment.finish())
        return SessionStep(self._glance(), environment.rewards if self._agents else rewards)

    @property
    def observations(self) -> Any:
        if self._seen is None and self._environment is not None:
            self._look()
        return super().observations

    def _glance(self) -> Any:
        """Most learners want only the vector, so the named fields are not copied until somebody asks for them."""
        if not isinstance(self._environment, CellsTwin):
            return self._look()
        self._seen = None
        return self._environment.glance()

    def _look(self) -> Any:
        self._seen = self._environment.observe()
        return self._seen

    def __getstate__(self) -> dict[str, Any]:
        """An engine holds views of its own memory, which a copy would cut loose. So a copy plays the episode again."""
        return vars(self) | {"_environment": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._playing:
            self._begin(state["_seeds"])
            for decision in state["_decisions"]:
                self._advance(decision)


class _Abandoned(Exception):
    """Ends a live run whose environment was reset or closed."""


class _Relay:
    """The policy of a live run on another thread: it hands each observation over and waits for the answer."""

    def __init__(self, agents: int) -> None:
        self.events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._earned = np.zeros((1, agents) if agents else 1)
        self._told = self._earned

    def watch(self, snapshot: Snapshot) -> None:
        self._earned = self._earned + (snapshot.rewards or snapshot.reward)

    def decide(self, observation: Any) -> Any:
        earned = self._earned
        self.events.put(SessionStep(observation, earned - self._told))
        self._told = earned
        if (answer := self.answers.get()) is None:
            self.answers.put(None)
            raise _Abandoned
        return answer


class _LiveSession(Session):
    """The testbed starts at the first reset and stays up until `close`. The run's clock never waits for a step."""

    def __init__(self, scenario: Scenario, agents: int, engine: LiveEngine) -> None:
        super().__init__(scenario, agents)
        self._engine, self._testbed = engine, cast(Any, None)
        self._standing, self._running = ExitStack(), ExitStack()

    def _begin(self, seeds: Sequence[int]) -> Any:
        self._running.close()
        self._testbed = self._testbed or self._standing.enter_context(self._engine.started(self.scenario)).testbed
        self._relay = _Relay(self._agents)
        thread = threading.Thread(target=self._play, args=(self._relay, *seeds), daemon=True)
        thread.start()
        self._running.callback(thread.join)
        self._running.callback(self._relay.answers.put, None)
        return self._next().observation

    def _advance(self, decision: Any) -> SessionStep:
        self._relay.answers.put(decision)
        return self._next()

    def close(self) -> None:
        super().close()
        with self._standing:
            self._running.close()
        self._testbed = None

    def __getstate__(self) -> dict[str, Any]:
        if self._testbed:
            raise TypeError(
                "live nodes cannot be copied; copy an environment in the twin, or one that is not yet reset"
            )
        return vars(self)

    def _play(self, relay: _Relay, seed: int) -> None:
        from edgeledger.experiment.live.running import run_live

        try:
            with tempfile.TemporaryDirectory() as folder:
                relay.events.put(run_live(self.scenario, self._testbed, seed, relay, Path(folder), relay.watch))
        except Exception as error:
            relay.events.put(error)

    def _next(self) -> SessionStep:
        event = self._relay.events.get()
        if isinstance(event, Exception):
            self._playing = False
            raise event
        if isinstance(event, SessionStep):
            self._seen = event.observation
            return event
        if not event.faithful:
            warnings.warn(f"This episode was not faithful: {event.advice}", stacklevel=5)
        return self._last(self._seen, [event.episode], faithful=event.faithful, **event.extras)
