"""What the objective in force pays for, found by asking it about made-up tasks. A user's function is asked too."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.generalist.kernel.arrays import PRICE
from edgeledger.model.reward import user_rewards
from edgeledger.model.system import LOCAL, System
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import LATE, ON_TIME

_DEADLINES_A_MISS = 5.5
"""Under the default objective, a miss costs as much as this many deadlines of latency would."""
_SMALL, _LARGE = 0.5, 1.5
"""The two tasks that are asked about have these multiples of the mean cycles."""


class Stakes(NamedTuple):
    importance: NDArray[np.float64]
    """[classes]: what a miss costs, over the mean of all tasks."""
    prices: NDArray[Any]
    """[classes + 1, servers + 1] of `PRICE`. The last row is a mean task's, and the last column a cell's own CPU."""


def stakes_of(scenario: Scenario) -> Stakes:
    workload, offered = scenario.workload, scenario.offered_per_s.sum(axis=1) + 1e-12
    shares, cycles = offered / offered.sum(), max(workload.mean_cycles / workload.mean_records, 1.0)
    small, large = (_pay(scenario, size * cycles, ON_TIME) for size in (_SMALL, _LARGE))
    miss = ((small + large) / 2 - _pay(scenario, cycles, LATE)).mean(axis=1).clip(min=0.0)
    if not shares @ miss:  # The objective does not mind a miss, so its prices are all that counts.
        miss = np.full(len(shares), max(np.ptp(small), np.ptp(large)) or 1.0)
    seconds = _DEADLINES_A_MISS * workload.mean_deadline / (shares @ miss)
    small_s, large_s = (seconds * (pay.max(axis=1, keepdims=True) - pay) for pay in (small, large))
    cycle_s = (large_s - small_s) / ((_LARGE - _SMALL) * cycles)
    prices = np.zeros((len(shares) + 1, small.shape[1]), PRICE)
    for name, values in (("each_s", small_s - _SMALL * cycles * cycle_s), ("cycle_s", cycle_s)):
        prices[name] = np.vstack([values, shares @ values])
    return Stakes(miss / (shares @ miss), prices)


def _pay(scenario: Scenario, cycles: float, outcome: int) -> NDArray[np.float64]:
    """[classes, servers + 1]: for a task that is final at half its deadline or, if late, at one and a half."""
    system, workload, terms = System.of(scenario), scenario.workload, scenario.reward
    places = np.append(np.arange(len(system.servers)), LOCAL if system.local else 0)
    cpus = np.append(system.servers, system.local or system.servers[0])
    task_class, place = (grid.ravel() for grid in np.indices((len(workload.weights), len(places))))
    energy_j, price = (cycles * cpus[name][place] for name in ("joules_per_cycle", "price_per_cycle"))
    if not terms.function:
        pay = np.take(workload.weights, task_class) * (0.75 if outcome == ON_TIME else -terms.penalty)
        return np.reshape(pay - terms.energy_cost * energy_j - terms.price_cost * price, (-1, len(places)))
    same = {
        "cell": 0,
        "bits": workload.mean_bits,
        "cycles": cycles,
        "deadline_s": workload.mean_deadline,
        "latency_s": workload.mean_deadline * (0.5 if outcome == ON_TIME else 1.5),
        "outcome": outcome,
    }
    tasks = {name: np.full(len(place), value) for name, value in same.items()}
    tasks |= {"server": places[place], "energy_j": energy_j, "price": price}
    tasks |= {"class": task_class} if workload.classes else {}
    tasks |= {"local": places[place] == LOCAL} if system.local else {}
    try:
        return user_rewards(scenario, tasks).reshape(-1, len(places))
    except BadInput as error:
        raise BadInput(
            f"{error} generalist was asking it about made-up tasks, with the mean bits and deadline and about the mean "
            "cycles; let it take any such values, or choose another learner"
        ) from error
