"""A step's output on its way to a child: straight from one CPU to the other, or from the cell if that fails."""

from edgeledger.model.system import LOCAL
from edgeledger.twin import links, network, parts
from edgeledger.twin.carriers import await_carrier, free_carrier, new_carrier
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import CARRYING, DROPPED, EXECUTED, MISSED, NOBODY, UPLOADING, WAITING, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState

_PROBES_UNTIL_MISSED = 1.5
"""An input must be overdue by one interval, and the next probe comes on average half of one later."""
_PROBES_UNTIL_NEXT_LOOK = 0.25
"""How often the twin looks whether a parent that is being redone has its result."""


@compiled
def _node_of(setup: Setup, task: Record, server: int) -> int:
    return setup.servers + task.cell if server == LOCAL else server


@compiled
def send_output(state: TwinState, setup: Setup, place: int, edge: int, again: bool, now_s: float) -> None:
    """Along an edge whose parent has finished. If it is needed `again`, the cell asks the parent's server for it."""
    task, terms = state.tasks[place], setup.graphs.edges[edge]
    parent = state.steps[task.first_step + terms.parent]
    index = new_carrier(state, place, task.first_step + terms.child, edge, terms.bits)
    if again and parent.server != LOCAL and not parts.can_use(state, setup, task.cell, parent.server):
        state.parts[index].stage = MISSED
        await_carrier(state, setup, index, now_s)
        return
    if again:
        now_s += links.delay_s(state, setup, setup.servers + task.cell, _node_of(setup, task, parent.server))
    state.parts[index].server = parent.server
    if parent.holds_output:
        _send(state, setup, index, now_s)
    else:
        state.parts[index].stage = DROPPED
        await_carrier(state, setup, index, now_s)


@compiled
def _send(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """From the carrier's `server` to the CPU of its step."""
    carrier = state.parts[index]
    task = state.tasks[carrier.task]
    sender, receiver = _node_of(setup, task, carrier.server), _node_of(setup, task, state.steps[carrier.step].server)
    now_s = max(now_s, state.nodes[sender].paused_until_s)
    carrier.stage = CARRYING if links.gets_through(state, setup, sender, receiver, now_s) else DROPPED
    if sender == receiver:
        await_carrier(state, setup, index, now_s)
    elif not carrier.bits:
        await_carrier(state, setup, index, now_s + links.delay_s(state, setup, sender, receiver))
    elif setup.routed:
        radio = state.hops[task.cell]
        busy_s = radio.busy_s
        network.launch(state, setup, index, sender, receiver, carrier.bits, now_s)
        task.energy_j += setup.cell_power_w * (radio.busy_s - busy_s)
    else:
        await_carrier(state, setup, index, _cross_mesh(state, setup, task, sender, receiver, carrier.bits, now_s))


@compiled
def _cross_mesh(
    state: TwinState, setup: Setup, task: Record, sender: int, receiver: int, bits: float, now_s: float
) -> float:
    """Book the link between two servers, or one direction of the cell's radio. Returns when the bits have arrived."""
    cell, delay_s = setup.servers + task.cell, links.delay_s(state, setup, sender, receiver)
    if cell not in (sender, receiver):
        return float(links.book_link(state, setup, sender, receiver, bits, now_s) + delay_s)
    server = min(sender, receiver)
    channel = state.channels[parts.channel_of(setup, task.source, server)]
    start_s = max(channel.return_free_s, now_s + delay_s) if receiver == cell else max(channel.free_s, now_s)
    bits /= links.slowdown(setup, cell, server, start_s)
    on_air_s = bits / setup.uplink_bps[task.cell, server]
    if setup.has_links:
        on_air_s = network.on_air_s(state, setup, task.cell, server, bits, now_s, start_s)
    if receiver == cell:
        channel.return_free_s = start_s + on_air_s
        return float(channel.return_free_s)
    task.energy_j += setup.cell_power_w * on_air_s
    channel.free_s = start_s + on_air_s
    return float(channel.free_s + delay_s)


@compiled
def deliver(state: TwinState, setup: Setup, index: int, now_s: float) -> int:
    """A carrier is due. Returns the part of its step if that can now go on to its CPU, or else NOBODY."""
    carrier = state.parts[index]
    step = state.steps[carrier.step]
    if step.part == NOBODY or carrier.attempt != step.sendings:  # The step was dropped, or has moved.
        free_carrier(state, index)
        return NOBODY
    resumes_s = state.nodes[_node_of(setup, state.tasks[carrier.task], step.server)].paused_until_s
    stage, is_order = state.parts[step.part].stage, carrier.edge == NOBODY
    if carrier.stage != CARRYING:
        _make_up_for_loss(state, setup, index, now_s)
        return NOBODY
    if resumes_s > now_s and not is_order:
        await_carrier(state, setup, index, resumes_s)
        return NOBODY
    free_carrier(state, index)
    if not is_order:
        step.inputs_left -= 1
    if (is_order and stage == UPLOADING) or (stage == WAITING and step.inputs_left == 0):
        return int(step.part)
    return NOBODY


@compiled
def _make_up_for_loss(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """The cell finds out by probing, and sends the output itself once it has the parent's result."""
    carrier = state.parts[index]
    parent = state.steps[state.tasks[carrier.task].first_step + setup.graphs.edges[carrier.edge].parent]
    if carrier.stage == MISSED and (parent.part == NOBODY or state.parts[parent.part].stage == EXECUTED):
        carrier.server = LOCAL
        _send(state, setup, index, now_s)
    else:
        probes = _PROBES_UNTIL_MISSED if carrier.stage == DROPPED else _PROBES_UNTIL_NEXT_LOOK
        carrier.stage = MISSED
        await_carrier(state, setup, index, now_s + probes * setup.probe_s)


@compiled
def lose_outputs(state: TwinState, server: int) -> None:
    """Those that a killed server held, and those that it was sending."""
    for index in range(state.progress.steps_used):
        if state.steps[index].server == server:
            state.steps[index].holds_output = False
    for index in range(state.progress.parts_used):
        if state.parts[index].stage == CARRYING and state.parts[index].server == server:
            state.parts[index].stage = DROPPED
