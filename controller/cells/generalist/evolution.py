"""Training by an evolution strategy (Salimans et al., 2017, "Evolution Strategies as a Scalable Alternative to
Reinforcement Learning").

An episode has thousands of decisions, and one of them hardly shows in its reward. A change to the weights acts on all
of them in the same direction, so it does show. Each world is played with a random change and with its opposite, and the
weights move towards the better of the two.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.generalist import network
from edgeledger.controller.cells.generalist.policy import Generalist
from edgeledger.controller.cells.generalist.settings import GeneralistSettings
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Table
from edgeledger.scenario.world import TRAINING_SEEDS

_STEPS = network.steps()
_FEW_PAIRS = 16
"""A smaller batch than this says less, and moves the weights less in proportion."""
_MOST_WORLDS = 128
"""In a batch. They are drawn on the host, which a card would otherwise wait for."""
_USUAL_STAKE = 0.04
"""What the episodes of a pair often differ by, in tasks' pay for each task."""
_MOST_DEVIATIONS = 3.0
"""A pair's difference counts for at most this many times the batch's usual one."""


class Lesson(NamedTuple):
    direction: NDArray[np.float64]
    """Where the reward rises, in the weights' own units."""
    reward: float
    """The mean for a slot."""


def for_practice(scenario: Scenario, slots: int) -> Scenario:
    """Cut to about this many slots, unless it has a timeline."""
    return scenario if scenario.has_timeline else excerpt(scenario, slots, 0)


def excerpt(scenario: Scenario, slots: int, until_slot: int) -> Scenario:
    """This many slots, or more where they are short, with no faults. Of a trace it has the last before `until_slot`."""
    slots = round(slots / math.sqrt(min(scenario.slot, 1)))
    if scenario.slots <= slots:
        return scenario.replace(faults=())
    workload, duration_s = scenario.workload, slots * scenario.slot
    if trace := workload.trace:
        columns = {name: trace.table[name] for name in trace.table.packed}
        columns["time"] = columns["time"] - max(until_slot - slots, 0) * scenario.slot
        kept = (columns["time"] >= 0) & (columns["time"] < duration_s)
        table = Table.of_arrays({name: column[kept] for name, column in columns.items()}, means=trace.table.means)
        workload = workload.replace(trace=trace.replace(table=table))
    return scenario.replace(workload=workload, duration=duration_s, faults=())


def moved(
    weights: NDArray[np.float64], first: NDArray[np.float64], lessons: Sequence[Lesson], rate: float, decay: float
) -> NDArray[np.float64]:
    """Weights that do not matter would wander off at random, so all are drawn slightly towards the `first`."""
    direction = np.mean([lesson.direction for lesson in lessons], axis=0)
    return np.asarray(weights + rate * (_STEPS * direction + decay * (first - weights)))


def play_batch(
    scenario: Scenario,
    weights: NDArray[np.float64],
    settings: GeneralistSettings,
    random: np.random.Generator,
    device: object,
) -> Lesson:
    noise = random.standard_normal((settings.pairs, network.SIZE))
    changes = settings.noise * _STEPS * np.concatenate([noise, -noise])
    worlds = TRAINING_SEEDS + random.integers(TRAINING_SEEDS, size=min(settings.pairs, _MOST_WORLDS))
    rewards = episode_rewards(scenario, weights + changes, np.resize(worlds, settings.pairs).tolist() * 2, device)
    gains = rewards[: settings.pairs] - rewards[settings.pairs :]
    usual = max(np.sqrt(np.mean(gains**2)), 1e-12)
    gains = (gains / usual).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    if settings.family:
        # A scenario in which the changes matter more moves the weights further, but at most six times as far.
        gains *= np.clip(np.sqrt(usual / scenario.offered_per_s.sum() / _USUAL_STAKE), 0.25, 1.5)
    return Lesson(gains @ noise / max(settings.pairs, _FEW_PAIRS), float(rewards.mean()))


def episode_rewards(
    scenario: Scenario, weights: NDArray[np.float64], seeds: Sequence[int], device: object = "cpu"
) -> Any:
    """Each episode's mean reward for a slot, under its own row of `weights`."""
    twin, policy = CellsTwin(scenario, seeds, device, record=False), Generalist(scenario, weights, device)
    policy.forget(len(seeds))
    for _ in range(scenario.slots):
        twin.step(policy.decide_next(twin.glance()))
    return twin.total_rewards() / scenario.slots
