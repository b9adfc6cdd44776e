"""An episode as tables, with names in place of indices, and tables as CSV files."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from edgeledger.model.episode import Columns, Episode
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import OUTCOMES

_TASK_COLUMNS = (
    *("task_id", "cell", "server", "bits", "cycles", "created_s", "deadline_s"),
    *("dispatch_s", "upload_s", "queue_s", "execute_s", "finality_s", "latency_s", "cpu_s", "outcome", "block"),
    "forged",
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
_FORMULA_START = r"^([=+\-@\t\r])"


def task_table(episode: Episode, scenario: Scenario) -> pl.DataFrame:
    # Only live nodes can cheat.
    tasks = {"forged": np.zeros(len(episode.tasks["outcome"]), bool), **episode.tasks}
    return _ordered(tasks, _TASK_COLUMNS).with_columns(
        pl.col("bits", "cycles").round().cast(pl.Int64),
        pl.col("block").replace(-1, None),
        cell=_named(tasks["cell"], scenario.cell_nodes),
        server=_named(tasks["server"], _server_names(scenario)),
        outcome=_named(tasks["outcome"], OUTCOMES),
    )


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
    if scenario.problem == "devices":
        devices = pl.DataFrame({"device": np.arange(scenario.devices.count)})
        table = table.hstack(_frame(_spread("queue", servers, slots["queue_tasks"])))
        choices = _spread("share", ["device", *servers], slots["shares"]) | _spread(
            "power_w", servers, slots["powers_w"]
        )
        return table.join(devices, how="cross", maintain_order="left_right").hstack(_frame(choices))
    columns: dict[str, Any] = {
        name: _named(indices, _server_names(scenario))
        for name, indices in _spread("server", scenario.cell_nodes, slots["server"]).items()
    }
    for prefix in ("", "applied_"):
        columns[f"{prefix}validators"] = _members(slots[f"{prefix}validators"], scenario)
        columns |= {prefix + name: slots[prefix + name] for name in ("interval_s", "block_bits")}
    return table.hstack(_frame(columns | _spread("queue", servers, slots["queue_tasks"])))


def write_csv(table: pl.DataFrame, file: Path | IO[bytes]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table.with_columns(cs.string().str.replace(_FORMULA_START, "'$1")).write_csv(file)


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(columns, nan_to_null=True)


def _ordered(columns: dict[str, Any], first: Sequence[str]) -> pl.DataFrame:
    """The same order on every engine."""
    return _frame(columns).select(*first, *sorted(set(columns) - set(first)))


def _server_names(scenario: Scenario) -> list[str]:
    return [server.name for server in scenario.servers]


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
