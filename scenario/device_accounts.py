"""The energy, privacy, tokens and reward of tasks that really ran, on live nodes or in the twin. Needs NumPy alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.device_model import Costs, DeviceModel


@dataclass(frozen=True)
class Work:
    """What was decided for N tasks and what became of them. Part 0 is local; part j + 1 was meant for server j."""

    shares: NDArray[np.float64]
    """[N, S+1]"""
    powers_w: NDArray[np.float64]
    """[N, S]"""
    positions_m: NDArray[np.float64]
    """[N, 2]"""
    bits: NDArray[np.float64]
    cycles: NDArray[np.float64]
    deadline_s: NDArray[np.float64]
    latency_s: NDArray[np.float64]
    """NaN for a task that was never final."""
    server: NDArray[Any]
    """[N, S+1]: who executed each part that became final; -1 for the local part and where there is none."""
    block: NDArray[Any]
    """[N, S+1]: the row in `Chain` of the block that holds each part; -1 where none does."""


@dataclass(frozen=True)
class Chain:
    """The committed blocks that `Work.block` refers to."""

    records: NDArray[Any]
    verifiers: NDArray[np.bool_]
    """[blocks, S]: the committee without the proposer."""
    wired_bps: NDArray[np.float64]
    """[blocks, S]: the rate from the proposer to each server; infinite to itself."""


def settle(model: DeviceModel, work: Work, chain: Chain) -> Costs:
    """Paper A, Eq 20-31, over recorded work.

    A record bears its own bits of its block and an equal part of the header, so the tasks' tokens add up to what the
    ledger paid. A part that moved to another server also bears a second upload, at full power.
    """
    parts = model.split(work.shares, work.powers_w, work.positions_m, work.bits, work.cycles)
    server_cycles, radio_j = np.zeros(work.powers_w.shape), parts.upload_j.sum(axis=-1)

    task, part = executed = np.nonzero(work.server >= 0)
    server = work.server[executed]
    np.add.at(server_cycles, (task, server), parts.cycles[executed])
    moved = server != part - 1
    lone_bps = model.lone_rates_bps(work.positions_m[task[moved]])[np.arange(moved.sum()), server[moved]]
    np.add.at(radio_j, task[moved], model.device_w * parts.bits[executed][moved] / lone_bps)

    task, part = recorded = np.nonzero(work.block >= 0)
    block = work.block[recorded]
    borne_bits = model.record_ratio * parts.bits[recorded] * (part > 0) + model.header_bits / chain.records[block]
    _, send_j, cycles = model.verification(borne_bits, chain.verifiers[block], chain.wired_bps[block])
    np.add.at(server_cycles, task, cycles)
    np.add.at(radio_j, task, send_j.sum(axis=-1))

    local_j = parts.cycles[:, 0] * model.joules_per_cycle[0]
    return model.costs(work.shares, work.latency_s, work.deadline_s, radio_j, local_j, server_cycles)
