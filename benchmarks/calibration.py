"""How well the calibrated twin predicts measured runs of `inference` on `local`. It needs the extra `inference`."""

from benchmarks._calibration import measure_on


def measure() -> dict:
    return measure_on("local", [], seconds=20)
