"""What is particular to a problem in the results of a live run: its own columns, and its reward."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.service.cell_accounts import CellAccounts
from edgeledger.controller.service.device_accounts import DeviceAccounts
from edgeledger.model.episode import Columns
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World


class Accounts(Protocol):
    def note_spent(self, server: int, tick: pb.Tick) -> None:
        """What tasks have cost the node that sent the tick. `server` is `LOCAL` for a cell."""

    def note_tasks(self, tick: pb.Tick) -> None:
        """Take what these accounts need from the rows of the tasks that have settled."""

    def task_columns(self, tasks: Columns, blocks_of: Callable[[NDArray[Any]], Columns]) -> Columns:
        """The columns that every problem has, with this one's added. `blocks_of` takes sorted heights."""

    def task_rewards(self, tasks: Columns, blocks: Columns) -> NDArray[np.float64]:
        """What each of some settled tasks earned."""

    def slot_rewards(self, tasks: Columns, blocks: Columns, slots: int) -> NDArray[np.float64]:
        """The reward of each of the first `slots` slots."""

    def slot_row(self, decision: Any, in_force: Columns) -> Columns:
        """A slot's own columns, from the latest decision or None, and the ledger's settings at the slot's end."""


_ACCOUNTS: dict[str, Callable[[Scenario, World], Accounts]] = {"cells": CellAccounts, "devices": DeviceAccounts}


def accounts_of(scenario: Scenario, world: World) -> Accounts:
    return _ACCOUNTS[scenario.problem](scenario, world)
