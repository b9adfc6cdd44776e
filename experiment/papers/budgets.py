"""The budgets of a reproduction, and the running of its trials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edgeledger.experiment.comparing.pieces import Extra
from edgeledger.experiment.comparing.study import Case, Study
from edgeledger.experiment.comparing.workers import open_workers
from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.results.formatting import ResultNote, TextTable, seeds_used
from edgeledger.experiment.results.statistics import PolicyEpisodes
from edgeledger.experiment.running.engines import choose_engine
from edgeledger.experiment.running.terminal import progress_bar


class Effort(NamedTuple):
    steps: int
    training_seeds: int
    seeds: int

    def __str__(self) -> str:
        return f"{self.steps:,} slots of training, {seeds_used(self.seeds, self.training_seeds)}"


@dataclass(frozen=True)
class Budget:
    ten_devices: Effort
    """Paper A's Figures 5 to 7, 10 and 11."""
    scales: Effort
    """Its Figures 8 and 9."""
    cells: Effort
    """Paper B's figures."""
    live_s: int
    device_counts: Sequence[int] = (10, 15, 20, 25, 30)
    omegas: Sequence[int] = (4, 5, 6, 7, 8, 9, 10)
    record_sizes_kb: Sequence[int] = (10, 20, 30, 40, 50)
    block_sizes_mbit: Sequence[int] = (2, 4, 8, 12, 16)


BUDGETS = {
    "quick": Budget(
        ten_devices=Effort(6000, 2, 5),
        scales=Effort(2000, 1, 5),
        cells=Effort(30_000, 1, 5),
        live_s=10,
        device_counts=(10, 20, 30),
        omegas=(4, 6, 10),
        record_sizes_kb=(10, 30, 50),
        block_sizes_mbit=(4, 16),
    ),
    "default": Budget(Effort(20_000, 3, 10), Effort(8000, 1, 10), Effort(100_000, 2, 10), live_s=20),
    # Paper A trains for 1,000 episodes, five times over. Paper B states no budget, so it gets our learner's default.
    "full": Budget(Effort(60_000, 5, 30), Effort(60_000, 5, 30), Effort(300_000, 5, 30), live_s=200),
}


@dataclass
class ReportPart:
    """What one experiment adds to the report. Charts are drawn later, and only those that were asked for."""

    charts: Mapping[str, Callable[[], Chart]]
    tables: list[TextTable]
    findings: list[ResultNote] = field(default_factory=list)


@dataclass(frozen=True)
class TrialRunner:
    folder: Path
    device: str
    jobs: int

    def run(
        self, title: str, cases: Sequence[Case], effort: Effort, engine: str = "paper", extra: Extra | None = None
    ) -> list[PolicyEpisodes]:
        """Only the `paper` engine's trials train, so only they are worth several processes."""
        study = Study(
            self.folder, choose_engine(engine), range(effort.seeds), effort.training_seeds, self.device, extra=extra
        )
        with (
            open_workers(study.engine, self.jobs if engine == "paper" else 1) as workers,
            progress_bar(title, shown=True) as advance,
        ):
            study.complete((trial for *_, trial in cases), workers, lambda share, _: advance(share, ""))
        return [study.episodes(case) for case in cases]
