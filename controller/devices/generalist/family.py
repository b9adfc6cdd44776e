"""Scenarios drawn at random, for a training that should suit many."""

import math
from typing import Any

import numpy as np

from edgeledger.controller.devices.generalist.options import USUAL_SHARE
from edgeledger.controller.devices.generalist.settings import Family
from edgeledger.controller.problem import Model
from edgeledger.model.capacity import record_s, server_hz
from edgeledger.scenario.schema.scenario import Scenario

_CONSENSUS = {"pos": 0.5, "pbft": 0.25, "hotstuff": 0.15, "none": 0.1}
"""The chance of each rule."""
_VALIDATORS = 4
_MOST_LOAD, _DRAWS = 0.8, 10
"""Where nearly every task is late there is little to learn, so a busier scenario is drawn again, a few times."""


def draw_scenario(family: Family, named: Scenario, model: Model, slots: int, random: np.random.Generator) -> Scenario:
    """Only the objective comes from `named`: its `reward` section, and the weights and penalty of paper A's."""
    for _ in range(_DRAWS):
        scenario = _draw(family, named, model, slots, random)
        if _load(scenario) < _MOST_LOAD:
            break
    return scenario


def _load(scenario: Scenario) -> float:
    """Of the servers or the ledger, whichever is busier, if every task is offloaded by its usual share."""
    task_s = max(scenario.workload.mean_cycles / server_hz(scenario), record_s(scenario))
    return USUAL_SHARE * task_s * float(scenario.offered_per_s.sum())


def _draw(family: Family, named: Scenario, model: Model, slots: int, random: np.random.Generator) -> Scenario:
    count = family.servers.log_integer(random)
    side_m = family.spacing_m.uniform(random) * math.sqrt(count)
    servers = _servers(family, count, side_m, random)
    arrivals, faults = (model == "twin" and random.uniform() < p for p in (family.with_arrivals, family.with_faults))
    drawn = {
        "name": "drawn",
        "problem": "devices",
        "duration": slots,
        "servers": servers,
        "cells": {"count": 1},
        "devices": {
            "count": family.devices.log_integer(random),
            "tasks": "workload" if arrivals else "one_a_slot",
            "area": (side_m, side_m),
            "speed": 1e9 * family.device_ghz.log_uniform(random),
            "mobility": {"speed": random.uniform(0, 20)},
            **{name: getattr(named.devices, name) for name in ("weights", "penalty", "max_entropy")},
        },
        "workload": _workload(family, random) | ({"rate": random.uniform(0.2, 1)} if arrivals else {}),
        "radio": {"bandwidth": 1e6 * family.bandwidth_mhz.log_uniform(random), "power": 1.5, "noise": 1e-6},
        "links": {
            "rates": [1e6 * family.link_mbps.log_uniform(random)],
            "delay": family.link_delay_ms.uniform(random) / 1000,
        },
        "ledger": {
            "consensus": str(random.choice(list(_CONSENSUS), p=list(_CONSENSUS.values()))),
            "validators": min(count, _VALIDATORS),
            "intervals": [0],
            "block_sizes": [2e6],
            "record_size": 2e3,
            "header_size": 16e3,
            "padding": False,
        },
        "faults": [_fault(servers, slots, random)] if faults else [],
    }
    return Scenario.model_validate(drawn).replace(reward=named.reward)


def _servers(family: Family, count: int, side_m: float, random: np.random.Generator) -> list[dict[str, Any]]:
    """Each stands somewhere in the middle of its own square of a grid. In half the scenarios they are all alike."""
    across = math.ceil(math.sqrt(count))
    squares = np.stack(np.divmod(random.permutation(across**2)[:count], across), axis=-1)
    positions_m = (squares + random.uniform(0.15, 0.85, squares.shape)) * side_m / across
    kinds = [
        {"speed": 1e9 * family.server_ghz.log_uniform(random), "cores": family.cores.log_integer(random)}
        for _ in range(count if random.uniform() < 0.5 else 1)
    ]
    return [
        {"name": f"edge-{index + 1}", "position": position_m, "stake": random.uniform(10, 40)}
        | kinds[index % len(kinds)]
        for index, position_m in enumerate(positions_m.tolist())
    ]


def _workload(family: Family, random: np.random.Generator) -> dict[str, Any]:
    bits, deadline_s = 1e6 * family.task_mbit.log_uniform(random), family.deadline_s.log_uniform(random)
    return {
        "size": {"normal": {"mean": bits, "std": bits * random.uniform(0.1, 0.6), "min": bits / 20, "max": bits * 3}},
        "cycles_per_bit": family.cycles_per_bit.log_uniform(random),
        "deadline": {"uniform": (0.7 * deadline_s, 1.3 * deadline_s)} if random.uniform() < 0.3 else deadline_s,
    }


def _fault(servers: list[dict[str, Any]], slots: int, random: np.random.Generator) -> dict[str, Any]:
    name = servers[random.integers(len(servers))]["name"]
    kind = {"kill": name} if random.uniform() < 0.5 else {"slow": name, "factor": random.uniform(0.1, 0.6)}
    return {"at": random.uniform(0, slots / 2), "for": random.uniform(slots / 4, slots / 2), **kind}
