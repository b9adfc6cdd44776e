"""`edgeledger scenario ...`: look at scenarios without running them."""

import json
from typing import Annotated

import typer

from edgeledger.experiment.commands.common import Overrides, Source

app = typer.Typer(help="List, show and check scenarios.", no_args_is_help=True)


@app.command("list")
def list_builtins() -> None:
    """List the built-in scenarios."""
    from edgeledger.scenario.loading.layers import BUILTINS

    for name, file in BUILTINS.items():
        first_comment = file.read_text("utf-8").partition("\n")[0].removeprefix("# ")
        typer.echo(f"{name:<11}{first_comment}")


@app.command()
def show(source: Source = "factory", overrides: Overrides = None) -> None:
    """Print a scenario with everything that it inherits, as a file that runs as it is."""
    from edgeledger.scenario.loading.load import load_scenario, scenario_text

    typer.echo(scenario_text(load_scenario(source, overrides or ())), nl=False)


@app.command()
def check(
    source: Source = "factory",
    overrides: Overrides = None,
    engine: Annotated[str, typer.Option("--on", metavar="ENGINE", help="The engine to check it for.")] = "local",
) -> None:
    """Check a scenario and the files that it names, and describe its load and what it takes from them."""
    from edgeledger.experiment.running.parameters import unused_parameters
    from edgeledger.model.overview import overview
    from edgeledger.scenario.data.mappings import recorded_mappings
    from edgeledger.scenario.loading.load import load_scenario
    from edgeledger.scenario.loading.unused import unused_keys
    from edgeledger.scenario.plugins import load_object

    with recorded_mappings() as mappings:
        scenario = load_scenario(source, overrides or ())
    unused = unused_keys(scenario, engine)
    lines, function = overview(scenario), scenario.workload.function
    for code in scenario.plugins:
        if code is not function:
            load_object(code)
    if function:
        from edgeledger.experiment.live.function_trial import try_function

        lines.append(try_function(scenario, function))
    typer.echo("\n".join([f"{source} is valid.", *lines]))
    if mappings:
        typer.echo("\n  ".join(["From the files:", *mappings]))
    if unused:
        typer.echo(f"Unused on {engine}: {', '.join(unused)}")
    if parameters := unused_parameters(scenario, {}):
        typer.echo(f"Unused unless a policy of your own takes them: {', '.join(parameters)}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of scenario files, for editors."""
    from edgeledger.scenario.schema.keys import json_schema

    typer.echo(json.dumps(json_schema(), indent=2))
