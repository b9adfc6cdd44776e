"""The baselines are the same whichever process simulates them."""

from contextlib import closing

import psutil
import pytest

from edgeledger.experiment import load_scenario
from edgeledger.experiment.running.baselines import Baselines, simulate_baselines

JOB = ("twin", 3, ["random", "local", "earliest-finish"])


@pytest.fixture
def aside(monkeypatch):
    monkeypatch.setattr("edgeledger.node.work.usable_cores", lambda: 2)
    scenario, said, before = load_scenario("factory", ["duration=4 s"]), [], set(psutil.Process().children())
    expected = simulate_baselines(scenario, *JOB)
    with closing(Baselines(scenario, *JOB, said.append)) as baselines:
        baselines.start_aside()
        (process,) = set(psutil.Process().children()) - before
        yield baselines, process, expected, said
    assert not process.is_running()


def test_a_second_process_gives_the_same_figures_and_notes(aside):
    baselines, _, expected, said = aside
    assert baselines.results() == expected
    assert list(expected.figures) == ["random", "earliest-finish"] and "local is left out" in expected.notes[0]
    assert len(said) == 1  # None was simulated here.


def test_if_that_process_is_killed_they_are_simulated_here(aside):
    baselines, process, expected, _ = aside
    process.kill()
    assert baselines.results() == expected


def test_a_run_that_ends_early_ends_that_process_and_simulates_no_more(aside):
    baselines, process, _, said = aside
    baselines.close()
    assert not process.is_running()
    assert baselines.results().figures == {} and len(said) == 1
