"""The manual lists every key, and no other."""

import re
from pathlib import Path

from edgeledger.scenario.keys import all_keys
from edgeledger.scenario.load import load_scenario

DOCS = Path(__file__).parents[2] / "docs"
DESCRIBED_ONCE = re.compile(r"workload\.(size|cycles|deadline)\.|.*\.(function|rule)\.(file|name)$")


def test_the_tables_hold_exactly_the_keys_of_the_schema():
    text = (DOCS / "scenarios.md").read_text()
    tables = text.partition("\n## Keys\n")[2]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", tables, re.MULTILINE))
    listed = {key.replace("[]", ".*") for key in re.findall(r"`(.*?)`", first_cells)}
    leaves = {key for key in all_keys() if not any(other.startswith(f"{key}.") for other in all_keys())}
    assert {key for key in leaves if not DESCRIBED_ONCE.match(key)} - listed == set()
    assert listed - set(all_keys()) == set()
    assert all(key.rpartition(".")[2] in text for key in leaves)


def test_the_example_loads(tmp_path):
    (tmp_path / "mine.yaml").write_text(re.search(r"```yaml\n(.*?)```", (DOCS / "scenarios.md").read_text(), re.S)[1])
    assert len(load_scenario(tmp_path / "mine.yaml").servers) == 5
