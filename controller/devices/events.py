"""The twin's event loop: one episode of what the live nodes do with devices' tasks, compiled by Numba.

Functions share the episode's `Network` and its heap of `(time, kind, subject, server)` events.
Numba's cache of this file holds chain.py's code too, and does not notice when that file alone changes.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgeledger.controller.devices import chain as ledger
from edgeledger.controller.devices.chain import APPLY, PROPOSAL, ROUNDS_KEPT, TIMEOUT, Chain, Events
from edgeledger.twin.compiling import stamped

DISPATCH, ARRIVAL, RECORD, FAULT = range(4)

PART = np.dtype(
    [(name, "f8") for name in ("bits", "cycles", "upload_s", "arrived_s", "done_s", "final_s")]
    + [(name, "f8") for name in ("power_w", "lost_radio_j", "served_cycles")]
    + [("server", "i8"), ("block", "i4"), ("cell", "i2"), ("used", "?")],
    align=True,
)
"""Times are since the episode's start. A local part has server -1, and arrives when its device's CPU takes it up.

`lost_radio_j` went into uploads to servers that were then killed. `served_cycles` is how far its present server had got
with it as the last slot ended.
"""


class Network(NamedTuple):
    parts: NDArray[Any]
    """[tasks * (servers + 1)] of PART."""
    lone_bps: NDArray[np.float64]
    """[tasks, servers]"""
    lost_cycles: NDArray[np.float64]
    """[tasks, servers]: spent on parts that a server held when it was killed."""
    free_s: NDArray[np.float64]
    """[devices, servers + 1]: when each device's CPU, and then each of its links, is next free."""
    delays_s: NDArray[np.float64]
    dispatch_s: NDArray[np.float64]
    """[devices]: the wait for a decision."""
    hz: NDArray[np.float64]
    """[servers], now; 0 while down."""
    cores: NDArray[np.float64]
    running: NDArray[np.int64]
    """[servers]: the parts at each, as of the last slot's end."""
    fault_s: NDArray[np.float64]
    fault_hz: NDArray[np.float64]
    """[faults, servers]: the speeds from each of `fault_s` on."""
    device_hz: float
    full_power_w: float
    slot_s: float
    recorded: bool


@njit(cache=True)
@stamped
def simulate(network: Network, chain: Chain) -> Iterator[int]:
    """Play a slot each time it is resumed, with the parts that the caller has written by then."""
    parts, hz, cores = network.parts, network.hz, network.cores
    devices, servers = len(network.free_s), len(hz)
    events = [(time, FAULT, fault, 0) for fault, time in enumerate(network.fault_s)]
    # All jobs on a server advance alike, so each is filed under the cycles served to a job by the time it ends.
    jobs = [[(0.0, 0)][:0] for _ in range(servers)]
    served, rates = np.zeros(servers), np.zeros(servers)
    ledger.seat_committee(chain)
    now, slot = 0.0, 0
    while True:
        state = chain.state[0]  # Numba would carry a copy of the record across a yield.
        end_s = (slot + 1) * network.slot_s
        if slot * devices < len(network.lone_bps):
            for device in range(devices):
                heappush(events, (now + network.dispatch_s[device], DISPATCH, slot * devices + device, 0))
        while True:
            time, finishing = events[0][0] if events else np.inf, -1
            for server in range(servers):
                rates[server] = 0.0
                if jobs[server]:
                    rates[server] = hz[server] * min(1.0, cores[server] / len(jobs[server]))
                    ends_s = now + max(0.0, jobs[server][0][0] - served[server]) / rates[server]
                    if ends_s < time:
                        time, finishing = ends_s, server
            for server in range(servers):
                served[server] += rates[server] * (min(time, end_s) - now)
            now = min(time, end_s)
            if time > end_s:
                break
            if finishing >= 0:
                _, job = heappop(jobs[finishing])
                if job >= 0:
                    _finish(network, chain, events, job, now)
                else:
                    ledger.verified(chain, events, ~job, finishing, now)
            else:
                _, kind, subject, server = heappop(events)
                if kind == DISPATCH:
                    _dispatch(network, chain, events, subject, now)
                elif kind == ARRIVAL:
                    if parts[subject].arrived_s == now and parts[subject].server == server:
                        heappush(jobs[server], (served[server] + parts[subject].cycles, subject))
                elif kind == RECORD:
                    chain.records[state.submitted] = subject
                    state.submitted += 1
                elif kind == FAULT:
                    _note_progress(network, jobs, served)
                    _change_speeds(network, chain, events, jobs, subject, now)
                elif kind == PROPOSAL and hz[server]:
                    bits = chain.blocks[chain.votes[subject % ROUNDS_KEPT, server].row].bits
                    heappush(jobs[server], (served[server] + bits * chain.terms.verify_cycles_per_bit, ~subject))
                elif kind == APPLY:
                    ledger.apply(chain, subject, server, now)
                elif kind == TIMEOUT and subject == state.timer:
                    ledger.next_view(chain)
            if not state.in_flight and state.submitted > state.committed and now >= state.due_s:
                ledger.propose(chain, events, slot, now)
        for server in range(servers):
            network.running[server] = len([job for _, job in jobs[server] if job >= 0])
        _note_progress(network, jobs, served)
        slot += 1
        yield slot


