"""Train and evaluate policies on paired seeds, keeping every finished piece so that work is never done twice."""

import fcntl
import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from hashlib import sha256
from itertools import count
from pathlib import Path

from edgeledger.controller import fingerprint
from edgeledger.controller.learning.files import read_policy
from edgeledger.deploy.errors import DeployError
from edgeledger.experiment.comparing.batches import in_batches
from edgeledger.experiment.comparing.own_measures import OwnMeasure, with_measures
from edgeledger.experiment.comparing.pieces import Extra, Piece, PieceResult, Playing, Training, as_parquet
from edgeledger.experiment.comparing.workers import ThisProcess, Workers
from edgeledger.experiment.results.folder import FORMAT, make_folder, replacing, slug, write_json
from edgeledger.experiment.results.measures import Row, as_row
from edgeledger.experiment.results.statistics import PolicyEpisodes
from edgeledger.experiment.running.engines import AnyEngine
from edgeledger.experiment.running.live_engine import LiveEngine
from edgeledger.experiment.running.policies import BuiltInRule, Ready, TrainedFile, Untrained
from edgeledger.experiment.running.runner import RunRequest
from edgeledger.experiment.running.user_learner import OwnLearner
from edgeledger.model.overview import offered_load
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS

OTHER_CODE = "holds results from other code: edgeledger's source, Python, NumPy, Numba or PyTorch has changed since"


@dataclass(frozen=True)
class Trial:
    """One policy on one scenario."""

    scenario: Scenario
    policy: Ready | Untrained
    measures: Sequence[OwnMeasure] = ()

    @cached_property
    def key(self) -> str:
        """Changes with anything that the results depend on. An object in memory is never taken for one seen before."""
        scenario, policy = self.scenario, self.policy
        described = scenario.model_dump_json(exclude=None if isinstance(policy, Untrained) else {"learner"})
        digest = sha256(f"{fingerprint.CODE} {policy.name} {described}".encode())
        for file in scenario.plugin_files:
            digest.update(file.read_bytes())
        source = policy.own if isinstance(policy, Untrained) else policy
        if source and not isinstance(source, BuiltInRule):
            digest.update(source.file.read_bytes() if source.file else uuid.uuid4().bytes)
        for each in self.measures:
            digest.update(f"{each.name} {each.reference}".encode())
            digest.update(each.file.read_bytes() if each.file else uuid.uuid4().bytes)
        return f"{slug(Path(policy.name).name)}-{digest.hexdigest()[:12]}"


Case = tuple[dict[str, str], str, Trial]
"""A point of a sweep, a policy's name, and their trial."""
Work = list[tuple[Trial, Piece]]


