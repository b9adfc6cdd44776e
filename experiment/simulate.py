"""Play a policy in the `paper` or `twin` model."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from edgeledger.controller.problem import Episode, Model, Policy, problem_of
from edgeledger.scenario.schema import Scenario


def simulate(
    scenario: Scenario,
    model: Model,
    policy: Policy,
    seeds: Sequence[int],
    stop_after: Callable[[int], bool] = lambda slots: False,
) -> list[Episode]:
    """One episode for each seed, all in one batch. `stop_after` is told how many slots have been played."""
    environment = problem_of(scenario).environment(scenario, model, seeds)
    for slot in range(scenario.slots):
        environment.step(policy.decide(environment.observe()))
        if stop_after(slot + 1):
            break
    return environment.finish()


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that a slot is never left half played. A second one interrupts."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def note(*_: object) -> None:
        if pressed.is_set():
            raise KeyboardInterrupt
        pressed.set()

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)
