"""The tasks that settled in the twin's last slot, for a user's reward function and for a policy's feedback.

This runs on the host, and only where a user's code asks for it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.device_model import DeviceModel
from edgeledger.model.episode import Columns
from edgeledger.model.feedback import Feedback, RewardBook
from edgeledger.model.reward import task_rewards, user_columns, user_rewards
from edgeledger.scenario.world import FAILED, LATE, ON_TIME, STAGES
from edgeledger.twin import records
from edgeledger.twin.episodes import Episodes, draw_worlds


class _Settled(NamedTuple):
    """Some tasks of a batch, in order of episode."""

    episode: NDArray[np.intp]
    source: NDArray[Any]
    tasks: Columns


class _Settling:
    """Finds each task once it has settled: as it truly did, or `as_seen` by its cell.

    As in `model.reward`, a cell's task that truly fails settles only in the drain. Its cell knows when it gives up.
    A cell also sees a task settle again when its result is replaced.
    """

    def __init__(self, episodes: Episodes, as_seen: bool) -> None:
        self._episodes, self._as_seen, self._first_open = episodes, as_seen, 0
        self._taken = np.zeros(episodes.state.indices.shape[::2], bool)
        self._may_repeat = as_seen and episodes.setup.trust.has_adversaries
        self._latency_taken_s = np.zeros(self._taken.shape if self._may_repeat else (episodes.rows, 0))

    def take(self, drained: bool) -> _Settled:
        """Those that settled since the last call."""
        episodes, fetch, first = self._episodes, self._episodes.backend.fetch, self._first_open
        window = np.s_[..., first : fetch(episodes.state.progress)["next_task"].max()]
        numbers, indices = (
            fetch(each)[window].swapaxes(0, 1) for each in (episodes.state.numbers, episodes.state.indices)
        )
        tasks = episodes.task_columns(numbers, indices)
        if self._may_repeat:
            tasks |= _outcomes_as_seen(tasks)
            self._taken[window] &= ~(tasks["latency_s"] > self._latency_taken_s[window] + 1e-9)
        after_s = np.where(
            tasks["outcome"] <= LATE, tasks["latency_s"], tasks["dispatch_s"] + np.nan_to_num(tasks["upload_s"])
        )
        ended = ~(tasks["created_s"] + after_s >= episodes.slot * episodes.scenario.slot)
        if not (self._as_seen or episodes.setup.splits):
            ended &= tasks["outcome"] != FAILED
        played = indices[records.SLOT] < episodes.slot
        due = (indices[records.PLACE] == 0) & played & (ended | drained) & ~self._taken[window]

        self._taken[window] |= due
        if self._may_repeat:
            self._latency_taken_s[window][due] = tasks["latency_s"][due]
        else:
            done = (self._taken[window] | (indices[records.SLOT] == records.LATER)).all(axis=0)
            self._first_open += int(np.append(done, False).argmin())
        episode, place = np.nonzero(due)
        chosen = {name: column[due] for name, column in tasks.items()}
        return _Settled(episode, indices[records.SOURCE][due], {"task_id": first + place, **chosen})

    def copy_rows(self, sources: Any) -> None:
        self._taken, self._latency_taken_s = self._taken[sources.tolist()], self._latency_taken_s[sources.tolist()]


def _outcomes_as_seen(tasks: Columns) -> Columns:
    """The twin's row of a task with a forged result is that of a failure, but it has every stage's time."""
    stages_s = sum(tasks[f"{stage}_s"] for stage in STAGES)
    forged = (tasks["outcome"] == FAILED) & np.isfinite(stages_s)
    seen = np.where(stages_s <= tasks["deadline_s"], ON_TIME, LATE)
    return {
        "outcome": np.where(forged, seen, tasks["outcome"]),
        "latency_s": np.where(forged, stages_s, tasks["latency_s"]),
    }


class OwnReward:
    """A user's reward function."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes, self._settling = episodes, _Settling(episodes, as_seen=False)

    def of_last_slot(self, drained: bool = False) -> NDArray[np.float64]:
        """[episodes, earners]: the sum over the tasks that settled since the last call."""
        episodes, scenario, splits = self._episodes, self._episodes.scenario, self._episodes.setup.splits
        episode, source, tasks = self._settling.take(drained)
        rewards = user_rewards(scenario, tasks if splits else user_columns(tasks))
        totals = np.zeros((episodes.rows, episodes.state.rewards.shape[2]))
        np.add.at(totals, (episode, source * splits), rewards)
        return totals if splits else totals / scenario.slot

    def copy_rows(self, sources: Any) -> None:
        self._settling.copy_rows(sources)


class TwinFeedback:
    def __init__(self, episodes: Episodes, seeds: Sequence[int]) -> None:
        self._episodes, self._settling = episodes, _Settling(episodes, as_seen=True)
        self._books = [RewardBook(episodes.scenario, world) for world in draw_worlds(episodes.scenario, seeds)]

    def of_last_slot(self, drained: bool) -> list[Feedback]:
        episode, _, settled = self._settling.take(drained)
        bounds, feedback = np.searchsorted(episode, np.arange(len(self._books) + 1)), []
        for row, book in enumerate(self._books):
            tasks = {name: column[bounds[row] : bounds[row + 1]] for name, column in settled.items()}
            feedback.append(book.close(self._episodes.slot - 1, tasks | {"reward": self._rewards(row, tasks)}))
        return feedback

    def _rewards(self, row: int, tasks: Columns) -> NDArray[np.float64]:
        """The kernel's own rewards know which results were forged, so these are worked out from what cells saw."""
        episodes, scenario = self._episodes, self._episodes.scenario
        if not episodes.setup.splits:
            needs_blocks = scenario.reward.objective == "paper-b"
            blocks = episodes.block_columns(episodes.fetched()[0], row) if needs_blocks else {}
            return task_rewards(scenario, tasks, blocks)
        if scenario.reward.function:
            return user_rewards(scenario, tasks | {"reward": self._paper_a_rewards(tasks)})
        return self._paper_a_rewards(tasks)

    def _paper_a_rewards(self, tasks: Columns) -> NDArray[np.float64]:
        scenario = self._episodes.scenario
        figures = (tasks[name] for name in ("privacy", "tokens", "latency_s", "energy_j", "deadline_s"))
        rewards = DeviceModel.of(scenario).reward(tasks["server"] >= 0, *figures)
        return np.asarray(rewards * np.take(scenario.workload.weights, tasks.get("class", 0)))
