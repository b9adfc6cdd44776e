"""The baselines' figures for one run. Where a core is free, a second process simulates them while this one goes on."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from edgeledger.controller.problem import Model, problem_of
from edgeledger.experiment.results.measures import Figures, measure
from edgeledger.experiment.running.child_process import end_with_parent, start_child
from edgeledger.experiment.running.simulate import simulate
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

_MOST_TASKS_ASIDE = 1_000_000
"""A larger run has no memory to spare for a second process."""


class BaselineResults(NamedTuple):
    figures: dict[str, Figures]
    notes: list[str]


def simulate_baselines(
    scenario: Scenario, model: Model, seed: int, names: Sequence[str], say: Callable[[str], None] = lambda text: None
) -> BaselineResults:
    results = BaselineResults({}, [])
    for name in names:
        say(f"Simulating {name} on {model}")
        try:
            [episode] = simulate(scenario, model, problem_of(scenario).rule(name, scenario, model, [seed]), [seed])
            results.figures[name] = {"engine": model, **measure(episode, scenario)}
        except BadInput as refusal:
            results.notes.append(f"The baseline {name} is left out: {refusal}")
    return results


class Baselines:
    def __init__(
        self, scenario: Scenario, model: Model, seed: int, names: Sequence[str], say: Callable[[str], None]
    ) -> None:
        self._scenario, self._job, self._say = scenario, (model, seed, names), say
        self._process: subprocess.Popen[bytes] | None = None
        self._results = None if names else BaselineResults({}, [])

    @property
    def are_aside(self) -> bool:
        return self._process is not None

    def start_aside(self) -> None:
        """If that is worth it. A user's code stays in this process, where what it prints and keeps is expected."""
        from edgeledger.node.work import usable_cores

        scenario, (model, _, names) = self._scenario, self._job
        if not names or usable_cores() < 2 or scenario.expected_tasks > _MOST_TASKS_ASIDE or scenario.plugin_files:
            return
        self._say(f"Simulating {', '.join(names)} on {model}, in a second process")
        self._process = start_child(__name__, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self._process.stdin
        with suppress(BrokenPipeError):
            pickle.dump((scenario, *self._job), self._process.stdin)
            self._process.stdin.flush()

    def results(self) -> BaselineResults:
        """Waits for them. If the second process failed, they are simulated here, where an error can be seen."""
        if self._results is None:
            answer = self._process.stdout.read() if self._process and self._process.stdout else b""
            if self._process and self._process.wait() == 0:
                self._results = BaselineResults(*pickle.loads(answer))
        if self._results is None:
            self._results = simulate_baselines(self._scenario, *self._job, self._say)
        return self._results

    def close(self) -> None:
        """Another thread that still waits for the results is given none."""
        self._results = self._results or BaselineResults({}, [])
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()


if __name__ == "__main__":
    job, answer = pickle.load(sys.stdin.buffer), os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    end_with_parent()
    with answer:
        pickle.dump(tuple(simulate_baselines(*job)), answer)
    os._exit(0)
