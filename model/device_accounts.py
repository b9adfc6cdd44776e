"""The energy, privacy, tokens and reward of tasks that ran on live nodes. Needs NumPy alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.device_model import Costs, DeviceModel
from edgeledger.model.pay import borne_bits


@dataclass(frozen=True)
class SplitWork:
    """What was decided for N tasks and what became of them. Part 0 is local; part j + 1 was meant for server j."""

    shares: NDArray[np.float64]
    """[N, S+1]"""
    bits: NDArray[np.float64]
    cycles: NDArray[np.float64]
    deadline_s: NDArray[np.float64]
    latency_s: NDArray[np.float64]
    """NaN for a task that was never final."""
    server: NDArray[Any]
    """[N, S+1]: who executed each part that became final; -1 for the local part and where there is none."""
    block: NDArray[Any]
    """[N, S+1]: the row in `RecordedBlocks` of the block that holds each part; -1 where none does."""


@dataclass(frozen=True)
class Spent:
    """What N tasks really used, over all their attempts, finished or not. The ledger's work is not in it."""

    radio_j: NDArray[np.float64]
    local_cycles: NDArray[np.float64]
    server_cycles: NDArray[np.float64]
    """[N, S]"""


@dataclass(frozen=True)
class RecordedBlocks:
    """The committed blocks that `SplitWork.block` refers to."""

    records: NDArray[Any]
    verifiers: NDArray[np.bool_]
    """[blocks, S]: the committee without the proposer."""
    wired_bps: NDArray[np.float64]
    """[blocks, S]: the rate from the proposer to each server; infinite to itself."""


def settle(model: DeviceModel, work: SplitWork, spent: Spent, blocks: RecordedBlocks) -> Costs:
    """Paper A, Eq 20-31. Energy is that of all the work done; tokens pay only for the parts that became final.

    A record bears its own bits of its block and an equal part of the header, so the tasks' tokens add up to what the
    ledger paid.
    """
    executed_cycles = np.zeros(spent.server_cycles.shape)
    task, part = executed = np.nonzero(work.server >= 0)
    np.add.at(executed_cycles, (task, work.server[executed]), work.shares[executed] * work.cycles[task])

    task, part = recorded = np.nonzero(work.block >= 0)
    block, offloaded_bits = work.block[recorded], work.shares[recorded] * work.bits[task] * (part > 0)
    bits = borne_bits(model.record_ratio, offloaded_bits, model.header_bits, blocks.records[block])
    _, send_j, cycles = model.verification(bits, blocks.verifiers[block], blocks.wired_bps[block])
    verified_cycles = np.zeros(spent.server_cycles.shape)
    np.add.at(verified_cycles, task, cycles)
    radio_j = spent.radio_j + np.bincount(task, send_j.sum(axis=-1), len(work.bits))

    # A final part was executed whole, even if its live server was lost before it could report that.
    server_cycles = np.maximum(spent.server_cycles, executed_cycles) + verified_cycles
    energy_j = model.energy_j(radio_j, spent.local_cycles, server_cycles)
    return model.costs(work.shares, work.latency_s, work.deadline_s, energy_j, executed_cycles + verified_cycles)
