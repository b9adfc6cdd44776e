"""A policy file of `generalist`, loaded for one scenario."""

from pathlib import Path

import numpy as np

from edgeledger.controller.cells.generalist import network
from edgeledger.controller.cells.generalist.policy import Generalist
from edgeledger.controller.cells.generalist.settings import GeneralistSettings
from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.learning.files import PolicyFile
from edgeledger.controller.problem import Model
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

_DURING_A_RUN = GeneralistSettings(pairs=16, episode_slots=20, learning_rate=0.2)
"""A lesson is about a tenth of a second's work."""


class TrainedGeneralist(Generalist):
    def __init__(self, file: Path, stored: PolicyFile, scenario: Scenario, model: Model) -> None:
        weights = stored.weights.get("weights", np.zeros(0))
        if weights.size != network.SIZE or not np.isfinite(weights).all():
            raise BadInput(
                f"{file}: it lacks the {network.SIZE:,} finite weights of this version's generalist; "
                "train again with `edgeledger train`"
            )
        if model == "paper" and scenario.cells.server_choice == "per_task":  # The equations place whole cells.
            scenario = scenario.replace(cells=scenario.cells.replace(server_choice="per_cell"))
        self._weights = self._first = weights.reshape(network.SIZE)
        self._random = np.random.default_rng(stored.seed)
        super().__init__(scenario, self._weights[None])

    def learn(self, seen: Observation, decision: Decision, reward: Array, next_seen: Observation) -> dict[str, float]:
        """Practise in the twin at the speeds that were just seen. Another thread may call `decide`, which never waits.

        The run's faults are left out: the policy is not told what is to come.
        """
        from edgeledger.controller.cells.generalist.evolution import excerpt, moved, play_batch

        scenario, settings = self._scenario, _DURING_A_RUN
        speeds_hz = np.minimum(next_seen.speed_hz[0], [server.speed for server in scenario.servers]).clip(min=1.0)
        servers = tuple(each.replace(speed=float(hz)) for each, hz in zip(scenario.servers, speeds_hz, strict=True))
        scenario = excerpt(scenario.replace(servers=servers), settings.episode_slots, int(next_seen.slot[0]))
        lesson = play_batch(scenario, self._weights, settings, self._random, "cpu")
        self._weights = moved(self._weights, self._first, [lesson], settings.learning_rate, settings.decay)
        self.use(self._weights[None])
        return {"reward": lesson.reward}