@njit(cache=True)
@stamped
def _note_progress(network: Network, jobs: list[list[tuple[float, int]]], served: NDArray[np.float64]) -> None:
    for server in range(len(jobs)):
        for served_at_end, job in jobs[server]:
            if job >= 0:
                network.parts[job].served_cycles = network.parts[job].cycles - (served_at_end - served[server])


@njit(cache=True)
@stamped
def _dispatch(network: Network, chain: Chain, events: Events, task: int, now: float) -> None:
    devices, width = network.free_s.shape
    for index in range(task * width, (task + 1) * width):
        part = network.parts[index]
        if part.used and part.server < 0:
            part.arrived_s = max(now, network.free_s[task % devices, 0])
            network.free_s[task % devices, 0] = done_s = part.arrived_s + part.cycles / network.device_hz
            _finish(network, chain, events, index, done_s)
        elif part.used:
            _upload(network, events, index, now)


@njit(cache=True)
@stamped
def _upload(network: Network, events: Events, index: int, now: float) -> None:
    """Put a part on its link, or on the link to the nearest live server if its own is down. With none, it is lost."""
    devices, width = network.free_s.shape
    part, task = network.parts[index], index // width
    if not network.hz[part.server]:
        best_bps = 0.0
        for server, rate_bps in enumerate(network.lone_bps[task]):
            if network.hz[server] and rate_bps > best_bps:
                part.server, part.upload_s, best_bps = server, part.bits / rate_bps, rate_bps
        part.power_w = network.full_power_w
        if not best_bps:
            part.arrived_s = np.nan
            return
    link = task % devices, 1 + part.server
    network.free_s[link] = max(now, network.free_s[link]) + part.upload_s
    part.arrived_s = network.free_s[link] + network.delays_s[part.cell, part.server]
    heappush(events, (part.arrived_s, ARRIVAL, index, part.server))


@njit(cache=True)
@stamped
def _finish(network: Network, chain: Chain, events: Events, index: int, now: float) -> None:
    """The result goes back to the cell, which submits its record."""
    part = network.parts[index]
    part.done_s = now
    back_s = now + network.delays_s[part.server, part.cell] if part.server >= 0 else now
    if network.recorded:
        heappush(events, (back_s + network.delays_s[part.cell, chain.state[0].proposer], RECORD, index, 0))
    else:
        part.final_s = back_s


@njit(cache=True)
@stamped
def _change_speeds(
    network: Network, chain: Chain, events: Events, jobs: list[list[tuple[float, int]]], fault: int, now: float
) -> None:
    """A killed server loses its jobs, and the cells send its parts elsewhere. A restarted one catches up."""
    was_down = [not hz for hz in network.hz]
    for server in range(len(was_down)):
        network.hz[server] = network.fault_hz[fault, server]
    for server in range(len(was_down)):
        if was_down[server]:
            chain.applied[server] = chain.state[0].height
        elif not network.hz[server]:
            jobs[server].clear()
            for free_s in network.free_s:
                free_s[1 + server] = now
            for index, part in enumerate(network.parts):
                if part.server == server and np.isnan(part.done_s) and not np.isnan(part.arrived_s):
                    unsent_s = part.arrived_s - network.delays_s[part.cell, server] - now
                    part.lost_radio_j += part.power_w * max(0.0, part.upload_s - max(0.0, unsent_s))
                    network.lost_cycles[index // network.free_s.shape[1], server] += part.served_cycles
                    part.served_cycles = 0.0
                    _upload(network, events, index, now)
