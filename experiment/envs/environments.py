"""Gymnasium environments for `cells`, and a PettingZoo environment for `devices`.

An episode is the scenario's slots. Its last step pays for every task that is still open, so nothing is left to earn and
the step is `terminated`: a library must not add its estimate of the future. It is `truncated` too, as time has run out.

`reset(seed=n)` gives the tasks of `edgeledger run --seed n`. A reset without a seed draws one from the training range,
which no evaluation uses. Each environment's attribute `observation` holds the latest observation with named fields.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.devices import spaces as devices
from edgeledger.controller.problem import problem_of
from edgeledger.experiment.envs.sessions import SessionStep, open_session
from edgeledger.experiment.running.options import MODELS, Source, check_choice
from edgeledger.experiment.running.user_io import flatten, unbatch, unflatten
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS

Vector = NDArray[np.float32]
Info = dict[str, Any]


class _FlatSession:
    """A session in flat vectors."""

    def __init__(self, problem: str, source: Source, on: str, overrides: Sequence[str], episodes: int = 1) -> None:
        self.scenario = load_scenario(source, overrides)
        if self.scenario.problem != problem:
            fix = "use Cells-v0 for cells and DevicesEnv for devices"
            raise BadInput(f"{self.scenario.name}: problem: this environment is for {problem}; {fix}")
        agents = self.scenario.devices.count if problem == "devices" else 0
        self._session, self._episodes = open_session(self.scenario, on, agents), episodes

    @property
    def observation(self) -> Any:
        return unbatch(self._observations, 0)

    def close(self, **_: Any) -> None:
        self._session.close()

    def _start(self, seed: int | None, rng: np.random.Generator) -> Vector:
        drawn = TRAINING_SEEDS + rng.integers(TRAINING_SEEDS, size=self._episodes)
        self._observations = self._session.reset(drawn.tolist() if seed is None else range(seed, seed + self._episodes))
        return flatten(self._observations, self.scenario)

    def _play(self, actions: Any) -> tuple[Vector, SessionStep]:
        if len(actions) != self._episodes:
            raise ValueError(f"expected {self._episodes} actions, got {len(actions)}")
        step = self._session.step(unflatten(actions, self.scenario))
        self._observations = step.observation
        return flatten(step.observation, self.scenario), step


def _cells_spaces(scenario: Scenario) -> tuple[gymnasium.Space[Any], gymnasium.Space[Any]]:
    example = flatten(problem_of(scenario).environment(scenario, "paper", [0]).observe(), scenario)
    return Box(0, cells.FLAT_LIMIT, example.shape[1:]), MultiDiscrete(cells.action_sizes(scenario))


class CellsEnv(_FlatSession, gymnasium.Env[Vector, Any]):
    """Paper B's problem, on any engine.

    Action: the server (one, or one for each cell), then the validator set, the interval and the block size, as indices.
    Observation: the fields of `cells.spaces.Observation` but its task table, scaled to about 1.
    Reward: the slot's. The last step's info holds the episode's `figures`.
    """

    def __init__(self, scenario: Source = "factory", on: str = "twin", overrides: Sequence[str] = ()) -> None:
        super().__init__("cells", scenario, on, overrides)
        self.observation_space, self.action_space = _cells_spaces(self.scenario)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Vector, Info]:
        super().reset(seed=seed)
        return self._start(seed, self.np_random)[0], {}

    def step(self, action: Any) -> tuple[Vector, float, bool, bool, Info]:
        vectors, step = self._play([action])
        over = bool(step.figures)
        return vectors[0], float(step.rewards[0]), over, over, {"figures": step.figures[0]} if over else {}


class CellsVectorEnv(_FlatSession, VectorEnv[Vector, Any, NDArray[Any]]):
    """`CellsEnv` as one batch in `paper` or `twin`. All episodes end together, and the next step starts new ones."""

    def __init__(
        self, num_envs: int = 1, scenario: Source = "factory", on: str = "twin", overrides: Sequence[str] = ()
    ) -> None:
        check_choice("on", on, MODELS, "; live nodes back only a single environment")
        super().__init__("cells", scenario, on, overrides, num_envs)
        self.num_envs, self.metadata, self._over = num_envs, {"autoreset_mode": AutoresetMode.NEXT_STEP}, False
        self.single_observation_space, self.single_action_space = _cells_spaces(self.scenario)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    @property
    def observation(self) -> Any:
        return self._observations

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Vector, Info]:
        if options:
            raise ValueError(f"the episodes of a batch are reset together, with no options; got {list(options)}")
        super().reset(seed=seed)
        self._over = False
        return self._start(seed, self.np_random), {}

    def step(self, actions: Any) -> tuple[Vector, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        info: Info = {}
        if self._over:
            vectors, rewards = self.reset()[0], np.zeros(self.num_envs)
        else:
            vectors, step = self._play(actions)
            rewards, self._over = step.rewards, bool(step.figures)
            if self._over:
                info = {"figures": np.array(step.figures, object), "_figures": np.ones(self.num_envs, bool)}
        return vectors, rewards, np.full(self.num_envs, self._over), np.full(self.num_envs, self._over), info


class DevicesEnv(_FlatSession, ParallelEnv):  # type: ignore[misc]
    """Paper A's problem, on any engine, with an agent for each device.

    Action, in [-1, 1]: a data weight for the device and each server, then a power weight for each of them.
    Observation: the device's own row of `devices.spaces.flatten`.
    Reward: that of the device's tasks that settled in the step. The last step's infos hold the episode's `figures`.
    """

    def __init__(self, scenario: Source = "mobile", on: str = "twin", overrides: Sequence[str] = ()) -> None:
        super().__init__("devices", scenario, on, overrides)
        self.metadata, self.render_mode = {"name": "edgeledger_devices_v0", "render_modes": []}, None
        self.possible_agents = [f"device_{device}" for device in range(self.scenario.devices.count)]
        self.agents: list[str] = []
        self._rng = np.random.default_rng()
        seen, done = (devices.observation_size(self.scenario),), (devices.action_size(self.scenario),)
        self.observation_spaces = {agent: Box(-np.inf, np.inf, seen) for agent in self.possible_agents}
        self.action_spaces = {agent: Box(-1, 1, done) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[dict[str, Vector], Info]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return self._by_agent(self._start(seed, self._rng)[0]), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[Info, Info, Info, Info, Info]:
        agents = self.possible_agents
        if set(actions) != set(agents):
            raise ValueError(f"every agent acts in every step: expected {agents}, got {list(actions)}")
        vectors, step = self._play([[actions[agent] for agent in agents]])
        if over := bool(step.figures):
            self.agents = []
        infos = {agent: {"figures": step.figures[0]} if over else {} for agent in agents}
        rewards = self._by_agent(step.rewards[0].tolist())
        return self._by_agent(vectors[0]), rewards, dict.fromkeys(agents, over), dict.fromkeys(agents, over), infos

    def _by_agent(self, values: Any) -> Info:
        return dict(zip(self.possible_agents, values, strict=True))
