"""A scenario: everything about an experiment but its engine, policy and seed. All numbers are in SI units."""

import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, JsonValue, PrivateAttr

from edgeledger.scenario import limits
from edgeledger.scenario.names import CONTROLLER, RELAY
from edgeledger.scenario.schema.code import Code
from edgeledger.scenario.schema.devices import Devices
from edgeledger.scenario.schema.faults import Fault
from edgeledger.scenario.schema.network import Network
from edgeledger.scenario.schema.rates import RateFile
from edgeledger.scenario.schema.sections import Cells, Ledger, Links, Radio, Reward, Server
from edgeledger.scenario.schema.sources import Sites
from edgeledger.scenario.schema.units import Duration, Latitude, Longitude, Name, Positive, Seconds, Section, auto_or
from edgeledger.scenario.schema.workload import Workload

Scale = Annotated[Literal["auto"] | Positive, auto_or("a number above 0")]


class Scenario(Section):
    format: Literal[1, 2] = 2
    name: Name = "scenario"
    problem: Literal["cells", "devices"] = "cells"
    duration: Duration = 60.0
    slot: Annotated[Seconds, Field(ge=1e-6)] = 1.0
    warmup: Seconds = 0.0
    """The start of the run that is left out of the results."""
    drain: Seconds = 10.0
    """The longest wait for open tasks after the last slot."""
    decision_time: Seconds = 0.0
    """What the policy takes to decide. The twin charges it, and a live controller takes at least this long."""
    execution: Literal["emulated", "measured"] = "emulated"
    """Whether a task on a live node takes `cycles / speed`, or what its function really takes."""
    work_scale: Scale = "auto"
    """Real cycles for each scenario cycle."""
    time_scale: Scale = "auto"
    """Wall seconds for each scenario second."""
    origin: tuple[Latitude, Longitude] | None = None
    """Where [0 m, 0 m] lies, for files in degrees; the south-west corner of the rows in use if left out."""
    servers: Annotated[tuple[Server, ...], Field(min_length=1)]
    cells: Cells = Cells()
    devices: Devices = Devices()
    workload: Workload
    radio: Radio = Radio()
    links: Links = Links()
    network: Network | None = None
    """Routers and links. If left out, every node is one hop from every other."""
    ledger: Ledger = Ledger()
    reward: Reward = Reward()
    learner: dict[str, JsonValue] = Field(default_factory=dict)
    """Settings of the learner, which checks them."""
    policy: dict[str, JsonValue] = Field(default_factory=dict)
    """Parameters of a user's own policy, which its constructor is given."""
    faults: Annotated[tuple[Fault, ...], Field(max_length=limits.FAULTS)] = ()

    _cores_ignored: bool = PrivateAttr(False)
    """Whether a file of format 1 gave `cores`, which the cells problem did not have."""
    _skipped_server_rows: int = PrivateAttr(0)
    """The bad rows of the servers' sites. Servers that are written out no longer have the file or its table."""

    @property
    def slots(self) -> int:
        return round(self.duration / self.slot)

    @property
    def drain_slots(self) -> int:
        return math.ceil(round(self.drain / self.slot, 9))

    @property
    def sources(self) -> int:
        """How many places tasks arise at: the devices, or else the cells."""
        return self.devices.count if self.problem == "devices" else self.cells.count

    @property
    def one_task_a_slot(self) -> bool:
        """Whether each source has exactly that, as in paper A, in place of the workload's arrivals."""
        return self.problem == "devices" and self.devices.tasks == "one_a_slot"

    @property
    def leaves_at_once(self) -> bool:
        """Whether a task leaves as it arises, under the latest decision, and does not wait for one of its own."""
        per_task = self.problem == "cells" and self.cells.server_choice == "per_task"
        return self.workload.arrivals == "continuous" and not per_task

    @property
    def offered_per_s(self) -> NDArray[np.float64]:
        """[classes, sources]: the mean rate of tasks over the whole run."""
        if trace := self.workload.trace:
            return np.bincount(trace.table["cell"].astype(np.int64), minlength=self.sources)[None] / self.duration
        rates = [(1 / self.slot,)] if self.one_task_a_slot else [demand.rates for demand in self.workload.demands]
        return np.asarray([np.broadcast_to(each, self.sources) * self._present_share for each in rates])

    @property
    def _present_share(self) -> NDArray[np.float64] | float:
        """Of the run, in which each source makes tasks."""
        if not self.devices.movement:
            return 1.0
        first, last = ((times_s / self.slot).round(9) for times_s in self.devices.presence_s)
        if self.workload.arrivals == "slot":
            first, last = np.ceil(first), np.floor(last) + 1
        return np.asarray((last.clip(0, self.slots) - first.clip(0, self.slots)) / self.slots)

    @property
    def expected_tasks(self) -> float:
        return round(float(self.offered_per_s.sum()) * self.duration, 6)

    @property
    def edges(self) -> list[int]:
        """The indices of the edge servers."""
        return [index for index, server in enumerate(self.servers) if server.tier == "edge"]

    @property
    def seats(self) -> int:
        """How many validators a decision names. With no ledger there may be fewer edge servers than it would need."""
        return min(self.ledger.validators, len(self.edges))

    @property
    def cell_nodes(self) -> list[str]:
        return [f"cell-{cell + 1}" for cell in range(self.cells.count)]

    @property
    def nodes(self) -> list[str]:
        """The ids of the servers, the cells and the controller, in the order that every table of nodes has."""
        return [*(server.node for server in self.servers), *self.cell_nodes, CONTROLLER]

    @property
    def live_nodes(self) -> list[str]:
        """Every process of a live testbed: the nodes, and the relay if there is a network for it to own."""
        return [*self.nodes, RELAY] if self.network else self.nodes

    @property
    def node_index(self) -> dict[str, int]:
        """Each node's place in `nodes`, by the name that faults and link pairs call it."""
        names = [*(server.name for server in self.servers), *self.cell_nodes, CONTROLLER]
        return {name: index for index, name in enumerate(names)}

    @property
    def routers(self) -> tuple[str, ...]:
        return self.network.router_names if self.network else ()

    @property
    def vertex_index(self) -> dict[str, int]:
        """Each vertex of the network by its name: the servers, and then the routers."""
        names = [*(server.name for server in self.servers), *self.routers]
        return {name: index for index, name in enumerate(names)}

    @property
    def target_index(self) -> dict[str, int]:
        """All that a fault may name: `node_index`, and then the routers."""
        return {name: index for index, name in enumerate([*self.node_index, *self.routers])}

    @property
    def rate_files(self) -> list[RateFile]:
        """The sections that name a file of rates."""
        radios = self.radio.rate if isinstance(self.radio.rate, tuple) else (self.radio.rate,)
        links = self.network.links if self.network else ()
        rates = [*radios, *(pair.rate for pair in self.links.pairs), *(link.rate for link in links)]
        return [rate for rate in rates if isinstance(rate, RateFile)]

    @property
    def has_timeline(self) -> bool:
        """Whether faults, a trace or rates from a file make one time differ from another, so no part stands for all."""
        return bool(self.faults or self.workload.trace or self.rate_files)

    @property
    def place_files(self) -> list[Sites]:
        """The sections that name a file of sites or movement."""
        files = [
            *(server.sites for server in self.servers),
            self.cells.sites,
            self.devices.sites,
            self.devices.movement,
        ]
        return [file for file in files if file]

    @property
    def plugins(self) -> list[Code]:
        """The user's functions and classes that the scenario names."""
        return [code for code in (self.workload.function, self.ledger.own_rule, self.reward.function) if code]

    @property
    def plugin_files(self) -> list[Path]:
        return list(dict.fromkeys(code.file for code in self.plugins))
