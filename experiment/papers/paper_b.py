"""Paper B's experiment (section 4.2) on `iiot`, and its finality formula against the real protocol."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from edgeledger.experiment.comparing.study import Case, Trial
from edgeledger.experiment.papers.budgets import Budget, Effort
from edgeledger.experiment.papers.trials import ReportPart, TrialRunner
from edgeledger.experiment.papers.work_time import WORK_SHARE, work_times
from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.report.sheet import Sheet
from edgeledger.experiment.report.sweeps import plot_measure
from edgeledger.experiment.results.formatting import ResultNote, TextTable, number
from edgeledger.experiment.results.statistics import PolicyEpisodes
from edgeledger.experiment.running.policies import choose_policy
from edgeledger.experiment.running.user_policy import Own
from edgeledger.scenario.loading.load import load_scenario


class _Claim(NamedTuple):
    key: str
    label: str
    claim: str
    sign: int
    """The direction of the claim."""


ABLATIONS = ("fixed-size", "fixed-interval", "fixed-validators", "random-server")
SCHEMES = ("dqn", *ABLATIONS, "greedy")
FIGURES = {
    "b3": [_Claim("reward_per_slot", "Reward per slot", "More reward", 1)],
    "b4": [_Claim("throughput_per_s", "Effective throughput (tasks/s)", "More throughput", 1)],
    "b5": [
        _Claim("recorded_time_s", f"Time to record {WORK_SHARE:.0%} of the cycles (s)", "Less time to record", -1),
        _Claim("executed_time_s", "Time to execute them (s)", "Less time to execute", -1),
    ],
}
_SWEPT = ("reward.omega", "ledger.record_size")
_FULL_LOAD = "Twin, 50 tasks/s"
_INTERVAL = "0.8 s"
_ONLY_THE_LEDGER = ("radio.bandwidth=100 MHz", "work_scale=0.001")
"""So that neither the radio nor the host holds a task up."""


def schemes(trials: TrialRunner, budget: Budget) -> ReportPart:
    effort = budget.cells
    points = [{"reward.omega": str(omega)} for omega in budget.omegas]
    points += [{"ledger.record_size": f"{size} kB"} for size in budget.record_sizes_kb]
    cases = [_case(point, scheme, effort) for point in points for scheme in SCHEMES]
    entries = trials.run("Paper B, schemes", cases, effort, extra=work_times)
    # The two sweeps cross at the scenario's own values, which must count once.
    distinct = list({trial.key: entry for (*_, trial), entry in zip(cases, entries, strict=True)}.values())
    by_scheme = {scheme: [entry for entry in distinct if entry.policy == scheme] for scheme in SCHEMES}
    measures = [measure for figure in FIGURES.values() for measure in figure]
    means = [[scheme, *(number(_mean(own, measure)) for measure in measures)] for scheme, own in by_scheme.items()]
    claims = [_claim(by_scheme["dqn"], by_scheme[other], measure) for measure in measures for other in ABLATIONS]
    title = f"Paper B: means over {len(by_scheme['dqn'])} points ({effort})"
    headings = ["Claim", "Verdict", "Points ahead", "Unclear", "Behind", "Mean change"]
    tables = [
        TextTable(title, ["Scheme", *(measure.label for measure in measures)], means),
        TextTable(f"Paper B: dqn against its ablations ({effort})", headings, claims, labels=2),
    ]
    return ReportPart({name: partial(_sweeps, name, entries, effort) for name in FIGURES}, tables)


def finality(trials: TrialRunner, budget: Budget) -> ReportPart:
    """The formula ignores the load, so it is set beside a light one, at which no record waits for room, and iiot's."""
    columns = {
        "Formula": ("paper", "1/s", 200),
        "Live, 5 tasks/s": ("local", "1/s", budget.live_s),
        "Twin, 5 tasks/s": ("twin", "1/s", 200),
        _FULL_LOAD: ("twin", "10/s", 200),
    }
    policy, results = Own("cloud", _to_the_cloud, Path(__file__)), []
    for name, (engine, rate, duration_s) in columns.items():
        fixed = [
            f"ledger.intervals=[{_INTERVAL}]",
            f"workload.rate={rate}",
            f"duration={duration_s} s",
            *_ONLY_THE_LEDGER,
        ]
        cases = [
            (
                {"Block size (Mbit)": str(size)},
                name,
                Trial(load_scenario("iiot", [*fixed, f"ledger.block_sizes=[{size} Mbit]"]), policy),
            )
            for size in budget.block_sizes_mbit
        ]
        results.append(trials.run(f"Finality: {name}", cases, Effort(0, 0, 1 if engine == "local" else 5), engine))

    def cell(entry: PolicyEpisodes) -> str:
        lost = entry.estimate("lost_share").mean or 0.0
        return number(entry.estimate("finality_s").mean) + (f" ({lost:.0%} never)" if lost >= 0.005 else "")

    rows = [[*row[0].point.values(), *map(cell, row)] for row in zip(*results, strict=True)]
    runs = f"live: one run of {budget.live_s} s for each size; models: 5 seeds of 200 s"
    title = f"Paper B: seconds from result to final, at an interval of {_INTERVAL} ({runs})"
    table = TextTable(title, ["Block, Mbit", *columns], rows)
    entries = [entry for column in results for entry in column]
    distorted = not all(row["faithful"] for entry in entries for row in entry.rows)
    warning = ResultNote("Not faithful: the host distorted a live run of finality. The same command repeats it.", True)
    return ReportPart({"finality": partial(_finality_chart, entries, runs)}, [table], [warning] * distorted)


