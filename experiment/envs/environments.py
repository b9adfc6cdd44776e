"""Gymnasium environments for `cells`, and a PettingZoo environment for `devices`.

An episode is the scenario's slots. Its last step pays for every task that is still open, so nothing is left to earn and
the step is `terminated`: a library must not add its estimate of the future. It is `truncated` too, as time has run out.

`reset(seed=n)` gives the tasks of `edgeledger run --seed n`. A reset without a seed draws one from the training range,
which no evaluation uses. Each environment's attribute `observation` holds the latest observation with named fields.
"""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.cells.problem import action_entries
from edgeledger.controller.devices import spaces as devices
from edgeledger.controller.problem import problem_of
from edgeledger.experiment.envs.forms import FeatureForm, discrete_actions
from edgeledger.experiment.envs.sessions import SessionStep, open_session
from edgeledger.experiment.running.options import MODELS, Source, check_choice
from edgeledger.experiment.running.parameters import unused_parameters
from edgeledger.experiment.running.user_io import flatten, refusing_bad_actions, unbatch, unflatten
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.loading.python_values import Overrides
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS

Vector = NDArray[np.float32]
Info = dict[str, Any]


class _FlatSession:
    """A session in the arrays that learners take."""

    def __init__(
        self,
        problem: str,
        source: Source,
        on: str,
        overrides: Overrides | None,
        render_mode: str | None,
        episodes: int = 1,
    ) -> None:
        if render_mode is not None:
            raise BadInput(f"render_mode: the environments draw nothing, so it must be None, not {render_mode!r}")
        self.scenario = load_scenario(source, overrides)
        if self.scenario.problem != problem:
            fix = "use Cells-v0 for cells and DevicesEnv for devices"
            raise BadInput(f"{self.scenario.name}: problem: this environment is for {problem}; {fix}")
        # A user's learner passes on the loaded scenario, which holds the learner's own parameters.
        passed_on = unused_parameters(source, {}) if isinstance(source, Scenario) else []
        if unused := [key for key in unused_parameters(self.scenario, {}) if key not in passed_on]:
            warnings.warn(f"Not used by an environment: {', '.join(unused)}", stacklevel=2)
        agents = self.scenario.devices.count if problem == "devices" else 0
        self._session, self._episodes = open_session(self.scenario, on, agents), episodes

    @property
    def observation(self) -> Any:
        return unbatch(self._session.observations, 0)

    def close(self, **_: Any) -> None:
        self._session.close()

    def _show(self, observations: Any) -> Any:
        return flatten(observations, self.scenario)

    def _decide(self, actions: NDArray[Any]) -> Any:
        return unflatten(actions, self.scenario)

    def _start(self, seed: int | None, rng: np.random.Generator) -> Any:
        drawn = TRAINING_SEEDS + rng.integers(TRAINING_SEEDS, size=self._episodes)
        return self._show(self._session.reset(drawn.tolist() if seed is None else range(seed, seed + self._episodes)))

    def _play(self, actions: Any) -> tuple[Any, SessionStep]:
        with refusing_bad_actions():
            if len(actions) != self._episodes:
                raise ValueError(f"expected {self._episodes} actions, got {len(actions)}")
            # The session keeps its decisions, and the caller may use the same array again.
            decision = self._decide(np.array(actions))
        step = self._session.step(decision)
        return self._show(step.observation), step


