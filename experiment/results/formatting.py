"""Results in words and rounded numbers, for the terminal and the report alike."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from edgeledger.experiment.results.bootstrap import Estimate
from edgeledger.experiment.results.measures import MEASURES, Figures, ResultMeasure


class TextTable(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]
    labels: int = 1
    """How many columns hold text. The rest hold numbers."""


class ResultNote(NamedTuple):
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
    mean, low, high = (f"{value:z,.{places}f}" for value in found)
    return f"{mean} [{low},\N{NO-BREAK SPACE}{high}]"


def seeds_used(seeds: int, training_seeds: int) -> str:
    counts = {"training seed": training_seeds, "evaluation seed": seeds}
    return ", ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def run_tables(summary: dict[str, Any]) -> list[TextTable]:
    """The run beside the twin's prediction of it and the baselines; the same for each class; and then its faults."""
    played = [(summary["policy"], summary), (summary["policy"], summary["twin"]), *summary["baselines"].items()]
    results = [([name, figures["engine"]], figures) for name, figures in played if figures]
    tables = [
        _figures_table(f"Results on seed {summary['seed']}, with latency in seconds", ["Policy", "Engine"], results)
    ]
    if classes := summary.get("classes"):
        known = [(labels, figures["classes"]) for labels, figures in results if "classes" in figures]
        by_class = [([name, *labels], figures[name]) for name in classes for labels, figures in known]
        tables.append(_figures_table("Results for each class", ["Class", "Policy", "Engine"], by_class))
    if own := list(dict.fromkeys(name for _, figures in results for name in figures.get("own_measures", ()))):
        found = [(labels, figures["own_measures"]) for labels, figures in results if "own_measures" in figures]
        rows = [[*labels, *(number(values.get(name)) for name in own)] for labels, values in found]
        tables.append(TextTable("Your own measures", ["Policy", "Engine", *own], rows, 2))
    if faults := summary.get("faults"):
        times = ("at_s", "for_s", "recovery_s", "longest_block_gap_s", "detected_after_s", "convicted_after_s")
        headings = ["Fault", "At s", "For s", "Recovery s", "Longest block gap s", "Detected s", "Convicted s"]
        rows = [[" ".join([f["kind"], *f["nodes"]]), *(number(f.get(time)) for time in times)] for f in faults]
        tables.append(TextTable("Faults", headings, rows))
    return tables


def findings(summary: dict[str, Any]) -> Iterator[ResultNote]:
    """What a reader must know besides the figures."""
    ledger = summary["ledger"]
    missing = ledger.get("missing", {})  # A summary of format 1 has none.
    if parameters := summary.get("policy_parameters"):
        values = ", ".join(f"{name}={value}" for name, value in parameters.items())
        yield ResultNote(f"{summary['policy']} played with {values}.")
    yield from map(ResultNote, _costs_and_load(summary))
    if ledger["agree"] is False:
        yield ResultNote("The replicas do not hold the same chain. Run `edgeledger ledger verify` on the folder.", True)
    elif ledger["replicas"]:
        fetched = ledger["replicas"]
        which = f"{fetched} of {fetched + len(missing)}" if missing else f"All {fetched}"
        yield ResultNote(f"{which} replicas hold the same chain of {ledger['blocks']:,} blocks.")
    for node, reason in missing.items():
        yield ResultNote(f"The replica of {node} is missing: {reason}.", True)
    if missing:
        yield ResultNote(f"Ledgers that were not fetched are in {ledger['left_in']}.", True)
    yield from map(ResultNote, summary["notes"])
    if summary["unused_keys"]:
        yield ResultNote(f"Not used by this run: {', '.join(summary['unused_keys'])}.")
    if summary["interrupted"]:
        yield ResultNote(
            f"Interrupted after {summary['slots']:,} slots. Simulated rows cover the whole scenario.", True
        )
    if not summary["faithful"]:
        yield ResultNote(f"Not faithful: {summary['advice']}", True)


def shown_value(measure: ResultMeasure, figures: Figures) -> str:
    value = measure.value(figures)
    return percent(value) if measure.is_share else f"{value:,}" if isinstance(value, int) else number(value)


def server_table(summary: dict[str, Any]) -> TextTable:
    rows = [[name, percent(own["utilisation"]), number(own["energy_j"])] for name, own in summary["servers"].items()]
    return TextTable("Servers", ["Server", MEASURES["utilisation"].label, MEASURES["energy_j"].label], rows)


def _figures_table(title: str, labels: list[str], rows: Sequence[tuple[list[str], Figures]]) -> TextTable:
    measures = [each for each in MEASURES.values() if each.heading and each.is_in(rows[0][1])]
    cells = [[*names, *(shown_value(each, figures) for each in measures)] for names, figures in rows]
    return TextTable(title, [*labels, *(each.heading for each in measures)], cells, len(labels))


def _costs_and_load(summary: dict[str, Any]) -> Iterator[str]:
    """The figures that the tables have no room for."""
    words = {"energy_j": "energy {} J", "price": "price {}", "privacy": "privacy {}", "tokens": "tokens {}"}
    if costs := [text.format(number(summary[name])) for name, text in words.items() if summary.get(name)]:
        total_j = summary.get("total_energy_j")
        yield f"Mean of a task: {', '.join(costs)}." + (f" Total energy {number(total_j)} J." if total_j else "")
    if summary.get("messages_per_block"):
        messages, kilobytes = number(summary["messages_per_block"]), number(summary["bytes_per_block"] / 1000)
        yield f"Agreeing on a block took {messages} messages and {kilobytes} kB."
    load = []
    if summary.get("utilisation") is not None:
        name, busiest = max(summary["servers"].items(), key=lambda server: server[1]["utilisation"])
        most = f"{percent(busiest['utilisation'])} at {name}"
        load.append(f"Utilisation {percent(summary['utilisation'])}, and at most {most}.")
    if summary.get("fairness") is not None:
        load.append(f"Fairness over cells {summary['fairness']:.3f}.")
    if summary.get("decision_wall_s") is not None:
        load.append(f"A decision took {number(1000 * summary['decision_wall_s'])} ms.")
    if load:
        yield " ".join(load)
