"""A cell's defence against dishonest servers: checks, disputes, and redoing what a convicted cheat did."""

from collections.abc import Callable
from typing import NamedTuple

from edgeledger.ledger.state import State
from edgeledger.ledger.statements import Record
from edgeledger.ledger.transactions import Transaction
from edgeledger.model.system import LOCAL
from edgeledger.node import metrics
from edgeledger.node.auditor import Auditor
from edgeledger.node.courier import Courier
from edgeledger.node.disputes import Disputes
from edgeledger.node.evidence import Evidence
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.placement import Placement
from edgeledger.node.recall import Recall, StandingRecord
from edgeledger.node.redoing import Redoing
from edgeledger.node.task import Duplex, Part, Route, Task


class TaskAccess(NamedTuple):
    """What is needed of the cell's tasks."""

    as_arisen: Callable[[int], Task]
    """The task of that id, with no parts yet."""
    under_way: Callable[[], dict[int, Task]]
    redo: Callable[[list[Part], int | None], None]
    """Drop these parts' results, and send them again, to that server if one is named."""
    replace: Callable[[Part, Part], None]
    """Give a part's place to the trial that overturned it."""


class Oversight:
    def __init__(
        self,
        cell: LedgerNode,
        state: State,
        courier: Courier,
        placement: Placement,
        evidence: Evidence,
        figures: metrics.CellMetrics,
        tasks: TaskAccess,
        submit: Callable[[bytes], None],
    ) -> None:
        self._cell, self._state, self._placement, self._tasks = cell, state, placement, tasks
        self.disputes = Disputes(cell, courier, placement, evidence, tasks.replace)
        self.auditor = Auditor(cell, state, courier, placement, self.disputes, evidence, figures, submit)
        self.redoing = Redoing(cell, courier, placement, tasks.under_way, tasks.redo)
        self._is_recalling = False

    def unfinished(self) -> int:
        return self.auditor.unfinished() + len(self.disputes) + len(self.redoing) + self._is_recalling

    def consider(self, record: Record, transaction: Transaction, part: Part | None) -> None:
        """A server's record is final. It has no `part` if the cell gave its task up, or has restarted since."""
        if not part:
            part = self._part_of(self._tasks.as_arisen(record.assignment.task_id), record)
        self.auditor.consider(part, record, transaction)

    def note_conviction(self, server: int, of_cheating: bool) -> None:
        self.auditor.note_conviction(server, of_cheating)
        if of_cheating:
            self.redoing.cheats.add(server)
            if not self._is_recalling:  # One that is under way reads on to this conviction.
                self._is_recalling = True
                genesis_state = State(self._state.verifier, self._state.rule)
                Recall(self._cell.name, self._cell.store, genesis_state, self._cell.clock, self._recalled)

    def _recalled(self, tainted: list[list[StandingRecord]]) -> None:
        self._is_recalling = False
        if self._cell.halted:
            return
        # A task must not be there twice, so one that the cell still holds is not made again from its records.
        held = {task.id: task for task in (*self.auditor.tasks(), *self.disputes.tasks()) if _is_final(task)}
        held |= self._tasks.under_way()
        tasks = (held.get(records[0].record.assignment.task_id) or self._rebuild(records) for records in tainted)
        self.redoing.start(tasks)

    def _rebuild(self, records: list[StandingRecord]) -> Task:
        """A final task from its records. One that lacks a record has failed for good, and gets no parts."""
        task = self._tasks.as_arisen(records[0].record.assignment.task_id)
        task.settled, task.dispatched_s = True, task.created_s
        parts = [self._part_of(task, record, height) for record, height in records]
        if _are_all_of(task, parts):
            task.parts = parts
            if self._cell.system.splits:
                shares = {part.first_index: part.cycles / task.cycles for part in parts}
                task.shares = [shares.get(index, 0.0) for index in range(len(self._cell.servers) + 1)]
        return task

    def _part_of(self, task: Task, record: Record, height: int = -1) -> Part:
        work, cell = record.assignment, self._cell
        server = LOCAL if record.server == cell.name else cell.servers.index(record.server)
        part = Part(task, work.part, work.bits, work.cycles, Route(server, Duplex(), 0.0, 0.0), work.attempt)
        part.route = self._placement.reroute(part, [server], cell.clock.now())
        part.final, part.block, part.result = True, height, record.result_digest
        part.input_digests = record.input_digests
        return part


def _are_all_of(task: Task, parts: list[Part]) -> bool:
    if task.graph:
        return len(parts) == len(task.graph.cycles)
    return abs(sum(part.cycles for part in parts) - task.cycles) <= len(parts)  # Records hold whole cycles.


def _is_final(task: Task) -> bool:
    return bool(task.parts) and all(part.final for part in task.parts)
