"""The best fixed decision, found by playing whole episodes on training seeds."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.paper import CellsPaper
from edgeledger.controller.cells.rules import EarliestFinish, nearest_alive
from edgeledger.controller.cells.search import Search, seat
from edgeledger.controller.cells.spaces import Decision, Observation
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.model.system import LOCAL
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS

TRIAL_TASKS = 40_000
"""About how many tasks a candidate is judged on, which keeps the search to a few seconds."""
TRIAL_SLOTS = (10, 200)
MOST_SEEDS = 16
BATCH_TASKS = 400_000
ROUNDS = 3
JOINT = 128


class Static:
    """While one of its servers is dead, the nearest live one stands in."""

    def __init__(self, scenario: Scenario, engine: type[CellsPaper] | type[CellsTwin]) -> None:
        self._scenario, self.decision = scenario, _best_fixed(scenario, engine)

    def decide(self, observation: Observation) -> Decision:
        alive, fixed = observation.alive, self.decision[np.zeros(len(observation.slot), int)]
        nearest = nearest_alive(self._scenario, observation)
        server = np.where(
            np.take_along_axis(alive, fixed.server, axis=1) | (fixed.server == LOCAL), fixed.server, nearest
        )
        return Decision(server, seat(self._scenario, alive, fixed.validators), fixed.interval, fixed.block_size)


def _best_fixed(scenario: Scenario, engine: type[CellsPaper] | type[CellsTwin]) -> Decision:
    # The links take memory and time too: about a dozen as much as one task.
    slot_tasks = scenario.workload.mean_rate * scenario.cells.count * scenario.slot + len(scenario.servers) ** 2 / 12
    slots = min(scenario.slots, int(np.clip(TRIAL_TASKS / slot_tasks, *TRIAL_SLOTS)))
    seeds = TRAINING_SEEDS + np.arange(int(np.clip(TRIAL_TASKS / (slots * slot_tasks), 1, MOST_SEEDS)))
    trial = scenario.model_copy(update={"duration": slots * scenario.slot})
    environment = engine(trial, seeds[:1].tolist(), record=False)
    seen = environment.observe()
    nearest = nearest_alive(trial, seen)[0]

    def play(candidates: Decision) -> NDArray[np.float64]:
        choice, seed = np.divmod(np.arange(len(candidates.interval) * len(seeds)), len(seeds))
        environment.reset(seeds[seed].tolist())
        decision = candidates[choice]
        return np.bincount(choice, sum(environment.step(decision) for _ in range(slots))) / (len(seeds) * slots)

    at_once = max(int(BATCH_TASKS / (len(seeds) * slots * slot_tasks)), 1)
    scores: dict[bytes, float] = {}

    def mean_rewards(candidates: Decision) -> NDArray[np.float64]:
        """The search comes back to many decisions, and each is played only once."""
        row = candidates[0]
        keys = [b"".join(field[place].tobytes() for field in vars(row).values()) for place in range(len(row.interval))]
        new = list({key: place for place, key in enumerate(keys) if key not in scores}.values())
        for first in range(0, len(new), at_once):
            places = new[first : first + at_once]
            scores.update(zip((keys[place] for place in places), play(row[np.array(places)]), strict=True))
        return np.array([[scores[key] for key in keys]])

    # The search tries only some moves, so it must start from a sound choice, and is held against one at its end.
    first = replace(EarliestFinish(trial).decide(seen), task_server=None)
    search = Search(mean_rewards, replace(first, server=nearest[None]))
    search.improve({"server": first.server[:, None]})
    search.climb(trial, seen, ROUNDS, joint=JOINT)
    search.improve({"server": nearest[None, None]})
    return search.best
