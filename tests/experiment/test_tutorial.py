"""The tutorial, followed from top to bottom as its reader would, past the install."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from edgeledger.experiment import load_results

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8")
NOT_FAITHFUL = 3


def follow(page, edgeledger):
    """Save each Python block under the name last given, run each command, and look for the output that is shown."""
    for before, kind, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.DOTALL):
        if kind == "python":
            Path(re.findall(r"`(\w+\.py)`", before)[-1]).write_text(block)
        elif kind == "sh":
            program, *words = shlex.split(block.replace("\\\n", ""))
            if program == "python":
                runpy.run_path(*words)
            else:
                ended = edgeledger(*words)
                assert ended.status in ((0, NOT_FAITHFUL) if "local" in words else (0,)), ended.err
        else:
            printed = [line.split() for line in ended.out.splitlines()]
            assert [line for line in block.splitlines() if line.split() not in printed] == [], ended.out


@pytest.mark.full
def test_the_tutorial_leads_to_its_figure_and_its_findings(edgeledger):
    follow(PAGE[PAGE.index("## 2.") :], edgeledger)

    assert Path("on-time.pdf").read_bytes().startswith(b"%PDF")
    assert [path for path in re.findall(r"`(runs/\S+)`", PAGE) if not Path(path).exists()] == []
    sweep = load_results("runs/sweep")
    ranked = sweep.means.filter(policy="balanced", measure="on_time_share").sort("mean", descending=True)
    assert set(ranked["policy.weight"][:2]) == {"0.3", "1"}
    assert sweep.differences.filter(measure="on_time_share")["high"].max() < 0
    live = load_results("runs/live").summary
    assert live["tasks"]["offered"] == live["twin"]["tasks"]["offered"] > 0
