"""The columns of an `Episode` that the paper engine and the twin fill in alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from array_api_compat import to_device
from numpy.typing import NDArray

from edgeledger.controller.cells.spaces import Array, Decision
from edgeledger.model.episode import Columns
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import FAILED, OUTCOMES

_SETTINGS = ("validators", "interval", "block_size")


def outcomes(latency_s: NDArray[Any], deadline_s: NDArray[Any], rejected: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Indices into `OUTCOMES`. A task that never became final has a latency of NaN."""
    cases = {"on_time": latency_s <= deadline_s, "late": latency_s > deadline_s, "rejected": rejected}
    return np.select(list(cases.values()), [OUTCOMES.index(name) for name in cases], FAILED)


def settings_columns(scenario: Scenario, validators: Array, interval: Array, block_size: Array) -> Columns:
    return {
        "validators": validators,
        "interval_s": np.take(scenario.ledger.intervals, interval),
        "block_bits": np.take(scenario.ledger.block_sizes, block_size),
    }


def slot_row(decision: Decision, after: Mapping[str, Array]) -> Columns:
    """A copy of what was asked in a slot, and of the queues and the settings in force at its end."""
    row = {
        **{name: getattr(decision, name) for name in ("server", *_SETTINGS)},
        **{f"applied_{name}": after[name] for name in _SETTINGS},
        "queue_tasks": after["queue_tasks"],
    }
    return {name: np.asarray(to_device(column, "cpu")).copy() for name, column in row.items()}


def slot_columns(scenario: Scenario, rows: Sequence[Columns]) -> list[Columns]:
    """Each episode's slot columns but the reward, from one `slot_row` for each slot."""
    stacked = {name: np.stack([row[name] for row in rows], axis=1) for name in rows[0]}
    applied = settings_columns(scenario, *(stacked[f"applied_{name}"] for name in _SETTINGS))
    columns = {
        **{name: stacked[name] for name in ("queue_tasks", "server")},
        **settings_columns(scenario, *(stacked[name] for name in _SETTINGS)),
        **{f"applied_{name}": column for name, column in applied.items()},
    }
    return [
        {"slot": np.arange(len(rows)), **{name: column[episode] for name, column in columns.items()}}
        for episode in range(len(stacked["server"]))
    ]
