"""The settings of `generalist`, and the ranges of the family of scenarios that it can train on."""

from typing import Annotated

from pydantic import Field

from edgeledger.controller.learning.ranges import Range, Within
from edgeledger.controller.learning.settings import Settings, Share


class Family(Settings):
    """A load is the mean demand on a resource, bursts included, over what it can carry at best."""

    servers: Annotated[Range, Within(1, 200, whole=True)] = Range(3, 16)
    cells: Annotated[Range, Within(1, 500, whole=True)] = Range(2, 24)
    tasks_per_s: Annotated[Range, Within(0.1, 10_000)] = Range(15, 100)
    """Of all cells together."""
    slot_s: Annotated[Range, Within(0.01, 10)] = Range(0.2, 1.5)
    cpu_load: Annotated[Range, Within(0.01, 1.5)] = Range(0.35, 0.88)
    radio_load: Annotated[Range, Within(0.01, 1.5)] = Range(0.05, 0.65)
    ledger_load: Annotated[Range, Within(0.01, 1.5)] = Range(0.15, 0.6)
    slack: Annotated[Range, Within(0.1, 100)] = Range(0.7, 2.2)
    """The middle deadline, over a rough estimate of a task's latency."""

    # The share of the scenarios that have each feature.
    bursts: Share = 0.7
    classes: Share = 0.4
    graphs: Share = 0.25
    networks: Share = 0.3
    cores: Share = 0.35
    cell_cpus: Share = 0.25
    prices: Share = 0.1
    faults: Share = 0.2
    adversaries: Share = 0.2
    per_cell: Share = 0.15


class GeneralistSettings(Settings):
    steps: Annotated[int, Field(ge=0)] = 250_000
    """Slots to play, summed over the episodes."""
    family: Family | None = None
    pairs: Annotated[int, Field(ge=2, le=65_536)] = 16
    """Of episodes in a batch. The two of a pair have one world, and opposite changes to the weights."""
    batches: Annotated[int, Field(ge=1, le=256)] = 2
    """In a round, after which the weights move. In a family, each has its own scenario."""
    episode_slots: Annotated[int, Field(ge=1)] = 50
    noise: Annotated[float, Field(gt=0)] = 1.0
    """The size of those changes, in each weight's own unit."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.5
    """In the same unit. It falls linearly to zero."""
    decay: Share = 0.008
    """The share of the way back to the first weights that a round goes, at a learning rate of 1."""
