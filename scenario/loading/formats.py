"""Bring a scenario of format 1 to format 2 without changing its meaning."""

from collections.abc import Callable
from pathlib import Path

from edgeledger.scenario.loading.document import Origin, Tree
from edgeledger.scenario.schema.keys import DATA_SECTIONS, holders

ONE_CORE = Origin("format 1", Path())
"""The origin of a server's `cores` where that was lowered to 1."""
_COLUMN_KEYS = (
    *("cell", "device", "name", "latitude", "longitude"),
    *(f"{key}.column" for key in ("time", "size", "cycles", "cycles_per_bit", "deadline", "x", "y")),
)


def upgrade(tree: Tree, is_stated: Callable[[str, str], bool]) -> None:
    """Change a merged scenario in place if it states format 1.

    `is_stated` tells whether a section's key was given beside `format`, and not inherited.
    """
    if tree.get("format") != 1:
        return
    origin = tree.origins["format"]
    tree["format"] = 2
    _columns_as_names(tree)
    if tree.get("problem") == "devices":
        if not tree.origin_of("devices", "tasks"):
            tree.put_in("devices", "tasks", "one_a_slot", origin)
        return
    if not is_stated("reward", "objective"):
        tree.put_in("reward", "objective", "paper-b", origin)
    per_task = not tree.origin_of("cells", "server_choice") or tree["cells"]["server_choice"] == "per_task"
    if per_task and not is_stated("cells", "server_choice"):
        tree.put_in("cells", "server_choice", "per_cell", origin)
    for server, key in holders(tree, "servers.cores"):
        if type(server.get(key)) is int and server[key] > 1:
            server.put(key, 1, ONE_CORE)


def _columns_as_names(tree: Tree) -> None:
    """In format 1, `column: 2` is the column whose heading is 2, and not the second."""
    for key in (f"{section}.{column}" for section in DATA_SECTIONS for column in _COLUMN_KEYS):
        for section, name in holders(tree, key):
            if type(section.get(name)) is int:
                section[name] = str(section[name])


def ignores_cores(tree: Tree) -> bool:
    return any(server.origins.get(key) == ONE_CORE for server, key in holders(tree, "servers.cores"))
