"""The policies that need no training: `random`, `nearest` and `search`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.devices.paper import DevicesPaper
from edgeledger.controller.devices.spaces import Decision, Observation, action_size, to_one_server
from edgeledger.controller.problem import Model, Policy
from edgeledger.model.capacity import agreement_hops
from edgeledger.model.device_model import DeviceModel
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS
from edgeledger.scenario.world.streams import Stream

if TYPE_CHECKING:
    from edgeledger.controller.devices.twin import DevicesTwin

Floats = NDArray[np.float64]
Engine = Callable[[Scenario, Sequence[int]], "DevicesPaper | DevicesTwin"]


def best_value(
    scenario: Scenario, engine: Engine, policy_with: Callable[[Floats], Policy], values: Floats, tasks: int
) -> float:
    """The value of a policy's one parameter that earns most over about `tasks` tasks of training worlds."""
    slots = min(scenario.slots, math.ceil(tasks / scenario.devices.count))
    worlds = min(math.ceil(tasks / scenario.devices.count / slots), 32)
    short = scenario.model_copy(update={"duration": slots * scenario.slot})
    episodes = engine(short, [TRAINING_SEEDS + world for _ in values for world in range(worlds)])
    policy = policy_with(np.repeat(values, worlds)[:, None])
    for _ in range(slots):
        episodes.advance(policy.decide(episodes.observe()))
    return float(values[episodes.task_rewards().reshape(len(values), -1).mean(axis=-1).argmax()])


def by_distance(model: DeviceModel, observation: Observation) -> NDArray[np.intp]:
    """[B, D, S]: each device's servers, the live ones first and the nearest first."""
    distances_m = np.where(observation.server_hz[:, None] > 0, model.distances_m(observation.positions_m), np.inf)
    return distances_m.argsort(axis=-1, kind="stable")


def usual_ledger(scenario: Scenario, model: Model) -> tuple[NDArray[np.bool_], float, float]:
    """A cautious guess at who verifies a block, the rate at which it reaches them, and the time for messages."""
    ledger = scenario.ledger
    verifiers = scenario.devices.verifiers if model == "paper" else ledger.validators - 1
    verifiers = min(verifiers, len(scenario.edges) - 1) * (ledger.consensus != "none")
    slowest = sorted(scenario.edges, key=lambda edge: scenario.servers[edge].speed)[:verifiers]
    # The closed form knows no messages: four hops until the result is back, and then two blocks' worth, its own and
    # one that is already in flight.
    hops, wait_s = (4, 0.0) if ledger.consensus == "none" else (4 + 2 * agreement_hops(scenario), ledger.intervals[0])
    unseen_s = 0.0 if model == "paper" else hops * scenario.links.delay + wait_s
    return np.isin(np.arange(len(scenario.servers)), slowest), min(scenario.links.rates), unseen_s


