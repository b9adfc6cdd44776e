"""Run the experiments behind the figures that were asked for, and write their report."""

import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller import fingerprint
from edgeledger.experiment.comparing.latex import write_latex
from edgeledger.experiment.comparing.study import OTHER_CODE, locked
from edgeledger.experiment.papers import paper_a, paper_b
from edgeledger.experiment.papers.budgets import BUDGETS
from edgeledger.experiment.papers.trials import TrialRunner
from edgeledger.experiment.report.chart import by_name
from edgeledger.experiment.report.page import write_page
from edgeledger.experiment.results.folder import FORMAT, RUNS, make_folder, write_json
from edgeledger.experiment.results.formatting import ResultNote, TextTable, number
from edgeledger.experiment.results.run import versions
from edgeledger.experiment.running.options import check_choice, check_device
from edgeledger.experiment.running.terminal import note
from edgeledger.scenario.errors import BadInput

EXPERIMENTS = {
    **dict.fromkeys(("a5", "a6", "a7"), paper_a.algorithms),
    **dict.fromkeys(("a8", "a9"), paper_a.scales),
    **dict.fromkeys(("a10", "a11"), paper_a.ablations),
    **dict.fromkeys(paper_b.FIGURES, paper_b.schemes),
    "finality": paper_b.finality,
}


def reproduce(
    figures: Sequence[str], budget: str, out: Path | None, device: str, jobs: int
) -> tuple[Path, list[TextTable], list[ResultNote]]:
    """Figures that the folder holds already stay in its report."""
    asked = [figure.lower() for figure in figures] or list(EXPERIMENTS)
    for figure in asked:
        check_choice("FIGURE", figure, list(EXPERIMENTS))
    check_device(device)
    folder = _claim_folder(out, budget)

    with locked(folder):
        note(f"Working in {folder}")
        shown = [name for name in EXPERIMENTS if name in asked or (folder / "figures" / f"{name}.pdf").exists()]
        trials = TrialRunner(folder, device, jobs)
        outcomes, times = [], []
        for experiment, names in groupby(shown, EXPERIMENTS.__getitem__):
            before = _clocks_s()
            outcomes.append(experiment(trials, BUDGETS[budget]))
            times.append([", ".join(names), *map(number, _clocks_s() - before)])
        tables = [table for outcome in outcomes for table in outcome.tables]
        tables.append(TextTable("Time spent by this command, in seconds", ["Figures", "Wall", "CPU"], times))
        findings = [finding for outcome in outcomes for finding in outcome.findings]
        write_latex(tables, folder / "tables.tex")
        summary = {"format": FORMAT, "budget": budget, "versions": versions(), "tables": [t._asdict() for t in tables]}
        write_json(summary, folder / "summary.json")
        charts = by_name(draw() for outcome in outcomes for name, draw in outcome.charts.items() if name in shown)
        write_page(folder, "The papers' figures, run again", f"Budget: {budget}", {}, findings, tables, charts)
    return folder, tables, findings


def _claim_folder(out: Path | None, budget: str) -> Path:
    """A new folder, or one in which this code worked at this budget. A file there records both."""
    folder, mark = out or RUNS / f"reproduce-{budget}", f"budget-{budget}"

    def is_from_other_code() -> bool:
        return (folder / mark).exists() and (folder / mark).read_bytes() != fingerprint.CODE.encode()

    if not out and is_from_other_code():
        note(f"{folder} {OTHER_CODE}. They stay as they are.")
        folder = folder.with_name(f"{folder.name}-{fingerprint.CODE}")
    make_folder(folder)
    if is_from_other_code():
        raise BadInput(f"--out: {folder} {OTHER_CODE}. They are never overwritten or added to; name a new folder")
    if not (folder / mark).exists():
        if any(folder.iterdir()):
            raise BadInput(f"--out: {folder} holds other results, which are never overwritten; name a new folder")
        (folder / mark).write_bytes(fingerprint.CODE.encode())
    return folder


def _clocks_s() -> NDArray[np.float64]:
    """Wall time, and the CPU time of this process and of its workers that have ended."""
    *cpu_s, wall_s = os.times()
    return np.array([wall_s, sum(cpu_s)])
