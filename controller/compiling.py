"""Keeps Numba's cache of compiled code from outliving the source that went into it."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from edgeledger import controller, scenario

Function = TypeVar("Function", bound=Callable[..., Any])

_COMPILED = {
    controller: ("cells/twin/*.py", "cells/equations.py", "devices/chain.py", "devices/events.py"),
    scenario: ("admission.py", "pay.py", "verification.py"),
}


def stamped(function: Function, name: str = "") -> Function:
    """Numba watches only a function's own file, so the name that it is cached under gets a digest of all the others."""
    function.__qualname__ = f"{name or function.__name__}_{_source_digest()}"
    return function


@cache
def _source_digest() -> str:
    folders = {package: Path(package.__path__[0]) for package in _COMPILED}
    files = sorted(
        file for package, patterns in _COMPILED.items() for p in patterns for file in folders[package].glob(p)
    )
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
