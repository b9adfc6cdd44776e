"""Grafana's dashboards. Only `generate` imports this, so the Foundation SDK is needed for development alone."""

import json
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import DataSourceRef, LegendDisplayMode, LegendPlacement
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    FieldColorModeId,
    ValueMap,
    ValueMappingResult,
)

_PROMETHEUS = DataSourceRef(type_val="prometheus", uid="edgeledger-prometheus")
_PALETTE = dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC)
_SERVERS = '{role=~"edge|cloud"}'

Queries = dict[str, str]
"""A legend, and the query that it names."""


def dashboards() -> dict[str, Any]:
    """Each dashboard's JSON model, by name."""
    pages = {
        "overview": _overview(),
        "ledger": _ledger(),
        "controller": _controller(),
        "trust": _trust(),
        "devices": _devices(),
        "network": _network(),
    }
    return {name: _dashboard(name, panels) for name, panels in pages.items()}


def _overview() -> list[Any]:
    return [
        _figures("Tasks since the testbed started", {"{{outcome}}": "sum by (outcome) (edgeledger_tasks_total)"}),
        _figures(
            "Now",
            {
                "nodes up": 'sum(up{job="edgeledger"})',
                "nodes in a run": "sum(edgeledger_run_active)",
                "open tasks": "sum(edgeledger_open_tasks)",
                "alerts firing": 'count(ALERTS{alertstate="firing"}) or vector(0)',
            },
        ),
        _graph(
            "Effective throughput, in tasks per wall second",
            "short",
            {
                "offered": _rate("tasks_offered_total"),
                "executed and final": _rate('tasks_total{outcome=~"on_time|late"}'),
                "retried": _rate("task_retries_total"),
            },
        ),
        _graph("Outcomes per wall second", "short", {"{{outcome}}": _rate("tasks_total", "outcome")}),
        _graph("Task latency", "s", _quantiles("task_latency_seconds")),
        _graph("Mean latency by stage", "s", {"{{stage}}": _mean("task_stage_seconds", "stage")}),
        _graph("Tasks at each server", "short", {"{{node}}": "edgeledger_queue_tasks" + _SERVERS}),
        _graph("Cycles at each server", "sishort", {"{{node}}": "edgeledger_queue_cycles" + _SERVERS}),
        _graph(
            "Mean link rate from each server",
            "bps",
            {"{{node}}": f"8 * avg by (node) (edgeledger_link_bytes_per_second{_SERVERS})"},
        ),
        _graph("Radio power", "watt", {"{{node}}": _rate('radio_energy_joules_total{role="cell"}', "node")}),
        _graph(
            "Real CPU, in cores",
            "short",
            {
                "{{role}}": "sum by (role) (rate(process_cpu_seconds_total[$__rate_interval]))",
                "in task functions": _rate("work_cpu_seconds_total"),
            },
        ),
        _graph("Host lag", "s", _quantiles("host_lag_seconds")),
        _graph("Memory", "bytes", {"{{node}}": "process_resident_memory_bytes"}),
        _graph("Messages dropped per wall second", "short", {"{{reason}}": _rate("dropped_messages_total", "reason")}),
    ]


def _ledger() -> list[Any]:
    replicas = '{role!~"controller|relay"}'
    return [
        _graph("Chain height", "none", {"{{node}}": "edgeledger_chain_height" + replicas}),
        _graph("From proposal to replica", "s", _quantiles("block_finality_seconds")),
        _seats("Validators", "{{node}}", 'edgeledger_validator{role="edge"}'),
        _graph("Records in the mempool", "short", {"{{node}}": "edgeledger_mempool_records" + _SERVERS}),
        _graph("View changes", "none", {"{{node}}": "edgeledger_view_changes_total" + _SERVERS}),
        _graph("Stake, in tokens", "short", {"{{node}}": "edgeledger_stake_tokens" + _SERVERS}),
        _graph("Block interval in force", "s", {"interval": "max(edgeledger_block_interval_seconds)"}),
        _graph("Block size in force", "decbits", {"size": "8 * max(edgeledger_block_size_bytes)"}),
    ]


def _controller() -> list[Any]:
    own = '{role="controller"}'
    return [
        _graph("Reward per slot", "short", {"reward": "edgeledger_reward" + own}),
        _graph("Tasks assigned per wall second", "short", {"{{server}}": _rate("assigned_tasks_total", "server")}),
        _seats("Validators asked for", "{{server}}", "edgeledger_asked_validator"),
        _graph("Time to decide", "s", _quantiles("decision_seconds")),
        _graph("Block interval asked for", "s", {"interval": "edgeledger_asked_interval_seconds" + own}),
        _graph("Block size asked for", "decbits", {"size": "8 * edgeledger_asked_block_size_bytes" + own}),
        _graph("Decisions per wall second", "short", {"decisions": _rate("decisions_total")}),
        _graph("Training progress", "percentunit", {"done": "edgeledger_training_progress_ratio" + own}),
        _graph("Training reward", "short", {"reward": "edgeledger_training_reward" + own}),
        _graph("Training loss", "short", {"loss": "edgeledger_training_loss" + own}),
    ]


