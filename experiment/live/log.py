"""Turns what the nodes say during a live run into snapshots, and at its end into an episode."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.service.accounts import accounts_of
from edgeledger.controller.trust import NO_REPUTATION
from edgeledger.experiment.live.link_use import LinkUse
from edgeledger.experiment.live.result import Snapshot
from edgeledger.experiment.live.step_log import StepLog
from edgeledger.model.episode import Columns, Episode, TrustRecord
from edgeledger.model.faults import draw_faults
from edgeledger.model.feedback import Feedback, RewardBook
from edgeledger.model.system import LOCAL, System
from edgeledger.node.work import digest, made_up
from edgeledger.proto import ledger_pb2
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import FAILED, LATE, OUTCOMES, STAGES, draw_world

Rows = NDArray[np.intp]


def stacked(rows: list[Columns]) -> Columns:
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


class Log:
    """Every task of the seed's world has a row from the start, `failed` until its cell says otherwise.

    A task with a forged result is `failed` in the episode. Snapshots and feedback have it as its cell saw it.
    """

    def __init__(self, scenario: Scenario, seed: int, genesis: ledger_pb2.Genesis) -> None:
        self._scenario, self._world = scenario, draw_world(scenario, seed)
        self._faults = draw_faults(scenario, seed, self._world)
        self._servers = {server.node: index for index, server in enumerate(scenario.servers)}
        self._accounts, self._splits = accounts_of(scenario, self._world), System.of(scenario).splits
        tasks, servers = len(self._world.slot), len(self._servers)
        self._stages_s = np.full((tasks, len(STAGES)), np.nan)
        self._outcome, self._cpu_s = np.full(tasks, FAILED), np.full(tasks, np.nan)
        self._server, self._block = np.full(tasks, -1), np.full(tasks, -1)
        self.settled = np.zeros(tasks, bool)
        self.late_s = np.zeros(tasks)
        """What hosts added on each task's own way and on its block's."""
        self.block_slip_s: defaultdict[int, float] = defaultdict(float)
        """By height, what they added until the proposer was due to commit the block."""
        self._queue_tasks = np.zeros((scenario.slots + scenario.drain_slots + 2, servers), int)
        self._busy_s = np.zeros(self._queue_tasks.shape)
        self.blocks: dict[int, pb.BlockRow] = {}
        self._messages: Counter[int] = Counter()
        self._message_bytes: Counter[int] = Counter()
        """By height, what all validators sent to agree on it."""
        self.steps = StepLog(scenario, self._world)
        self._link_use = LinkUse(scenario)
        self.transits: list[tuple[str, str, float, float, float]] = []
        """The rows of `transits.csv`."""
        self._first_settings = self._settings = genesis.settings
        self._height = 0
        self._book = RewardBook(scenario, self._world)
        self._unfinished: dict[str, int] = {}
        self._convictions_seen, self._just_convicted = 0, False
        self._forgeries = {digest(made_up(node)) for node in self._servers}
        self.forgers: dict[int, set[int]] = {}
        """For each task that is final with a forged result, who forged it."""
        self.forgery_discarded: set[int] = set()
        """The tasks that had a forged result which their cell dropped."""
        self.failures: dict[int, str] = {}
        """By task, why its function gave no result."""
        self._unseen: list[int] = []
        self._open: Rows = np.zeros(0, int)
        self._arisen = 0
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
        for slot, busy_s in tick.busy_s.items():
            if slot < len(self._busy_s):
                self._busy_s[slot, self._servers[node]] = busy_s
        for block in tick.blocks:
            self._note_block(block)
            if node == block.proposer:
                self.block_slip_s[block.height] = block.slip_s
        for sent in tick.traffic:
            self._messages[sent.height] += sent.messages
            self._message_bytes[sent.height] += sent.bytes
        self._link_use.note(tick.bookings)
        self.transits += [(row.sender, row.receiver, row.bits, row.sent_s, row.transit_s) for row in tick.transits]
        self._accounts.note_spent(self._servers.get(node, LOCAL), tick)
        self._unfinished[node] = tick.unfinished
        self.forgery_discarded.update(each.task_id for each in tick.discarded if each.result in self._forgeries)
        self._accounts.note_tasks(tick)
        for row in tick.tasks:
            task = row.task_id
            self.forgers.pop(task, None)
            if row.outcome <= LATE and not self._forgeries.isdisjoint(row.results):
                given = zip(row.result_servers, row.results, strict=True)
                self.forgers[task] = {server for server, result in given if result in self._forgeries}
            if self.settled[task]:
                self._outcomes[OUTCOMES[self._outcome[task]]] -= 1
                self.superseded.setdefault(task, (self._outcome[task], self._stages_s[task].sum()))
            self._outcomes[OUTCOMES[row.outcome]] += 1
            self._outcome[task], self._server[task], self._block[task] = row.outcome, row.server, row.block
            self._stages_s[task] = (row.stages_s[:] + [np.nan] * len(STAGES))[: len(STAGES)]
            self._cpu_s[task], self.settled[task] = row.cpu_s or np.nan, True
            self.late_s[task] = row.late_s
            if row.failure:
                self.failures[task] = row.failure
            self.steps.note(row)
            self._unseen.append(task)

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
        # Tasks that leave at once arise during their slot, and others by its start.
        arisen = int(np.searchsorted(self._world.slot, slot + (not self._scenario.leaves_at_once)))
        self._open, self._arisen = np.append(self._open, np.arange(self._arisen, arisen)), arisen
        self._open = self._open[~self.settled[self._open]]
        seen = self._feedback(slot - 1, settled)
        tasks = seen.tasks
        feedback = pb.Feedback(slot=max(slot - 1, 0), reward=seen.reward, energy_j=tasks["energy_j"].sum())
        if self._splits:
            feedback.tokens, feedback.privacy = tasks["tokens"].sum(), tasks["privacy"].sum() / max(len(settled), 1)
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
            rewards=seen.device_rewards.tolist(),
            latency_s=float(latencies_s.mean()) if len(latencies_s) else np.nan,
            throughput_per_s=len(latencies_s) / self._scenario.slot,
            feedback=seen,
        )
        return snapshot, feedback

    def is_idle(self) -> bool:
        """Whether the last snapshot left nothing for the drain to wait for.

        A cell may hear of a conviction just after its tick, so what it must redo shows only in its next.
        """
        return not (len(self._open) or any(self._unfinished.values()) or self._just_convicted)

    def last_feedback(self, slots: int) -> Feedback:
        """For the tasks of the slots that count which no snapshot has had. Those that never settled are `failed`."""
        never = np.flatnonzero(~self.settled & (self._world.slot < slots))
        return self._feedback(slots - 1, np.union1d(np.array(self._unseen, int), never))

    def _feedback(self, slot: int, rows: Rows) -> Feedback:
        tasks = self.task_columns(rows, as_seen=True)
        rewards = self._accounts.task_rewards(tasks, self.block_columns(np.unique(tasks["block"])))
        return self._book.close(slot, tasks | {"reward": rewards})

    def episode(self, slots: int) -> Episode:
        """A slot without a decision repeats the last one."""
        tasks = self.task_columns(np.flatnonzero(self._world.slot < slots))
        heights = sorted(self.blocks)
        blocks = self.block_columns(np.array(heights, int))
        history = [self._first_settings, *(self.blocks[height].next for height in heights)]
        committed = np.searchsorted(blocks["committed_s"], np.arange(1, slots + 1) * self._scenario.slot)
        rows, decision = [], None
        for slot, reward in enumerate(self._accounts.slot_rewards(tasks, blocks, slots)):
            decision = self.decisions.get(slot, decision)
            rows.append(self.slot_row(slot, reward, decision, history[committed[slot]]))
        trust, steps = self._trust_record(tasks, committed), self.steps.columns(tasks["task_id"])
        return Episode(
            tasks, stacked(rows), blocks, trust, links=self._link_use.columns(), steps=steps, failures=self.failures
        )

    def _trust_record(self, tasks: Columns, committed: Rows) -> TrustRecord:
        """`committed` counts the blocks by each slot's end. After an early end, later slots' tasks are left out."""
        counted, index = len(tasks["task_id"]), self._servers
        history = [[NO_REPUTATION] * len(index)]
        for height in sorted(self.blocks):
            history.append(self.blocks[height].reputation[:] or history[-1])
        redone = np.isin(tasks["task_id"], list(self.forgery_discarded)) & (tasks["outcome"] <= LATE)
        return TrustRecord(
            faults=self._faults,
            reputation=np.array(history)[committed],
            convictions=[(at_s, index[node], offence) for at_s, node, offence in self.convictions],
            forgers={task: servers for task, servers in self.forgers.items() if task < counted},
            superseded={task: first for task, first in self.superseded.items() if task < counted},
            forged_redone=int(redone.sum()),
            checks=int(self.counts["checks"]),
            disputed=int(self.counts["disputed"]),
            checking_cycles=self.counts["checking_cycles"],
            task_cycles=self.counts["task_cycles"],
        )

    def slot_row(self, slot: int, reward: float, decision: Any, settings: ledger_pb2.Settings | None = None) -> Columns:
        """`settings` are the ledger's at the slot's end. Left out, they are the latest."""
        in_force = {name: column[0] for name, column in self._settings_columns([settings or self._settings]).items()}
        return {
            "slot": np.array(slot),
            "reward": np.array(reward),
            "queue_tasks": self._queue_tasks[slot + 1],
            "busy_s": self._busy_s[slot],
            **self._accounts.slot_row(decision, in_force),
        }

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
        if self._scenario.workload.classes:
            columns["class"] = world.task_class[rows]
        return self._accounts.task_columns(columns, self.block_columns)

    def block_columns(self, heights: Rows) -> Columns:
        blocks = [self.blocks[height] for height in heights.tolist() if height > 0]
        kinds = {"height": int, "proposed_s": float, "committed_s": float, "records": int, "view": int}
        return {
            **{name: np.array([getattr(block, name) for block in blocks], kind) for name, kind in kinds.items()},
            "proposer": np.array([self._servers[block.proposer] for block in blocks], int),
            "messages": np.array([self._messages[block.height] for block in blocks], int),
            "message_bytes": np.array([self._message_bytes[block.height] for block in blocks], int),
            **self._settings_columns([block.settings for block in blocks]),
        }

    def _settings_columns(self, rows: list[ledger_pb2.Settings]) -> Columns:
        seats = [[node in settings.validators for node in self._servers] for settings in rows]
        return {
            "validators": np.array(seats, bool).reshape(len(rows), len(self._servers)),
            "interval_s": np.array([settings.interval_s for settings in rows], float),
            "block_bits": np.array([settings.block_bits for settings in rows], float),
        }
