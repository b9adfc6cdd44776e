"""Python values as scenarios, runs without a folder, and what a notebook shows."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from IPython.core.formatters import DisplayFormatter

from edgeledger.experiment import BadInput, compare, load_scenario, run
from tests.experiment.commands import SHORT

HOSTILE = "<script>$x$</script>"


def shown(value):
    """As a notebook gets it. IPython hides a formatter's error, and then gives no HTML."""
    return DisplayFormatter().format(value)[0]


@pytest.mark.parametrize("name", ["factory", "mobile", "continuum", "trust"])
def test_a_dict_is_read_as_the_file_with_its_content(name):
    file = Path(__file__).parents[2] / "scenario" / "builtin" / f"{name}.yaml"
    content = {"name": name, **yaml.safe_load(file.read_bytes())}
    assert load_scenario(content).model_dump_json() == load_scenario(name).model_dump_json()


def test_a_mapping_overrides_as_set_does():
    mapping = {
        "workload.rate": "5/s",
        "workload.burst": None,
        "cells": {"count": np.int64(3)},
        "ledger.intervals": ("0.4 s", "0.8 s"),
        "ledger.block_sizes": "[4 Mbit]",
        "reward.omega": np.float32(4.5),
        "servers.*.cores": "2",
    }
    texts = ["workload.rate=5/s", "workload.burst=null", "cells.count=3", "ledger.intervals=[0.4 s, 0.8 s]"]
    texts += ["ledger.block_sizes=[4 Mbit]", "reward.omega=4.5", "servers.*.cores=2"]
    assert load_scenario("factory", mapping) == load_scenario("factory", texts)


@pytest.mark.parametrize("name", ["run #1", "a: b", "it's", "größe 😀", "*", '"quoted"'])
def test_text_stays_text(name):
    assert load_scenario("factory", {"name": name}).name == name
    assert load_scenario({"extends": "factory", "name": name}).name == name


def test_a_dicts_paths_start_from_the_working_folder_and_its_mistakes_are_named(play):
    Path("my.py").write_text("def reward(tasks): return tasks['bits'] * 0")
    scenario = {"extends": "factory", "duration": "3 s", "reward": {"function": "my.py:reward"}}
    assert run(scenario, on="twin", policy="random", save=False).summary["reward_per_slot"] == 0
    with pytest.raises(BadInput, match=r"the dict: workload\.rat: .*rate"):
        load_scenario({"extends": "factory", "workload": {"rat": "5/s"}})
    with pytest.raises(BadInput, match="a function cannot be"):
        load_scenario("factory", {"reward.function": lambda tasks: 0})


def test_a_sweep_takes_arrays_and_seeds_take_a_range(play):
    sweep, overrides = {"cells.count": np.arange(2, 4)}, {"duration": "3 s"}
    episodes = compare(overrides=overrides, policies=["random"], sweep=sweep, seeds=range(5, 7), report=False).episodes
    assert episodes.select("cells.count", "seed").rows() == [("2", 5), ("2", 6), ("3", 5), ("3", 6)]


def test_a_run_that_is_not_saved_writes_nothing_and_has_the_same_results(play, edgeledger):
    unsaved = play(policy="random", save=False, report=True)
    ended = edgeledger("run", "--on", "twin", "--policy", "random", "--no-baselines", "--no-save", *SHORT)
    assert (ended.status, "Results are in" in ended.out, unsaved.folder, list(Path().iterdir())) == (0, False, None, [])
    assert unsaved.tasks.equals(play(policy="random").tasks)
    for wasted in ({"out": "a"}, {"export": True}):
        with pytest.raises(BadInput, match="--no-save"):
            play(policy="random", save=False, **wasted)


@pytest.mark.full
def test_a_live_run_need_not_be_saved(play):
    scenario = Path(__file__).parents[1] / "released" / "0.1.0" / "pbft-run" / "scenario.yaml"
    unsaved = run(scenario, overrides={"duration": "3 s"}, on="local", policy="round-robin", save=False)
    assert (unsaved.summary["ledger"]["agree"], list(Path().iterdir())) == (True, [])
    assert len(unsaved.tasks) == unsaved.summary["tasks"]["offered"] > 0


def test_results_are_shown_as_tables_in_which_names_stay_text(play):
    played = play(policy={HOSTILE: "random"}, save=False)
    comparison = compare(played.scenario, policies={HOSTILE: "random", "b": "round-robin"}, seeds=2, report=False)
    for result, title in ((played, "Results on seed 0"), (comparison, "Paired differences")):
        page = shown(result)["text/html"]
        assert all(part in page for part in ("<table>", title, "&lt;script&gt;$x$"))
        assert "<script" not in page
    assert "<svg" in shown(comparison.plot("on_time_share"))["text/html"]


@pytest.mark.full
def test_all_figures_are_shown(play):
    played = play(policy={HOSTILE: "random"}, save=False)
    comparison = compare(played.scenario, policies=["random"], sweep={"reward.omega": [4, 6]}, seeds=2, report=False)
    for figures in (played.figures, comparison.figures):
        page = shown(figures)["text/html"]
        assert page.count("<svg") == len(figures) > 5
        assert "<script" not in page
    assert "<svg" in shown(comparison.trade_off("latency_mean_s", "reward_per_slot"))["text/html"]
    assert not list(Path().rglob("*.pdf"))
