"""Tasks a second through 64 twin environments stepped together on one core, against a plain SimPy model."""

from benchmarks._twin_speed import compare


def measure() -> dict:
    return compare(batch=64)
