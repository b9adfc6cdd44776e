"""Bring a scenario of format 1 to format 2 without changing its meaning."""

from edgeledger.scenario.loading.document import Origin, Tree


def upgrade(tree: Tree, stated_objective: bool) -> None:
    """Change a merged scenario in place if it states format 1, whose only reward was paper B's."""
    if tree.get("format") != 1:
        return
    origin = tree.origins["format"]
    tree["format"] = 2
    if tree.get("problem") != "devices" and not stated_objective:
        _set(tree, "reward", "objective", "paper-b", origin)


def origin_of(tree: Tree, section: str, key: str) -> Origin | None:
    """Where a section's key was given a value, if anywhere."""
    found = tree.get(section)
    return found.origins[key] if isinstance(found, Tree) and found.get(key) is not None else None


def _set(tree: Tree, section: str, key: str, value: str, origin: Origin) -> None:
    if tree.get(section) is None:
        tree.put(section, Tree(), origin)
    if isinstance(tree[section], Tree):
        tree[section].put(key, value, origin)
