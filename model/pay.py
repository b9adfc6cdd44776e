"""What a task earns. The twin compiles this, and results are worked out with it."""

from typing import Any


def deadline_pay(latency_s: Any, deadline_s: Any) -> Any:
    """The share of its weight that an on-time task pays: all of it with no latency, and half at its deadline."""
    return 1 - latency_s / (2 * deadline_s)


def paper_a_pay(weights: tuple[float, ...], privacy: Any, tokens: Any, latency_s: Any, energy_j: Any) -> Any:
    """Paper A, Eq 26, for a task that keeps every constraint."""
    return weights[0] * privacy + weights[1] * tokens - weights[2] * latency_s - weights[3] * energy_j


def borne_bits(record_ratio: float, offloaded_bits: Any, header_bits: float, records: Any) -> Any:
    """What one record bears of its block: its own bits by paper A's Eq 1, and an equal part of the header."""
    return record_ratio * offloaded_bits + header_bits / records
