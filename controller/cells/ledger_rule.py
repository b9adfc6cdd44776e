"""Adaptive rules for the ledger's settings, which the rules that only choose servers share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from edgeledger.controller.arrays import array_namespace
from edgeledger.controller.cells.observation import count_unexecuted
from edgeledger.controller.cells.paper import Equations
from edgeledger.controller.cells.search import Judge, Moves, Search, block_moves, count, crossed, validator_moves
from edgeledger.controller.cells.spaces import Array, Decision, Observation, like
from edgeledger.ledger.terms import quorum
from edgeledger.model.capacity import agreement_hops, block_capacities
from edgeledger.model.network_limits import proposal_sharing
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class LedgerRule:
    """Seat the validators whose next proposers are best linked, then size the blocks for the records on their way.

    The defaults were tuned for `paper-b` on training seeds of `factory`. `tuned` gives those for a scenario.
    """

    scenario: Scenario
    turn_decay: float = 0.18
    """What each later proposer counts beside the one before: by its turn, the set may have changed again."""
    ahead_slots: float = 3.0
    """For how long arrivals and blocks are set against each other."""
    arrival_weight: float = 0.33
    """What a task that has yet to come counts beside one that is open."""
    base_slots: float = 2.4
    """The latency to allow for radio, queue and CPU."""
    margin: float = 1.2
    """How many times the expected latency ω intervals should be."""
    shortfall_weight: float = 5.2
    """What a second of missing margin costs, in seconds of latency."""
    pace_weight: float = 0.33
    """The share of the time between blocks that a record waits."""

    @classmethod
    def tuned(cls, scenario: Scenario) -> Self:
        """For the objective in force."""
        if scenario.reward.objective == "paper-b":
            return cls(scenario)
        return cls(scenario, turn_decay=0.29, ahead_slots=1.8, pace_weight=0.2)

    def complete(self, seen: Observation, server: Array, **settled: Array) -> Decision:
        """Add ledger settings to a choice of servers. Those that are `settled` are kept, and the rest fit them."""
        rows = like(range(len(server)), server)
        sets = (
            settled["validators"][:, None]
            if "validators" in settled
            else validator_moves(self.scenario, seen)["validators"]
        )
        bit_s, lag_s = self.bit_s(seen, sets), self.lag_s(seen, sets)
        if self.scenario.network:
            bits = self.filled_bits(seen, seen.block_size[:, None])[0]
            chosen = (bits * bit_s + lag_s).argmin(axis=1)
            lag_s = lag_s[rows, chosen, None]
        else:
            chosen = bit_s.argmin(axis=1)
        options = _holding(block_moves(self.scenario, seen), settled)
        best = self.cost_s(seen, bit_s[rows, chosen, None], lag_s, **options).argmin(axis=1)
        picked = {name: settled[name] if name in settled else values[0, best] for name, values in options.items()}
        return Decision(server, sets[rows, chosen], **picked)

    def bit_s(self, seen: Observation, sets: Array) -> Array:
        """[B,sets]: the seconds that a bit of a proposal takes to reach both a quorum and the next proposer."""
        sharing = like(self._sharing, sets) if self.scenario.network else 1
        return self._over_turns(seen, sets, sharing / seen.link_bps)

    def lag_s(self, seen: Observation, sets: Array) -> Array:
        """[B,sets], or one number on the mesh: what delays and busy links add to a block, whatever its size."""
        hops = agreement_hops(self.scenario)
        if not self.scenario.network:
            return hops * self.scenario.links.delay
        return self._over_turns(seen, sets, hops * seen.link_delay_s + seen.link_backlog_s)

    @cached_property
    def _records_a_task(self) -> float:
        return self.scenario.workload.mean_records

    @cached_property
    def _sharing(self) -> Array:
        return proposal_sharing(self.scenario)

    def _over_turns(self, seen: Observation, sets: Array, costs: Array) -> Array:
        """From [B,S,S] costs: that of reaching a quorum and the next proposer, as a mean over the coming turns."""
        ledger, xp = self.scenario.ledger, array_namespace(sets)
        seats = self.scenario.seats
        turn, rows = like(range(seats), sets), like(range(len(sets)), sets)
        members = xp.argsort(1 - 1 * sets, axis=2, stable=True)[..., :seats]
        costs = costs[rows[:, None, None, None], members[..., None], members[..., None, :]]
        costs[..., turn, turn] = 0.0
        by_proposer = xp.maximum(xp.sort(costs)[..., quorum(seats) - 1], costs[..., turn, (turn + 1) % seats])
        # The next proposal carries the change, so the new set first proposes the block after that.
        first = seen.height + 2 + (seen.in_flight >= 0)
        weights = (self.turn_decay if ledger.consensus != "pos" else 1.0) ** ((turn - first[:, None]) % seats)
        return (by_proposer * weights[:, None]).sum(axis=2) / weights.sum(axis=1)[:, None]

    def filled_bits(self, seen: Observation, block_size: Array) -> tuple[Array, Array]:
        """[B,K]: the bits that a block of each size would have. [B,1]: the records that blocks must soon take."""
        scenario, ledger, xp = self.scenario, self.scenario.ledger, array_namespace(seen.mempool)
        bits = like(ledger.block_sizes, seen.mempool)[block_size]
        unexecuted = count_unexecuted(seen.task_stage)
        ahead_s = self.ahead_slots * scenario.slot
        arrivals = self.arrival_weight * scenario.workload.mean_rate * scenario.cells.count * ahead_s
        records = (seen.mempool + unexecuted + arrivals * self._records_a_task)[:, None]
        return bits if ledger.padding else xp.minimum(bits, ledger.header_size + records * ledger.record_size), records

    def cost_s(self, seen: Observation, bit_s: Array, lag_s: Array, interval: Array, block_size: Array) -> Array:
        """[B,K]: the latency that coming tasks would have, and under `paper-b` more if ω intervals fall short."""
        scenario, ledger, xp = self.scenario, self.scenario.ledger, array_namespace(bit_s)
        interval_s, (bits, records) = like(ledger.intervals, bit_s)[interval], self.filled_bits(seen, block_size)
        capacity = like(block_capacities(scenario), bit_s)[block_size]
        ahead_s = self.ahead_slots * scenario.slot

        crossing_s = bits * bit_s + lag_s
        pace_s = xp.maximum(interval_s, crossing_s)
        backlog_s = (records / capacity * pace_s - ahead_s).clip(min=0.0)
        latency_s = self.base_slots * scenario.slot + crossing_s + self.pace_weight * pace_s + backlog_s
        if scenario.reward.objective != "paper-b":
            return latency_s
        shortfall_s = (self.margin * latency_s - scenario.reward.omega * interval_s).clip(min=0.0)
        return latency_s + self.shortfall_weight * shortfall_s


class PaperLedgerRule:
    """Paper B's equations time a block quite differently, so on that engine the settings come from them."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._equations = scenario, Equations(scenario)

    def judge(self, seen: Observation) -> Judge:
        return lambda candidates: self._equations.evaluate(seen, candidates).slots["reward"]

    def complete(self, seen: Observation, server: Array, **settled: Array) -> Decision:
        """Add the ledger settings that pay most with this choice of servers and those that are `settled`."""
        start = Decision(server, seen.validators, seen.interval, seen.block_size)
        search = Search(self.judge(seen), replace(start, **settled))
        moves = crossed(validator_moves(self._scenario, seen), block_moves(self._scenario, seen))
        search.improve(_holding(moves, settled))
        return search.best


def _holding(moves: Moves, settled: Mapping[str, Array]) -> Moves:
    """The same moves, with each settled field at its value in all of them."""
    return {
        name: np.repeat(settled[name][:, None], count(moves), axis=1) if name in settled else values
        for name, values in moves.items()
    }
