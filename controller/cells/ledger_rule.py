"""An adaptive rule for the ledger's settings, which the rules that only choose servers share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.search import block_moves, validator_moves
from edgeledger.controller.cells.spaces import Decision, Observation, Stage
from edgeledger.scenario.schema import Scenario


@dataclass(frozen=True)
class LedgerRule:
    """Seat the best-linked validators, then take the interval and size that would clear the waiting records soonest.

    The defaults were tuned on training seeds of `factory`.
    """

    scenario: Scenario
    slowest_weight: float = 0.3
    """How much a set's slowest link counts beside its mean block time: one slow proposer holds up all that follow."""
    demand: float = 1.0
    """Slots of mean arrivals that are added to the waiting records."""
    margin: float = 1.0
    """How many times the expected latency ω intervals should be."""
    shortfall_weight: float = 1.0
    """What a second of missing margin costs, in seconds of latency."""

    def complete(self, seen: Observation, server: NDArray[np.int64]) -> Decision:
        """Add ledger settings to a choice of servers."""
        scenario, ledger, rows = self.scenario, self.scenario.ledger, np.arange(len(server))
        sets = validator_moves(scenario, seen)["validators"]
        bit_s = self._bit_s(seen, sets)
        chosen = (bit_s.mean(axis=2) + self.slowest_weight * bit_s.max(axis=2)).argmin(axis=1)

        options = {name: value[0] for name, value in block_moves(scenario).items()}
        interval_s = np.take(ledger.intervals, options["interval"])
        bits = np.take(ledger.block_sizes, options["block_size"])
        capacity = np.take([ledger.capacity(size) for size in ledger.block_sizes], options["block_size"])
        unexecuted = ((seen.task_stage != Stage.NONE) & (seen.task_stage != Stage.EXECUTED)).sum(axis=1)
        arrivals = scenario.workload.mean_rate * scenario.cells.count * scenario.slot
        records = (seen.mempool + unexecuted + self.demand * arrivals)[:, None]
        if not ledger.padding:
            bits = np.minimum(bits, ledger.header_size + records * ledger.record_size)

        crossing_s = bits * bit_s[rows, chosen].mean(axis=1)[:, None] + 3 * scenario.links.delay
        latency_s = crossing_s + np.maximum(records / capacity, 1.0) * np.maximum(interval_s, crossing_s)
        shortfall_s = (self.margin * latency_s - scenario.reward.omega * interval_s).clip(min=0.0)
        best = (latency_s + self.shortfall_weight * shortfall_s).argmin(axis=1)
        return Decision(server, sets[rows, chosen], options["interval"][best], options["block_size"][best])

    def _bit_s(self, seen: Observation, sets: NDArray[np.bool_]) -> NDArray[Any]:
        """[B,sets,seats]: for each proposer, the seconds a bit takes to reach both a quorum and the next proposer."""
        seats = self.scenario.ledger.validators
        members = np.nonzero(sets)[2].reshape(*sets.shape[:2], seats)
        rows = np.arange(len(sets))[:, None, None, None]
        bit_s = 1 / seen.link_bps[rows, members[..., :, None], members[..., None, :]]
        turn = np.arange(seats)
        bit_s[..., turn, turn] = 0.0
        quorum = -(-2 * seats // 3)
        return np.maximum(np.sort(bit_s)[..., quorum - 1], bit_s[..., turn, (turn + 1) % seats])
