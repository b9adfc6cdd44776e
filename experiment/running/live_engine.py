"""A run on live nodes. Docker's and gRPC's libraries load on first use, so that a model never pays for them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from edgeledger.controller.problem import Model, Progress
from edgeledger.experiment.live.result import Snapshot
from edgeledger.experiment.results.writer import RunWriter
from edgeledger.experiment.running.model_engine import ModelEngine
from edgeledger.experiment.running.policies import BuiltInRule, Player, Ready, TrainedFile
from edgeledger.experiment.running.terminal import note
from edgeledger.experiment.running.view import live_view
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario

if TYPE_CHECKING:
    from edgeledger.deploy.engines.handle import Testbed


@dataclass(frozen=True)
class LiveEngine:
    name: str
    testbed: "Testbed | None" = None
    """One that is up already. Without it, each run starts its own."""
    learns: bool = False
    """Whether the controller goes on learning during a run."""
    before_start: Callable[[], object] | None = None
    """Waits for other work on this host. It is called once the nodes are ready, and their clock starts after it."""
    model: ClassVar[Model] = "twin"

    @classmethod
    @contextmanager
    def attached(cls, scenario: Scenario, name: str | None) -> Iterator[Self]:
        """The engine of the standing testbed. A name, if given, must be that engine's."""
        from edgeledger.deploy.testbed import attach

        with attach(scenario, name) as testbed:
            yield cls(testbed.engine, testbed)

    @contextmanager
    def started(self, scenario: Scenario) -> Iterator[Self]:
        """This engine with a testbed that stays up for the `with` block."""
        from edgeledger.deploy.testbed import start

        with ExitStack() as stack:
            yield self if self.testbed else replace(self, testbed=stack.enter_context(start(scenario, self.name)))

    def check(self, scenario: Scenario) -> None:
        """Refuse what this host cannot start."""
        from edgeledger.deploy.testbed import check

        if not self.testbed:
            check(scenario, self.name)

    def player(self, policy: Ready, scenario: Scenario, seed: int) -> Player:
        """The controller is given a rule's name or a file. A user's policy runs in this process."""
        if isinstance(policy, BuiltInRule):
            return policy.name
        return policy.file if isinstance(policy, TrainedFile) else policy.build(scenario, self.model, [seed])

    def train(self, scenario: Scenario, algorithm: str, seed: int, file: Path, device: str, bar: Progress) -> None:
        """In the controller if one is up, and otherwise in this process."""
        from edgeledger.experiment.live.running import train_live

        if self.testbed:
            train_live(scenario, self.testbed, algorithm, seed, file, bar)
        else:
            ModelEngine(self.model).train(scenario, algorithm, seed, file, device, bar)

    def play(self, name: str, policy: Player, seed: int, writer: RunWriter, progress: bool) -> Episode:
        from edgeledger.experiment.live.running import run_live

        scenario, say = writer.scenario, note if progress else lambda text: None
        title = f"{name} on {scenario.name}, {self.name}"
        say(f"Running {title}: {len(scenario.live_nodes)} nodes")
        with ExitStack() as stack:
            testbed = stack.enter_context(self.started(scenario)).testbed
            assert testbed
            for service, url in (("Grafana", testbed.grafana_url), ("Prometheus", testbed.prometheus_url)):
                if url:
                    say(f"{service}: {url}")
            show = stack.enter_context(live_view(scenario, title)) if progress else lambda _: None
            announced = False

            def watch(snapshot: Snapshot) -> None:
                nonlocal announced
                if writer.stop.is_set() and not announced:
                    announced = True
                    say("Stopping once the tasks in flight have settled. Ctrl-C gives up waiting.")
                show(snapshot)

            folder, learns = writer.folder, self.learns
            return run_live(scenario, testbed, seed, policy, folder, watch, learns, writer, self.before_start).episode
