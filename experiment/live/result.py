"""What a live run shows while it goes on, and what it returns."""

from dataclasses import dataclass
from typing import Any

from edgeledger.model.episode import Episode
from edgeledger.model.feedback import Feedback


@dataclass(frozen=True)
class Snapshot:
    """The testbed at the start of a slot. Slots go on being counted while open tasks drain."""

    slot: int
    time_s: float
    outcomes: dict[str, int]
    """Tasks so far, by outcome."""
    open_tasks: int
    queue_tasks: list[int]
    server_up: list[bool]
    height: int
    validators: list[int]
    """The servers that are seated, with the interval and block size in force."""
    interval_s: float
    block_bits: float
    decision: Any
    """The latest decision, as a batch of one. None before the first."""
    reward: float
    """Earned in the slot that just ended, as are the next three."""
    rewards: list[float]
    """For `devices`, each device's reward for its tasks that settled. Otherwise empty."""
    latency_s: float
    """The mean over tasks that became final. NaN if none did."""
    throughput_per_s: float
    feedback: Feedback | None = None
    """For a policy, on the slot that just ended."""


@dataclass(frozen=True)
class LiveResult:
    episode: Episode
    """After an interruption, only the slots that began before it."""
    work_scale: float
    time_scale: float
    faithful: bool
    advice: str
    """Why the run was not faithful, and which setting to change. Empty if it was."""
    interrupted: bool
    ledger: dict[str, Any]
    """`blocks`, `replicas`, `agree`, why each replica is `missing`, and where those are `left_in`."""
    extras: dict[str, Any]
    """Further entries for the summary."""

    def conditions(self, error: BaseException | None) -> dict[str, Any]:
        """The summary's entries that are not figures of the episode. `error` is what ended the run, if anything did."""
        entries = {name: value for name, value in vars(self).items() if name not in ("episode", "extras")}
        return entries | {"error": error and (str(error) or repr(error))} | self.extras
