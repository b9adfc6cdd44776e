"""What the loader derives from data files, such as which label is which cell, for `scenario check` to print."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_FIRST_SHOWN = 7

_lines: ContextVar[list[str] | None] = ContextVar("mapping_lines", default=None)


@contextmanager
def recorded_mappings() -> Iterator[list[str]]:
    """A line for each mapping of the scenarios that are loaded inside the block."""
    lines: list[str] = []
    token = _lines.set(lines)
    try:
        yield lines
    finally:
        _lines.reset(token)


def record(subject: str, text: str) -> None:
    if (lines := _lines.get()) is not None:
        lines.append(f"{subject}: {text}")


def listed(count: int, describe: Callable[[int], str]) -> str:
    """All the items of a short list, or the first few and the last of a long one."""
    if count <= _FIRST_SHOWN + 2:
        return ", ".join(map(describe, range(count)))
    hidden = f"({count - _FIRST_SHOWN - 1:,} more)"
    return ", ".join([*map(describe, range(_FIRST_SHOWN)), hidden, describe(count - 1)])
