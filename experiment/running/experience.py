"""Record what a policy saw and did, for offline learning."""

from pathlib import Path
from typing import Any

import numpy as np

from edgeledger.controller.cells.spaces import Decision, Observation, Stage, flatten_action
from edgeledger.controller.problem import Policy
from edgeledger.controller.users_part import users_part
from edgeledger.experiment.results.folder import replacing
from edgeledger.experiment.running.user_io import flatten
from edgeledger.model.episode import Columns, Episode
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import draw_world

FORMAT = 1


class Recorder:
    """Stands in for the policy of one episode."""

    def __init__(self, policy: Policy, scenario: Scenario, seed: int) -> None:
        self._policy, self._scenario, self._seed = policy, scenario, seed
        self.users_part = users_part(policy)
        self._steps: list[Columns] = []
        self._usual_audit = np.full((1, len(scenario.servers)), scenario.ledger.audit_share)

    def decide(self, observation: Any) -> Any:
        decision = self._policy.decide(observation)
        step = {
            **_fields("observation", observation),
            **_fields("action", decision),
            "action_audit": np.array(decision.audit) if decision.audit.size else self._usual_audit,
            "observations": flatten(observation, self._scenario),
        }
        if isinstance(decision, Decision):
            step |= {"actions": flatten_action(decision, self._scenario), **_placements(observation, decision)}
        else:
            step["actions"] = np.concatenate([decision.shares, decision.powers_w], axis=-1)
        self._steps.append(step)
        return decision

    def save(self, episode: Episode, file: Path) -> None:
        """Arrays with a row for each slot that the policy was asked about, or for each task that it placed singly."""
        scenario, tasks, rewards = self._scenario, episode.tasks, episode.slots["reward"]
        steps = [step for step in self._steps if step["observation_slot"][0] < len(rewards)]
        if not steps:
            return
        arrays = {name: np.concatenate([step[name] for step in steps]) for name in steps[0]}
        slots = arrays["observation_slot"]
        arrays["rewards"] = rewards[slots]
        if "device" in tasks:
            earned = np.zeros((len(rewards), scenario.devices.count))
            np.add.at(
                earned, (draw_world(scenario, self._seed).slot[tasks["task_id"]], tasks["device"]), tasks["reward"]
            )
            arrays["device_rewards"] = earned[slots]
        with replacing(file) as partial, partial.open("wb") as stream:
            np.savez_compressed(stream, allow_pickle=False, format=FORMAT, **arrays)


def _fields(prefix: str, batch: Any) -> Columns:
    """Copies of all but the `task_` fields, whose width varies from slot to slot."""
    return {f"{prefix}_{name}": np.array(value) for name, value in vars(batch).items() if not name.startswith("task_")}


def _placements(observation: Observation, decision: Decision) -> Columns:
    """A row for each new task that the decision names a server for."""
    new_ids = observation.task_id[0][observation.task_stage[0] == Stage.NEW]
    count = min(len(new_ids), decision.task_server.shape[1])
    return {
        "action_task_slot": np.full(count, observation.slot[0], np.int64),
        "action_task_id": new_ids[:count].astype(np.int64),
        "action_task_server": decision.task_server[0, :count].astype(np.int64),
    }
