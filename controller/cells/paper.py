"""The `paper` engine for cells: paper B's equations judge each slot when it is decided. Only queues carry over."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells import equations, results
from edgeledger.controller.cells.spaces import Decision, Observation, Stage, fixed_facts, summarize_new_tasks
from edgeledger.model.episode import Columns, Episode
from edgeledger.model.feedback import Feedback
from edgeledger.model.reward import task_rewards, user_columns, user_rewards
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.twin.cpu_backend import CpuBackend
from edgeledger.twin.episodes import draw_worlds

_DRAWN = ("cell", "task_class", "bits", "cycles", "created_s", "deadline_s")
_DECIDED = {"server": "i8", "validators": "?", "interval": "i8", "block_size": "i8", "task_server": "i8"}


class Evaluation(NamedTuple):
    """Records of the types in `equations`."""

    servers: NDArray[Any]
    tasks: NDArray[Any]
    slots: NDArray[Any]


class Equations:
    def __init__(self, scenario: Scenario) -> None:
        self._host, self._terms = CpuBackend(), equations.paper_terms(scenario)

    def evaluate(self, observation: Observation, candidates: Decision) -> Evaluation:
        """Judge [B,K] candidates. Servers and tasks are as the last candidate leaves them."""
        facts = equations.Facts._make(
            np.require(getattr(observation, name), None, ["C", "W"]) for name in equations.Facts._fields
        )
        found = Evaluation(
            np.zeros(facts.speed_hz.shape, equations.SERVER),
            np.zeros(facts.task_stage.shape, equations.TASK),
            np.zeros(candidates.interval.shape, equations.SLOT),
        )
        decisions = tuple(np.require(getattr(candidates, name), kind, ["C", "W"]) for name, kind in _DECIDED.items())
        self._host.launch(equations.evaluate, len(found.slots), self._terms, facts, decisions, *found)
        return found


class CellsPaper:
    """One episode for each seed, with the interface of `CellsTwin`. Decisions must be as `check` returns them."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int], record: bool = True) -> None:
        self.scenario, self._equations, self._record = scenario, Equations(scenario), record
        self.reset(seeds)

    def reset(self, seeds: Sequence[int]) -> None:
        """Start new episodes."""
        scenario, worlds = self.scenario, draw_worlds(self.scenario, seeds)
        batch, servers, slots = len(worlds), len(scenario.servers), np.arange(scenario.slots + 2)
        self._drawn = {name: np.concatenate([getattr(world, name) for world in worlds]) for name in _DRAWN}
        offsets = np.cumsum([0, *(len(world.slot) for world in worlds[:-1])])
        self._firsts = offsets[:, None] + [np.searchsorted(world.slot, slots) for world in worlds]
        self._link_bps = np.stack([world.link_bps for world in worlds])

        # Every queued task, as its place in a flat [batch, servers] table and the cycles until it is done.
        self._places, self._cycles_until_done = np.zeros(0, np.int64), np.zeros(0)
        self._queue_cycles = np.zeros((batch, servers))
        seated = np.tile(np.isin(range(servers), scenario.edges[: scenario.seats]), (batch, 1))
        self._in_force = {"validators": seated, "interval": np.zeros(batch, int), "block_size": np.zeros(batch, int)}
        self._slot_rows: list[Columns] = []
        self._task_rows: list[Columns] = []
        self._judged: list[NDArray[Any]] = []
        self._busy_s: list[NDArray[np.float64]] = []
        self.slot = 0
        self._look(seated.argmax(axis=1))

    def observe(self) -> Observation:
        return self._seen

    def step(self, decision: Decision) -> NDArray[np.float64]:
        scenario = self.scenario
        if self.slot >= scenario.slots:
            raise RuntimeError(f"the episode has ended after its {scenario.slots} slots")
        servers, tasks, slots = self._equations.evaluate(self._seen, decision[:, None])
        tasks, judged = tasks[self._listed], slots[:, 0]
        rows = np.nonzero(self._listed)[0]
        if self._record or scenario.reward.function:
            columns = self._task_columns(tasks)
        if scenario.reward.function:
            rewards = user_rewards(scenario, user_columns(columns))
            judged["reward"] = np.bincount(rows, rewards, len(judged)) / scenario.slot

        self._drain(servers, (rows * servers.shape[1] + tasks["server"])[tasks["admitted"]], tasks[tasks["admitted"]])
        self._in_force = {name: np.array(getattr(decision, name)) for name in self._in_force}
        self.slot += 1
        self._look(judged["primary"].copy())
        if self._record:
            self._slot_rows.append(results.slot_row(decision, vars(self._seen)))
            worked_cycles = servers["cycles"] - self._queue_cycles + servers["verified_cycles"]
            self._busy_s.append(np.minimum(worked_cycles / self._seen.speed_hz, scenario.slot))
            self._task_rows.append(columns)
            self._judged.append(judged)
        return np.array(judged["reward"])

    def feedback(self, drained: bool) -> list[Feedback]:
        """Every task settles in its own slot. The slot's reward is that of the paper's equations."""
        scenario, slot, judged, feedback = self.scenario, self.slot - 1, self._judged[-1], []
        bounds = np.cumsum([0, *(self._firsts[:, self.slot] - self._firsts[:, slot])])
        for row, interval_s in enumerate(np.take(scenario.ledger.intervals, self._in_force["interval"])):
            tasks = {name: column[bounds[row] : bounds[row + 1]] for name, column in self._task_rows[-1].items()}
            block = {"height": np.array([self.slot]), "interval_s": np.array([interval_s])}
            tasks |= {
                "task_id": tasks["task_id"] - self._firsts[row, 0],
                "slot": np.full(len(tasks["task_id"]), slot),
                "reward": task_rewards(scenario, tasks, block),
            }
            feedback.append(Feedback.of(scenario, slot, tasks, judged["reward"][row : row + 1]))
        return feedback

    def finish(self) -> list[Episode]:
        """Each slot counts as one block, which holds its admitted tasks."""
        order = np.argsort(np.concatenate([columns["task_id"] for columns in self._task_rows]))
        tasks = {name: np.concatenate([part[name] for part in self._task_rows])[order] for name in self._task_rows[0]}
        bounds = np.cumsum([0, *(self._firsts[:, self.slot] - self._firsts[:, 0])])
        slot_columns, judged = results.slot_columns(self.scenario, self._slot_rows), np.stack(self._judged, axis=1)
        busy_s, episodes = np.stack(self._busy_s, axis=1), []
        for row, slots in enumerate(slot_columns):
            own = {name: column[bounds[row] : bounds[row + 1]] for name, column in tasks.items()}
            own["task_id"] = np.arange(len(own["task_id"]))
            blocks = self._block_columns(slots, judged[row])
            figures = {name: judged[row][name].copy() for name in ("reward", "throughput_per_s")}
            episodes.append(Episode(own, slots | figures | {"busy_s": busy_s[row]}, blocks))
        return episodes

    def _drain(self, servers: NDArray[Any], places: NDArray[np.int64], admitted: NDArray[Any]) -> None:
        """Every queue drains for one slot, at the speed that its server had in it."""
        served = servers["speed_hz"] * self.scenario.slot
        self._queue_cycles = (servers["cycles"] - served).clip(min=0.0)
        places = np.concatenate([self._places, places])
        left = np.concatenate([self._cycles_until_done, admitted["cycles_until_done"]]) - served.ravel()[places]
        self._places, self._cycles_until_done = places[left > 0], left[left > 0]

    def _look(self, primary: NDArray[np.int64]) -> None:
        """Make the observation of the coming slot. This model has no backlog but the servers' queues."""
        scenario, shape = self.scenario, self._queue_cycles.shape
        first, stop = self._firsts[:, self.slot], self._firsts[:, self.slot + 1]
        ids = first[:, None] + np.arange((stop - first).max())
        self._listed = listed = ids < stop[:, None]
        self._ids = ids[listed]
        drawn = {name: column.take(ids, mode="clip") * listed for name, column in self._drawn.items()}
        table = {
            "task_stage": listed * int(Stage.NEW),
            "task_step": listed * 0,
            "task_server": listed * -1,
            "task_id": listed * (ids - self._firsts[:, :1]),
            "task_class": drawn.pop("task_class"),
            "task_age_s": (self.slot * scenario.slot - drawn.pop("created_s")) * listed,
            **{f"task_{name}": column for name, column in drawn.items()},
        }
        head_cycles = self._queue_cycles.copy()
        np.minimum.at(head_cycles.ravel(), self._places, self._cycles_until_done)
        self._seen = Observation(
            slot=np.full(shape[0], self.slot),
            **table,
            **summarize_new_tasks(table, scenario.cells.count),
            channel_backlog_s=np.zeros((shape[0], scenario.cells.count)),
            local_backlog_s=np.zeros((shape[0], scenario.cells.count)),
            **fixed_facts(scenario, first),
            alive=np.ones(shape, bool),
            speed_hz=np.tile([server.speed for server in scenario.servers], (shape[0], 1)),
            queue_tasks=np.bincount(self._places, minlength=head_cycles.size).reshape(shape),
            queue_cycles=self._queue_cycles,
            head_cycles=head_cycles,
            link_bps=self._link_bps[:, min(self.slot, self._link_bps.shape[1] - 1)].copy(),
            link_backlog_s=np.zeros((*shape, shape[1])),
            height=np.full(shape[0], self.slot),
            proposer=primary,
            since_proposal_s=np.zeros(shape[0]),
            in_flight=np.full(shape[0], -1),
            mempool=np.zeros(shape[0], np.int64),
            **{when + name: value for name, value in self._in_force.items() for when in ("", "next_", "pending_")},
        )

    def _task_columns(self, tasks: NDArray[Any]) -> Columns:
        drawn, admitted = {name: column[self._ids] for name, column in self._drawn.items()}, tasks["admitted"]
        task_class = drawn.pop("task_class")
        stages = ("queue_s", "execute_s", "finality_s", "latency_s")
        spans = {name: np.where(admitted, tasks[name], np.nan) for name in stages}
        return {
            "task_id": self._ids,
            **drawn,
            **({"class": task_class} if self.scenario.workload.classes else {}),
            **{name: tasks[name] for name in ("server", "upload_s", "energy_j", "price")},
            "dispatch_s": self.slot * self.scenario.slot - drawn["created_s"],
            **spans,
            "cpu_s": np.full(len(tasks), np.nan),
            "outcome": results.outcomes(spans["latency_s"], drawn["deadline_s"], ~admitted),
            "block": np.where(admitted & (self.scenario.ledger.consensus != "none"), self.slot + 1, -1),
        }

    def _block_columns(self, slots: Columns, judged: NDArray[Any]) -> Columns:
        start_s = slots["slot"] * self.scenario.slot
        blocks = {
            "height": slots["slot"] + 1,
            "proposer": judged["primary"],
            "proposed_s": start_s + slots["interval_s"],
            "committed_s": start_s + judged["finality_s"],
            "records": judged["admitted"],
            "view": np.zeros(len(judged), np.int64),
            **{name: slots[name] for name in ("validators", "interval_s", "block_bits")},
        }
        count = 0 if self.scenario.ledger.consensus == "none" else len(judged)
        return {name: column[:count].copy() for name, column in blocks.items()}
