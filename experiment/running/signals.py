"""Ctrl-C, SIGTERM and a hang-up all ask a run to stop and keep its results."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class _Deferral:
    """The handler of Ctrl-C inside `deferred_interrupt`."""

    stop: threading.Event
    is_playing: Callable[[], bool]

    def __call__(self, *_: object) -> None:
        if self.stop.is_set() or not self.is_playing():
            raise KeyboardInterrupt
        self.stop.set()


@contextmanager
def deferred_interrupt(stop: threading.Event, is_playing: Callable[[], bool]) -> Iterator[None]:
    """Once a run is playing, the first Ctrl-C only sets `stop`, so that nothing is left half done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, _Deferral(stop, is_playing))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def treat_endings_as_interrupts() -> None:
    """Make SIGTERM and a hang-up act as a first Ctrl-C, and never as a second: shells and `timeout` send two."""
    received = False

    def interrupt(*_: object) -> None:
        nonlocal received
        handler = signal.getsignal(signal.SIGINT)
        stopping = received or (isinstance(handler, _Deferral) and handler.stop.is_set())
        received = True
        if not stopping:
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under `nohup`, the command goes on.
        signal.signal(signal.SIGHUP, interrupt)
