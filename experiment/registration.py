"""Registers the environments with Gymnasium, whether that is imported before this package or after it."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

_ENVIRONMENTS = "edgeledger.experiment.envs.environments"


def register_environments() -> None:
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _FirstLookup())


def _register(gymnasium: Any) -> None:
    vector = f"{_ENVIRONMENTS}:CellsVectorEnv"
    gymnasium.register("edgeledger/Cells-v0", f"{_ENVIRONMENTS}:CellsEnv", vector_entry_point=vector)


class _FirstLookup:
    """Sets wrapt's hook only once Gymnasium is looked for, since importing wrapt would slow every command."""

    _has_hooked = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "gymnasium" or self._has_hooked:
            return None
        self._has_hooked = True
        import wrapt

        wrapt.register_post_import_hook(_register, name)
        return find_spec(name)
