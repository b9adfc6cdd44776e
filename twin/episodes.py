"""A batch of episodes in the twin, one for each seed: their memory, stepping them, and their results as columns."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.ledger.reputation import MILLION, beta_mean
from edgeledger.model.admission import cell_limits
from edgeledger.model.adversaries import salt_of
from edgeledger.model.device_model import DeviceModel
from edgeledger.model.episode import Columns, TrustRecord
from edgeledger.model.genesis import reputation_terms
from edgeledger.model.graphs import graph_tables, step_rows
from edgeledger.model.reward import horizon_s
from edgeledger.model.routes import ROUTE
from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.model.traffic import agreement_traffic
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import STAGES, World, draw_world
from edgeledger.twin import records, slots
from edgeledger.twin.adversaries import (
    faults_of_each,
    forged_column,
    trust_record,
    with_faults,
    with_room_for_errands,
)
from edgeledger.twin.backend import backend_of
from edgeledger.twin.own_rule import OwnRule, heights_within
from edgeledger.twin.records import LATER
from edgeledger.twin.setup import BY_OWN_RULE, BY_REPUTATION, Setup, setup_of, usual_share
from edgeledger.twin.state import Sizes, TwinState, empty_state

_DRAWN_NUMBERS = {
    "created_s": records.CREATED_S,
    "bits": records.BITS,
    "cycles": records.CYCLES,
    "deadline_s": records.DEADLINE_S,
}
_RESULT_NUMBERS = {
    **{f"{stage}_s": records.DISPATCH_S + place for place, stage in enumerate(STAGES)},
    "latency_s": records.LATENCY_S,
    "energy_j": records.ENERGY_J,
}
_RESULT_INDICES = {"server": records.SERVER, "outcome": records.OUTCOME, "block": records.BLOCK}


def draw_worlds(scenario: Scenario, seeds: Sequence[int]) -> list[World]:
    """A search gives the same seeds to all its candidates, so each is drawn once."""
    drawn = {seed: draw_world(scenario, seed) for seed in set(seeds)}
    return [drawn[seed] for seed in seeds]


def fill_tasks(numbers: NDArray[Any], indices: NDArray[Any], world: World, span: slice) -> None:
    """Write a span of a world's tasks into one episode's zeroed `numbers` and `indices`."""
    count = len(world.slot[span])
    for name, row in _DRAWN_NUMBERS.items():
        numbers[row, :count] = getattr(world, name)[span]
    indices[records.SLOT, :count], indices[records.SLOT, count:] = world.slot[span], LATER
    indices[records.SOURCE, :count] = world.source[span]
    # Zeros are not written, so that their pages take no memory.
    if world.result_bits.any():
        numbers[records.RESULT_BITS, :count] = world.result_bits[span]
    if world.task_class.any():
        indices[records.CLASS, :count] = world.task_class[span]


class Episodes:
    """`state` and `views` are on the backend's device. With `record` off, as for training, no results are kept."""

    _sizes: Sizes

    def __init__(self, scenario: Scenario, device: object = "cpu", record: bool = True) -> None:
        self.scenario, self.backend, self._record = scenario, backend_of(device), record
        self.setup = self._first_setup = setup_of(scenario, self.backend, faults=True)

    def reset(self, seeds: Sequence[int]) -> None:
        scenario, rows = self.scenario, len(seeds)
        setup = self.setup = self._first_setup
        worlds = draw_worlds(scenario, seeds)
        self.slot, self.rows, self._has_own_shares = 0, rows, False
        self._faults = faults_of_each(scenario, seeds, worlds)
        log_slots, split_sources = scenario.slots if self._record else 1, max(scenario.sources * setup.splits, 1)
        views = slots.Views(
            table=np.zeros((rows, 1 if setup.splits else _most_listed(scenario, worlds)), records.LISTED_RECORD),
            backlog_s=np.zeros((rows, split_sources, setup.servers + 1)),
            routes=np.zeros(
                (rows, *((setup.servers + scenario.sources, setup.servers) if setup.routed else (1, 1))), ROUTE
            ),
            ready_s=np.zeros(rows),
            server_log=np.zeros((rows, log_slots, setup.servers), slots.SERVER_LOG),
            chain_log=np.zeros((rows, log_slots), slots.CHAIN_LOG),
        )
        no_decisions = slots.Decisions(
            server=np.zeros((rows, 1), np.int64),
            task_server=np.full((rows, 1), records.AS_SOURCE),
            validators=np.zeros((rows, setup.servers), bool),
            interval=np.zeros(rows, np.int64),
            block_size=np.zeros(rows, np.int64),
            splits=np.zeros((rows, 1, 1)),
        )
        self.state = TwinState._make(map(self.backend.place, self._first_state(worlds, seeds)))
        self.views = slots.Views._make(map(self.backend.place, views))
        self.no_decisions = slots.Decisions._make(map(self.backend.place, no_decisions))
        """To fill in the fields that a problem does not have."""
        self._own_rule = OwnRule(scenario, seeds, self.backend) if setup.seating == BY_OWN_RULE else None
        self._step(self.no_decisions, slots.BEGIN)

    def play(self, decisions: slots.Decisions, audit: Any) -> None:
        """Play one slot. Kernels do not check indices, so the decisions must have been checked, with their `audit`."""
        if self.slot >= self.scenario.slots:
            raise RuntimeError(f"the episode has ended after its {self.scenario.slots} slots")
        if audit.shape[1] or self._has_own_shares:
            self._ask_for_shares(audit)
        self._step(decisions, slots.PLAY)
        self.slot += 1

    def drain(self) -> None:
        """Let the open tasks settle. It may be called again, and then does nothing more."""
        if self.slot < self.scenario.slots:
            self._end_early()
        self._step(self.no_decisions, slots.DRAIN)

    def copy_rows(self, sources: Any) -> None:
        """Make episode i a copy of episode `sources[i]`, future and all."""
        for placed in (*self.state, *self.views):
            raw = self.backend.raw(placed).reshape(len(sources), -1)
            raw[...] = raw[sources]
        if self.setup.has_faults:
            self._faults = [self._faults[source] for source in sources.tolist()]
        if self._own_rule:
            self._own_rule.copy_rows(sources)

    def fetched(self) -> tuple[TwinState, slots.Views]:
        """On the host."""
        return TwinState._make(map(self.backend.fetch, self.state)), slots.Views._make(
            map(self.backend.fetch, self.views)
        )

    def task_columns(self, numbers: NDArray[Any], indices: NDArray[Any]) -> Columns:
        """From [rows, tasks] slices of the state. The columns are views of them."""
        scenario, source = self.scenario, indices[records.SOURCE]
        columns = {
            "cell": source % scenario.cells.count if scenario.sources > scenario.cells.count else source,
            **{name: numbers[row] for name, row in (_DRAWN_NUMBERS | _RESULT_NUMBERS).items()},
            **{name: indices[row] for name, row in _RESULT_INDICES.items()},
            "cpu_s": np.broadcast_to(np.nan, source.shape),
        }
        if scenario.workload.classes:
            columns["class"] = indices[records.CLASS]
        if self.setup.splits:
            own = {"tokens": records.TOKENS, "privacy": records.PRIVACY, "reward": records.REWARD}
            return (
                columns | {"device": source, "parts": indices[records.PARTS]} | {n: numbers[r] for n, r in own.items()}
            )
        if self.setup.has_local:
            columns["local"] = (indices[records.SERVER] < 0) & (indices[records.PARTS] > 0)
        return columns | {"price": numbers[records.PRICE]}

    def played_tasks(self, state: TwinState, row: int) -> Columns:
        """Of one drained episode. Tasks of slots that were not played are left out."""
        count = np.searchsorted(self.slots_of(state, row), np.int32(self.slot))
        columns = self.task_columns(state.numbers[row, :, :count], state.indices[row, :, :count])
        if self.setup.trust.has_adversaries:
            columns["forged"] = forged_column(state, row, int(count))
        return {"task_id": np.arange(count), **columns}

    def played_trust(self, state: TwinState, views: slots.Views, row: int, tasks: Columns) -> TrustRecord:
        reputation = views.server_log["reputation"][row, : self.slot].copy()
        return trust_record(state, row, self._faults[row], tasks, reputation)

    def played_steps(self, state: TwinState, row: int, tasks: Columns) -> Columns:
        """Those of one episode's `played_tasks`."""
        if not self.setup.has_graphs:
            return {}
        task, step = step_rows(self.scenario, tasks["class"])
        log = state.step_log[row, : len(step)]
        return {
            **{name: tasks[name][task] for name in ("task_id", "class", "cell")},
            **{name: log[name] for name in log.dtype.names},
            "step": step,
            "local": (log["server"] < 0) & (log["attempts"] > 0),
        }

    def slots_of(self, state: TwinState, row: int) -> NDArray[np.int32]:
        """The slot in which each of an episode's tasks leaves its source."""
        column: NDArray[np.int32] = state.indices[row, records.SLOT]
        return column

    def block_columns(self, state: TwinState, row: int) -> Columns:
        height, ledger = state.chain["height"][row], self.scenario.ledger
        blocks, seats = state.blocks[row, :height], state.block_validators[row, :height].sum(axis=1)
        return {
            "height": np.arange(1, height + 1),
            **{name: blocks[name].copy() for name in ("proposer", "proposed_s", "committed_s", "records")},
            "view": blocks["view_number"].copy(),
            "validators": state.block_validators[row, :height].copy(),
            "interval_s": np.take(ledger.intervals, blocks["interval"]),
            "block_bits": np.take(ledger.block_sizes, blocks["block_size"]),
            **agreement_traffic(self.setup.chain, seats, blocks["bits"], blocks["voters"], blocks["view_number"]),
        }

    def link_columns(self, state: TwinState, row: int) -> Columns:
        names = ("messages", "bits", "busy_s", "waited_s") if self.setup.routed else ()
        return {name: state.hops[row][name].copy() for name in names}

    def _step(self, decisions: slots.Decisions, mode: int) -> None:
        if self._own_rule:
            asked = self.backend.fetch(decisions.validators) if mode == slots.PLAY and not self.setup.splits else None
            span_s = self.scenario.drain if mode == slots.DRAIN else self.scenario.slot
            self._own_rule.arrange(self.state, asked, heights_within(self.scenario, span_s))
        self.backend.launch(slots.step, self.rows, self.state, self.setup, self.views, decisions, mode)

    def _ask_for_shares(self, audit: Any) -> None:
        """A scenario with no checks of its own gets the memory for them only when a decision first asks for some."""
        backend, self._has_own_shares = self.backend, bool(audit.shape[1])
        if not self.setup.watching:
            if backend.xp is np and not audit.any():  # On a card, looking would mean waiting for it.
                return
            self.setup = Setup(*self.setup)._replace(watching=True)
            self._sizes = self._sizes._replace(errands=_most_errands(self.setup, self._sizes))
            self.state = with_room_for_errands(self.state, empty_state(self.setup, self.rows, self._sizes), backend)
        shares = backend.view(self.state.servers, "asked_share")
        shares[...] = (
            backend.xp.asarray(audit, device=shares.device) if self._has_own_shares else usual_share(self.scenario)
        )

    def _end_early(self) -> None:
        """The coming slot's tasks are never sent, and no later one arises."""
        view = self.backend.view
        task_slots, progress = view(self.state.indices)[:, records.SLOT], self.state.progress
        task_slots[task_slots >= self.slot] = LATER
        view(progress, "first_new")[...] = records.NOBODY
        view(progress, "end_s")[...] = self.slot * self.scenario.slot + self.scenario.drain

    def _first_state(self, worlds: list[World], seeds: Sequence[int]) -> TwinState:
        scenario, setup, tracks_m = self.scenario, self.setup, worlds[0].tracks_m
        tasks = max(len(world.slot) for world in worlds)
        open_tasks, graphs = int(min(tasks, (cell_limits(scenario)["most"] + 2).sum())), graph_tables(scenario).classes
        of_class = _most_of_each_class(worlds, len(graphs)) if setup.has_graphs else np.zeros(len(graphs), int)
        steps, open_of_class = int(of_class @ graphs["steps"]), np.minimum(of_class, open_tasks)
        parts = steps + tasks * (setup.servers + 1 if setup.splits else 1)
        sizes = Sizes(
            tasks=tasks,
            open_tasks=open_tasks,
            open_steps=int(open_of_class @ graphs["steps"]),
            open_edges=int(open_of_class @ graphs["edges"]),
            logged_steps=steps * self._record,
            link_slots=len(worlds[0].link_bps),
            track_slots=0 if tracks_m is None else len(tracks_m),
            blocks=_most_blocks(scenario, parts * (1 + MAX_ATTEMPTS * setup.trust.has_adversaries))
            if self._record
            else 1,
            heights_ahead=heights_within(scenario, max(scenario.slot, scenario.drain)) * (setup.seating == BY_OWN_RULE),
            slots=scenario.slots,
            results=self._record or scenario.reward.function is not None,
        )
        if setup.watching:
            sizes = sizes._replace(errands=_most_errands(setup, sizes), history=parts * setup.trust.has_adversaries)
        self._sizes = sizes
        state = with_faults(empty_state(setup, len(worlds), sizes), scenario, self._faults)
        state.servers["audit_share"] = state.servers["asked_share"] = usual_share(scenario)
        state.servers["charged_s"] = state.servers["equivocated_s"] = records.NEVER
        state.progress["reports_evidence"] = setup.seating == BY_REPUTATION
        for row, world in enumerate(worlds):
            fill_tasks(state.numbers[row], state.indices[row], world, slice(None))
            state.link_bps[row] = world.link_bps
            if world.tracks_m is not None:
                state.tracks_m[row] = world.tracks_m.swapaxes(0, 1)
        if setup.splits:
            state.splits[:, 1] = np.concatenate(
                DeviceModel.of(scenario).first_decision(state.tracks_m[:, :, 0]), axis=-1
            )
        for name in ("validators", "next_validators", "pending_validators", "asked"):
            state.servers[name][:, scenario.edges[: scenario.seats]] = True
        state.servers["stake"] = [server.stake for server in scenario.servers]
        state.servers["reputation"] = beta_mean(reputation_terms(scenario), 0, 0, 0) / MILLION
        state.progress["salt"] = [salt_of(seed) for seed in seeds]
        state.progress["end_s"] = scenario.slots * scenario.slot + scenario.drain
        return state


