"""Tasks a second through one twin environment, against a plain SimPy model of the same testbed."""

from benchmarks._twin_speed import compare


def measure() -> dict:
    return compare(batch=1)
