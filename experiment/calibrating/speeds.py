"""Fits the CPUs' speeds and, under measured execution, what tasks cost."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeledger.experiment.calibrating.fitted import Fitted, rounded
from edgeledger.experiment.calibrating.observed import ObservedRun
from edgeledger.scenario.schema.distribution import RandomCycles
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.units import CYCLES, CYCLES_PER_BIT, SPEED, TIME

Floats = NDArray[np.float64]

_LEAST_MEASURED = 5
"""Real times scatter, so fewer tasks than this say nothing about a CPU or a class."""
# A host can only make an emulated task later, so the quickest tasks show the speed.
_QUICKEST = 0.95
_ROUNDS = 50
# Cost follows size if that explains this share of its variance, and keeps this share of the mean square, on which the
# length of a queue depends.
_EXPLAINED, _MEAN_SQUARE_KEPT = 0.5, 0.9
_STEADY_SIGMA = 0.02


def fit_speeds(run: ObservedRun) -> tuple[Scenario, list[Fitted]]:
    """The cells' own CPUs count as one more after the servers, since one key gives their speed."""
    scenario, jobs = run.scenario, _jobs(run)
    names = [*(server.name for server in scenario.servers), *["the cells' CPUs"] * bool(scenario.cells.speed)]
    stated_hz = np.array([*(server.speed for server in scenario.servers), scenario.cells.speed or 1.0])
    counts = np.bincount(jobs["cpu"].to_numpy(), minlength=len(stated_hz))
    measured, figures, anchors = scenario.execution == "measured", list[Fitted](), set[int]()
    if measured:
        jobs, figures = _with_handover(jobs.filter(pl.len().over("cpu") >= _LEAST_MEASURED))
    if measured and not (
        scenario.workload.has_graphs or (scenario.workload.trace and scenario.workload.trace.gives_work)
    ):
        fitted_hz, anchors = _relative_speeds(jobs, stated_hz)
        cycles = jobs["served_s"] * pl.Series(fitted_hz).gather(jobs["cpu"])
        scenario, costs = _fit_costs(scenario, jobs.with_columns(cycles=cycles))
        figures += costs
    else:
        speed_hz = pl.col("cycles").sum() / pl.col("served_s").sum()
        if not measured:
            speed_hz = (pl.col("cycles") / pl.col("served_s")).quantile(_QUICKEST, "higher")
        fitted_hz = np.full(len(stated_hz), np.nan)
        for cpu, hz in jobs.group_by("cpu").agg(speed_hz).rows():
            fitted_hz[cpu] = hz
        if measured:
            why = "a measured time is cycles over speed, and a graph or a trace gives these tasks their cycles"
            figures.append(Fitted("cycles", "every task", CYCLES, None, None, remark=why))

    speeds, speeds_hz = [], stated_hz.tolist()
    for cpu, name in enumerate(names):
        value, remark = None, ""
        if cpu in anchors:
            remark = "a measured time gives only cycles over speed, so one speed is the yardstick for the rest"
        elif np.isnan(fitted_hz[cpu]):
            remark = (f"fewer than {_LEAST_MEASURED} tasks" if measured else "no task") + " ran there"
            remark += " while no fault struck it" * bool(run.summary.faults)
        else:
            speeds_hz[cpu] = value = rounded(fitted_hz[cpu])
        speeds.append(Fitted("speed", name, SPEED, float(stated_hz[cpu]), value, int(counts[cpu]), remark))
    servers = tuple(server.replace(speed=hz) for server, hz in zip(scenario.servers, speeds_hz, strict=False))
    cells = scenario.cells.replace(speed=speeds_hz[-1]) if scenario.cells.speed else scenario.cells
    return scenario.replace(servers=servers, cells=cells), speeds + figures


def _jobs(run: ObservedRun) -> pl.DataFrame:
    """A row for each order that a CPU executed. Tiny tasks share one, and a graph has one for each step."""
    scenario, moments = run.scenario, ["ready_s", "started_s", "finished_s"]
    done = run.tasks.filter(pl.col("latency_s").is_not_null())
    same = ["server", "cell", "class", *moments]
    rows = done.select(*same, "bits", "cycles")
    if run.steps is not None:
        whole = [index for index, graph in enumerate(scenario.workload.graphs) if not graph]
        steps = run.steps.join(done, on="task_id", how="semi").select(*same, bits=pl.lit(1.0), cycles="cycles")
        rows = pl.concat([rows.filter(pl.col("class").is_in(whole)), steps])
    orders = rows.drop_nulls().group_by("server", "cell", *moments).agg(pl.first("class"), pl.sum("bits", "cycles"))
    orders = orders.sort("server", "started_s", "finished_s", "cell")
    timed = [_timed(scenario, own) for own in orders.partition_by("server")] or [_timed(scenario, orders)]
    struck = run.struck(("slow", "pause", "kill"), "ready_s", "finished_s", ["server"])
    jobs = pl.concat(timed).filter(~struck, pl.col("served_s") > 0, pl.col("cycles") > 0, pl.col("bits") > 0)
    if scenario.execution == "measured":  # The first calls may be slower than the rest.
        jobs = jobs.filter(pl.col("ready_s") >= scenario.warmup)
    return jobs.with_columns(cpu=pl.col("server").clip(upper_bound=len(scenario.servers)))