@dataclass(frozen=True)
class Study:
    folder: Path
    engine: AnyEngine
    seeds: Sequence[int]
    training_seeds: int
    device: str = "auto"
    report: bool = True
    """Whether each live run gets a report of its own."""
    extra: Extra | None = None
    keeps_tasks: bool = False
    _rows: dict[Path, dict[int, Row]] = field(default_factory=dict)
    """What each file of `progress` holds, by seed."""

    def complete(self, trials: Iterable[Trial], workers: Workers, advance: Callable[[float, Trial], None]) -> None:
        """Do what the folder lacks. `advance` is told the share of that which is done, and the trial at hand.

        Learners come last, so that a fault in a user's policy shows before any time goes into training.
        """
        distinct = sorted({each.key: each for each in trials}.values(), key=lambda t: isinstance(t.policy, Untrained))
        first: Work = []
        after_training: Work = []
        for trial in distinct:
            trainings = [(trial, piece) for piece in self._training(trial, workers)]
            first += trainings
            (after_training if trainings else first).extend((trial, piece) for piece in self._playing(trial))
        total, done = sum(self._weight(piece) for _, piece in first + after_training), 0.0

        def step(episodes: float, trial: Trial) -> None:
            nonlocal done
            done += episodes
            advance(min(round(done / total, 9), 1.0), trial)

        for work in (first, after_training):
            if isinstance(self.engine, LiveEngine):
                self._do_live(self.engine, work, step)
            else:
                self._do(in_batches(work, workers.count), workers, step)

    def episodes(self, case: Case) -> PolicyEpisodes:
        """What a complete trial gave."""
        point, name, trial = case
        rows = [
            {"training_seed": training_seed, **self._stored(trial, training_seed)[seed]}
            for training_seed in self._training_seeds(trial)
            for seed in self.seeds
        ]
        curves = [read_policy(file).curve for file in self.policy_files(trial).values()]
        return PolicyEpisodes(point, name, rows, curves, offered_load(trial.scenario))

    def task_files(self, trial: Trial) -> dict[int | None, list[Path]]:
        """For each training seed, the tables of its episodes' tasks."""
        return {each: [self._task_file(trial, each, s) for s in self.seeds] for each in self._training_seeds(trial)}

    def _training(self, trial: Trial, workers: Workers) -> Iterator[Training]:
        if missing := {seed: file for seed, file in self.policy_files(trial).items() if not file.exists()}:
            yield Training(
                trial.scenario, self.engine.model, trial.policy.name, self.device, missing, workers.share_disk
            )

    def _playing(self, trial: Trial) -> Iterator[Playing]:
        """A piece for each training seed that lacks episodes."""
        for training_seed in self._training_seeds(trial):
            seeds = [seed for seed in self.seeds if not self._has(trial, training_seed, seed)]
            policy: Ready | OwnLearner
            if not seeds:
                continue
            if not isinstance(trial.policy, Untrained):
                policy = trial.policy
            elif trial.policy.own:  # A second training may differ from the first, so each one plays all seeds.
                policy, seeds = trial.policy.own, list(self.seeds)
                self._stored(trial, training_seed).clear()
            else:
                assert training_seed
                policy = TrainedFile(trial.policy.name, self.policy_files(trial)[training_seed])
            yield Playing(
                trial.scenario,
                self.engine.model,
                policy,
                training_seed,
                seeds,
                self.extra,
                self.keeps_tasks,
                trial.measures,
            )

    def _weight(self, piece: Piece) -> int:
        """In episodes. A training counts as much as the episodes that follow it."""
        return len(piece.seeds) if isinstance(piece, Playing) else len(piece.outputs) * len(self.seeds)

    def _do(self, work: Work, workers: Workers, step: Callable[[float, Trial], None]) -> None:
        shares = [0.0] * len(work)

        def advance(place: int, share: float) -> None:
            trial, piece = work[place]
            step((share - shares[place]) * self._weight(piece), trial)
            shares[place] = share

        for place, result in workers.do([piece for _, piece in work], advance):
            self._keep(*work[place], result)
            advance(place, 1.0)

    def _do_live(self, engine: LiveEngine, work: Work, step: Callable[[float, Trial], None]) -> None:
        for trial, piece in work:
            if isinstance(piece, Training):
                self._do([(trial, piece)], ThisProcess(), step)
                continue
            policy = piece.ready_policy()
            with engine.started(trial.scenario) as started:
                for seed in piece.seeds:
                    self._keep(trial, piece, self._live_run(started, trial, policy, seed))
                    step(1, trial)

    def _live_run(self, started: LiveEngine, trial: Trial, policy: Ready, seed: int) -> PieceResult:
        places = (self.folder / "runs" / f"{trial.key}-seed-{seed}-{attempt}" for attempt in count(1))
        folder = next(place for place in places if not place.exists())
        run = RunRequest(trial.scenario, started, seed, report=self.report).run(policy, folder)
        summary = run.summary
        if summary["interrupted"]:
            raise KeyboardInterrupt
        if summary["ledger"]["agree"] is False:
            raise DeployError(f"the replicas in {folder} disagree; run `edgeledger ledger verify` on it")
        where = str(folder.relative_to(self.folder))
        notes = [note.removeprefix(f"{summary['policy']} ") for note in summary["policy_notes"]]
        conditions = {"faithful": summary["faithful"], "folder": where, "notes": notes}
        tasks = {seed: as_parquet(run.tasks, seed)} if self.keeps_tasks else {}
        figures = with_measures(as_row(summary), trial.measures, trial.scenario, partial(getattr, run))
        return PieceResult([{"seed": seed, **figures, **conditions}], tasks)

    def _keep(self, trial: Trial, piece: Piece, result: PieceResult) -> None:
        """The rows are written last, since they mark an episode as done."""
        files = dict(result.policies)
        if isinstance(piece, Playing):
            files |= {self._task_file(trial, piece.training_seed, seed): table for seed, table in result.tasks.items()}
        for file, content in files.items():
            make_folder(file.parent)
            with replacing(file) as unfinished:
                unfinished.write_bytes(content)
        if isinstance(piece, Playing):
            known = self._stored(trial, piece.training_seed)
            known |= {row["seed"]: row for row in result.rows}
            write_json({"format": FORMAT, "rows": list(known.values())}, self._file(trial, piece.training_seed))

    def _training_seeds(self, trial: Trial) -> Sequence[int | None]:
        """A policy that is not trained has one, which is None."""
        is_trained = isinstance(trial.policy, Untrained)
        return range(TRAINING_SEEDS, TRAINING_SEEDS + self.training_seeds) if is_trained else [None]

    def policy_files(self, trial: Trial) -> dict[int, Path]:
        """Those of a built-in learner."""
        seeds = self._training_seeds(trial) if isinstance(trial.policy, Untrained) and not trial.policy.own else ()
        folder, stem = self.folder.absolute() / "policies", f"{trial.key}-{self.engine.model}"
        return {seed: folder / f"{stem}-{seed}.safetensors" for seed in seeds if seed}

    def _file(self, trial: Trial, training_seed: int | None) -> Path:
        return self.folder / "progress" / f"{trial.key}-{self.engine.name}-{training_seed or 'fixed'}.json"

    def _task_file(self, trial: Trial, training_seed: int | None, seed: int) -> Path:
        return self._file(trial, training_seed).with_suffix("") / f"{seed}.parquet"

    def _has(self, trial: Trial, training_seed: int | None, seed: int) -> bool:
        """A live run that the host distorted does not count as done."""
        row = self._stored(trial, training_seed).get(seed)
        has_tasks = not self.keeps_tasks or self._task_file(trial, training_seed, seed).exists()
        return bool(row and row["faithful"] and has_tasks)

    def _stored(self, trial: Trial, training_seed: int | None) -> dict[int, Row]:
        file = self._file(trial, training_seed)
        if file not in self._rows:
            try:
                rows = json.loads(file.read_bytes())["rows"] if file.exists() else []
                self._rows[file] = {row["seed"]: row for row in rows if row["faithful"]}
            except (ValueError, KeyError, TypeError) as error:
                advice = "delete it, and its work is done again"
                raise BadInput(f"{file}: this record is damaged ({error}); {advice}") from None
        return self._rows[file]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands out of a study's folder. The system drops the lock however this process ends."""
    make_folder(folder / "progress")
    with (folder / "progress" / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"--out: another command is working in {folder}; wait, or name another folder") from None
        yield
