"""Compare policies on paired seeds, at each point of a sweep."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain, product
from math import prod
from pathlib import Path
from typing import Any

import polars as pl

from edgeledger.controller import fingerprint
from edgeledger.controller.problem import problem_of
from edgeledger.experiment.comparing.latex import write_latex
from edgeledger.experiment.comparing.plan import Plan
from edgeledger.experiment.comparing.study import OTHER_CODE, Case, Study, locked
from edgeledger.experiment.results.folder import FORMAT, RUNS, make_folder, slug, write_json
from edgeledger.experiment.results.formatting import ResultNote, TextTable
from edgeledger.experiment.results.run import versions
from edgeledger.experiment.results.statistics import PolicyEpisodes, Statistics
from edgeledger.experiment.results.tables import write_csv
from edgeledger.experiment.running.engines import choose_engine
from edgeledger.experiment.running.options import Source, check_device, scenario_of, unused_by
from edgeledger.experiment.running.policies import Untrained
from edgeledger.experiment.running.terminal import note, progress_bar
from edgeledger.model.overview import offered_load
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import save_scenario
from edgeledger.scenario.schema.scenario import Scenario

MAX_POINTS = 1000
MAX_SEEDS = 10_000
MAX_TRAINING_SEEDS = 64


@dataclass(frozen=True, eq=False)
class Comparison:
    """The three data frames hold what the CSV files of the same names in `folder` do."""

    folder: Path
    episodes: pl.DataFrame = field(repr=False)
    means: pl.DataFrame = field(repr=False)
    differences: pl.DataFrame = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    tables: list[TextTable] = field(repr=False)
    findings: list[ResultNote] = field(repr=False)


def compare(
    scenario: Source = "factory",
    *,
    policies: Sequence[Any] | Mapping[str, Any] | None = None,
    seeds: int = 10,
    training_seeds: int = 3,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    on: str = "twin",
    out: str | Path | None = None,
    report: bool = True,
    device: str = "auto",
    progress: bool = False,
) -> Comparison:
    """Do what `edgeledger compare` does. `policies` may be a mapping from names of your choice."""
    base, sweep, engine = scenario_of(scenario), sweep or {}, choose_engine(on)
    check_device(device)
    _check_count("--seeds", seeds, MAX_SEEDS)
    _check_count("--training-seeds", training_seeds, MAX_TRAINING_SEEDS)
    _check_count("--sweep: the number of points", prod(map(len, sweep.values())), MAX_POINTS)
    if policies is None:
        # With one policy, differences are between the points of the sweep.
        baselines = problem_of(base).BASELINES
        policies = baselines[-1:] if sweep else baselines
    planned = Plan.of(scenario, policies, _points(sweep))
    plan = planned.cases

    request = {"engine": on, "seeds": seeds, "training_seeds": training_seeds, "trials": [t.key for *_, t in plan]}
    request["code"] = fingerprint.CODE
    digest = sha256(json.dumps(request).encode()).hexdigest()[:8]
    folder = Path(out) if out else RUNS / f"compare-{slug(base.name)}-{on}-{digest}"
    study = Study(folder, engine, seeds, training_seeds, device, report)
    findings = [*_unused(plan, on), *_unswept_bursts(plan), *planned.notes]
    for *_, trial in plan:
        engine.check(trial.scenario)
    resumed = _can_resume(folder, request)
    with locked(folder):
        write_json({"format": FORMAT, **request}, folder / "request.json")
        save_scenario(base, folder)
        if progress:
            note("\n".join([f"{'Resuming' if resumed else 'Working'} in {folder}", *(each.text for each in findings)]))
        statistics = _run_trials(study, plan, progress)
        result = _write(study, base, statistics, findings, planned)
        if report:
            from edgeledger.experiment.report.comparison import write_comparison_report

            write_comparison_report(folder, result.summary, statistics, result.findings)
        return result


def _run_trials(study: Study, plan: list[Case], progress: bool) -> Statistics:
    """Learners come last, so that a fault in a user's policy shows before any time goes into training."""
    order = sorted(range(len(plan)), key=lambda place: isinstance(plan[place][2].policy, Untrained))
    entries: dict[int, PolicyEpisodes] = {}
    with progress_bar(f"Comparing on {study.engine.name}", progress) as advance:

        def report(share: float) -> None:
            point, name, _ = plan[order[len(entries)]]
            advance((len(entries) + share) / len(plan), " ".join([name, *point.values()]))

        for place in order:
            point, name, trial = plan[place]
            entries[place] = PolicyEpisodes(
                point, name, study.rows(trial, report), study.curves(trial), offered_load(trial.scenario)
            )
    return Statistics([entries[place] for place in range(len(plan))])


