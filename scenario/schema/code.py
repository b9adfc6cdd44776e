"""The keys that name a user's function or class."""

from pathlib import Path

from edgeledger.scenario.schema.units import Section


def split_reference(value: object) -> object:
    if not isinstance(value, str):
        return value
    file, _, name = value.rpartition(":")
    if not file:
        raise ValueError("name the file and what to take from it, like mine.py:name")
    return {"file": file, "name": name}


class Code(Section):
    """A function or class in a user's Python file; `file.py:name` is short for it."""

    file: Path
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


class TaskFunction(Code):
    exact: bool = True
    """Whether the same payload always gives the same bytes, so that an audit can compare them."""
