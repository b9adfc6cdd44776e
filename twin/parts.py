"""A part's way: over a channel, through a CPU, and back to its cell, which submits its record."""

import math
from typing import Any

from edgeledger.model import device_radio
from edgeledger.model.system import LOCAL
from edgeledger.model.timeouts import MAX_ATTEMPTS, PROBES_UNANSWERED
from edgeledger.scenario.world import FAILED, LATE, ON_TIME, REJECTED
from edgeledger.twin import cpus, links, network
from edgeledger.twin.compiling import compiled
from edgeledger.twin.misconduct import take_part
from edgeledger.twin.outcomes import close_task, settle
from edgeledger.twin.queues import free_part, head_due_s, new_part, push, set_timer
from edgeledger.twin.records import (
    AS_SOURCE,
    AT_SERVER,
    EXECUTED,
    LOST,
    NEW,
    NOBODY,
    RESENDING,
    RETURNING,
    UPLOADING,
    WAITING,
    Record,
)
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import DELAYED, DELAYED_TIMER, OUTBOX, TwinState, own_queue, own_timer
from edgeledger.twin.step_records import has_parents, logged, terms_of
from edgeledger.twin.trust_records import CHEATING, ORDER, TRUE_RESULT

REFUSED = -2
"""In place of a CPU: its buffer was full."""

position_m, in_range = compiled(device_radio.position_m), compiled(device_radio.in_range)
compiled(device_radio.distance_m)
rate_bps, can_upload = compiled(device_radio.rate_bps), compiled(device_radio.can_upload)
upload_s = compiled(device_radio.upload_s)


@compiled
def time_dispatch(state: TwinState, setup: Setup, task: Record) -> bool:
    """Note when a new task is sent. True if its cell has this slot's decision by then."""
    cell = state.cells[task.cell]
    task.sent_s = task.created_s if setup.leaves_at_once else cell.dispatch_s
    task.sent_s = max(task.sent_s, state.nodes[setup.servers + task.cell].paused_until_s)
    return bool(task.sent_s >= cell.decided_s)


@compiled
def dispatch(state: TwinState, setup: Setup, place: int) -> None:
    """Turn a new task into parts under the decision that its cell has, and put them in the outbox."""
    task = state.tasks[place]
    source, decided = state.sources[task.source], time_dispatch(state, setup, task)
    if setup.splits:
        _split(state, setup, place, state.splits[int(decided), task.source])
        return
    if task.server == AS_SOURCE or not decided:
        task.server = source.choice if decided else source.earlier_choice
    task.main_part = _add_part(state, setup, place, task.server, 1.0)


@compiled
def _split(state: TwinState, setup: Setup, place: int, decision: Any) -> None:
    """A task with a part that cannot be uploaded gets no parts at all."""
    task, servers = state.tasks[place], setup.servers
    place_m, powers_w = position_m(setup.radio, state.tracks_m[task.source], task.created_s), decision[servers + 1 :]
    sendable, offloaded, largest, task.server = True, 0.0, 0.0, LOCAL
    for server in range(servers):
        share = decision[1 + server]
        if share > 0:
            sendable = sendable and can_upload(setup.radio, place_m, powers_w, server, share * task.bits)
            offloaded += share
            if share > largest:
                largest, task.server = share, server
    # Paper A, Eq 24 and 25.
    task.privacy = -min(offloaded, 1.0) * math.log2(min(offloaded, 1.0)) if offloaded else setup.reward.max_entropy
    for server in range(LOCAL, servers):
        if decision[1 + server] > 0 and sendable:
            index = _add_part(state, setup, place, server, decision[1 + server])
            if server == task.server:
                task.main_part = index
        elif decision[1 + server] > 0:
            task.parts += 1


@compiled
def _add_part(state: TwinState, setup: Setup, place: int, server: int, share: float) -> Any:
    task = state.tasks[place]
    index = new_part(state, place, server, share * task.bits, share * task.cycles)
    state.parts[index].stage, state.parts[index].launched_s = UPLOADING, task.sent_s
    state.parts[index].number = (server + 1) * setup.splits
    push(state, own_queue(setup, OUTBOX), index, 0.0)
    task.parts += 1
    task.parts_left += 1
    return index


