"""Small systems in which the times of a graph's steps can be worked out by hand."""

import json
from dataclasses import replace

import numpy as np

from edgeledger.controller.cells.spaces import Stage
from edgeledger.scenario.loading.load import load_scenario
from tests.cells.playing import Fixed

DIAMOND = [
    {"name": "a", "cycles": "1 Gcycle", "output": "2 Mbit"},
    {"name": "b", "cycles": "2 Gcycle", "output": "1 Mbit", "after": ["a"]},
    {"name": "c", "cycles": "3 Gcycle", "output": "4 Mbit", "after": ["a"]},
    {"name": "d", "cycles": "1 Gcycle", "after": ["b", "c"]},
]


def idle_system(*overrides, graph=None, speeds=(1, 1), size="1 Mbit"):
    """Servers of so many GHz, a 1 Mbit/s radio, 10 Mbit/s links, no delays and no ledger. See `ONE_TASK`."""
    servers = [{"name": f"s{index}", "speed": f"{speed} GHz"} for index, speed in enumerate(speeds)]
    flow = {"name": "flow", "rate": "0.1/s", "size": size, "deadline": "500 s", "graph": graph or {"steps": DIAMOND}}
    settings = (
        *(f"servers={json.dumps(servers)}", f"workload.classes=[{json.dumps(flow)}]", "workload.burst=null"),
        *("cells.count=1", "radio.rate=1 Mbit/s", "links={rates: [10 Mbit/s], delay: 0 s}", "decision_time=0 s"),
        *("ledger.consensus=none", "ledger.validators=1", "slot=10 s", "duration=10 s", "drain=1000 s"),
    )
    return load_scenario("factory", [*settings, *overrides])


ONE_TASK = 5
"""The seed with which the one slot of an `idle_system` has exactly one task."""


class Placed(Fixed):
    """Step i of every task goes to `servers[i]`."""

    def __init__(self, scenario, servers):
        super().__init__(scenario, [0] * scenario.cells.count)
        self.servers = np.array(servers)

    def decide(self, observation):
        steps = observation.task_step[observation.task_stage == Stage.NEW]
        return replace(super().decide(observation), task_server=self.servers[steps][None])
