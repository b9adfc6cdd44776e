"""Evaluates one part of the network."""

from typing import Any

from edgeledger.twin.compiling import compiled, inlined

HIDDEN = 8


@compiled
def evaluate(weights: Any, inputs: Any, units: Any) -> None:
    """A row of `weights` makes a unit. The hidden ones are ReLUs of the inputs, and an output sees both."""
    for unit in range(len(weights)):
        total = 0.0
        for place in range(len(inputs)):
            total += weights[unit, place] * inputs[place]
        if unit < HIDDEN:
            total = max(total, 0.0)
        else:
            for hidden in range(HIDDEN):
                total += weights[unit, len(inputs) + hidden] * units[hidden]
        units[unit] = total


@inlined
def output(units: Any, number: int) -> Any:
    return units[HIDDEN + number]


@inlined
def weighed(units: Any, first: int, terms: Any) -> Any:
    """The sum of the terms, each times its output, from output number `first` on."""
    total = 0.0
    for place in range(len(terms)):
        total += units[HIDDEN + first + place] * terms[place]
    return total


@inlined
def squashed(ratio: float) -> float:
    """From -1 for a ratio of 0, through 0 for 1, towards 1. It is much like a logarithm near 1, but bounded."""
    ratio = max(ratio, 0.0)
    return (ratio - 1) / (ratio + 1)


@inlined
def saturated(amount: float) -> float:
    """From 0 for none, through a half for 1, towards 1."""
    amount = max(amount, 0.0)
    return amount / (amount + 1)


@inlined
def within(value: float, low: float, high: float) -> float:
    """NaN gives `low`, so the result is always safe as an index or a share."""
    return min(max(low, value), high)
