"""The measure of paper B's Figure 5: the time until a set total of cycles is done, whatever constraints were broken."""

import numpy as np
from numpy.typing import NDArray

from edgeledger.experiment.results.measures import Row
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario

WORK_SHARE = 0.5
"""The set total, as a share of the cycles that an episode offers."""


def work_times(episode: Episode, scenario: Scenario) -> Row:
    """The times of an episode on `paper`, to record the total and merely to execute it.

    The paper counts work by Eq 12, which leaves out what the blocks have no room for. Execution alone keeps pace with
    the arrivals on any server that is fast enough, and no ledger setting bears on it.
    """
    tasks, blocks = episode.tasks, episode.blocks
    total, final_s = WORK_SHARE * tasks["cycles"].sum(), tasks["created_s"] + tasks["latency_s"]
    room = np.array([scenario.ledger.capacity(bits) for bits in blocks["block_bits"]])
    share = np.minimum(room * scenario.slot / blocks["interval_s"] / np.maximum(blocks["records"], 1), 1)
    return {
        "recorded_time_s": _time_to(total, final_s, tasks["cycles"] * share[tasks["block"] - 1]),
        "executed_time_s": _time_to(total, final_s - tasks["finality_s"], tasks["cycles"]),
    }


def _time_to(total: float, done_s: NDArray[np.float64], cycles: NDArray[np.float64]) -> float | None:
    """An episode that ends short of the total goes on at its mean rate, so that the slowest are not left out."""
    order = np.argsort(done_s)[: np.isfinite(done_s).sum()]
    if not len(order):
        return None
    done = cycles[order].cumsum()
    reached = min(int(np.searchsorted(done, total)), len(order) - 1)
    return float(done_s[order[reached]] * max(total / done[reached], 1))
