"""The Python API. Its names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from edgeledger.experiment.comparison import Comparison, compare
    from edgeledger.experiment.environments import DevicesEnv
    from edgeledger.experiment.forms import flat_decision, flat_observation
    from edgeledger.experiment.results import Run
    from edgeledger.experiment.runner import run
    from edgeledger.experiment.training import train
    from edgeledger.scenario.errors import BadInput
    from edgeledger.scenario.load import load_scenario

__all__ = [
    "BadInput",
    "Comparison",
    "DevicesEnv",
    "Run",
    "compare",
    "flat_decision",
    "flat_observation",
    "load_scenario",
    "run",
    "train",
]

_HOMES = {
    "BadInput": "scenario.errors",
    "Comparison": "experiment.comparison",
    "DevicesEnv": "experiment.environments",
    "Run": "experiment.results",
    "compare": "experiment.comparison",
    "flat_decision": "experiment.forms",
    "flat_observation": "experiment.forms",
    "load_scenario": "scenario.load",
    "run": "experiment.runner",
    "train": "experiment.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"edgeledger.{_HOMES[name]}"), name)


def _register(gymnasium: Any) -> None:
    module = f"{__name__}.environments"
    gymnasium.register("edgeledger/Cells-v0", f"{module}:CellsEnv", vector_entry_point=f"{module}:CellsVectorEnv")


# Now if Gymnasium is loaded, and otherwise as soon as it is.
wrapt.register_post_import_hook(_register, "gymnasium")
