"""A user's reward function in the twin. It runs on the host, on the tasks that settled in each slot."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.reward import user_columns, user_rewards
from edgeledger.scenario.world import FAILED, LATE
from edgeledger.twin import records
from edgeledger.twin.episodes import Episodes


class OwnReward:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes, self._first_unpaid = episodes, 0
        self._paid = np.zeros(episodes.state.indices.shape[::2], bool)

    def of_last_slot(self, drained: bool = False) -> NDArray[np.float64]:
        """[episodes, earners]: the sum over the tasks that settled since the last call.

        As in `model.reward`, a cell's task that fails is paid only in the drain.
        """
        episodes, scenario, fetch = self._episodes, self._episodes.scenario, self._episodes.backend.fetch
        offered, splits = fetch(episodes.state.progress)["next_task"], episodes.setup.splits
        window = np.s_[..., self._first_unpaid : offered.max()]
        numbers, indices = (
            fetch(each)[window].swapaxes(0, 1) for each in (episodes.state.numbers, episodes.state.indices)
        )
        tasks = episodes.task_columns(numbers, indices)
        unplayed = indices[records.SLOT] >= episodes.slot
        after_s = np.where(
            tasks["outcome"] <= LATE, tasks["latency_s"], tasks["dispatch_s"] + np.nan_to_num(tasks["upload_s"])
        )
        ended = ~(tasks["created_s"] + after_s >= episodes.slot * scenario.slot) & (
            splits | (tasks["outcome"] != FAILED)
        )
        due = (indices[records.PLACE] == 0) & ~unplayed & (ended | drained) & ~self._paid[window]

        self._paid[window] |= due
        done = (self._paid[window] | (indices[records.SLOT] == records.LATER)).all(axis=0)
        self._first_unpaid += int(np.append(done, False).argmin())
        told = tasks if splits else user_columns(tasks)
        rewards = user_rewards(scenario, {name: column[due] for name, column in told.items()})
        totals = np.zeros((episodes.rows, episodes.state.rewards.shape[2]))
        np.add.at(totals, (np.nonzero(due)[0], indices[records.SOURCE][due] * splits), rewards)
        return totals if splits else totals / scenario.slot

    def copy_rows(self, sources: Any) -> None:
        self._paid = self._paid[sources.tolist()]
