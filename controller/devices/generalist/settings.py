"""The settings of `generalist` for the `devices` problem."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from edgeledger.controller.learning.ranges import Range, Within
from edgeledger.controller.learning.settings import Discount, Layers, Settings, Share

STEPS, FAMILY_STEPS = 1_500_000, 10_000_000


class Family(Settings):
    """The ranges that scenarios are drawn from."""

    devices: Annotated[Range, Within(1, 1000, whole=True)] = Range(4, 100)
    servers: Annotated[Range, Within(1, 64, whole=True)] = Range(2, 16)
    cores: Annotated[Range, Within(1, 256, whole=True)] = Range(2, 8)
    server_ghz: Annotated[Range, Within(0.1, 1000)] = Range(2.5, 6)
    device_ghz: Annotated[Range, Within(0.01, 100)] = Range(0.6, 1.6)
    task_mbit: Annotated[Range, Within(0.001, 100)] = Range(0.8, 3)
    """The mean size of a scenario's tasks."""
    cycles_per_bit: Annotated[Range, Within(1, 100_000)] = Range(300, 800)
    deadline_s: Annotated[Range, Within(0.01, 60)] = Range(0.7, 2)
    spacing_m: Annotated[Range, Within(10, 10_000)] = Range(300, 600)
    """The side of the square that the area has for each server."""
    bandwidth_mhz: Annotated[Range, Within(0.01, 1000)] = Range(2, 8)
    link_mbps: Annotated[Range, Within(1, 100_000)] = Range(6, 300)
    link_delay_ms: Annotated[Range, Within(0, 100)] = Range(0, 10)
    with_arrivals: Share = 0.15
    """The share of scenarios in the twin whose tasks arrive at random, and not one in each slot."""
    with_faults: Share = 0.15
    """The share of them in which a server is killed or slowed for a while."""
    on_paper: Share = 0.3
    """The share of rounds that a training in the twin plays on `paper`, so that its file suits both."""


class GeneralistSettings(Settings):
    steps: PositiveInt = STEPS
    """Decisions played, one for each device in each slot. With a family, the default is `FAMILY_STEPS`."""
    family: Family | None = None
    candidates: Annotated[int, Field(ge=1, le=64)] = 3
    """How many of its nearest servers a device chooses among."""
    hidden: Layers = (64, 64)
    batch: Annotated[int, Field(ge=4, le=1_000_000)] = 1024
    """Decisions in one update."""
    learning_rate: PositiveFloat = 3e-3
    """It falls in a straight line to 0."""
    noise: PositiveFloat = 0.8
    """The deviation of the noise on the outputs for share and power, at the start."""
    final_noise: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The part of the share's noise that is left at the end. The power's stays, since its effect is small."""
    entropy: NonNegativeFloat = 0.02
    """The pay for keeping the choice of server open, at the start. It falls in a straight line to 0."""
    others: NonNegativeFloat = 1.0
    """Over the root of the number of devices, it weighs the others' rewards in what a decision is judged by."""
    discount: Discount = 0.8
    """The weight of a device's next slot, where work is left over for it."""
