"""Notes, progress bars and tables. Results go to standard output and everything else to standard error."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rich.table
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from edgeledger.experiment.results.formatting import ResultNote, TextTable

_LINE_EVERY_S = 0.2
_FOLDED_LABEL = 18
"""A longer label is folded before its table is split."""

Advance = Callable[[float, str], None]
"""Told the share that is done, and a few words on the latest step."""


def console(stderr: bool = True) -> Console:
    """Markup is off, so that a user's `[name]` stays text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def note(text: str) -> None:
    console().print(text, style="dim", soft_wrap=True)


@contextmanager
def progress_bar(title: str, shown: bool) -> Iterator[Advance]:
    """A bar on a terminal, and otherwise a line for each tenth that takes a while."""
    screen = console()
    if not (shown and (screen.is_terminal or screen.is_jupyter)):
        tenths, printed_at = 0, time.monotonic()

        def print_line(share: float, detail: str) -> None:
            nonlocal tenths, printed_at
            if shown and int(share * 10) > tenths and (share == 1 or time.monotonic() - printed_at > _LINE_EVERY_S):
                tenths, printed_at = int(share * 10), time.monotonic()
                note(f"{title}: {share:4.0%}  {detail}".rstrip())

        yield print_line
        return

    columns = TextColumn("{task.description}", markup=False), BarColumn(20), TaskProgressColumn(), TimeElapsedColumn()
    details = TextColumn("{task.fields[detail]}", style="dim", markup=False)
    with Progress(*columns, details, console=screen, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=1, detail="")
        yield lambda share, detail: bar.update(task, completed=share, detail=detail)


def show_results(
    tables: Iterable[TextTable], findings: Iterable[ResultNote], folder: Path | None, stderr: bool
) -> None:
    screen = console(stderr)
    if not screen.is_terminal:
        screen.width = 1000  # A pipe gets each row on one line.
    screen.line()
    for table in tables:
        screen.print(table.title, style="bold")
        for columns in _fitted(table, screen.width):
            screen.print(_grid(table, columns, roomy=screen.width >= 100))
            screen.line()
    for finding in findings:
        screen.print(finding.text, style="bold red" if finding.alarming else "", soft_wrap=True)
    if folder:
        screen.print(f"Results are in {folder}", soft_wrap=True)


def _fitted(table: TextTable, width: int) -> Iterator[list[int]]:
    """The columns of a wide table, in groups that fit the screen. Each group repeats the labels."""
    widths = [max(map(len, column)) + 1 + (width >= 100) for column in zip(table.headings, *table.rows, strict=True)]
    widths[: table.labels] = (min(each, _FOLDED_LABEL) for each in widths[: table.labels])
    columns = list(range(table.labels))
    for place in range(table.labels, len(widths)):
        if len(columns) > table.labels and sum(widths[each] for each in (*columns, place)) > width + 1:
            yield columns
            columns = columns[: table.labels]
        columns.append(place)
    yield columns


def _grid(table: TextTable, columns: list[int], roomy: bool) -> rich.table.Table:
    style: dict[str, Any] = {"padding": (0, roomy, 0, 0), "pad_edge": False, "show_edge": False, "header_style": ""}
    grid = rich.table.Table(box=box.SIMPLE_HEAD, **style)
    for place in columns:
        grid.add_column(table.headings[place], justify="left" if place < table.labels else "right", overflow="fold")
    for row in table.rows:
        grid.add_row(*(row[place] for place in columns))
    return grid
