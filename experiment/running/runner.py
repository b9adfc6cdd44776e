"""One run on any engine: check the input, train if need be, simulate the references, play, and write the folder."""

import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, cast

from edgeledger.controller.learning.files import read_policy
from edgeledger.controller.problem import Policy, default_learner, problem_of
from edgeledger.deploy import testbed as testbeds
from edgeledger.deploy.testbed import Engine, Testbed
from edgeledger.experiment.live.result import Snapshot
from edgeledger.experiment.results.folder import naming, new_run_folder
from edgeledger.experiment.results.measures import Figures, measure
from edgeledger.experiment.results.run import POLICY_FILE, Run, versions
from edgeledger.experiment.results.writer import RunWriter
from edgeledger.experiment.running.experience import Recorder
from edgeledger.experiment.running.options import (
    MODELS,
    Source,
    check_device,
    check_seed,
    model_of,
    scenario_of,
    unused_by,
)
from edgeledger.experiment.running.policies import Learner, Ready, Rule, Trained, choose_policy
from edgeledger.experiment.running.signals import deferred_interrupt
from edgeledger.experiment.running.simulate import Replayable, simulate
from edgeledger.experiment.running.terminal import note, progress_bar
from edgeledger.experiment.running.training import training_bar
from edgeledger.experiment.running.user_policy import Own
from edgeledger.experiment.running.view import live_view
from edgeledger.model.episode import Episode
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

# A model's tables are saved after this long, and again when ten times as long has passed as the last saving took.
_SAVE_EVERY_S, _WAIT_PER_SAVING = 2.0, 10


