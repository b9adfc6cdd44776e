"""The policies that need no training: `random`, `nearest` and `search`."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.devices.episodes import RANDOM_POLICY, Episodes
from edgeledger.controller.devices.spaces import Decision, Observation, action_size
from edgeledger.scenario.device_model import DeviceModel
from edgeledger.scenario.schema import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS

TUNING_TASKS = 5000
"""About how many tasks of training worlds a rule is tuned on."""


def to_one_server(server: NDArray[np.intp], share: NDArray[np.float64], power_w: NDArray[np.float64], servers: int):
    pass
