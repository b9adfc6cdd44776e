"""Keeps Numba's cache of compiled code from outliving the source that went into it."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).resolve().parents[1]
_COMPILED = (
    *("controller/cells/twin/*.py", "controller/cells/equations.py", "controller/devices/chain.py"),
    *("controller/devices/events.py", "model/admission.py", "model/pay.py", "model/verification.py"),
)


def stamped(function: Function, name: str = "") -> Function:
    """Numba watches only a function's own file, so the name that it is cached under gets a digest of all the others."""
    function.__qualname__ = f"{name or function.__name__}_{_source_digest()}"
    return function


@cache
def _source_digest() -> str:
    files = sorted(file for pattern in _COMPILED for file in _ROOT.glob(pattern))
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
