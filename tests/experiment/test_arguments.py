"""Whatever is given for an argument of a public call, the call returns or raises `BadInput`."""

import inspect
from contextlib import chdir, suppress
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgeledger.experiment as api
from edgeledger.experiment import BadInput
from edgeledger.experiment.envs.environments import CellsEnv, CellsVectorEnv

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
COMPARISON = RELEASED.with_name("0.1.0-comparison")
TINY = {"extends": "iiot", "duration": "2 s"}
RESULTS = (api.BadInput, api.Calibration, api.Comparison, api.Feedback, api.Run)
"""Users are given these, and do not call them."""
ODD = [
    None,
    -1,
    2**70,
    1.5,
    np.nan,
    "",
    "?",
    "\0",
    "\ud800",
    "x" * 300,
    b"x",
    [],
    [None],
    [[1]],
    {},
    {1: 2},
    {"a": {1}},
]
ODD += [{"?": []}, object(), int, len, np.array(1.5), np.zeros((2, 2)), Path("/dev/null/x"), range(10**30)]
ATOMS = st.sampled_from(ODD) | st.integers(-3, 0) | st.floats() | st.text("ab=[{: ", max_size=4)
VALUES = st.recursive(
    ATOMS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab.=", max_size=3), inner, max_size=2)
)


def started(env):
    env.reset()
    return env


@cache
def calls():
    """Each public call, with good arguments."""
    scenario, env = api.load_scenario(TINY), CellsEnv(TINY, "paper")
    env.reset()
    seen, action = {"observation": env.observation, "scenario": scenario}, {"action": env.action_space.sample()}
    quick, comparison = {"scenario": scenario, "on": "paper"}, api.load_results(COMPARISON)
    return {
        "DevicesEnv": (api.DevicesEnv, {"on": "paper", "overrides": ["duration=2 s"]}),
        "CellsEnv": (CellsEnv, quick),
        "CellsVectorEnv": (CellsVectorEnv, quick),
        "action_masks": (api.action_masks, seen),
        "ask_rule": (api.ask_rule, {"name": "random", "observation": env.observation}),
        "calibrate": (api.calibrate, {"run": COMPARISON}),
        "compare": (api.compare, quick | {"policies": ["random"], "seeds": 1, "report": False}),
        "feature_observation": (api.feature_observation, seen),
        "flat_decision": (api.flat_decision, action | {"scenario": scenario}),
        "flat_observation": (api.flat_observation, seen),
        "load_results": (api.load_results, {"folder": RELEASED / "pbft-run"}),
        "load_scenario": (api.load_scenario, {"source": TINY}),
        "ranked_decision": (api.ranked_decision, action | seen),
        "run": (api.run, quick | {"policy": "random", "report": False}),
        "train": (api.train, quick | {"out": RELEASED / "pbft-run" / "tasks.csv"}),
        "reset": (CellsEnv(TINY, "paper").reset, {}),
        "step": (started(CellsEnv(TINY, "paper")).step, action),
        "vector reset": (CellsVectorEnv(2, TINY, "paper").reset, {}),
        "vector step": (started(CellsVectorEnv(2, TINY, "paper")).step, {}),
        "devices reset": (api.DevicesEnv("mobile", "paper").reset, {}),
        "devices step": (started(api.DevicesEnv("mobile", "paper")).step, {}),
        "plot": (comparison.plot, {"measure": "none"}),
        "save": (comparison.plot("reward_per_slot").save, {"file": "no-ending"}),
        "trade_off": (comparison.trade_off, {"x": "none", "y": "none"}),
    }


NAMES = [name for name in api.__all__ if getattr(api, name) not in RESULTS]
NAMES += ["CellsEnv", "CellsVectorEnv", "plot", "save", "trade_off"]
NAMES += [kind + method for kind in ("", "vector ", "devices ") for method in ("reset", "step")]


def try_with(name, argument, value):
    call, good = calls()[name]
    # These are good values, which would start live nodes, a training or the slow baselines.
    if (name, argument) in (("run", "on"), ("run", "policy"), ("compare", "policies")) and value is None:
        return
    if (name, argument) == ("train", "out") and isinstance(value, str | Path):
        good = good | {"overrides": {"learner.steps": -1}}
    with suppress(BadInput):
        call(**good | {argument: value})


@pytest.fixture(scope="module", autouse=True)
def in_an_empty_folder(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("arguments")):
        yield


@pytest.mark.full
@pytest.mark.parametrize("name", NAMES)
def test_odd_values_for_every_argument(name):
    for argument in inspect.signature(calls()[name][0]).parameters:
        for value in ODD:
            try_with(name, argument, value)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(NAMES), st.data(), VALUES)
def test_any_value_for_any_argument(name, data, value):
    try_with(name, data.draw(st.sampled_from(list(inspect.signature(calls()[name][0]).parameters))), value)


@pytest.mark.parametrize("name", NAMES)
def test_unknown_missing_and_surplus_arguments(name):
    call, good = calls()[name]
    with pytest.raises(BadInput, match="no argument colour"):
        call(**good or dict.fromkeys(inspect.signature(call).parameters), colour=1)
    with pytest.raises(BadInput, match="too many"):
        call(*[None] * 20)
    if any(each.default is each.empty for each in inspect.signature(call).parameters.values()):
        with pytest.raises(BadInput, match="missing"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.compare(seed=3), r"no argument seed \(did you mean seeds\?\)"),
        (lambda: api.compare(seeds="3"), "seeds must be a whole number or a list of whole numbers, not '3'"),
        (lambda: api.compare(sweep={"reward.omega": 4}), "sweep must be a dict from text to a list"),
        (lambda: api.run("factory", "twin"), "It takes scenario, and by name"),
        (lambda: api.load_scenario("factory", "duration=5 s"), "overrides must be a list of texts"),
        (lambda: gymnasium.make("edgeledger/Cells-v0", senario="iiot"), "did you mean scenario"),
        (lambda: api.flat_observation(calls()["ask_rule"][1]["observation"], api.load_scenario("mobile")), "devices"),
    ],
)
def test_the_message_says_what_to_give(call, message):
    with pytest.raises(BadInput, match=message):
        call()
