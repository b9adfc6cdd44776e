"""Turns what the nodes say during a live run into snapshots, and at its end into an episode."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.results import settings_columns
from edgeledger.controller.devices.episodes import task_columns as device_task_columns
from edgeledger.experiment.live.result import Snapshot
from edgeledger.model.device_accounts import Chain, Spent, Work, settle
from edgeledger.model.device_model import DeviceModel
from edgeledger.model.episode import Columns, Episode
from edgeledger.model.reward import slot_rewards
from edgeledger.node.work import digest, made_up
from edgeledger.proto import ledger_pb2
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import FAILED, LATE, OUTCOMES, STAGES, draw_world

Rows = NDArray[np.intp]


class Log:
    """Every task of the seed's world has a row from the start, `failed` until its cell says otherwise.

    A task with a forged result is `failed` in the episode. Snapshots and feedback have it as its cell saw it.
    """

    def __init__(self, scenario: Scenario, seed: int, genesis: ledger_pb2.Genesis) -> None:
        self._scenario, self._world = scenario, draw_world(scenario, seed)
        self._servers = {server.node: index for index, server in enumerate(scenario.servers)}
        self._devices = scenario.problem == "devices"
        tasks, servers = len(self._world.slot), len(self._servers)
        self._stages_s = np.full((tasks, len(STAGES)), np.nan)
        self._outcome, self._cpu_s = np.full(tasks, FAILED), np.full(tasks, np.nan)
        self._server, self._block = np.full(tasks, -1), np.full(tasks, -1)
        self.settled = np.zeros(tasks, bool)
        self.late_s = np.zeros(tasks)
        """What hosts added on each task's own way and on its block's."""
        self.block_slip_s: defaultdict[int, float] = defaultdict(float)
        """By height, what they added until the proposer was due to commit the block."""
        split = tasks * self._devices
        self._shares, self._powers_w = np.zeros((split, servers + 1)), np.zeros((split, servers))
        self._part_servers, self._part_blocks = np.full((split, servers + 1), -1), np.full((split, servers + 1), -1)
        self._replacements = np.zeros(split, int)
        self._spent = Spent(np.zeros(split), np.zeros(split), np.zeros((split, servers)))
        self._queue_tasks = np.zeros((scenario.slots + scenario.drain_slots + 2, servers), int)
        self.blocks: dict[int, pb.BlockRow] = {}
        self._first_settings = self._settings = genesis.settings
        self._height = 0
        self._overdue_reward = 0.0
        self._paid = np.zeros(tasks, bool)
        self._refunds = np.zeros(scenario.devices.count if self._devices else 1)
        """What earlier snapshots paid for tasks that have settled again since the last: for each device, or in all."""
        self._unfinished: dict[str, int] = {}
        self._convictions_seen, self._just_convicted = 0, False
        self._forger_of = {digest(made_up(node)): node for node in self._servers}
        self.forgers: dict[int, set[str]] = {}
        """For each task that is final with a forged result, who forged it."""
        self.forgery_discarded: set[int] = set()
        """The tasks that had a forged result which their cell dropped."""
        self._unseen: list[int] = []
        self._open: Rows = np.zeros(0, int)
        self._outcomes: Counter[str] = Counter(dict.fromkeys(OUTCOMES, 0))
        self.decisions: dict[int, Any] = {}
        self.superseded: dict[int, tuple[int, float]] = {}
        """The first outcome and latency of each task that was redone after a dispute or a conviction."""
        self.counts: Counter[str] = Counter()
        self.convictions: list[tuple[float, str, str]] = []
        """When, who and what for."""

    def note(self, node: str, tick: pb.Tick) -> None:
        self.counts.update(dict(tick.counts))
        if node in self._servers and tick.slot < len(self._queue_tasks):
            self._queue_tasks[tick.slot, self._servers[node]] = tick.queue_tasks
        for block in tick.blocks:
            self._note_block(block)
            if node == block.proposer:
                self.block_slip_s[block.height] = block.slip_s
        for spent in tick.spent:
            self._spent.radio_j[spent.task_id] += spent.radio_j
            if node in self._servers:
                self._spent.server_cycles[spent.task_id, self._servers[node]] += spent.cycles
            else:
                self._spent.local_cycles[spent.task_id] += spent.cycles
        self._unfinished[node] = tick.unfinished
        self.forgery_discarded.update(each.task_id for each in tick.discarded if each.result in self._forger_of)
        if again := {row.task_id for row in tick.tasks if self._paid[row.task_id]}:
            self._refund(np.array(sorted(again)))
        for row in tick.tasks:
            task = row.task_id
            self.forgers.pop(task, None)
            if row.outcome <= LATE and (forged := self._forger_of.keys() & row.results):
                self.forgers[task] = {self._forger_of[result] for result in forged}
            if self.settled[task]:
                self._outcomes[OUTCOMES[self._outcome[task]]] -= 1
                self.superseded.setdefault(task, (self._outcome[task], self._stages_s[task].sum()))
            self._outcomes[OUTCOMES[row.outcome]] += 1
            self._outcome[task], self._server[task], self._block[task] = row.outcome, row.server, row.block
            self._stages_s[task] = (row.stages_s[:] + [np.nan] * len(STAGES))[: len(STAGES)]
            self._cpu_s[task], self.settled[task] = row.cpu_s or np.nan, True
            self.late_s[task] = row.late_s
            if row.shares:
                self._shares[task], self._powers_w[task] = row.shares, row.powers_w
                self._part_servers[task], self._part_blocks[task] = row.part_servers, row.part_blocks
                self._replacements[task] = row.replacements
            self._unseen.append(task)

    def _refund(self, rows: Rows) -> None:
        """These tasks are about to get new rows, and a task is paid only once."""
        self._paid[rows] = False
        if self._devices:
            tasks = self.task_columns(rows, as_seen=True)
            self._refunds += np.bincount(tasks["device"], tasks["reward"], len(self._refunds))
        else:
            self._refunds += self._rewards(rows, 1).sum()

    def _note_block(self, block: pb.BlockRow) -> None:
        if known := self.blocks.get(block.height):
            known.committed_s = min(known.committed_s, block.committed_s)
            return
        self.blocks[block.height] = known = pb.BlockRow()
        known.CopyFrom(block)  # A reference would keep its whole tick alive.
        self.convictions += [(block.committed_s, *conviction) for conviction in block.convicted.items()]
        if block.height > self._height:
            self._height, self._settings = block.height, known.next

    def snapshot(self, slot: int, up: list[bool]) -> tuple[Snapshot, pb.Feedback]:
        """The state as `slot` starts. Call it once for each slot, in order."""
        settled, self._unseen = np.unique(np.array(self._unseen, int)), []
        self._open = np.append(self._open, np.arange(*np.searchsorted(self._world.slot, [slot, slot + 1])))
        self._open = self._open[~self.settled[self._open]]
        feedback, rewards = pb.Feedback(slot=max(slot - 1, 0)), []
        if self._devices:
            tasks, count = self.task_columns(settled, as_seen=True), self._scenario.devices.count
            rewards = (np.bincount(tasks["device"], tasks["reward"], count) - self._refunds).tolist()
            feedback.reward = sum(rewards) / count
            feedback.energy_j, feedback.tokens = tasks["energy_j"].sum(), tasks["tokens"].sum()
            feedback.privacy = tasks["privacy"].sum() / max(len(settled), 1)
        else:
            # Open tasks count as far as their deadlines have passed. News that comes late is paid late, not lost.
            overdue = self._rewards(self._open, slot + 1)[:slot].sum()
            feedback.reward = self._rewards(settled, 1).sum() + overdue - self._overdue_reward - self._refunds[0]
            self._overdue_reward = overdue
        self._paid[settled], self._refunds[:] = True, 0.0
        self._just_convicted = len(self.convictions) > self._convictions_seen
        self._convictions_seen = len(self.convictions)
        latencies_s = self._stages_s[settled[self._outcome[settled] <= LATE]].sum(axis=1)
        snapshot = Snapshot(
            slot=slot,
            time_s=slot * self._scenario.slot,
            outcomes=dict(self._outcomes),
            open_tasks=len(self._open),
            queue_tasks=self._queue_tasks[slot].tolist(),
            server_up=up,
            height=self._height,
            validators=[self._servers[node] for node in self._settings.validators],
            interval_s=self._settings.interval_s,
            block_bits=self._settings.block_bits,
            decision=next(reversed(self.decisions.values()), None),
            reward=feedback.reward,
            rewards=rewards,
            latency_s=float(latencies_s.mean()) if len(latencies_s) else np.nan,
            throughput_per_s=len(latencies_s) / self._scenario.slot,
        )
        return snapshot, feedback

    def is_idle(self) -> bool:
        """Whether the last snapshot left nothing for the drain to wait for.

        A cell may hear of a conviction just after its tick, so what it must redo shows only in its next.
        """
        return not (len(self._open) or any(self._unfinished.values()) or self._just_convicted)

    def _rewards(self, rows: Rows, slots: int) -> NDArray[np.float64]:
        tasks = self.task_columns(rows, as_seen=True)
        return slot_rewards(self._scenario, tasks, self.block_columns(np.unique(tasks["block"])), slots)

    def episode(self, slots: int) -> Episode:
        scenario = self._scenario
        tasks = self.task_columns(np.flatnonzero(self._world.slot < slots))
        blocks = self.block_columns(np.array(sorted(self.blocks), int))
        columns: Columns = {"slot": np.arange(slots), "queue_tasks": self._queue_tasks[1 : slots + 1]}
        if self._devices:
            shape = slots, scenario.devices.count, -1
            columns["reward"] = tasks["reward"].reshape(shape[:2]).mean(axis=1)
            columns["shares"] = self._shares[tasks["task_id"]].reshape(shape)
            columns["powers_w"] = self._powers_w[tasks["task_id"]].reshape(shape)
        else:
            columns |= {"reward": slot_rewards(scenario, tasks, blocks, slots), **self._asked(slots)}
            columns |= {f"applied_{name}": column for name, column in self._applied(slots).items()}
        return Episode(tasks, columns, blocks)

    def task_columns(self, rows: Rows, as_seen: bool = False) -> Columns:
        """`as_seen` gives them as their cells saw them, who cannot tell a forged result from a true one."""
        world, stages_s = self._world, self._stages_s[rows]
        forged = np.isin(rows, [] if as_seen else list(self.forgers))
        outcome = np.where(forged, FAILED, self._outcome[rows])
        latency_s = np.where(outcome <= LATE, stages_s.sum(axis=1), np.nan)
        drawn = {name: getattr(world, name)[rows] for name in ("bits", "cycles", "deadline_s")}
        columns = {
            "task_id": rows,
            "cell": world.cell[rows],
            "server": self._server[rows],
            "created_s": world.created_s[rows],
            **drawn,
            **{f"{stage}_s": seconds for stage, seconds in zip(STAGES, stages_s.T, strict=True)},
            "latency_s": latency_s,
            "cpu_s": self._cpu_s[rows],
            "outcome": outcome,
            "forged": forged,
            "block": self._block[rows],
        }
        return self._device_columns(rows, drawn, latency_s) | columns if self._devices else columns

    def _device_columns(self, rows: Rows, drawn: Columns, latency_s: NDArray[np.float64]) -> Columns:
        scenario, world = self._scenario, self._world
        heights = self._part_blocks[rows]
        blocks = self.block_columns(np.unique(heights))
        slot = np.minimum(blocks["proposed_s"] // scenario.slot, len(world.link_bps) - 1).astype(int)
        verifiers = blocks["validators"] & (np.arange(len(self._servers)) != blocks["proposer"][:, None])
        work = Work(
            shares=self._shares[rows],
            latency_s=latency_s,
            server=self._part_servers[rows],
            block=np.where(heights < 0, -1, np.searchsorted(blocks["height"], heights)),
            **drawn,
        )
        chain = Chain(blocks["records"], verifiers, world.link_bps[slot, blocks["proposer"]])
        spent = Spent(**{name: column[rows] for name, column in vars(self._spent).items()})
        costs = settle(DeviceModel.of(scenario), work, spent, chain)
        columns = device_task_columns(scenario, rows, drawn, work.shares, self._server[rows], costs)
        return columns | {"parts": columns["parts"] + self._replacements[rows]}

    def block_columns(self, heights: Rows) -> Columns:
        blocks = [self.blocks[height] for height in heights.tolist() if height > 0]
        kinds = {"height": int, "proposed_s": float, "committed_s": float, "records": int, "view": int}
        return {
            **{name: np.array([getattr(block, name) for block in blocks], kind) for name, kind in kinds.items()},
            "proposer": np.array([self._servers[block.proposer] for block in blocks], int),
            **self._settings_columns([block.settings for block in blocks]),
        }

    def _settings_columns(self, rows: list[ledger_pb2.Settings]) -> Columns:
        seats = [[node in settings.validators for node in self._servers] for settings in rows]
        return {
            "validators": np.array(seats, bool).reshape(len(rows), len(self._servers)),
            "interval_s": np.array([settings.interval_s for settings in rows], float),
            "block_bits": np.array([settings.block_bits for settings in rows], float),
        }

    def _asked(self, slots: int) -> Columns:
        """A slot without a decision repeats the last one. Before the first, no server is asked for."""
        columns = self._settings_columns([self._first_settings] * slots)
        columns["server"] = np.full((slots, self._scenario.cells.count), -1)
        for slot in range(slots):
            if decision := self.decisions.get(slot):
                asked = settings_columns(self._scenario, decision.validators, decision.interval, decision.block_size)
                for name, value in {**asked, "server": decision.server}.items():
                    columns[name][slot] = value[0]
            elif slot:
                for column in columns.values():
                    column[slot] = column[slot - 1]
        return columns

    def _applied(self, slots: int) -> Columns:
        blocks = [self.blocks[height] for height in sorted(self.blocks)]
        history = [self._first_settings, *(block.next for block in blocks)]
        ends_s = np.arange(1, slots + 1) * self._scenario.slot
        return self._settings_columns([history[at] for at in np.searchsorted([b.committed_s for b in blocks], ends_s)])
