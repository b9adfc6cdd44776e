"""The kernels that play candidate decisions forward from an observation, and that choose servers for one.

A thread plays its share of the jobs in one row of a `TwinState`.
"""

from typing import Any, NamedTuple

from edgeledger.model.records import record
from edgeledger.model.system import LOCAL
from edgeledger.twin import events, network
from edgeledger.twin.arrivals import offer
from edgeledger.twin.compiling import compiled
from edgeledger.twin.placement import Placing, choose_earliest_finish
from edgeledger.twin.records import (
    AS_SOURCE,
    NOBODY,
)
from edgeledger.twin.restoring import Futures, Seen, restore
from edgeledger.twin.setup import Setup
from edgeledger.twin.slots import Decisions, measure, place_tasks
from edgeledger.twin.state import TwinState, episode
from edgeledger.twin.step_records import terms_of, upload_bits

FORECAST_RECORD = record(("reward", "f8"), ("wait_s", "f8"), ("settled_s", "f8"))


class Outputs(NamedTuple):
    forecasts: Any
    """[observations, candidates, futures] of `FORECAST_RECORD`."""
    upload_s: Any
    """[observations, candidates, cells]: how long each radio needs for the new tasks."""
    new_cycles: Any
    """[observations, candidates, servers]: those of the new tasks that go to each."""


@compiled
def forecast(
    row: int,
    states: TwinState,
    setup: Setup,
    placing: Placing,
    seen: Seen,
    futures: Futures,
    candidates: Decisions,
    out: Outputs,
) -> None:
    """The candidates' first axis runs over observations and then choices.

    Later slots keep the ledger settings, and are placed by earliest finish.
    """
    state = episode(states, row)
    observations, choices, samples = out.forecasts.shape
    for job in range(row, observations * choices * samples, len(states.chain)):
        one, choice, future, each = job // (choices * samples), job // samples % choices, job % samples, job // samples
        restore(state, setup, seen, one, futures, future)
        progress = state.progress
        for cell in range(len(state.sources)):
            state.sources[cell].choice = state.sources[cell].earlier_choice = candidates.server[each, cell]
        place_tasks(state, candidates.task_server[each])
        if not future:
            _note_loads(state, setup, out.upload_s[one, choice], out.new_cycles[one, choice])
        validators, interval, size = candidates.validators[each], candidates.interval[each], candidates.block_size[each]
        for slot in range(futures.arrival_slots + 1):
            now_s, progress.slot = slot * setup.slot_s, slot
            if slot and not setup.leaves_at_once:
                offer(state, setup, now_s)
                measure(state, setup, now_s)
                choose_earliest_finish(state, setup, placing)
            decided_s = now_s + setup.reports_s + setup.decision_s
            events.deliver_decision(state, setup, decided_s)
            until_s = progress.end_s if slot == futures.arrival_slots else now_s + setup.slot_s
            events.play(state, setup, validators, interval, size, decided_s, until_s)

        result, unfinished = out.forecasts[one, choice, future], progress.open_worth > 1e-9
        result.reward, result.wait_s = state.rewards[0, 0], progress.waited + progress.open_worth * progress.end_s
        result.settled_s = progress.end_s if unfinished else progress.last_final_s


@compiled
def earliest_finish(
    row: int,
    states: TwinState,
    setup: Setup,
    placing: Placing,
    seen: Seen,
    futures: Futures,
    server: Any,
    task_server: Any,
) -> None:
    state = episode(states, row)
    for one in range(row, len(server), len(states.chain)):
        restore(state, setup, seen, one, futures, 0)
        choose_earliest_finish(state, setup, placing)
        for cell in range(len(state.sources)):
            server[one, cell] = state.sources[cell].choice
        place, number = state.progress.first_new, 0
        for rank in range(task_server.shape[1]):
            task_server[one, rank] = 0
            if place != NOBODY:
                task = state.tasks[place]
                task_server[one, rank] = state.steps[task.first_step + number].server if task.steps else task.server
                place, number = (place, number + 1) if number + 1 < task.steps else (task.next, 0)


@compiled
def _note_loads(state: TwinState, setup: Setup, upload_s: Any, new_cycles: Any) -> None:
    for cell in range(len(upload_s)):
        upload_s[cell] = 0.0
    for server in range(len(new_cycles)):
        new_cycles[server] = 0.0
    place = state.progress.first_new
    while place != NOBODY:
        task = state.tasks[place]
        for number in range(max(task.steps, 1)):
            server, bits, cycles = task.server, task.bits, task.cycles
            if setup.has_graphs and task.steps:
                terms = terms_of(state, setup, task.first_step + number)
                server, bits, cycles = (
                    state.steps[task.first_step + number].server,
                    upload_bits(task, terms),
                    terms.cycles,
                )
            server = state.sources[task.source].choice if server == AS_SOURCE else server
            if server != LOCAL:
                upload_s[task.cell] += bits / network.radio_bps(state, setup, task.cell, server)
                new_cycles[server] += cycles
        place = task.next
