"""The measures and tables of an episode that is small enough to work out on paper."""

import numpy as np
import polars as pl
import pytest

from edgeledger.experiment.results import sample, tables
from edgeledger.experiment.results.formatting import findings
from edgeledger.experiment.results.measures import as_row, classes_in, measure
from edgeledger.experiment.results.writer import RunWriter
from edgeledger.model.episode import Episode
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import LATE, ON_TIME, REJECTED, STAGES

SCENARIO = """
duration: 3 s
warmup: 1 s
servers:
  - {name: rack, speed: 1 GHz, cores: 2, power: {idle: 10 W, busy: 30 W}}
  - {name: box, speed: 1 GHz, power: {idle: 1 W, busy: 1 W}}
cells: {count: 3, speed: 1 GHz}
workload: {cycles: 1 Gcycle, classes: [{name: "=a.b"}, {name: video}, {name: none}]}
ledger: {consensus: none, validators: 1}
"""


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "scenario.yaml").write_text(SCENARIO)
    return load_scenario(tmp_path / "scenario.yaml")


@pytest.fixture
def episode(monkeypatch):
    """A task in the warm-up, two on the rack, one on its cell's CPU and one rejected. A second on the rack is 10 J."""
    monkeypatch.setattr(sample, "_CHUNK_TASKS", 2)
    latency_s = np.array([1, 1, 3, 1, np.nan])
    tasks = {
        "task_id": range(5),
        "created_s": [0.0, 1, 1, 2, 2],
        "cell": np.array([0, 0, 0, 1, 0], np.int32),
        "class": [0, 0, 1, 1, 1],
        "server": [0, 0, 0, -1, -1],
        "local": [False, False, False, True, False],
        "outcome": [ON_TIME, ON_TIME, LATE, ON_TIME, REJECTED],
        "energy_j": [10.5, 10.5, 10.5, 3, 0],
        "price": [1.0, 1, 1, 0, 0],
        **{f"{stage}_s": 0 * latency_s for stage in STAGES},
        **dict.fromkeys(("latency_s", "execute_s"), latency_s),
        **dict.fromkeys(("bits", "cycles", "deadline_s"), np.full(5, 1e9)),
        "cpu_s": np.broadcast_to(np.nan, 5),
        "block": np.full(5, -1),
    }
    settings = {"validators": np.ones((3, 2), bool), "interval_s": np.ones(3), "block_bits": np.ones(3)}
    slots = {
        "slot": range(3),
        "reward": [9.0, 1, 2],
        "busy_s": [[1.0, 0], [2, 0], [0.5, 0.5]],
        "queue_tasks": np.zeros((3, 2), int),
        "server": [[0, 0, 1], [0, 1, 1], [0, -1, 1]],
        **settings,
        **{f"applied_{name}": column for name, column in settings.items()},
    }
    blocks = {name: np.zeros(0, int) for name in ("height", "proposer", "proposed_s", "committed_s", "records")}
    blocks |= {name: column[:0] for name, column in settings.items()}
    return Episode(*({name: np.asarray(column) for name, column in each.items()} for each in (tasks, slots, blocks)))


def test_energy_utilisation_and_fairness_leave_out_the_warmup(episode, scenario):
    figures = measure(episode, scenario)
    assert figures["servers"] == {
        "rack": pytest.approx({"utilisation": 2.5 / 4, "energy_j": 20 + 25}),
        "box": pytest.approx({"utilisation": 0.25, "energy_j": 2}),
    }
    radios_j, cells_j = 1, 3
    expected = {"energy_j": 6, "price": 0.5, "utilisation": 0.5, "total_energy_j": 47 + radios_j + cells_j}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert figures["fairness"] == pytest.approx((1 / 3 + 1) ** 2 / (2 * (1 / 9 + 1)))

    summary = figures | {"ledger": {"agree": None, "replicas": 0}, "notes": [], "unused_keys": [], "interrupted": False}
    assert [finding.text for finding in findings(summary | {"faithful": True, "decision_wall_s": 0.002})] == [
        "Mean of a task: energy 6.00 J, price 0.500. Total energy 51.0 J.",
        "Utilisation 50.0%, and at most 62.5% at rack. Fairness over cells 0.800. A decision took 2.00 ms.",
    ]


def test_each_class_has_its_own_figures_even_with_no_tasks(episode, scenario):
    row = as_row(figures := measure(episode, scenario))
    assert figures["classes"]["video"]["tasks"] == {"offered": 3, "on_time": 1, "late": 1, "rejected": 1, "failed": 0}
    assert classes_in(row) == ["=a.b", "video", "none"]
    assert [row[f"classes.{name}.latency_mean_s"] for name in classes_in(row)] == [1, 2, None]
    assert [row[f"classes.{name}.throughput_per_s"] for name in classes_in(row)] == pytest.approx([0.5, 2 / 3, 0])


def test_tables_name_classes_and_cells_own_cpus_and_are_the_same_in_parts(episode, scenario, tmp_path, monkeypatch):
    writer, names = RunWriter(tmp_path, scenario, lambda *_: {}), ("tasks", "decisions", "blocks")
    writer.replace_tables(episode)
    whole = [(tmp_path / f"{name}.csv").read_bytes() for name in names]
    monkeypatch.setattr(tables, "_PART_VALUES", 40)
    writer.replace_tables(episode)
    assert [(tmp_path / f"{name}.csv").read_bytes() for name in names] == whole

    tasks, decisions, blocks = map(pl.read_csv, whole)
    assert tasks["server"].to_list() == ["rack", "rack", "rack", "cell-2", None]
    assert tasks.columns[-3:] == ["class", "energy_j", "price"]
    assert tasks["class"].to_list() == ["'=a.b", "'=a.b", "video", "video", "video"]
    assert decisions["server_cell-2"].to_list() == ["rack", "box", "cell-2"]
    assert blocks.is_empty() and "height" in blocks.columns


def test_messages_and_bytes_are_means_over_the_blocks_after_the_warmup(episode, scenario, tmp_path):
    assert "messages_per_block" not in measure(episode, scenario)
    counted = {"proposed_s": [0.5, 1, 2], "messages": [99, 24, 36], "message_bytes": [9, 1000, 2000]}
    episode.blocks.update({name: np.array(column) for name, column in counted.items()})
    with_ledger = load_scenario(tmp_path / "scenario.yaml", ["ledger.consensus=pbft"])
    for chosen, expected in (with_ledger, (30, 1500)), (scenario, (0, 0)):
        row = as_row(measure(episode, chosen))
        assert (row["messages_per_block"], row["bytes_per_block"]) == expected
        assert "classes.video.messages_per_block" not in row
