"""A task function: edgeledger run --policy greedy --set workload.function=examples/matrix_task.py:multiply"""

import hashlib

import numpy as np

SIDE = 32


def multiply(payload: bytes, rounds: int) -> bytes:
    """Multiply by the payload's matrix `rounds` times.

    Integers wrap around alike on every machine, so an audit can compare results. A unit triangular matrix has an
    inverse, so its powers never fade to zero.
    """
    numbers = np.frombuffer(hashlib.shake_128(payload).digest(2 * SIDE * SIDE * 4), "<u4").reshape(2, SIDE, SIDE)
    matrix, product = np.triu(numbers[0], 1) + np.eye(SIDE, dtype="<u4"), numbers[1]
    for _ in range(rounds):
        product = product @ matrix
    return product.tobytes()
