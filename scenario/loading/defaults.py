"""Defaults that depend on what the user has given for other keys.

A loaded scenario's `model_fields_set` leaves such a key out, so that new overrides can bring another default.
"""

from pathlib import Path

from edgeledger.scenario.loading.document import Origin, Tree
from edgeledger.scenario.loading.formats import ONE_CORE, ignores_cores
from edgeledger.scenario.loading.layers import BUILTINS
from edgeledger.scenario.schema.scenario import Scenario

_ARRIVAL_KEYS = ("rate", "burst", "trace", "counts", "classes")
_BUILT_IN = Origin("factory", Path())


def with_defaults(scenario: Scenario, tree: Tree) -> Scenario:
    """`scenario` must have just been validated from `tree`."""
    if not _is_users(tree, "reward", "omega"):
        scenario.reward.model_fields_set.discard("omega")  # Only a user's own is reported as unused.
    describes_arrivals = any(_is_users(tree, "workload", key) and tree["workload"][key] for key in _ARRIVAL_KEYS)
    if scenario.problem == "devices" and describes_arrivals and not tree.origin_of("devices", "tasks"):
        scenario = scenario.replace(devices=scenario.devices.replace(tasks="workload"))
    continuous = scenario.problem == "cells" and scenario.workload.arrivals == "continuous"
    if continuous and not tree.origin_of("cells", "server_choice"):
        scenario = scenario.replace(cells=scenario.cells.replace(server_choice="per_cell"))
        scenario.cells.model_fields_set.discard("server_choice")
    scenario._cores_ignored = ignores_cores(tree)
    return scenario


def restore_origins(tree: Tree, scenario: Scenario) -> None:
    """Make the tree of a loaded scenario's text tell again what its user gave from what was filled in."""
    if scenario.problem == "cells" and "omega" not in scenario.reward.model_fields_set:
        tree["reward"].put("omega", scenario.reward.omega, _BUILT_IN)  # An override may bring `paper-b` into force.
    if "server_choice" not in scenario.cells.model_fields_set:
        tree["cells"].pop("server_choice", None)
    if scenario.problem == "devices" and "tasks" not in scenario.devices.model_fields_set:
        del tree["devices"]["tasks"]
        tree["workload"].origins.update(dict.fromkeys(_ARRIVAL_KEYS, _BUILT_IN))
    for server in tree["servers"] if scenario._cores_ignored else ():
        server.origins["cores"] = ONE_CORE


def _is_users(tree: Tree, section: str, key: str) -> bool:
    origin = tree.origin_of(section, key)
    return origin is not None and origin.label not in BUILTINS
