"""What the network is told about a candidate decision: the same few numbers for any number of servers and cells.

Times count in slots, and tasks and rewards in mean slots' worth.
"""

from typing import Any

import torch
from torch import Tensor

from edgeledger.controller.cells.greedy import Appraisal
from edgeledger.controller.cells.observation import count_unexecuted
from edgeledger.controller.cells.rollouts import Forecast
from edgeledger.controller.cells.spaces import Array, Decision, Observation, Stage
from edgeledger.ledger.terms import quorum
from edgeledger.model.capacity import block_capacities
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import score_unit, uplink_bps

FEATURES = 41
LOSS_FEATURE = 0
"""Where the features hold how much of their pay the open tasks will lose."""
LARGEST_FEATURE = 20.0


class CandidateFeatures:
    """Call `observe` with a batch of observations, and then `of` with any [B,K] candidates."""

    def __init__(self, scenario: Scenario, reward_unit: float, device: torch.device) -> None:
        self._scenario, self._reward_unit, self._device, ledger = scenario, reward_unit, device, scenario.ledger
        self._mean_tasks = reward_unit * scenario.slot
        self._weights, nearest = self._floats(scenario.workload.weights), self._tensor(uplink_bps(scenario).argmax(1))
        self._homes = torch.nn.functional.one_hot(nearest, len(scenario.servers)).float()
        self._intervals, self._block_bits = (
            self._floats(ledger.intervals) / scenario.slot,
            self._floats(ledger.block_sizes),
        )
        self._capacities = self._floats(block_capacities(scenario)) / self._mean_tasks
        self._edges, self._turns = self._tensor(scenario.edges), torch.arange(scenario.seats, device=device)
        self._quorum = quorum(scenario.seats)

    def observe(self, seen: Observation) -> None:
        scenario, floats, stage = self._scenario, self._floats, self._tensor(seen.task_stage)
        pay = self._weights[self._tensor(seen.task_class)] / self._mean_tasks
        if scenario.reward.objective == "paper-b":
            pay = pay * floats(seen.task_bits * seen.task_cycles / score_unit(scenario))
        self.new_pay = (pay * (stage == Stage.NEW)).sum(1)
        """[B]: what this slot's tasks would earn if all went well."""
        self._open_pay = (pay * (stage != Stage.NONE)).sum(1)
        self._new_tasks = floats(seen.new_tasks) / self._mean_tasks
        self._radio_backlog = floats(seen.channel_backlog_s) / scenario.slot
        self._speeds = floats(seen.speed_hz * seen.cores) * scenario.slot
        uploading = floats(seen.task_cycles) * (stage == Stage.UPLOADING)
        self._bound_cycles = floats(seen.queue_cycles).scatter_add(
            1, self._tensor(seen.task_server).clamp(min=0), uploading
        )

        mempool, in_flight = (
            floats(seen.mempool) / self._mean_tasks,
            floats(seen.in_flight).clamp(min=0) / self._mean_tasks,
        )
        unexecuted = count_unexecuted(stage) / self._mean_tasks
        capacity = self._capacities[self._tensor(seen.next_block_size)]
        self._records_left = mempool + unexecuted - capacity
        load = [mempool.log1p(), in_flight, unexecuted, capacity, self.new_pay, self._open_pay.log1p()]
        bursts = [self._new_tasks.sum(1), self._new_tasks.amax(1) * scenario.cells.count / 2]
        self._state = torch.stack([*load, *bursts, *self._observe_chain(seen)], 1)

    def of(self, candidates: Decision, appraisal: Appraisal) -> Tensor:
        """[B,K,FEATURES]. The constants spread each to about 1."""
        forecast, slot_s = appraisal.forecast, self._scenario.slot
        lost = self._open_pay[:, None] - self._floats(forecast.reward) / self._reward_unit
        wait = self._floats(forecast.wait_s) / self._mean_tasks
        settled, latency = (self._floats(each) / slot_s for each in (forecast.settled_s, appraisal.ledger_latency_s))
        outcome = [lost / 4, 2 * lost.clamp(min=0).log1p(), wait / 6, 2 * wait.log1p() - 2, settled / 2 - 1]
        proposers = self._in_turn(self._tensor(candidates.validators), self._next_height + 1)
        parts = [
            *outcome,
            latency.log1p() - 1,
            *self._blocks(candidates, proposers),
            *self._placement(forecast, proposers),
        ]
        features = torch.cat([torch.stack(parts, 2), self._state[:, None].expand(*lost.shape, -1)], 2)
        return (features - 0.5).clamp(-LARGEST_FEATURE, LARGEST_FEATURE)

    def _observe_chain(self, seen: Observation) -> list[Tensor]:
        """Time the next block. It carries this slot's change, which is in force from the block after it."""
        slot_s, in_flight = self._scenario.slot, self._tensor(seen.in_flight) >= 0
        self._bit_times, self._link_backlog = (
            1 / self._floats(seen.link_bps * slot_s),
            self._floats(seen.link_backlog_s) / slot_s,
        )
        self._next_height = self._tensor(seen.height) + 1 + in_flight
        voters = self._in_turn(self._tensor(seen.validators)[:, None], self._next_height)
        flying = self._links(self._link_backlog, self._tensor(seen.proposer)[:, None, None], voters)
        interval = self._intervals[self._tensor(seen.next_interval)]
        start = torch.maximum(
            self._at_quorum(flying)[:, 0] * in_flight, interval - self._floats(seen.since_proposal_s) / slot_s
        )

        voters = self._in_turn(self._tensor(seen.next_validators)[:, None], self._next_height)
        bits = self._block_bits[self._tensor(seen.next_block_size)]
        crossing = self._links(self._link_backlog + bits[:, None, None] * self._bit_times, voters[..., :1], voters)[
            :, 0
        ]
        self._commit = start + self._at_quorum(crossing)
        behind = (crossing - self._at_quorum(crossing)[:, None]).clamp(min=0)
        self._behind = torch.zeros_like(self._speeds).scatter(1, voters[:, 0], behind)

        edges = self._bit_times[:, self._edges][:, :, self._edges] * self._block_bits.max()
        return [
            start.clamp(max=3),
            (start >= 1).float(),
            self._commit.log1p(),
            interval,
            edges.mean((1, 2)),
            self._at_quorum(edges).amin(1),
        ]

    def _blocks(self, candidates: Decision, proposers: Tensor) -> list[Tensor]:
        """How the first two blocks under the new settings would cross, and what the first would leave waiting."""
        size, interval = self._tensor(candidates.block_size), self._intervals[self._tensor(candidates.interval)]
        bits, capacity, seats = self._block_bits[size][..., None], self._capacities[size], len(self._turns)
        backlog, crossings = (self._link_backlog - self._commit[:, None, None]).clamp(min=0), []
        for turn in range(2):
            sender = proposers[..., turn % seats, None]
            times = self._links(backlog, sender, proposers) + bits * self._links(self._bit_times, sender, proposers)
            crossings += [self._at_quorum(times), times.amax(2), times[..., (turn + 1) % seats]]
        pace = torch.maximum(interval, crossings[0]).clamp(min=0.01)
        waiting = (self._records_left[:, None] + 1 - capacity).clamp(-1, 4)
        return [
            2 * interval - 1.5,
            capacity,
            *crossings,
            pace,
            capacity / pace,
            waiting,
            self._behind.gather(1, proposers[..., 0]),
        ]

    def _placement(self, forecast: Forecast, proposers: Tensor) -> list[Tensor]:
        """How long radios and servers would stay busy, weighted by the tasks that are likely to need them next."""
        tasks, speeds = self._new_tasks[:, None], self._speeds[:, None]
        radio = self._radio_backlog[:, None] + self._floats(forecast.upload_s) / self._scenario.slot
        busy = (self._bound_cycles[:, None] + self._floats(forecast.new_cycles)) / speeds
        radio_over, busy_over, wanted = (radio - 1).clamp(min=0), (busy - 1).clamp(min=0), tasks @ self._homes
        times = [
            (radio * tasks).sum(2),
            4 * (radio_over * tasks).sum(2),
            3 * radio_over.amax(2),
            3 * (busy * wanted).sum(2),
            4 * (busy_over * wanted).sum(2),
            3 * busy_over.amax(2),
            4 * (busy_over * speeds).sum(2) / speeds.sum(2),
            busy.square().mean(2),
            busy.gather(2, proposers[..., :1])[..., 0],
        ]
        return [time.log1p() for time in times]

    def _in_turn(self, validators: Tensor, height: Tensor) -> Tensor:
        """[B,K,seats]: each set's members, in the order in which PBFT has them propose from `height` on."""
        members = validators.byte().sort(dim=2, descending=True, stable=True).indices[..., : len(self._turns)]
        return members.gather(2, ((height[:, None, None] + self._turns) % len(self._turns)).expand_as(members))

    def _links(self, values: Tensor, sender: Tensor, receivers: Tensor) -> Tensor:
        """[B,K,seats] of a [B,S,S] table."""
        return values.flatten(1).gather(1, (sender * values.shape[2] + receivers).flatten(1)).view_as(receivers)

    def _at_quorum(self, times: Tensor) -> Tensor:
        return times.sort(-1).values[..., self._quorum - 1]

    def _tensor(self, array: Any) -> Tensor:
        """Always a copy, since torch cannot share the memory of a broadcast array."""
        return torch.asarray(array, device=self._device, copy=True)

    def _floats(self, array: Array) -> Tensor:
        return self._tensor(array).float()
