"""The view of a live run. It shares the cores with the nodes, so it draws little and seldom."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from rich.bar import Bar
from rich.console import Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from edgeledger.controller.cells.spaces import Decision
from edgeledger.experiment.live.result import Snapshot
from edgeledger.experiment.results.formatting import number
from edgeledger.experiment.running.terminal import console, note
from edgeledger.model.system import LOCAL
from edgeledger.scenario.schema.scenario import Scenario

Watch = Callable[[Snapshot], None]

_REDRAW_S = 0.45
_HISTORY = 48
_SERVER_ROWS = 10
_LEVELS = "▁▂▃▄▅▆▇█"
_SERIES = {"reward": "reward", "throughput_per_s": "tasks/s", "latency_s": "latency s"}


@contextmanager
def live_view(scenario: Scenario, title: str) -> Iterator[Watch]:
    """A panel on a terminal, and otherwise plain lines."""
    history: deque[Snapshot] = deque(maxlen=_HISTORY)
    drawn_at = -math.inf
    screen = console()

    with Live(console=screen, auto_refresh=False, transient=True) as live:

        def watch(snapshot: Snapshot) -> None:
            nonlocal drawn_at
            history.append(snapshot)
            if time.monotonic() - drawn_at < _REDRAW_S:
                return
            drawn_at = time.monotonic()
            if screen.is_terminal:
                live.update(panel(history, scenario, title), refresh=True)
            else:
                note(line(snapshot, scenario))

        yield watch


def line(now: Snapshot, scenario: Scenario) -> str:
    queues = np.array(now.queue_tasks)[_busiest(now)]
    series = "  ".join(f"{label} {_value(getattr(now, field))}" for field, label in _SERIES.items())
    return f"{_clock(now, scenario)}  height {now.height}  queues {queues.tolist()}  {series}  {_outcomes(now)}"


def panel(history: Sequence[Snapshot], scenario: Scenario, title: str) -> RenderableType:
    now = history[-1]
    clock = Table.grid(padding=(0, 2), expand=True)
    clock.add_column(ratio=1)
    clock.add_row(ProgressBar(scenario.duration, now.time_s), _clock(now, scenario))

    series = Table.grid(padding=(0, 2))
    series.add_column(style="dim")
    series.add_column(justify="right", min_width=7)
    for field, label in _SERIES.items():
        values = [getattr(snapshot, field) for snapshot in history]
        series.add_row(label, _value(values[-1]), Text(_sparkline(values), "cyan", no_wrap=True))
    footer = Table.grid(padding=(0, 2))
    footer.add_column(style="dim", min_width=9)
    footer.add_row("tasks", _outcomes(now))
    footer.add_row("chain", _chain(now, scenario))
    body = Group(clock, "", _servers(now, scenario), "", series, "", footer)
    return Panel(body, title=Text(title, "bold"), title_align="left", width=80, border_style="dim")


def _servers(now: Snapshot, scenario: Scenario) -> Table:
    table = Table("server", "", "queue", "", "chosen by", box=None, pad_edge=False, header_style="dim")
    table.columns[2].justify = "right"
    for index in _busiest(now):
        server, queue = scenario.servers[index], now.queue_tasks[index]
        role = (
            Text("validator" if index in now.validators else "", "green")
            if now.server_up[index]
            else Text("down", "red")
        )
        role.align("left", len("validator"))
        bar = Bar(max(server.buffer, queue), 0, queue, width=24, color="red" if queue >= server.buffer else "yellow")
        table.add_row(Text(server.name[:16]), role, f"{queue:5}", bar, _chosen_by(now, index))
    if kept := _chosen_by(now, LOCAL):
        table.add_row("own CPU", "", "", "", kept)
    return table


def _busiest(now: Snapshot) -> list[int]:
    """The servers that fit on a screen, in the scenario's order. Those that are down come before any other."""
    urgency = np.where(now.server_up, now.queue_tasks, np.inf)
    return sorted(np.argsort(-urgency, kind="stable")[:_SERVER_ROWS].tolist())


def _chosen_by(now: Snapshot, server: int) -> str:
    """The latest decision's cells or devices for a server, or its count of tasks if it placed them singly."""
    decision = now.decision
    if decision is None:
        return ""
    if not isinstance(decision, Decision):
        noun, senders = "device", np.flatnonzero(decision.shares[0, :, 1 + server])
    elif decision.task_server.size:
        tasks = np.count_nonzero(decision.task_server == server)
        return f"{tasks:,} task{'s' if tasks > 1 else ''}" if tasks else ""
    else:
        noun, senders = "cell", 1 + np.flatnonzero(decision.server[0] == server)
    if len(senders) > 4:
        return f"{len(senders)} {noun}s"
    return f"{noun} {' '.join(map(str, senders))}" if len(senders) else ""


def _clock(now: Snapshot, scenario: Scenario) -> str:
    return f"{now.time_s:3.0f} s " + (f"of {scenario.duration:g}" if now.slot < scenario.slots else "draining")


def _chain(now: Snapshot, scenario: Scenario) -> str:
    if scenario.ledger.consensus == "none":
        return "off"
    return f"height {now.height}, a block of {now.block_bits / 1e6:g} Mbit every {now.interval_s:g} s"


def _outcomes(now: Snapshot) -> str:
    counts = {**now.outcomes, "open": now.open_tasks}
    return ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in counts.items())


def _value(value: float) -> str:
    return number(None if math.isnan(value) else value)


def _sparkline(values: list[float]) -> str:
    known = [0.0, *(value for value in values if not math.isnan(value))]
    low, span = min(known), (max(known) - min(known)) or 1.0
    return "".join(" " if math.isnan(value) else _LEVELS[round((value - low) / span * 7)] for value in values)
