"""The twin: a model of what the live nodes do with devices' tasks, with queues that carry over between slots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.devices.chain import BLOCK, ROUNDS_KEPT, STATE, VOTES, Chain, Terms
from edgeledger.controller.devices.episodes import PROPOSERS, Episodes, Rows
from edgeledger.controller.devices.events import PART, Network, simulate
from edgeledger.model import device_accounts
from edgeledger.model.device_model import Costs, Parts
from edgeledger.model.episode import Columns
from edgeledger.model.timeouts import slowest_link_bps, view_slack_s
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import delays_s

LUCK_ROWS = 1024


class Twin(Episodes):
    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        super().__init__(scenario, seeds)
        episodes, _, devices, width = self.shares.shape
        servers, delays = width - 1, delays_s(scenario)
        cells = servers + np.arange(devices) % scenario.cells.count

        self._parts = np.zeros(self.shares.shape, PART)
        self._parts["arrived_s"] = self._parts["done_s"] = self._parts["final_s"] = np.nan
        self._parts["server"], self._parts["cell"], self._parts["block"] = np.arange(-1, servers), cells[:, None], -1
        # A block holds at least one record. Pages that no block reaches are never touched, and cost no memory.
        most_blocks = self._parts[0].size + 1
        self._chain_blocks = np.zeros((episodes, most_blocks), BLOCK)
        self._verifiers = np.zeros((episodes, most_blocks, servers), dtype=bool)
        self._states = np.zeros((episodes, 1), STATE)
        self._lost_cycles = np.zeros(self.powers_w.shape)
        self._delays_s = delays
        self._free_s = np.zeros((episodes, devices, width))
        self._running = np.zeros((episodes, servers), dtype=np.int64)
        self._dispatch_s = delays[:, -1].max() + delays[-1, cells]
        self._unpaid = np.ones(self.shares.shape[:3], dtype=bool)
        self._first_unpaid_slot = 0

        fault_s, fault_hz = _speeds(scenario)
        self._hz = np.tile(fault_hz[0], (episodes, 1))
        lone_bps = self.model.lone_rates_bps(self.positions_m).reshape(episodes, -1, servers)
        terms, recorded = _terms(scenario), scenario.ledger.consensus != "none"
        self._simulations = []
        for episode, seed in enumerate(seeds):
            parts = self._parts[episode].reshape(-1)
            network = Network(
                parts=parts,
                lone_bps=lone_bps[episode],
                lost_cycles=self._lost_cycles[episode].reshape(-1, servers),
                free_s=self._free_s[episode],
                delays_s=delays,
                dispatch_s=self._dispatch_s,
                hz=self._hz[episode],
                cores=self.model.cores,
                running=self._running[episode],
                fault_s=fault_s,
                fault_hz=fault_hz,
                device_hz=float(self.model.hz[0]),
                full_power_w=float(self.model.device_w),
                slot_s=float(scenario.slot),
                recorded=recorded,
            )
            chain = Chain(
                terms=terms,
                state=self._states[episode],
                parts=parts,
                records=np.zeros(len(parts), dtype=np.int64),
                blocks=self._chain_blocks[episode],
                verifiers=self._verifiers[episode],
                votes=np.zeros((ROUNDS_KEPT, servers), VOTES),
                order=np.zeros(terms.seats, dtype=np.int64),
                applied=np.zeros(servers, dtype=np.int64),
                hz=self._hz[episode],
                edges=np.array(scenario.edges),
                stakes=self.stakes[episode],
                tokens_per_cycle=self.model.tokens_per_cycle(),
                luck=np.random.default_rng((seed, PROPOSERS)).exponential(size=(LUCK_ROWS, servers)),
                delays_s=delays,
                link_bps=self.link_bps[episode],
                link_free_s=np.zeros((servers, servers)),
            )
            self._simulations.append(simulate(network, chain))
        self._slots_run = 0

    @property
    def _now_s(self) -> float:
        return self._slots_run * self.scenario.slot

    def _run_slot(self) -> None:
        for simulation in self._simulations:
            next(simulation)
        self._slots_run += 1

    def _state(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.maximum(self._free_s - self._now_s, 0), self._hz.copy()

    def _play(self, parts: Parts) -> None:
        self.queue_tasks[:, self.slot] = self._running
        for name in ("used", "bits", "cycles", "upload_s"):
            self._parts[name][:, self.slot] = getattr(parts, name)
        self._parts["power_w"][:, self.slot, :, 1:] = self.powers_w[:, self.slot]
        self._run_slot()

    def _drain(self) -> None:
        while self._slots_run < self.slot + self.scenario.drain_slots:
            self._run_slot()

    def _latency_s(self, rows: Rows) -> NDArray[np.float64]:
        """NaN until the last part is final."""
        parts = self._parts[rows]
        final_s = np.where(parts["used"], parts["final_s"], -np.inf).max(axis=-1)
        return np.where((final_s >= 0) & (final_s <= self._now_s), final_s - rows[1] * self.scenario.slot, np.nan)

    def _newly_settled(self) -> Rows:
        """Those that are final or out of range, or past their deadline unless a user's reward needs their latency."""
        episode, slot, device = np.nonzero(self._unpaid[:, self._first_unpaid_slot : self.slot])
        rows = episode, (slot := slot + self._first_unpaid_slot), device
        if self.slot == self.scenario.slots:
            self._drain()
            return rows
        due = np.isfinite(self._latency_s(rows)) | ~self._parts["used"][rows].any(axis=-1)
        if not self.scenario.reward.function:
            due |= self.drawn["deadline_s"][rows] <= (self.slot - slot) * self.scenario.slot
        self._unpaid[rows] = ~due
        self._first_unpaid_slot = int(slot[~due].min(initial=self.slot))
        return episode[due], slot[due], device[due]

    def _costs(self, rows: Rows) -> Costs:
        parts = self._parts[rows]
        final = parts["final_s"] <= self._now_s
        recorded = final & (parts["block"] >= 0)
        episode, row = rows[0][recorded.nonzero()[0]], parts["block"][recorded]
        blocks = self._chain_blocks[episode, row]
        wired_bps = self.link_bps[episode, blocks["slot"], blocks["proposer"]]
        work = device_accounts.Work(
            shares=self.shares[rows],
            **{name: column[rows] for name, column in self.drawn.items()},
            latency_s=self._latency_s(rows),
            server=np.where(final, parts["server"], -1),
            block=np.where(recorded, recorded.cumsum().reshape(recorded.shape) - 1, -1),
        )
        chain = device_accounts.Chain(blocks["records"], self._verifiers[episode, row], wired_bps)
        return device_accounts.settle(self.model, work, self._spent(rows, parts), chain)

    def _spent(self, rows: Rows, parts: NDArray[Any]) -> device_accounts.Spent:
        """Up to now: an upload or an execution that is under way counts as far as it has got."""
        local, remote = parts[:, 0], parts[:, 1:]
        local_cycles = np.clip((self._now_s - local["arrived_s"]) * self.model.hz[0], 0, local["cycles"])
        start_s = remote["arrived_s"] - self._delays_s[remote["cell"], remote["server"]] - remote["upload_s"]
        on_air_s = np.clip(self._now_s - start_s, 0, remote["upload_s"])
        radio_j = np.nansum(remote["power_w"] * on_air_s, axis=-1) + remote["lost_radio_j"].sum(axis=-1)
        server_cycles = self._lost_cycles[rows]
        served = np.where(np.isnan(remote["done_s"]), remote["served_cycles"], remote["cycles"])
        np.add.at(server_cycles, (np.arange(len(parts))[:, None], remote["server"]), served)
        return device_accounts.Spent(radio_j, np.nan_to_num(local_cycles), server_cycles)

    def _servers(self, rows: Rows) -> NDArray[np.intp]:
        meant = super()._servers(rows)
        # Part 0 is the local one, whose server is -1.
        return np.asarray(self._parts["server"][(*rows, meant + 1)])

    def _stages(self, episode: int) -> Columns:
        """Those of the part that was the last to finish, or of one that never did."""
        parts = self._parts[episode, : self.slot].reshape(-1, self._parts.shape[-1])
        last = parts[np.arange(len(parts)), np.where(parts["used"], parts["done_s"], -np.inf).argmax(axis=-1)]
        final_s = np.where(parts["used"], parts["final_s"], -np.inf).max(axis=-1)
        arrived_s, done_s, final_s = (
            np.where((times_s >= 0) & (times_s <= self._now_s), times_s, np.nan)
            for times_s in (last["arrived_s"], last["done_s"], final_s)
        )
        dispatch_s = np.tile(self._dispatch_s, self.slot)
        created_s = np.repeat(np.arange(self.slot) * self.scenario.slot, len(self._dispatch_s))
        waited_s, local = arrived_s - created_s - dispatch_s, last["server"] < 0
        height = parts["block"].max(axis=-1) + 1
        return {
            "dispatch_s": dispatch_s,
            "upload_s": waited_s * ~local,
            "queue_s": waited_s * local,
            "execute_s": done_s - arrived_s,
            "finality_s": final_s - done_s,
            "block": np.where(np.isfinite(final_s) & (height > 0), height, -1),
        }

    def _blocks(self, episode: int) -> Columns:
        height = self._states["height"][episode, 0]
        blocks = self._chain_blocks[episode, :height]
        proposers = np.eye(len(self.scenario.servers), dtype=bool)[blocks["proposer"]]
        return {
            "height": np.arange(1, height + 1),
            **{name: blocks[name].copy() for name in ("proposer", "proposed_s", "committed_s", "records", "view")},
            "interval_s": np.full(height, self.scenario.ledger.intervals[0]),
            "block_bits": blocks["bits"].copy(),
            "validators": self._verifiers[episode, :height] | proposers,
        }


