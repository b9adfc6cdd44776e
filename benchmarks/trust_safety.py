"""Honest servers that are convicted in 10,000 twin episodes, each with as large a hostile ring as is tolerated.

The ring's members vouch for each other, and dispute every other result with one agreed forgery. In half of the episodes
one of them also cheats, so that its conviction leaves fewer servers. The baseline is a ring with one member too many.
"""

from typing import Any

from edgeledger.controller.cells import problem
from edgeledger.experiment.running.simulate import simulate
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario

RINGS = {4: 1, 5: 1, 7: 2, 10: 3}
"""Servers, and how many of them may be hostile."""
EPISODES, BASELINE_EPISODES, BATCH = 10_000, 400, 250


def with_ring(servers: int, hostile: int, cheats: bool) -> Scenario:
    members = [f"{{choice: any, label: member{number}}}" for number in range(hostile)]
    faults = [f"{{at: 0 s, accuse: {member}}}" for member in members]
    faults += [f"{{at: 0 s, collude: [{', '.join(members)}]}}"] * (hostile > 1)
    faults += [f"{{at: {{uniform: [0 s, 6 s]}}, cheat: {members[0]}, share: 0.3}}"] * cheats
    testbed = f"servers=[{{name: edge, count: {servers}, speed: {140 // servers} GHz}}]"
    return load_scenario("trust", [testbed, "duration=10 s", "ledger.audit_share=0.3", f"faults=[{', '.join(faults)}]"])


def count(episodes: int, extra_members: int) -> dict[str, int]:
    cases = [with_ring(servers, ring + extra_members, cheats) for servers, ring in RINGS.items() for cheats in (0, 1)]
    totals = dict.fromkeys(("episodes", "honest_convicted", "cheats_convicted", "checks", "disputed"), 0)
    each = episodes // len(cases)
    for number, scenario in enumerate(cases):
        own = range(number * each, (number + 1) * each)
        for seeds in (own[first : first + BATCH] for first in range(0, each, BATCH)):
            for episode in simulate(scenario, "twin", problem.rule("round-robin", scenario, "twin", seeds), seeds):
                trust = episode.trust
                hostile = {server for fault in trust.faults for server in fault.nodes}
                convicted = {server for _, server, _ in trust.convictions}
                totals["episodes"] += 1
                totals["honest_convicted"] += len(convicted - hostile)
                totals["cheats_convicted"] += len(convicted & hostile)
                totals["checks"] += trust.checks
                totals["disputed"] += trust.disputed
    return totals


def measure() -> dict[str, Any]:
    within, beyond = count(EPISODES, 0), count(BASELINE_EPISODES, 1)
    ours, baseline = (each["honest_convicted"] / each["episodes"] for each in (within, beyond))
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / max(ours, 1 / within["episodes"]),  # None at all is counted as one.
        "unit": "honest servers convicted in an episode",
        "within_the_tolerated_number": within,
        "one_too_many": beyond,
    }
