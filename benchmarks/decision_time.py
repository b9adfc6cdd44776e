"""The CPU time that a loaded `generalist` takes to decide a slot of one episode, against `greedy`.

One file, from the default training on `factory`, plays every case. The targets are 1 ms on `factory` and 10 ms on
`city`. With ten times the tasks, or ten times the servers, a decision should take at most ten times as long.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks._learners import generalists
from benchmarks._suite import Case
from edgeledger.controller.cells import problem
from edgeledger.experiment.running.policies import choose_policy

FACTORY = Case("factory", ("duration=180 s",))
GROWN = {
    # Each task is a tenth as large, so that the loads stay the same.
    "ten_times_the_tasks": FACTORY.changed(
        "workload.rate=80/s",
        "workload.burst.rate=200/s",
        "workload.size={uniform: [10 kbit, 50 kbit]}",
        "workload.cycles={uniform: [40 Mcycle, 200 Mcycle]}",
        "ledger.record_size=3 kB",
        "ledger.signature_cycles=0.2 Mcycle",
        "ledger.mac_cycles=0.1 Mcycle",
        "servers.*.buffer=1000",
    ),
    "ten_times_the_servers": FACTORY.changed("servers.*.count=10"),
}
CASES = {"factory": FACTORY, "city": Case("city"), **GROWN}


def measure(file: str | Path | None = None) -> dict[str, Any]:
    """`file` is a policy that is already trained."""
    if file is None:
        with generalists(Case("factory").load()) as (trained,):
            return measure(trained)
    ours, greedy = ({name: times_ms(case, policy) for name, case in CASES.items()} for policy in (file, "greedy"))
    return {
        "ours": ours["factory"]["median"],
        "baseline": greedy["factory"]["median"],
        "ratio": greedy["factory"]["median"] / ours["factory"]["median"],
        "unit": "ms a decision on factory, at the median",
        **{name: {"ours": ours[name], "greedy": greedy[name]} for name in CASES},
        "growth": {name: round(ours[name]["median"] / ours["factory"]["median"], 2) for name in GROWN},
    }


def times_ms(case: Case, policy: str | Path) -> dict[str, float]:
    """The first decision loads compiled code, and is given apart."""
    scenario, seeds, taken_ms = case.load(), [0], []
    player = choose_policy(policy, scenario).build(scenario, "twin", seeds)
    environment = problem.environment(scenario, "twin", seeds)
    for _ in range(scenario.slots):
        seen, started_s = environment.observe(), time.process_time()
        decision = player.decide(seen)
        taken_ms.append(1e3 * (time.process_time() - started_s))
        environment.step(decision)
    median, p99 = np.percentile(taken_ms[1:], (50, 99)).round(3).tolist()
    return {"median": median, "p99": p99, "first": round(taken_ms[0], 3)}
