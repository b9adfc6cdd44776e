"""Where too few servers are left to convict anyone, has a disputed result computed again, and replaces a wrong one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from edgeledger.ledger.reputation import MISMATCHED, PASSED
from edgeledger.ledger.statements import REPLACEMENT
from edgeledger.model.checking import CHECK_RETRY_S
from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.node.courier import Courier
from edgeledger.node.evidence import Evidence
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.placement import Placement
from edgeledger.node.task import Part, Task


@dataclass(eq=False)
class _Dispute:
    part: Part
    server: int
    result: bytes
    """The one that is disputed."""
    computed: set[bytes]
    """The other results that checks and trials have given."""
    answered: set[int] = field(default_factory=set)
    """The servers whose trials have given one."""
    attempts: int = 0


class Disputes:
    """A trial runs beside its task, which stays final meanwhile, so a false accusation costs work and nothing else."""

    def __init__(
        self,
        cell: LedgerNode,
        courier: Courier,
        placement: Placement,
        evidence: Evidence,
        replace: Callable[[Part, Part], None],
    ) -> None:
        self._cell, self._courier, self._placement, self._replace = cell, courier, placement, replace
        self._evidence = evidence
        self._open: dict[tuple[int, int], _Dispute] = {}

    def __len__(self) -> int:
        return len(self._open)

    def tasks(self) -> Iterator[Task]:
        return (dispute.part.task for dispute in self._open.values())

    def open(self, part: Part, computed: set[bytes]) -> None:
        """Checkers have `computed` other results. Neither a replacement nor a lost task's part is replaced."""
        if part.index < REPLACEMENT and part in part.task.parts:
            self._open[part.task.id, part.index] = dispute = _Dispute(part, part.route.server, part.result, computed)
            self._try(dispute)

    def tried(self, trial: Part, result: bytes) -> None:
        """A trial is back, or has no `result` because it was rejected or lost.

        Under the user's comparison, `result` is its server's verdict on the disputed one, as a checker's is.
        """
        dispute = self._open.get((trial.task.id, trial.first_index))
        if not dispute:
            return
        if self._is_moot(dispute):
            self._close(dispute)
        elif result == dispute.result:
            self._close(dispute)
            self._evidence.note(PASSED, dispute.server, trial.route.server)
        elif result in dispute.computed:
            self._close(dispute)
            self._evidence.note(MISMATCHED, dispute.server, trial.route.server)
            self._replace(dispute.part, trial)
        elif result:
            dispute.computed.add(result)
            dispute.answered.add(trial.route.server)
            self._try(dispute)
        else:
            self._try_later(dispute)

    def _is_moot(self, dispute: _Dispute) -> bool:
        """A conviction has had the part redone meanwhile, or the run is over."""
        part = dispute.part
        return (part.result, part.route.server) != (dispute.result, dispute.server) or self._cell.halted

    def _try(self, dispute: _Dispute) -> None:
        part = dispute.part
        if self._is_moot(dispute) or dispute.attempts == MAX_ATTEMPTS:
            self._close(dispute)
            return
        dispute.attempts += 1
        servers = set(self._courier.usable(part)) - dispute.answered - {part.route.server}
        if not servers:
            self._try_later(dispute)
            return
        route = self._placement.reroute(part, servers, self._cell.clock.now())
        trial = Part(
            part.task, part.index + REPLACEMENT, part.bits, part.cycles, route, dispute.attempts, on_trial=True
        )
        trial.input_digests = part.input_digests
        trial.disputed = part.output if self._cell.compares else None
        self._courier.send([trial])

    def _try_later(self, dispute: _Dispute) -> None:
        self._cell.clock.call_at(self._cell.clock.now() + CHECK_RETRY_S, partial(self._try, dispute))

    def _close(self, dispute: _Dispute) -> None:
        key = dispute.part.task.id, dispute.part.index
        if self._open.get(key) is dispute:
            del self._open[key]
