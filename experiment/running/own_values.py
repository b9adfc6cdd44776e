"""The numbers that a user's code adds to the results: values logged in a slot, and measures of an episode."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.episode import LOGGED, Columns

MOST_VALUES = 1000
"""In a slot, since each is a column of `decisions.csv`."""


class SlotLog:
    """What one episode's policy logged. Its methods raise `ValueError` for what cannot go into the results."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._values: Columns = {}

    def note(self, slot: int, logged: Any) -> None:
        for name, values in named_numbers(logged, "log").items():
            if values.ndim > 1 or not values.size:
                raise ValueError(f"log: {name} must be a number or a flat list of some, got shape {list(values.shape)}")
            if name not in self._values:
                if values.size + sum(column[0].size for column in self._values.values()) > MOST_VALUES:
                    raise ValueError(f"log: with {name} there are more than {MOST_VALUES:,} columns; log fewer values")
                self._values[name] = np.full((self._slots, *values.shape), np.nan)
            if (shape := self._values[name].shape[1:]) != values.shape:
                raise ValueError(f"log: {name} had shape {list(shape)} before, and now has {list(values.shape)}")
            self._values[name][slot] = values

    def columns(self, slots: int) -> Columns:
        """For `Episode.slots`. A value is NaN in a slot that did not log it."""
        return {LOGGED + name: column[:slots].copy() for name, column in list(self._values.items())}


def as_measures(given: Any) -> dict[str, float | None]:
    """A measure that has no value in this episode is None. Raises `ValueError` for anything but a dict of numbers."""
    measures = {}
    for name, value in named_numbers(given, "measures").items():
        if value.ndim:
            raise ValueError(f"measures: {name} must be one number, got shape {list(value.shape)}")
        measures[name] = None if np.isnan(value) else float(value)
    return measures


def named_numbers(given: Any, what: str) -> dict[str, NDArray[np.float64]]:
    """None and infinity become NaN, which the results show as no value."""
    if not isinstance(given, Mapping):
        raise ValueError(f"{what} must be a dict from names to numbers, not {type(given).__name__}")
    numbers = {}
    for name, value in given.items():
        if not (isinstance(name, str) and name.strip() and name.isprintable()) or "." in name:
            raise ValueError(f"{what}: {name!r} cannot be a name; give some text on one line, without a dot")
        try:
            array = np.asarray(np.nan if value is None else value)
        except (TypeError, RuntimeError) as error:  # Such as a tensor that has a gradient, or is on a GPU.
            raise ValueError(f"{what}: {name} cannot be read as numbers ({error})") from None
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{what}: {name} must be numeric, not {value!r:.60}")
        numbers[name] = np.where(np.isfinite(array), array, np.nan).astype(np.float64)
    return numbers
