"""Refuses a machine on which the install would fail. `make` runs this file first, on any Python 3, however old."""

import platform
import sys


def obstacle(system: str, machine: str, python: "tuple[int, ...]") -> str:
    """Why edgeledger cannot be installed there, or nothing if it can."""
    if system not in ("Linux", "Darwin"):
        return f"edgeledger needs Linux or macOS, not {system}. On Windows, use WSL 2."
    if (system, machine) == ("Darwin", "x86_64"):
        return "PyTorch has no build for Intel Macs. Use Docker, or on Apple silicon a Python built for arm64."
    if not (3, 11) <= python < (3, 15) or python == (3, 14, 1):
        return (
            f"edgeledger needs Python 3.11 to 3.14, except 3.14.1, and this is {'.'.join(map(str, python))}. "
            "Name another, as in `make run PYTHON=python3.13`."
        )
    return ""


if __name__ == "__main__":
    sys.exit(obstacle(platform.system(), platform.machine(), sys.version_info[:3]) or None)