def _most_errands(setup: Setup, sizes: Sizes) -> int:
    """As many as there can be open parts. Beyond that a result goes unchecked, and redone work waits for a slot."""
    return max(sizes.open_tasks * (setup.servers if setup.splits else 1) + sizes.open_steps, 8)


def _most_of_each_class(worlds: Sequence[World], classes: int) -> NDArray[np.int64]:
    return np.asarray(np.max([np.bincount(world.task_class, minlength=classes) for world in worlds], axis=0))


def _most_listed(scenario: Scenario, worlds: Sequence[World]) -> int:
    """The most rows that can be in the task table at once."""
    longest_s = max(horizon_s(scenario), *(world.deadline_s.max(initial=0.0) for world in worlds))
    window = min(math.ceil(longest_s / scenario.slot) + 1, scenario.slots)
    firsts = np.array([np.searchsorted(world.slot, np.arange(scenario.slots + 1, dtype=np.int32)) for world in worlds])
    if scenario.workload.has_graphs:
        rows = graph_tables(scenario).classes["steps"].clip(min=1)
        firsts = np.array(
            [np.append(0, rows[world.task_class].cumsum())[at] for world, at in zip(worlds, firsts, strict=True)]
        )
    return max(int((firsts[:, window:] - firsts[:, :-window]).max()), 1)


def _most_blocks(scenario: Scenario, parts: int) -> int:
    """Every block holds a record, a change, a report or a charge, and they are at least the shortest interval apart."""
    most = parts + scenario.slots * (1 + scenario.cells.count) + 2 * len(scenario.servers)
    if shortest_s := min(scenario.ledger.intervals):
        most = min(most, math.ceil((scenario.slots * scenario.slot + scenario.drain) / shortest_s))
    return most + 1
