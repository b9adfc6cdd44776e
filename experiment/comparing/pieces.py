"""The pieces of work that a study consists of. Each holds all that it needs, so any process can do it."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from edgeledger.controller.problem import Model, problem_of
from edgeledger.experiment.comparing.own_measures import OwnMeasure, with_measures
from edgeledger.experiment.results.measures import Row, as_row, measure
from edgeledger.experiment.running.policies import BuiltInRule, Ready, notes_of
from edgeledger.experiment.running.simulate import simulate
from edgeledger.experiment.running.user_learner import OwnLearner
from edgeledger.experiment.running.user_policy import tables_of
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import draw_world

ShareDone = Callable[[float], None]
"""Told the share of some work that is done."""
OnProgress = Callable[[int, float], None]
"""Told a piece's place, and the share of it that is done."""
Extra = Callable[[Episode, Scenario], Row]
"""Further figures of a simulated episode."""

BATCH_TASKS = 1_000_000
"""Seeds are simulated together up to this many tasks, which take about half a gigabyte."""


@dataclass(frozen=True)
class PieceResult:
    rows: list[Row] = field(default_factory=list)
    """The figures of each episode."""
    tasks: dict[int, bytes] = field(default_factory=dict)
    """By seed, the episode's table of tasks in Parquet."""
    policies: dict[Path, bytes] = field(default_factory=dict)
    """The trained policies that are still to be written into the study's folder."""


@dataclass(frozen=True)
class Playing:
    """Episodes of one policy. A user's learner is trained first, since its policies are not stored."""

    scenario: Scenario
    model: Model
    policy: Ready | OwnLearner
    training_seed: int | None
    seeds: Sequence[int]
    extra: Extra | None
    keeps_tasks: bool
    measures: Sequence[OwnMeasure] = ()

    @property
    def files(self) -> list[Path]:
        """Those that it reads."""
        own = None if isinstance(self.policy, BuiltInRule) else self.policy.file
        return [*self.scenario.plugin_files, *filter(None, [own, *(each.file for each in self.measures)])]

    def ready_policy(self) -> Ready:
        if not isinstance(self.policy, OwnLearner):
            return self.policy
        assert self.training_seed
        return self.policy.train(self.scenario, self.model, self.training_seed)

    def in_batches(self, at_least: int = 1) -> Iterator["Playing"]:
        """Split into pieces that fit into memory, and into `at_least` pieces if there are that many seeds."""
        world = draw_world(self.scenario, 0)
        fitting = max(BATCH_TASKS // (len(world.slot) + world.link_bps.size // 50 + 1), 1)
        size = min(fitting, -(-len(self.seeds) // at_least))
        for first in range(0, len(self.seeds), size):
            yield replace(self, seeds=self.seeds[first : first + size])

    def do(self, advance: ShareDone) -> PieceResult:
        scenario, policy, result = self.scenario, self.ready_policy(), PieceResult()
        for batch in self.in_batches() if isinstance(self.policy, OwnLearner) else [self]:
            built = policy.build(scenario, self.model, batch.seeds)
            episodes = simulate(scenario, self.model, built, batch.seeds)
            conditions = {"faithful": True, "notes": notes_of(built)}
            for seed, episode in zip(batch.seeds, episodes, strict=True):
                extra = self.extra(episode, scenario) if self.extra else {}
                table_of = tables_of(episode, scenario)
                figures = with_measures(as_row(measure(episode, scenario)), self.measures, scenario, table_of)
                result.rows.append({"seed": seed, **figures, **extra, **conditions})
                if self.keeps_tasks:
                    result.tasks[seed] = as_parquet(table_of("tasks"), seed)
        return result


@dataclass(frozen=True)
class Training:
    """The training seeds of a built-in learner. They stay in one piece, since they train as one stack of networks."""

    scenario: Scenario
    model: Model
    algorithm: str
    device: str
    outputs: dict[int, Path]
    reaches_folder: bool
    """Whether it can write to `outputs`, and keep a checkpoint beside them."""

    @property
    def files(self) -> list[Path]:
        """Those that it reads."""
        return self.scenario.plugin_files

    def do(self, advance: ShareDone) -> PieceResult:
        if self.reaches_folder:
            self._train(self.outputs, advance)
            return PieceResult()
        with TemporaryDirectory(prefix="edgeledger-") as folder:
            self._train({seed: Path(folder, file.name) for seed, file in self.outputs.items()}, advance)
            return PieceResult(policies={file: Path(folder, file.name).read_bytes() for file in self.outputs.values()})

    def _train(self, outputs: dict[int, Path], advance: ShareDone) -> None:
        train = problem_of(self.scenario).train
        train(self.algorithm, self.scenario, self.model, outputs, self.device, lambda share, _: advance(share))


Piece = Playing | Training


def as_parquet(tasks: pl.DataFrame, seed: int) -> bytes:
    content = io.BytesIO()
    tasks.select(pl.lit(seed, pl.Int64).alias("seed"), pl.all()).write_parquet(content)
    return content.getvalue()
