"""A run's tables from its folder, and from those as much of its episode as the figures need."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeledger.controller.learning.files import read_policy
from edgeledger.experiment.finished.files import read_csv, reading
from edgeledger.experiment.results.run import CURVE_FILE, POLICY_FILE, TWIN_FOLDER
from edgeledger.experiment.results.statistics import Curve
from edgeledger.experiment.results.tables import step_table
from edgeledger.model.episode import LOGGED, Columns, Episode, TrustRecord
from edgeledger.model.faults import draw_faults
from edgeledger.model.network import network_of
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import OUTCOMES

_OPTIONAL = ("steps", "links", "reputation")
_TEXT = ("cell", "server", "outcome", "class", "failure", "step", "proposer", "from", "to", "kind")
_MEMBERS = ("validators", "applied_validators")


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    scenario: Scenario
    summary: dict[str, Any]

    def table(self, name: str) -> pl.DataFrame | None:
        file = self.folder / f"{name}.csv"
        if name in _OPTIONAL and not file.exists():
            return step_table(Episode({}, {}, {}), self.scenario) if name == "steps" else None
        return read_csv(file, lambda column: column in (*_TEXT, *_MEMBERS) or column.startswith("server_"))

    @cached_property
    def episode(self) -> Episode:
        with reading(self.folder):
            return replace(self._played(), trust=self._trust())

    @cached_property
    def twin(self) -> Episode | None:
        """Release 0.1.0 did not store it."""
        if not (folder := self.folder / TWIN_FOLDER).is_dir():
            return None
        with reading(folder):
            return replace(self, folder=folder)._played()

    @cached_property
    def curve(self) -> Curve | None:
        """Release 0.1.0 has it only in a policy that the run itself trained."""
        if (file := self.folder / CURVE_FILE).exists():
            with reading(file):
                return {name: list(values) for name, values in json.loads(file.read_bytes()).items()}
        return read_policy(file).curve if (file := self.folder / POLICY_FILE).exists() else None

    def _played(self) -> Episode:
        return Episode(
            self._columns("tasks"), self._slots(), self._columns("blocks"), links=self._links(), steps=self._steps()
        )

    def _columns(self, name: str) -> Columns:
        """With indices in place of names."""
        table, scenario = self.table(name), self.scenario
        assert table is not None
        servers = [server.name for server in scenario.servers]
        names: dict[str, Sequence[str]] = {
            "cell": scenario.cell_nodes,
            "outcome": OUTCOMES,
            "class": [each.name for each in scenario.workload.classes],
            "proposer": servers,
        }
        columns: Columns = {}
        for column in table:
            if column.name in names:
                columns[column.name] = _places(column, names[column.name])
            elif column.name in _MEMBERS:
                seated = column.fill_null("").str.split(" ").list
                columns[column.name] = np.column_stack([seated.contains(each.node) for each in scenario.servers])
            elif column.name.partition("_")[0] == "server":
                places = _places(column, [*servers, *scenario.cell_nodes])
                columns[column.name] = np.where(places < len(servers), places, -1)
                if column.name == "server" and (
                    name == "steps" or (scenario.problem == "cells" and scenario.cells.speed)
                ):
                    columns["local"] = places >= len(servers)
            else:
                columns[column.name] = (column.fill_null(-1) if column.name == "block" else column).to_numpy().copy()
        return columns

    def _slots(self) -> Columns:
        columns, scenario = self._columns("decisions"), self.scenario
        servers = [server.node for server in scenario.servers]

        def gathered(prefix: str, labels: Sequence[str]) -> NDArray[Any]:
            return np.column_stack([columns.pop(f"{prefix}_{label}") for label in labels])

        whole = {"queue_tasks": gathered("queue", servers)}
        if scenario.problem == "cells":
            return _with_lists({"server": gathered("server", scenario.cell_nodes)} | whole | columns)
        devices = scenario.devices.count
        choices = {"shares": gathered("share", ["device", *servers]), "powers_w": gathered("power_w", servers)}
        slots = {name: column[::devices] for name, column in (whole | columns).items()}
        return _with_lists(slots) | {name: each.reshape(-1, devices, each.shape[1]) for name, each in choices.items()}

    def _steps(self) -> Columns:
        if not (self.folder / "steps.csv").exists():
            return {}
        steps = self._columns("steps")
        names, steps["step"] = pl.Series(steps["step"], dtype=pl.String), np.zeros(len(steps["step"]), np.int64)
        for place, graph in enumerate(self.scenario.workload.graphs):
            if graph:
                steps["step"][steps["class"] == place] = _places(names.filter(steps["class"] == place), graph.names)
        return steps

    def _links(self) -> Columns:
        """The table leaves out the links that have no rate."""
        if (table := self.table("links")) is None:
            return {}
        listed = np.isfinite(network_of(self.scenario).links["rate_bps"])
        table = table.with_columns(waited_s=pl.col("mean_wait_s") * pl.col("messages"))
        use = {name: np.zeros(len(listed)) for name in ("messages", "bits", "busy_s", "waited_s")}
        for name, column in use.items():
            column[listed] = table[name]
        return use

    def _trust(self) -> TrustRecord | None:
        if (table := self.table("reputation")) is None:
            return None
        scenario, figures = self.scenario, self.summary["trust"]
        return TrustRecord(
            faults=draw_faults(scenario, self.summary["seed"]),
            reputation=table.select(f"reputation_{server.node}" for server in scenario.servers).to_numpy(),
            convictions=[
                (each["at_s"], scenario.node_index[each["server"]], each["offence"])
                for each in self.summary["convictions"]
            ],
            forgers={},
            superseded={},
            forged_redone=figures["forged_redone"],
            checks=figures["checks"],
            disputed=figures["disputed"],
            checking_cycles=figures["checking_share"],
            task_cycles=1 - figures["checking_share"],
        )


def _places(column: pl.Series, names: Sequence[str]) -> NDArray[np.int64]:
    """No name is -1."""
    return column.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy().copy()


def _with_lists(slots: Columns) -> Columns:
    """A logged list has a column for each entry, named `policy.NAME.0` and so on."""
    lists: dict[str, list[NDArray[Any]]] = {}
    for name in [name for name in slots if name.startswith(LOGGED) and name.count(".") == 2]:
        lists.setdefault(name.rpartition(".")[0], []).append(slots.pop(name))
    return slots | {name: np.column_stack(entries) for name, entries in lists.items()}
