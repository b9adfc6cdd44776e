"""What a task earns. The twin compiles this, and results are worked out with it."""

from typing import Any


def deadline_pay(latency_s: Any, deadline_s: Any) -> Any:
    """The share of its weight that an on-time task pays: all of it with no latency, and half at its deadline."""
    return 1 - latency_s / (2 * deadline_s)
