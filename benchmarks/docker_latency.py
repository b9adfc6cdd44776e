"""Mean task latency of `factory` on `docker`, against `local`."""

from benchmarks._against_local import compare


def measure() -> dict:
    return compare("docker")
