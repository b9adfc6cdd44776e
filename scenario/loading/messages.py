"""Say what is wrong with a scenario: the file and line, the key, and the fix."""

import re
import reprlib
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from edgeledger.scenario.errors import printable
from edgeledger.scenario.loading.document import Tree
from edgeledger.scenario.loading.layers import item_names
from edgeledger.scenario.loading.mistakes import Mistake
from edgeledger.scenario.schema.keys import all_keys, nearest, nearest_key
from edgeledger.scenario.schema.sources import UNION_TAGS

_ADVICE = {
    "missing": "this is needed; add it",
    "greater_than": "must be above {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "less_than": "must be below {lt:g}",
    "less_than_equal": "the limit is {le:,}",
    "too_short": "needs at least {min_length} item",
    "too_long": "the limit is {max_length:,} items",
    "tuple_type": "must be a list, like [a, b]",
    "string_type": "must be text; put quotes around it",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "float_parsing": "must be a plain number, like 0.5 or 1e-9",
    "int_parsing": "must be a whole number",
    "path_type": "must be a file's path",
    "datetime_from_date_parsing": "must be a timestamp like 2024-01-31 10:00:00, or seconds like 60 s",
    "finite_number": "must be a finite number",
    "value_error": "{error}",
}


def from_validation(error: ValidationError) -> Iterator[Mistake]:
    details = error.errors(include_url=False)
    parents = {detail["loc"][:-depth] for detail in details for depth in range(1, len(detail["loc"]))}
    for detail in details:
        # A list whose items are wrong is also reported as too short.
        if detail["loc"] not in parents:
            yield (
                tuple(step for step in detail["loc"] if step not in ("constant", "each", *UNION_TAGS)),
                _advice(detail),
            )


def _advice(detail: ErrorDetails) -> str:
    kind, path, given = detail["type"], detail["loc"], detail["input"]
    if kind == "missing" and isinstance(path[-1], int):
        return "the list takes two items; add this one"
    if kind == "missing" and path[-1] == "unit":
        return "a column of quantities needs one, like {column: Size, unit: kbit}"
    if kind == "extra_forbidden":
        return f"unknown key; {nearest_key(path)}"
    if path == ("format",):
        return "this version of edgeledger reads formats 1 and 2; upgrade it, or check the number"
    if kind == "literal_error":
        choices = re.findall("'(.*?)'", detail["ctx"]["expected"])
        return f"{reprlib.repr(given)} is not a choice; {nearest(str(given), choices)}"
    if kind == "model_type":
        prefix = "".join("*." if isinstance(step, int) else f"{step}." for step in path)
        keys = [key.removeprefix(prefix) for key in all_keys() if key.rpartition(".")[0] == prefix[:-1]]
        return f"must be a mapping, with keys from {', '.join(keys)}"
    if kind in _ADVICE:
        return _ADVICE[kind].format(**detail.get("ctx", {}))
    return detail["msg"].replace("Input should", "must").replace("String should", "must")


def located(mistake: Mistake, tree: Tree, source: str, *, quote: bool = False) -> str:
    """One line about a mistake, which names list items where it can, and may quote the value that was written."""
    path, advice = mistake
    where, steps = source, []
    value: Any = tree
    for step in path:
        if isinstance(value, list) and isinstance(step, str):
            step = item_names(value).get(step, step)
        if isinstance(value, Tree) and step in value:
            where = str(value.origins[str(step)])
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        value = value[step] if in_list else value.get(str(step)) if isinstance(value, Tree) else None
        steps.append(str(value.get("name", step) if in_list and isinstance(value, Tree) else step))
    if not where.startswith(source):
        where = f"{source}, from {where}"
    shown = quote and isinstance(value, str | int | float) and not advice.startswith(("unknown key", "'"))
    line = ": ".join(filter(None, (where, printable(".".join(steps)), advice)))
    return f"{line} (got {reprlib.repr(value)})" if shown else line
