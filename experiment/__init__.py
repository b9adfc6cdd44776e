"""The Python API. Its names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edgeledger.experiment.registration import register_environments

if TYPE_CHECKING:
    from edgeledger.experiment.calibrating.calibration import Calibration, calibrate
    from edgeledger.experiment.comparing.comparison import compare
    from edgeledger.experiment.envs.environments import DevicesEnv
    from edgeledger.experiment.envs.forms import action_masks, feature_observation, ranked_decision
    from edgeledger.experiment.envs.stable_baselines import stable_baselines_env as stable_baselines_env
    from edgeledger.experiment.finished.comparison import Comparison
    from edgeledger.experiment.finished.loading import load_results
    from edgeledger.experiment.finished.run import Run
    from edgeledger.experiment.running.rule_calls import ask_rule
    from edgeledger.experiment.running.runner import run
    from edgeledger.experiment.running.training import train
    from edgeledger.experiment.running.user_io import flat_decision, flat_observation
    from edgeledger.model.feedback import Feedback
    from edgeledger.scenario.errors import BadInput
    from edgeledger.scenario.loading.load import load_scenario

# `stable_baselines_env` is left out, since `import *` must work without Stable-Baselines3.
__all__ = [
    "BadInput",
    "Calibration",
    "Comparison",
    "DevicesEnv",
    "Feedback",
    "Run",
    "action_masks",
    "ask_rule",
    "calibrate",
    "compare",
    "feature_observation",
    "flat_decision",
    "flat_observation",
    "load_results",
    "load_scenario",
    "ranked_decision",
    "run",
    "train",
]

_HOMES = {
    "BadInput": "scenario.errors",
    "Calibration": "experiment.calibrating.calibration",
    "Comparison": "experiment.finished.comparison",
    "DevicesEnv": "experiment.envs.environments",
    "Feedback": "model.feedback",
    "Run": "experiment.finished.run",
    "action_masks": "experiment.envs.forms",
    "ask_rule": "experiment.running.rule_calls",
    "calibrate": "experiment.calibrating.calibration",
    "compare": "experiment.comparing.comparison",
    "feature_observation": "experiment.envs.forms",
    "flat_decision": "experiment.running.user_io",
    "flat_observation": "experiment.running.user_io",
    "load_results": "experiment.finished.loading",
    "load_scenario": "scenario.loading.load",
    "ranked_decision": "experiment.envs.forms",
    "run": "experiment.running.runner",
    "stable_baselines_env": "experiment.envs.stable_baselines",
    "train": "experiment.running.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"edgeledger.{_HOMES[name]}"), name)


register_environments()
