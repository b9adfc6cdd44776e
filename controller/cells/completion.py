"""Fills in what a user's policy leaves undecided, by the same rules that the baselines use."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgeledger.controller.cells.rules import EarliestFinish
from edgeledger.controller.cells.spaces import Decision, Observation, check
from edgeledger.controller.problem import Model
from edgeledger.model.episode import Columns
from edgeledger.scenario.schema.scenario import Scenario


class RuleCompletion:
    def __init__(self, scenario: Scenario, model: Model) -> None:
        self._scenario, self._rule = scenario, EarliestFinish(scenario, model)
        seated = np.isin(np.arange(len(scenario.servers)), scenario.edges[: scenario.seats])
        self._valid = check(Decision(np.zeros(1, int), seated[None], 0, 0), scenario)
        has_ledger = scenario.ledger.consensus != "none"
        self.optional: Sequence[str] = ["server", *(["validators", "interval", "block_size"] if has_ledger else [])]

    def check(self, given: Columns) -> Columns:
        if self._scenario.ledger.consensus == "none":
            given = {name: value for name, value in given.items() if name != "validators"}  # Nobody is seated.
        checked = check(replace(self._valid, **given), self._scenario)
        return {name: getattr(checked, name) for name in given}

    def complete(self, observation: Observation, given: Sequence[Columns]) -> Decision:
        """Episodes that give the same fields are completed together."""
        groups = defaultdict(list)
        for row, fields in enumerate(given):
            groups[frozenset(fields)].append(row)
        decision = self._valid[np.zeros(len(given), int)]
        for names, rows in groups.items():
            settled = {name: np.concatenate([given[row][name] for row in rows]) for name in names}
            seen = observation if len(groups) == 1 else observation[rows]
            if "server" not in settled:
                settled["server"] = self._rule.decide(seen).server
            if not settled.keys() >= set(self.optional):
                settled = vars(self._rule.ledger.complete(seen, **settled))
            for name, values in settled.items():
                getattr(decision, name)[rows] = values
        return decision
