"""The arguments, options and exit statuses that the commands share."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from enum import IntEnum
from typing import Annotated

import typer


class ExitStatus(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    NOT_FAITHFUL = 3
    INTERRUPTED = 130


Source = Annotated[str, typer.Argument(metavar="SCENARIO", help="A built-in scenario's name, or a file.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a scenario key. May be repeated.")
]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="Where learners train.")]
Report = Annotated[bool, typer.Option(help="Write report.html and its figures.")]
AsJson = Annotated[bool, typer.Option("--json", help="Put only the summary, as JSON, on standard output.")]


def prints_to_stderr(as_json: bool) -> AbstractContextManager[object]:
    """Keep what a user's code prints out of the JSON."""
    return redirect_stdout(sys.stderr if as_json else sys.stdout)


def show_notes(ending: BaseException) -> None:
    """A run that ends early adds notes to its exception, which say where its results are."""
    for note in getattr(ending, "__notes__", ()):
        print(note, file=sys.stderr)


def show_leftovers() -> None:
    """Say where earlier commands left ledgers that they did not fetch."""
    from edgeledger.deploy.engines.leftovers import sweep

    for sentence in sweep():
        print(sentence, file=sys.stderr)
