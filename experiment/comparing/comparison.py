"""Compare policies on paired seeds, at each point of a sweep."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from hashlib import sha256
from itertools import chain, product
from math import prod
from pathlib import Path
from typing import Any

from edgeledger.controller import fingerprint
from edgeledger.controller.problem import problem_of
from edgeledger.experiment.comparing.latex import write_latex
from edgeledger.experiment.comparing.own_measures import OwnMeasure
from edgeledger.experiment.comparing.plan import Plan
from edgeledger.experiment.comparing.seeds import check_count, listed_seeds
from edgeledger.experiment.comparing.study import OTHER_CODE, Case, Study, locked
from edgeledger.experiment.comparing.task_rows import write_task_rows
from edgeledger.experiment.comparing.workers import Jobs, Workers, open_workers
from edgeledger.experiment.finished.comparison import Comparison, draw_comparison_report
from edgeledger.experiment.results.folder import FORMAT, RUNS, TASK_ROWS_FILE, make_folder, slug, write_json
from edgeledger.experiment.results.formatting import ResultNote
from edgeledger.experiment.results.run import versions
from edgeledger.experiment.results.statistics import Statistics
from edgeledger.experiment.results.tables import write_csv
from edgeledger.experiment.running.engines import choose_engine
from edgeledger.experiment.running.options import Source, check_device, scenario_of, unused_by
from edgeledger.experiment.running.policies import Untrained
from edgeledger.experiment.running.terminal import note, progress_bar
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import save_scenario
from edgeledger.scenario.loading.python_values import Overrides, as_yaml
from edgeledger.scenario.schema.scenario import Scenario

MAX_POINTS = 1000
MAX_TRAINING_SEEDS = 64


@checked
def compare(
    scenario: Source = "factory",
    *,
    overrides: Overrides | None = (),
    policies: Sequence[Any] | Mapping[str, Any] | None = None,
    seeds: int | Collection[int] = 10,
    training_seeds: int = 3,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    measures: Sequence[Any] | Mapping[str, Any] | None = None,
    on: str = "twin",
    out: str | Path | None = None,
    jobs: Jobs = 1,
    cluster: Any = None,
    tasks: bool = False,
    report: bool = True,
    device: str = "auto",
    progress: bool = False,
) -> Comparison:
    """Do what `edgeledger compare` does.

    `policies` may be a mapping from names of your choice. `seeds` is a count or a list. `jobs` is a number of processes
    or `"all"`, and `cluster` a Dask scheduler's address, a Dask client or any `concurrent.futures.Executor`. With
    `tasks`, a row for each task of each episode is kept. `measures` are functions of an episode's tables.
    """
    base, sweep, engine = scenario_of(scenario, overrides), sweep or {}, choose_engine(on)
    check_device(device)
    seeds = listed_seeds(seeds)
    check_count("--training-seeds", training_seeds, MAX_TRAINING_SEEDS)
    check_count("--sweep: the number of points", prod(map(len, sweep.values())), MAX_POINTS)
    if policies is None:
        # With one policy, differences are between the points of the sweep.
        baselines = problem_of(base).BASELINES
        policies = baselines[-1:] if sweep else baselines
    planned = Plan.of(base if overrides else scenario, policies, _points(sweep), OwnMeasure.all_of(measures or ()))
    plan = planned.cases

    request = {"engine": on, "seeds": seeds, "training_seeds": training_seeds, "trials": [t.key for *_, t in plan]}
    request["code"] = fingerprint.CODE
    digest = sha256(json.dumps(request).encode()).hexdigest()[:8]
    folder = Path(out) if out else RUNS / f"compare-{slug(base.name)}-{on}-{digest}"
    # A table of tasks that the folder has must grow with its other results.
    keeps_tasks = tasks or (folder / TASK_ROWS_FILE).exists()
    study = Study(folder, engine, seeds, training_seeds, device, report, keeps_tasks=keeps_tasks)
    findings = [*_unused(plan, on), *_unswept_bursts(plan), *planned.notes]
    for *_, trial in plan:
        engine.check(trial.scenario)
    with ExitStack() as held:
        workers = held.enter_context(open_workers(engine, jobs, cluster))
        resumed = _can_resume(folder, request)
        held.enter_context(locked(folder))
        write_json({"format": FORMAT, **request}, folder / "request.json")
        save_scenario(base, folder)
        if progress:
            note("\n".join([f"{'Resuming' if resumed else 'Working'} in {folder}", *(each.text for each in findings)]))
        statistics = _run_trials(study, plan, workers, progress)
        if keeps_tasks:
            write_task_rows(study, plan)
        result = _write(study, base, statistics, findings, planned)
        if report:
            draw_comparison_report(result, folder)
        return result


def _run_trials(study: Study, plan: list[Case], workers: Workers, progress: bool) -> Statistics:
    labels = {trial.key: " ".join([name, *point.values()]) for point, name, trial in reversed(plan)}
    with progress_bar(f"Comparing on {study.engine.name}", progress) as advance, closing(workers):
        study.complete((trial for *_, trial in plan), workers, lambda share, trial: advance(share, labels[trial.key]))
    return Statistics([study.episodes(case) for case in plan])


def _points(sweep: Mapping[str, Sequence[Any]]) -> list[dict[str, str]]:
    """Every combination, with values as `--set` takes them."""
    if "policy" in sweep:
        raise BadInput("--sweep policy: give several policies with --policy, or sweep one parameter, as in policy.V")
    texts = {}
    for key, values in sweep.items():
        texts[key] = [str(value) if isinstance(value, str | Path) else as_yaml(value, key) for value in values]
        if len(set(texts[key])) < len(values):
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
        covered &= earlier["training_seeds"] <= request["training_seeds"]
        covered &= all(set(earlier[listed]) <= set(request[listed]) for listed in ("seeds", "trials"))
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
        "seeds": len(study.seeds),
        "evaluation_seeds": study.seeds,
        "training_seeds": study.training_seeds if any(entry.trainings for entry in statistics.entries) else 0,
        "policies": [
            described | {"trained": [file.name for file in study.policy_files(trial).values()]}
            for described, (*_, trial) in zip(plan.described(), plan.cases, strict=True)
        ],
        "versions": versions(),
        "code": fingerprint.CODE,
        "faithful": not distorted,
        "notes": [finding.text for finding in findings],
        **{name: frames[name].to_dicts() for name in ("means", "differences")},
    }
    write_json(summary, study.folder / "summary.json")
    episodes, means, differences = frames.values()
    return Comparison(study.folder, episodes, means, differences, summary, tables, findings, statistics)
