"""What happened in one run, in the form that every engine gives."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from edgeledger.model.faults import FaultWindow

Columns = dict[str, NDArray[Any]]
LOGGED = "policy."
"""What the name of a value that a user's policy logged starts with, in `Episode.slots` and in `decisions.csv`."""


@dataclass(frozen=True)
class TrustRecord:
    """What the faults really were, and what cells and the chain made of them. Servers are indices."""

    faults: list[FaultWindow]
    """As they were drawn."""
    reputation: NDArray[Any]
    """[slots, servers]: on the chain, at each slot's end."""
    convictions: list[tuple[float, int, str]]
    """When each was on the chain, of whom, and for what: `cheating` or `equivocation`."""
    forgers: dict[int, set[int]]
    """For each task that ended with a forged result, who forged it."""
    superseded: dict[int, tuple[int, float]]
    """The first outcome and latency of each task that got a new row after a dispute or a conviction."""
    forged_redone: int
    checks: int
    disputed: int
    checking_cycles: float
    task_cycles: float
    """What servers spent on tasks, with trials and redone work."""


@dataclass(frozen=True)
class Episode:
    """Columns in scenario time. Cells, servers, classes and outcomes are indices.

    A stage that a task never reached is NaN, and no server or block is -1.
    """

    tasks: Columns
    """A row for each task. `class` is there if the workload has classes, and `local` if cells have CPUs: whether the
    task was done on its own cell's. `energy_j` and `price` are for all the work that the task caused, finished or not.
    """
    slots: Columns
    """A row for each slot. `queue_tasks` is each server's at the slot's end, and `busy_s` the seconds for which its
    cores worked in the slot, added up over the cores, with verification and checks included. A `LOGGED` value is a
    number or a row of them, and NaN in a slot that did not log it.
    """
    blocks: Columns
    """A row for each block. `interval_s`, `block_bits` and `validators` are the settings that it was made under.
    `messages` and `message_bytes` are what validators sent each other to agree on it. `paper` has neither.
    """
    trust: TrustRecord | None = None
    """`paper` has none."""
    links: Columns = field(default_factory=dict)
    """With a network, a row for each of its directed links, summed over the whole run: the bulk `messages` and `bits`
    that it was booked for, the time that they took (`busy_s`) and the time that they queued (`waited_s`).
    """
    steps: Columns = field(default_factory=dict)
    """A row for each step of each task that has a graph, and no columns if no class has one. Beside `task_id`, `class`,
    `cell`, `server`, `local` and `block` it has `step`, an index into the graph, and `attempts`, how often it was sent.
    `ready_s`, when it joined its CPU's queue, `started_s`, `finished_s` and `final_s` count from the run's start.
    """
    failures: dict[int, str] = field(default_factory=dict)
    """By task id, why a live task's function gave no result."""
    own_measures: dict[str, float | None] = field(default_factory=dict)
    """What a user's code measured, by name."""
