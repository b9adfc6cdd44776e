"""Paper B's experiment (section 4.2) on `iiot`, and its finality formula against the real protocol."""

from functools import partial
from pathlib import Path
from typing import Any

from edgeledger.experiment.own import Own
from edgeledger.experiment.papers.bench import WORK_SHARE, Bench, Budget, Effort, Outcome
from edgeledger.experiment.policies import choose_policy
from edgeledger.experiment.report.canvas import Chart, canvas
from edgeledger.experiment.report.comparison import plot_measure
from edgeledger.experiment.standings import Entry
from edgeledger.experiment.study import Case, Trial
from edgeledger.experiment.wording import Finding, Table, number
from edgeledger.scenario.load import load_scenario

ABLATIONS = ("fixed-size", "fixed-interval", "fixed-validators", "random-server")
SCHEMES = ("dqn", *ABLATIONS, "greedy")
FIGURES = {
    "b3": ("reward_per_slot", "Reward per slot", "More reward", 1),
    "b4": ("throughput_per_s", "Effective throughput (tasks/s)", "More throughput", 1),
    "b5": ("work_time_s", f"Time to run {WORK_SHARE:.0%} of the cycles (s)", "Less time", -1),
}
"""Each figure's measure, its label, and the claim with its direction."""
_INTERVAL = "0.8 s"
_ONLY_THE_LEDGER = ("radio.bandwidth=100 MHz", "work_scale=0.001")
"""So that neither the radio nor the host holds a task up."""


def schemes(bench: Bench, budget: Budget) -> Outcome:
    effort = budget.cells
    points = [{"reward.omega": str(omega)} for omega in budget.omegas]
    points += [{"ledger.record_size": f"{size} kB"} for size in budget.record_sizes_kb]
    cases = [_case(point, scheme, effort) for point in points for scheme in SCHEMES]
    entries = bench.run("Paper B, schemes", cases, effort)
    # The two sweeps cross at the scenario's own values, which must count once.
    distinct = list({trial.key: entry for (*_, trial), entry in zip(cases, entries, strict=True)}.values())
    claims = [_claim(distinct, other, *FIGURES[name]) for name in FIGURES for other in ABLATIONS]
    headings = ["Claim", "Verdict", "Points ahead", "Unclear", "Behind", "Mean change"]
    table = Table(f"Paper B: dqn against its ablations ({effort})", headings, claims, labels=2)
    return Outcome({name: partial(_sweeps, name, entries, effort) for name in FIGURES}, [table])


def finality(bench: Bench, budget: Budget) -> Outcome:
    """The formula ignores the load, so it is set beside a light one, at which no record waits for room, and iiot's."""
    columns = {
        "Formula": ("paper", "1/s", 200),
        "Live, light load": ("local", "1/s", budget.live_s),
        "Twin, light load": ("twin", "1/s", 200),
        "Twin, full load": ("twin", "10/s", 200),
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
        results.append(bench.run(f"Finality: {name}", cases, Effort(0, 0, 1 if engine == "local" else 5), engine))

    def cell(entry: Entry) -> str:
        lost = entry.estimate("lost_share").mean or 0.0
        return number(entry.estimate("finality_s").mean) + (f" ({lost:.0%} never)" if lost >= 0.005 else "")

    rows = [[*row[0].point.values(), *map(cell, row)] for row in zip(*results, strict=True)]
    table = Table(
        f"Paper B: seconds from result to final, at an interval of {_INTERVAL}", ["Block, Mbit", *columns], rows
    )
    entries = [entry for column in results for entry in column]
    distorted = not all(row["faithful"] for entry in entries for row in entry.rows)
    warning = Finding("Not faithful: the host distorted a live run of finality. The same command repeats it.", True)
    return Outcome({"finality": partial(_finality_chart, entries, budget.live_s)}, [table], [warning] * distorted)


def _to_the_cloud(observation: Any) -> int:
    return len(observation.alive) - 1


def _case(point: dict[str, str], scheme: str, effort: Effort) -> Case:
    ablation = [f"learner.ablation={scheme}"] if scheme in ABLATIONS else []
    swept = (f"{key}={value}" for key, value in point.items())
    scenario = load_scenario("iiot", [f"learner.steps={effort.steps}", *ablation, *swept])
    return point, scheme, Trial(scenario, choose_policy("dqn" if ablation else scheme, scenario))


def _claim(entries: list[Entry], other: str, measure: str, _label: str, claim: str, sign: int) -> list[str]:
    """A point counts as ahead or behind if its paired interval excludes zero."""
    pairs = list(zip(*([entry for entry in entries if entry.policy == name] for name in ("dqn", other)), strict=True))
    bounds = [[sign * (bound or 0.0) for bound in ours.minus(theirs, measure)[1:]] for ours, theirs in pairs]
    ahead, behind = sum(min(pair) > 0 for pair in bounds), sum(max(pair) < 0 for pair in bounds)
    ours_total, their_total = (
        sum(entry.estimate(measure).mean or 0.0 for entry in side) for side in zip(*pairs, strict=True)
    )
    verdict = "holds" if ahead == len(pairs) else "holds at most points" if 2 * ahead > len(pairs) else "does not hold"
    counts = (ahead, len(pairs) - ahead - behind, behind)
    return [
        f"{claim} than {other}",
        verdict,
        *map(str, counts),
        f"{(ours_total - their_total) / abs(their_total):+z.1%}",
    ]


def _sweeps(name: str, entries: list[Entry], effort: Effort) -> Chart:
    figure, panels = canvas(columns=2, footnote=str(effort))
    for axes, key in zip(panels, ("reward.omega", "ledger.record_size"), strict=True):
        plot_measure(axes, [entry for entry in entries if key in entry.point], *FIGURES[name][:2])
    return Chart(name, f"Paper B, Figure {name[1:]}", "Held-out seeds. The rule greedy is not in the paper.", figure)


def _finality_chart(entries: list[Entry], live_s: int) -> Chart:
    figure, [axes] = canvas(footnote=f"Live: one run of {live_s} s for each size. Models: 5 seeds of 200 s")
    plot_measure(axes, [entry for entry in entries if "full" not in entry.policy], "finality_s", "Result to final (s)")
    axes.set_ylim(0)
    return Chart("finality", "Paper B's finality formula", "Eq 6 to 10 against PBFT on live nodes.", figure)
