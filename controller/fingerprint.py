"""A digest of the code that computes results, so that work done by other code is never resumed."""

import platform
from collections.abc import Mapping
from hashlib import sha256
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("proto", "scenario", "ledger", "model", "runtime", "twin", "node", "controller", "deploy", "experiment")
_LIBRARIES = ("edgeledger", "numpy", "numba", "torch")
_ONLY_SHOWS_RESULTS = "experiment/report/"


def fingerprint(folders: Mapping[str, Path]) -> str:
    """Of the Python files in the packages' folders, wherever those are, and of the numerical libraries' versions."""
    digest = sha256(" ".join([*platform.python_version_tuple()[:2], *map(version, _LIBRARIES)]).encode())
    for package, folder in folders.items():
        for file in sorted(folder.rglob("[!.]*.py")):
            name = f"{package}/{file.relative_to(folder).as_posix()}"
            if not name.startswith(_ONLY_SHOWS_RESULTS):
                digest.update(name.encode() + sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:12]


def package_folders() -> dict[str, Path]:
    specs = {package: find_spec(f"edgeledger.{package}") for package in _PACKAGES}
    return {package: Path(spec.origin).parent for package, spec in specs.items() if spec and spec.origin}


CODE = fingerprint(package_folders())
"""Taken once, on import: a notebook goes on running the old code after a file is edited."""
