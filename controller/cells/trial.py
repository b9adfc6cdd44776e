"""A few slots of the twin, its rollouts and `generalist`, by which a card is compared with the CPU before it trains."""

from dataclasses import replace

import numpy as np

from edgeledger.controller.cells.generalist.network import first_weights
from edgeledger.controller.cells.generalist.policy import Generalist
from edgeledger.controller.cells.rollouts import Rollouts
from edgeledger.controller.cells.spaces import Array, Decision, flatten_observation
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import draw_world

_SEEDS = (0, 1)
_CASES = {
    "factory": ["duration=3 s", "faults=[{at: 1.2 s, kill: edge-2, for: 1 s}]"],
    "continuum": [
        "duration=1 s",
        "ledger.audit_share=0.5",
        "faults=[{at: 0 s, cheat: edge-1}, {at: 0.35 s, cut: [north, east], for: 0.3 s}]",
    ],
}
_MOST_NEW_ROWS = 100


def twin_trial(device: object) -> list[Array]:
    """Start every kernel, with faults, a network, a graph and an adversary on the way. Returns all that they gave."""
    return [each for name, overrides in _CASES.items() for each in _play(load_scenario(name, overrides), device)]


def _play(scenario: Scenario, device: object) -> list[Array]:
    twin = CellsTwin(scenario, _SEEDS, device)
    rollouts = Rollouts(scenario, [draw_world(scenario, 9)], arrival_slots=1, device=device)
    decision, given = _nearest_servers(scenario), []
    generalist = Generalist(scenario, first_weights(0)[None], device)
    for _ in range(scenario.slots):
        seen = twin.observe()
        rollouts.restore(seen)
        forecast = rollouts.play(decision[:, None])
        server, task_server = rollouts.earliest_finish(per_task=True)
        fewest_new, chosen = int(seen.new_tasks.sum(axis=1).min()), generalist.decide(seen)
        given += [*vars(replace(chosen, task_server=chosen.task_server[:, :fewest_new])).values()]
        given += [
            flatten_observation(seen, scenario),
            server,
            task_server[:, :fewest_new],  # A card pads it more widely.
            forecast.reward,
            twin.step(replace(decision, task_server=_spread_tasks(scenario))),
        ]
    return given + [episode.tasks["latency_s"] for episode in twin.finish()]


def _spread_tasks(scenario: Scenario) -> Array:
    """Where each has its own server, tasks and steps go to all in turn, so that outputs cross the links."""
    rows = _MOST_NEW_ROWS * (scenario.cells.server_choice == "per_task")
    return np.tile(np.arange(rows) % len(scenario.servers), (len(_SEEDS), 1))


def _nearest_servers(scenario: Scenario) -> Decision:
    """Its ledger settings are not the first ones, so that a change of settings is played too."""
    server = np.resize(scenario.edges, scenario.cells.count)
    seated = np.isin(range(len(scenario.servers)), scenario.edges[: scenario.ledger.validators])
    rows = len(_SEEDS)
    return Decision(np.tile(server, (rows, 1)), np.tile(seated, (rows, 1)), np.full(rows, 1), np.full(rows, 2))
