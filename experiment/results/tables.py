"""An episode as tables, with names in place of indices, and tables as CSV files."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from edgeledger.model.episode import LOGGED, Columns, Episode
from edgeledger.model.graphs import graph_tables
from edgeledger.model.system import LOCAL
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import OUTCOMES

_TASK_COLUMNS = (
    *("task_id", "cell", "server", "bits", "cycles", "created_s", "deadline_s"),
    *("dispatch_s", "upload_s", "queue_s", "execute_s", "finality_s", "latency_s", "cpu_s", "outcome", "block"),
    "forged",
)
_STEP_COLUMNS = (
    *("task_id", "class", "step", "cell", "server", "cycles"),
    *("ready_s", "started_s", "finished_s", "final_s", "block", "attempts"),
)
_BLOCK_COLUMNS = (
    "height",
    "proposer",
    "proposed_s",
    "committed_s",
    "records",
    "interval_s",
    "block_bits",
    "validators",
)
_PART_VALUES = 1 << 20
FORMULA_START = r"[=+\-@\t\r]"


def task_table(episode: Episode, scenario: Scenario) -> pl.DataFrame:
    # An episode in which nobody could cheat may lack `forged`.
    tasks: dict[str, Any] = {"forged": np.zeros(len(episode.tasks["outcome"]), bool), **episode.tasks}
    tasks["server"] = _executors(tasks["server"], tasks.pop("local", False), tasks["cell"], scenario)
    tasks["cell"], tasks["outcome"] = _named(tasks["cell"], scenario.cell_nodes), _named(tasks["outcome"], OUTCOMES)
    if "class" in tasks:
        tasks["class"] = _named(tasks["class"], [each.name for each in scenario.workload.classes])
    if scenario.workload.function or scenario.execution == "measured":
        tasks["failure"] = pl.Series(list(map(episode.failures.get, tasks["task_id"].tolist())), dtype=pl.String)
    return _ordered(tasks, _TASK_COLUMNS).with_columns(
        pl.col("bits", "cycles").round().cast(pl.Int64), pl.col("block").replace(-1, None)
    )


def step_table(episode: Episode, scenario: Scenario) -> pl.DataFrame:
    """Empty where no class has a graph."""
    if not episode.steps:
        return pl.DataFrame(schema=_STEP_COLUMNS)
    steps: dict[str, Any] = dict(episode.steps)
    graphs, workload = graph_tables(scenario), scenario.workload
    row = graphs.classes["first"][steps["class"]] + steps["step"]
    steps["step"] = _named(row, [name for graph in workload.graphs if graph for name in graph.names])
    steps["cycles"] = graphs.steps["cycles"][row].astype(np.int64)
    steps["server"] = _executors(steps["server"], steps.pop("local"), steps["cell"], scenario)
    steps["cell"] = _named(steps["cell"], scenario.cell_nodes)
    steps["class"] = _named(steps["class"], [each.name for each in workload.classes])
    return _ordered(steps, _STEP_COLUMNS).with_columns(pl.col("block").replace(-1, None))


def block_table(episode: Episode, scenario: Scenario) -> pl.DataFrame:
    blocks = episode.blocks
    named = {
        "proposer": _named(blocks["proposer"], _server_names(scenario)),
        "validators": _members(blocks["validators"], scenario),
    }
    return _ordered(blocks | named, _BLOCK_COLUMNS)


def decision_table(episode: Episode, scenario: Scenario) -> pl.DataFrame:
    """A row for each slot; for `devices`, for each device in each slot."""
    slots, servers = episode.slots, [server.node for server in scenario.servers]
    table = _frame({"slot": slots["slot"], "reward": slots["reward"]})
    if "shares" in slots:
        devices = pl.DataFrame({"device": np.arange(scenario.devices.count)})
        table = table.hstack(_frame(_spread("queue", servers, slots["queue_tasks"]) | _logged(slots)))
        choices = _spread("share", ["device", *servers], slots["shares"]) | _spread(
            "power_w", servers, slots["powers_w"]
        )
        return table.join(devices, how="cross", maintain_order="left_right").hstack(_frame(choices))
    local = (slots["server"] == LOCAL) & bool(scenario.cells.speed)
    columns: dict[str, Any] = {
        f"server_{name}": _executors(slots["server"][:, cell], local[:, cell], cell, scenario)
        for cell, name in enumerate(scenario.cell_nodes)
    }
    for prefix in ("", "applied_"):
        columns[f"{prefix}validators"] = _members(slots[f"{prefix}validators"], scenario)
        columns |= {prefix + name: slots[prefix + name] for name in ("interval_s", "block_bits")}
    return table.hstack(_frame(columns | _spread("queue", servers, slots["queue_tasks"]) | _logged(slots)))


def _logged(slots: Columns) -> Columns:
    """What a user's policy logged. The entries of a list are numbered from 0."""
    columns: Columns = {}
    for name, values in slots.items():
        if name.startswith(LOGGED):
            columns |= (
                {name: values} if values.ndim == 1 else {f"{name}.{at}": each for at, each in enumerate(values.T)}
            )
    return columns


