"""Start, find and stop testbeds, on any live engine.

`start` makes one for a single run, and any number can exist at once. `up` makes the standing one, which `attach` uses
and `down` removes; `EDGELEDGER_TESTBED` gives it another name.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from edgeledger.deploy.compose import METRICS_PORT
from edgeledger.deploy.engines import leftovers
from edgeledger.deploy.engines.docker import DockerEngine
from edgeledger.deploy.engines.file_limit import ensure_file_handles
from edgeledger.deploy.engines.handle import Testbed
from edgeledger.deploy.engines.table import engine_called, engines_to_search
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.settings import folder_of, setting
from edgeledger.deploy.topology import Topology
from edgeledger.runtime.identity import Identity
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

__all__ = ["Testbed", "attach", "check", "down", "standing", "start", "up"]

_ANSWER_S = 15.0


def check(scenario: Scenario, engine: str) -> None:
    """Refuse at once what this host cannot start, so that nobody trains for minutes to find that out."""
    ensure_file_handles(len(scenario.live_nodes))
    engine_called(engine).check(Topology.of(scenario))


def start(scenario: Scenario, engine: str = "local") -> AbstractContextManager[Testbed]:
    """A testbed of its own for one `with` block, healthy on entry and removed on exit."""
    check(scenario, engine)
    return engine_called(engine).transient(Topology.of(scenario))


@contextmanager
def attach(scenario: Scenario, engine: str | None = None) -> Iterator[Testbed]:
    """The standing testbed, if it is healthy and fits the scenario. It stays up afterwards."""
    ensure_file_handles(len(scenario.live_nodes))
    testbed = standing(engine)
    if misfit := testbed.misfit(Topology.of(scenario)):
        raise BadInput(f"{scenario.name}: {misfit}; run `edgeledger down`, then `edgeledger up` with this scenario")
    if silent := testbed.silent(testbed.endpoints, _ANSWER_S):
        raise DeployError(f"The testbed has no answer from {', '.join(silent)}. Take it down and bring it up again.")
    yield testbed


def up(scenario: Scenario, engine: str) -> Testbed:
    """Start the standing testbed, unless the very same is up already."""
    chosen, topology = engine_called(engine), Topology.of(scenario)
    with _standing_name() as name:
        if found := _find(engine):
            if found.engine != engine or found.misfit(topology) or found.ended():
                raise DeployError(f"Another testbed, or part of one, is up on {found.engine}. Run `edgeledger down`.")
            return found
        check(scenario, engine)
        _clear(name, engine)
        try:
            return chosen.launch(name, topology)
        except BaseException:
            with suppress(DeployError):
                _clear(name, engine)
            raise


def standing(engine: str | None = None) -> Testbed:
    """The testbed that is up, healthy or not. If an engine is given, it must be that one's."""
    if found := _find(engine):
        _check_engine(found, engine)
        return found
    raise DeployError("No testbed is up. Start one with `edgeledger up` or with Compose.")


def down(keep_ledgers: bool = True, engine: str | None = None) -> bool:
    """Remove the standing testbed, and what crashed runs left. Returns whether there was anything."""
    with _standing_name() as name:
        with suppress(DeployError):  # A broken testbed is what `down` is for.
            if engine and (found := _find(None)):
                _check_engine(found, engine)
        return _clear(name, engine, keep_ledgers)


def _check_engine(found: Testbed, engine: str | None) -> None:
    if engine not in (None, found.engine):
        raise BadInput(f"--on {engine}: the testbed that is up runs on {found.engine}; leave out --on")


def _find(engine: str | None) -> Testbed | None:
    if keys := os.environ.get("EDGELEDGER_KEYS"):
        return _from_inside(Path(keys))
    name = setting("TESTBED")
    return next(filter(None, (each.find(name) for each in engines_to_search(engine))), None)


@contextmanager
def _standing_name() -> Iterator[str]:
    """Held by one command at a time, so that none clears away what another is starting."""
    name = setting("TESTBED")
    folder_of(name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with folder_of(name).with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield name


def _clear(name: str, engine: str | None, keep_ledgers: bool = True) -> bool:
    removed = [each.remove(name, keep_ledgers) for each in engines_to_search(engine)]
    folders = [
        folder for folder in [folder_of(name), *([] if keep_ledgers else leftovers.abandoned())] if folder.exists()
    ]
    for folder in folders:
        shutil.rmtree(folder)
    return any(removed) or bool(folders)


def _from_inside(keys: Path) -> Testbed | None:
    """The testbed as the `cli` service sees it: on the nodes' own network, and with no access to Docker."""
    try:
        identity = Identity.load(keys)
    except FileNotFoundError:
        return None
    return Testbed(
        engine=DockerEngine.name,
        identity=identity,
        endpoints={name: (member.address, f"{name}:{METRICS_PORT}") for name, member in identity.members.items()},
        plugins={},
        logs=lambda node: f"The cli service has no access to Docker. On the host: docker compose logs {node}\n",
        ended=dict,
    )
