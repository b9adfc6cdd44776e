"""Tells the operator what each task really cost this node, whether or not the work came to anything."""

from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple

from edgeledger.runtime.run import NodeRun
from edgeledger.scenario.schema.scenario import Scenario

Unit = Literal["cycles", "radio_j"]


class _Activity(NamedTuple):
    unit: Unit
    task_ids: Sequence[int]
    amounts: Sequence[float]
    share_done: Callable[[], float]


class Meter:
    """Each upload or execution is reported once: as it ends, or as far as it got when the node or the run does."""

    def __init__(self, run: NodeRun, scenario: Scenario) -> None:
        self._run = run
        self._under_way: dict[Hashable, _Activity] = {}
        self._stopped = False
        run.before_kill.append(self.stop)
        run.clock.call_at((scenario.slots + scenario.drain_slots) * scenario.slot, self.stop)

    def begin(
        self,
        key: Hashable,
        unit: Unit,
        task_ids: Sequence[int],
        amounts: Sequence[float],
        share_done: Callable[[], float],
    ) -> None:
        """`amounts` are what each task costs if the activity runs to its end."""
        if not self._stopped:
            self._under_way[key] = _Activity(unit, task_ids, amounts, share_done)

    def note(self, unit: Unit, task_id: int, amount: float) -> None:
        """For a cost that counts whole from its start."""
        self.begin(key := object(), unit, [task_id], [amount], lambda: 1.0)
        self.end(key)

    def end(self, key: Hashable) -> None:
        if activity := self._under_way.pop(key, None):
            share, spent = activity.share_done(), getattr(self._run.tick, activity.unit)
            spent.task_ids.extend(activity.task_ids)
            spent.amounts.extend([share * amount for amount in activity.amounts])

    def stop(self) -> None:
        self._stopped = True
        for key in list(self._under_way):
            self.end(key)
