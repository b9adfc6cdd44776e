"""Start, find and stop testbeds, on any live engine.

`start` makes one for a single run, and any number can exist at once. `up` makes the standing one, which `attach` uses
and `down` removes; `EDGELEDGER_TESTBED` gives it another name.
"""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from edgeledger.deploy.compose import METRICS_PORT
from edgeledger.deploy.engines import containers, labelled, leftovers, local, swarm
from edgeledger.deploy.engines.daemon import NoDocker, session
from edgeledger.deploy.engines.file_limit import ensure_file_handles
from edgeledger.deploy.engines.handle import Engine, Testbed
from edgeledger.deploy.engines.ports import Ports
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.settings import folder_of, ledgers_of, setting
from edgeledger.deploy.topology import Topology
from edgeledger.runtime.identity import Identity
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

__all__ = ["Engine", "Testbed", "attach", "check", "down", "standing", "start", "up"]

_ANSWER_S = 15.0


def check(scenario: Scenario, engine: Engine) -> None:
    """Refuse at once what this host cannot start, so that nobody trains for minutes to find that out."""
    ensure_file_handles(len(scenario.nodes))
    if engine != "local":
        with session() as client:
            if engine == "swarm":
                swarm.check(client, Topology.of(scenario))
            containers.check(client)


def start(scenario: Scenario, engine: Engine = "local") -> AbstractContextManager[Testbed]:
    """A testbed of its own for one `with` block, healthy on entry and removed on exit."""
    check(scenario, engine)
    topology = Topology.of(scenario)
    return local.transient(topology) if engine == "local" else _transient_containers(topology, engine)


@contextmanager
def attach(scenario: Scenario) -> Iterator[Testbed]:
    """The standing testbed, if it is healthy and fits the scenario. It stays up afterwards."""
    ensure_file_handles(len(scenario.nodes))
    testbed = standing()
    if misfit := Topology.of(scenario).misfit(testbed):
        raise BadInput(f"{scenario.name}: {misfit}; run `edgeledger down`, then `edgeledger up` with this scenario")
    if silent := testbed.silent(testbed.endpoints, _ANSWER_S):
        raise DeployError(f"The testbed has no answer from {', '.join(silent)}. Take it down and bring it up again.")
    yield testbed


def up(scenario: Scenario, engine: Engine) -> Testbed:
    """Start the standing testbed, unless the very same is up already."""
    topology = Topology.of(scenario)
    with _standing_name() as name:
        if found := _find():
            if found.engine != engine or topology.misfit(found) or found.ended():
                raise DeployError(f"Another testbed, or part of one, is up on {found.engine}. Run `edgeledger down`.")
            return found
        check(scenario, engine)
        _clear(name)
        try:
            if engine == "local":
                return local.launch(topology, folder_of(name), ledgers_of(name))
            return _launch_containers(name, topology, engine, transient=False)
        except BaseException:
            with suppress(DeployError):
                _clear(name)
            raise


def standing() -> Testbed:
    """The testbed that is up, healthy or not."""
    if found := _find():
        return found
    raise DeployError("No testbed is up. Start one with `edgeledger up` or with Compose.")


def down(keep_ledgers: bool = True) -> bool:
    """Remove the standing testbed, and what crashed runs left. Returns whether there was anything."""
    with _standing_name() as name:
        return _clear(name, keep_ledgers)


def _find() -> Testbed | None:
    if keys := os.environ.get("EDGELEDGER_KEYS"):
        return _from_inside(Path(keys))
    name = setting("TESTBED")
    if testbed := local.find(folder_of(name), ledgers_of(name)):
        return testbed
    with suppress(NoDocker), session() as client:
        return swarm.find(client, name) or containers.find(client, name)
    return None


@contextmanager
def _standing_name() -> Iterator[str]:
    """Held by one command at a time, so that none clears away what another is starting."""
    name = setting("TESTBED")
    folder_of(name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with folder_of(name).with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield name


def _clear(name: str, keep_ledgers: bool = True) -> bool:
    folder = folder_of(name)
    removed = local.stop(folder)
    try:
        with session() as client:
            removed += labelled.remove(client, name, keep_ledgers) + labelled.discard_orphans(client, keep_ledgers)
    except NoDocker:
        # A host without Docker is fine, unless there are Compose files to show that containers were started.
        if any(folder.glob("*.yaml")):
            raise
    for unwanted in [folder] if keep_ledgers else [folder, ledgers_of(name), *leftovers.abandoned()]:
        if unwanted.exists():
            shutil.rmtree(unwanted)
            removed += 1
    return bool(removed)


@contextmanager
def _transient_containers(topology: Topology, engine: Engine) -> Iterator[Testbed]:
    name = f"{setting('TESTBED')}-{secrets.token_hex(3)}"
    folder = folder_of(name)
    folder.mkdir(mode=0o700, parents=True)
    with leftovers.owned(folder, labelled.__name__, name), session() as client:
        try:
            yield replace(_launch_containers(name, topology, engine, transient=True), own_folder=folder)
        finally:
            labelled.discard(client, name)


def _launch_containers(name: str, topology: Topology, engine: Engine, transient: bool) -> Testbed:
    with session() as client, closing(Ports()) as ports:
        plan = containers.plan(client, name, topology, ports, transient)
        testbed = swarm.launch(client, plan) if engine == "swarm" else containers.launch(client, plan)
    testbed.wait_until_healthy()
    return testbed


def _from_inside(keys: Path) -> Testbed | None:
    """The testbed as the `cli` service sees it: on the nodes' own network, and with no access to Docker."""
    try:
        identity = Identity.load(keys)
    except FileNotFoundError:
        return None
    return Testbed(
        engine="docker",
        identity=identity,
        endpoints={name: (member.address, f"{name}:{METRICS_PORT}") for name, member in identity.members.items()},
        plugins={},
        logs=lambda node: f"The cli service has no access to Docker. On the host: docker compose logs {node}\n",
        ended=dict,
    )
