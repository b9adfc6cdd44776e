"""Reads a live run's folder into the tables that a calibration is fitted to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from edgeledger.experiment.finished.files import read_summary
from edgeledger.experiment.results.transits import TRANSIT_COLUMNS, TRANSITS_FILE
from edgeledger.ledger.run_files import STEPS_FILE, SUMMARY_FILE, TASKS_FILE
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import STAGES

_TEXT, _NUMBER, _WHOLE = pl.String, pl.Float64, pl.Int64
_TASKS = {"task_id": _WHOLE, "cell": _TEXT, "server": _TEXT, "outcome": _TEXT, "block": _WHOLE} | dict.fromkeys(
    ("bits", "cycles", "created_s", "latency_s", *(f"{stage}_s" for stage in STAGES)), _NUMBER
)
_STEPS = {"task_id": _WHOLE, "cell": _TEXT, "server": _TEXT, "class": _TEXT} | dict.fromkeys(
    ("cycles", "ready_s", "started_s", "finished_s"), _NUMBER
)
_BLOCKS = {"height": _WHOLE, "proposed_s": _NUMBER, "committed_s": _NUMBER, "records": _WHOLE}
_DECISIONS = {"validators": _TEXT, "interval_s": _NUMBER, "block_bits": _NUMBER}


class _Fault(BaseModel):
    kind: str
    nodes: list[str]
    at_s: float
    for_s: float


class _Summary(BaseModel):
    """The entries that a calibration uses."""

    format: int
    engine: str
    policy: str
    seed: int
    faithful: bool
    advice: str
    interrupted: bool
    faults: list[_Fault] = []
    decision_wall_s: float | None = None


@dataclass(frozen=True)
class ObservedRun:
    """In the tables, `cell`, `server`, `from` and `to` are places in `scenario.nodes`, and `class` is an index.

    A task that its own cell executed has that cell as its `server`.
    """

    scenario: Scenario
    summary: _Summary
    tasks: pl.DataFrame
    """With the moments `dispatched_s`, `ready_s`, `started_s` and `finished_s`, as far as each task got."""
    steps: pl.DataFrame | None
    blocks: pl.DataFrame
    decisions: pl.DataFrame
    transits: pl.DataFrame | None
    """None for a run on a `network`, or one of version 0.1.0."""

    def struck(self, kinds: Collection[str], start_s: str, end_s: str, nodes: Sequence[str]) -> pl.Expr:
        """Whether a fault of these kinds was on a row's nodes between its two times. The arguments name columns."""
        hit, index = pl.lit(False), self.scenario.target_index
        for fault in self.summary.faults:
            if fault.kind in kinds:
                on_nodes = [pl.col(node).is_in([index.get(name, -1) for name in fault.nodes]) for node in nodes]
                on_row = (pl.all_horizontal if fault.kind == "slow_link" else pl.any_horizontal)(on_nodes)
                hit |= on_row & (pl.col(end_s) >= fault.at_s) & (pl.col(start_s) <= fault.at_s + fault.for_s)
        return hit


def read_run(folder: Path) -> ObservedRun:
    """Raises `BadInput` for anything but the whole folder of a live run of the cells problem."""
    summary = _read_summary(folder)
    if summary.engine in ("twin", "paper"):
        raise BadInput(
            f"{folder}: this run was on {summary.engine}, which plays the stated figures and measures nothing; "
            "run the scenario with --on local, docker, swarm or kubernetes, and calibrate that"
        )
    scenario = load_scenario(folder / "scenario.yaml")
    if scenario.problem == "devices":
        raise BadInput(
            f"{folder}: only the cells problem can be calibrated; in devices, radios and devices' CPUs exist only as a "
            "model. To measure the servers, run them with `extends: factory`"
        )
    nodes = _places(list(scenario.node_index))
    classes = _places([each.name for each in scenario.workload.classes])
    named = {"cell": nodes, "server": nodes} | ({"class": classes} if classes else {})
    tasks = _read_table(folder / TASKS_FILE, _TASKS | dict.fromkeys(named, _TEXT), named)
    if tasks["latency_s"].is_null().all():
        raise BadInput(f"{folder}: no task of this run became final, so there is nothing to fit; run it for longer")
    chosen = {f"server_{cell}": nodes for cell in scenario.cell_nodes}
    decisions = _read_table(folder / "decisions.csv", _DECISIONS | dict.fromkeys(chosen, _TEXT), chosen)
    if decisions.is_empty():
        raise BadInput(f"{folder}: decisions.csv has no slot")
    ids = _places(scenario.nodes)
    return ObservedRun(
        scenario,
        summary,
        _with_moments(tasks if classes else tasks.with_columns(pl.lit(0, _WHOLE).alias("class"))),
        _read_table(folder / STEPS_FILE, _STEPS, named) if scenario.workload.has_graphs else None,
        _read_table(folder / "blocks.csv", _BLOCKS | {"message_bytes": _NUMBER} if summary.format > 1 else _BLOCKS),
        decisions,
        _read_table(file, TRANSIT_COLUMNS, {"from": ids, "to": ids}).drop_nulls()
        if (file := folder / TRANSITS_FILE).exists()
        else None,
    )


def _read_summary(folder: Path) -> _Summary:
    file = folder / SUMMARY_FILE
    try:
        summary = _Summary.model_validate(read_summary(folder, "a live run"))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its content"
        raise BadInput(f"{file}: this is not the summary of one run ({where}: {first['msg']})") from None
    if summary.seed < 0:
        raise BadInput(f"{file}: a run's seed is never negative")
    return summary


def _places(names: Sequence[str]) -> dict[str, int]:
    """A name that a spreadsheet would run as a formula is written with an apostrophe before it."""
    return {f"'{name}": place for place, name in enumerate(names)} | {name: place for place, name in enumerate(names)}


def _read_table(file: Path, columns: Mapping[str, Any], named: Mapping[str, dict[str, int]] = {}) -> pl.DataFrame:
    """`named` gives the columns whose names become places."""
    if not file.is_file():
        raise BadInput(f"{file}: this file of the run is missing")
    try:
        table = pl.read_csv(file.read_bytes(), columns=list(columns), infer_schema=False).cast(dict(columns))  # type: ignore[arg-type]
    except pl.exceptions.PolarsError as error:
        raise BadInput(f"{file}: this is not the table that a run writes ({str(error).splitlines()[0]})") from None
    for name, kind in columns.items():
        if kind == _NUMBER and not table[name].is_finite().all():
            raise BadInput(f"{file}: {name} holds a value that is not a finite number")
    for name, places in named.items():
        if unknown := set(table[name].drop_nulls().unique()) - places.keys():
            raise BadInput(f"{file}: {name} names {min(unknown)!r}, which the run's scenario.yaml does not have")
    return table.with_columns(
        pl.col(name).replace_strict(places, default=None, return_dtype=_WHOLE) for name, places in named.items()
    )


def _with_moments(tasks: pl.DataFrame) -> pl.DataFrame:
    moment, moments = pl.col("created_s"), {}
    for name, stage in zip(("dispatched_s", "ready_s", "started_s", "finished_s"), STAGES, strict=False):
        moments[name] = moment = moment + pl.col(f"{stage}_s")
    # Rounded, so that tasks that shared an order have equal moments.
    return tasks.with_columns(**{name: moment.round(9) for name, moment in moments.items()})
