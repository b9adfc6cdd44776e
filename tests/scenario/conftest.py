import json

import pytest

from edgeledger.scenario.loading.load import load_scenario


@pytest.fixture(scope="module")
def load_with(tmp_path_factory):
    """Writes a data file, and loads a built-in scenario with overrides in which FILE stands for that file."""

    def load(content, *overrides, builtin="factory", name="mine.csv"):
        file = tmp_path_factory.mktemp("data") / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_scenario(builtin, [text.replace("FILE", json.dumps(str(file))) for text in overrides])

    return load