TABLES = {"tasks": task_table, "decisions": decision_table, "blocks": block_table, "steps": step_table}


def table_names(episode: Episode) -> list[str]:
    """Those of `TABLES` that a run's folder has."""
    return [name for name in TABLES if name != "steps" or episode.steps]


def table_parts(name: str, episode: Episode, scenario: Scenario) -> Iterator[pl.DataFrame]:
    """One of `TABLES` in parts of bounded size, so that writing it takes little memory. There is at least one."""
    source = "slots" if name == "decisions" else name
    columns: Columns = getattr(episode, source)
    values_a_row = sum(math.prod(column.shape[1:]) for column in columns.values())
    step, rows = max(_PART_VALUES // values_a_row, 1), len(next(iter(columns.values())))
    for first in range(0, max(rows, 1), step):
        part: Any = {key: column[first : first + step] for key, column in columns.items()}
        yield TABLES[name](replace(episode, **{source: part}), scenario)


def write_csv(table: pl.DataFrame, file: Path | IO[bytes], header: bool = True) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table.with_columns(cs.string().str.replace(f"^({FORMULA_START})", "'$1")).write_csv(file, include_header=header)


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    """Whole numbers have the same type whichever engine made them."""
    return pl.DataFrame(columns, nan_to_null=True).cast({cs.integer(): pl.Int64})


def _ordered(columns: dict[str, Any], first: Sequence[str]) -> pl.DataFrame:
    """The same order on every engine."""
    return _frame(columns).select(*first, *sorted(set(columns) - set(first)))


def _server_names(scenario: Scenario) -> list[str]:
    return [server.name for server in scenario.servers]


def _executors(server: NDArray[Any], local: Any, cell: Any, scenario: Scenario) -> pl.Series:
    """The server's name, or the cell's where its own CPU did the work."""
    names = _server_names(scenario)
    return _named(np.where(local, len(names) + cell, server), [*names, *scenario.cell_nodes])


def _named(indices: NDArray[Any], names: Sequence[str]) -> pl.Series:
    """Index -1 has no name."""
    return pl.Series([*names, None], dtype=pl.String).gather(indices.astype(np.int64))


def _members(masks: NDArray[np.bool_], scenario: Scenario) -> pl.Series:
    """Node ids, which unlike names hold no spaces."""
    nodes = np.array([server.node for server in scenario.servers])
    return pl.Series([" ".join(nodes[mask]) for mask in masks], dtype=pl.String)


def _spread(prefix: str, labels: Sequence[str], values: NDArray[Any]) -> Columns:
    """A column for each entry of the last axis."""
    return {f"{prefix}_{label}": values[..., index].ravel() for index, label in enumerate(labels)}
