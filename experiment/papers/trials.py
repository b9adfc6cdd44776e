"""What each of the papers' experiments is given to run its trials, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgeledger.experiment.comparing.pieces import Extra
from edgeledger.experiment.comparing.study import Case, Study
from edgeledger.experiment.comparing.workers import open_workers
from edgeledger.experiment.papers.budgets import Effort
from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.results.formatting import ResultNote, TextTable
from edgeledger.experiment.results.statistics import PolicyEpisodes
from edgeledger.experiment.running.engines import choose_engine
from edgeledger.experiment.running.terminal import progress_bar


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
