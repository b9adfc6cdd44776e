"""Steps a second of the vector environment on `factory`, against the bare twin, in CPU time on one core.

Both play the same 64 episodes with the same random actions. The environment's time has everything: the reset, checking
actions, observations, the drain and each episode's figures. The bare twin's has only its steps, with decisions that are
ready and no record kept. `twin_with_resets` adds the drawing of its episodes. `released` is the same environment in
release 0.1.0.
"""

import subprocess
import sys
import time
from typing import Any

import gymnasium

import edgeledger.experiment as edgeledger
from benchmarks._release import environment_for, released_tree
from edgeledger.controller.cells.spaces import check, unflatten_action
from edgeledger.controller.cells.twin import CellsTwin

EPISODES, REPEATS = 64, 8
_RELEASED = f"""
import time, timeit, gymnasium, edgeledger.experiment as edgeledger
scenario = edgeledger.load_scenario("factory")
environment = gymnasium.make_vec("edgeledger/Cells-v0", {EPISODES}, scenario=scenario)
environment.action_space.seed(0)
actions = [environment.action_space.sample() for _ in range(scenario.slots)]
play = "environment.reset(seed=0); [environment.step(each) for each in actions]"
print(min(timeit.repeat(play, timer=time.process_time, repeat={REPEATS}, number=1, globals=globals())))
"""


def measure() -> dict[str, Any]:
    scenario = edgeledger.load_scenario("factory")
    flat, features = (
        gymnasium.make_vec("edgeledger/Cells-v0", EPISODES, scenario=scenario, observation=form)
        for form in ("flat", "features")
    )
    flat.action_space.seed(0)
    actions = [flat.action_space.sample() for _ in range(scenario.slots)]
    decisions = [check(unflatten_action(each, scenario), scenario) for each in actions]
    twin = CellsTwin(scenario, range(EPISODES), record=False)

    def play(environment):
        environment.reset(seed=0)
        for each in actions:
            environment.step(each)

    parts = {
        "flat": lambda: play(flat),
        "features": lambda: play(features),
        "reset": lambda: twin.reset(range(EPISODES)),
        "steps": lambda: [twin.step(each) for each in decisions],
    }
    released_s = _released_s()
    rounds = [{name: _seconds(part) for name, part in parts.items()} for _ in range(REPEATS)]
    best_s, steps = {name: min(each[name] for each in rounds) for name in parts}, EPISODES * scenario.slots
    return {
        "ours": steps / best_s["flat"],
        "baseline": steps / best_s["steps"],
        "ratio": best_s["steps"] / best_s["flat"],
        "unit": "steps/s",
        "twin_with_resets": steps / (best_s["steps"] + best_s["reset"]),
        "with_features": steps / best_s["features"],
        "released": steps / released_s,
        "ratio_to_released": released_s / best_s["flat"],
    }


def _released_s() -> float:
    with released_tree() as tree:
        environment = environment_for(tree, tree / "compiled")
        return float(subprocess.check_output([sys.executable, "-c", _RELEASED], env=environment, cwd=tree / "docs"))


def _seconds(part) -> float:
    started_s = time.process_time()
    part()
    return time.process_time() - started_s
