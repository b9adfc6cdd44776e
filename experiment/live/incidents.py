"""What happened to the nodes in a live run, as entries of its summary."""

from collections import Counter
from typing import Any

from edgeledger.experiment.live.log import Log
from edgeledger.experiment.results.incidents import fault_entries
from edgeledger.ledger.terms import tolerated
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario

_REASONS_LISTED = 10


def incidents(scenario: Scenario, episode: Episode, log: Log, restarts: int) -> dict[str, Any]:
    names = "late_decisions", "retries", "outputs_resent", "checks", "redone", "lessons"
    counts = {name: int(log.counts[name]) for name in names}
    counts["restarts"] = restarts
    extras = {"counts": counts, **fault_entries(scenario, episode)}
    if scenario.ledger.consensus != "none" and not tolerated(scenario.ledger.validators):
        extras["notes"].append("Fewer than four validators survive no Byzantine node.")
    if counts["late_decisions"]:
        extras["notes"].append(f"Cells went on with an old decision {counts['late_decisions']} times.")
    if reasons := Counter(filter(None, map(episode.failures.get, episode.tasks["task_id"].tolist()))):
        extras["failures"] = dict(reasons.most_common(_REASONS_LISTED))
        ((reason, times),) = reasons.most_common(1)
        extras["notes"].append(
            f"The task function failed for {reasons.total():,} tasks. For {times:,} of them it {reason}. "
            "tasks.csv has each reason, and the servers' logs have the tracebacks."
        )
    return extras
