"""When each of a scenario's faults is in force. Whatever is random in them is drawn here, from the seed alone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.own_adversary import ask_adversary
from edgeledger.scenario.schema.distribution import Distribution
from edgeledger.scenario.schema.drawn import RandomServer, candidates
from edgeledger.scenario.schema.faults import Fault
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World, draw_world
from edgeledger.scenario.world.streams import Stream


class FaultWindow(NamedTuple):
    kind: str
    nodes: tuple[int, ...]
    """As in `Scenario.target_index`."""
    start_s: float
    end_s: float
    amount: float
    """The share or the factor, or 0."""
    behaviour: str
    tasks: tuple[int, ...] = ()
    """The ids of those that a user's adversary strikes, in place of a share."""


def fault_windows(scenario: Scenario) -> list[FaultWindow]:
    """Those that are the same for every seed, as all faults of links are."""
    return draw_faults(scenario.replace(faults=tuple(fault for fault in scenario.faults if not fault.is_drawn)), 0)


def draw_faults(scenario: Scenario, seed: int, world: World | None = None) -> list[FaultWindow]:
    """All of an episode's, in the scenario's order. `world` is the seed's, if it has been drawn already."""
    if not scenario.faults:
        return []
    windows: list[FaultWindow] = []
    random, picked = Stream.FAULTS.of(seed), dict[object, str]()
    index = scenario.target_index
    for number, fault in enumerate(scenario.faults):
        nodes = tuple(index[_pick(scenario, target, picked, random)] for target in fault.given_targets)
        start_s = _draw_s(fault.at, random)
        length_s = None if fault.for_ is None else _draw_s(fault.for_, random)
        drawn = _windows(scenario, fault, nodes, start_s, length_s)
        if fault.code:
            world = world or draw_world(scenario, seed)
            answers = ask_adversary(fault.code, scenario, world, Stream.ADVERSARIES.of(seed, number))
            drawn = [plain for window in drawn for plain in _as_plain_faults(window, answers, scenario.slot)]
        windows += drawn
    return windows


def _pick(
    scenario: Scenario, target: str | RandomServer, picked: dict[object, str], random: np.random.Generator
) -> str:
    if isinstance(target, str):
        return target
    key = target.label or len(picked)
    if key not in picked:
        choice = candidates(target, scenario.servers)
        left = [name for name in choice if name not in picked.values()] or choice
        picked[key] = left[random.integers(len(left))]
    return picked[key]


def _draw_s(time: float | Distribution[float], random: np.random.Generator) -> float:
    return float(time.draw(random, 1)[0]) if isinstance(time, Distribution) else time


def _windows(
    scenario: Scenario, fault: Fault, nodes: tuple[int, ...], first_s: float, length_s: float | None
) -> list[FaultWindow]:
    """Every fault ends with the last slot at the latest, so that open tasks drain on a whole testbed."""
    kind, amount = fault.kind, fault.amount
    times = max(math.ceil(round((scenario.duration - first_s) / fault.every, 9)), 1) if fault.every else 1
    return [
        FaultWindow(
            kind=kind,
            nodes=nodes,
            start_s=start_s,
            end_s=min(start_s + (length_s or math.inf), scenario.duration),
            amount=amount,
            behaviour=fault.behaviour or "",
        )
        for start_s in (first_s + turn * (fault.every or 0.0) for turn in range(times))
    ]


def _as_plain_faults(
    window: FaultWindow, answers: dict[str, NDArray[np.bool_]], slot_s: float
) -> Iterator[FaultWindow]:
    for kind, struck in answers.items():
        if kind == "lie":
            edges_s = np.flatnonzero(np.diff(struck, prepend=False, append=False)) * slot_s
            for start_s, end_s in edges_s.clip(window.start_s, window.end_s).reshape(-1, 2).tolist():
                if start_s < end_s:
                    yield window._replace(kind=kind, start_s=start_s, end_s=end_s)
        elif struck.any():
            yield window._replace(kind=kind, tasks=tuple(np.flatnonzero(struck).tolist()))
