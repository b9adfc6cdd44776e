"""Live nodes against the twin on `continuum` and on public maps. `EDGELEDGER_DATA` names the folder that has the files.

`ours` is the largest relative error in mean latency or throughput, and `baseline` is the target.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from edgeledger.experiment import load_scenario, run

TARGET = 0.1


def _on_map(file: Path, *routers: str) -> list[str]:
    servers = ", ".join(f"{{name: s{number}, speed: 10 GHz, at: {at}}}" for number, at in enumerate(routers))
    return [f"servers=[{servers}]", f"network={{file: '{file}', default_rate: 100 Mbit/s}}"]


def _cases(data: Path) -> dict[str, list[str]]:
    graph = f"{{file: '{data / 'Montage_25.xml'}', reference_speed: 20 MHz, data_scale: 0.01}}"
    montage = f"workload.classes=[{{name: montage, rate: 0.3/s, size: 100 kbit, deadline: 5 s, graph: {graph}}}]"
    return {
        "continuum": [],
        "montage_on_abilene": [*_on_map(data / "Abilene.graphml", "New York", "Chicago", "Atlanta", "Denver"), montage],
        "continuum_on_garr": _on_map(data / "Garr201201.gml", "MI-1", "TO", "BA", "CT"),
    }


def measure() -> dict:
    cases, errors = {}, []
    for name, overrides in _cases(Path(os.environ["EDGELEDGER_DATA"])).items():
        scenario = load_scenario("continuum", [*overrides, "duration=20 s"])
        with TemporaryDirectory() as folder:
            live = run(scenario, on="local", policy="earliest-finish", out=Path(folder), report=False).summary
        latency_s, throughput_per_s = (
            [summary["latency_s"]["mean"] for summary in (live, live["twin"])],
            [summary["throughput_per_s"] for summary in (live, live["twin"])],
        )
        errors += [abs(seen / predicted - 1) for seen, predicted in (latency_s, throughput_per_s)]
        conditions = {key: live[key] for key in ("faithful", "time_scale")} | {"tasks": live["tasks"]["offered"]}
        cases[name] = {"latency_s": latency_s, "throughput_per_s": throughput_per_s, **conditions}
    return {"ours": max(errors), "baseline": TARGET, "ratio": TARGET / max(errors), "unit": "relative error", **cases}