class _CellsSession(_FlatSession):
    """Adds the choice of an observation's and an action's form."""

    def _choose_forms(self, observation: str, action: str, ranked: bool) -> tuple[Space[Any], Space[Any]]:
        """Returns one episode's spaces."""
        check_choice("observation", observation, ("flat", "features"))
        check_choice("action", action, ("multi-discrete", "discrete"))
        if ranked and observation != "features":
            raise BadInput('ranked: choices are ranked by their features, so give observation="features" too')
        self._ranked = ranked
        scenario, self._shows_features, self._discrete = self.scenario, observation == "features", action == "discrete"
        actions = (
            Discrete(discrete_actions(scenario)) if self._discrete else MultiDiscrete(cells.action_sizes(scenario))
        )
        example = self._show(problem_of(scenario).environment(scenario, "paper", [0]).observe())
        if self._shows_features:
            return Dict({name: Box(0, cells.FLAT_LIMIT, each.shape[1:]) for name, each in example.items()}), actions
        return Box(0, cells.FLAT_LIMIT, example.shape[1:]), actions

    @cached_property
    def _form(self) -> FeatureForm:
        return FeatureForm(self.scenario)

    def _show(self, observations: Any) -> Any:
        if self._ranked:
            self._ranking = self._form.ranking(observations)
            return self._ranking.features()
        return self._form.observe(observations) if self._shows_features else super()._show(observations)

    def _decide(self, actions: NDArray[Any]) -> Any:
        if self._discrete != (actions.ndim == 1):
            wanted = "one integer" if self._discrete else f"{len(cells.action_sizes(self.scenario))} integers"
            raise ValueError(f"an action is {wanted}, not {actions.tolist()[0]}")
        if self._ranked:
            actions = self._ranking.indices(action_entries(actions, self.scenario))
        return super()._decide(actions)

    def _masks(self) -> NDArray[np.bool_]:
        return self._form.masks(self._session.observations, self._discrete, self._ranked)


class CellsEnv(_CellsSession, gymnasium.Env[Any, Any]):
    """Paper B's problem, on any engine.

    Action: the server (one, or one for each cell), then the validator set, the interval and the block size, as indices.
    With `action="discrete"`, one index that counts through their combinations. With `ranked`, 0 is the choice that
    looks best by its features.
    Observation: the fields of `cells.spaces.Observation` but its task table, scaled to about 1. With
    `observation="features"`, a dict with the `cells.action_features` of each choice.
    Reward: the slot's. The last step's info holds the episode's `figures`.
    """

    @checked
    def __init__(
        self,
        scenario: Source = "factory",
        on: str = "twin",
        overrides: Overrides | None = (),
        *,
        observation: str = "flat",
        action: str = "multi-discrete",
        ranked: bool = False,
        render_mode: str | None = None,
    ) -> None:
        super().__init__("cells", scenario, on, overrides, render_mode)
        self.observation_space, self.action_space = self._choose_forms(observation, action, ranked)

    @checked
    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=_usable(seed))
        return _first(self._start(seed, self.np_random)), {}

    @checked
    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        shown, step = self._play([action])
        over = bool(step.figures)
        return _first(shown), float(step.rewards[0]), over, over, {"figures": step.figures[0]} if over else {}

    def action_masks(self) -> NDArray[np.bool_]:
        """Which choices avoid dead servers now. A `MultiDiscrete` action has its entries' masks end to end."""
        return np.asarray(self._masks()[0])


def _usable(seed: int | None) -> int | None:
    if seed is not None and not 0 <= seed < 2**62:
        raise BadInput(f"reset: a seed is from 0 to 2**62 - 1, not {seed}")
    return seed


def _first(shown: Any) -> Any:
    return {name: each[0] for name, each in shown.items()} if isinstance(shown, dict) else shown[0]


