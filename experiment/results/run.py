"""Names in a run's folder, and the versions that its summary states."""

import platform
from importlib.metadata import version

POLICY_FILE = "policy.safetensors"
CURVE_FILE = "learning-curve.json"
TWIN_FOLDER = "twin"
"""In a live run's folder, the tables of the twin's prediction."""


def versions() -> dict[str, str]:
    packages = ("edgeledger", "numpy", "numba", "torch", "grpcio")
    return {"python": platform.python_version(), **{package: version(package) for package in packages}}
