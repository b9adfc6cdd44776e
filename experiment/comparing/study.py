"""Train and evaluate policies on paired seeds, keeping every finished piece so that work is never done twice."""

import fcntl
import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import count
from pathlib import Path

from edgeledger.controller import fingerprint
from edgeledger.controller.learning.files import read_policy
from edgeledger.controller.problem import problem_of
from edgeledger.deploy.errors import DeployError
from edgeledger.experiment.results.folder import FORMAT, make_folder, slug, write_json
from edgeledger.experiment.results.measures import Row, as_row, measure
from edgeledger.experiment.results.statistics import Curve
from edgeledger.experiment.running.engines import AnyEngine
from edgeledger.experiment.running.live_engine import LiveEngine
from edgeledger.experiment.running.policies import BuiltInRule, Ready, TrainedFile, Untrained, notes_of
from edgeledger.experiment.running.runner import RunRequest
from edgeledger.experiment.running.simulate import simulate
from edgeledger.experiment.running.user_learner import OwnLearner
from edgeledger.model.episode import Episode
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS, draw_world

Advance = Callable[[float], None]
Extra = Callable[[Episode, Scenario], Row]
"""Further figures of a simulated episode."""

OTHER_CODE = "holds results from other code: edgeledger's source, Python, NumPy, Numba or PyTorch has changed since"

BATCH_TASKS = 1_000_000
"""Seeds are simulated together up to this many tasks, which take about half a gigabyte."""


@dataclass(frozen=True)
class Trial:
    """One policy on one scenario."""

    scenario: Scenario
    policy: Ready | Untrained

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
        return f"{slug(Path(policy.name).name)}-{digest.hexdigest()[:12]}"


Case = tuple[dict[str, str], str, Trial]
"""A point of a sweep, a policy's name, and their trial."""


