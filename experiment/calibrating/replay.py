"""Plays a live run's own decisions in the twin, so that the two differ only in the scenario's figures."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeledger.controller.cells.spaces import Decision, Observation, Stage
from edgeledger.experiment.calibrating.observed import ObservedRun
from edgeledger.experiment.results.tables import block_table, task_table
from edgeledger.experiment.running.simulate import simulate
from edgeledger.model.system import LOCAL
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import STAGES

Times = dict[str, float]
"""Mean seconds: of each stage, of `latency`, of `agreement` on a block, and of `delivery` to the cell."""


class RecordedPolicy:
    """Decides as the run did. Each task, or step, goes to the server that it ended on."""

    def __init__(self, run: ObservedRun) -> None:
        self._run = run
        placed = run.tasks.select("task_id", "server")
        if run.steps is not None:  # A task's steps are listed in their order.
            placed = pl.concat([placed.join(run.steps, on="task_id", how="anti"), run.steps.select(placed.columns)])
        placed = placed.drop_nulls("task_id").sort("task_id", maintain_order=True)
        self._task_ids, self._servers = placed["task_id"].to_numpy(), placed["server"].fill_null(-1).to_numpy()

    def decide(self, observation: Observation) -> Decision:
        scenario, row = self._run.scenario, self._run.decisions.row(int(observation.slot[0]), named=True)
        ledger, new = scenario.ledger, observation.task_stage[0] == Stage.NEW
        server = self._as_decided(np.array([row[f"server_{cell}"] or 0 for cell in scenario.cell_nodes]))
        named = (row["validators"] or "").split()
        seated = sorted(scenario.edges, key=lambda edge: scenario.servers[edge].node not in named)[: scenario.seats]
        task_server = None
        if scenario.cells.server_choice == "per_task" and new.any():
            rows = np.searchsorted(self._task_ids, observation.task_id[0, new]) + observation.task_step[0, new]
            ended_on = self._servers.take(rows, mode="clip")
            task_server = np.where(ended_on < 0, server[observation.task_cell[0, new]], self._as_decided(ended_on))[
                None
            ]
        return Decision(
            server[None],
            np.isin(np.arange(len(scenario.servers)), seated)[None],
            np.abs(np.subtract(ledger.intervals, row["interval_s"] or 0.0)).argmin(axis=0, keepdims=True),
            np.abs(np.subtract(ledger.block_sizes, row["block_bits"] or 0.0)).argmin(axis=0, keepdims=True),
            task_server,
        )

    def _as_decided(self, places: NDArray[Any]) -> NDArray[Any]:
        scenario = self._run.scenario
        return np.where(places < len(scenario.servers), places, LOCAL if scenario.cells.speed else 0)


def replayed_times(run: ObservedRun, scenario: Scenario) -> Times:
    slots = len(run.decisions)
    unpaid = scenario.replace(reward=scenario.reward.replace(function=None))  # Times need none of the user's rewards.
    [episode] = simulate(unpaid, "twin", RecordedPolicy(run), [run.summary.seed], lambda played: played >= slots)
    return mean_times(task_table(episode, scenario), block_table(episode, scenario), scenario)


def mean_times(tasks: pl.DataFrame, blocks: pl.DataFrame, scenario: Scenario) -> Times:
    """Of the final tasks after the warm-up, and of their blocks. A time that none of them has is NaN."""
    final = tasks.filter(pl.col("latency_s").is_not_null(), pl.col("created_s") >= scenario.warmup)
    final = final.join(blocks.select("proposed_s", "committed_s", block="height"), on="block", how="left")
    delivery = pl.col("created_s") + pl.col("latency_s") - pl.col("committed_s")
    means = final.select(
        **{name: pl.col(f"{name}_s") for name in (*STAGES, "latency")},
        agreement=pl.col("committed_s") - pl.col("proposed_s"),
        delivery=pl.col("finality_s") if scenario.ledger.consensus == "none" else delivery,
    ).mean()
    return means.fill_null(np.nan).row(0, named=True)
