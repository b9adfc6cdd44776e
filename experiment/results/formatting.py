"""Results in words and rounded numbers, for the terminal and the report alike."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from edgeledger.experiment.results.bootstrap import Estimate
from edgeledger.experiment.results.measures import Figures


class TextTable(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]
    labels: int = 1
    """How many columns hold text. The rest hold numbers."""


class Finding(NamedTuple):
    text: str
    alarming: bool = False


def number(value: float | None) -> str:
    """Three significant digits, and all that stand before the point."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"


def interval(found: Estimate) -> str:
    """A mean and its interval, to the same decimal place. The space inside the brackets does not break."""
    if found.mean is None or found.low is None or found.high is None:
        return number(found.mean)
    largest = max(abs(found.low), abs(found.high))
    places = min(max(2 - math.floor(math.log10(largest)), 0), 6) if largest else 0
    mean, low, high = (f"{value:z.{places}f}" for value in found)
    return f"{mean} [{low},\N{NO-BREAK SPACE}{high}]"


def seeds_used(seeds: int, training_seeds: int) -> str:
    counts = {"training seed": training_seeds, "evaluation seed": seeds}
    return ", ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def run_tables(summary: dict[str, Any]) -> list[TextTable]:
    """The run beside the twin's prediction of it and the baselines; and then its faults."""
    rows = [_result_row(summary["policy"], summary["engine"], summary)]
    if summary["twin"]:
        rows.append(_result_row(summary["policy"], "twin", summary["twin"]))
    rows += (_result_row(name, figures["engine"], figures) for name, figures in summary["baselines"].items())
    headings = ["Policy", "Engine", "Reward", "On time", "Late", "Rejected", "Failed", "Tasks/s", "Mean", "p95"]
    tables = [TextTable(f"Results on seed {summary['seed']}, with latency in seconds", headings, rows, labels=2)]
    if faults := summary.get("faults"):
        times = ("at_s", "for_s", "recovery_s", "longest_block_gap_s", "convicted_after_s")
        headings = ["Fault", "At s", "For s", "Recovery s", "Longest block gap s", "Convicted after s"]
        rows = [[" ".join([f["kind"], *f["nodes"]]), *(number(f.get(time)) for time in times)] for f in faults]
        tables.append(TextTable("Faults", headings, rows))
    return tables


def findings(summary: dict[str, Any]) -> Iterator[Finding]:
    """What a reader must know besides the figures."""
    ledger = summary["ledger"]
    missing = ledger.get("missing", {})  # A summary of format 1 has none.
    if "energy_j" in summary:
        costs = {name: number(summary[name]) for name in ("energy_j", "privacy", "tokens")}
        yield Finding("Mean of a task: energy {energy_j} J, privacy {privacy}, tokens {tokens}.".format(**costs))
    if ledger["agree"] is False:
        yield Finding("The replicas do not hold the same chain. Run `edgeledger ledger verify` on the folder.", True)
    elif ledger["replicas"]:
        fetched = ledger["replicas"]
        which = f"{fetched} of {fetched + len(missing)}" if missing else f"All {fetched}"
        yield Finding(f"{which} replicas hold the same chain of {ledger['blocks']:,} blocks.")
    for node, reason in missing.items():
        yield Finding(f"The replica of {node} is missing: {reason}.", True)
    if missing:
        yield Finding(f"Ledgers that were not fetched are in {ledger['left_in']}.", True)
    yield from map(Finding, summary["notes"])
    if summary["unused_keys"]:
        yield Finding(f"Not used by this run: {', '.join(summary['unused_keys'])}.")
    if summary["interrupted"]:
        yield Finding(f"Interrupted after {summary['slots']:,} slots. Simulated rows cover the whole scenario.", True)
    if not summary["faithful"]:
        yield Finding(f"Not faithful: {summary['advice']}", True)


def _result_row(policy: str, engine: str, figures: Figures) -> list[str]:
    tasks, latency_s = figures["tasks"], figures["latency_s"]
    return [
        policy,
        engine,
        number(figures["reward_per_slot"]),
        percent(figures["on_time_share"]),
        *(f"{tasks[outcome]:,}" for outcome in ("late", "rejected", "failed")),
        *map(number, (figures["throughput_per_s"], latency_s["mean"], latency_s["p95"])),
    ]
