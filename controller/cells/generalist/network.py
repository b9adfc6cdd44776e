"""The layout of the network, its weights before training, and how far training varies each.

The network has five parts, each with one hidden layer. Most outputs weigh a term of a cost, which the kernel works out
in seconds. So the same weights suit any size and any scale of time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.generalist.kernel.arrays import Network
from edgeledger.controller.cells.generalist.kernel.layers import HIDDEN


class Output(NamedTuple):
    meaning: str
    start: float
    """Its value before training."""
    step: float
    """About how far it must move to change decisions."""


class Part(NamedTuple):
    """The kernel lists the inputs and the terms in the same order. Input 0 is always 1."""

    inputs: int
    outputs: tuple[Output, ...]


PARTS = Network(
    trust=Part(
        11,
        (
            Output("the cost of a task at this server, in deadlines", 0.0, 0.1),
            Output("the cost of its seat, in deadlines", 0.0, 0.05),
            Output("what is added to its audit share", 0.2, 0.03),
        ),
    ),
    load=Part(
        10,
        (
            Output("the cost of a task at this server, in mean service times", 0.0, 0.15),
            Output("the cost of a second of its CPU", 0.0, 0.25),
        ),
    ),
    task=Part(
        18,
        (
            Output("the time until the result is back", 1.0, 0.15),
            Output("the chance of being late, times the deadline", 0.7, 0.2),
            Output("the same by the block that would take it, with less allowance for error", 0.5, 0.15),
            Output("the chance of a full buffer, times the deadline", 1.0, 0.2),
            Output("what the objective charges for the place", 0.5, 0.15),
            Output("radio time, for each new task behind", 0.8, 0.15),
            Output("radio time, for each of the next slot's tasks that it may hold up", 1.1, 0.3),
            Output("CPU time, for each task that the server's own cells have yet to place", 0.02, 0.04),
            Output("work that reaches into the next slot", 0.1, 0.1),
            Output("the blocks that the task would hold up at a validator", 0.17, 0.05),
            Output("time on wired links that are in demand", 2.8, 0.6),
            Output("the usual time for a step's outputs to leave", 0.3, 0.25),
            Output("radio time", 0.9, 0.35),
            Output("CPU time", 0.0, 0.25),
            Output("the wait for the CPU", 0.4, 0.12),
            Output("the same where deadlines or priorities order the queue", -0.15, 0.15),
            Output("the delay to work that is booked later", 1.0, 0.25),
            Output("the time that the CPU would stand idle first", 0.0, 0.15),
            Output("time on wired links", 0.7, 0.45),
            Output("time on the cell's own CPU", 0.25, 0.2),
            Output("the wait for the next proposal", 0.06, 0.05),
        ),
    ),
    ledger=Part(
        13,
        (
            Output("a block's usual time, for each validator that joins", 0.002, 0.005),
            Output("the validators' time for a mean task", 0.0, 0.2),
            Output("how busy they are", 0.15, 0.12),
            Output("a block's mean time to the next proposer, where that is drawn", 0.5, 0.3),
            Output("when the records that are soon ready are final", 0.3, 0.15),
            Output("when those of three more blocks are", 0.5, 0.15),
            Output("the same if the next decision brings usual blocks", 0.4, 0.15),
            Output("the first block's time to its commit", 0.0, 0.08),
            Output("the time until the block after it", 0.06, 0.08),
            Output("the time until it is proposed", 0.0, 0.08),
            Output("the first blocks' mean time to a commit", 0.0, 0.1),
            Output("the mean time between them", 0.0, 0.1),
            Output("the records that are left to the next decision", 0.04, 0.06),
            Output("the load on blocks of this size and interval, beyond 80%", 0.1, 0.08),
            Output("a block's usual time, if they change", 0.002, 0.008),
            Output("a full block's time on the slowest link, which a failed proposer costs", 0.01, 0.004),
            Output("what ω intervals fall short of the latency, under paper-b", 3.0, 0.8),
        ),
    ),
    block=Part(10, (Output("the cost of this interval and size, in usual times between blocks", 0.0, 0.06),)),
)
_SHAPES = [(HIDDEN + len(part.outputs), part.inputs + HIDDEN) for part in PARTS]
_ENDS = np.cumsum([rows * columns for rows, columns in _SHAPES])
SIZE = int(_ENDS[-1])
UNITS = sum(rows for rows, _ in _SHAPES)

_EVIDENCE = {1: 0.6, 2: 0.2, 3: 0.8, 4: 0.05}
"""What silence, a poor reputation, a proven offence and a lie first cost a server, by their inputs of `trust`."""
_FEWER_CHECKS = {7: -0.3, 10: -0.5}
"""What passed checks and long queues first take from an audit share, in the same way."""
_HIDDEN_STEP, _INPUT_STEP, _UNIT_STEP = 0.08, 0.55, 0.25


def split(weights: Any) -> Network:
    """[rows, SIZE] weights as each part's [rows, units, inputs and hidden units]."""
    pieces = (weights[:, end - rows * columns : end] for end, (rows, columns) in zip(_ENDS, _SHAPES, strict=True))
    return Network._make(piece.reshape(-1, *shape) for piece, shape in zip(pieces, _SHAPES, strict=True))


def first_weights(seed: int) -> NDArray[np.float64]:
    """The hidden units are random, and count for nothing yet. So an untrained network acts as a plain rule does."""
    weights, random = np.zeros((1, SIZE)), np.random.default_rng(seed)
    for (matrix,), part in zip(split(weights), PARTS, strict=True):
        matrix[:HIDDEN, : part.inputs] = random.normal(0, 2 / np.sqrt(part.inputs), (HIDDEN, part.inputs))
        matrix[HIDDEN:, 0] = [each.start for each in part.outputs]
    for place, cost in _EVIDENCE.items():
        split(weights).trust[0, HIDDEN : HIDDEN + 2, place] = cost
    for place, share in _FEWER_CHECKS.items():
        split(weights).trust[0, HIDDEN + 2, place] = share
    return np.asarray(weights[0])


def steps() -> NDArray[np.float64]:
    """[SIZE]: the unit in which training varies and moves each weight. It is 0 for an entry that is never read."""
    sizes = np.zeros((1, SIZE))
    for (matrix,), part in zip(split(sizes), PARTS, strict=True):
        matrix[:HIDDEN, : part.inputs] = _HIDDEN_STEP
        by_column = [1.0] + [_INPUT_STEP] * (part.inputs - 1) + [_UNIT_STEP] * HIDDEN
        matrix[HIDDEN:] = np.outer([each.step for each in part.outputs], by_column)
    return np.asarray(sizes[0])
