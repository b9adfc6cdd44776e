"""Each benchmark measures edgeledger and a baseline in the same run. A ratio above 1 is in edgeledger's favour."""

from importlib import import_module
from typing import Any


def measure(name: str) -> dict[str, Any]:
    figures: dict[str, Any] = import_module(f"benchmarks.{name.replace('-', '_')}").measure()
    return figures
