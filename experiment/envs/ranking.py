"""Ranked actions, in which 0 is the choice with the least `excess` among its features, 1 the next, and so on."""

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.action_features import BLOCK_FEATURES, SERVER_FEATURES, VALIDATOR_FEATURES, Features

Indices = NDArray[np.int64]


class Ranking:
    """The order of each choice for one batch of features. Masked choices come last."""

    def __init__(self, features: dict[str, Features], choosers: int) -> None:
        self._features = features
        excess, unusable = (features["servers"][..., SERVER_FEATURES.index(name)] for name in ("excess", "unusable"))
        if choosers == 1:
            excess, unusable = excess.sum(axis=1, keepdims=True), unusable[:, :1]
        self._servers = np.lexsort((excess, unusable))
        self._sets = np.lexsort([features["validators"][..., VALIDATOR_FEATURES.index(n)] for n in ("excess", "dead")])
        blocks = features["blocks"][..., BLOCK_FEATURES.index("excess")]
        self._intervals = blocks.min(axis=2).argsort(axis=1, kind="stable")
        self._sizes = np.take_along_axis(blocks, self._intervals[..., None], axis=1).argsort(axis=2, kind="stable")
        """For each rank of interval."""

    def features(self) -> dict[str, Features]:
        """With their rows in the order of the ranks."""
        given = self._features
        blocks = np.take_along_axis(given["blocks"], self._intervals[..., None, None], axis=1)
        return given | {
            "blocks": np.take_along_axis(blocks, self._sizes[..., None], axis=2),
            "servers": np.take_along_axis(given["servers"], self._servers[..., None], axis=2),
            "validators": np.take_along_axis(given["validators"], self._sets[..., None], axis=1),
        }

    def indices(self, ranks: Indices) -> Indices:
        """The usual flat actions for a batch of ranked ones."""
        rows, (set_rank, interval_rank, size_rank) = np.arange(len(ranks)), ranks[:, -3:].T
        return np.column_stack(
            [
                np.take_along_axis(self._servers, ranks[:, :-3, None], axis=2)[..., 0],
                self._sets[rows, set_rank],
                self._intervals[rows, interval_rank],
                self._sizes[rows, interval_rank, size_rank],
            ]
        )
