"""The `paper` engine: paper A's closed form, in which each slot stands alone and each task has its own block."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.devices.episodes import PROPOSERS, Episodes, Rows
from edgeledger.model.device_model import Costs, Parts, log_poisson
from edgeledger.model.episode import Columns
from edgeledger.scenario.schema.scenario import Scenario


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


class Paper(Episodes):
    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        super().__init__(scenario, seeds)
        shape = self.drawn["bits"].shape
        self._luck = np.stack([np.random.default_rng((seed, PROPOSERS)).random(scenario.slots) for seed in seeds])
        self._proposer = np.zeros(shape[:2], dtype=np.intp)
        self._verifiers = np.zeros(self.queue_tasks.shape, dtype=bool)
        self._settled = {field.name: np.zeros(shape) for field in fields(Costs)}
        self._upload_s, self._ready_s = np.zeros(shape), np.zeros(shape)

    def _state(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.zeros_like(self.shares[:, 0]), np.tile(self.model.hz[1:], (len(self.shares), 1))

    def _choose_proposer(self) -> NDArray[np.intp]:
        edges = np.array(self.scenario.edges)
        if self.scenario.ledger.consensus != "pos":
            return np.full(len(self.stakes), edges[self.slot % len(edges)])
        running = self.stakes[:, edges].cumsum(axis=-1)
        return np.asarray(edges[(running > self._luck[:, self.slot, None] * running[:, -1:]).argmax(axis=-1)])

    def _play(self, parts: Parts) -> None:
        model, now = self.model, np.s_[:, self.slot]
        self._proposer[now] = proposer = self._choose_proposer()
        self._verifiers[now] = verifiers = verifiers_for(self.scenario, self.stakes, proposer)
        wired_bps = self.link_bps[np.arange(len(proposer)), self.slot, proposer]
        slowdowns = model.slowdowns(parts)
        costs, paid_cycles = model.closed_form(
            self.shares[now], parts, slowdowns, self.drawn["deadline_s"][now], verifiers[:, None], wired_bps[:, None]
        )
        self.stakes += paid_cycles.sum(axis=1) * model.tokens_per_cycle()
        for name, column in self._settled.items():
            column[now] = getattr(costs, name)
        ready_s = model.part_seconds(parts, slowdowns)
        self._ready_s[now] = ready_s.max(axis=-1)
        self._upload_s[now] = np.take_along_axis(parts.upload_s, ready_s.argmax(axis=-1, keepdims=True), -1)[..., 0]

    def _drain(self) -> None:
        """Every task settles when it is decided."""

    def _newly_settled(self) -> Rows:
        episode, device = np.indices(self.rewards.shape).reshape(2, -1)
        return episode, np.full_like(episode, self.slot - 1), device

    def _costs(self, rows: Rows) -> Costs:
        return Costs(**{name: column[rows] for name, column in self._settled.items()})

    def _recorded(self, episode: int) -> NDArray[np.bool_]:
        final = np.isfinite(self._settled["latency_s"][episode, : self.slot])
        return np.asarray(final & (self.scenario.ledger.consensus != "none"))

    def _stages(self, episode: int) -> Columns:
        played, recorded = np.s_[episode, : self.slot], self._recorded(episode).ravel()
        latency_s, upload_s = self._settled["latency_s"][played].ravel(), self._upload_s[played].ravel()
        ready_s, nothing = self._ready_s[played].ravel(), 0 * latency_s
        return {
            "dispatch_s": np.zeros_like(latency_s),
            "upload_s": upload_s + nothing,
            "queue_s": nothing,
            "execute_s": ready_s - upload_s + nothing,
            "finality_s": latency_s - ready_s,
            "block": np.where(recorded, recorded.cumsum(), -1),
        }

    def _blocks(self, episode: int) -> Columns:
        slot, device = np.nonzero(self._recorded(episode))
        rows, proposer = (episode, slot, device), self._proposer[episode, slot]
        return {
            "height": np.arange(1, len(slot) + 1),
            "proposer": proposer,
            "proposed_s": slot * self.scenario.slot + self._ready_s[rows],
            "committed_s": slot * self.scenario.slot + self._settled["latency_s"][rows],
            "records": np.count_nonzero(self.shares[rows], axis=-1),
            "interval_s": np.zeros(len(slot)),
            "block_bits": self.model.block_bits(self.drawn["bits"][rows] * self.shares[rows][:, 1:].sum(axis=-1)),
            "validators": self._verifiers[episode, slot] | np.eye(len(self.scenario.servers), dtype=bool)[proposer],
            "view": np.zeros_like(slot),
        }
