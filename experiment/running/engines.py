"""The one place where an engine's name becomes a model or live nodes."""

from edgeledger.experiment.running.live_engine import LiveEngine
from edgeledger.experiment.running.model_engine import ModelEngine
from edgeledger.experiment.running.options import MODELS, check_choice
from edgeledger.scenario.loading.unused import ENGINES

AnyEngine = ModelEngine | LiveEngine
"""Both have a `name`, the `model` in which their policies plan and train, and `check`, `player`, `train` and `play`."""


def choose_engine(name: str, option: str = "--on") -> AnyEngine:
    check_choice(option, name, ENGINES)
    return ModelEngine(name) if name in MODELS else LiveEngine(name)
