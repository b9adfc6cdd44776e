"""One run, as every kind of node has it: a clock, links, the faults that strike it, and ticks to the operator."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from google.protobuf.message import DecodeError
from prometheus_client import Histogram

from edgeledger.proto import testbed_pb2 as pb
from edgeledger.runtime.clock import Clock
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.links import Links
from edgeledger.runtime.real_links import RealLinks
from edgeledger.runtime.transits import TransitSample

HOST_LAG = Histogram(
    "edgeledger_host_lag_seconds",
    "How late the host ran each scheduled event",
    buckets=(0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1),
)
# After a pause or a restart a node handles what fell due meanwhile. That lateness is the scenario's doing.
_RECOVERY_WALL_S = 0.5


class NodeRun:
    def __init__(self, identity: Identity, plan: pb.Plan, data: Path, emit: Callable[[pb.Event], None]) -> None:
        self.identity = identity
        self.plan = plan
        self.data = data
        self.emit = emit
        self.counts: Counter[str] = Counter()
        """Sums that go to the operator with the next tick."""
        self.tick = pb.Tick()
        """Filled in as things happen."""
        self.clock = Clock(plan.time_scale, self._note_lag)
        self.links = (RealLinks if plan.real_links else Links)(identity, plan, self.clock, TransitSample(self.tick))
        self.before_kill: list[Callable[[], None]] = []
        """Called as the scenario kills this node, to add last measurements to the tick."""
        self._lag_s = 0.0
        self._unsent: list[pb.Event] = []
        self._unsent_file = data / f"{plan.run}.unsent"
        self._is_saved = False

    def faults(self, *kinds: str) -> list[pb.Fault]:
        """Those of these kinds that strike this node."""
        return [fault for fault in self.plan.faults if fault.kind in kinds and self.identity.name in fault.nodes]

    def suffering(self, kind: str) -> list[pb.Fault]:
        now_s = self.clock.now()
        return [fault for fault in self.faults(kind) if fault.start_s <= now_s < fault.end_s]

    def on_fault_edges(self, kind: str, action: Callable[[], None]) -> None:
        """Call `action` as each such fault starts and ends."""
        for fault in self.faults(kind):
            self.clock.call_at(fault.start_s, action)
            self.clock.call_at(fault.end_s, action)

    def start(self, origin: float) -> None:
        self.clock.start(origin)
        now_s = self.clock.now()
        if now_s:
            self._excuse(now_s)
            self._load_unsent()
        for fault in self.faults("kill", "pause"):
            if fault.end_s > now_s:
                self.clock.call_at(fault.start_s, partial(self._suffer, fault))

    def close_tick(self, slot: int) -> None:
        """Take what has happened so far as that slot's tick."""
        self.tick.slot = slot
        self.tick.counts.update({**self.counts, "lag_s": self._lag_s})
        self._unsent.append(pb.Event(tick=self.tick))
        self.tick.Clear()
        self.counts.clear()
        self._lag_s = 0.0

    def send_ticks(self) -> None:
        while self._unsent:
            self.emit(self._unsent.pop(0))

    def _suffer(self, fault: pb.Fault) -> None:
        now_s, end_s = self.clock.now(), fault.end_s
        if fault.kind == "pause":
            # A paused node could not ask to be killed. Its next process has the rest of the pause.
            end_s = min([end_s, *(kill.start_s for kill in self.faults("kill") if kill.end_s > now_s)])
        wall_s = (end_s - now_s) * self.clock.time_scale
        if wall_s > 0:
            self._excuse(fault.end_s)
            request = f"{fault.kind} {time.monotonic() + wall_s:.6f}\n"
            if fault.kind == "kill" and not self._is_saved:  # A second kill may fall due before the first has struck.
                self._save_unsent()
            os.write(sys.stdin.fileno(), request.encode())

    def _save_unsent(self) -> None:
        """Measurements belong to the experiment, not to the node, so its next process reports them."""
        self._is_saved = True
        for action in self.before_kill:
            action()
        self.close_tick(0)
        saved, counts = pb.Tick(), Counter[str]()
        for event in self._unsent:
            saved.MergeFrom(event.tick)
            counts.update(dict(event.tick.counts))
        saved.counts.update(counts)
        self._unsent.clear()
        with suppress(OSError):  # The kill must happen even on a full disk.
            self._unsent_file.write_bytes(saved.SerializeToString())

    def _load_unsent(self) -> None:
        with suppress(OSError, DecodeError):
            saved = pb.Tick.FromString(self._unsent_file.read_bytes())
            self._unsent_file.unlink()
            self._lag_s += saved.counts.pop("lag_s", 0.0)
            self.counts.update(dict(saved.counts))
            for stale in ("slot", "counts", "queue_tasks", "unfinished"):
                saved.ClearField(stale)
            self.tick.MergeFrom(saved)

    def _excuse(self, until_s: float) -> None:
        self.clock.excuse(until_s + _RECOVERY_WALL_S / self.clock.time_scale)

    def _note_lag(self, lag_s: float) -> None:
        HOST_LAG.observe(lag_s)
        self.counts["events"] += 1
        self._lag_s += lag_s


class Role:
    """What a server, a cell, the controller or the relay does in a run."""

    def __init__(self, run: NodeRun, slot_s: float) -> None:
        self.run = run
        self.slot_s = slot_s
        self.slot = -1
        """The slot that started last."""
        self.halted = False

    async def prepare(self) -> None:
        """Do whatever is slow, before time starts."""

    def start(self, origin: float) -> None:
        self.run.start(origin)
        now_s = self.run.clock.now()
        # A restarted node joins at the next slot.
        self.slot = int(now_s / self.slot_s) if now_s > self.slot_s / 10 else -1
        self.run.clock.call_at((self.slot + 1) * self.slot_s, self._next_slot)

    def begin_slot(self) -> None:
        raise NotImplementedError

    def update_metrics(self) -> None:
        """Called once in each slot."""

    def obey(self, command: pb.Command) -> None:
        """Take a command that only this role knows."""

    def describe(self, status: pb.NodeStatus) -> None:
        """Add this role's part of the node's status."""

    def halt(self) -> None:
        self.halted = True

    def close(self) -> None:
        """Let go of everything. The clock has stopped."""

    def _next_slot(self) -> None:
        self.slot += 1
        if not self.halted:
            self.begin_slot()
        self.run.close_tick(self.slot)
        self.run.clock.call_at(self.slot * self.slot_s + self.run.plan.quiet_s, self._report_slot)
        self.run.clock.call_at((self.slot + 1) * self.slot_s, self._next_slot)

    def _report_slot(self) -> None:
        self.run.send_ticks()
        self.update_metrics()
