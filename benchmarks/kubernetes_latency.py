"""Mean task latency of `factory` on `kubernetes`, against `local`. It needs a cluster that has the images."""

from benchmarks._against_local import compare


def measure() -> dict:
    return compare("kubernetes")
