"""How a study's episodes are shared out among workers, without changing any result."""

from collections.abc import Sequence
from math import ceil
from typing import TypeVar

from edgeledger.experiment.comparing.pieces import Piece, Playing, Training
from edgeledger.experiment.running.policies import BuiltInRule, TrainedFile
from edgeledger.experiment.running.user_learner import OwnLearner

_PIECES_A_WORKER = 8
"""Several, so that the workers end at about the same time though some policies are slower than others."""
_GOOD_BATCH, _SMALL_BATCH = 32, 8
"""A built-in rule decides for a whole batch of seeds at once, so small batches waste time."""

Label = TypeVar("Label")


def in_batches(work: Sequence[tuple[Label, Piece]], workers: int) -> list[tuple[Label, Piece]]:
    """Several workers take the pieces in turn, so that faults show early and long work starts.

    A turn has a batch for each worker. Those take equally long, so no worker is left alone with a slow one at the end.
    """
    split = [[(label, batch) for batch in _batches(piece, workers, len(work))] for label, piece in work]
    if workers == 1:
        return [batch for batches in split for batch in batches]
    turns = range(0, max(map(len, split), default=0), workers)
    return [batch for first in turns for batches in split for batch in batches[first : first + workers]]


def _batches(piece: Piece, workers: int, pieces: int) -> Sequence[Piece]:
    if isinstance(piece, Training) or isinstance(piece.policy, OwnLearner):
        return [piece]
    return list(piece.in_batches(_shares(piece, workers, pieces)))


def _shares(piece: Playing, workers: int, pieces: int) -> int:
    # A network's arithmetic may round otherwise in a smaller batch, and `static` would search again for each batch.
    if workers == 1 or isinstance(piece.policy, TrainedFile) or piece.policy == BuiltInRule("static"):
        return 1
    wanted = ceil(_PIECES_A_WORKER * workers / pieces)
    if not isinstance(piece.policy, BuiltInRule):
        return wanted
    good, small = (len(piece.seeds) // size for size in (_GOOD_BATCH, _SMALL_BATCH))
    good -= good % workers if good > workers else 0  # Whole turns.
    # Small batches are worth it to give each worker one, and any are worth it to leave no worker idle.
    return min(wanted, max(good, min(small, workers), ceil(workers / pieces)))
