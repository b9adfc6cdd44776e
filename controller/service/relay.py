"""Observations and decisions as they cross the operator's stream: named arrays, and never code."""

from importlib import import_module
from typing import Any, Literal

import numpy as np
import safetensors.numpy

from edgeledger.proto.testbed_pb2 import Relayed
from edgeledger.scenario.schema.scenario import Scenario


def pack(slot: int, batch: Any) -> Relayed:
    arrays = {name: np.ascontiguousarray(array) for name, array in vars(batch).items()}
    return Relayed(slot=slot, arrays=safetensors.numpy.save(arrays))


def unpack(relayed: Relayed, form: Literal["Observation", "Decision"], scenario: Scenario) -> Any:
    spaces = import_module(f"edgeledger.controller.{scenario.problem}.spaces")
    return getattr(spaces, form)(**safetensors.numpy.load(relayed.arrays))
