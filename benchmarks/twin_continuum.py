"""Steps a second through 64 twin environments of `continuum` on one core, against a SimPy model of the same system.

A step is one slot of one environment.
"""

from benchmarks._twin_speed import compare


def measure() -> dict:
    return compare(batch=64, name="continuum", overrides=(), unit="steps/s")
