"""What an episode's faults and checks came to, as entries of its summary. Every engine's are worked out alike."""

from typing import Any

import numpy as np

from edgeledger.experiment.results.recovery import recoveries
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario


def trust_figures(episode: Episode) -> dict[str, Any]:
    """Of the whole run, with its warm-up."""
    figures = {"forged_accepted": 0, "forged_redone": 0, "checks": 0, "disputed": 0, "checking_share": 0.0}
    if not (trust := episode.trust):
        return figures
    cycles = trust.checking_cycles + trust.task_cycles
    return {
        "forged_accepted": int(np.sum(episode.tasks.get("forged", 0))),
        "forged_redone": trust.forged_redone,
        "checks": trust.checks,
        "disputed": trust.disputed,
        "checking_share": trust.checking_cycles / cycles if cycles else 0.0,
    }


def fault_entries(scenario: Scenario, episode: Episode) -> dict[str, Any]:
    """The summary's `convicted`, `convictions` and `faults`, and the `notes` that go with them."""
    if not (trust := episode.trust):
        return {}
    names = [server.name for server in scenario.servers]
    notes = [
        f"{names[server]} was convicted of {offence} at {at_s:.1f} s." for at_s, server, offence in trust.convictions
    ]
    if trust.forgers:
        cheats = ", ".join(sorted({names[server] for servers in trust.forgers.values() for server in servers}))
        notes.append(
            f"Forged results from {cheats} were accepted for {len(trust.forgers):,} of "
            f"{len(episode.tasks['outcome']):,} tasks. Those tasks count as failed. "
            f"Cells asked for {trust.checks:,} checks; see ledger.audit_share."
        )
    return {
        "convicted": {names[server]: offence for _, server, offence in trust.convictions},
        "convictions": [
            {"at_s": at_s, "server": names[server], "offence": offence} for at_s, server, offence in trust.convictions
        ],
        "faults": recoveries(scenario, episode, trust),
        "notes": notes,
    }
