"""The benchmark `calibration` on `docker`, with one server's container limited to half the CPU of the other's."""

from benchmarks._calibration import measure_on


def measure() -> dict:
    return measure_on("docker", ["servers.edge-1.cpu_limit=0.6", "servers.edge-2.cpu_limit=0.3"], seconds=30)
