"""The keys that a network, a stated radio rate or the shape of a task graph leaves without effect."""

from collections.abc import Iterator

import numpy as np

from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.topology import access_servers

_RADIO_FORMULA = ("radio.bandwidth", "radio.noise", "radio.interference", "radio.gain")


def idle_network_keys(scenario: Scenario) -> Iterator[str]:
    """Keys that are unused when they differ from their defaults."""
    if scenario.radio.rate:
        yield from _RADIO_FORMULA
    if not (network := scenario.network):
        return
    yield from ("links.rates", "links.keep")
    if not scenario.radio.rate and set(access_servers(scenario).tolist()) <= set(scenario.edges):
        yield "radio.gain.cloud"
    table = network.table
    if not (table.means.get("default_rates") or any(link.rate is None for link in network.links)):
        yield "network.default_rate"
    unplaced = network.file and np.isnan(table["latitude"]).any()
    if not (unplaced or any(link.delay is None for link in network.links)):
        yield "network.default_delay"


def idle_outputs(scenario: Scenario) -> Iterator[str]:
    """A step's `output` goes to the steps after it, so that of a last step goes nowhere."""
    for task_class in scenario.workload.classes:
        steps = (task_class.graph and task_class.graph.steps) or ()
        parents = {parent for step in steps for parent in step.after}
        for step in (step for step in steps if step.output and step.name not in parents):
            key = f"workload.classes.{task_class.name}.graph.steps.{step.name}.output"
            yield f"{key} (a last step returns its class's result_size)"
