"""The manual lists every key, and no other."""

import os
import re
from pathlib import Path

import pytest

from edgeledger.experiment import run
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.keys import all_keys
from edgeledger.scenario.world import draw_world
from tests.scenario.playing import play

DOCS = Path(__file__).parents[2] / "docs"
IN_A_DATA_FILE = re.compile(r"\.(trace|counts|sites|movement|rate)\.")
DESCRIBED_ONCE = re.compile(
    r"workload\.(classes\.\*\.)?(size|cycles|deadline|result_size)\.|workload\.classes\.\*\.burst\."
    r"|.*\.graph\.random\.cycles\.|.*\.(function|rule|code)\.(file|name)$"
    r"|faults\.\*\.(at|for)\.|faults\..*\.(choice|label)$"
)


def test_the_tables_hold_exactly_the_keys_of_the_schema():
    text = (DOCS / "scenarios.md").read_text()
    tables = text.partition("\n## Keys\n")[2]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", tables, re.MULTILINE))
    listed = {key.replace("[]", ".*") for key in re.findall(r"`(.*?)`", first_cells)}
    leaves = {key for key in all_keys() if not any(other.startswith(f"{key}.") for other in all_keys())}
    in_files = set(filter(IN_A_DATA_FILE.search, leaves))
    assert {key for key in leaves if not DESCRIBED_ONCE.match(key)} - in_files - listed == set()
    assert listed - set(all_keys()) == set()
    assert all(key.rpartition(".")[2] in text for key in leaves - in_files)


@pytest.mark.parametrize(("example", "servers"), [(0, 5), (1, 4), (2, 5)])
def test_the_examples_load(example, servers, tmp_path):
    text = re.findall(r"```yaml\n(.*?)```", (DOCS / "scenarios.md").read_text(), re.S)[example]
    (tmp_path / "mine.yaml").write_text(text)
    assert len(load_scenario(tmp_path / "mine.yaml").servers) == servers


def test_the_example_of_a_network_has_the_upload_that_its_page_works_out(tmp_path):
    text = re.findall(r"```yaml\n(.*?)```", (DOCS / "networks.md").read_text(), re.S)[0]
    (tmp_path / "mine.yaml").write_text(text)
    tasks = run(tmp_path / "mine.yaml", on="twin", policy=lambda observation: 1, save=False).tasks
    assert tasks["upload_s"].min() == pytest.approx(0.621)


def test_the_data_page_describes_every_key_of_a_data_file():
    words = set(re.findall(r"\w+", (DOCS / "data.md").read_text()))
    assert {key.rpartition(".")[2] for key in all_keys() if IN_A_DATA_FILE.search(key)} <= words


@pytest.mark.skipif("EDGELEDGER_DATA" not in os.environ, reason="EDGELEDGER_DATA does not name the public data files")
@pytest.mark.parametrize(
    ("example", "servers", "tasks"),
    # A vehicle makes a task only while it is in SUMO's file, which has 943 rows of one second each.
    [
        (0, 6, 9000),
        (1, 6, 199),
        (2, 6, 589 + 759 + 588),
        (3, 20, 100 * 60),
        (4, 9, 12 * 2 * 60),
        (5, 4, 943),
        (6, 4, 1044),
        (7, 5, 1044),
        (8, 5, 18),
    ],
)
def test_the_data_page_runs_the_public_files_unmodified(example, servers, tasks, tmp_path):
    text = re.findall(r"```yaml\n(.*?)```", (DOCS / "data.md").read_text(), re.S)[example]
    (tmp_path / "mine.yaml").write_text(
        text.replace("file: ", f"file: {Path(os.environ['EDGELEDGER_DATA']).resolve()}/")
    )
    scenario = load_scenario(tmp_path / "mine.yaml")
    assert (len(scenario.servers), scenario.expected_tasks) == (servers, pytest.approx(tasks))
    assert len(play(scenario, "twin").tasks["outcome"]) == len(draw_world(scenario, 0).slot)