@compiled
def channel_of(setup: Setup, source: int, server: int) -> int:
    first = source * setup.channels_each
    return first + setup.channels_each - 1 if server == LOCAL else first + server * setup.splits


@compiled
def hold_until_due(state: TwinState, setup: Setup, index: int, now_s: float) -> bool:
    """True if a payload is set aside until its cell sends it.

    Booked any earlier, it would take the radio ahead of the outputs that the cell's own CPU makes meanwhile.
    """
    part = state.parts[index]
    is_payload = part.purpose == ORDER and part.server != LOCAL and not has_parents(state, setup, part)
    is_early = is_payload and part.stage == UPLOADING and part.launched_s > now_s
    if is_early:
        delay(state, setup, index, NEW, part.launched_s)
    return bool(is_early)


@compiled
def send(state: TwinState, setup: Setup, index: int) -> None:
    """Put a part on its channel, no earlier than its `launched_s`. If need be, it goes to the nearest other server."""
    part = state.parts[index]
    task, now_s, again = state.tasks[part.task], part.launched_s, part.stage == RESENDING
    if part.server != LOCAL and (again or not can_use(state, setup, task.cell, part.server)):
        server, again = _nearest_other(state, setup, task, part.server, now_s), True
        if server == NOBODY:
            part.attempt += 1
            delay(state, setup, index, RESENDING, now_s + 2 * setup.probe_s)
            return
        part.server = server
        if index == task.main_part:
            task.server = server

    number = channel_of(setup, task.source, part.server)
    part.stage, part.result, part.arrived_s, due_s = UPLOADING, TRUE_RESULT, now_s, now_s
    if setup.has_graphs and has_parents(state, setup, part):  # It has no payload, and `steps` sends its order.
        return
    if part.server != LOCAL:
        channel, node = state.channels[number], setup.servers + task.cell
        part.launched_s = max(channel.free_s, now_s)
        bits = part.bits / links.slowdown(setup, node, part.server, part.launched_s)
        if setup.splits:
            again |= task.is_errand
            decided = task.sent_s >= state.cells[task.cell].decided_s
            powers_w, track_m = (
                state.splits[int(decided), task.source, setup.servers + 1 :],
                state.tracks_m[task.source],
            )
            part.power_w = setup.radio.full_power_w if again else powers_w[part.server]
            part.on_air_s = upload_s(setup.radio, track_m, powers_w, part.server, again, bits, part.launched_s)
        elif setup.has_links:
            part.power_w = setup.cell_power_w
            part.on_air_s = network.on_air_s(state, setup, task.cell, part.server, bits, now_s, part.launched_s)
        else:
            part.power_w, part.on_air_s = setup.cell_power_w, bits / setup.uplink_bps[task.cell, part.server]
        task.energy_j += part.power_w * part.on_air_s
        channel.free_s = part.launched_s + part.on_air_s
        part.arrived_s = channel.free_s + links.delay_s(state, setup, node, part.server)
        due_s = network.leave_radio(setup, part, task.cell, channel.free_s) if setup.routed else part.arrived_s
    push(state, number, index, due_s)
    if state.queues[number].head == index:
        set_timer(state.timers, number, due_s)


@compiled
def can_use(state: TwinState, setup: Setup, cell: int, server: int) -> bool:
    shunned = setup.has_faults and (
        state.probes[cell, server].unanswered >= PROBES_UNANSWERED or state.servers[server].offence == CHEATING
    )
    return not (state.nodes[server].dead or shunned)


@compiled
def usable_bps(state: TwinState, setup: Setup, task: Record, server: int, now_s: float) -> float:
    """The rate from a task's source to a server, or -1 if it cannot use that one."""
    if not can_use(state, setup, task.cell, server):
        return -1.0
    if not setup.splits:
        return float(setup.uplink_bps[task.cell, server])
    place_m = position_m(setup.radio, state.tracks_m[task.source], now_s)
    if not in_range(setup.radio, place_m, server):
        return -1.0
    return float(rate_bps(setup.radio, place_m, state.splits[0, 0, setup.servers + 1 :], server, True))


