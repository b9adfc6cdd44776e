"""One run on any engine: check the input, train if need be, simulate the references, play, and write the folder."""

from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, cast

from edgeledger.controller.learning.files import read_policy
from edgeledger.controller.problem import Policy, default_learner, problem_of
from edgeledger.experiment.finished.run import Run, RunInMemory, draw_run_report
from edgeledger.experiment.results.folder import new_run_folder, passing_folder
from edgeledger.experiment.results.measures import Figures, measure
from edgeledger.experiment.results.run import POLICY_FILE, versions
from edgeledger.experiment.results.writer import RunWriter
from edgeledger.experiment.running.baselines import Baselines
from edgeledger.experiment.running.engines import AnyEngine, choose_engine
from edgeledger.experiment.running.experience import Recorder
from edgeledger.experiment.running.live_engine import LiveEngine
from edgeledger.experiment.running.model_engine import ModelEngine
from edgeledger.experiment.running.options import Source, check_device, check_seed, scenario_of, unused_by
from edgeledger.experiment.running.policies import (
    BuiltInRule,
    Ready,
    TrainedFile,
    Untrained,
    choose_policies,
    notes_of,
    parameters_not_used,
    parameters_of,
    scenario_for,
)
from edgeledger.experiment.running.signals import deferred_interrupt
from edgeledger.experiment.running.simulate import simulate
from edgeledger.experiment.running.terminal import note
from edgeledger.experiment.running.training import training_bar
from edgeledger.model.episode import Episode
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.python_values import Overrides
from edgeledger.scenario.loading.unused import skipped_rows
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS


@checked
def run(
    scenario: Source = "factory",
    *,
    overrides: Overrides | None = (),
    on: str | None = None,
    policy: Any = None,
    seed: int = 0,
    out: str | Path | None = None,
    save: bool = True,
    attach: bool = False,
    baselines: bool = False,
    learn: bool = False,
    export: bool = False,
    report: bool = True,
    device: str = "auto",
    progress: bool = False,
) -> Run:
    """Do what `edgeledger run` does. The arguments are its options; `progress` shows its bars and live view."""
    scenario = scenario_of(scenario, overrides)
    if not save and (out or export or learn):
        raise BadInput("--no-save: --out, --export and --learn all write into a run folder; give one or the other")
    check_seed(seed)
    check_device(device)
    name, chosen = _one_policy(default_learner(scenario, on) if policy is None else policy, scenario)
    unused, scenario = parameters_not_used({name: chosen}, scenario), scenario_for(chosen, scenario)
    with LiveEngine.attached(scenario, on) if attach else nullcontext(choose_engine(on or "local")) as engine:
        if attach and device != "auto":
            raise BadInput("--device: with --attach, the testbed's controller trains where it can; leave out --device")
        playing = _learning(engine, scenario, chosen, export) if learn else engine
        request = RunRequest(scenario, playing, seed, baselines, export, report, device, progress, save)
        return request.run(chosen, Path(out) if out else None, name, unused)


def _one_policy(given: Any, scenario: Scenario) -> tuple[str, Ready | Untrained]:
    """With its name in the results, which a mapping of one entry may give."""
    if isinstance(given, Mapping) and len(given) != 1:
        raise BadInput(f"policy: a run has one policy, and this mapping has {len(given)}; for several, call compare")
    return choose_policies(given if isinstance(given, Mapping) else [given], scenario).popitem()


def _learning(engine: AnyEngine, scenario: Scenario, chosen: Ready | Untrained, export: bool) -> LiveEngine:
    """The engine for `--learn`, if the other options allow it."""
    if isinstance(engine, ModelEngine):
        raise BadInput(f"--learn is for live engines; on {engine.name}, use `edgeledger train`")
    is_built_in_learner = isinstance(chosen, TrainedFile) or (isinstance(chosen, Untrained) and not chosen.own)
    if not (problem_of(scenario).LEARNS_LIVE and is_built_in_learner):
        raise BadInput(f"--learn: {chosen.name} cannot go on learning; only the learners of the cells problem can")
    if export:
        raise BadInput("--learn needs the policy in the controller, and --export needs it here; give one of them")
    return replace(engine, learns=True)


