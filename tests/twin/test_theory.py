"""The twin's queues against closed forms. Each core does 1 Gcycle a second, and the radio takes no time."""

import math

import numpy as np
import pytest

from edgeledger.controller.cells.twin import CellsTwin
from tests.cells.playing import Fixed, factory

EXPONENTIAL = "workload.cycles={exponential: 1 Gcycle}"


def queue(*overrides, cores=1, discipline="fifo", slot_s=100):
    """The task table of 40 long episodes."""
    scenario = factory(
        f"servers=[{{name: only, speed: 1 GHz, buffer: 1000, cores: {cores}, discipline: {discipline}}}]",
        *("ledger.consensus=none", "cells={count: 1, buffer: 1000}", "links.delay=0 s", "workload.burst=null"),
        *("workload.arrivals=continuous", "workload.size=1 bit", "duration=10000 s", f"slot={slot_s} s", "drain=500 s"),
        *overrides,
    )
    twin, decision = CellsTwin(scenario, range(40)), Fixed(scenario).decision[np.zeros(40, int)]
    for _ in range(scenario.slots):
        twin.step(decision)
    episodes = twin.finish()
    return {name: np.concatenate([each.tasks[name] for each in episodes]) for name in episodes[0].tasks}


@pytest.mark.parametrize("slot_s", [10, 100])
def test_one_exponential_server_whatever_the_slot(slot_s):
    tasks = queue(EXPONENTIAL, "workload.rate=0.6/s", slot_s=slot_s)
    assert tasks["latency_s"].mean() == pytest.approx(1 / (1 - 0.6), rel=0.03)


def test_several_cores_follow_erlang_c():
    cores, offered = 3, 2.0
    all_busy = offered**cores / math.factorial(cores) / (1 - offered / cores)
    chance_of_waiting = all_busy / (all_busy + sum(offered**busy / math.factorial(busy) for busy in range(cores)))
    tasks = queue(EXPONENTIAL, f"workload.rate={offered}/s", cores=cores)
    assert tasks["queue_s"].mean() == pytest.approx(chance_of_waiting / (cores - offered), rel=0.03)


@pytest.mark.parametrize("cycles", ["1 Gcycle", "{uniform: [0.1 Gcycle, 1.9 Gcycle]}"])
def test_processor_sharing_depends_on_the_mean_alone(cycles):
    tasks = queue(f"workload.cycles={cycles}", "workload.rate=0.6/s", discipline="shared")
    assert tasks["latency_s"].mean() == pytest.approx(1 / (1 - 0.6), rel=0.03)


def test_two_classes_follow_cobham():
    classes = "[{name: high, rate: 0.3/s, priority: 1}, {name: low, rate: 0.3/s}]"
    tasks = queue("workload.cycles=1 Gcycle", f"workload.classes={classes}", discipline="priority")
    residual_s = 0.6 / 2
    assert tasks["queue_s"][tasks["class"] == 0].mean() == pytest.approx(residual_s / (1 - 0.3), rel=0.03)
    assert tasks["queue_s"][tasks["class"] == 1].mean() == pytest.approx(residual_s / ((1 - 0.3) * (1 - 0.6)), rel=0.03)