def _check_count(option: str, count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise BadInput(f"{option} must be from 1 to {most:,}, not {count:,}")


def _points(sweep: Mapping[str, Sequence[Any]]) -> list[dict[str, str]]:
    """Every combination, with values as `--set` takes them."""
    texts = {}
    for key, values in sweep.items():
        texts[key] = [value if isinstance(value, str) else json.dumps(value, default=float) for value in values]
        if isinstance(values, str) or len(set(texts[key])) < len(values):
            raise BadInput(f"--sweep: {key}: give a list of values that are all different, not {values!r}")
    return [dict(zip(texts, values, strict=True)) for values in product(*texts.values())]


def _unused(plan: list[Case], engine: str) -> list[ResultNote]:
    """The keys that no point of the sweep uses, and those that only some do."""
    trains = any(isinstance(trial.policy, Untrained) for *_, trial in plan)
    unused = [unused_by(trial.scenario, engine, trains) for *_, trial in plan]
    keys: dict[str, list[str]] = {}
    for key in dict.fromkeys(chain(*unused)):
        where = "by this comparison" if all(key in each for each in unused) else "at some points of the sweep"
        keys.setdefault(where, []).append(key)
    return [ResultNote(f"Not used {where}: {', '.join(names)}.") for where, names in keys.items()]


def _unswept_bursts(plan: list[Case]) -> list[ResultNote]:
    """A sweep of the calm rate alone changes the load less than its values suggest."""
    workloads = [trial.scenario.workload for *_, trial in plan if not trial.scenario.workload.trace]
    burst_rates = {workload.burst.rate for workload in workloads if workload.burst and workload.burst_share}
    if len({workload.rate for workload in workloads}) < 2 or len(burst_rates) != 1:
        return []
    problem = f"Bursts stay at {burst_rates.pop():g}/s, so the offered load is not proportional to workload.rate"
    return [ResultNote(f"{problem}. For a steady load, set workload.burst=null.")]


def _can_resume(folder: Path, request: dict[str, Any]) -> bool:
    """Return whether the folder holds work to resume. Refuse it if it has results that the request does not cover."""
    make_folder(folder)
    if not any(folder.iterdir()):
        return False
    other_code = False
    try:
        earlier = json.loads((folder / "request.json").read_bytes())
        other_code = "trials" in earlier and earlier.get("code") != request["code"]
        covered = (earlier["format"], earlier["engine"]) == (FORMAT, request["engine"])
        covered &= all(earlier[count] <= request[count] for count in ("seeds", "training_seeds"))
        covered &= set(earlier["trials"]) <= set(request["trials"])
    except (OSError, ValueError, KeyError, TypeError):
        covered = False
    if other_code and (folder / "summary.json").exists():
        raise BadInput(f"--out: {folder} {OTHER_CODE}. They are never overwritten or added to; name a new folder")
    if not covered and ((folder / "summary.json").exists() or not (folder / "request.json").exists()):
        raise BadInput(
            f"--out: {folder} holds other results, which are never overwritten. Name a new folder; or, to add to a "
            "comparison, repeat its command with more seeds, policies or swept values"
        )
    return not other_code


def _write(
    study: Study, scenario: Scenario, statistics: Statistics, findings: list[ResultNote], plan: Plan
) -> Comparison:
    frames = {"episodes": statistics.episodes(), "means": statistics.means(), "differences": statistics.differences()}
    for name, frame in frames.items():
        write_csv(frame, study.folder / f"{name}.csv")
    tables, findings = statistics.tables(), [*findings, *map(ResultNote, statistics.notes())]
    write_latex(tables, study.folder / "tables.tex")
    if distorted := (~frames["episodes"]["faithful"]).sum():
        advice = "Their summaries in runs/ say why. The same command repeats just those"
        findings = [*findings, ResultNote(f"Not faithful: the host distorted {distorted} of the runs. {advice}.", True)]
    summary = {
        "format": FORMAT,
        "scenario": scenario.name,
        "engine": study.engine.name,
        "seeds": study.seeds,
        "training_seeds": study.training_seeds if any(entry.trainings for entry in statistics.entries) else 0,
        "policies": plan.described(),
        "versions": versions(),
        "code": fingerprint.CODE,
        "faithful": not distorted,
        "notes": [finding.text for finding in findings],
        **{name: frames[name].to_dicts() for name in ("means", "differences")},
    }
    write_json(summary, study.folder / "summary.json")
    return Comparison(study.folder, **frames, summary=summary, tables=tables, findings=findings)
