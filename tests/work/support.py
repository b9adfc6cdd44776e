"""Scenarios around the functions in functions.py."""

import shutil
from pathlib import Path

import yaml

from edgeledger.scenario.loading.load import load_scenario

FUNCTIONS = Path(__file__).with_name("functions.py")
SMALL = {
    "extends": "factory",
    "duration": "3 s",
    "drain": "30 s",
    "servers": [{"name": "edge", "speed": "3 GHz", "count": 2}],
    "cells": {"count": 1},
    "ledger": {"validators": 2, "intervals": ["0.2 s"], "block_sizes": ["1 Mbit"], "record_size": "2 kbit"},
}
TASKS = {"rate": "8/s", "burst": None, "cycles": "30 Mcycle", "deadline": "30 s"}


def scenario_file(folder, name, lines=(), **function):
    """`lines` are the inputs."""
    shutil.copy(FUNCTIONS, folder)
    if lines:
        (folder / "inputs.txt").write_text("\n".join(lines))
        function["inputs"] = "inputs.txt"
    workload = TASKS | {"function": {"file": "functions.py", "name": name, **function}}
    (folder / "mine.yaml").write_text(yaml.safe_dump(SMALL | {"workload": workload}))
    return folder / "mine.yaml"


def scenario_of(folder, name, *overrides, lines=(), **function):
    return load_scenario(scenario_file(folder, name, lines, **function), overrides)


def write_weights(folder, content=b"12345678", size=8):
    (folder / "weights").mkdir(exist_ok=True)
    (folder / "weights" / "layer.bin").write_bytes(content.ljust(size))
