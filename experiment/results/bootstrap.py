"""Means with 95% percentile-bootstrap intervals, over training seeds and evaluation seeds together."""

from copy import deepcopy
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 4000
Scores = NDArray[np.float64]
"""[training seeds, evaluation seeds]. A policy that is not trained has one row. NaN is an episode with no value."""


class Estimate(NamedTuple):
    mean: float | None
    low: float | None
    high: float | None


def estimate(scores: Scores, minus: Scores | None = None) -> Estimate:
    """The mean, or the paired difference of two. Both sides share each resample of the evaluation seeds."""
    columns, rng = deepcopy(_resampled_seeds(scores.shape[1]))
    if minus is None:
        means = _means(scores, columns, rng)
    else:
        unpaired = np.isnan(scores).all(axis=0) | np.isnan(minus).all(axis=0)
        columns[:, unpaired] = 0
        means = _means(scores, columns, rng) - _means(minus, columns, rng)
    if np.isnan(means[0]):
        return Estimate(None, None, None)
    if scores.shape[1] == 1:
        return Estimate(float(means[0]), None, None)
    return from_resamples(means)


def resampled_means(scores: Scores) -> NDArray[np.float64]:
    """The mean, and then that of each resample. Tables with the same seeds are resampled alike, so they are paired."""
    return _means(scores, *deepcopy(_resampled_seeds(scores.shape[1])))


def from_resamples(values: NDArray[np.float64]) -> Estimate:
    """The estimate of any function of `resampled_means`, such as the ratio of two."""
    return Estimate(float(values[0]), *np.nanpercentile(values[1:], (2.5, 97.5)).tolist())


@lru_cache(maxsize=1)
def _resampled_seeds(count: int) -> tuple[NDArray[np.float64], np.random.Generator]:
    """The evaluation seeds' resamples, and the generator that goes on from there. Copy both before using them.

    They are kept because every estimate of a comparison has the same, and drawing them is most of its time.
    """
    rng = np.random.default_rng(0)
    return _resampled(count, rng), rng


def _resampled(size: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """How often each item is drawn: once each in the first row, and with replacement in the rest."""
    return np.vstack([np.ones(size), rng.multinomial(size, np.full(size, 1 / size), RESAMPLES)])


def _means(scores: Scores, columns: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    rows = _resampled(len(scores), rng)
    totals, counts = (((rows @ table) * columns).sum(axis=1) for table in (np.nan_to_num(scores), ~np.isnan(scores)))
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))
