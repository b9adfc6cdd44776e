"""Read YAML into plain values that remember where each key was written.

This builds on the parser's events, because `yaml.safe_load` keeps the last of two equal keys, recurses without bound,
and follows YAML 1.1, where `no` is false, `10:30` is 630, `010` is 8 and `1e9` is text.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from edgeledger.scenario import limits
from edgeledger.scenario.errors import BadInput, printable

FREE_SECTIONS = ("learner", "policy")
"""The keys in these mean only what a learner or a policy makes of them."""

_WORDS = {"true": True, "false": False, "null": None, "~": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_BLANK_HINTS = {"\t": "indent with spaces, not tabs", "\xa0": "retype the no-break space on this line or the last"}
_SYNTAX_HINT = "check the indentation, and put quotes around text that holds : # , [ ] { } or starts with * & !"


@dataclass(frozen=True)
class Origin:
    """Where something was written."""

    label: str
    folder: Path
    """What a relative path in it starts from."""
    line: int | None = None
    """None on the command line."""

    def __str__(self) -> str:
        return f"{self.label}:{self.line}" if self.line else self.label


class Tree(dict[str, Any]):
    """A mapping, and the origin of each of its keys."""

    def __init__(self) -> None:
        self.origins: dict[str, Origin] = {}

    def put(self, key: str, value: Any, origin: Origin) -> None:
        self[key], self.origins[key] = value, origin

    def put_in(self, section: str, key: str, value: Any, origin: Origin) -> None:
        """Set a section's key. A section that is not a mapping stays, for validation to refuse."""
        if self.get(section) is None:
            self.put(section, Tree(), origin)
        if isinstance(self[section], Tree):
            self[section].put(key, value, origin)

    def origin_of(self, section: str, key: str) -> Origin | None:
        """Where a section's key was given a value, if anywhere."""
        found = self.get(section)
        return found.origins[key] if isinstance(found, Tree) and found.get(key) is not None else None


def copied(value: Any) -> Any:
    """A deep copy in which, unlike in `copy.deepcopy`'s, nothing appears twice."""
    if isinstance(value, Tree):
        copy = Tree()
        for key, inner in value.items():
            copy.put(key, copied(inner), value.origins[key])
        return copy
    return [copied(item) for item in value] if isinstance(value, list) else value


def scalar(text: str) -> Any:
    """What unquoted text means: a number, a truth value or null if it plainly is one, and otherwise itself."""
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)


def read_yaml(data: bytes, origin: Origin) -> Any:
    try:
        return _Builder(data, origin).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        near = b"".join(data.splitlines()[max(line - 1, 0) : line + 1])
        hint = next((hint for blank, hint in _BLANK_HINTS.items() if blank.encode() in near), _SYNTAX_HINT)
        raise BadInput(f"{_on_line(origin, line)}: this is not valid YAML ({error.problem}); {hint}") from None
    except yaml.reader.ReaderError as error:
        where = _on_line(origin, data.count(b"\n", 0, error.position))
        raise BadInput(f"{where}: this is not UTF-8 text ({error.reason}); save the file as UTF-8") from None


def _on_line(origin: Origin, index: int) -> Origin:
    return replace(origin, line=index + 1) if origin.line else origin


class _Builder:
    def __init__(self, data: bytes, origin: Origin) -> None:
        self._events = yaml.parse(data, yaml.CBaseLoader)
        self._origin = origin
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Any:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        value = self._value(next(self._events), ()) if next(starts, None) else None
        for start in starts:
            if getattr(next(self._events), "value", None) != "":
                raise self._refusal(start, (), "a second document starts here; keep one scenario to a file")
        return value

    def _refusal(self, event: Any, path: tuple[str, ...], problem: str) -> BadInput:
        key = f"{printable('.'.join(path[:6]))}: " if path else ""
        return BadInput(f"{_on_line(self._origin, event.start_mark.line)}: {key}{problem}")

    def _count(self, event: Any, path: tuple[str, ...], values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, len(path) + depth)
        if self._values > limits.YAML_VALUES:
            raise self._refusal(event, path, f"the limit is {limits.YAML_VALUES:,} values, with aliases written out")
        if self._deepest > limits.YAML_DEPTH:
            raise self._refusal(event, path, f"the limit is {limits.YAML_DEPTH} levels of nesting")

    def _value(self, event: Any, path: tuple[str, ...]) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refusal(event, path, f"*{event.anchor} needs a finished &{event.anchor} above it")
            value, values, depth = self._anchors[event.anchor]
            self._count(event, path, values, depth)
            return copied(value)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._refusal(event, path, f"tags are not supported; remove {event.tag}")
        values_before, deepest_before, self._deepest = self._values, self._deepest, 0
        self._count(event, path, 1, 0)
        if isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, (*path, str(len(value)))))
        elif event.style or event.tag:
            value = event.value
        elif event.value or not path:
            value = scalar(event.value)
        else:
            raise self._refusal(event, path, "there is no value; give one, remove the key, or write null to reset it")
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - values_before, self._deepest - len(path)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _mapping(self, path: tuple[str, ...]) -> Tree:
        tree = Tree()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._refusal(event, path, "a key must be plain text")
            key = event.value
            if key in tree:
                raise self._refusal(event, (*path, key), f"already given at {tree.origins[key]}; keep one of the two")
            start: Any = event.start_mark
            tree.put(key, self._value(next(self._events), (*path, key)), _on_line(self._origin, start.line))
        shared = tree.pop("<<", [])
        for base in shared if isinstance(shared, list) else [shared]:
            if not isinstance(base, Tree):
                raise self._refusal(event, path, "<< takes a mapping, or a list of them")
            for key, value in base.items():
                if key not in tree:
                    tree.put(key, value, base.origins[key])
        return tree
