"""Ten times the tasks, duration, cells, devices, steps or routers: how a run's CPU time and peak memory grow.

A run is the whole of `run()`, with its files and without its report. Each case has a process of its own, which first
compiles and imports on a short run. Memory in a model is the peak above what that process then holds. On live nodes
both figures are sums over the nodes. `ours` is the worst growth, and the baseline is the growth of the work.
"""

import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import psutil

from edgeledger.deploy.testbed import start
from edgeledger.experiment import load_scenario, run
from edgeledger.experiment.live.running import run_live

TIMES = 10
POLICIES = {"factory": "earliest-finish", "mobile": "random", "continuum": "round-robin"}
"""None tunes itself first, at a fixed cost that would hide the growth."""


def _split(parts: int) -> list[str]:
    """Tasks of `factory` that are so many times smaller, so that more of them make the same load."""
    return [
        f"workload={{burst: null, size: {300 / parts} kbit, cycles: {1.2 / parts} Gcycle}}",
        f"ledger.record_size={30 / parts} kB",
        f"ledger.signature_cycles={2 / parts} Mcycle",
        f"ledger.mac_cycles={1 / parts} Mcycle",
        f"servers.*.buffer={100 * parts}",
        f"cells.buffer={1000 * parts}",
    ]


def _steps(times: int) -> list[str]:
    """One class of random graphs. Servers are as many times faster as there are more steps, which keeps the load."""
    graph = f"{{random: {{steps: {100 * times}, width: 8, data_per_gcycle: 1 kbit}}}}"
    return [
        f"workload.classes=[{{name: job, rate: 1/s, size: 10 kbit, deadline: 2 s, graph: {graph}}}]",
        f"servers.*.speed={500 * times} GHz",
        "ledger.consensus=none",
        "duration=100 s",
    ]


def _routers(times: int) -> list[str]:
    """All sites lie evenly along one line of routers, so every route has so many times the hops, at the same delay."""
    sites, routers = ("north", "east", "south", "west", "region"), []
    for site in sites:
        routers += [site, *(f"{site}-{number}" for number in range(1, 20 * times))]
    terms = f"rate: {times} Gbit/s, delay: {0.1 / times} ms"
    links = ", ".join(f"{{between: [{one}, {other}], {terms}}}" for one, other in pairwise(routers))
    return [f"network.routers=[{', '.join(routers)}]", f"network.links=[{links}]", "duration=300 s"]


CASES: dict[str, tuple[str, Callable[[int], list[str]]]] = {
    "tasks": ("factory", lambda n: [*_split(10 * n), f"workload.rate={80 * n}/s", "duration=200 s"]),
    "cells": ("factory", lambda n: [*_split(10 * n), f"cells.count={50 * n}", "duration=200 s"]),
    "duration": ("factory", lambda n: [f"duration={1000 * n} s"]),
    "devices": ("mobile", lambda n: [f"devices.count={200 * n}", f"servers.*.cores={80 * n}", "duration=100 s"]),
    "devices' duration": ("mobile", lambda n: [f"duration={1000 * n} s"]),
    "steps": ("continuum", _steps),
    "routers": ("continuum", _routers),
}


def _cost(name: str, engine: str, overrides: list[str]) -> tuple[float, int]:
    """CPU seconds, and the most bytes that the process held meanwhile."""
    process, ended, held = psutil.Process(), threading.Event(), []

    def sample() -> None:
        while not ended.wait(0.01):
            held.append(process.memory_info().rss)

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    began = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        run(load_scenario(name, overrides), on=engine, policy=POLICIES[name], out=folder, report=False)
    ended.set()
    sampler.join()
    return time.process_time() - began, max(held)


def _modelled(case: str, engine: str) -> list[tuple[float, float]]:
    name, overrides = CASES[case]
    _cost(name, engine, ["duration=3 s"])
    warm = psutil.Process().memory_info().rss
    costs = [_cost(name, engine, overrides(times)) for times in (1, TIMES)]
    return [(cpu_s, (held - warm) / 1e6) for cpu_s, held in costs]


def _live(times: int) -> tuple[float, float]:
    scenario = load_scenario("factory", [*_split(times), f"workload.rate={8 * times}/s", "duration=10 s"])
    with start(scenario) as testbed, tempfile.TemporaryDirectory() as folder:
        nodes, held = psutil.Process().children(recursive=True), []

        def cpu_s() -> float:
            return sum(sum(node.cpu_times()[:2]) for node in nodes)

        def sample(_snapshot) -> None:
            held.append(sum(node.memory_info().rss for node in nodes))

        began = cpu_s()
        run_live(scenario, testbed, 0, "round-robin", Path(folder), sample)
        return cpu_s() - began, max(held) / 1e6


def measure() -> dict:
    costs = {"local: tasks": [_live(1), _live(TIMES)]}
    for engine in ("paper", "twin"):
        for case, (name, _) in CASES.items():
            if engine == "paper" and name == "continuum":  # It has neither networks nor graphs.
                continue
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                costs[f"{engine}: {case}"] = process.submit(_modelled, case, engine).result()
    details, growths = {}, []
    for case, ((small_s, small_mb), (large_s, large_mb)) in costs.items():
        growths += large_s / small_s, large_mb / small_mb
        details[case] = {
            "cpu_s": [round(small_s, 2), round(large_s, 2)],
            "memory_mb": [round(small_mb), round(large_mb)],
            "growth": [round(growth, 1) for growth in growths[-2:]],
        }
    return {"ours": max(growths), "baseline": TIMES, "ratio": TIMES / max(growths), "unit": "times", **details}