def _trust() -> list[Any]:
    def seen(kind: str) -> Queries:
        return {"{{server}}": f'sum by (server) (edgeledger_evidence_total{{kind="{kind}"}})'}

    checking = _rate('executed_cycles_total{purpose="check"}')
    return [
        _figures("Convicted", {"{{server}}": "edgeledger_convicted"}),
        _figures(
            "Since the testbed started",
            {
                "checks": "sum(edgeledger_checks_total)",
                "disputed": "sum(edgeledger_disputed_results_total)",
                "redone": "sum(edgeledger_redone_results_total)",
            },
        ),
        _graph("Reputation on the chain", "percentunit", {"{{server}}": "edgeledger_reputation_ratio"}),
        _graph("Share of results checked", "percentunit", {"{{server}}": "edgeledger_audit_ratio"}),
        _graph("Results that passed a check", "short", seen("passed")),
        _graph("Results found false", "short", seen("mismatched")),
        _graph("Orders left unanswered", "short", seen("unanswered")),
        _graph("Speed as cells see it", "hertz", {"{{server}}": "edgeledger_service_hertz"}),
        _graph("Checks per wall second", "short", {"{{node}}": _rate("checks_total", "node")}),
        _graph(
            "Checks' share of all cycles", "percentunit", {"checking": f"{checking} / {_rate('executed_cycles_total')}"}
        ),
    ]


def _devices() -> list[Any]:
    tasks = _rate("tasks_total")
    return [
        _graph("Energy per task", "joule", {"energy": f"{_rate('task_energy_joules_total')} / {tasks}"}),
        _graph("Privacy entropy", "short", {"entropy": 'edgeledger_task_privacy_entropy{role="controller"}'}),
        _graph("Tokens per task", "short", {"tokens": f"{_rate('task_tokens_total')} / {tasks}"}),
        _graph(
            "Share of the stake",
            "percentunit",
            {"{{node}}": f"edgeledger_stake_tokens{_SERVERS} / scalar(sum(edgeledger_stake_tokens{_SERVERS}))"},
        ),
    ]


def _network() -> list[Any]:
    """Routers' names are users' text, so they appear only as labels' values, and never in a query."""
    link, clock = "{{from}} → {{to}}", _rate("relay_clock_seconds_total")

    def highest(query: str) -> Queries:
        return {link: f"topk(10, {query})"}

    def each_scenario_second(counter: str) -> str:
        return f"{_rate(counter, 'from, to')} / scalar({clock})"

    return [
        _graph("Load of the busiest links", "percentunit", highest(each_scenario_second("hop_busy_seconds_total"))),
        _graph("Traffic, per scenario second", "bps", highest(f"8 * {each_scenario_second('hop_bytes_total')}")),
        _graph("The longest backlogs", "s", highest("edgeledger_hop_backlog_seconds")),
        _graph("The lowest rates", "bps", {link: "bottomk(10, 8 * edgeledger_hop_bytes_per_second)"}),
        _graph("Held by the relay", "bytes", {"held": "edgeledger_relay_held_bytes"}),
        _graph(
            "Messages that the relay dropped, per wall second",
            "short",
            {"{{reason}}": _rate('dropped_messages_total{role="relay"}', "reason")},
        ),
    ]


def _rate(series: str, by: str = "") -> str:
    return f"sum{f' by ({by}) ' if by else ''}(rate(edgeledger_{series}[$__rate_interval]))"


def _mean(histogram: str, by: str) -> str:
    return f"{_rate(f'{histogram}_sum', by)} / {_rate(f'{histogram}_count', by)}"


def _quantiles(histogram: str) -> Queries:
    buckets = _rate(f"{histogram}_bucket", "le")
    return {f"p{percent}": f"histogram_quantile({percent / 100}, {buckets})" for percent in (50, 95, 99)}


def _graph(title: str, unit: str, queries: Queries) -> Any:
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    graph = timeseries.Panel().unit(unit).fill_opacity(8).legend(legend.placement(LegendPlacement.BOTTOM))
    return _panel(graph, title, queries).height(8)


def _figures(title: str, queries: Queries) -> Any:
    latest = common.ReduceDataOptions().calcs(["lastNotNull"])
    return _panel(stat.Panel().unit("none").reduce_options(latest).color_scheme(_PALETTE), title, queries).height(4)


def _seats(title: str, legend: str, query: str) -> Any:
    states = {"0": ValueMappingResult(text="out", color="gray"), "1": ValueMappingResult(text="seated", color="green")}
    # Coloured by thresholds, a timeline merges all values between two of them and ignores its mappings.
    timeline = statetimeline.Panel().color_scheme(_PALETTE).mappings([ValueMap(options=states)])
    return _panel(timeline, title, {legend: query}).height(8)


def _panel(panel: Any, title: str, queries: Queries) -> Any:
    for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend).range())
    return panel.title(title).datasource(_PROMETHEUS).span(12)


def _dashboard(name: str, panels: list[Any]) -> Any:
    others = dashboard.DashboardLink("Dashboards").type(DashboardLinkType.DASHBOARDS).tags(["edgeledger"])
    page = (
        dashboard.Dashboard(f"edgeledger: {name}")
        .uid(f"edgeledger-{name}")
        .tags(["edgeledger"])
        .link(others.keep_time(True))
        .time("now-5m", "now")
        .refresh("5s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
    )
    for number, panel in enumerate(panels, start=1):
        page.with_panel(panel.id(number))
    return json.loads(JSONEncoder().encode(page.build()))
