"""Many live runs of one scenario, on several testbeds side by side."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from edgeledger.deploy import testbed
from edgeledger.experiment.live.result import LiveResult
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario

LIGHT_WORK = "work_scale=0.001"
"""Servers keep their emulated speed and leave the host's cores to the other testbeds."""


class Turn(NamedTuple):
    policy: str | Path
    """A rule's name or a file."""
    seed: int
    learn: bool = False


def play_live(source: str, overrides: Sequence[str], turns: Sequence[Turn], testbeds: int = 1) -> list[LiveResult]:
    shares = [turns[first::testbeds] for first in range(testbeds)]
    with ProcessPoolExecutor(testbeds, get_context("spawn")) as pool:
        played = list(pool.map(partial(_on_one_testbed, source, [*overrides, LIGHT_WORK]), shares))
    return [played[index % testbeds][index // testbeds] for index in range(len(turns))]


def _on_one_testbed(source: str, overrides: Sequence[str], turns: Sequence[Turn]) -> list[LiveResult]:
    scenario, results = load_scenario(source, overrides), []
    with testbed.start(scenario, "local") as nodes:
        for policy, seed, learn in turns:
            with tempfile.TemporaryDirectory() as folder:
                results.append(run_live(scenario, nodes, seed, policy, Path(folder), lambda _: None, learn=learn))
    return results