@dataclass(frozen=True)
class Study:
    folder: Path
    engine: AnyEngine
    seeds: int
    training_seeds: int
    device: str = "auto"
    report: bool = True
    """Whether each live run gets a report of its own."""
    extra: Extra | None = None

    def rows(self, trial: Trial, advance: Advance = lambda share: None) -> list[Row]:
        """A row of figures for each training seed and evaluation seed. `advance` is told the share that is done."""
        if isinstance(trial.policy, Untrained) and trial.policy.own:
            return self._own_learners_rows(trial, trial.policy.own, advance)
        trained = self._trained(trial, lambda share: advance(share / 2))
        policies = trained if isinstance(trial.policy, Untrained) else {None: trial.policy}
        rows: list[Row] = []
        first = 0.5 if trained else 0.0
        for place, (training_seed, policy) in enumerate(policies.items()):
            known = self._stored(trial, training_seed)
            for batch in self._evaluate(trial, policy, [seed for seed in range(self.seeds) if seed not in known]):
                known |= {row["seed"]: row for row in batch}
                write_json({"format": FORMAT, "rows": list(known.values())}, self._file(trial, training_seed))
                advance(first + (1 - first) * (place + min(len(known) / self.seeds, 1)) / len(policies))
            rows += ({"training_seed": training_seed, **known[seed]} for seed in range(self.seeds))
        advance(1.0)
        return rows

    def _own_learners_rows(self, trial: Trial, learner: OwnLearner, advance: Advance) -> list[Row]:
        """Its policies are not stored, and a second training may differ, so each training plays all seeds."""
        rows: list[Row] = []
        for place, training_seed in enumerate(self._training_seeds(trial), 1):
            known = self._stored(trial, training_seed)
            if not known.keys() >= set(range(self.seeds)):
                policy = learner.train(trial.scenario, self.engine.model, training_seed)
                batches = self._evaluate(trial, policy, range(self.seeds))
                known = {row["seed"]: row for batch in batches for row in batch}
                write_json({"format": FORMAT, "rows": list(known.values())}, self._file(trial, training_seed))
            rows += ({"training_seed": training_seed, **known[seed]} for seed in range(self.seeds))
            advance(place / self.training_seeds)
        return rows

    def is_done(self, trial: Trial) -> bool:
        stored = [self._stored(trial, each) for each in self._training_seeds(trial)] or [self._stored(trial, None)]
        return all(seed in known for known in stored for seed in range(self.seeds))

    def curves(self, trial: Trial) -> list[Curve]:
        """The learning curve of each training seed, once `rows` has trained them."""
        return [read_policy(file).curve for file in self._policy_files(trial).values()]

    def _training_seeds(self, trial: Trial) -> Sequence[int]:
        return range(TRAINING_SEEDS, TRAINING_SEEDS + self.training_seeds * isinstance(trial.policy, Untrained))

    def _policy_files(self, trial: Trial) -> dict[int, Path]:
        """Those of a built-in learner."""
        seeds = self._training_seeds(trial) if isinstance(trial.policy, Untrained) and not trial.policy.own else ()
        stem = f"{trial.key}-{self.engine.model}"
        return {seed: self.folder / "policies" / f"{stem}-{seed}.safetensors" for seed in seeds}

    def _trained(self, trial: Trial, advance: Advance) -> dict[int | None, Ready]:
        files, scenario, algorithm = self._policy_files(trial), trial.scenario, trial.policy.name
        if missing := {seed: file for seed, file in files.items() if not file.exists()}:
            model = self.engine.model
            problem_of(scenario).train(
                algorithm, scenario, model, missing, self.device, lambda share, _: advance(share)
            )
        return {seed: TrainedFile(algorithm, file.absolute()) for seed, file in files.items()}

    def _file(self, trial: Trial, training_seed: int | None) -> Path:
        return self.folder / "progress" / f"{trial.key}-{self.engine.name}-{training_seed or 'fixed'}.json"

    def _stored(self, trial: Trial, training_seed: int | None) -> dict[int, Row]:
        """A live run that the host distorted does not count as done."""
        file = self._file(trial, training_seed)
        try:
            rows = json.loads(file.read_bytes())["rows"] if file.exists() else []
            return {row["seed"]: row for row in rows if row["faithful"]}
        except (ValueError, KeyError, TypeError) as error:
            raise BadInput(f"{file}: this record is damaged ({error}); delete it, and its work is done again") from None

    def _evaluate(self, trial: Trial, policy: Ready, seeds: Sequence[int]) -> Iterator[list[Row]]:
        if seeds and isinstance(self.engine, LiveEngine):
            yield from self._live(self.engine, trial, policy, seeds)
        elif seeds:
            yield from self._simulated(trial, policy, seeds)

    def _simulated(self, trial: Trial, policy: Ready, seeds: Sequence[int]) -> Iterator[list[Row]]:
        scenario, model, extra = trial.scenario, self.engine.model, self.extra or (lambda *_: {})
        world = draw_world(scenario, 0)
        size = max(BATCH_TASKS // (len(world.slot) + world.link_bps.size // 50 + 1), 1)
        for first in range(0, len(seeds), size):
            batch = seeds[first : first + size]
            built = policy.build(scenario, model, batch)
            episodes = simulate(scenario, model, built, batch)
            conditions = {"faithful": True, "notes": notes_of(built)}
            yield [
                {"seed": seed, **as_row(measure(episode, scenario)), **extra(episode, scenario), **conditions}
                for seed, episode in zip(batch, episodes, strict=True)
            ]

    def _live(self, engine: LiveEngine, trial: Trial, policy: Ready, seeds: Sequence[int]) -> Iterator[list[Row]]:
        with engine.started(trial.scenario) as started:
            for seed in seeds:
                places = (self.folder / "runs" / f"{trial.key}-seed-{seed}-{attempt}" for attempt in count(1))
                folder = next(place for place in places if not place.exists())
                summary = RunRequest(trial.scenario, started, seed, report=self.report).run(policy, folder).summary
                if summary["interrupted"]:
                    raise KeyboardInterrupt
                if summary["ledger"]["agree"] is False:
                    raise DeployError(f"the replicas in {folder} disagree; run `edgeledger ledger verify` on it")
                where = str(folder.relative_to(self.folder))
                conditions = {"faithful": summary["faithful"], "folder": where, "notes": summary["policy_notes"]}
                yield [{"seed": seed, **as_row(summary), **conditions}]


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
