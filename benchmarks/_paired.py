"""Paired comparisons of two policies' scores, with 95% intervals that cover both seeds and training seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeledger.experiment.results.bootstrap import Estimate, Scores, from_resamples, resampled_means


class Pair(NamedTuple):
    """One figure on the same seeds, as [training seeds, seeds]."""

    ours: Scores
    other: Scores

    def difference(self) -> Estimate:
        return from_resamples(resampled_means(self.ours) - resampled_means(self.other))

    def ratio(self) -> Estimate:
        """Ours over the other's."""
        return geometric_ratio([self])

    def __str__(self) -> str:
        return f"{self.ours.mean():.4g} against {self.other.mean():.4g}: {shown(self.difference(), '+.3g')}"


def pooled(pairs: Sequence[Pair]) -> Pair:
    """The mean over scenarios. A seed, or a training seed, is then resampled for all scenarios at once."""
    return Pair(np.mean([pair.ours for pair in pairs], axis=0), np.mean([pair.other for pair in pairs], axis=0))


def geometric_ratio(pairs: Sequence[Pair]) -> Estimate:
    """The geometric mean of the scenarios' ratios, in which a scenario with large figures counts for no more."""
    ratios = [resampled_means(pair.ours) / resampled_means(pair.other) for pair in pairs]
    return from_resamples(np.prod(ratios, axis=0) ** (1 / len(pairs)))


def shown(found: Estimate, form: str = ".3f") -> str:
    return f"{found.mean:{form}} [{found.low:{form}}, {found.high:{form}}]"
