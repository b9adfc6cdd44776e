"""A mistake in a task's placement, a discipline or a class ends the command with status 2 and its cause."""

import re
from pathlib import Path

import pytest

from tests.experiment.commands import SHORT

POLICY = """
class Policy:
    def decide(self, observation):
        new = int(observation.new_tasks.sum())
        return {answer}
"""
on_each_model = pytest.mark.parametrize("engine", ["twin", "paper"])
by_each_command = pytest.mark.parametrize("command", [["scenario", "check"], ["run", "--on=twin"]], ids=" ".join)


@pytest.fixture
def run_answering(edgeledger):
    def call(answer, engine, *words):
        Path("mine.py").write_text(POLICY.format(answer=answer))
        return edgeledger("run", f"--on={engine}", "--policy=mine.py:Policy", "--no-baselines", *SHORT, *words)

    return call


def refusal(ended):
    assert ended.status == 2, ended.err
    return ended.err


@on_each_model
@pytest.mark.parametrize("extra", [-1, 1])
def test_a_task_server_of_the_wrong_length(run_answering, engine, extra):
    said = refusal(run_answering(f'{{"task_server": [0] * (new + {extra})}}', engine))
    wanted, got = re.search(r"slot 0: task_server must have .* the (\d+) new rows .* shape \[(\d+)]", said).groups()
    assert int(got) == int(wanted) + extra


@on_each_model
@pytest.mark.parametrize(("field", "value"), [("server", "-1"), ("task_server", "[-1] * new")])
def test_server_minus_one_where_cells_have_no_cpu(run_answering, engine, field, value):
    said = refusal(run_answering(f'{{"{field}": {value}}}', engine))
    assert f"slot 0: {field} -1 is the cell's own CPU" in said and "give cells.speed" in said


def test_the_advice_makes_that_policy_run(run_answering):
    tasks = run_answering('{"task_server": [-1] * new}', "twin", "--set=cells.speed=40 GHz", "--json").summary["tasks"]
    assert tasks["on_time"] == tasks["offered"] > 0


def test_the_local_rule_where_cells_have_no_cpu(edgeledger):
    assert "give cells.speed" in refusal(edgeledger("run", "--on=twin", "--policy=local", *SHORT))


@by_each_command
def test_an_unknown_discipline(edgeledger, command):
    said = refusal(edgeledger(*command, "--set=servers.edge-2.discipline=shortest"))
    assert "servers.edge-2.discipline: 'shortest' is not a choice; choose from fifo, shared, edf, priority" in said


@by_each_command
def test_two_classes_of_one_name(edgeledger, command):
    Path("mine.yaml").write_text("extends: factory\nworkload:\n  classes:\n    - name: video\n    - name: video\n")
    said = refusal(edgeledger(*command, "mine.yaml"))
    assert "mine.yaml:5" in said and "another class is already called video" in said


@pytest.mark.parametrize(
    ("key", "value"), [("burst", "{rate: 20/s, start: 0.1, end: 0.2}"), ("result_size", "20 kbit")]
)
def test_a_class_cannot_turn_off_with_null_what_it_would_inherit(edgeledger, key, value):
    check = ["scenario", "check", f"--set=workload.classes=[{{name: quiet, {key}: null}}]"]
    said = refusal(edgeledger(*check, f"--set=workload.{key}={value}"))
    assert f"workload.classes.quiet.{key}: null would give this class the workload's {key}" in said
    assert edgeledger(*check, f"--set=workload.{key}=null").status == 0
