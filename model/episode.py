"""What happened in one run, in the form that every engine gives."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]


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
    cores worked in the slot, added up over the cores, with verification and checks included.
    """
    blocks: Columns
    """A row for each block. `interval_s`, `block_bits` and `validators` are the settings that it was made under.
    `messages` and `message_bytes` are what validators sent each other to agree on it. `paper` has neither.
    """
