"""The columns and the reward of a live `devices` run, as `accounts.Accounts` describes them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.device_accounts import RecordedBlocks, Spent, SplitWork, settle
from edgeledger.model.device_model import Costs, DeviceModel
from edgeledger.model.episode import Columns
from edgeledger.model.reward import user_rewards
from edgeledger.model.system import LOCAL
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World


class DeviceAccounts:
    def __init__(self, scenario: Scenario, world: World) -> None:
        assert world.tracks_m is not None
        self._scenario, self._world, self._model = scenario, world, DeviceModel.of(scenario)
        tasks, servers = len(world.slot), len(scenario.servers)
        self._first_decision = self._model.first_decision(world.tracks_m[0])
        self._shares = np.zeros((tasks, servers + 1))
        self._part_servers, self._part_blocks = np.full((2, tasks, servers + 1), -1)
        self._replacements = np.zeros(tasks, int)
        self._spent = Spent(np.zeros(tasks), np.zeros(tasks), np.zeros((tasks, servers)))

    def note_spent(self, server: int, tick: pb.Tick) -> None:
        cycles = self._spent.local_cycles if server == LOCAL else self._spent.server_cycles[:, server]
        for totals, spent in ((self._spent.radio_j, tick.radio_j), (cycles, tick.cycles)):
            if spent.task_ids:
                np.add.at(totals, spent.task_ids[:], spent.amounts[:])

    def note_tasks(self, tick: pb.Tick) -> None:
        for row in tick.tasks:
            if row.shares:
                self._shares[row.task_id], self._replacements[row.task_id] = row.shares, row.replacements
                self._part_servers[row.task_id], self._part_blocks[row.task_id] = row.part_servers, row.part_blocks

    def task_columns(self, tasks: Columns, blocks_of: Callable[[NDArray[Any]], Columns]) -> Columns:
        rows, scenario = tasks["task_id"], self._scenario
        shares, costs = self._shares[rows], self._costs(tasks, blocks_of)
        # A task that could not be sent shows the server that its largest share was meant for.
        meant = np.where(shares[:, 1:].any(axis=1), shares[:, 1:].argmax(axis=1), -1)
        columns = tasks | {
            "server": np.where(tasks["server"] < 0, meant, tasks["server"]),
            "device": self._world.source[rows],
            "parts": np.count_nonzero(shares, axis=1) + self._replacements[rows],
            "energy_j": costs.energy_j,
            "privacy": costs.privacy * shares.any(axis=1),
            "tokens": costs.tokens,
            "reward": costs.reward * np.take(scenario.workload.weights, self._world.task_class[rows]),
        }
        return columns | {"reward": user_rewards(scenario, columns)} if scenario.reward.function else columns

    def _costs(self, tasks: Columns, blocks_of: Callable[[NDArray[Any]], Columns]) -> Costs:
        rows, link_bps = tasks["task_id"], self._world.link_bps
        heights = self._part_blocks[rows]
        blocks = blocks_of(np.unique(heights))
        slot = np.minimum(blocks["proposed_s"] // self._scenario.slot, len(link_bps) - 1).astype(int)
        verifiers = blocks["validators"] & (np.arange(len(self._scenario.servers)) != blocks["proposer"][:, None])
        work = SplitWork(
            shares=self._shares[rows],
            server=self._part_servers[rows],
            block=np.where(heights < 0, -1, np.searchsorted(blocks["height"], heights)),
            **{name: tasks[name] for name in ("bits", "cycles", "deadline_s", "latency_s")},
        )
        spent = Spent(**{name: column[rows] for name, column in vars(self._spent).items()})
        return settle(
            self._model, work, spent, RecordedBlocks(blocks["records"], verifiers, link_bps[slot, blocks["proposer"]])
        )

    def task_rewards(self, tasks: Columns, blocks: Columns) -> NDArray[np.float64]:
        return tasks["reward"]

    def slot_rewards(self, tasks: Columns, blocks: Columns, slots: int) -> NDArray[np.float64]:
        """A task counts in the slot where it left its device."""
        return np.bincount(self._world.slot[tasks["task_id"]], tasks["reward"], slots) / self._scenario.devices.count

    def slot_row(self, decision: Any, in_force: Columns) -> Columns:
        shares, powers_w = (decision.shares[0], decision.powers_w[0]) if decision else self._first_decision
        return {"shares": shares, "powers_w": powers_w}
