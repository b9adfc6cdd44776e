"""Load a function or class from a user's Python file."""

import importlib.machinery
import importlib.util
import os
import sys
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from edgeledger.scenario.errors import BadInput

MODULE_PREFIX = "edgeledger_plugin_"
"""Of the name under which a user's file is a module."""


def load_object(reference: object) -> Any:
    """What `file.py:name`, or a scenario's `Code`, refers to.

    In a node the file is taken by its name from the folder `$EDGELEDGER_PLUGINS`, so that no request can choose a path.
    """
    path, _, name = str(reference).rpartition(":")
    file = Path(folder, Path(path).name) if (folder := os.environ.get("EDGELEDGER_PLUGINS")) else Path(path)
    if not file.is_file():
        raise BadInput(f"{reference}: there is no file {file}; write it like mine.py:name")
    module = _module(file.absolute(), file.stat().st_mtime_ns)
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise BadInput(f"{reference}: the file defines no {name!r}; it has {', '.join(own) or 'no function or class'}")
    return getattr(module, name)


@lru_cache(maxsize=64)
def _module(file: Path, _modified_ns: int) -> ModuleType:
    """Runs a file once, and again when it has been edited, as it is between a notebook's cells."""
    name = f"{MODULE_PREFIX}{sha256(bytes(file)).hexdigest()[:12]}"
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    spec = importlib.machinery.ModuleSpec(name, loader, origin=str(file))
    spec.has_location = True
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    try:
        # Not `exec_module`: cached bytecode would hide an edit made within the same second.
        exec(loader.source_to_code(file.read_bytes(), file), vars(module))
    except Exception as error:
        raise BadInput(f"{file}: importing it raised {type(error).__name__}: {error}") from error
    return module
