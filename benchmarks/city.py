"""`city` grown to 250 nodes on `local`: seconds until ready, against as many empty gRPC servers; then a run's memory.

A fifth of the nodes are servers, as in `city`, so the mesh has 11,000 streams. The load is light.
"""

import psutil

from benchmarks._bare_server import bare_servers
from benchmarks._city import measure_city

_250_NODES = [
    "servers=[{name: street, speed: 15 GHz, count: 15}, {name: hub, speed: 30 GHz, count: 13},"
    " {name: cloud, speed: 40 GHz, count: 22, tier: cloud}]",
    "cells.count=199",
]


def measure() -> dict:
    return measure_city("local", _250_NODES, _pss_bytes, bare_servers)


def _pss_bytes() -> int:
    return sum(child.memory_full_info().pss for child in psutil.Process().children(recursive=True))
