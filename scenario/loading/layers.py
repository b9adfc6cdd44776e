"""Lay a file over the one that it extends, and `--set` over both."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from edgeledger.scenario import limits
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.document import FREE_SECTIONS, Origin, Tree, copied, read_yaml
from edgeledger.scenario.loading.formats import upgrade
from edgeledger.scenario.loading.python_values import as_yaml
from edgeledger.scenario.schema.distribution import Distribution
from edgeledger.scenario.schema.keys import FITTED_TO_FILES, holders, is_set, nearest, replaced_keys
from edgeledger.scenario.schema.units import Count

BUILTINS = {file.stem: file for file in sorted((Path(__file__).parents[1] / "builtin").glob("*.yaml"))}
MAPPING_LABEL = "the dict"
"""What messages call a scenario that has no file."""

_COUNT = TypeAdapter[int](Count)
_KINDS = tuple(Distribution.model_fields)
_DISPLACES = {
    "cycles": ("cycles_per_bit", "graph"),
    "cycles_per_bit": ("cycles", "graph"),
    "graph": ("cycles", "cycles_per_bit"),
    "file": ("steps", "random", "routers", "links"),
    "steps": ("file", "random"),
    "random": ("file", "steps"),
    "trace": ("counts",),
    "counts": ("trace",),
    "sites": ("movement",),
    "movement": ("sites",),
    **dict.fromkeys(_KINDS, _KINDS),
}
"""Giving a key drops these inherited siblings, which could not stand beside it."""


def read_layers(source: str | Path, asked_at: Origin | None = None, children: tuple[Path, ...] = ()) -> Tree:
    """A built-in scenario or a file, merged over all that it extends."""
    file = BUILTINS.get(str(source)) or (asked_at.folder if asked_at else Path()) / os.path.expanduser(source)  # noqa: PTH111
    label = str(source if source in BUILTINS else file)
    asker = f"{asked_at}: extends: " if asked_at else ""
    if not os.path.exists(file):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        advice = nearest(str(source), BUILTINS)
        raise BadInput(f"{asker}{label}: there is no such file or built-in scenario; {advice}")
    if file.resolve() in children:
        raise BadInput(f"{asker}{label} is already being extended; break the circle")
    if len(children) > limits.EXTENDS_DEPTH:
        raise BadInput(f"{asker}the limit is {limits.EXTENDS_DEPTH} files, one extending the next")
    origin = Origin(label, file.parent, line=1)
    tree = read_yaml(_read_bytes(file), origin)
    if not isinstance(tree, Tree):
        raise BadInput(f"{label}: a scenario is a mapping of keys to values; start it with `extends: factory`")
    if "name" not in tree:
        tree.put("name", file.stem[:200], origin)
    return _over_its_parent(tree, (*children, file.resolve()))


def read_mapping(source: Mapping[str, Any]) -> Tree:
    """A mapping with the keys of a file, merged over all that it extends. Paths start from the working folder."""
    text = as_yaml(source, MAPPING_LABEL)
    return _over_its_parent(read_yaml(text.encode(errors="surrogatepass"), Origin(MAPPING_LABEL, Path())), ())


def _over_its_parent(tree: Tree, files: tuple[Path, ...]) -> Tree:
    """`files` are those that are being read."""
    base = Tree()
    if "extends" in tree:
        parent = tree.pop("extends")
        if not isinstance(parent, str):
            raise BadInput(f"{tree.origins['extends']}: extends: name one built-in scenario or file, like factory")
        base = read_layers(parent, tree.origins["extends"], files)
    merged = _merge(base, tree)
    upgrade(merged, lambda section, key: tree.origin_of(section, key) is not None)
    return merged


def _read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(limits.SCENARIO_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}; name a scenario file that can be read") from None
    if len(data) > limits.SCENARIO_BYTES:
        raise BadInput(f"{file}: the limit for a scenario file is {limits.SCENARIO_BYTES:,} bytes")
    return data


def _merge(base: Tree, over: Tree, is_free: bool = False) -> Tree:
    """Mappings merge. Lists, distributions and single values replace, and null resets a key to its default."""
    for key, value in over.items():
        for displaced in _DISPLACES.get(key, ()) if value is not None and not is_free else ():
            base.pop(displaced, None)
    for key, value in over.items():
        if isinstance(value, Tree):
            inherited = base[key] if isinstance(base.get(key), Tree) else Tree()
            value = _merge(inherited, value, is_free or key in FREE_SECTIONS)
        base.put(key, value, over.origins[key])
    return base


def drop_replaced(tree: Tree) -> None:
    """Drop what a built-in scenario says about things that a user's data files or classes decide."""
    fitted = [key for file, keys in FITTED_TO_FILES.items() if is_set(tree, file) for key in keys]
    for key in (*replaced_keys(tree), *fitted):
        for section, name in holders(tree, key):
            if name in section and section.origins[name].label in BUILTINS:
                del section[name]


