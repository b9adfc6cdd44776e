"""Fills in what a user's policy leaves undecided, by the same rules that the baselines use."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.answers import named_fields
from edgeledger.controller.cells.rules import EarliestFinish
from edgeledger.controller.cells.spaces import Array, Decision, Observation, check, new_rows
from edgeledger.controller.problem import Model
from edgeledger.controller.trust import joined_audits
from edgeledger.model.episode import Columns
from edgeledger.scenario.schema.scenario import Scenario

_JOINED_APART = {"task_server", "audit"}


class RuleCompletion:
    def __init__(self, scenario: Scenario, model: Model) -> None:
        self._scenario, self._rule = scenario, EarliestFinish(scenario, model)
        seated = np.isin(np.arange(len(scenario.servers)), scenario.edges[: scenario.seats])
        self._valid = check(Decision(np.zeros(1, int), seated[None], 0, 0), scenario)
        has_ledger = scenario.ledger.consensus != "none"
        self.optional: Sequence[str] = ["server", *(["validators", "interval", "block_size"] if has_ledger else [])]

    def fields_of(self, answer: Any) -> Columns:
        """Anything but a dict or a dataclass is taken for `server`."""
        is_named = isinstance(answer, Mapping) or is_dataclass(answer)
        given = named_fields(answer if is_named else {"server": answer}, Decision, all_needed=False)
        if "validators" in given:
            given["validators"] = _mask(given["validators"], len(self._scenario.servers))
        return given

    def check(self, given: Columns, observation: Observation, row: int) -> Columns:
        if self._scenario.ledger.consensus == "none":
            given = {name: value for name, value in given.items() if name != "validators"}  # Nobody is seated.
        checked = check(replace(self._valid, **given), self._scenario)
        if "task_server" in given and given["task_server"].shape != (1, new_tasks := observation.new_tasks[row].sum()):
            wanted = f"an entry for each of the {new_tasks} new rows of the task table"
            raise ValueError(f"task_server must have {wanted}, got shape {list(given['task_server'].shape[1:])}")
        return {name: getattr(checked, name) for name in given}

    def complete(self, observation: Observation, given: Sequence[Columns]) -> Decision:
        """Episodes that give the same fields are completed together."""
        groups = defaultdict(list)
        for row, fields in enumerate(given):
            groups[frozenset(fields)].append(row)
        decision = self._valid[np.zeros(len(given), int)]
        own = {row: fields["task_server"][0] for row, fields in enumerate(given) if "task_server" in fields}
        for names, rows in groups.items():
            settled = {name: np.concatenate([given[row][name] for row in rows]) for name in names - _JOINED_APART}
            seen = observation if len(groups) == 1 else observation[rows]
            if "server" not in settled:
                by_rule = self._rule.decide(seen)
                settled["server"] = by_rule.server
                own = dict(zip(rows, by_rule.task_server, strict=True)) | own
            if not settled.keys() >= set(self.optional):
                settled = vars(self._rule.ledger.complete(seen, **settled))
            for name in settled.keys() - _JOINED_APART:
                getattr(decision, name)[rows] = settled[name]
        task_server = _task_servers(observation, decision.server, own)
        return replace(decision, task_server=task_server, audit=joined_audits(given, self._scenario))


def _task_servers(seen: Observation, server: Array, own: Mapping[int, Array]) -> Array:
    """For a batch in which some episodes place each task on its `own`. In the others, tasks follow their cells."""
    if not any(len(placed) for placed in own.values()):
        return None
    rows = new_rows(seen, seen.new_tasks.sum(axis=1).max())
    task_server = np.take_along_axis(server, np.take_along_axis(seen.task_cell, rows, axis=1), axis=1)
    for row, placed in own.items():
        task_server[row, : len(placed)] = placed
    return task_server


def _mask(validators: NDArray[Any], servers: int) -> NDArray[np.bool_]:
    """Validators may be given as a mask or as indices."""
    if validators.dtype == bool:
        return validators
    mask = np.isin(np.arange(servers), validators)
    if mask.sum() != validators.size:
        raise ValueError(f"validators must be distinct indices below {servers}, got {validators[0].tolist()}")
    return mask[None]