@dataclass(frozen=True)
class RunRequest:
    scenario: Scenario
    engine: AnyEngine
    seed: int
    baselines: bool = False
    export: bool = False
    report: bool = True
    device: str = "auto"
    progress: bool = False
    save: bool = True

    def run(self, chosen: Ready | Untrained, out: Path | None, name: str = "", not_used: Sequence[str] = ()) -> Run:
        """`name` is the policy's in the results, and `not_used` are keys that the caller found to have no effect."""
        scenario, engine, name = self.scenario, self.engine, name or chosen.name
        if unused := [*unused_by(scenario, engine.name, learns=isinstance(chosen, Untrained)), *not_used]:
            self._note(f"Not used by this run: {', '.join(unused)}")
        engine.check(scenario)

        with (
            new_run_folder(out, scenario, engine.name) if self.save else passing_folder() as folder,
            closing(self._baselines(chosen)) as baselines,
        ):
            if isinstance(chosen, Untrained) or isinstance(engine, LiveEngine):
                baselines.start_aside()
            notes: list[str] = []
            _set_aside_earlier_policy(folder, chosen)
            policy = self._train(chosen, name, folder, notes) if isinstance(chosen, Untrained) else chosen
            # These come first: nothing may compete with the nodes for the cores, and a policy's faults show early.
            predicted = self._predict(policy, name, notes)
            if baselines.are_aside and isinstance(engine, LiveEngine):
                engine = replace(engine, before_start=baselines.results)
            else:
                baselines.results()
            # To be recorded, a policy must run in this process.
            player = (ModelEngine(engine.model) if self.export else engine).player(policy, scenario, self.seed)
            recorder = Recorder(cast(Policy, player), scenario, self.seed) if self.export else None

            def summarize(episode: Episode, conditions: dict[str, Any]) -> dict[str, Any]:
                policy_notes = [f"{name} {said}" for said in notes_of(player)]
                return {
                    "scenario": scenario.name,
                    "engine": engine.name,
                    "policy": name,
                    "policy_source": chosen.name,
                    "policy_parameters": parameters_of(chosen),
                    "seed": self.seed,
                    "versions": versions(),
                    "slots": len(episode.slots["slot"]),
                    "warmup_s": scenario.warmup,
                    **measure(episode, scenario),
                    **conditions,
                    "twin": predicted and self._figures(predicted),
                    "baselines": baselines.results().figures,
                    "unused_keys": unused,
                    "skipped_rows": skipped_rows(scenario),
                    "notes": [*conditions.get("notes", ()), *policy_notes, *notes, *baselines.results().notes],
                    "policy_notes": policy_notes,
                }

            writer = RunWriter(folder, scenario, summarize, self.save)
            with writer.noting_kept_results(), deferred_interrupt(writer.stop, lambda: writer.is_playing):
                episode = engine.play(name, recorder or player, self.seed, writer, self.progress)
                curve = read_policy(policy.file).curve if isinstance(policy, TrainedFile) else None
                data = RunInMemory(scenario, episode, predicted, curve)
                result = Run(folder if self.save else None, scenario, writer.summary, data)
                if recorder:
                    recorder.save(episode, folder / "experience.npz")
                if self.save:
                    data.save_references(folder)
                if self.save and self.report:
                    draw_run_report(result, folder)
                if writer.stop.is_set() and not writer.summary["interrupted"]:
                    # It came too late to shorten the run, but a caller with more runs to make must still stop.
                    raise KeyboardInterrupt
                return result

    def _predict(self, policy: Ready, name: str, notes: list[str]) -> Episode | None:
        """The twin's episode, for a live run."""
        if isinstance(self.engine, ModelEngine):
            return None
        if self.scenario.execution == "measured":
            notes.append("The twin's figures go by the stated speeds and cycles, and not by what was measured.")
        if self.engine.learns:
            notes.append("The twin's figures are those of the policy before it went on learning.")
        return self._simulate(policy, name)

    def _train(self, learner: Untrained, name: str, folder: Path, notes: list[str]) -> Ready:
        algorithm, file, title = learner.name, folder / POLICY_FILE, f"Training {name} on {self.engine.model}"
        if learner.own:
            self._note(title)
            return learner.own.train(self.scenario, self.engine.model, TRAINING_SEEDS + self.seed)
        if not self.scenario.learner:
            notes.append(f"{name} trained on its short default budget; --set learner.steps=N trains it longer.")
        with training_bar(title, self.progress) as bar:
            self.engine.train(self.scenario, algorithm, self.seed, file, self.device, bar)
        return TrainedFile(algorithm, file.absolute())

    def _simulate(self, policy: Ready, name: str) -> Episode:
        model, seeds = self.engine.model, [self.seed]
        self._note(f"Simulating {name} on {model}")
        return simulate(self.scenario, model, policy.build(self.scenario, model, seeds), seeds)[0]

    def _figures(self, simulated: Episode) -> Figures:
        return {"engine": self.engine.model, **measure(simulated, self.scenario)}

    def _baselines(self, chosen: Ready | Untrained) -> Baselines:
        names = problem_of(self.scenario).BASELINES if self.baselines else ()
        others = [name for name in names if BuiltInRule(name) != chosen]
        return Baselines(self.scenario, self.engine.model, self.seed, others, self._note)

    def _note(self, text: str) -> None:
        if self.progress:
            note(text)


def _set_aside_earlier_policy(folder: Path, chosen: Ready | Untrained) -> None:
    """A run that never played may have left its trained policy. It is renamed, so as not to be read as this run's."""
    file = folder / POLICY_FILE
    (folder / f"{POLICY_FILE}.checkpoint").unlink(missing_ok=True)
    if file.exists() and not (isinstance(chosen, TrainedFile) and chosen.file.samefile(file)):
        names = (file.with_stem(f"earlier-policy-{number}") for number in count(1))
        file.rename(next(name for name in names if not name.exists()))
