"""Wall seconds of each command and each call of the Python API, on a small input and a large one.

Commands start a new process, and calls share one that has made each of them before. Compiled code is cached for both.
`ours` is the small run in the twin, and the baseline is a process that only imports the libraries which it needs.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import gymnasium

import edgeledger.experiment as edgeledger

SCENARIOS = {
    "small": "{extends: factory, duration: 10 s, learner: {steps: 2000}}",
    "large": """
        extends: factory
        duration: 300 s
        servers: [{name: edge, speed: 45 GHz, count: 11}, {name: cloud, speed: 90 GHz, tier: cloud}]
        cells: {count: 23}
        ledger: {validators: 4, record_size: 4 kB}
        learner: {steps: 2000}
    """,
    "small-devices": "{extends: mobile, duration: 10 s, learner: {steps: 500}}",
    "large-devices": "{extends: mobile, duration: 300 s, devices: {count: 70}, learner: {steps: 500}}",
    "small-graphs": "{extends: continuum, duration: 10 s}",
    "large-graphs": "{extends: continuum, duration: 300 s, cells: {count: 9}}",
    "small-trust": "{extends: trust, duration: 60 s}",
    "large-trust": "{extends: trust, duration: 900 s}",
}
LIVE = "--policy earliest-finish --no-baselines --set 'duration=5 s'"
COMMANDS = {
    "scenario check": "scenario check {}.yaml",
    "scenario show": "scenario show {}.yaml",
    "run on paper": "run {}.yaml --on paper --policy earliest-finish --no-baselines",
    "run on twin": "run {}.yaml --on twin --policy earliest-finish --no-baselines",
    "run on twin, with baselines": "run {}.yaml --on twin --policy earliest-finish",
    "run devices on paper": "run {}-devices.yaml --on paper --policy nearest --no-baselines",
    "run devices on twin": "run {}-devices.yaml --on twin --policy nearest --no-baselines",
    "run graphs on twin": "run {}-graphs.yaml --on twin --policy heft --no-baselines",
    "run adversaries on twin": "run {}-trust.yaml --on twin --policy trust-aware --no-baselines",
    "train": "train {0}.yaml --out {0}.safetensors",
    "run a policy file on twin": "run {0}.yaml --on twin --policy {0}.safetensors --no-baselines",
    "train dqn": "train {0}.yaml --algo dqn --out {0}-dqn.safetensors",
    "train devices": "train {0}-devices.yaml --out {0}-devices.safetensors",
    "compare": "compare {}.yaml --policy earliest-finish round-robin",
    "compare a sweep": "compare {}.yaml --policy earliest-finish --sweep ledger.consensus=none,pbft,hotstuff",
    "run 5 s on local": f"run {{0}}.yaml {LIVE} --out {{0}}",
    "report": "report {}",
    "ledger verify": "ledger verify {}",
    "ledger show": "ledger show {}",
    "ledger prove": "ledger prove {0} 0 --out {0}.proof",
    "ledger genesis": "ledger genesis {0} --out {0}.genesis",
    "ledger check": "ledger check {0}.proof --genesis {0}.genesis",
}
ONCE = {
    "scenario list": "scenario list",
    "scenario schema": "scenario schema",
    "status": "status",
    "run 5 s attached": f"run small.yaml {LIVE} --attach",
}
NOT_FAITHFUL = 3


def _seconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return round(time.perf_counter() - began, 2)


def _command(words: str) -> None:
    command = [sys.executable, "-m", "edgeledger.experiment.cli", *shlex.split(words)]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode in (0, NOT_FAITHFUL), f"{words}: {ended.stderr}"


def _episode(file: str) -> None:
    environment = gymnasium.make("edgeledger/Cells-v0", scenario=file)
    environment.reset(seed=0)
    while not environment.step(environment.action_space.sample())[3]:
        pass


def _parallel_episode(file: str) -> None:
    environment = edgeledger.DevicesEnv(file.replace(".", "-devices."))
    environment.reset(seed=0)
    while environment.agents:
        environment.step({agent: environment.action_space(agent).sample() for agent in environment.agents})


def _run_variant(file: str, variant: str, policy: str) -> None:
    edgeledger.run(file.replace(".", f"-{variant}."), on="twin", policy=policy, report=False)


CALLS: dict[str, Callable[[str], object]] = {
    "load_scenario()": edgeledger.load_scenario,
    "run() on paper": lambda file: edgeledger.run(file, on="paper", policy="earliest-finish", report=False),
    "run() on twin": lambda file: edgeledger.run(file, on="twin", policy="earliest-finish", report=False),
    "run() of an own policy": lambda file: edgeledger.run(file, on="twin", policy=lambda seen: 0, report=False),
    "run() of graphs": lambda file: _run_variant(file, "graphs", "heft"),
    "run() of adversaries": lambda file: _run_variant(file, "trust", "trust-aware"),
    "compare()": lambda file: edgeledger.compare(file, policies=["earliest-finish"], out=_new(), report=False),
    "train()": lambda file: edgeledger.train(file, out=_new() / "policy.safetensors"),
    "a Gymnasium episode": _episode,
    "a PettingZoo episode": _parallel_episode,
}


def _new() -> Path:
    return Path(tempfile.mkdtemp(dir="."))


def measure() -> dict:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, text in SCENARIOS.items():
            Path(f"{name}.yaml").write_text(text)
        times_s: dict[str, object] = {}
        for name, call in CALLS.items():
            times_s[name] = [_seconds(call, f"{size}.yaml") for size in ("small", "small", "large")][1:]
        for name, words in COMMANDS.items():
            times_s[name] = [_seconds(_command, words.format(size)) for size in ("small", "large")]
        times_s |= _standing()
    ours = times_s["run on twin"][0]
    imports = "import matplotlib.figure, numba, polars, pydantic, rich, typer"
    baseline = _seconds(subprocess.check_call, [sys.executable, "-c", imports])
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s", **times_s}


def _standing() -> dict[str, float]:
    """Under a name of its own, so that a testbed that is up is left alone."""
    os.environ |= {"EDGELEDGER_TESTBED": "edgeledger-benchmark", "EDGELEDGER_HOME": str(_new().resolve())}
    times_s = {"up": _seconds(_command, "up small.yaml")}
    try:
        times_s |= {name: _seconds(_command, words) for name, words in ONCE.items()}
    finally:
        times_s["down"] = _seconds(_command, "down")
    return times_s
