"""The `paper` engine: paper A's closed form, in which each slot stands alone and each task has its own block."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.devices.spaces import Decision, Observation
from edgeledger.model.device_model import Costs, DeviceModel, log_poisson
from edgeledger.model.episode import Columns, Episode
from edgeledger.model.feedback import Feedback
from edgeledger.model.reward import user_rewards
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import FAILED, LATE, ON_TIME, draw_world
from edgeledger.scenario.world.streams import Stream

Rows = tuple[NDArray[np.intp], ...]
"""The episode, slot and device of some tasks."""


def verifiers_for(scenario: Scenario, stakes: NDArray[np.float64], proposer: NDArray[np.intp]) -> NDArray[np.bool_]:
    """[episodes, servers]: the first `devices.verifiers` edge servers other than the proposer.

    Under PoS the order is by paper A's Eq 2, then by stake, then by index.
    """
    devices, consensus, servers = scenario.devices, scenario.ledger.consensus, np.arange(len(scenario.servers))
    eligible = np.isin(servers, scenario.edges) & (servers != proposer[:, None]) & (consensus != "none")
    # The counts lambda and lambda - 1 are equally likely, and rounding lets them tie.
    chances = log_poisson(stakes, devices.poisson_lambda, devices.scale_stakes).round(9)
    order = np.lexsort((-stakes, -chances, ~eligible) if consensus == "pos" else (~eligible,), axis=-1)
    return np.asarray(eligible & (order.argsort(axis=-1) < devices.verifiers))


class DevicesPaper:
    """One episode for each seed. Arrays about tasks are [episodes, slots, devices, ...].

    A device has one task in a slot, or none while it is absent.
    """

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self.scenario, self._model, self.slot = scenario, DeviceModel.of(scenario), 0
        shape, servers = (len(seeds), scenario.slots, scenario.devices.count), len(scenario.servers)
        drawn = {seed: draw_world(scenario, seed) for seed in set(seeds)}
        worlds, workload = [drawn[seed] for seed in seeds], scenario.workload
        means = {"bits": workload.mean_bits, "cycles": workload.mean_cycles, "deadline_s": workload.mean_deadline}
        self._drawn = {name: np.full(shape, mean, float) for name, mean in means.items()}
        self._task_id = np.full(shape, -1)
        for episode, world in enumerate(worlds):
            self._task_id[episode, world.slot, world.source] = np.arange(len(world.slot))
            for name, column in self._drawn.items():
                column[episode, world.slot, world.source] = getattr(world, name)
        self._has_task = self._task_id >= 0
        self._positions_m = np.stack([np.asarray(world.positions_m) for world in worlds])
        self._link_bps = np.stack([world.link_bps for world in worlds])
        self._luck = np.stack([Stream.PROPOSERS.of(seed).random(scenario.slots) for seed in seeds])

        self._shares, self._powers_w = np.zeros((*shape, servers + 1)), np.zeros((*shape, servers))
        self._costs = {field.name: np.zeros(shape) for field in fields(Costs)}
        self._upload_s, self._ready_s = np.zeros(shape), np.zeros(shape)
        self._proposer = np.zeros(shape[:2], np.intp)
        self._verifiers, self._busy_s = np.zeros((*shape[:2], servers), bool), np.zeros((*shape[:2], servers))
        self.stakes = np.tile([float(server.stake) for server in scenario.servers], (len(seeds), 1))
        """[episodes, servers], now."""
        self.rewards = np.zeros((len(seeds), scenario.devices.count))
        """[episodes, devices], for the last step."""

    def observe(self) -> Observation:
        now, episodes = np.s_[:, min(self.slot, self.scenario.slots - 1)], len(self.stakes)
        return Observation(
            slot=np.full(episodes, self.slot),
            positions_m=self._positions_m[now].copy(),
            **{name: column[now].copy() for name, column in self._drawn.items()},
            backlog_s=np.zeros_like(self._shares[now]),
            server_hz=np.tile(self._model.hz[1:], (episodes, 1)),
            new_tasks=self._has_task[now].astype(np.int64),
        )

    def advance(self, decision: Decision) -> None:
        """Play one slot without calling a user's reward function, which `task_rewards` and `finish` do anyway."""
        model, now = self._model, np.s_[:, self.slot]
        self._shares[now], self._powers_w[now] = decision.shares, decision.powers_w
        shares = self._shares[now] * self._has_task[now][..., None]
        bits, cycles, deadline_s = (self._drawn[name][now] for name in ("bits", "cycles", "deadline_s"))
        parts = model.split(shares, self._powers_w[now], self._positions_m[now], bits, cycles)
        self._proposer[now] = proposer = self._choose_proposer()
        self._verifiers[now] = verifiers = verifiers_for(self.scenario, self.stakes, proposer)
        wired_bps = self._link_bps[np.arange(len(proposer)), self.slot, proposer]
        slowdowns = model.slowdowns(parts)
        costs, cycles = model.closed_form(shares, parts, slowdowns, deadline_s, verifiers[:, None], wired_bps[:, None])
        server_cycles = cycles.sum(axis=1)
        self.stakes += server_cycles * model.tokens_per_cycle()
        self._busy_s[now] = np.minimum(server_cycles / model.hz[1:], model.cores * self.scenario.slot)
        for name, column in self._costs.items():
            column[now] = getattr(costs, name)
        ready_s = model.part_seconds(parts, slowdowns)
        self._ready_s[now] = ready_s.max(axis=-1)
        self._upload_s[now] = np.take_along_axis(parts.upload_s, ready_s.argmax(axis=-1, keepdims=True), -1)[..., 0]
        self.slot += 1

    def step(self, decision: Decision) -> NDArray[np.float64]:
        """Play one slot, and pay the sum of its tasks' rewards divided by the number of devices."""
        self.advance(decision)
        self.rewards = self._rewards_since(self.slot - 1)[:, 0]
        return np.asarray(self.rewards.mean(axis=-1))

    def task_rewards(self) -> NDArray[np.float64]:
        """[episodes, slots played, devices]: what each task earned, and 0 where there was none."""
        return self._rewards_since(0)

    def feedback(self, drained: bool) -> list[Feedback]:
        """Every task settles in its own slot."""
        slot, feedback = self.slot - 1, []
        for episode, has_task in enumerate(self._has_task[:, slot]):
            device = np.flatnonzero(has_task)
            rows = (np.full_like(device, episode), np.full_like(device, slot), device)
            tasks = self._task_columns(rows) | self._stage_columns(rows) | {"slot": rows[1]}
            feedback.append(Feedback.of(self.scenario, slot, tasks, self.rewards[episode]))
        return feedback

    def finish(self) -> list[Episode]:
        return [self._episode(episode) for episode in range(len(self.stakes))]

    def _choose_proposer(self) -> NDArray[np.intp]:
        edges = np.array(self.scenario.edges)
        if self.scenario.ledger.consensus != "pos":
            return np.full(len(self.stakes), edges[self.slot % len(edges)])
        running = self.stakes[:, edges].cumsum(axis=-1)
        return np.asarray(edges[(running > self._luck[:, self.slot, None] * running[:, -1:]).argmax(axis=-1)])

    def _rewards_since(self, first_slot: int) -> NDArray[np.float64]:
        has_task = self._has_task[:, first_slot : self.slot]
        episode, slot, device = np.nonzero(has_task)
        rewards = np.zeros(has_task.shape)
        rewards[has_task] = self._task_columns((episode, first_slot + slot, device))["reward"]
        return rewards

    def _episode(self, episode: int) -> Episode:
        played = np.s_[episode, : self.slot]
        slot, device = np.nonzero(self._has_task[played])
        rows = (np.full_like(slot, episode), slot, device)
        tasks = self._task_columns(rows)
        recorded = np.isfinite(tasks["latency_s"]) & (self.scenario.ledger.consensus != "none")
        tasks |= {**self._stage_columns(rows), "block": np.where(recorded, recorded.cumsum(), -1)}
        slots = {
            "slot": np.arange(self.slot),
            "reward": np.bincount(slot, tasks["reward"], self.slot) / self.scenario.devices.count,
            "queue_tasks": np.zeros(self._busy_s[played].shape, np.int64),
            "busy_s": self._busy_s[played],
            "shares": self._shares[played],
            "powers_w": self._powers_w[played],
        }
        return Episode(tasks, slots, self._block_columns(tuple(index[recorded] for index in rows)))

    def _task_columns(self, rows: Rows) -> Columns:
        """All but the stages. `server` is where the largest offloaded part went, or -1."""
        scenario, (_, slot, device), shares = self.scenario, rows, self._shares[rows]
        drawn, costs = ({name: each[rows] for name, each in table.items()} for table in (self._drawn, self._costs))
        outcome = np.where(costs["latency_s"] <= drawn["deadline_s"], ON_TIME, LATE)
        columns = {
            "task_id": self._task_id[rows],
            "cell": device % scenario.cells.count,
            "server": np.where(shares[:, 1:].any(axis=-1), shares[:, 1:].argmax(axis=-1), -1),
            **drawn,
            "created_s": slot * scenario.slot,
            "outcome": np.where(np.isnan(costs["latency_s"]), FAILED, outcome),
            "device": device,
            "parts": np.count_nonzero(shares, axis=-1),
            **costs,
        }
        return columns | {"reward": user_rewards(scenario, columns)} if scenario.reward.function else columns

    def _stage_columns(self, rows: Rows) -> Columns:
        latency_s, upload_s, ready_s = self._costs["latency_s"][rows], self._upload_s[rows], self._ready_s[rows]
        stages = {
            "upload_s": upload_s,
            "queue_s": np.zeros_like(upload_s),
            "execute_s": ready_s - upload_s,
            "finality_s": latency_s - ready_s,
        }
        return {
            "dispatch_s": np.zeros_like(latency_s),
            **{name: np.where(np.isnan(latency_s), np.nan, stage_s) for name, stage_s in stages.items()},
            "cpu_s": np.full(len(latency_s), np.nan),
        }

    def _block_columns(self, rows: Rows) -> Columns:
        """One block for each of these tasks."""
        slots, start_s = rows[:2], rows[1] * self.scenario.slot
        proposer, shares = self._proposer[slots], self._shares[rows]
        return {
            "height": np.arange(1, len(proposer) + 1),
            "proposer": proposer,
            "proposed_s": start_s + self._ready_s[rows],
            "committed_s": start_s + self._costs["latency_s"][rows],
            "records": np.count_nonzero(shares, axis=-1),
            "interval_s": np.zeros(len(proposer)),
            "block_bits": self._model.block_bits(self._drawn["bits"][rows] * shares[:, 1:].sum(axis=-1)),
            "validators": self._verifiers[slots] | np.eye(len(self.scenario.servers), dtype=bool)[proposer],
            "view": np.zeros_like(proposer),
        }
