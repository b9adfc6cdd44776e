"""Seconds until `factory` is healthy on Docker, against Compose starting as many containers that only sleep."""

from benchmarks._docker_cycle import compare


def measure() -> dict:
    return compare("start")