@compiled
def _nearest_other(state: TwinState, setup: Setup, task: Record, last: int, now_s: float) -> int:
    """The usable server with the best link. The one that was tried last is taken only for want of another."""
    best, best_bps = NOBODY, -1.0
    for server in range(setup.servers):
        bps = usable_bps(state, setup, task, server, now_s)
        if bps >= 0 and bps * (server != last) > best_bps:
            best, best_bps = server, bps * (server != last)
    return best


@compiled
def delay(state: TwinState, setup: Setup, index: int, stage: int, until_s: float) -> None:
    """Set a part aside. Then it goes on from that stage."""
    state.parts[index].stage = stage
    push(state, own_queue(setup, DELAYED), index, until_s)
    set_timer(state.timers, own_timer(setup, DELAYED_TIMER), head_due_s(state, own_queue(setup, DELAYED)))


@compiled
def resend(state: TwinState, setup: Setup, index: int, now_s: float) -> bool:
    """False if the part has had all its attempts."""
    part = state.parts[index]
    if part.attempt >= MAX_ATTEMPTS:
        return False
    part.launched_s = now_s
    push(state, own_queue(setup, OUTBOX), index, 0.0)
    return True


@compiled
def _held_up(state: TwinState, setup: Setup, index: int, stage: int, sent_s: float, now_s: float) -> bool:
    """Whether a fault keeps a part's order or result from getting between its cell and its server for now."""
    part = state.parts[index]
    cell = setup.servers + state.tasks[part.task].cell
    other = cell if part.server == LOCAL else part.server
    resumes_s = max(state.nodes[cell].paused_until_s, state.nodes[other].paused_until_s)
    if resumes_s > now_s:
        delay(state, setup, index, stage, resumes_s)
    elif not links.gets_through(state, setup, cell, other, sent_s):
        part.stage = LOST
    else:
        return False
    return True


@compiled
def arrive(state: TwinState, setup: Setup, index: int, now_s: float) -> int:
    """Returns the CPU that took the part, or NOBODY if it is held up or lacks inputs, or `REFUSED`."""
    part = state.parts[index]
    if setup.has_faults and part.stage != WAITING:
        if _held_up(state, setup, index, UPLOADING, part.launched_s, now_s):
            return NOBODY
        if part.server != LOCAL and state.servers[part.server].dishonest and not take_part(state, setup, index, now_s):
            return NOBODY
    if setup.has_graphs and part.step != NOBODY and state.steps[part.step].inputs_left:
        part.stage, part.arrived_s = WAITING, now_s
        return NOBODY
    cpu = cpus.cpu_of(setup, part.server, state.tasks[part.task].source)
    part.stage, part.arrived_s = AT_SERVER, now_s
    if state.cpus[cpu].tasks >= cpus.terms_of(setup, cpu).buffer:
        return REFUSED
    cpus.queue_part(state, setup, cpu, index)
    return cpu


@compiled
def spend(setup: Setup, task: Record, cpu: int, cycles: float) -> None:
    terms = cpus.terms_of(setup, cpu)
    task.energy_j += cycles * terms.joules_per_cycle
    task.price += cycles * terms.price_per_cycle


@compiled
def return_result(state: TwinState, setup: Setup, index: int, now_s: float) -> float:
    """When the part's cell has its result, or NaN if that is not known yet."""
    part = state.parts[index]
    task = state.tasks[part.task]
    if setup.has_faults and _held_up(state, setup, index, RETURNING, now_s, now_s):
        return math.nan
    part.stage = EXECUTED
    task.arrived_s, task.started_s, task.finished_s = part.arrived_s, part.started_s, now_s
    if part.server == LOCAL:
        return now_s
    back_s = now_s + links.delay_s(state, setup, part.server, setup.servers + task.cell)
    has_size = task.result_bits > 0 and not _has_outputs(state, setup, part)
    if has_size and setup.routed:
        network.launch(state, setup, index, part.server, setup.servers + task.cell, task.result_bits, now_s)
        return math.nan
    if has_size:
        part.download_s = part.on_air_s * task.result_bits / task.bits
        if setup.has_graphs and has_parents(state, setup, part):
            slowdown = links.slowdown(setup, setup.servers + task.cell, part.server, now_s)
            part.download_s = task.result_bits / (setup.uplink_bps[task.cell, part.server] * slowdown)
        delay(state, setup, index, EXECUTED, back_s)
        return math.nan
    return float(back_s)


