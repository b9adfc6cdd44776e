"""The `devices` section of a scenario file. Defaults are those of paper A, as docs/devices.md reads it."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from edgeledger.scenario import limits
from edgeledger.scenario.schema.sections import Position
from edgeledger.scenario.schema.sources import Movement, Sites
from edgeledger.scenario.schema.units import (
    Count,
    CyclesPerBit,
    Duration,
    Hertz,
    Metres,
    MetresPerSecond,
    Number,
    Positive,
    Seconds,
    Section,
    Watts,
)

Factor = Annotated[Number, Field(ge=0)]
Length = Annotated[Metres, Field(ge=1e-3)]


class Mobility(Section):
    model: Literal["walk", "random_waypoint", "paths"] = "walk"
    """Straight walks that reflect off the area's walls, walks between random points, or walks along `paths`."""
    speed: Annotated[MetresPerSecond, Field(le=1000)] = 10.0
    pause: Seconds = 0.0
    """The rest at each point of `random_waypoint`."""
    paths: tuple[Annotated[tuple[Position, ...], Field(min_length=1)], ...] = ()
    """Lists of waypoints. Devices take them in turn and walk them back and forth."""

    @model_validator(mode="after")
    def _keys_fit_the_model(self) -> Self:
        if bool(self.paths) != (self.model == "paths"):
            raise ValueError("paths and `model: paths` go together: give both or neither")
        if self.pause and self.model != "random_waypoint":
            raise ValueError("only `model: random_waypoint` takes a pause")
        return self


class Weights(Section):
    """The four weights of paper A, Eq 26: for each bit of entropy, token, second and joule."""

    privacy: Factor = 0.8
    tokens: Factor = 0.09
    delay: Factor = 0.09
    energy: Factor = 0.02


class Devices(Section):
    count: Annotated[Count, Field(le=limits.DEVICES)] = 10
    tasks: Literal["one_a_slot", "workload"] = "one_a_slot"
    """One task in each slot, as in paper A; or the workload's, which is the default once it describes arrivals."""
    area: tuple[Annotated[Metres, Field(ge=1)], Annotated[Metres, Field(ge=1)]] = (1000.0, 1000.0)
    """Width and height."""
    corner: Position = (0.0, 0.0)
    """Where the area's least x and y lie."""
    mobility: Mobility = Mobility()
    sites: Sites | None = None
    """Devices that stand still, in place of `mobility`."""
    movement: Movement | None = None
    """Recorded tracks, in place of `mobility`."""
    speed: Hertz = 1e9
    """A device's own CPU."""
    energy_coefficient: Factor = 1e-27
    """A device's joules for each cycle and squared hertz: Eq 11."""
    server_energy_coefficient: Factor = 1e-27
    """The same for a server: Eq 13 and 15."""
    server_power: Watts = 3.0
    """What a server draws while it sends a block: Eq 9."""
    gain: Positive = 1.0
    """The channel's gain at one metre: Eq 3."""
    path_loss: Annotated[Factor, Field(le=8)] = 2.4
    min_distance: Length = 1.0
    """A device nearer to a server counts as this far, since Eq 3 diverges at zero."""
    upload_timeout: Duration = 10.0
    """A task with a part that would take longer to upload is out of range, and fails at once."""
    record_ratio: Factor = 0.1
    """A block's bits for each offloaded bit: s in Eq 1."""
    verify_cycles_per_bit: CyclesPerBit = 500.0
    verifiers: Annotated[int, Field(strict=True, ge=0)] = 2
    """v in Eq 9, on the `paper` engine. Elsewhere all of `ledger.validators` but the proposer verify."""
    poisson_lambda: Positive = 10.0
    """λ in Eq 2, which ranks those verifiers."""
    scale_stakes: bool = True
    """Whether Eq 2 takes stakes scaled so that the largest is λ. As printed, it punishes stakes above λ."""
    tokens_per_joule: Factor = 0.1
    """β in Eq 23."""
    weights: Weights = Weights()
    max_entropy: Factor = 10.0
    """The privacy of a task that stays on its device, and Eq 30's bound."""
    penalty: Number = -1.0
    """The reward of a task that breaks a constraint: r0 in Eq 31."""
    min_share: Annotated[Factor, Field(lt=1)] = 0.1
    """A learner's smaller shares for a server are dropped."""
    softmax_gain: Annotated[Positive, Field(le=20)] = 3.0
    """How sharply a learner's action picks shares and powers."""

    @model_validator(mode="after")
    def _one_file(self) -> Self:
        if self.sites and self.movement:
            raise ValueError("give sites or movement, not both")
        return self

    @property
    def presence_s(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """From when until when each device makes tasks, both included: its first and last rows of `movement`."""
        if not self.movement:
            return np.full(self.count, -np.inf), np.full(self.count, np.inf)
        table = self.movement.table
        bounds = np.searchsorted(table["device"], np.arange(self.count + 1))
        return table["time"][bounds[:-1]], table["time"][bounds[1:] - 1]

    def is_present(self, device: NDArray[Any], at_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        (first_s, last_s), at_s = self.presence_s, at_s.round(9)
        return np.asarray((first_s[device] <= at_s) & (at_s <= last_s[device]))

    def relative(self, positions_m: NDArray[np.float64]) -> NDArray[np.float64]:
        """Positions from 0 to 1 across the area."""
        return (positions_m - self.corner) / self.area
