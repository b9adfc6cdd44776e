"""Train a policy in a model, with a progress bar."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, cast

from edgeledger.controller.learning.files import read_policy
from edgeledger.controller.learning.settings import with_family
from edgeledger.controller.problem import Model, Progress, default_learner, problem_of
from edgeledger.experiment.results.folder import make_folder
from edgeledger.experiment.running.options import MODELS, Source, check_choice, check_seed, scenario_of
from edgeledger.experiment.running.parameters import unused_parameters
from edgeledger.experiment.running.tensorboard import logging_to
from edgeledger.experiment.running.terminal import note, progress_bar
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.python_values import Overrides
from edgeledger.scenario.loading.unused import unused_keys


@checked
def train(
    scenario: Source = "factory",
    *,
    out: str | Path,
    overrides: Overrides | None = (),
    algo: str | None = None,
    on: str = "twin",
    device: str = "auto",
    seed: int = 0,
    family: bool | Mapping[str, Any] = False,
    start: str | Path | None = None,
    tensorboard: str | Path | None = None,
    progress: bool = False,
) -> Path:
    """Train `algo`, by default the problem's best learner, and return the new policy file `out`.

    With `family`, it trains on scenarios drawn at random, and a mapping changes their ranges. `scenario` then gives
    only the problem, the reward and the learner's settings. `start` is a policy file to begin from.
    """
    scenario, out, start = scenario_of(scenario, overrides), Path(out), Path(start) if start else None
    problem = problem_of(scenario)
    if start:
        algo = algo or read_policy(start, {"problem": scenario.problem}).algorithm
    on_family = family is not False or scenario.learner.get("family") is not None
    algo = algo or (problem.DEFAULT_LEARNER if on_family else default_learner(scenario, on))
    check_choice("--algo", algo, problem.LEARNERS)
    if family is not False:
        scenario = with_family(scenario, algo, {} if family is True else family)
    check_choice("--on", on, MODELS)
    check_seed(seed)
    unused = [*unused_keys(scenario, on), *unused_parameters(scenario, {})]
    if out.exists():
        raise BadInput(f"--out: {out} already exists and is never overwritten; name a new file")
    make_folder(out.parent)
    if progress and unused:
        note(f"Not used on {on}: {', '.join(unused)}")
    with (
        training_bar(f"Training {algo} on {on}", progress) as bar,
        logging_to(Path(tensorboard), bar) if tensorboard else nullcontext(bar) as report,
    ):
        problem.train(algo, scenario, cast(Model, on), {seed: out}, device, report, start)
    return out


@contextmanager
def training_bar(title: str, shown: bool) -> Iterator[Progress]:
    with progress_bar(title, shown) as advance:

        def report(share: float, figures: Mapping[str, float]) -> None:
            advance(share, "  ".join(f"{name} {figures[name]:.3g}" for name in ("reward", "loss") if name in figures))

        yield report
