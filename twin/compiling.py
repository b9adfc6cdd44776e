"""Keeps Numba's cache of compiled code from outliving the source that went into it."""

import inspect
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).resolve().parents[1]
_COMPILED = (
    "twin/*.py",
    "ledger/terms.py",
    *(f"model/{name}.py" for name in ("admission", "device_radio", "pay", "system", "timeouts")),
)


def compiled_files() -> list[Path]:
    """Those whose functions or constants kernels use. Editing any other file, such as a policy, compiles nothing."""
    return sorted(file for pattern in _COMPILED for file in _ROOT.glob(pattern))


def stamped(function: Function, kernel: Callable[..., None]) -> Function:
    """Numba watches only a function's own file, so the name that it is cached under gets a digest of all the others."""
    digest = sha256(_shared_digest() + Path(inspect.getfile(kernel)).read_bytes()).hexdigest()[:12]
    function.__qualname__ = f"{kernel.__name__}_{digest}"
    return function


@cache
def _shared_digest() -> bytes:
    return sha256(b"".join(file.read_bytes() for file in compiled_files())).digest()
