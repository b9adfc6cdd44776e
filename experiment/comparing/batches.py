"""How a study's episodes are shared out among workers, without changing any result."""

from collections.abc import Sequence
from itertools import zip_longest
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
    """Several workers take the first batch of every piece first, so that faults show early and long work starts."""
    split = [[(label, batch) for batch in _batches(piece, workers, len(work))] for label, piece in work]
    return [batch for group in (zip_longest(*split) if workers > 1 else split) for batch in group if batch]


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
    # Small batches are worth it to give each worker one, and any are worth it to leave no worker idle.
    return min(wanted, max(good, min(small, workers), ceil(workers / pieces)))
