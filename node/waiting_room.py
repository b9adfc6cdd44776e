"""Where the steps of graphs wait at a CPU for their inputs, and inputs for their steps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from edgeledger.ledger.statements import Order, step_of
from edgeledger.node.work import output_bytes, output_of
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.runtime.clock import Clock

MAX_HELD = 200_000
"""Of orders, and of inputs."""
MAX_HELD_BYTES = 256 << 20
"""Beyond this, an input is kept as its parent's result, and made again from that when its step is ready."""
KEPT_S = 30.0
"""What its cell has not asked about for this long is forgotten. A cell asks often about an order that it awaits."""

OnReady = Callable[[list[bytes], list[bytes]], None]
"""Given the step's one payload, which is its inputs joined, and the parents' results that they come from."""


class _Key(NamedTuple):
    cell: str
    task_id: int
    part: int


class _Input(NamedTuple):
    result: bytes
    size_bytes: int
    data: bytes


@dataclass(slots=True)
class _Step:
    wanted_s: float
    order: Order | None = None
    on_ready: OnReady | None = None
    awaited: dict[int, int] = field(default_factory=dict)
    """By parent, the size in bytes of each input that the order still lacks."""
    inputs: dict[int, _Input] = field(default_factory=dict)


class WaitingRoom:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._steps: dict[_Key, _Step] = {}
        self._orders: dict[bytes, _Key] = {}
        self.held_inputs = self.held_bytes = 0
        self._sweeping = False

    def __contains__(self, order_digest: bytes) -> bool:
        return order_digest in self._orders

    def __len__(self) -> int:
        return len(self._steps)

    def expect(self, order: Order, on_ready: OnReady) -> bool:
        """Hold a step's order until its inputs are there. False if there is no room for it."""
        if len(self._orders) >= MAX_HELD:
            return False
        (assignment,) = order.assignments
        step = self._step(key := _Key(order.cell, assignment.task_id, assignment.part))
        if step.order:  # An earlier attempt, which its cell has given up.
            del self._orders[step.order.digest]
        self._orders[order.digest] = key
        step.order, step.on_ready = order, on_ready
        step.awaited = {parent.step: output_bytes(parent.bits) for parent in assignment.parents}
        for parent, early in list(step.inputs.items()):
            if step.awaited.get(parent) == early.size_bytes:
                del step.awaited[parent]
            else:
                self._release(step.inputs.pop(parent))
        self._start_if_ready(key)
        return True

    def put(self, edge: wire.Edge, result: bytes, data: bytes) -> None:
        """Take an input that has been checked against `result`. A second copy is ignored.

        One that an order awaits always has room, since any server of the task could fill it with inputs for no step.
        """
        if self.held_inputs >= MAX_HELD and not self.lacks(edge):
            return
        step = self._step(key := _Key(edge.cell, edge.task_id, edge.part))
        if edge.parent in step.inputs or (step.order and step.awaited.get(edge.parent) != len(data)):
            return
        kept = data if self.held_bytes + len(data) <= MAX_HELD_BYTES else b""
        step.inputs[edge.parent] = _Input(result, len(data), kept)
        self.held_inputs += 1
        self.held_bytes += len(kept)
        step.awaited.pop(edge.parent, None)
        self._start_if_ready(key)

    def lacks(self, edge: wire.Edge) -> bool:
        step = self._steps.get(_Key(edge.cell, edge.task_id, edge.part))
        return step is not None and edge.parent in step.awaited

    def ask(self, cell: str, order_digest: bytes) -> list[wire.Edge]:
        """The inputs that this order of that cell still waits for. Asking keeps it from being forgotten."""
        key = self._orders.get(order_digest)
        if not key or key.cell != cell:
            return []
        step = self._steps[key]
        step.wanted_s = self._clock.now()
        return [wire.Edge(cell=cell, task_id=key.task_id, parent=parent, part=key.part) for parent in step.awaited]

    def withdraw(self, cell: str, order_digest: bytes) -> None:
        if (key := self._orders.get(order_digest)) and key.cell == cell:
            self._remove(key)

    def _step(self, key: _Key) -> _Step:
        step = self._steps.setdefault(key, _Step(0.0))
        step.wanted_s = self._clock.now()
        self._keep_sweeping()
        return step

    def _start_if_ready(self, key: _Key) -> None:
        step = self._steps[key]
        if step.on_ready and not step.awaited:
            self._remove(key)
            inputs = [each for _, each in sorted(step.inputs.items())]
            outputs = (each.data or output_of(each.result, step_of(key.part), each.size_bytes) for each in inputs)
            step.on_ready([b"".join(outputs)], [each.result for each in inputs])

    def _remove(self, key: _Key) -> None:
        step = self._steps.pop(key)
        if step.order:
            del self._orders[step.order.digest]
        for each in step.inputs.values():
            self._release(each)

    def _release(self, held: _Input) -> None:
        self.held_inputs -= 1
        self.held_bytes -= len(held.data)

    def _keep_sweeping(self) -> None:
        if self._steps and not self._sweeping:
            self._sweeping = True
            self._clock.call_at(self._clock.now() + KEPT_S / 4, self._sweep)

    def _sweep(self) -> None:
        self._sweeping = False
        oldest_s = self._clock.now() - KEPT_S
        for key in [key for key, step in self._steps.items() if step.wanted_s < oldest_s]:
            self._remove(key)
        self._keep_sweeping()
