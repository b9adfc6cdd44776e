import re
from dataclasses import fields
from pathlib import Path

import pytest

from edgeledger.controller.cells import action_features
from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.devices import spaces as devices

DOCS = Path(__file__).parents[2] / "docs"
PAGE, ENVIRONMENTS = ((DOCS / name).read_text("utf-8") for name in ("python-api.md", "environments.md"))


@pytest.mark.parametrize("kind", [cells.Observation, cells.Decision, devices.Observation, devices.Decision])
def test_every_field_that_a_policy_meets_is_documented(kind):
    assert [field.name for field in fields(kind) if f"`{field.name}`" not in PAGE] == []


@pytest.mark.parametrize("kind", ["SERVER", "VALIDATOR", "BLOCK", "TOTAL"])
def test_the_features_are_documented_in_their_order(kind):
    assert ", ".join(f"`{name}`" for name in getattr(action_features, f"{kind}_FEATURES")) in ENVIRONMENTS


@pytest.mark.full
def test_the_pages_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE + ENVIRONMENTS, re.DOTALL)), names)
    assert names["comparison"].episodes.height == 2 * 2 * 10
    names["env"].reset()
    assert names["Idlest"]().decide(names["env"].unwrapped.observation) == 0
