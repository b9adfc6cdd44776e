"""Record what a policy saw and did, for offline learning."""

from pathlib import Path
from typing import Any

import numpy as np

from edgeledger.controller.cells.spaces import flatten_action
from edgeledger.controller.problem import Policy
from edgeledger.experiment.results.folder import replacing
from edgeledger.experiment.running.user_io import flatten, join
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario

FORMAT = 1


class Recorder:
    """Stands in for the policy of one episode."""

    def __init__(self, policy: Policy, scenario: Scenario) -> None:
        self.policy, self._scenario = policy, scenario
        self._steps: list[tuple[Any, Any]] = []

    def decide(self, observation: Any) -> Any:
        decision = self.policy.decide(observation)
        self._steps.append((observation, decision))
        return decision

    def save(self, episode: Episode, file: Path) -> None:
        """Arrays with a row for each slot that the policy was asked about."""
        scenario, rewards = self._scenario, episode.slots["reward"]
        steps = [step for step in self._steps if step[0].slot[0] < len(rewards)]
        if not steps:
            return
        observations, decisions = [seen for seen, _ in steps], join([decision for _, decision in steps])
        named = [name for name in vars(observations[0]) if not name.startswith("task_")]
        arrays = {
            f"observation_{name}": np.concatenate([getattr(seen, name) for seen in observations]) for name in named
        }
        arrays |= {f"action_{name}": part for name, part in vars(decisions).items()}
        slots = arrays["observation_slot"]
        arrays["observations"] = np.concatenate([flatten(seen, scenario) for seen in observations])
        arrays["rewards"] = rewards[slots]
        if scenario.problem == "devices":
            arrays["actions"] = np.concatenate([decisions.shares, decisions.powers_w], axis=-1)
            arrays["device_rewards"] = episode.tasks["reward"].reshape(-1, scenario.devices.count)[slots]
        else:
            arrays["actions"] = flatten_action(decisions, scenario)
        with replacing(file) as partial, partial.open("wb") as stream:
            np.savez_compressed(stream, allow_pickle=False, format=FORMAT, **arrays)
