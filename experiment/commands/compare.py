"""`edgeledger compare` and `edgeledger reproduce`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from edgeledger.experiment.commands.common import (
    AsJson,
    Device,
    ExitStatus,
    Overrides,
    Report,
    Source,
    prints_to_stderr,
)
from edgeledger.scenario.errors import BadInput

app = typer.Typer()


class _SeveralPolicies(TyperCommand):
    """Reads `--policy a b` as `--policy a --policy b`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for word in args:
            if spelled[-2:-1] == ["--policy"] and not word.startswith("-"):
                spelled.append("--policy")
            spelled.append(word)
        return super().parse_args(ctx, spelled)


@app.command(cls=_SeveralPolicies)
def compare(
    scenario: Source = "factory",
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            metavar="[NAME=]P...",
            help="As for run. Differences are from the first. By default the baselines, or in a sweep one of them.",
        ),
    ] = None,
    seeds: Annotated[
        str, typer.Option(metavar="N|LIST", help="Evaluate on seeds 0 to N-1, or on a list such as 3,7,100-129.")
    ] = "10",
    training_seeds: Annotated[int, typer.Option(metavar="N", help="Train each learner N times.")] = 3,
    sweeps: Annotated[
        list[str] | None,
        typer.Option("--sweep", metavar="KEY=V1,V2,...", help="Vary a key, such as policy.V. Several make a grid."),
    ] = None,
    measures: Annotated[
        list[str] | None,
        typer.Option("--measure", metavar="[NAME=]FILE.py:F", help="Also measure each episode with your function."),
    ] = None,
    on: Annotated[
        str, typer.Option(metavar="ENGINE", help="paper, twin, local, docker, swarm or kubernetes.")
    ] = "twin",
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder; by default one in runs/.")] = None,
    jobs: Annotated[str, typer.Option(metavar="N|all", help="Processes to work in; all is one for each core.")] = "1",
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on the cluster of this Dask scheduler.")
    ] = None,
    tasks: Annotated[bool, typer.Option("--tasks", help="Keep a row for each task, in tasks.parquet.")] = False,
    as_json: AsJson = False,
    report: Report = True,
    device: Device = "auto",
) -> None:
    """Compare policies on paired seeds, across a sweep.

    The same command resumes where it stopped.
    """
    from edgeledger.experiment.comparing import comparison
    from edgeledger.experiment.comparing.seeds import parse_seeds
    from edgeledger.experiment.results.folder import to_json
    from edgeledger.experiment.results.formatting import ResultNote
    from edgeledger.experiment.running import terminal
    from edgeledger.scenario.loading.load import load_scenario

    sweep = dict(map(_split_sweep, sweeps or ()))
    if len(sweep) < len(sweeps or ()):
        raise BadInput("--sweep: a key is swept twice; list all its values in one --sweep")
    with prints_to_stderr(as_json):
        result = comparison.compare(
            load_scenario(scenario, overrides or ()),
            policies=policies or None,
            seeds=parse_seeds(seeds),
            training_seeds=training_seeds,
            sweep=sweep,
            measures=measures,
            on=on,
            out=out,
            jobs=_parse_jobs(jobs),
            cluster=cluster,
            tasks=tasks,
            report=report,
            device=device,
            progress=True,
        )
    if as_json:
        print(to_json(result.summary))
    tables, findings = result.tables, result.findings
    if sweep and terminal.console(stderr=as_json).is_terminal:
        # The full tables would be split to fit the screen, and each part would repeat every point.
        tables = result._statistics.brief_tables()
        findings = [*findings, ResultNote(f"The other measures are in {'report.html' if report else 'means.csv'}.")]
    terminal.show_results(tables, findings, result.folder, stderr=as_json)
    if not result.summary["faithful"]:
        raise typer.Exit(ExitStatus.NOT_FAITHFUL)


@app.command()
def reproduce(
    figures: Annotated[
        list[str] | None,
        typer.Argument(metavar="FIGURE...", help="a5 to a11, b3 to b5, or finality. By default, all."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A budget of about five minutes.")] = False,
    full: Annotated[bool, typer.Option("--full", help="The papers' own budget.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder; by default one in runs/.")] = None,
    device: Device = "auto",
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="Trainings at once; each takes about 1 GB.")] = 2,
) -> None:
    """Regenerate the papers' figures, and test their claims.

    The same command resumes where it stopped.
    """
    from edgeledger.experiment.papers import reproduction
    from edgeledger.experiment.running import terminal

    if quick and full:
        raise BadInput("--quick and --full are two budgets; give one at most")
    budget = "quick" if quick else "full" if full else "default"
    folder, tables, findings = reproduction.reproduce(figures or (), budget, out, device, jobs)
    terminal.show_results(tables, findings, folder, stderr=False)
    if findings:
        raise typer.Exit(ExitStatus.NOT_FAITHFUL)


def _parse_jobs(text: str) -> int | Literal["all"]:
    try:
        return "all" if text == "all" else int(text)
    except ValueError:
        raise BadInput(f"--jobs: give a number, or `all` for a job on each core, not {text!r}") from None


def _split_sweep(text: str) -> tuple[str, list[str]]:
    """The values are a YAML list without its brackets, so that one of them may hold commas of its own."""
    import yaml

    key, equals, values = text.partition("=")
    listed = f"[{values}]"
    try:
        nodes = next(yaml.compose_all(listed, yaml.SafeLoader)).value
    except (yaml.YAMLError, RecursionError):
        nodes = []
    if not (key and equals and nodes):
        raise BadInput(f"--sweep {text}: write KEY=V1,V2, such as reward.omega=4,6 or 'workload.rate=5/s,10/s'")
    return key.strip(), [listed[node.start_mark.index : node.end_mark.index] for node in nodes]
