"""Small scenarios around one map, one rate file or one graph."""

import os
from pathlib import Path

import pytest

from edgeledger.scenario.loading.load import load_scenario

SAMPLES = Path(__file__).parent / "samples"
PUBLIC = Path(os.environ.get("EDGELEDGER_DATA", "")).resolve()
needs_public_files = pytest.mark.skipif(
    "EDGELEDGER_DATA" not in os.environ, reason="EDGELEDGER_DATA does not name the public data files"
)
COLUMNS = "time: {column: 1, unit: s}, rate: {column: 2, unit: Mbit/s}"


def with_map(file, *overrides, at=(0, 1), keys="default_rate: 1 Gbit/s"):
    servers = ", ".join(f"{{name: s{index}, speed: 20 GHz, at: {router}}}" for index, router in enumerate(at))
    own = [f"servers=[{servers}]", "ledger.validators=1", f"network={{file: {file}, {keys}}}"]
    return load_scenario("continuum", [*own, *overrides])


def with_rate(file, keys=COLUMNS):
    return load_scenario("factory", [f"radio.rate={{file: {file}, {keys}}}"])


def with_graph(keys, *overrides):
    return load_scenario("factory", [f"workload.classes=[{{name: flow, graph: {{{keys}}}}}]", *overrides])


def with_workflow(file, keys="", *overrides):
    return with_graph(f"file: {file}, reference_speed: 1 GHz, {keys}", *overrides)


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name