class RandomSplit:
    """A uniform draw from the learners' action space."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self._model, self._shape = DeviceModel.of(scenario), (scenario.devices.count, action_size(scenario))
        self._generators = [Stream.RANDOM_POLICY.of(seed) for seed in seeds]

    def decide(self, observation: Observation) -> Decision:
        return Decision(*self._model.decode(np.stack([each.uniform(-1, 1, self._shape) for each in self._generators])))


class NearestSplit:
    """One fixed share of every task goes to the nearest live server, at full power."""

    def __init__(self, scenario: Scenario, share: float | Floats) -> None:
        self._model, self.share = DeviceModel.of(scenario), share

    def decide(self, observation: Observation) -> Decision:
        nearest = by_distance(self._model, observation)[..., 0]
        return to_one_server(nearest, self.share, self._model.device_w, len(self._model.cores))

    @classmethod
    def tuned(cls, scenario: Scenario, engine: Engine) -> Self:
        """With the best share, to a hundredth."""
        rough = best_value(scenario, engine, partial(cls, scenario), np.arange(1, 11) / 10, tasks=1000)
        near = np.clip(rough + np.arange(-7, 8) / 100, 0.01, 1)
        return cls(scenario, best_value(scenario, engine, partial(cls, scenario), near, tasks=5000))


class SplitSearch:
    """For each task, the server, share and power with the best closed-form reward, found on ever finer grids.

    Devices first choose between their two nearest servers, each supposing that the others go to their nearest. Then
    they fit share and power to the crowd that results. Splitting a task among servers is not tried.
    """

    COARSE = np.stack(np.meshgrid(np.linspace(0.05, 1, 12), np.linspace(-2.4, 0, 5)), axis=-1).reshape(-1, 2)
    """Pairs of a share and the base-10 logarithm of the part of full power."""
    AROUND = np.stack(np.meshgrid(np.linspace(-0.08, 0.08, 5), np.linspace(-0.5, 0.5, 5)), axis=-1).reshape(-1, 2)

    def __init__(self, scenario: Scenario, model: Model, ledger_wait_s: float | Floats = 0.0) -> None:
        """`ledger_wait_s` allows for the other devices' records that an offloaded part waits behind."""
        self._model = DeviceModel.of(scenario)
        self._verifiers, self._wired_bps, unseen_s = usual_ledger(scenario, model)
        self._waits_s = unseen_s + np.multiply.outer(ledger_wait_s, np.arange(len(self._verifiers) + 1) > 0)

    @classmethod
    def tuned(cls, scenario: Scenario, twin: Engine) -> Self:
        """For the twin and live nodes, with the best allowance for the shared ledger."""
        waits_s = scenario.workload.mean_deadline * np.arange(5) / 10
        return cls(scenario, "twin", best_value(scenario, twin, partial(cls, scenario, "twin"), waits_s, tasks=1800))

    def decide(self, observation: Observation) -> Decision:
        choices = by_distance(self._model, observation)[..., :2]
        _, rewards = self._fit(observation, choices, choices[..., :1], zooms=1)
        server = np.take_along_axis(choices, rewards.argmax(axis=-1, keepdims=True), axis=-1)
        best, _ = self._fit(observation, server, server, zooms=4)
        return self._decision(server[..., 0], best[..., 0, :])

    def _decision(self, server: NDArray[np.intp], point: Floats) -> Decision:
        return to_one_server(server, point[..., 0], self._model.device_w * 10 ** point[..., 1], len(self._verifiers))

    def _fit(
        self, observation: Observation, choices: NDArray[np.intp], crowd: NDArray[np.intp], zooms: int
    ) -> tuple[Floats, Floats]:
        """The best point and its reward for each of [B, D, K] `choices`, while the other devices use `crowd`."""
        model, server_hz = self._model, observation.server_hz[:, None]
        using = crowd == np.arange(len(self._verifiers))
        users = using.sum(axis=1, keepdims=True) - using + 1
        slowdowns = (np.maximum(users / model.cores, 1) * model.hz[1:] / np.maximum(server_hz, 1))[:, :, None, None]
        waits_s = (observation.backlog_s + self._waits_s)[:, :, None, None]
        deadline_s = observation.deadline_s[..., None, None]
        task = [column[:, :, None, None] for column in (observation.positions_m, observation.bits, observation.cycles)]

        points = np.broadcast_to(self.COARSE, (*choices.shape, *self.COARSE.shape))
        for zoom in range(zooms + 1):
            tried = self._decision(choices[..., None], points)
            parts = model.split(tried.shares, tried.powers_w, *task)
            parts = replace(parts, upload_s=parts.upload_s + waits_s * parts.used)
            costs, _ = model.closed_form(tried.shares, parts, slowdowns, deadline_s, self._verifiers, self._wired_bps)
            # Among points that are all late, the least late leads towards those that are not.
            scores = np.nan_to_num(costs.reward - np.maximum(costs.latency_s - deadline_s, 0), nan=-np.inf)
            best = np.take_along_axis(points, scores.argmax(axis=-1)[..., None, None], axis=-2)
            points = np.clip(best + self.AROUND / 2.5**zoom, (0.01, -4), (1, 0))
        return best[..., 0, :], scores.max(axis=-1)
