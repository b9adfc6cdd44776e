"""`city` cut to forty nodes on `docker`: seconds until ready, against as many sleeping containers; then memory.

The memory is that of every process in the containers, the monitors' too, and leaves out Docker's own.
"""

import re
from functools import partial

from benchmarks._city import measure_city
from benchmarks._docker_cycle import build_images, sleepers
from edgeledger.deploy.engines.daemon import session
from edgeledger.deploy.engines.labelled import owned_by_us

_FORTY_NODES = [
    "servers=[{name: street, speed: 15 GHz, count: 4}, {name: hub, speed: 30 GHz, count: 3},"
    " {name: cloud, speed: 40 GHz, tier: cloud}]",
    "cells.count=31",
]


def measure() -> dict:
    return measure_city("docker", _FORTY_NODES, _pss_bytes, partial(sleepers, build_images()))


def _pss_bytes() -> int:
    """Read inside each container, since on the host only root may read another user's maps."""
    ours = {"label": [f"{label}={value}" for label, value in owned_by_us().items()]}
    with session() as client:
        maps = b"".join(
            container.exec_run(["sh", "-c", "cat /proc/[0-9]*/smaps_rollup"]).output
            for container in client.containers.list(filters=ours)
        )
    return 1024 * sum(map(int, re.findall(rb"(?m)^Pss: +(\d+) kB", maps)))
