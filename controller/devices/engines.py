"""The environments of the `devices` problem, by name. Numba loads only for the twin."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from edgeledger.controller.devices.paper import DevicesPaper
from edgeledger.controller.problem import Model
from edgeledger.scenario.schema.scenario import Scenario

if TYPE_CHECKING:
    from edgeledger.controller.devices.twin import DevicesTwin


def environment(scenario: Scenario, model: Model, seeds: Sequence[int]) -> "DevicesPaper | DevicesTwin":
    if model == "paper":
        return DevicesPaper(scenario, seeds)
    from edgeledger.controller.devices.twin import DevicesTwin

    return DevicesTwin(scenario, seeds)