class CellsVectorEnv(_CellsSession, VectorEnv[Any, Any, NDArray[Any]]):
    """`CellsEnv` as one batch in `paper` or `twin`. All episodes end together, and the next step starts new ones."""

    @checked
    def __init__(
        self,
        num_envs: int = 1,
        scenario: Source = "factory",
        on: str = "twin",
        overrides: Overrides | None = (),
        *,
        observation: str = "flat",
        action: str = "multi-discrete",
        ranked: bool = False,
        render_mode: str | None = None,
    ) -> None:
        check_choice("on", on, MODELS, "; live nodes back only a single environment")
        if not 1 <= num_envs <= 1_000_000:
            raise BadInput(f"num_envs must be from 1 to 1,000,000, not {num_envs}")
        super().__init__("cells", scenario, on, overrides, render_mode, num_envs)
        self.num_envs, self.metadata, self._over = num_envs, {"autoreset_mode": AutoresetMode.NEXT_STEP}, False
        self.single_observation_space, self.single_action_space = self._choose_forms(observation, action, ranked)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    @property
    def observation(self) -> Any:
        return self._session.observations

    def action_masks(self) -> NDArray[np.bool_]:
        """A row for each episode, as `CellsEnv` gives it."""
        return self._masks()

    @checked
    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        if options:
            raise BadInput(f"the episodes of a batch are reset together, with no options; got {list(options)}")
        super().reset(seed=_usable(seed))
        self._over = False
        return self._start(seed, self.np_random), {}

    @checked
    def step(self, actions: Any) -> tuple[Any, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        info: Info = {}
        if self._over:
            shown, rewards = self.reset()[0], np.zeros(self.num_envs)
        else:
            shown, step = self._play(actions)
            rewards, self._over = step.rewards, bool(step.figures)
            if self._over:
                info = {"figures": np.array(step.figures, object), "_figures": np.ones(self.num_envs, bool)}
        return shown, rewards, np.full(self.num_envs, self._over), np.full(self.num_envs, self._over), info


class DevicesEnv(_FlatSession, ParallelEnv):  # type: ignore[misc]
    """Paper A's problem, on any engine, with an agent for each device.

    Action, in [-1, 1]: a data weight for the device and each server, then a power weight for each of them.
    Observation: the device's own row of `devices.spaces.flatten`.
    Reward: that of the device's tasks that settled in the step. The last step's infos hold the episode's `figures`.
    """

    @checked
    def __init__(
        self,
        scenario: Source = "mobile",
        on: str = "twin",
        overrides: Overrides | None = (),
        *,
        agent_prefix: str = "agent",
        render_mode: str | None = None,
    ) -> None:
        """TorchRL names a group of agents by their prefix, and keeps the name `device` for itself."""
        super().__init__("devices", scenario, on, overrides, render_mode)
        self.metadata, self.render_mode = {"name": "edgeledger_devices_v0", "render_modes": []}, None
        self.possible_agents = [f"{agent_prefix}_{device}" for device in range(self.scenario.devices.count)]
        self.agents: list[str] = []
        self._rng = np.random.default_rng()
        seen, done = (devices.observation_size(self.scenario),), (devices.action_size(self.scenario),)
        self.observation_spaces = {agent: Box(-np.inf, np.inf, seen) for agent in self.possible_agents}
        self.action_spaces = {agent: Box(-1, 1, done) for agent in self.possible_agents}
        self.state_space = Box(-np.inf, np.inf, (len(self.possible_agents) * seen[0],))

    def state(self) -> Vector:
        """All agents' observations, end to end, for a central critic."""
        return flatten(self._session.observations, self.scenario).ravel()

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    @checked
    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[dict[str, Vector], Info]:
        if seed is not None:
            self._rng = np.random.default_rng(_usable(seed))
        self.agents = list(self.possible_agents)
        return self._by_agent(self._start(seed, self._rng)[0]), {agent: {} for agent in self.agents}

    @checked
    def step(self, actions: Mapping[str, Any]) -> tuple[Info, Info, Info, Info, Info]:
        agents = self.possible_agents
        if set(actions) != set(agents):
            raise BadInput(f"every agent acts in every step: expected {agents}, got {list(actions)}")
        vectors, step = self._play([[actions[agent] for agent in agents]])
        if over := bool(step.figures):
            self.agents = []
        infos = {agent: {"figures": step.figures[0]} if over else {} for agent in agents}
        rewards = self._by_agent(step.rewards[0].tolist())
        return self._by_agent(vectors[0]), rewards, dict.fromkeys(agents, over), dict.fromkeys(agents, over), infos

    def _by_agent(self, values: Any) -> Info:
        return dict(zip(self.possible_agents, values, strict=True))
