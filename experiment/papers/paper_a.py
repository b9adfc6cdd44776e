"""Paper A's three experiments (section 6.3), on `mobile` and the `paper` engine."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from edgeledger.experiment.comparing.study import Case, Trial
from edgeledger.experiment.papers.budgets import Budget, Effort
from edgeledger.experiment.papers.trials import ReportPart, TrialRunner
from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.report.plots import curve_sheet, label_measure, plot_rows
from edgeledger.experiment.report.sheet import Sheet
from edgeledger.experiment.report.sweeps import plot_measure
from edgeledger.experiment.results.bootstrap import Estimate, Scores, estimate
from edgeledger.experiment.results.formatting import TextTable, interval, number
from edgeledger.experiment.results.statistics import PolicyEpisodes
from edgeledger.experiment.running.policies import choose_policy
from edgeledger.scenario.loading.load import load_scenario

OURS, RIVALS, RULES = "maac", ("jodrl-pp", "iql", "vdn", "qmix"), ("nearest", "search")
ABLATIONS = {"no noise": ("learner.noise=0", 0.3836), "no global pool": ("learner.global_pool=false", 0.4359)}
"""The setting of each, and the gain over it that the paper claims."""
COSTS = {"latency_mean_s": "Delay (s)", "energy_j": "Energy (J)", "tokens": "Tokens", "privacy": "Privacy"}


def algorithms(trials: TrialRunner, budget: Budget) -> ReportPart:
    effort = budget.ten_devices
    entries = trials.run("Paper A, algorithms", [_case(name, effort) for name in (OURS, *RIVALS, *RULES)], effort)
    ours, jodrl, *q_learners, nearest, _ = entries
    claims = _reward_claims(ours, jodrl, 0.10)
    for measure, name, claimed, sign in (
        ("energy_j", "Less energy", 0.4438, -1),
        ("tokens", "More tokens", 0.1327, 1),
        ("latency_mean_s", "Longer delay", 0.0, 1),
        ("privacy", "Less privacy", 0.0, -1),
    ):
        claims.append(_claim(f"{name} than jodrl-pp", ours.scores(measure), jodrl.scores(measure), claimed, sign))
    for rival in q_learners:
        claims += _reward_claims(ours, rival, 0.40)
    rewards = ours.scores("reward_per_slot"), nearest.scores("reward_per_slot")
    claims.append(_claim("More reward than the rule nearest, held out (not in the paper)", *rewards, 0.0))
    charts = {"a5": _curves, "a6": _rewards, "a7": _costs}
    tables = _tables("other algorithms", entries, claims, effort)
    return ReportPart({name: partial(draw, name, entries, effort) for name, draw in charts.items()}, tables)


def scales(trials: TrialRunner, budget: Budget) -> ReportPart:
    effort, names = budget.scales, (OURS, *RIVALS, RULES[0])
    cases = [_case(name, effort, point={"devices.count": str(n)}) for n in budget.device_counts for name in names]
    entries = trials.run("Paper A, numbers of devices", cases, effort)
    claims = []
    for start in range(0, len(entries), len(names)):
        ours, *rivals, _ = entries[start : start + len(names)]
        best = max(rivals, key=lambda rival: rival.scores("reward_per_slot").mean())
        claim = f"More reward than the best other ({best.policy}) with {ours.point['devices.count']} devices, held out"
        claims.append(_claim(claim, ours.scores("reward_per_slot"), best.scores("reward_per_slot"), 0.0))
    charts = {"a8": partial(_rewards_by_scale, "a8", entries, effort), "a9": partial(_costs, "a9", entries, effort)}
    return ReportPart(charts, _tables("the others at each scale", entries, claims, effort))


def ablations(trials: TrialRunner, budget: Budget) -> ReportPart:
    effort = budget.ten_devices
    cases = [_case(OURS, effort), *(_case(OURS, effort, name, [setting]) for name, (setting, _) in ABLATIONS.items())]
    ours, *others = entries = trials.run("Paper A, ablations", cases, effort)
    claims = [claim for other in others for claim in _reward_claims(ours, other, ABLATIONS[other.policy][1])]
    charts = {"a10": partial(_curves, "a10", entries, effort), "a11": partial(_rewards, "a11", entries, effort)}
    return ReportPart(charts, _tables("its ablations", entries, claims, effort))


def _case(
    policy: str, effort: Effort, name: str = "", settings: Sequence[str] = (), point: dict[str, str] | None = None
) -> Case:
    swept = (f"{key}={value}" for key, value in (point or {}).items())
    scenario = load_scenario("mobile", [f"learner.steps={effort.steps}", *settings, *swept])
    return point or {}, name or policy, Trial(scenario, choose_policy(policy, scenario))


def _tables(others: str, entries: list[PolicyEpisodes], claims: list[list[str]], effort: Effort) -> list[TextTable]:
    means = [
        [
            *entry.point.values(),
            entry.policy,
            number(_over_training(entry).mean() if entry.curves else None),
            interval(entry.estimate("reward_per_slot")),
            *(number(entry.estimate(cost).mean) for cost in COSTS),
        ]
        for entry in entries
    ]
    labels = [*entries[0].point, "Policy"]
    measured = [*labels, "Reward over training", "Reward held out", *COSTS.values()]
    judged = ["Claim", "Verdict", "Paper", "Measured", "Difference"]
    return [
        TextTable(f"Paper A: means of maac and {others} ({effort})", measured, means, len(labels)),
        TextTable(f"Paper A: maac against {others} ({effort})", judged, claims, labels=2),
    ]


def _over_training(entry: PolicyEpisodes) -> Scores:
    """The paper's measure: the mean reward over all of training, for each training seed."""
    return np.array([[np.mean(curve["reward"]) for curve in entry.curves]])


