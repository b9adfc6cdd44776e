"""Marks the functions that Numba compiles, and keeps its cache from outliving the source that went into it.

A kernel is a function of a row number and some arrays. It and all it calls allocate nothing.
"""

import inspect
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from numba.extending import overload, register_jitable

from edgeledger.twin.linking import PartCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Kernel = Callable[..., None]

_ROOT = Path(__file__).resolve().parents[1]
_COMPILED = (
    "twin/*.py",
    "ledger/terms.py",
    "ledger/reputation.py",
    *(
        f"model/{name}.py"
        for name in (
            "admission",
            "checking",
            "conduct",
            "service",
            "device_radio",
            "pay",
            "rates",
            "routes",
            "system",
            "timeouts",
        )
    ),
)
# Without Numba's runtime there is no reference counting, which would cost more than the model itself.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Function, *, inline: bool = False) -> Function:
    """Make a function part of the kernels that call it, on the CPU and on a card."""
    on_cpu: Any = OPTIONS | {"pipeline_class": PartCompiler, "forceinline": inline}
    overload(function, target="cpu", jit_options=on_cpu, strict=False)(lambda *_, **__: function)
    return register_jitable(**OPTIONS)(function)


def inlined(function: Function) -> Function:
    """The same for a small function that nearly every event calls. On the CPU, each caller gets a copy of it."""
    return compiled(function, inline=True)


def compiled_files() -> list[Path]:
    """Those whose functions the twin's kernels use. A kernel also watches the files beside its own."""
    return sorted(file for pattern in _COMPILED for file in _ROOT.glob(pattern))


def stamped(function: Function, kernel: Kernel) -> Function:
    """Numba watches only a function's own file, so the name that it is cached under gets a digest of all the others."""
    beside = sorted(Path(inspect.getfile(kernel)).parent.glob("*.py"))
    digest = sha256(_shared_digest() + b"".join(file.read_bytes() for file in beside)).hexdigest()[:12]
    function.__qualname__ = f"{kernel.__name__}_{digest}"
    return function


@cache
def _shared_digest() -> bytes:
    return sha256(b"".join(file.read_bytes() for file in compiled_files())).digest()
