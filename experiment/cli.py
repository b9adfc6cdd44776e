"""The `edgeledger` command. Each command imports its machinery when it is called, so that `--help` is quick."""

import atexit
import gc
import io
import sys
import threading
from typing import Annotated

import typer

from edgeledger.deploy.errors import DeployError
from edgeledger.experiment.commands import calibrate, compare, deploy, ledger, report, run, scenario
from edgeledger.experiment.commands.common import ExitStatus, show_notes
from edgeledger.experiment.running.signals import treat_endings_as_interrupts
from edgeledger.experiment.running.streams import output_may_close
from edgeledger.scenario.errors import BadInput

_IMPORTING_S = 3.0

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(run.app)
app.add_typer(compare.app)
app.add_typer(report.app)
app.add_typer(calibrate.app)
app.add_typer(deploy.app)
app.add_typer(scenario.app, name="scenario")
app.add_typer(ledger.app, name="ledger")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("edgeledger"))
        raise typer.Exit


@app.callback()
def _edgeledger(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A testbed for trusted task offloading at the edge. Start with `edgeledger run`.

    Exit status: 0 done, 1 failed, 2 bad input, 3 not faithful, 130 interrupted.
    """


def _spare_imports_the_collector() -> None:
    """The libraries' objects all stay. Searching them for garbage as they load, and at the exit, only takes time."""
    gc.disable()
    timer = threading.Timer(_IMPORTING_S, gc.enable)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)


def main() -> None:
    _spare_imports_the_collector()
    treat_endings_as_interrupts()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal that is not UTF-8 still gets the results.
    try:
        with output_may_close():
            app(prog_name="edgeledger")
    except (BadInput, DeployError, OSError) as error:
        with output_may_close():
            print(f"error: {error}", file=sys.stderr)
            show_notes(error)
        sys.exit(ExitStatus.BAD_INPUT if isinstance(error, BadInput) else ExitStatus.FAILED)


if __name__ == "__main__":
    main()
