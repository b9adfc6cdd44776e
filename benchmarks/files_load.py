"""Seconds to load a scenario with a 1,000-step workflow and a 200-router map, against only parsing the two files.

The baseline is `json.load` and NetworkX's `read_graphml`, and checks nothing. Both sides have their imports done.
`fresh_process_s` adds the imports. The figures for ten times the steps and the routers show how the cost grows.
"""

import json
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import networkx as nx
import numpy as np

from edgeledger.scenario.loading.load import load_scenario

STEPS, ROUTERS = 1_000, 200
WORKFLOW = """workload:
  burst: null
  classes: [{name: flow, rate: 1/min, graph: {file: flow.json, reference_speed: 1 MHz}}]"""
MAP = "servers: [{name: edge, speed: 9 GHz, count: 4, at: 0}]\nnetwork: {file: map.graphml}"
FRESH = """
import sys, time
start = time.perf_counter()
from edgeledger.scenario.loading.load import load_scenario
load_scenario(sys.argv[1])
print(time.perf_counter() - start)
"""


def write_workflow(file: Path, steps: int) -> None:
    """Each step reads the outputs of up to three of the fifty before it."""
    random = np.random.default_rng(0)
    tasks = []
    for step in range(steps):
        parents = sorted({f"s{each}" for each in random.integers(max(step - 50, 0), step, 3)} if step else ())
        tasks.append({"id": f"s{step}", "parents": parents, "inputFiles": parents, "outputFiles": [f"s{step}"]})
    specification = {"tasks": tasks, "files": [{"id": task["id"], "sizeInBytes": 1000} for task in tasks]}
    execution = {"tasks": [{"id": task["id"], "runtimeInSeconds": random.uniform(1, 9)} for task in tasks]}
    file.write_text(json.dumps({"workflow": {"specification": specification, "execution": execution}}, indent=2))


def write_map(file: Path, routers: int) -> None:
    random, graph = np.random.default_rng(0), nx.connected_watts_strogatz_graph(routers, 4, 0.2, seed=0)
    for node, attributes in graph.nodes(data=True):
        attributes.update(label=f"r{node}", Latitude=random.uniform(40, 50), Longitude=random.uniform(0, 20))
    nx.set_edge_attributes(graph, 1e9, "LinkSpeedRaw")
    nx.write_graphml(graph, file)


def scenario_in(folder: Path, *keys: str) -> Path:
    (folder / "mine.yaml").write_text("\n".join(["extends: factory", *keys]))
    return folder / "mine.yaml"


def load_s(file: Path) -> float:
    return min(timeit.repeat(lambda: load_scenario(file), number=1, repeat=4))


def parse(folder: Path) -> None:
    json.loads((folder / "flow.json").read_bytes())
    nx.read_graphml(folder / "map.graphml")


def measure() -> dict:
    figures = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for times in (10, 1):
            write_workflow(folder / "flow.json", times * STEPS)
            write_map(folder / "map.graphml", times * ROUTERS)
            figures[f"steps_{times * STEPS}_s"] = load_s(scenario_in(folder, WORKFLOW))
            figures[f"routers_{times * ROUTERS}_s"] = load_s(scenario_in(folder, MAP))
        both = scenario_in(folder, WORKFLOW, MAP)
        scenario = load_scenario(both)
        assert (len(scenario.workload.graphs[0].names), len(scenario.routers)) == (STEPS, ROUTERS)
        ours, baseline = load_s(both), min(timeit.repeat(lambda: parse(folder), number=1, repeat=4))
        figures["fresh_process_s"] = float(subprocess.check_output([sys.executable, "-c", FRESH, both]))
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s", "target": 1.0, **figures}
