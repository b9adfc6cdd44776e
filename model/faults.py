"""When each of a scenario's faults is in force."""

import math
from typing import NamedTuple

from edgeledger.scenario.schema.scenario import Scenario


class FaultWindow(NamedTuple):
    kind: str
    nodes: tuple[int, ...]
    """Places in `Scenario.nodes`."""
    start_s: float
    end_s: float
    amount: float
    """The share or the factor, or 0."""
    behaviour: str


def fault_windows(scenario: Scenario) -> list[FaultWindow]:
    """Every fault ends with the last slot at the latest, so that open tasks drain on a whole testbed."""
    index = scenario.node_index
    return [
        FaultWindow(
            kind=fault.kind,
            nodes=tuple(index[name] for name in fault.targets),
            start_s=fault.at,
            end_s=min(fault.at + (fault.for_ or math.inf), scenario.duration),
            amount=fault.share or fault.factor or 0.0,
            behaviour=fault.behaviour or "",
        )
        for fault in scenario.faults
    ]
