"""Tells the operator what each task really cost this node, whether or not the work came to anything."""

from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple

from edgeledger.runtime.run import Run
from edgeledger.scenario.schema.scenario import Scenario


class _Activity(NamedTuple):
    unit: Literal["cycles", "radio_j"]
    amounts: Sequence[tuple[int, float]]
    share_done: Callable[[], float]


class Meter:
    """Each upload or execution is reported once: as it ends, or as far as it got when the node or the run does."""

    def __init__(self, run: Run, scenario: Scenario) -> None:
        self._run = run
        self._under_way: dict[Hashable, _Activity] = {}
        self.running = scenario.problem == "devices"
        """Only `devices` has energy accounts."""
        if self.running:
            run.before_kill.append(self.stop)
            run.clock.call_at((scenario.slots + scenario.drain_slots) * scenario.slot, self.stop)

    def begin(
        self,
        key: Hashable,
        unit: Literal["cycles", "radio_j"],
        amounts: Sequence[tuple[int, float]],
        share_done: Callable[[], float],
    ) -> None:
        """`amounts` are task ids, each with what it costs if the activity runs to its end."""
        if self.running:
            self._under_way[key] = _Activity(unit, amounts, share_done)

    def end(self, key: Hashable) -> None:
        if activity := self._under_way.pop(key, None):
            share = activity.share_done()
            for task_id, amount in activity.amounts:
                setattr(self._run.tick.spent.add(task_id=task_id), activity.unit, share * amount)

    def stop(self) -> None:
        self.running = False
        for key in list(self._under_way):
            self.end(key)