@compiled
def _has_outputs(state: TwinState, setup: Setup, part: Record) -> bool:
    return setup.has_graphs and part.step != NOBODY and terms_of(state, setup, part.step).outputs > 0


@compiled
def download(state: TwinState, setup: Setup, index: int, now_s: float) -> float:
    """When a result that comes now is through. Results share a channel as uploads do, in the order that they come."""
    part = state.parts[index]
    if not part.download_s:
        return now_s
    task = state.tasks[part.task]
    channel = state.channels[channel_of(setup, task.source, part.server)]
    start_s = max(channel.return_free_s, now_s)
    if setup.has_links:
        bits = task.result_bits / links.slowdown(setup, setup.servers + task.cell, part.server, start_s)
        part.download_s = network.on_air_s(state, setup, task.cell, part.server, bits, now_s, start_s)
    channel.return_free_s, part.download_s = start_s + part.download_s, 0.0
    return float(channel.return_free_s)


@compiled
def finalize(state: TwinState, setup: Setup, index: int, at_s: float, limit_s: float) -> None:
    """The part is final at its cell then. Its task is final when its last part is."""
    part = state.parts[index]
    task = state.tasks[part.task]
    if part.server != LOCAL:
        task.tokens += part.cycles * setup.cpus[part.server].tokens_per_cycle
    if setup.has_graphs and part.step != NOBODY and at_s <= state.progress.end_s:
        row = logged(state, part)
        row.final_s, row.block = at_s, task.block
    task.final_s = max(task.final_s, at_s)
    outcome = ON_TIME if task.final_s - task.created_s <= task.deadline_s else LATE
    if task.parts_left == 1 and not task.settled:
        settle(state, setup, task, outcome if task.final_s <= state.progress.end_s else FAILED, task.final_s, limit_s)
    release(state, index)


@compiled
def lose(state: TwinState, setup: Setup, index: int, refused: bool, now_s: float) -> None:
    """A full buffer has refused the part, or it has had all its attempts."""
    part = state.parts[index]
    task = state.tasks[part.task]
    if not task.settled:
        note_unfinished(task, part)
        settle(state, setup, task, REJECTED if refused else FAILED, now_s, 0.0)
    release(state, index)


@compiled
def note_unfinished(task: Record, part: Record) -> None:
    """A task that is never final shows the stages of a part that got no result."""
    if part.stage != EXECUTED:
        task.arrived_s = part.arrived_s if part.stage == AT_SERVER else math.nan
        task.started_s, task.finished_s = math.nan, math.nan


@compiled
def seen_stage(part: Record, now_s: float) -> int:
    """As its cell sees it, which knows nothing of a loss or a pause."""
    if part.stage <= WAITING:
        return max(int(part.stage), UPLOADING)  # One that is held as `NEW` has its server already.
    return UPLOADING if part.stage == RESENDING or part.arrived_s > now_s else AT_SERVER


@compiled
def fail(state: TwinState, setup: Setup, task: Record, now_s: float) -> None:
    if not task.settled:
        settle(state, setup, task, FAILED, now_s, 0.0)


@compiled
def release(state: TwinState, index: int) -> None:
    place = state.parts[index].task
    if state.parts[index].step != NOBODY:
        state.steps[state.parts[index].step].part = NOBODY
    free_part(state, index)
    state.tasks[place].parts_left -= 1
    if not state.tasks[place].parts_left and not state.tasks[place].carriers:
        close_task(state, place)
