import re
from dataclasses import fields
from pathlib import Path

import pytest

from edgeledger.controller.cells import action_features
from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.devices import spaces as devices
from edgeledger.experiment import Feedback, compare, load_scenario
from edgeledger.model.feedback import FEEDBACK_COLUMNS

DOCS = Path(__file__).parents[2] / "docs"
PAGE = "".join((DOCS / name).read_text("utf-8") for name in ("your-policy.md", "python-api.md", "notebooks.md"))
ENVIRONMENTS = (DOCS / "environments.md").read_text("utf-8")


@pytest.mark.parametrize("kind", [cells.Observation, cells.Decision, devices.Observation, devices.Decision])
def test_every_field_that_a_policy_meets_is_documented(kind):
    assert [field.name for field in fields(kind) if f"`{field.name}`" not in PAGE] == []


def test_every_part_of_a_policys_feedback_is_documented():
    names = [*(field.name for field in fields(Feedback)), *FEEDBACK_COLUMNS["cells"], *FEEDBACK_COLUMNS["devices"]]
    assert [name for name in names if f"`{name}`" not in PAGE] == []


def test_the_documented_policies_play(tmp_path):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "your-policy.md").read_text("utf-8"), re.DOTALL)), names)
    policies = [each for each in names.values() if hasattr(each, "decide")]
    scenario, measures = load_scenario("factory", ["duration=2 s"]), [names["longest_wait_s"]]
    found = compare(scenario, policies=policies, measures=measures, seeds=1, out=tmp_path, report=False).episodes
    assert (found["own.longest_wait_s"].count(), found["own.Missed tasks"].count()) == (6, 1)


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
