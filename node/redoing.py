"""The tasks of convicted cheats that wait to be done again. `model/checking.py` has the rule that paces them."""

from collections import Counter
from collections.abc import Callable, Iterable

from edgeledger.model import checking
from edgeledger.node.courier import Courier
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.placement import Placement
from edgeledger.node.task import Part, Task


class Redoing:
    def __init__(
        self,
        cell: LedgerNode,
        courier: Courier,
        placement: Placement,
        under_way: Callable[[], dict[int, Task]],
        redo: Callable[[list[Part], int | None], None],
    ) -> None:
        self._cell, self._courier, self._placement = cell, courier, placement
        self._under_way, self._redo = under_way, redo
        self.cheats: set[int] = set()
        self._waiting: list[Task] = []
        """The next is the last."""

    def __len__(self) -> int:
        return len(self._waiting)

    def start(self, tasks: Iterable[Task]) -> None:
        """These are all the tasks in which a cheat's record stands, so they take the place of any that still wait."""
        self._waiting = sorted(filter(self._void_parts, tasks), key=self._latest_void_block)
        self.go_on()

    def go_on(self) -> None:
        """Start on as many tasks as there is room for. All the cheats' parts of one task go together."""
        cell = self._cell
        if not self._waiting or cell.halted:
            return
        parts = (part for task in self._under_way().values() for part in task.parts)
        busy = Counter(part.route.server for part in parts if part.redone and not part.final)
        while self._waiting and checking.may_redo(busy.total(), cell.slot >= cell.scenario.slots):
            if void := self._void_parts(self._waiting.pop()):
                self._redo(void, self._best_server(void[0], busy))
                busy.update(part.route.server for part in void)

    def _void_parts(self, task: Task) -> list[Part]:
        """A task that has failed for good has none."""
        if task.settled and not all(part.final for part in task.parts):
            return []
        return [part for part in task.parts if part.final and part.route.server in self.cheats]

    def _latest_void_block(self, task: Task) -> int:
        return max(part.block for part in self._void_parts(task))

    def _best_server(self, part: Part, busy: Counter[int]) -> int | None:
        def merit(server: int) -> float:
            route = self._placement.reroute(part, [server], self._cell.clock.now())
            return checking.redo_merit(route.rate_bps, busy[server])

        return max(self._courier.usable(part), key=merit, default=None)
