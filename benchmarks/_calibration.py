"""Calibrates on one measured run of `inference` over real links, and predicts three runs that the fit has not seen.

Their loads follow from the fitted speeds, so that each tests the same thing on any host. `ours` is the largest relative
error in mean latency or throughput in the three, and `baseline` is the same for the twin
with the scenario's stated figures. The third run overloads a server, which on a small host also changes its speed.
"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgeledger.experiment import calibrate, load_scenario, run
from edgeledger.experiment.running.live_engine import LiveEngine
from edgeledger.experiment.running.policies import choose_policy
from edgeledger.experiment.running.runner import RunRequest
from edgeledger.scenario.schema.scenario import Scenario

_FIT_SEED, _NEW_SEED = 1, 2


class OwnServer:
    def decide(self, observation: Any) -> list[int]:
        return [0, 1]


def measure_on(engine: str, overrides: Sequence[str], seconds: int) -> dict:
    stated = load_scenario("inference", ["links.emulate=false", f"duration={seconds} s", "warmup=2 s", *overrides])
    with TemporaryDirectory() as folder, LiveEngine(engine).started(stated) as live:

        def play(name: str, scenario: Scenario, policy: Any, seed: int) -> dict[str, Any]:
            request = RunRequest(scenario, live, seed, report=False)
            return request.run(choose_policy(policy, scenario), Path(folder, name)).summary

        faithful = play("fit", stated, "round-robin", _FIT_SEED)["faithful"]
        fitted, cases = calibrate(Path(folder, "fit")).scenario, {}
        for name, (policy, rates) in _cases(fitted).items():
            load = [f"workload.rate=[{', '.join(f'{rate:.1f}/s' for rate in rates)}]"]
            summary = play(name, load_scenario(fitted, load), policy, _NEW_SEED)
            unfitted = run(
                load_scenario(stated, load),
                on="twin",
                policy=policy,
                seed=_NEW_SEED,
                out=Path(folder, f"{name}-stated"),
                report=False,
            )
            faithful &= summary["faithful"]
            cases[name] = {
                "policy": summary["policy"],
                "offered_per_s": round(sum(rates), 1),
                "live": _figures(summary),
                "fitted_error": _errors(summary["twin"], summary),
                "stated_error": _errors(unfitted.summary, summary),
            }
    ours, baseline = (
        max(abs(case[twin][figure]) for case in cases.values() for figure in ("latency_s", "throughput_per_s"))
        for twin in ("fitted_error", "stated_error")
    )
    task_s = [fitted.workload.mean_cycles / server.speed for server in fitted.servers]
    figures = {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "relative error"}
    return figures | {"faithful": faithful, "task_s": task_s, **cases}


def _cases(fitted: Scenario) -> dict[str, tuple[Any, list[float]]]:
    """A policy, and the rates of the two cells. Throughput is a real prediction only where a server is overloaded."""
    first, second = (server.speed / fitted.workload.mean_cycles for server in fitted.servers)
    return {
        "another_load": ("round-robin", [0.4 * min(first, second)] * 2),
        "another_policy": ("earliest-finish", [0.15 * (first + second)] * 2),
        "overload": (OwnServer, [1.5 * first, 0.2 * second]),
    }


def _figures(summary: dict[str, Any]) -> dict[str, float]:
    """The wait for a block is much of the latency and easy to predict, so the time without it is given too."""
    latency_s = summary["latency_s"]["mean"]
    return {
        "latency_s": round(latency_s, 5),
        "throughput_per_s": round(summary["throughput_per_s"], 2),
        "until_executed_s": round(latency_s - summary["stages_s"]["finality"], 5),
    }


def _errors(predicted: dict[str, Any], live: dict[str, Any]) -> dict[str, float]:
    return {name: round(_figures(predicted)[name] / value - 1, 4) for name, value in _figures(live).items()}
