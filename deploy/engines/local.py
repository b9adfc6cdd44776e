"""The `local` engine: one supervised process per node, on loopback. It needs POSIX, for sessions and signals."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import psutil

from edgeledger.deploy.bundle import not_installed
from edgeledger.deploy.engines import leftovers
from edgeledger.deploy.engines.handle import Ending, Testbed
from edgeledger.deploy.engines.ports import LOOPBACK, Ports
from edgeledger.deploy.errors import DeployError, with_last_lines
from edgeledger.deploy.keys import write_keys
from edgeledger.deploy.settings import folder_of, ledgers_of
from edgeledger.deploy.topology import Topology
from edgeledger.runtime.identity import OPERATOR, Identity
from edgeledger.scenario.errors import BadInput

_MANIFEST = "local.json"
_GRACE_S = 3.0
# With less room than a page or two of a ledger, a disk counts as full.
_FULL_BYTES = 64 << 10


class LocalEngine:
    name = "local"

    def check(self, topology: Topology) -> None:
        """Its nodes use this Python's packages."""
        if lacking := not_installed(topology.bundle.requirements):
            raise BadInput(lacking)

    @contextmanager
    def transient(self, topology: Topology) -> Iterator[Testbed]:
        """The nodes watch a pipe that only this process holds open, and end when it closes."""
        with ExitStack() as stack:
            folder = Path(mkdtemp(prefix=leftovers.temporary_prefix()))
            stack.callback(leftovers.clear, folder)
            stack.enter_context(leftovers.owned(folder, leftovers.__name__, str(folder)))
            lifeline, held = os.pipe()
            stack.callback(os.close, lifeline)
            stack.callback(os.close, held)
            launchers = stack.enter_context(ExitStack())
            stack.callback(lambda: _stop(_supervisors(folder).values()))
            try:
                launcher = launchers.enter_context(_start_nodes(topology, folder, folder / "ledgers", lifeline))
            except OSError as error:
                raise DeployError(f"The nodes cannot be started in {folder}: {error}") from error
            launchers.callback(launcher.kill)
            testbed = replace(_testbed(folder, folder / "ledgers"), own_folder=folder)
            testbed.wait_until_healthy()
            yield testbed

    def launch(self, testbed: str, topology: Topology) -> Testbed:
        folder, ledgers = folder_of(testbed), ledgers_of(testbed)
        _start_nodes(topology, folder, ledgers, lifeline=None)
        launched = _testbed(folder, ledgers)
        launched.wait_until_healthy()
        return launched

    def find(self, testbed: str) -> Testbed | None:
        return _testbed(folder_of(testbed), ledgers_of(testbed)) if _supervisors(folder_of(testbed)) else None

    def remove(self, testbed: str, keep_ledgers: bool) -> bool:
        supervisors, ledgers = _supervisors(folder_of(testbed)).values(), ledgers_of(testbed)
        _stop(supervisors)
        if purged := not keep_ledgers and ledgers.exists():
            shutil.rmtree(ledgers)
        return bool(supervisors) or purged


def _start_nodes(topology: Topology, folder: Path, ledgers: Path, lifeline: int | None) -> subprocess.Popen[bytes]:
    """Start every node without waiting for any to listen, list them in the manifest, and return their launcher."""
    for part in ("logs", "plugins"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for name, text in topology.plugins.items():
        (folder / "plugins" / name).write_bytes(text)
    topology.bundle.copy_to(folder / "plugins")
    environment = {
        **os.environ,
        "EDGELEDGER_PLUGINS": str(folder / "plugins"),
        # Files in the user's working folder must not shadow the modules that nodes import.
        "PYTHONSAFEPATH": "1",
        # NumPy would start threads as it loads, and a process with threads cannot fork safely.
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", "edgeledger.node.launcher", *([] if lifeline is None else ["--lifeline"])]
    # The controller is last in the list and slowest to start.
    nodes, started = topology.nodes[::-1], folder / "started.txt"
    started.write_bytes(b"")
    with closing(Ports()) as ports, started.open("ab") as listing:
        endpoints = {node.name: [f"{LOOPBACK}:{ports.take()}" for _ in range(2)] for node in topology.nodes}
        write_keys(folder / "keys", [(node.name, node.role, endpoints[node.name][0]) for node in topology.nodes])
        for node in nodes:
            (ledgers / node.name).mkdir(parents=True, exist_ok=True)
            _log_file(folder, node.name).write_bytes(b"")
            keys, data = str(folder / "keys" / node.name), str(ledgers / node.name)
            command += ["--", str(_log_file(folder, node.name)), *node.arguments(keys, data, *endpoints[node.name])]
        launcher = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL if lifeline is None else lifeline,
            # A file, since Ctrl-C can lose a line that is being read from a pipe, and with it a node.
            stdout=listing,
            stderr=subprocess.PIPE,
            env=environment,
            # The supervisors inherit the claim on the ports, so it lasts exactly as long as they do.
            pass_fds=[claim.fileno() for claim in ports.claims],
            # A session of its own, since Ctrl-C must leave the nodes up while results are collected.
            start_new_session=True,
        )
    assert launcher.stderr
    try:
        errors = launcher.stderr.read()
    except BaseException:
        launcher.kill()
        launcher.communicate()  # Those that did start must be listed, to be stopped.
        raise
    finally:
        launcher.stderr.close()
        pids = {nodes[int(index)].name: int(pid) for index, pid in map(str.split, started.read_text().splitlines())}
        manifest = {"format": 1, "pids": pids, "endpoints": endpoints, "plugins": topology.digests}
        (folder / _MANIFEST).write_text(json.dumps(manifest, indent=1))
    if len(pids) < len(nodes):
        launcher.kill()
        launcher.wait()
        raise with_last_lines("Not every node could be started:", errors.decode(errors="replace"))
    return launcher


def _testbed(folder: Path, ledgers: Path) -> Testbed:
    manifest = _manifest(folder)
    return Testbed(
        engine=LocalEngine.name,
        identity=Identity.load(folder / "keys" / OPERATOR),
        endpoints=manifest["endpoints"],
        plugins=manifest["plugins"],
        logs=lambda node: _log_file(folder, node).read_text(errors="replace"),
        ended=lambda: dict.fromkeys(sorted(manifest["pids"].keys() - _supervisors(folder).keys()), _ending(folder)),
        storage=str(ledgers / "NODE"),
    )


def _ending(folder: Path) -> Ending:
    """A node that ends on a full disk cannot say so in its log."""
    full = folder.exists() and shutil.disk_usage(folder).free < _FULL_BYTES
    return Ending(f"its process ended, and the disk of {folder} is full" if full else "its process ended")


def _supervisors(folder: Path) -> dict[str, psutil.Process]:
    """Those still running. A process id may have been reused, so the command line must name the node's keys too."""
    running = {}
    pids = _manifest(folder)["pids"] if (folder / _MANIFEST).exists() else {}
    for node, pid in pids.items():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if f"{folder / 'keys' / node} " in " ".join(process.cmdline()):
                running[node] = process
    return running


def _stop(supervisors: Collection[psutil.Process]) -> None:
    for supervisor in supervisors:
        with suppress(psutil.NoSuchProcess):
            supervisor.terminate()
    for supervisor in psutil.wait_procs(supervisors, _GRACE_S)[1]:
        with suppress(ProcessLookupError):
            os.killpg(supervisor.pid, signal.SIGKILL)


def _manifest(folder: Path) -> Any:
    return json.loads((folder / _MANIFEST).read_bytes())


def _log_file(folder: Path, node: str) -> Path:
    return folder / "logs" / f"{node}.log"
