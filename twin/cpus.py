"""CPUs with any number of cores and any discipline, as `node.cpu` emulates them.

All running jobs advance alike, so each is filed under the cycles that the CPU will have served a job by its end. A
running job is never pre-empted.
"""

from typing import Any

from edgeledger.model import system
from edgeledger.model.system import LOCAL, SHARED
from edgeledger.twin.compiling import compiled, inlined
from edgeledger.twin.queues import pop, push, remove, set_timer
from edgeledger.twin.records import NEVER, NOBODY, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState, running_queue, verifying_queue, waiting_queue

queue_rank = compiled(system.queue_rank)


@compiled
def cpu_of(setup: Setup, server: int, source: int) -> int:
    return setup.servers + source if server == LOCAL else server


@compiled
def terms_of(setup: Setup, cpu: int) -> Any:
    return setup.cpus[min(cpu, setup.servers)]


@inlined
def catch_up(state: TwinState, setup: Setup, number: int, now_s: float) -> None:
    """Count the work done since the CPU's last event."""
    cpu, jobs = state.cpus[number], state.queues[running_queue(setup, number)].length
    if jobs:
        cpu.served += (now_s - cpu.at_s) * cpu.job_hz
        cpu.busy_s += (now_s - cpu.at_s) * min(jobs, terms_of(setup, number).cores)
    cpu.at_s = now_s


@inlined
def reschedule(state: TwinState, setup: Setup, number: int) -> None:
    """Start what there is room for, and set the timer. The CPU must have caught up."""
    cpu, terms, running = state.cpus[number], terms_of(setup, number), state.queues[running_queue(setup, number)]
    if not running.length:
        cpu.served = 0.0
    while running.length < terms.cores or terms.discipline == SHARED:
        queue = verifying_queue(setup, number) if cpu.verifications else waiting_queue(setup, number)
        if not state.queues[queue].length:
            queue = waiting_queue(setup, number)
            if not state.queues[queue].length:
                break
        index = pop(state, queue)
        job = state.parts[index]
        if queue == waiting_queue(setup, number):
            cpu.waiting_cycles = cpu.waiting_cycles - job.cycles if state.queues[queue].length else 0.0
        job.started_s = cpu.at_s
        push(state, running_queue(setup, number), index, cpu.served + job.cycles)
    due_s = NEVER
    if running.length:
        cpu.job_hz = cpu.speed_hz if running.length <= terms.cores else cpu.speed_hz * terms.cores / running.length
        due_s = cpu.at_s + max(state.parts[running.head].due_s - cpu.served, 0.0) / cpu.job_hz
    set_timer(state.timers, running_queue(setup, number), due_s)


@compiled
def has_free_core(state: TwinState, setup: Setup, number: int) -> bool:
    terms = terms_of(setup, number)
    return bool(state.queues[running_queue(setup, number)].length < terms.cores or terms.discipline == SHARED)


@compiled
def expected_wait_s(server: Record, cores: int) -> Any:
    """Until a core is free for a task that comes now, if the server's `scratch` holds the cycles bound for it."""
    return server.scratch / (server.speed_hz * cores) if cores == 1 or server.queue_tasks >= cores else 0.0


@inlined
def queue_part(state: TwinState, setup: Setup, number: int, index: int) -> None:
    """Put a task's part in line. It starts at the next `reschedule`, if a core is free."""
    cpu, part = state.cpus[number], state.parts[index]
    task = state.tasks[part.task]
    rank = queue_rank(
        terms_of(setup, number).discipline, setup.priorities[task.task_class], task.created_s + task.deadline_s
    )
    push(state, waiting_queue(setup, number), index, rank)
    cpu.tasks += 1
    cpu.waiting_cycles += part.cycles


@inlined
def end_job(state: TwinState, setup: Setup, number: int, now_s: float) -> Any:
    """The job that the CPU's timer was set for. `reschedule` must follow."""
    cpu = state.cpus[number]
    catch_up(state, setup, number, now_s)
    index = pop(state, running_queue(setup, number))
    job = state.parts[index]
    cpu.served = job.due_s  # Exactly, so that rounding does not add up.
    if job.task != NOBODY:
        cpu.tasks -= 1
    elif job.proposal != NOBODY:
        cpu.verifications -= 1
    return index


@compiled
def withdraw(state: TwinState, setup: Setup, number: int, index: int, now_s: float) -> float:
    """Take a job off the CPU, and return the cycles that it has had. `reschedule` must follow."""
    cpu, job, done = state.cpus[number], state.parts[index], 0.0
    catch_up(state, setup, number, now_s)
    if job.queue == running_queue(setup, number):
        done = job.cycles - cycles_left(cpu, job)
    elif job.queue == waiting_queue(setup, number):
        cpu.waiting_cycles = max(cpu.waiting_cycles - job.cycles, 0.0)
    remove(state, index)
    if job.task != NOBODY:
        cpu.tasks -= 1
    else:
        cpu.verifications -= 1
    return done


@compiled
def cycles_left(cpu: Record, job: Record) -> Any:
    return min(job.cycles, max(job.due_s - cpu.served, 0.0))


@compiled
def backlog(state: TwinState, setup: Setup, number: int, now_s: float) -> tuple[float, float]:
    """The cycles left of all the tasks here, and of the one that has run longest."""
    cpu, index = state.cpus[number], state.queues[running_queue(setup, number)].head
    catch_up(state, setup, number, now_s)
    total, oldest, oldest_s = cpu.waiting_cycles, 0.0, NEVER
    while index != NOBODY:
        job = state.parts[index]
        if job.task != NOBODY or job.proposal == NOBODY:
            total += cycles_left(cpu, job)
            if job.started_s < oldest_s:
                oldest, oldest_s = cycles_left(cpu, job), job.started_s
        index = job.after
    return total, oldest
