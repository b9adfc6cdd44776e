"""The adversaries of one episode: its faults as the arrays that `conduct` reads, and one server's view of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model import conduct
from edgeledger.model.conduct import MISCONDUCT, NO_ONE
from edgeledger.model.faults import FaultWindow


def salt_of(seed: int) -> int:
    """Makes the draws of one seed differ from another's."""
    return int(np.random.SeedSequence(seed).generate_state(1)[0])


def misconducts_of(windows: Sequence[FaultWindow]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """A `MISCONDUCT` for each server of each such fault, and [lists, tasks]: what users' adversaries chose."""
    rows: list[tuple[Any, ...]] = []
    lists: dict[tuple[int, ...], int] = {}
    for window in windows:
        if (kind := window.behaviour or window.kind) in conduct.KINDS:
            row = lists.setdefault(window.tasks, len(lists)) if window.tasks else NO_ONE
            times = window.start_s, window.end_s
            rows += [
                (*times, window.amount, conduct.KINDS.index(kind), server, min(window.nodes), row)
                for server in window.nodes
            ]
    listed = np.zeros((len(lists), max(map(max, lists), default=-1) + 1), bool)
    for tasks, row in lists.items():
        listed[row, list(tasks)] = True
    return np.array(rows, MISCONDUCT), listed


class Conduct:
    """How one server behaves. `part` is a part's first index, so that its replacement fares as it would."""

    def __init__(self, windows: Sequence[FaultWindow], seed: int, server: int) -> None:
        self._misconducts, self._listed = misconducts_of(windows)
        self._salt, self._server = salt_of(seed), server

    def forgery(self, task: int, part: int, now_s: float) -> int:
        """The server whose made-up result it returns, or NO_ONE for the true result."""
        return conduct.forgery(self._misconducts, self._listed, self._salt, self._server, task, part, now_s)

    def drops(self, task: int, part: int, now_s: float) -> bool:
        """Whether it takes the order and never answers."""
        known = self._misconducts, self._listed, self._salt
        return conduct.strikes(*known, conduct.FLAKY, self._server, task, part, now_s)

    def testimony(self, producer: int, task: int, part: int, now_s: float) -> int:
        """What it says of the producer's result; see `conduct.testimony`."""
        return conduct.testimony(self._misconducts, self._listed, self._salt, self._server, producer, task, part, now_s)

    def lies(self, now_s: float) -> bool:
        return conduct.in_force(self._misconducts, conduct.LIE, self._server, now_s) != NO_ONE