def apply_override(tree: Tree, override: str, source: str) -> None:
    """Apply one `KEY=VALUE`. In a list, a step of the key is an index, an item's name, or `*`."""
    origin = Origin(f"{source} with --set {override[:100]}", Path())
    key, _, text = (part.strip() for part in override.partition("="))
    steps = re.sub(r"\[([^]]*)]", r".\1", key).split(".")
    if not text or not all(steps) or len(steps) > limits.YAML_DEPTH:
        raise BadInput(f"{origin}: write KEY=VALUE, like workload.rate=20/s")
    if key == "extends":
        raise BadInput(f"{origin}: extends belongs in a file; name the scenario that you want in place of {source}")
    _assign(tree, steps, read_yaml(os.fsencode(text), origin), origin, steps[0] in FREE_SECTIONS)
    upgrade(tree, lambda section, key: (given := tree.origin_of(section, key)) is not None and given.line is None)


def _assign(within: Any, steps: list[str], value: Any, origin: Origin, is_free: bool) -> Any:
    """`within`, after setting what `steps` lead to."""
    if not steps:
        both_merge = isinstance(within, Tree) and isinstance(value, Tree)
        return _merge(within, copied(value), is_free) if both_merge else copied(value)
    if isinstance(within, list):
        indices, rest = _select(within, steps, origin)
        for index in indices:
            within[index] = _assign(within[index], rest, value, origin, is_free)
        return within
    tree, over = within if isinstance(within, Tree) else Tree(), Tree()
    if steps[0].isdecimal() or steps[0] == "*":
        raise BadInput(f"{origin}: the scenario has no list there to pick from; set the whole list, like KEY=[a, b]")
    over.put(steps[0], _assign(tree.pop(steps[0], None), steps[1:], value, origin, is_free), origin)
    return _merge(tree, over, is_free)


def _select(items: list[Any], steps: list[str], origin: Origin) -> tuple[range | list[int], list[str]]:
    """The indices that the first steps pick, and the steps that are left. A name may hold dots."""
    if steps[0] == "*":
        return range(len(items)), steps[1:]
    if steps[0] not in item_names(items) and not steps[0].isdecimal():
        expand_counts(items)
    names = item_names(items)
    for length in range(len(steps), 0, -1):
        if (name := ".".join(steps[:length])) in names:
            return [names[name]], steps[length:]
    if re.fullmatch(r"[0-9]{1,9}", steps[0]) and int(steps[0]) < len(items):
        return [int(steps[0])], steps[1:]
    by_name = f", or by name: {nearest(steps[0], names)}" if names else ""
    raise BadInput(f"{origin}: the list has no item {steps[0]}; pick one of its {len(items)} from 0 up{by_name}")


def item_names(items: list[Any]) -> dict[str, int]:
    return {str(item["name"]): index for index, item in enumerate(items) if isinstance(item, Tree) and "name" in item}


def _count(entry: Any) -> int:
    if not isinstance(entry, Tree) or "name" not in entry or entry.get("sites"):
        return 0
    try:
        return _COUNT.validate_python(entry.get("count"))
    except ValidationError:
        return 0


def expand_counts(servers: list[Any]) -> None:
    """Turn each `{name: edge, count: 2}` into edge-1 and edge-2. A bad count stays, for validation to refuse."""
    entries, servers[:] = list(servers), []
    for entry in entries:
        count = _count(entry)
        if not 0 < count <= limits.SERVERS - len(servers):
            servers.append(entry)
            continue
        del entry["count"]
        for number in range(1, count + 1):
            servers.append(copied(entry))
            servers[-1]["name"] = f"{entry['name']}-{number}"
