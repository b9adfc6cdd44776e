"""A finished run, and the files of its folder."""

import platform
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from edgeledger.experiment.results.links import link_table
from edgeledger.experiment.results.reputation import reputation_table
from edgeledger.experiment.results.tables import block_table, decision_table, step_table, task_table
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario

POLICY_FILE = "policy.safetensors"


@dataclass(frozen=True, eq=False)
class Run:
    """`summary` and the tables hold what the files of the same names in `folder` do.

    A table is made on first use, since it can take more memory than the run did.
    """

    folder: Path
    scenario: Scenario = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    _episode: Episode = field(repr=False)

    @cached_property
    def tasks(self) -> pl.DataFrame:
        return task_table(self._episode, self.scenario)

    @cached_property
    def steps(self) -> pl.DataFrame:
        """Empty, and without a file, where no class has a graph."""
        return step_table(self._episode, self.scenario)

    @cached_property
    def decisions(self) -> pl.DataFrame:
        return decision_table(self._episode, self.scenario)

    @cached_property
    def blocks(self) -> pl.DataFrame:
        return block_table(self._episode, self.scenario)

    @cached_property
    def links(self) -> pl.DataFrame | None:
        """None without a network."""
        return link_table(self._episode, self.scenario) if self._episode.links else None

    @cached_property
    def reputation(self) -> pl.DataFrame | None:
        """None without adversaries or checks."""
        return reputation_table(self._episode, self.scenario)


def versions() -> dict[str, str]:
    packages = ("edgeledger", "numpy", "numba", "torch", "grpcio")
    return {"python": platform.python_version(), **{package: version(package) for package in packages}}
