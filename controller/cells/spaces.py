"""What a `cells` policy sees and decides, by name and as flat vectors. Policies import it all from here."""

from edgeledger.controller.cells.batch import Array, like
from edgeledger.controller.cells.decision import Decision, check
from edgeledger.controller.cells.flat import (
    FLAT_LIMIT,
    MAX_VALIDATOR_SETS,
    action_sizes,
    choosers,
    flatten_action,
    flatten_observation,
    server_options,
    unflatten_action,
    validator_sets,
)
from edgeledger.controller.cells.observation import Observation, Stage, fixed_facts, new_rows, summarize_new_tasks

__all__ = [
    "FLAT_LIMIT",
    "MAX_VALIDATOR_SETS",
    "Array",
    "Decision",
    "Observation",
    "Stage",
    "action_sizes",
    "check",
    "choosers",
    "fixed_facts",
    "flatten_action",
    "flatten_observation",
    "like",
    "new_rows",
    "server_options",
    "summarize_new_tasks",
    "unflatten_action",
    "validator_sets",
]
