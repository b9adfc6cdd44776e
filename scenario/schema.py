"""A scenario: everything about an experiment but its engine, policy and seed. All numbers are in SI units."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue, field_validator

from edgeledger.scenario.devices_schema import Devices
from edgeledger.scenario.faults import Fault
from edgeledger.scenario.sections import Cells, Ledger, Links, Name, Radio, Reward, Server, Workload
from edgeledger.scenario.units import Duration, Positive, Seconds, Section

CONTROLLER = "controller"


class Scenario(Section):
    format: Literal[1] = 1
    name: Name = "scenario"
    problem: Literal["cells", "devices"] = "cells"
    duration: Duration = 60.0
    slot: Duration = 1.0
    warmup: Seconds = 0.0
    """The start of the run that is left out of the results."""
    drain: Seconds = 10.0
    """The longest wait for open tasks after the last slot."""
    work_scale: Literal["auto"] | Positive = "auto"
    """Real cycles for each scenario cycle."""
    time_scale: Literal["auto"] | Positive = "auto"
    """Wall seconds for each scenario second."""
    servers: Annotated[tuple[Server, ...], Field(min_length=1)]
    cells: Cells = Cells()
    devices: Devices = Devices()
    workload: Workload
    radio: Radio = Radio()
    links: Links = Links()
    ledger: Ledger = Ledger()
    reward: Reward = Reward()
    learner: dict[str, JsonValue] = Field(default_factory=dict)
    """Settings of the learner, which checks them."""
    faults: tuple[Fault, ...] = ()

    @field_validator("servers")
    @classmethod
    def _expand_counts(cls, entries: tuple[Server, ...]) -> tuple[Server, ...]:
        servers: list[Server] = []
        for entry in entries:
            names = [f"{entry.name}-{number + 1}" for number in range(entry.count)] if entry.count else [entry.name]
            servers += (entry.model_copy(update={"name": name, "count": None}) for name in names)
        return tuple(servers)

    @property
    def slots(self) -> int:
        return round(self.duration / self.slot)

    @property
    def drain_slots(self) -> int:
        return math.ceil(round(self.drain / self.slot, 9))

    @property
    def edges(self) -> list[int]:
        """The indices of the edge servers."""
        return [index for index, server in enumerate(self.servers) if server.tier == "edge"]

    @property
    def cell_nodes(self) -> list[str]:
        return [f"cell-{cell + 1}" for cell in range(self.cells.count)]

    @property
    def nodes(self) -> list[str]:
        """The ids of the servers, the cells and the controller, in the order that every table of nodes has."""
        return [*(server.node for server in self.servers), *self.cell_nodes, CONTROLLER]

    @property
    def node_index(self) -> dict[str, int]:
        """Each node's place in `nodes`, by the name that faults and link pairs call it."""
        names = [*(server.name for server in self.servers), *self.cell_nodes, CONTROLLER]
        return {name: index for index, name in enumerate(names)}

    @property
    def plugin_files(self) -> list[Path]:
        """The user's Python files that the scenario names."""
        return [code.file for code in (self.workload.function, self.ledger.rule, self.reward.function) if code]
