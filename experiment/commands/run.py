"""`edgeledger run` and `edgeledger train`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from edgeledger.experiment.commands.common import (
    AsJson,
    Device,
    ExitStatus,
    Overrides,
    Report,
    Source,
    prints_to_stderr,
    show_leftovers,
    show_notes,
)

app = typer.Typer()


@app.command()
def run(
    scenario: Source = "factory",
    on: Annotated[
        str | None,
        typer.Option(metavar="ENGINE", help="paper, twin, local (the default), docker, swarm or kubernetes."),
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="[NAME=]P",
            help="A built-in rule, a trained file, file.py:Class, or a learner to train first (the default).",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes the tasks, positions and link states.")] = 0,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder; by default a new one in runs/.")
    ] = None,
    save: Annotated[bool, typer.Option(help="Write a run folder.")] = True,
    as_json: AsJson = False,
    attach: Annotated[bool, typer.Option("--attach", help="Use the testbed that is already up.")] = False,
    baselines: Annotated[bool, typer.Option(help="Show the simulated baselines beside the result.")] = True,
    report: Report = True,
    learn: Annotated[bool, typer.Option("--learn", help="Let the controller go on learning from a live run.")] = False,
    export: Annotated[bool, typer.Option("--export", help="Also write observations, actions and rewards.")] = False,
    device: Device = "auto",
) -> None:
    """Run one policy on one scenario, and write a run folder."""
    from edgeledger.experiment.results import formatting
    from edgeledger.experiment.results.folder import to_json
    from edgeledger.experiment.running import runner, terminal
    from edgeledger.scenario.loading.load import load_scenario

    show_leftovers()
    with prints_to_stderr(as_json), _explaining_interrupts():
        result = runner.run(
            load_scenario(scenario, overrides or ()),
            on=on,
            policy=policy,
            seed=seed,
            out=out,
            save=save,
            attach=attach,
            baselines=baselines,
            report=report,
            learn=learn,
            export=export,
            device=device,
            progress=True,
        )
    summary = result.summary
    if as_json:
        print(to_json(summary))
    terminal.show_results(formatting.run_tables(summary), formatting.findings(summary), result.folder, stderr=as_json)
    if summary["interrupted"]:
        raise typer.Exit(ExitStatus.INTERRUPTED)
    if summary["ledger"]["agree"] is False:
        raise typer.Exit(ExitStatus.FAILED)
    if not summary["faithful"]:
        raise typer.Exit(ExitStatus.NOT_FAITHFUL)


@app.command()
def train(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The policy file to write.")],
    scenario: Source = "factory",
    algo: Annotated[
        str | None, typer.Option(metavar="NAME", help="The learner; by default the problem's best.")
    ] = None,
    on: Annotated[str, typer.Option(metavar="paper|twin", help="The model to train in.")] = "twin",
    device: Device = "auto",
    seed: Annotated[int, typer.Option(metavar="N", help="The training seed.")] = 0,
    family: Annotated[
        bool,
        typer.Option("--family", help="Train on scenarios drawn at random. SCENARIO gives the problem and the reward."),
    ] = False,
    start: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Start from this trained policy.")
    ] = None,
    overrides: Overrides = None,
    tensorboard: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the learning curve there, for TensorBoard.")
    ] = None,
) -> None:
    """Train a policy, and write it to a file.

    The same command resumes an interrupted training.
    """
    from edgeledger.experiment.running import training
    from edgeledger.scenario.loading.load import load_scenario

    training.train(
        load_scenario(scenario, overrides or ()),
        out=out,
        algo=algo,
        on=on,
        device=device,
        seed=seed,
        family=family,
        start=start,
        tensorboard=tensorboard,
        progress=True,
    )
    print(f"Wrote {out}. Give it to `edgeledger run` or `edgeledger compare` as --policy.")


@contextmanager
def _explaining_interrupts() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        show_notes(interrupt)
        raise
