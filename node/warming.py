"""What a node does before a run: it starts its workers, and times the task function on its host."""

import asyncio
from collections.abc import Awaitable, Callable

from edgeledger.node.payloads import Payloads
from edgeledger.node.work import execute, hash_chain, payload_of
from edgeledger.node.workers import Workers, plugin_folder, workers_for
from edgeledger.proto.worker_pb2 import Reply
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.code import TaskFunction

_ENOUGH_CPU_S, _ENOUGH_WALL_S = 0.005, 0.25
_MOST_ROUNDS = 1 << 30
_TRIES = 5
_TIMINGS = 3


async def warmed(function: TaskFunction | None, count: int, mean_bytes: int) -> Workers:
    workers = workers_for(function)
    await workers.prepare(count, Payloads.of(function, plugin_folder(), 0).samples(mean_bytes))
    return workers


async def rounds_per_s(function: TaskFunction | None, mean_bytes: int) -> float:
    """0 for a function whose time does not grow with its rounds."""
    if function:
        return await _rate((await warmed(function, 1, mean_bytes)).time)
    # Hashing a large payload would be taken for the time of the rounds.
    payload = payload_of(0, 0, 0, 8 * min(mean_bytes, 100_000))

    async def time_chain(rounds: int) -> Reply:
        return Reply(cpu_s=(await asyncio.to_thread(execute, hash_chain, payload, rounds))[1])

    await time_chain(1)
    return await _rate(time_chain)


async def _rate(time_call: Callable[[int], Awaitable[Reply]]) -> float:
    """By CPU time, so that a busy host does not look like a slow one, unless the function mostly waits."""
    rounds, failures = 1, 0
    while rounds <= _MOST_ROUNDS:
        reply = await time_call(rounds)
        failures = failures + 1 if reply.failure else 0
        if failures == _TRIES:
            raise BadInput(f"workload.function: with {rounds:,} rounds it {reply.failure}")
        if reply.failure:
            continue
        if reply.cpu_s >= _ENOUGH_CPU_S or reply.held_s >= _ENOUGH_WALL_S:
            return rounds / (reply.cpu_s if reply.cpu_s >= _ENOUGH_CPU_S else reply.held_s)
        rounds *= 4
    return 0.0


async def task_s(workers: Workers, rounds: int) -> float:
    """How long a task takes here, or 0 if it fails. The quickest of a few counts, since all nodes start together."""
    replies = [await workers.time(rounds) for _ in range(_TIMINGS)]
    return min((reply.held_s for reply in replies if not reply.failure), default=0.0)
