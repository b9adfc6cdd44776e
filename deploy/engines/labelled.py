"""Find and remove what a testbed has in Docker, by label alone, so that it works after any crash."""

import os
import socket
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import docker
import psutil
from docker.errors import APIError, NotFound

from edgeledger.deploy.compose import LEDGER_LABEL, OWNER_LABEL, SERVICE_LABEL, TESTBED_LABEL
from edgeledger.deploy.engines import leftovers
from edgeledger.deploy.engines.daemon import session
from edgeledger.deploy.settings import folder_of

_RELEASE_S = 30.0


def label_filter(testbed: str) -> dict[str, Any]:
    return {"label": f"{TESTBED_LABEL}={testbed}"}


def containers(client: docker.DockerClient, testbed: str) -> dict[str, dict[str, Any]]:
    """The engine's summary of each container, running or not, by service."""
    return {
        entry["Labels"][SERVICE_LABEL]: entry
        for entry in client.api.containers(all=True, filters=label_filter(testbed))
    }


def is_manager(client: docker.DockerClient) -> bool:
    return bool(client.info()["Swarm"]["ControlAvailable"])


def remove(client: docker.DockerClient, testbed: str, keep_ledgers: bool) -> int:
    """Returns how many things there were to remove."""
    api: Any = client.api  # Its stubs leave most of the swarm's methods untyped.
    ours = label_filter(testbed)
    removed = 0
    if is_manager(client):
        removed += _each(api.remove_service, (entry["ID"] for entry in api.services(filters=ours)))
        removed += _each(api.remove_secret, (entry["ID"] for entry in api.secrets(filters=ours)))
        removed += _each(api.remove_config, (entry["ID"] for entry in api.configs(filters=ours)))
    # A node's store is durable at every moment, so nothing is gained by stopping it gently.
    found = (entry["Id"] for entry in api.containers(all=True, filters=ours))
    removed += _each(lambda name: api.remove_container(name, force=True, v=True), found)
    removed += _each(api.remove_network, (entry["Id"] for entry in api.networks(filters=ours)))
    # An overlay network goes a moment after it was told to, and until then its name cannot be used again.
    deadline = time.monotonic() + _RELEASE_S
    while api.networks(filters=ours) and time.monotonic() < deadline:
        time.sleep(0.1)
    volumes = api.volumes(filters=ours)["Volumes"] or []
    unwanted = (entry["Name"] for entry in volumes if not (keep_ledgers and LEDGER_LABEL in entry["Labels"]))
    return removed + _each(api.remove_volume, unwanted)


def discard(client: docker.DockerClient, testbed: str) -> None:
    """Remove a testbed that was made for one command, but for ledgers that were not fetched."""
    remove(client, testbed, keep_ledgers=bool(leftovers.notes(folder_of(testbed))))
    leftovers.clear(folder_of(testbed))


def owned_by_us() -> dict[str, str]:
    """The label of a testbed that is to last no longer than this process."""
    return {OWNER_LABEL: f"{socket.gethostname()} {os.getpid()}"}


def discard_orphans(client: docker.DockerClient, keep_ledgers: bool) -> int:
    """Remove the testbeds of runs on this host that ended without doing so. Returns how many things were removed.

    Those that were started under another `EDGELEDGER_TESTBED` always keep their ledgers.
    """
    owned: dict[str, Any] = {"label": OWNER_LABEL}
    entries = client.api.containers(all=True, filters=owned) + client.api.networks(filters=owned)
    entries += client.api.volumes(filters=owned)["Volumes"] or []
    owners = {entry["Labels"][TESTBED_LABEL]: entry["Labels"][OWNER_LABEL].rpartition(" ") for entry in entries}
    here = socket.gethostname()
    orphans = [name for name, (host, _, pid) in owners.items() if host == here and not psutil.pid_exists(int(pid))]
    removed = 0
    for name in orphans:
        removed += remove(client, name, keep_ledgers or not leftovers.is_for_one_command(name))
        leftovers.clear(folder_of(name))
    return removed


def _each(remove_one: Callable[[str], object], names: Iterable[str]) -> int:
    def remove_with_retries(name: str) -> None:
        # The engine refuses for as long as a container that is on its way out still uses the thing.
        deadline = time.monotonic() + _RELEASE_S
        while True:
            try:
                with suppress(NotFound):
                    remove_one(name)
                return
            except APIError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    with ThreadPoolExecutor(16) as pool:
        return len(list(pool.map(remove_with_retries, names)))


if __name__ == "__main__":
    with session() as engine:
        discard(engine, sys.argv[1])