def _reward_claims(ours: PolicyEpisodes, other: PolicyEpisodes, claimed: float) -> list[list[str]]:
    held_out = ours.scores("reward_per_slot"), other.scores("reward_per_slot")
    return [
        _claim(f"More reward than {other.policy}, over training", _over_training(ours), _over_training(other), claimed),
        _claim(f"More reward than {other.policy}, held out", *held_out, claimed),
    ]


def _claim(text: str, ours: Scores, other: Scores, claimed: float, sign: int = 1) -> list[str]:
    """`claimed` is the least change, as a share of the other side's size, in the direction of `sign`."""
    difference = estimate(ours, other)
    change = (np.nanmean(ours) - np.nanmean(other)) / abs(np.nanmean(other))
    paper = f"{sign * claimed:+.0%}" if claimed else "-"
    # Where a mean is below zero, a percentage says nothing, and the difference must speak.
    measured = f"{change:+.1%}" if min(np.nanmean(ours), np.nanmean(other)) > 0 else "-"
    return [text, verdict(difference, sign * change, claimed), paper, measured, interval(difference)]


def verdict(difference: Estimate, gain: float, claimed: float) -> str:
    if difference.low is not None and difference.high is not None and difference.low <= 0 <= difference.high:
        return "no clear difference"
    return "reversed" if gain <= 0 else "holds" if gain >= claimed else "holds, but smaller"


def _curves(name: str, entries: list[PolicyEpisodes], effort: Effort) -> Chart:
    figure = curve_sheet({entry.policy: entry.curves for entry in entries if entry.curves}, str(effort))
    return Chart(name, f"Paper A, Figure {name[1:]}", "Reward during training, exploration included.", figure)


def _rewards(name: str, entries: list[PolicyEpisodes], effort: Effort) -> Chart:
    figure = Sheet(2, footnote=str(effort))
    training, held_out = figure.panels
    means = {entry.policy: estimate(_over_training(entry)) for entry in entries if entry.curves}
    plot_rows(training, list(means), {"": list(means.values())})
    label_measure(training.xaxis, "Mean reward over training", list(means.values()))
    plot_measure(figure, held_out, entries, "reward_per_slot", "Reward on held-out seeds")
    return Chart(name, f"Paper A, Figure {name[1:]}", "The paper's measure, and then the trained policies.", figure)


def _rewards_by_scale(name: str, entries: list[PolicyEpisodes], effort: Effort) -> Chart:
    figure = Sheet(footnote=str(effort))
    plot_measure(figure, figure.panels[0], entries, "reward_per_slot", "Reward on held-out seeds")
    return Chart(name, f"Paper A, Figure {name[1:]}", "Reward of a device, as their number grows.", figure)


def _costs(name: str, entries: list[PolicyEpisodes], effort: Effort) -> Chart:
    figure = Sheet(len(COSTS), columns=2, footnote=str(effort))
    for panel, (measure, label) in zip(figure.panels, COSTS.items(), strict=True):
        plot_measure(figure, panel, entries, measure, label)
    return Chart(name, f"Paper A, Figure {name[1:]}", "The four parts of the reward, per task, held out.", figure)
