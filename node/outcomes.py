"""Follows each task of a cell from its results to its one outcome, and has work done again when a result is dropped."""

from itertools import chain, repeat

from edgeledger.ledger.state import Committed
from edgeledger.ledger.statements import Record, step_of, task_transaction
from edgeledger.ledger.transactions import Transaction
from edgeledger.model.system import LOCAL
from edgeledger.node import metrics
from edgeledger.node.arrivals import Arrivals
from edgeledger.node.courier import Courier
from edgeledger.node.evidence import Evidence
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.oversight import Oversight, TaskAccess
from edgeledger.node.placement import Placement
from edgeledger.node.steps import last_finished, replace_steps, stale_steps
from edgeledger.node.submitter import Submitter
from edgeledger.node.task import Parcel, Part, Task
from edgeledger.node.task_row import add_row
from edgeledger.node.worker import REASON_CHARACTERS
from edgeledger.scenario.world import FAILED, LATE, ON_TIME, REJECTED


class Outcomes:
    def __init__(
        self, cell: LedgerNode, placement: Placement, figures: metrics.CellMetrics, arrivals: Arrivals
    ) -> None:
        self._cell, self._placement, self._metrics = cell, placement, figures
        self.open: dict[int, Task] = {}
        self._reopened: dict[int, Task] = {}
        """Tasks that were final, and have a part done again. They take no room, and are not reported."""
        self._newly_final = 0
        self.evidence = Evidence(cell.signer, figures, self._submit)
        self.courier = Courier(cell, placement, figures, self.evidence, self._executed, self._abandon)
        times_s = max(cell.links.delays_s.values()), cell.slot_s, min(cell.scenario.ledger.intervals)
        self._submitter = Submitter(cell.replica, cell.clock, *times_s) if cell.replica else None
        self.oversight: Oversight | None = None
        if cell.replica and cell.audits:
            tasks = TaskAccess(arrivals.task, self._under_way, self._redo, self._replace)
            helpers = self.courier, placement, self.evidence, figures
            self.oversight = Oversight(cell, cell.replica.state, *helpers, tasks, self._submit)
        for node, offence in cell.replica.state.convicted.items() if cell.replica else ():
            self._convicted(node, offence)

    def unfinished(self) -> int:
        """The tasks and checks that the drain waits for."""
        return len(self.open) + len(self._reopened) + (self.oversight.unfinished() if self.oversight else 0)

    def take_newly_final(self) -> int:
        """How many open tasks have become final since the last call."""
        final, self._newly_final = self._newly_final, 0
        return final

    def _under_way(self) -> dict[int, Task]:
        return self.open | self._reopened

    def _executed(self, parcel: Parcel, digests: list[bytes]) -> None:
        assert parcel.order and parcel.done
        is_trial = parcel.parts[0].on_trial  # A trial travels alone.
        if any(digests) and parcel.route.server != LOCAL:
            cycles = sum(part.cycles for part, digest in zip(parcel.parts, digests, strict=True) if digest)
            left_s = self._cell.clock.due_s() - self._cell.links.delays_s[parcel.order.server]
            # Only its server knows when a step's inputs were all there.
            ready_s = parcel.done.arrived_s if parcel.parts[0].awaits_inputs else 0.0
            self.evidence.note_service(parcel.route.server, cycles, left_s - max(parcel.arrives_s, ready_s))
        _note_details(parcel, digests)
        for part, digest, cpu_s in zip(parcel.parts, digests, chain(parcel.done.cpu_s, repeat(0.0)), strict=False):
            if part.parcel is not parcel or part.withdrawn:  # Another attempt has taken its place.
                continue
            part.cpu_s, part.late_s = cpu_s, self._cell.clock.late_s(self._cell.clock.now())
            part.result = digest
            if part.task.graph:
                assert parcel.results
                part.answered, part.input_digests = parcel, parcel.results.input_digests or part.input_digests
                self._follow_step(part)
            if not digest and self.oversight:
                self.oversight.auditor.note_refusal(part)
            if is_trial:
                self._tried(part, digest and (digest if part.disputed is None else parcel.done.verdict))
            elif not digest and part.redone:  # Its task was taken long ago, so it cannot be called rejected.
                self.courier.retry([part])
            elif not digest:
                outcome, stages = (FAILED, 4) if part.failure else (REJECTED, 2)
                self.settle(part.task, outcome, _moments(part)[:stages], part)
            elif not self._cell.replica and not part.withdrawn:
                self._finalize(part, -1, self._cell.clock.now())
        if any(digests) and not self._cell.halted and not is_trial:
            self._submit(task_transaction(parcel.order, parcel.done.results))

    def _follow_step(self, part: Part) -> None:
        """A step has a result. Whatever turns out to rest on a result that no longer counts is done again."""
        task = part.task
        if not (task.graph and part.result and part.is_step):
            return
        if stale := stale_steps(part):
            replaced = [task.parts[step] for step in task.graph.with_descendants(stale)]
            self.courier.withdraw(replaced)
            for each in replaced:
                if each.result:
                    self._discard(each)
            replace_steps(replaced)
            # The server of a stale step may have claimed the wrong inputs, so that step counts as a failed attempt.
            self.courier.retry(task.parts[step] for step in stale)
            if not task.settled:
                self.courier.send(task.parts[each.first_index] for each in replaced if each.first_index not in stale)
        self.courier.handovers.finished(part)

    def _submit(self, transaction: bytes) -> None:
        if self._submitter:
            self._submitter.submit(transaction)

    def note_block(self, block: Committed, now_s: float) -> None:
        for transaction, claims in block.won:
            if transaction.work and transaction.work.cell == self._cell.name:
                for record in transaction.work.records(claims):
                    self._recorded(record, transaction, block.height, now_s)
        for node, offence in block.convicted.items():
            self._convicted(node, offence)
        if self.oversight:
            self.oversight.redoing.go_on()
        assert self._submitter
        self._submitter.on_block(block)

    def _recorded(self, record: Record, transaction: Transaction, height: int, now_s: float) -> None:
        """A server can submit results itself, so the attempt that won may not be the one that this cell waits for."""
        cell, task_id, recorded = self._cell, record.assignment.task_id, None
        task = self.open.get(task_id) or self._reopened.get(task_id)
        step = step_of(record.assignment.part)
        for part in () if not task else task.parts[step : step + 1] if task.graph else task.parts:
            if part.index == record.assignment.part:
                recorded = part
                if record.server != cell.name and (server := cell.servers.index(record.server)) != part.route.server:
                    part.route = self._placement.reroute(part, [server], now_s)
                part.late_s += cell.clock.late_s(now_s)
                if (part.result, part.input_digests) != (record.result_digest, record.input_digests):
                    part.result, part.input_digests = record.result_digest, record.input_digests
                    self._follow_step(part)
                if not part.withdrawn:
                    self._finalize(part, height, now_s)
        if self.oversight and record.server != cell.name:
            self.oversight.consider(record, transaction, recorded)

    def _convicted(self, node: str, offence: str) -> None:
        """Give a cheat no more work, and redo what it did."""
        if self._cell.halted:
            return
        server = self._cell.servers.index(node)
        if self.oversight:
            self.oversight.note_conviction(server, offence == "cheating")
        if offence == "cheating":
            parts = [part for task in self._under_way().values() for part in task.parts if not part.final]
            self.courier.exclude(server)
            self._redo([part for part in parts if part.route.server == server and part.parcel and part.parcel.done])

    def _redo(self, parts: list[Part], server: int | None = None) -> None:
        for part in parts:
            self._discard(part)
        self.courier.retry(parts, server)

    def _tried(self, trial: Part, result: bytes) -> None:
        assert self.oversight
        self.oversight.disputes.tried(trial, result)

    def _replace(self, part: Part, trial: Part) -> None:
        """The trial has overturned the part's result. It takes the part's place, and is final with its own record."""
        assert trial.parcel and trial.parcel.order and trial.parcel.done
        self._discard(part)
        trial.on_trial, trial.redone, trial.attempt = False, True, 0
        part.task.parts[part.task.parts.index(part)] = trial
        self._follow_step(trial)
        self._submit(task_transaction(trial.parcel.order, trial.parcel.done.results))

    def _discard(self, part: Part) -> None:
        """Drop a part's result. If its task was final, it is reopened."""
        task = part.task
        if all(each.final for each in task.parts):
            task.settled, task.earlier_results = False, [each.result for each in task.parts]
            self._reopened[task.id] = task
        self._cell.run.counts["redone"] += 1
        self._metrics.redone.inc()
        self._cell.run.tick.discarded.add(task_id=task.id, result=part.result)
        part.final, part.redone, part.block, part.result = False, True, -1, b""

    def _finalize(self, part: Part, height: int, now_s: float) -> None:
        part.final, part.block, part.final_s = True, height, now_s
        task, moments_s = part.task, _moments(part)
        part.parcel = None
        if all(each.final for each in reversed(task.parts)):  # A graph's last step is the likeliest to be open.
            if task.graph:
                moments_s = _moments(last_finished(task))
            moments_s += moments_s[-1:] * (4 - len(moments_s))  # Its server may never have answered.
            outcome = ON_TIME if now_s - task.created_s <= task.deadline_s else LATE
            self.settle(task, outcome, [*moments_s, now_s], part)

    def _abandon(self, part: Part) -> None:
        if part.on_trial:
            self._tried(part, b"")
        else:
            self.settle(part.task, FAILED, _moments(part), part)

    def settle(self, task: Task, outcome: int, moments_s: list[float], last: Part | None = None) -> None:
        """`moments_s` are the ends of the stages that the task got through, and `last` the part that settles it."""
        if task.settled:
            return
        task.settled = True
        if task.graph:
            self.courier.withdraw(part for part in task.parts if not part.final)
        if self._reopened.pop(task.id, None):
            # Unless it now has another result, it stays what it was: a true result that was on time still is.
            if outcome > LATE or task.earlier_results == [part.result for part in task.parts]:
                return
        else:
            del self.open[task.id]
            self._newly_final += outcome <= LATE
        stages_s = [end - start for start, end in zip([task.created_s, *moments_s], moments_s, strict=False)]
        add_row(self._cell.run.tick, task, outcome, stages_s, last)
        self._metrics.outcomes[outcome].inc()
        if outcome <= LATE:
            self._metrics.latency.observe(moments_s[-1] - task.created_s)
            for stage, seconds in zip(self._metrics.stages, stages_s, strict=True):
                stage.observe(seconds)

    def fail_open_tasks(self) -> None:
        for task in list(self.open.values()):
            last = next((part for part in task.parts if not part.final), None)
            self.settle(task, FAILED, _moments(last) if last else [], last)


def _note_details(parcel: Parcel, digests: list[bytes]) -> None:
    """Give each part what a user's function adds to its digest: the result itself, or the reason that there is none."""
    assert parcel.done
    outputs, failures = parcel.done.outputs, parcel.done.failures
    for index, part in enumerate(parcel.parts) if outputs or failures else ():
        if part.parcel is parcel:
            part.output = outputs[index] if index < len(outputs) else None
            part.failure = "" if digests[index] else failures.get(index, "")[:REASON_CHARACTERS]


def _moments(part: Part) -> list[float]:
    """When a part was dispatched, arrived, started and finished, as far as its cell knows."""
    moments_s = [part.task.dispatched_s or 0.0]
    if (parcel := part.parcel or part.answered) and (done := parcel.done):
        moments_s += [done.arrived_s, done.started_s, done.finished_s]
    return moments_s