def run(
    scenario: Source = "factory",
    *,
    on: str | None = None,
    policy: Any = None,
    seed: int = 0,
    out: str | Path | None = None,
    attach: bool = False,
    baselines: bool = False,
    learn: bool = False,
    export: bool = False,
    report: bool = True,
    device: str = "auto",
    progress: bool = False,
) -> Run:
    """Do what `edgeledger run` does. The arguments are its options; `progress` shows its bars and live view."""
    scenario = scenario_of(scenario)
    check_seed(seed)
    check_device(device)
    chosen = choose_policy(default_learner(scenario, on) if policy is None else policy, scenario)
    with ExitStack() as stack:
        testbed = stack.enter_context(testbeds.attach(scenario)) if attach else None
        if testbed and on not in (None, testbed.engine):
            raise BadInput(f"--on {on}: the testbed that is up runs on {testbed.engine}; leave out --on or --attach")
        if testbed and device != "auto":
            raise BadInput("--device: with --attach, the testbed's controller trains where it can; leave out --device")
        engine = testbed.engine if testbed else on or "local"
        job = Job(scenario, engine, seed, testbed, baselines, learn, export, report, device, progress)
        return job.run(chosen, Path(out) if out else None)


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    engine: str
    seed: int
    testbed: Testbed | None = None
    """One that is up already. Without it, a live run starts its own."""
    baselines: bool = False
    learn: bool = False
    export: bool = False
    report: bool = True
    device: str = "auto"
    progress: bool = False

    def run(self, chosen: Ready | Learner, out: Path | None) -> Run:
        scenario, live = self.scenario, self.engine not in MODELS
        if self.learn:
            self._check_learning(chosen)
        if unused := unused_by(scenario, self.engine, learns=isinstance(chosen, Learner)):
            self._note(f"Not used by this run: {', '.join(unused)}")
        if live and not self.testbed:
            testbeds.check(scenario, cast(Engine, self.engine))

        with new_run_folder(out, scenario, self.engine) as folder:
            notes: list[str] = []
            _set_aside_earlier_policy(folder, chosen)
            policy = self._train(chosen.name, folder / POLICY_FILE, notes) if isinstance(chosen, Learner) else chosen
            # These come first: nothing may compete with the nodes for the cores, and a policy's faults show early.
            predicted = self._simulate(policy) if live else None
            if live and (unmodelled := [key for key in unused_by(scenario, "twin", True) if key.startswith("faults")]):
                notes.append(f"The twin's figures leave out {', '.join(unmodelled)}.")
            baselines = self._baselines(policy, notes) if self.baselines else {}
            if self.learn:
                notes.append("The twin's figures are those of the policy before it went on learning.")
            player = self._player(policy)
            played = player.policy if isinstance(player, Recorder) else player

            def summarize(episode: Episode, conditions: dict[str, Any]) -> dict[str, Any]:
                return {
                    "scenario": scenario.name,
                    "engine": self.engine,
                    "policy": policy.name,
                    "seed": self.seed,
                    "versions": versions(),
                    "slots": len(episode.slots["slot"]),
                    "warmup_s": scenario.warmup,
                    **measure(episode, scenario),
                    **conditions,
                    "twin": predicted and self._figures(predicted),
                    "baselines": baselines,
                    "unused_keys": unused,
                    "notes": [*conditions.get("notes", ()), *getattr(played, "notes", ()), *notes],
                }

            writer = RunWriter(folder, scenario, summarize)
            with writer.saying_what_is_kept(), deferred_interrupt(writer.stop, lambda: writer.is_playing):
                if isinstance(player, str | Path) or live:
                    episode = self._play_live(policy.name, player, writer)
                else:
                    episode = self._play_model(policy.name, player, writer)
                assert writer.run
                if isinstance(player, Recorder):
                    player.save(episode, folder / "experience.npz")
                if self.report:
                    from edgeledger.experiment.report.run import write_run_report

                    curve = read_policy(policy.file).curve if isinstance(policy, Trained) else None
                    with naming(folder / "report.html"):
                        write_run_report(folder, scenario, writer.run.summary, episode, predicted, curve)
                if writer.stop.is_set() and not writer.run.summary["interrupted"]:
                    # It came too late to shorten the run, but a caller with more runs to make must still stop.
                    raise KeyboardInterrupt
                return writer.run

    def _check_learning(self, chosen: Ready | Learner) -> None:
        if self.engine in MODELS:
            raise BadInput(f"--learn is for live engines; on {self.engine}, use `edgeledger train`")
        if self.scenario.problem != "cells" or isinstance(chosen, Rule | Own):
            raise BadInput(f"--learn: {chosen.name} cannot go on learning; only the learners of the cells problem can")
        if self.export:
            raise BadInput("--learn needs the policy in the controller, and --export needs it here; give one of them")

    def _player(self, policy: Ready) -> str | Path | Policy:
        """A name or a file for the live controller to run, or else a policy that runs in this process."""
        if self.engine not in MODELS and not self.export and not isinstance(policy, Own):
            return policy.name if isinstance(policy, Rule) else policy.file
        built = policy.build(self.scenario, model_of(self.engine), [self.seed])
        return Recorder(built, self.scenario) if self.export else built

    def _train(self, algorithm: str, file: Path, notes: list[str]) -> Trained:
        model = model_of(self.engine)
        if not self.scenario.learner:
            notes.append(f"{algorithm} trained on its short default budget; --set learner.steps=N trains it longer.")
        with training_bar(f"Training {algorithm} on {model}", self.progress) as bar:
            if self.testbed:
                from edgeledger.experiment.live.running import train_live

                train_live(self.scenario, self.testbed, algorithm, self.seed, file, bar)
            else:
                problem_of(self.scenario).train(algorithm, self.scenario, model, {self.seed: file}, self.device, bar)
        return Trained(algorithm, file.absolute())

    def _simulate(self, policy: Ready) -> Episode:
        model, seeds = model_of(self.engine), [self.seed]
        self._note(f"Simulating {policy.name} on {model}")
        return simulate(self.scenario, model, policy.build(self.scenario, model, seeds), seeds)[0]

    def _figures(self, simulated: Episode) -> Figures:
        return {"engine": model_of(self.engine), **measure(simulated, self.scenario)}

    def _baselines(self, policy: Ready, notes: list[str]) -> dict[str, Figures]:
        figures = {}
        for name in problem_of(self.scenario).BASELINES:
            try:
                if Rule(name) != policy:
                    figures[name] = self._figures(self._simulate(Rule(name)))
            except BadInput as refusal:
                notes.append(f"The baseline {name} is left out: {refusal}")
        return figures

    def _play_model(self, name: str, policy: Policy, writer: RunWriter) -> Episode:
        scenario, model = self.scenario, model_of(self.engine)
        player = Replayable(scenario, model, policy, self.seed)
        played, save_at = 0, time.monotonic() + _SAVE_EVERY_S

        def write(episode: Episode, error: str | None) -> None:
            ledger: dict[str, Any] = {"blocks": len(episode.blocks["height"]), "replicas": 0, "agree": None}
            conditions: dict[str, Any] = {
                "work_scale": None,
                "time_scale": None,
                "faithful": True,
                "advice": "",
                "interrupted": played < scenario.slots,
                "error": error,
                "ledger": ledger | {"missing": {}, "left_in": None},
            }
            writer.write(episode, conditions)

        def stop_after(slots: int) -> bool:
            nonlocal played, save_at
            played = slots
            advance(slots / scenario.slots, "")
            if (began := time.monotonic()) > save_at and slots < scenario.slots:
                writer.replace_tables(player.episode(slots))
                now = time.monotonic()
                save_at = now + max(_SAVE_EVERY_S, _WAIT_PER_SAVING * (now - began))
            return writer.stop.is_set()

        writer.begin()
        try:
            with progress_bar(f"Running {name} on {model}", self.progress) as advance:
                [episode] = simulate(scenario, model, player, [self.seed], stop_after)
        except Exception as error:
            if played:
                with suppress(Exception):  # The first error is the one to report, and may well come again.
                    write(player.episode(played), str(error))
            raise
        write(episode, None)
        return episode

    def _play_live(self, name: str, policy: str | Path | Policy, writer: RunWriter) -> Episode:
        from edgeledger.experiment.live.running import run_live

        scenario, title = self.scenario, f"{name} on {self.scenario.name}, {self.engine}"
        self._note(f"Running {title}: {len(scenario.nodes)} nodes")
        with ExitStack() as stack:
            testbed = self.testbed or stack.enter_context(testbeds.start(scenario, cast(Engine, self.engine)))
            for service, url in (("Grafana", testbed.grafana_url), ("Prometheus", testbed.prometheus_url)):
                if url:
                    self._note(f"{service}: {url}")
            show = stack.enter_context(live_view(scenario, title)) if self.progress else lambda _: None
            announced = False

            def watch(snapshot: Snapshot) -> None:
                nonlocal announced
                if writer.stop.is_set() and not announced:
                    announced = True
                    self._note("Stopping once the tasks in flight have settled. Ctrl-C gives up waiting.")
                show(snapshot)

            return run_live(scenario, testbed, self.seed, policy, writer.folder, watch, self.learn, writer).episode

    def _note(self, text: str) -> None:
        if self.progress:
            note(text)


def _set_aside_earlier_policy(folder: Path, chosen: Ready | Learner) -> None:
    """A run that never played may have left its trained policy. It is kept, but must not pass for this run's."""
    file = folder / POLICY_FILE
    (folder / f"{POLICY_FILE}.checkpoint").unlink(missing_ok=True)
    if file.exists() and not (isinstance(chosen, Trained) and chosen.file.samefile(file)):
        names = (file.with_stem(f"earlier-policy-{number}") for number in count(1))
        file.rename(next(name for name in names if not name.exists()))
