"""A swept key as an axis: its name, and its values as numbers in one unit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from statistics import mode
from typing import NamedTuple

from edgeledger.scenario.schema import units
from edgeledger.scenario.schema.quantities import parse

_NAMES = {
    "cells.count": "Number of cells",
    "devices.count": "Number of devices",
    "duration": "Duration",
    "learner.learning_rate": "Learning rate",
    "learner.steps": "Slots of training",
    "ledger.audit_share": "Share of results audited",
    "ledger.block_sizes": "Block size",
    "ledger.consensus": "Consensus",
    "ledger.intervals": "Block interval",
    "ledger.record_size": "Record size",
    "ledger.validators": "Number of validators",
    "radio.bandwidth": "Radio bandwidth",
    "reward.omega": "Finality limit \N{GREEK SMALL LETTER OMEGA}",
    "slot": "Slot length",
    "workload.cycles": "Work of a task",
    "workload.deadline": "Deadline",
    "workload.rate": "Arrival rate of each source",
    "workload.size": "Task size",
}
"""Any other key is its own name, and a policy's parameter goes without `policy.`."""
_QUANTITY = re.compile(r"\[?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*(%|[^\W\d_]*(?:/[^\W\d_]+)?)\s*\]?")
"""A number with or without a unit. It may be a list's only item."""
_KINDS_OF_UNIT = (
    *(units.TIME, units.BITS, units.BIT_RATE, units.CYCLES, units.CYCLES_PER_BIT, units.METRES),
    *(units.Unit(symbol, "") for symbol in ("1/s", "W", "m/s")),
    units.SPEED,
)


class SweptKey(NamedTuple):
    key: str
    texts: list[str]
    """Its values as the user wrote them: in their order, or in rising order if they are numbers."""
    numbers: list[float]
    """The same in `unit`. Empty unless all are numbers."""
    unit: str

    @property
    def name(self) -> str:
        return name_of(self.key)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def setting(self, text: str) -> str:
        return f"{self.name} = {text}"


def name_of(key: str) -> str:
    return _NAMES.get(key, key.removeprefix("policy."))


def swept_key(key: str, values: Sequence[str]) -> SweptKey:
    texts = list(dict.fromkeys(values))
    numbers, unit = _in_one_unit(texts)
    if len(set(numbers)) < len(texts):
        return SweptKey(key, texts, [], "")
    unit = f"1{unit}" if unit.startswith("/") else unit
    return SweptKey(key, [text for _, text in sorted(zip(numbers, texts, strict=True))], sorted(numbers), unit)


def _in_one_unit(texts: list[str]) -> tuple[list[float], str]:
    """In the unit that most of them have. There are no numbers if one is a word, or the units do not convert."""
    parts = [match.groups() for text in texts if (match := _QUANTITY.fullmatch(text.strip()))]
    symbols = [symbol for _, symbol in parts]
    if len(parts) < len(texts):
        return [], ""
    if len(set(symbols)) == 1:
        return [float(number) for number, _ in parts], symbols[0]
    common = mode(symbol for symbol in symbols if symbol != "dBm")  # Decibels are no multiple of a watt.
    for kind in _KINDS_OF_UNIT:
        with suppress(ValueError):
            return [parse(" ".join(part), kind) / parse(f"1 {common}", kind) for part in parts], common
    return [], ""