def _terms(scenario: Scenario) -> Terms:
    ledger, block_bits = scenario.ledger, scenario.ledger.block_sizes[0]
    return Terms(
        by_stake=ledger.consensus == "pos",
        seats=min(ledger.validators, len(scenario.edges)),
        quorum=-(-2 * ledger.validators // 3),
        interval_s=float(ledger.intervals[0]),
        capacity=ledger.capacity(block_bits),
        block_bits=float(block_bits),
        fixed_bits=float(block_bits if ledger.padding else ledger.header_size),
        record_bits=0.0 if ledger.padding or scenario.devices.record_ratio else float(ledger.record_size),
        record_ratio=0.0 if ledger.padding else float(scenario.devices.record_ratio),
        verify_cycles_per_bit=float(scenario.devices.verify_cycles_per_bit),
        timeout_s=view_slack_s(scenario) + block_bits / slowest_link_bps(scenario) + 4 * delays_s(scenario).max(),
    )


def _speeds(scenario: Scenario) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The times at which a server is killed, slowed or restored, and all servers' speeds from each on."""
    names = [server.name for server in scenario.servers]
    faults = [fault for fault in scenario.faults if (fault.kill or fault.slow) in names]
    spans_s = [(fault.at, fault.at + (fault.for_ or np.inf)) for fault in faults]
    times_s = np.unique([0.0, *np.ravel(spans_s)])
    hz = np.tile([float(server.speed) for server in scenario.servers], (len(times_s), 1))
    for fault, (start_s, end_s) in zip(faults, spans_s, strict=True):
        hz[(start_s <= times_s) & (times_s < end_s), names.index(fault.targets[0])] *= fault.factor or 0.0
    return times_s, hz
