"""The schema as a list of dotted keys, and as JSON Schema."""

import ast
import inspect
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from itertools import pairwise
from typing import Any, get_args, get_origin

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Table
from edgeledger.scenario.schema.units import Section

REPLACED_BY_FILES = {
    "workload.trace": ("workload.rate", "workload.burst"),
    "workload.counts": ("workload.rate", "workload.burst"),
    "workload.trace.end": ("workload.cycles", "workload.cycles_per_bit"),
    "workload.trace.size": ("workload.size",),
    "workload.trace.cycles": ("workload.cycles", "workload.cycles_per_bit"),
    "workload.trace.cycles_per_bit": ("workload.cycles", "workload.cycles_per_bit"),
    "workload.trace.deadline": ("workload.deadline", "workload.deadline_per"),
    "cells.sites": ("radio.gain.far",),
    "devices.sites": ("devices.mobility",),
    "devices.movement": ("devices.mobility",),
}
"""Keys that have no effect beside a data file or one of its columns."""
FITTED_TO_FILES = {
    "workload.trace": ("duration",),
    "workload.trace.device": ("devices.count",),
    "workload.counts": ("duration",),
    "workload.counts.device": ("devices.count",),
    "servers.sites": ("devices.area",),
    "cells.sites": ("cells.count",),
    "devices.sites": ("devices.count", "devices.area"),
    "devices.movement": ("devices.count", "devices.area", "duration"),
}
"""Keys that follow from a data file unless the user gives them."""
DATA_SECTIONS = (
    *("workload.trace", "workload.counts"),
    *("servers.sites", "cells.sites", "devices.sites", "devices.movement"),
    *("radio.rate", "links.pairs.rate", "network.links.rate"),
)
"""The sections that name data files."""
_CLASS_KEYS = (("rate",), ("burst",), ("size",), ("cycles", "cycles_per_bit"), ("deadline",), ("result_size",))


@cache
def all_keys() -> tuple[str, ...]:
    """Every key that a file may hold, sections too, with `*` for a list's item."""
    return ("extends", *_keys_under(Scenario, ""))


def _keys_under(kind: Any, prefix: str) -> Iterator[str]:
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Section):
        for name, field in kind.model_fields.items():
            if field.annotation is Table:
                continue
            key = prefix + (field.alias or name)
            yield key
            yield from _keys_under(field.annotation, f"{key}.")
    else:
        for inner in get_args(kind):
            yield from _keys_under(inner, f"{prefix}*." if get_origin(kind) is tuple else prefix)


def holders(root: Any, key: str) -> list[tuple[Any, str]]:
    """The sections that hold a dotted key, one for each item of a list on the way, each with the key's last step.

    `root` is a scenario, or the mappings that one is about to be made from.
    """
    *steps, name = key.split(".")
    sections = [root]
    for step in steps:
        values = [dict(section).get(step) for section in sections]
        items = [item for value in values for item in (value if isinstance(value, list | tuple) else [value])]
        sections = [item for item in items if isinstance(item, dict | Section)]
    return [(section, name) for section in sections]


def is_set(root: Any, key: str) -> bool:
    return any(dict(section).get(name) for section, name in holders(root, key))


def replaced_keys(root: Any) -> Iterator[str]:
    """The keys that have no effect beside a data file, or because every class gives its own."""
    yield from (key for file, keys in REPLACED_BY_FILES.items() if is_set(root, file) for key in keys)
    classes = [dict(section) for section, _ in holders(root, "workload.classes.name")]
    for names in _CLASS_KEYS if classes else ():
        if all(any(each.get(name) is not None for name in _with_graph(names)) for each in classes):
            yield from (f"workload.{name}" for name in names)


def _with_graph(names: tuple[str, ...]) -> tuple[str, ...]:
    """A graph gives a class its cycles."""
    return (*names, "graph") if "cycles" in names else names


def nearest(word: str, valid: Iterable[str]) -> str:
    """Advice for someone who wrote `word` and had to write one of `valid`."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    if close := get_close_matches(word.lower()[:100], by_lower_case, n=1):
        return f"did you mean {by_lower_case[close[0]]}?"
    choices = list(by_lower_case.values())
    return f"choose from {', '.join(choices[:24])}{', ...' * (len(choices) > 24)}"


def nearest_key(path: tuple[str | int, ...]) -> str:
    """Advice on an unknown key: where it belongs if it is only misplaced, or else its nearest sibling."""
    parent = ".".join("*" if isinstance(step, int) else step for step in path[:-1])
    advice = nearest(str(path[-1]), (key.split(".")[-1] for key in all_keys() if key.rpartition(".")[0] == parent))
    homes = [key for key in all_keys() if f".{key}".endswith(f".{path[-1]}")]
    return f"{advice} (this key belongs at {min(homes, key=len)})" if homes else advice


def _docstrings(section: type[Section]) -> dict[str, str]:
    """Those under its fields. Pydantic can read them too, but only on import, which every command would pay for."""
    found = {}
    for kind in reversed(section.__mro__[: section.__mro__.index(Section)]):
        if not issubclass(kind, Section) or kind.__pydantic_generic_metadata__["origin"]:
            continue  # A class such as `Normal[Bits]` has no source of its own.
        (definition,) = ast.parse(inspect.getsource(kind)).body
        for pair in pairwise(getattr(definition, "body", ())):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return {name: text for name, text in found.items() if name in section.model_fields}


class _ForFiles(GenerateJsonSchema):
    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Defaults are left out: they are held in SI numbers, which a file may not use."""
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described, section = super().model_schema(schema), schema["cls"]
        for name, text in _docstrings(section).items():
            key = section.model_fields[name].alias or name
            if key in described["properties"]:
                described["properties"][key]["description"] = text
        return described

    def field_is_required(self, field: Any, total: bool) -> bool:
        """Any key may come from `extends`."""
        return False


def json_schema() -> dict[str, Any]:
    """For editors, which then complete and check scenario files."""
    schema = Scenario.model_json_schema(schema_generator=_ForFiles)
    extends = {"type": "string", "description": "A built-in scenario or a file that this one starts from."}
    schema["properties"] = {"extends": extends, **schema["properties"]}
    return {"$schema": _ForFiles.schema_dialect, **schema}
