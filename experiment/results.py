"""A finished run, and the files of its folder."""

import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import polars as pl

from edgeledger.controller.problem import Episode
from edgeledger.experiment.folder import FORMAT, write_json
from edgeledger.experiment.tables import block_table, decision_table, task_table, write_csv
from edgeledger.scenario.schema import Scenario

POLICY_FILE = "policy.safetensors"


@dataclass(frozen=True, eq=False)
class Run:
    """`summary` and the three tables hold what the files of the same names in `folder` do."""

    folder: Path
    scenario: Scenario = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    tasks: pl.DataFrame = field(repr=False)
    decisions: pl.DataFrame = field(repr=False)
    blocks: pl.DataFrame = field(repr=False)

    @classmethod
    def write(cls, folder: Path, scenario: Scenario, episode: Episode, summary: dict[str, Any]) -> Self:
        """The summary comes last, so a folder that has one has its tables too."""
        tables = {
            "tasks": task_table(episode, scenario),
            "decisions": decision_table(episode, scenario),
            "blocks": block_table(episode, scenario),
        }
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        summary = {"format": FORMAT, **summary}
        write_json(summary, folder / "summary.json")
        return cls(folder, scenario, summary, **tables)


def versions() -> dict[str, str]:
    packages = ("edgeledger", "numpy", "numba", "torch", "grpcio")
    return {"python": platform.python_version(), **{package: version(package) for package in packages}}