def _timed(scenario: Scenario, orders: pl.DataFrame) -> pl.DataFrame:
    """For one CPU's orders, in order of start: the seconds of one core that each had, and how long it left one idle."""
    place = orders["server"][0] if len(orders) else 0
    server = scenario.servers[place] if place < len(scenario.servers) else None
    cores = server.cores if server else 1
    ready_s, started_s, finished_s = (orders[name].to_numpy() for name in ("ready_s", "started_s", "finished_s"))
    served_s = finished_s - started_s
    if server and server.discipline == "shared":
        times_s = np.unique([started_s, finished_s])
        running = np.searchsorted(started_s, times_s, "right") - np.searchsorted(np.sort(finished_s), times_s, "right")
        share = cores / np.maximum(running, cores)
        each_had_s = np.append(0.0, np.cumsum(np.diff(times_s) * share[:-1]))
        served_s = each_had_s[np.searchsorted(times_s, finished_s)] - each_had_s[np.searchsorted(times_s, started_s)]
    core_free_s = np.append(np.zeros(cores), np.sort(finished_s))[: len(orders)]
    return orders.with_columns(served_s=served_s, idle_s=started_s - np.maximum(ready_s, core_free_s))


def _with_handover(jobs: pl.DataFrame) -> tuple[pl.DataFrame, list[Fitted]]:
    """A core is lost to other tasks while a task is handed to it. The median leaves out waits behind checks."""
    if jobs.is_empty():
        return jobs, []
    jobs = jobs.with_columns(handover_s=pl.col("idle_s").median().over("cpu").clip(lower_bound=0.0))
    mean_s = rounded(jobs["handover_s"].to_numpy().mean())
    figure = Fitted("overhead", "starting a task", TIME, None, mean_s, len(jobs), "in the task's time")
    return jobs.with_columns(pl.col("served_s") + pl.col("handover_s")), [figure]


def _relative_speeds(jobs: pl.DataFrame, stated_hz: Floats) -> tuple[Floats, set[int]]:
    """Each CPU's speed, or NaN, and those whose stated speed was taken as given.

    CPUs can be compared only through classes that they share. In each such group the busiest is the yardstick.
    """
    cpu, task_class, bits, served_s = (jobs[name].to_numpy() for name in ("cpu", "class", "bits", "served_s"))
    counts, group = np.bincount(cpu, minlength=len(stated_hz)), np.arange(len(stated_hz))
    for each in np.unique(task_class):
        joined = group[np.unique(cpu[task_class == each])]
        group[np.isin(group, joined)] = joined.min()
    anchor = np.array([np.argmax(np.where(group == own, counts, -1)) for own in group])
    speeds_hz, expected = np.ones(len(stated_hz)), np.zeros(len(jobs))
    for _ in range(_ROUNDS):  # Costs at these speeds, and then speeds at those costs.
        for each in np.unique(task_class):
            own = task_class == each
            expected[own] = _line_through(bits[own], served_s[own] * speeds_hz[cpu[own]])
        with np.errstate(invalid="ignore"):
            speeds_hz = np.bincount(cpu, expected, len(counts)) / np.bincount(cpu, served_s, len(counts))
        speeds_hz = speeds_hz / speeds_hz[anchor] * stated_hz[anchor]
    return speeds_hz, set(anchor[counts > 0].tolist())


def _line_through(bits: Floats, cycles: Floats) -> Floats:
    """The cycles that each size leads one to expect, so that a CPU that got the large tasks does not seem slow."""
    slope = np.cov(bits, cycles, bias=True)[0, 1] / bits.var() if np.ptp(bits) else 0.0
    return np.asarray(cycles.mean() + np.clip(slope, 0.0, cycles.mean() / bits.mean()) * (bits - bits.mean()))


def _fit_costs(scenario: Scenario, jobs: pl.DataFrame) -> tuple[Scenario, list[Fitted]]:
    workload, figures = scenario.workload, []
    holders: list[Any] = list(workload.classes) or [workload]
    for index, demand in enumerate(workload.demands):
        name, own = holders[index].name if workload.classes else "a task", jobs.filter(pl.col("class") == index)
        if len(own) < _LEAST_MEASURED:
            why = f"fewer than {_LEAST_MEASURED} such tasks were timed"
            figures.append(Fitted("cycles", name, CYCLES, demand.drawn_cycles, None, len(own), why))
            continue
        keys, remark = _cost_keys(own["bits"].to_numpy(), own["cycles"].to_numpy())
        holders[index] = holders[index].replace(**{"cycles": None, "cycles_per_bit": None} | keys)
        mean = rounded(own["cycles"].to_numpy().mean())
        figures.append(Fitted("cycles", name, CYCLES, demand.drawn_cycles, mean, len(own), remark))
    return scenario.replace(
        workload=workload.replace(classes=tuple(holders)) if workload.classes else holders[0]
    ), figures


def _cost_keys(bits: Floats, cycles: Floats) -> tuple[dict[str, Any], str]:
    """The key that gives such costs, and its description. A lognormal has their mean and their variance."""
    mean, per_bit = cycles.mean(), cycles.sum() / bits.sum()
    sigma = rounded(math.sqrt(math.log1p(cycles.var() / mean**2)), 3)
    if sigma < _STEADY_SIGMA:
        return {"cycles": RandomCycles(constant=max(rounded(mean), 1.0))}, "constant"
    kept = np.mean((per_bit * bits) ** 2) / np.mean(cycles**2)
    if np.var(cycles - per_bit * bits) < (1 - _EXPLAINED) * cycles.var() and min(kept, 1 / kept) > _MEAN_SQUARE_KEPT:
        return {"cycles_per_bit": rounded(per_bit)}, f"mean, at {CYCLES_PER_BIT.format(rounded(per_bit))}"
    curve = {"median": rounded(mean / math.exp(sigma**2 / 2)), "sigma": sigma}
    return {"cycles": RandomCycles.model_validate({"lognormal": curve})}, f"mean of a lognormal, sigma {sigma}"
