"""Each task's payload: one of the user's real inputs, or else bytes made from the seed."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from edgeledger.ledger.statements import Assignment, step_of
from edgeledger.node.work import digest, input_of, payload_bytes, payload_of
from edgeledger.scenario.inputs import read_inputs
from edgeledger.scenario.schema.code import TaskFunction

_SAMPLES = 8


class Payloads:
    """The world has drawn a task's size from those of the inputs. The seed then picks among the inputs of that size."""

    def __init__(self, seed: int, inputs: Sequence[bytes] = ()) -> None:
        self._seed = seed
        self._by_size: defaultdict[int, list[bytes]] = defaultdict(list)
        for payload in inputs:
            self._by_size[len(payload)].append(payload)

    @classmethod
    def of(cls, function: TaskFunction | None, folder: Path, seed: int) -> Self:
        """`folder` holds what the function has brought."""
        return cls(seed, read_inputs(folder / function.inputs.name) if function and function.inputs else ())

    def payload(self, task_id: int, part: int, bits: int) -> bytes:
        if inputs := self._by_size.get(payload_bytes(bits)):
            return inputs[int.from_bytes(digest(f"{self._seed} {task_id}".encode())) % len(inputs)]
        return payload_of(self._seed, task_id, part, bits)

    def input_of(self, assignment: Assignment, input_digests: Sequence[bytes]) -> bytes:
        """What any recorded part worked on."""
        if self._by_size:
            return self.payload(assignment.task_id, step_of(assignment.part), assignment.bits)
        return input_of(self._seed, assignment, input_digests)

    def samples(self, mean_bytes: int) -> list[bytes]:
        """A few to warm and time a function on, those nearest to the mean size first. Large ones are fewer."""
        if self._by_size:
            sizes = sorted(self._by_size, key=lambda size: abs(size - mean_bytes))
            return [payload for size in sizes for payload in self._by_size[size]][:_SAMPLES]
        count = _SAMPLES if mean_bytes < 1e6 else 2
        return [payload_of(self._seed, task_id, 0, 8 * max(mean_bytes, 1)) for task_id in range(count)]
