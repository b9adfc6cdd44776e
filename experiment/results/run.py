"""A finished run, and the files of its folder."""

import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from edgeledger.experiment.results.tables import block_table, decision_table, task_table
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario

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


def tables_of(episode: Episode, scenario: Scenario) -> dict[str, pl.DataFrame]:
    return {
        "tasks": task_table(episode, scenario),
        "decisions": decision_table(episode, scenario),
        "blocks": block_table(episode, scenario),
    }


def versions() -> dict[str, str]:
    packages = ("edgeledger", "numpy", "numba", "torch", "grpcio")
    return {"python": platform.python_version(), **{package: version(package) for package in packages}}
