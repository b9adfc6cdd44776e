"""A run on `paper` or in the twin."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeledger.controller.problem import Model, Policy, Progress, problem_of
from edgeledger.experiment.results.incidents import fault_entries
from edgeledger.experiment.results.writer import RunWriter
from edgeledger.experiment.running.policies import Player, Ready
from edgeledger.experiment.running.simulate import Replayable, simulate
from edgeledger.experiment.running.terminal import progress_bar
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario

# The tables are saved after this long, and again when ten times as long has passed as the last saving took.
_SAVE_EVERY_S, _WAIT_PER_SAVING = 2.0, 10
_MOST_TASKS_SAVED = 3_000_000
"""Saving replays the run in a second environment. A larger run has no memory to spare, and is written at its end."""


@dataclass(frozen=True)
class ModelEngine:
    model: Model

    @property
    def name(self) -> str:
        return self.model

    def check(self, scenario: Scenario) -> None:
        """A model needs nothing from the host."""

    def player(self, policy: Ready, scenario: Scenario, seed: int) -> Policy:
        return policy.build(scenario, self.model, [seed])

    def train(self, scenario: Scenario, algorithm: str, seed: int, file: Path, device: str, bar: Progress) -> None:
        problem_of(scenario).train(algorithm, scenario, self.model, {seed: file}, device, bar)

    def play(self, name: str, policy: Player, seed: int, writer: RunWriter, progress: bool) -> Episode:
        assert not isinstance(policy, str | Path)
        scenario = writer.scenario
        player = Replayable(scenario, self.model, policy, seed)
        played, save_at = 0, time.monotonic() + _SAVE_EVERY_S
        saves = writer.saves and scenario.expected_tasks <= _MOST_TASKS_SAVED

        def write(episode: Episode, error: str | None) -> None:
            ledger: dict[str, Any] = {"blocks": len(episode.blocks["height"]), "replicas": 0, "agree": None}
            conditions: dict[str, Any] = {
                "work_scale": None,
                "time_scale": None,
                "faithful": True,
                "advice": "",
                "interrupted": played < scenario.slots,
                "error": error,
                "ledger": ledger | {"missing": {}, "left_in": None},
                "decision_wall_s": player.decision_wall_s,
                **fault_entries(scenario, episode),
            }
            conditions["notes"] = [*conditions.get("notes", ()), *stated_figures(scenario, self.model)]
            writer.write(episode, conditions)

        def stop_after(slots: int) -> bool:
            nonlocal played, save_at
            played = slots
            advance(slots / scenario.slots, "")
            if saves and (began := time.monotonic()) > save_at and slots < scenario.slots:
                writer.replace_tables(player.episode(slots))
                now = time.monotonic()
                save_at = now + max(_SAVE_EVERY_S, _WAIT_PER_SAVING * (now - began))
            return writer.stop.is_set()

        writer.begin()
        try:
            with progress_bar(f"Running {name} on {self.model}", progress) as advance:
                [episode] = simulate(scenario, self.model, player, [seed], stop_after)
        except Exception as error:
            if played:
                with suppress(Exception):  # The first error is the one to report, and may well come again.
                    write(player.episode(played), str(error))
            raise
        write(episode, None)
        return episode


def stated_figures(scenario: Scenario, model: Model) -> list[str]:
    """A note for a scenario that leaves to the real world what a model must take from its keys."""
    real = {"speeds and cycles": scenario.execution == "measured", "rates and delays": not scenario.links.emulate}
    if stated := [what for what, is_real in real.items() if is_real]:
        engine = "twin" if model == "twin" else "paper engine"
        return [f"The {engine} goes by the stated {', '.join(stated)}; `edgeledger calibrate` fits them to a live run."]
    return []
