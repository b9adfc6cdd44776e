"""Has a disputed result computed again, and replaces it if it was wrong. No one needs to be convicted for that."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.node.courier import Courier
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.placement import Placement
from edgeledger.node.task import REPLACEMENT, Part

_RETRY_S = 1.0


@dataclass(eq=False)
class _Dispute:
    part: Part
    result: bytes
    """The one that is disputed."""
    accusers: set[int] = field(default_factory=set)
    computed: set[bytes] = field(default_factory=set)
    """The other results that checks and trials have given."""
    answered: set[int] = field(default_factory=set)
    """The servers whose trials have given one."""
    attempts: int = 0


class Disputes:
    """A trial runs beside its task, which stays final meanwhile, so a false accusation costs work and nothing else."""

    def __init__(
        self, cell: LedgerNode, courier: Courier, placement: Placement, replace: Callable[[Part, Part], None]
    ) -> None:
        self._cell, self._courier, self._placement, self._replace = cell, courier, placement, replace
        self._open: dict[tuple[int, int], _Dispute] = {}

    def __len__(self) -> int:
        return len(self._open)

    def accuse(self, part: Part, accuser: int, computed: bytes, first: bool) -> None:
        """A checker computed something else. Only the `first` to say so opens a dispute, and a replacement has none."""
        key = part.task.id, part.index
        if opens := first and part.index < REPLACEMENT:
            self._open[key] = _Dispute(part, part.result)
        if dispute := self._open.get(key):
            dispute.accusers.add(accuser)
            dispute.computed.add(computed)
            if opens:
                self._try(dispute)

    def tried(self, trial: Part, result: bytes) -> None:
        """A trial is back, or has no `result` because it was rejected or lost."""
        dispute = self._open.get((trial.task.id, trial.first_index))
        if not dispute:
            return
        if self._is_moot(dispute) or result == dispute.result:
            self._close(dispute)
        elif result in dispute.computed:
            self._close(dispute)
            self._replace(dispute.part, trial)
        elif result:
            dispute.computed.add(result)
            dispute.answered.add(trial.route.server)
            self._try(dispute)
        else:
            self._try_later(dispute)

    def _is_moot(self, dispute: _Dispute) -> bool:
        """A conviction has had the part redone meanwhile, or the run is over."""
        return dispute.part.result != dispute.result or self._cell.halted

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
        # An accuser would be confirming its own result, so it is asked only when no one else is left.
        route = self._placement.reroute(part, servers - dispute.accusers or servers, self._cell.clock.now())
        trial = Part(
            part.task, part.index + REPLACEMENT, part.bits, part.cycles, route, dispute.attempts, on_trial=True
        )
        self._courier.send([trial])

    def _try_later(self, dispute: _Dispute) -> None:
        self._cell.clock.call_at(self._cell.clock.now() + _RETRY_S, partial(self._try, dispute))

    def _close(self, dispute: _Dispute) -> None:
        key = dispute.part.task.id, dispute.part.index
        if self._open.get(key) is dispute:
            del self._open[key]
