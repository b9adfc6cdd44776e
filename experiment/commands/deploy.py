"""`edgeledger up`, `status` and `down`, for a testbed that stands between runs, and `build` and `manifests`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeledger.experiment.commands.common import AsJson, ExitStatus, Overrides, Source, show_leftovers
from edgeledger.experiment.results.alignment import aligned

if TYPE_CHECKING:
    from edgeledger.deploy.testbed import Testbed

app = typer.Typer()
StandsOn = Annotated[
    str | None,
    typer.Option(metavar="ENGINE", help="Needed only for a testbed on kubernetes that was started from elsewhere."),
]


@app.command()
def up(
    scenario: Source = "factory",
    on: Annotated[str, typer.Option(metavar="ENGINE", help="local, docker, swarm or kubernetes.")] = "local",
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Start a testbed and leave it up, for `run --attach`."""
    from edgeledger.deploy import testbed
    from edgeledger.scenario.loading.load import load_scenario

    show_leftovers()
    _report(testbed.up(load_scenario(scenario, overrides or ()), on), as_json)


@app.command()
def status(
    keys: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Copy the operator's certificate there, for other gRPC clients.")
    ] = None,
    on: StandsOn = None,
    as_json: AsJson = False,
) -> None:
    """Show the testbed that is up. Fails if there is none, or if a node does not answer."""
    from edgeledger.deploy import testbed
    from edgeledger.deploy.keys import export_certificate

    show_leftovers()
    standing = testbed.standing(on)
    if keys:
        export_certificate(standing.identity, keys)
    _report(standing, as_json)


@app.command()
def down(
    purge: Annotated[bool, typer.Option("--purge", help="Delete the nodes' ledgers too.")] = False, on: StandsOn = None
) -> None:
    """Remove the testbed that is up, and what crashed runs left. Ledgers are kept."""
    from edgeledger.deploy import testbed

    if not testbed.down(keep_ledgers=not purge, engine=on):
        print("There was nothing to remove.")
    elif purge:
        print("Removed, with the ledgers.")
    else:
        print("Removed. The nodes' ledgers are kept until `edgeledger down --purge`.")
    show_leftovers()


@app.command()
def build(
    scenario: Source = "factory",
    overrides: Overrides = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show all that Docker says, not only the steps.")] = False,
) -> None:
    """Build the node and controller images, and print their names. With EDGELEDGER_REGISTRY, push them too.

    The node image gets the files and packages of the scenario's task function.
    """
    from edgeledger.deploy.bundle import Bundle
    from edgeledger.deploy.engines import images
    from edgeledger.deploy.engines.daemon import session
    from edgeledger.deploy.settings import setting
    from edgeledger.scenario.loading.load import load_scenario

    bundle = Bundle.of(load_scenario(scenario, overrides or ()).workload.function)
    with session() as client:
        for kind in images.KINDS:
            name = images.built(client, kind, verbose, bundle)
            print(images.push(name) if setting("REGISTRY") else name)


@app.command()
def manifests(scenario: Source = "factory", overrides: Overrides = None) -> None:
    """Print a testbed's Kubernetes objects, with new keys in their Secrets, for `kubectl apply -f -`."""
    from edgeledger.deploy.compose import as_yaml
    from edgeledger.deploy.engines.kubernetes.engine import plan_of
    from edgeledger.deploy.engines.kubernetes.objects import objects
    from edgeledger.deploy.settings import setting
    from edgeledger.deploy.topology import Topology
    from edgeledger.scenario.loading.load import load_scenario

    plan = plan_of(setting("TESTBED"), Topology.of(load_scenario(scenario, overrides or ())))
    print("---\n".join(map(as_yaml, objects(plan))), end="")


def _report(testbed: "Testbed", as_json: bool) -> None:
    unhealthy = dict.fromkeys(testbed.silent(testbed.endpoints, timeout_s=3.0), "no answer")
    unhealthy |= {name: ending.how for name, ending in testbed.ended().items()}
    nodes = [
        {
            "node": name,
            "role": member.role,
            "address": testbed.address(name),
            "metrics": testbed.metrics_url(name),
            "state": unhealthy.get(name, "healthy"),
        }
        for name, member in testbed.identity.members.items()
    ]
    monitors = {"prometheus": testbed.prometheus_url, "grafana": testbed.grafana_url}
    if as_json:
        report: dict[str, Any] = {"format": 1, "engine": testbed.engine, "healthy": not unhealthy, "nodes": nodes}
        print(json.dumps(report | monitors, indent=2))
    else:
        print("\n".join(aligned([list(nodes[0]), *(list(node.values()) for node in nodes)])))
        print(f"{sum(node['state'] == 'healthy' for node in nodes)} of {len(nodes)} nodes healthy on {testbed.engine}.")
        for name, url in monitors.items():
            if url:
                print(f"{name.title()}: {unhealthy.get(name, url)}")
    if unhealthy:
        raise typer.Exit(ExitStatus.FAILED)
