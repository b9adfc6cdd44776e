"""A `cells` environment's features, masks and ranked actions, and the same for a user's policy."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells import spaces
from edgeledger.controller.cells.action_features import VALIDATOR_FEATURES, ActionFeatures, Features, Mask
from edgeledger.controller.cells.problem import action_entries
from edgeledger.controller.cells.spaces import Observation
from edgeledger.experiment.envs.ranking import Ranking
from edgeledger.experiment.running.user_io import AnyObservation, checked_batch, flat_decision, refusing_bad_actions
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

MAX_FEATURE_SETS = 5_000
"""Each validator set has a row of features in every observation."""
MAX_DISCRETE_ACTIONS = 100_000


class FeatureForm:
    """An observation as features of each choice in a flat action, and the mask of the choices that make sense."""

    def __init__(self, scenario: Scenario) -> None:
        if scenario.problem != "cells":
            raise BadInput(f"{scenario.name}: problem: features and masks are for cells; use flat_observation")
        self._scenario, self._features = scenario, ActionFeatures(scenario)
        self._sets = spaces.validator_sets(scenario)[None]

    def observe(self, seen: Observation) -> dict[str, Features]:
        """Intervals and sizes are described under the usable validator set that a block crosses soonest."""
        if (sets := self._sets.shape[1]) > MAX_FEATURE_SETS:
            raise BadInput(
                f"{self._scenario.name}: ledger.validators: features have room for {MAX_FEATURE_SETS:,} validator "
                f"sets, not {sets:,}. Seat fewer validators, or use the flat observation."
            )
        features = self._features
        validators = features.validators(seen, self._sets)
        crossing = validators[..., VALIDATOR_FEATURES.index("crossing")]
        quickest = np.where(features.validator_mask(seen, self._sets), crossing, np.inf).argmin(axis=1)
        return {
            "blocks": features.blocks(seen, self._sets[0, quickest]),
            "servers": features.servers(seen),
            "totals": features.totals(seen),
            "validators": validators,
        }

    def ranking(self, seen: Observation) -> Ranking:
        return Ranking(self.observe(seen), spaces.choosers(self._scenario))

    def masks(self, seen: Observation, discrete: bool, ranked: bool) -> Mask:
        """[B,actions] for a `Discrete` action. Otherwise the masks of a `MultiDiscrete` one's entries, end to end."""
        scenario, batch = self._scenario, len(seen.slot)
        entries = [
            *[self._features.server_mask(seen)] * spaces.choosers(scenario),
            self._features.validator_mask(seen, self._sets),
            *(np.ones((batch, len(each)), bool) for each in (scenario.ledger.intervals, scenario.ledger.block_sizes)),
        ]
        if ranked:
            entries = [~np.sort(~entry, axis=1) for entry in entries]
        if not discrete:
            return np.concatenate(entries, axis=1)
        discrete_actions(scenario)
        joint: NDArray[Any] = np.ones((batch, 1), bool)
        for entry in entries:
            joint = (joint[:, :, None] & entry[:, None]).reshape(batch, -1)
        return joint


def discrete_actions(scenario: Scenario) -> int:
    """How many a `Discrete` action has: one for each combination of a flat action's entries."""
    if (count := prod(spaces.action_sizes(scenario))) > MAX_DISCRETE_ACTIONS:
        raise BadInput(
            f"{scenario.name}: a discrete action has room for {MAX_DISCRETE_ACTIONS:,} choices, and this scenario has "
            "more. Set cells.server_choice: batch, or use the default action, which has an entry for each cell."
        )
    return count


@checked
def feature_observation(
    observation: AnyObservation, scenario: Scenario, *, ranked: bool = False
) -> dict[str, Features]:
    """What an environment with `observation="features"` would show for this observation."""
    form, seen = FeatureForm(scenario), checked_batch(observation, scenario)
    return {name: each[0] for name, each in (form.ranking(seen).features() if ranked else form.observe(seen)).items()}


@checked
def action_masks(
    observation: AnyObservation, scenario: Scenario, *, discrete: bool = False, ranked: bool = False
) -> Mask:
    """What an environment's `action_masks()` would give for this observation."""
    return np.asarray(FeatureForm(scenario).masks(checked_batch(observation, scenario), discrete, ranked)[0])


@checked
def ranked_decision(action: Any, observation: AnyObservation, scenario: Scenario) -> dict[str, Any]:
    """What a policy returns in order to take the action of an environment with `ranked=True`."""
    ranking = FeatureForm(scenario).ranking(checked_batch(observation, scenario))
    with refusing_bad_actions():
        entries = action_entries(np.asarray(action)[None], scenario)
    return flat_decision(ranking.indices(entries)[0], scenario)
