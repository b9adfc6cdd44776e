"""The report of one run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from edgeledger.experiment.report.chain import chain_charts
from edgeledger.experiment.report.chart import Chart, by_name
from edgeledger.experiment.report.decisions import ledger_setting_charts, logged_charts, placement_charts
from edgeledger.experiment.report.page import write_page
from edgeledger.experiment.report.plots import curve_charts
from edgeledger.experiment.report.schedule import schedule_charts
from edgeledger.experiment.report.tasks import task_charts
from edgeledger.experiment.report.timeline import PlayedRun
from edgeledger.experiment.report.trust import trust_charts
from edgeledger.experiment.results.formatting import TextTable, findings, run_tables, server_table, shown_value
from edgeledger.experiment.results.measures import MEASURES
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario

_HEADLINES = (
    "reward_per_slot",
    "offered",
    "on_time_share",
    "lost_share",
    "throughput_per_s",
    "latency_mean_s",
    "latency_p95_s",
)
_PREDICTED = (
    "reward_per_slot",
    "throughput_per_s",
    "latency_mean_s",
    "latency_p95_s",
    "energy_j",
    "utilisation",
    "messages_per_block",
    "bytes_per_block",
)


def write_run_report(
    folder: Path,
    scenario: Scenario,
    summary: dict[str, Any],
    episode: Episode,
    twin: Episode | None,
    curve: Mapping[str, list[float]] | None,
) -> None:
    """`twin` is the prediction of a live run, and `curve` the training of a learned policy."""
    known = [MEASURES[name] for name in _HEADLINES if MEASURES[name].is_in(summary)]  # Format 1 has fewer.
    headlines = {measure.label: shown_value(measure, summary) for measure in known}
    title = f"{summary['policy']} on {scenario.name}"
    subtitle = f"Engine {summary['engine']}, seed {summary['seed']}, {summary['slots']:,} slots of {scenario.slot:g} s"
    tables = [*run_tables(summary), *([_gap_table(summary)] if twin else [])]
    tables += [server_table(summary)] if "servers" in summary else []
    charts = run_charts(scenario, summary, episode, twin, curve)
    write_page(folder, title, subtitle, headlines, findings(summary), tables, charts)


def run_charts(
    scenario: Scenario,
    summary: dict[str, Any],
    episode: Episode,
    twin: Episode | None = None,
    curve: Mapping[str, list[float]] | None = None,
) -> dict[str, Chart]:
    """The report's charts by name. Nothing is written."""
    return by_name(_charts(PlayedRun(scenario, summary, episode, twin), curve) if summary["slots"] else ())


def _gap_table(summary: dict[str, Any]) -> TextTable:
    rows = []
    for measure in (MEASURES[name] for name in _PREDICTED):
        if measure.is_in(summary) and measure.is_in(summary["twin"]):
            live, twin = measure.value(summary), measure.value(summary["twin"])
            gap = f"{(twin - live) / abs(live):+.1%}" if live and twin is not None else "-"
            rows.append([measure.label, shown_value(measure, summary), shown_value(measure, summary["twin"]), gap])
    return TextTable("Twin against live", ["", "Live", "Twin", "Gap"], rows)


def _charts(run: PlayedRun, curve: Mapping[str, list[float]] | None) -> Iterator[Chart]:
    yield from task_charts(run)
    yield from placement_charts(run)
    yield from logged_charts(run)
    if run.episode.links:
        from edgeledger.experiment.report.network import network_charts  # NetworkX is slow to import.

        yield from network_charts(run.scenario, run.episode, run.twin)
    yield from schedule_charts(run.scenario, run.episode)
    yield from trust_charts(run)
    if len(run.episode.blocks["height"]):
        yield from ledger_setting_charts(run)
        yield from chain_charts(run)
    if curve:
        yield from curve_charts({run.summary["policy"]: [curve]})
