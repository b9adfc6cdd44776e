"""Seconds to remove `factory` from Docker with its volumes, against `docker compose down` on sleeping containers."""

from benchmarks._docker_cycle import compare


def measure() -> dict:
    return compare("down")
