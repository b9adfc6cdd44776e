"""The compiled cache follows the sources that go into the kernels, and no others. Both builds of a kernel agree."""

import ast
import inspect
import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from edgeledger.controller.cells.rollouts import Rollouts
from edgeledger.controller.cells.rules import Random
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.experiment import load_scenario
from edgeledger.scenario.world import draw_world
from edgeledger.twin import compiling, episodes
from edgeledger.twin.compiling import compiled_files
from edgeledger.twin.setup import PlainSetup, Setup

TWIN = Path(compiling.__file__).resolve().parent


def borrowed_functions():
    """Those of other folders that the twin compiles, as in `compiled(terms.quorum)`."""
    for file in TWIN.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and re.fullmatch(r"(compiled|inlined)\(\w+\.\w+\)", ast.unparse(node)):
                module, name = ast.unparse(node.args[0]).split(".")
                yield getattr(getattr(import_module(f"edgeledger.twin.{file.stem}"), module), name)


def test_the_cache_watches_exactly_the_files_that_are_compiled():
    borrowed = {Path(inspect.getfile(function)).resolve() for function in borrowed_functions()}
    assert borrowed | set(TWIN.glob("*.py")) == set(compiled_files())


def test_editing_a_policy_or_the_schema_compiles_nothing():
    assert {file.parent.name for file in compiled_files()} == {"twin", "model", "ledger"}


def played_and_foreseen(scenario):
    """Each slot's forecast is made with one server taken for dead, so that rollouts change views and send again."""
    twin, policy = CellsTwin(scenario, [0, 1]), Random(scenario, [0, 1])
    rollouts, found = Rollouts(scenario, [draw_world(scenario, 2)], arrival_slots=1), []
    for slot in range(scenario.slots):
        seen = twin.observe()
        decision = policy.decide(seen)
        rollouts.restore(replace(seen, alive=seen.alive & (np.arange(len(scenario.servers)) != slot)))
        found += [*vars(rollouts.play(decision[:, None])).values(), twin.step(decision)]
    return found + [column for episode in twin.finish() for column in episode.tasks.values()]


@pytest.mark.full
@pytest.mark.parametrize("setting", ["ledger.consensus=pbft", "ledger.consensus=hotstuff", "cells.speed=2 GHz"])
def test_the_plain_build_gives_what_the_whole_one_does(setting, monkeypatch):
    scenario = load_scenario("factory", ["duration=6 s", setting])
    assert type(episodes.Episodes(scenario).setup) is PlainSetup
    plain = played_and_foreseen(scenario)
    monkeypatch.setattr(PlainSetup, "ABSENT", {"servers"})  # No scenario is without those.
    assert type(episodes.Episodes(scenario).setup) is Setup
    for expected, given in zip(played_and_foreseen(scenario), plain, strict=True):
        np.testing.assert_array_equal(given, expected)
