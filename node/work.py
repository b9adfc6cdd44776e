"""The real work behind a task: its payload, and the function that a server runs over it."""

import hashlib
import inspect
import os
import time
from collections.abc import Callable, Sequence
from typing import cast

from edgeledger.ledger.statements import Assignment, step_of
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.plugins import load_object

WorkFunction = Callable[[bytes, int], bytes]
_LEAST_OUTPUT_BYTES = 32
"""Even along an edge of no bits, a step's input depends on its parent's result."""


def payload_bytes(bits: int) -> int:
    return -(-bits // 8)


def payload_of(seed: int, task_id: int, part: int, bits: int) -> bytes:
    """Incompressible bytes that anyone can make again, so a cell can hand them to a checker at any time."""
    return hashlib.shake_128(f"{seed} {task_id} {part}".encode()).digest(payload_bytes(bits))


def output_bytes(bits: int) -> int:
    return max(payload_bytes(bits), _LEAST_OUTPUT_BYTES)


def output_of(result: bytes, child: int, size_bytes: int) -> bytes:
    """What a step hands to one child. It follows from the step's result digest, so anyone can check it by that."""
    return hashlib.shake_128(result + f" {child}".encode()).digest(size_bytes)


def joined_inputs(assignment: Assignment, input_digests: Sequence[bytes]) -> bytes:
    """What a step works on, given its parents' results."""
    step, inputs = step_of(assignment.part), zip(assignment.parents, input_digests, strict=True)
    return b"".join(output_of(result, step, output_bytes(parent.bits)) for parent, result in inputs)


def input_of(seed: int, assignment: Assignment, input_digests: Sequence[bytes]) -> bytes:
    """What any recorded part worked on, from the seed and its record alone."""
    if assignment.parents:
        return joined_inputs(assignment, input_digests)
    return payload_of(seed, assignment.task_id, step_of(assignment.part), assignment.bits)


def is_input_of(data: bytes, assignment: Assignment, input_digests: Sequence[bytes]) -> bool:
    """The size counts too, since a block is charged for the bits that an order claims."""
    if assignment.parents:
        return len(input_digests) == len(assignment.parents) and data == joined_inputs(assignment, input_digests)
    return len(data) == payload_bytes(assignment.bits) and digest(data) == assignment.payload_digest


def hash_chain(payload: bytes, rounds: int) -> bytes:
    """Each round needs the one before, and the interpreter's lock is released throughout."""
    return hashlib.pbkdf2_hmac("sha256", payload, b"edgeledger", rounds)


def made_up(server: str) -> bytes:
    """What that server returns while it cheats. Only the operator looks for it, to tell what is forged."""
    return f"made up by {server}".encode()


def refuted(claimed_digest: bytes) -> bytes:
    """What a checker testifies when the user's comparison refuses a result.

    A conviction needs statements that match, and honest checkers' own results may differ in their last bits.
    """
    return digest(b"refuted " + claimed_digest)


def can_run(rounds: int, is_hash_chain: bool) -> bool:
    """OpenSSL counts the hash chain's rounds in a C int."""
    return rounds > 0 and (not is_hash_chain or rounds < 1 << 31)


def task_function(reference: object) -> WorkFunction:
    """A user's function may leave out `rounds`."""
    if not reference:
        return hash_chain
    if not callable(function := load_object(reference)):
        raise BadInput(f"{reference} is no function")
    try:
        inspect.signature(function).bind(b"", 1)
    except TypeError:
        return lambda payload, rounds: function(payload)
    return cast(WorkFunction, function)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def are_outputs_of(outputs: Sequence[bytes], digests: Sequence[bytes]) -> bool:
    """An assignment that was not executed has an empty digest."""
    pairs = zip(outputs, digests, strict=True)
    return len(outputs) == len(digests) and all(not each or digest(output) == each for output, each in pairs)


def execute(function: WorkFunction, payload: bytes, rounds: int) -> tuple[bytes, float]:
    """The result's digest, and the CPU seconds that it took."""
    start = time.thread_time()
    return digest(function(payload, rounds)), time.thread_time() - start


def rounds_of(cycles: float, rounds_per_cycle: float) -> int:
    return max(1, round(cycles * rounds_per_cycle))


def usable_cores() -> int:
    """Those that this process may run on, where the system tells; otherwise all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
