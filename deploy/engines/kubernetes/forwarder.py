"""The operator's way into a cluster: a process that forwards loopback ports to pods, through the API server.

So the cluster exposes nothing, and TLS stays between the operator and each node. It runs until its file of ports, in
the testbed's folder, is deleted.
"""

import asyncio
import fcntl
import json
import os
import socket
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from edgeledger.deploy.engines.kubernetes.cluster import Cluster
from edgeledger.deploy.engines.kubernetes.objects import pod_name
from edgeledger.deploy.engines.kubernetes.place import Place
from edgeledger.deploy.engines.ports import LOOPBACK
from edgeledger.deploy.errors import with_last_lines
from edgeledger.deploy.gateway import Streams, forward
from edgeledger.deploy.settings import folder_of

PortTable = dict[tuple[str, int], int]
"""The loopback port for a service's port. 0 asks for any that is free."""
_PORTS, _LOG = "forwarded.json", "forwarder.log"


def forwarded(testbed: str) -> PortTable | None:
    """What the testbed's forwarder serves, if it is running: it holds a lock on its file."""
    try:
        with (folder_of(testbed) / _PORTS).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return {(service, inside): outside for service, inside, outside in json.load(file)}
    except FileNotFoundError:
        pass
    return None


def start(place: Place, wanted: PortTable) -> PortTable:
    folder = folder_of(place.testbed)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    routes = json.dumps([(*key, outside) for key, outside in wanted.items()])
    command = [sys.executable, "-P", "-m", __spec__.name, str(place.note), routes]
    with (folder / _LOG).open("w") as log:
        # The shell leaves it running in the background. Its output closes once it serves, or has failed.
        detached = ["sh", "-c", '"$@" &', "sh", *command]
        subprocess.run(detached, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, start_new_session=True)
    if ports := forwarded(place.testbed):
        return ports
    raise with_last_lines("No port could be forwarded to the cluster:", (folder / _LOG).read_text())


def stop(testbed: str) -> None:
    """Returns once its ports are free."""
    file = folder_of(testbed) / _PORTS
    if forwarded(testbed):
        with file.open() as lock:
            file.unlink()
            fcntl.flock(lock, fcntl.LOCK_SH)


async def _connect(cluster: Cluster, pod: str, port: int) -> Streams:
    with closing(await asyncio.to_thread(cluster.tunnel, pod, port)) as tunnel:
        end: socket.socket = tunnel.dup()
    return await asyncio.open_connection(sock=end)


async def _serve(place: Place, routes: list[tuple[str, int, int]]) -> None:
    cluster, served = Cluster(place), []
    for service, inside, outside in routes:
        connect = partial(_connect, cluster, pod_name(place.testbed, service), inside)
        server = await asyncio.start_server(partial(forward, connect), LOOPBACK, outside)
        served.append((service, inside, server.sockets[0].getsockname()[1]))
    file = folder_of(place.testbed) / _PORTS
    draft = file.with_suffix(".new")
    draft.write_text(json.dumps(served))
    fcntl.flock(lock := os.open(draft, os.O_RDONLY), fcntl.LOCK_EX)
    draft.replace(file)
    os.close(sys.stdout.fileno())
    while os.fstat(lock).st_nlink:
        await asyncio.sleep(0.2)
    os._exit(0)  # Open tunnels have threads, which are not worth waiting for.


if __name__ == "__main__":
    asyncio.run(_serve(Place.load(Path(sys.argv[1])), json.loads(sys.argv[2])))