def _to_the_cloud(observation: Any) -> int:
    return len(observation.alive) - 1


def _case(point: dict[str, str], scheme: str, effort: Effort) -> Case:
    ablation = [f"learner.ablation={scheme}"] if scheme in ABLATIONS else []
    swept = (f"{key}={value}" for key, value in point.items())
    scenario = load_scenario("iiot", [f"learner.steps={effort.steps}", *ablation, *swept])
    return point, scheme, Trial(scenario, choose_policy("dqn" if ablation else scheme, scenario))


def _mean(entries: list[PolicyEpisodes], measure: _Claim) -> float:
    return sum(entry.estimate(measure.key).mean or 0.0 for entry in entries) / len(entries)


def _claim(ours: list[PolicyEpisodes], theirs: list[PolicyEpisodes], measure: _Claim) -> list[str]:
    """A point counts as ahead or behind if its paired interval excludes zero."""
    differences = [one.minus(other, measure.key) for one, other in zip(ours, theirs, strict=True)]
    bounds = [[measure.sign * (bound or 0.0) for bound in found[1:]] for found in differences]
    ahead, behind = sum(min(pair) > 0 for pair in bounds), sum(max(pair) < 0 for pair in bounds)
    verdict = "holds" if ahead == len(ours) else "holds at most points" if 2 * ahead > len(ours) else "does not hold"
    counts = (ahead, len(ours) - ahead - behind, behind)
    change = (_mean(ours, measure) - _mean(theirs, measure)) / abs(_mean(theirs, measure))
    return [f"{measure.claim} than {theirs[0].policy}", verdict, *map(str, counts), f"{change:+z.1%}"]


def _sweeps(name: str, entries: list[PolicyEpisodes], effort: Effort) -> Chart:
    figure = Sheet(len(FIGURES[name]) * len(_SWEPT), columns=2, footnote=str(effort))
    for panel, (measure, key) in zip(figure.panels, product(FIGURES[name], _SWEPT), strict=True):
        plot_measure(figure, panel, [entry for entry in entries if key in entry.point], measure.key, measure.label)
    return Chart(name, f"Paper B, Figure {name[1:]}", "Held-out seeds. The rule greedy is not in the paper.", figure)


def _finality_chart(entries: list[PolicyEpisodes], runs: str) -> Chart:
    figure, light = Sheet(footnote=runs.capitalize()), [entry for entry in entries if entry.policy != _FULL_LOAD]
    plot_measure(figure, figure.panels[0], light, "finality_s", "Result to final (s)")
    figure.panels[0].set_ylim(0)
    return Chart("finality", "Paper B's finality formula", "Eq 6 to 10 against PBFT on live nodes.", figure)
