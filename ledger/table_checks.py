"""Comparing a run's tables with the records of its chain."""

import csv
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.run_files import OUTCOMES, STEPS_FILE, SUMMARY_FILE, TASKS_FILE, Summary
from edgeledger.ledger.state import Committed
from edgeledger.ledger.statements import Record, step_of
from edgeledger.ledger.steps import first_break

_TASK_COLUMNS = {"task_id", "cell", "server", "outcome", "block"}
_STEP_COLUMNS = {"task_id", "server", "block"}
_STAGE_COLUMNS = ("dispatch_s", "upload_s", "queue_s", "execute_s", "finality_s")
_ROUNDING_S = 1e-6
CHAIN = "the chain"


class Finding(NamedTuple):
    source: str
    """A replica's node id, a file of the run, or the chain that the replicas hold."""
    height: int | None
    reason: str


class ChainEntry(NamedTuple):
    """Where the chain has one part of a task."""

    height: int
    cell: str
    server: str
    record: Record


class _StepRow(NamedTuple):
    server: str
    block: str


def note_records(block: Committed, genesis: Genesis, entries: dict[int, list[ChainEntry]]) -> None:
    for record in block.records():
        cell, server = (genesis.members[node].name or node for node in (record.cell, record.server))
        entries.setdefault(record.assignment.task_id, []).append(ChainEntry(block.height, cell, server, record))


def broken_graphs(entries: Mapping[int, list[ChainEntry]]) -> Iterator[Finding]:
    """With no table to say which tasks are final, a step whose parent has no record may be of one that was open."""
    for task_id, on_chain in entries.items():
        broken = first_break((entry.height, entry.record) for entry in on_chain)
        if broken and broken.parent_is_recorded:
            yield Finding(CHAIN, broken.height, f"task {task_id} {broken}")


def _read_steps(file: Path) -> dict[int, list[_StepRow]]:
    """Each graph task's steps, in order."""
    steps: dict[int, list[_StepRow]] = {}
    if file.is_file():
        with file.open(newline="", encoding="utf-8") as stream:
            rows = csv.DictReader(stream, restval="")
            if missing := _STEP_COLUMNS.difference(rows.fieldnames or ()):
                raise ValueError(f"it has no column {', '.join(sorted(missing))}")
            for row in rows:
                steps.setdefault(int(row["task_id"]), []).append(_StepRow(row["server"], row["block"]))
    return steps


def compare_tasks(
    file: Path, entries: dict[int, list[ChainEntry]], cheats: Collection[str], summary: Summary, finished: bool
) -> tuple[int, list[Finding]]:
    try:
        steps = _read_steps(file.with_name(STEPS_FILE))
    except (ValueError, csv.Error) as error:
        return 0, [Finding(STEPS_FILE, None, f"is unreadable: {error}")]
    problems = []
    listed: dict[int, tuple[float, str]] = {}  # Each task's creation time and outcome.
    with file.open(newline="", encoding="utf-8") as stream:
        rows = csv.DictReader(stream, restval="")
        try:
            if missing := _TASK_COLUMNS.difference(rows.fieldnames or ()):
                return 0, [Finding(TASKS_FILE, None, f"has no column {', '.join(sorted(missing))}")]
            for row in rows:
                task_id = int(row["task_id"])
                on_chain = entries.get(task_id, [])
                repeat = "is listed twice" if task_id in listed else None
                if reason := repeat or _self_mismatch(row) or _task_mismatch(row, on_chain, steps.get(task_id, [])):
                    height = on_chain[0].height if on_chain else None
                    problems.append(Finding(TASKS_FILE, height, f"task {task_id} {reason}"))
                if cheats and row["outcome"] in ("on_time", "late"):
                    problems += _left_to_cheats(on_chain, cheats)
                listed[task_id] = float(row.get("created_s") or 0), row["outcome"]
        except (ValueError, csv.Error) as error:
            return len(listed), [*problems, Finding(TASKS_FILE, None, f"line {rows.line_num} is unreadable: {error}")]
    if not finished:
        return len(listed), problems
    # While the tasks of an interrupted run settle, the cells go on with later ones, which have no row.
    last = max(listed, default=-1) if summary.interrupted else math.inf
    unlisted = sorted(task for task in entries.keys() - listed.keys() if task <= last)
    problems += [Finding(TASKS_FILE, entries[each][0].height, f"task {each} is on the chain only") for each in unlisted]
    return len(listed), problems + _miscounted(listed, summary)


def _left_to_cheats(on_chain: Sequence[ChainEntry], cheats: Collection[str]) -> Iterator[Finding]:
    """For a task that counts as done: the parts whose latest record is a convicted cheat's."""
    latest = {(entry.cell, step_of(entry.record.assignment.part)): entry for entry in on_chain}
    for (_, part), entry in latest.items():
        if entry.record.server in cheats:
            result = f"task {entry.record.assignment.task_id}, part {part}: the result of the cheat {entry.server}"
            yield Finding(TASKS_FILE, entry.height, f"{result} was neither redone nor counted as forged")


def _miscounted(listed: Mapping[int, tuple[float, str]], summary: Summary) -> list[Finding]:
    """The summary leaves out the earliest tasks, which arose in the warm-up. Within a slot, ids do not follow time."""
    if not summary.outcomes:
        return []
    warmup = max(len(listed) - sum(summary.outcomes.values()), 0) if summary.has_warmup else 0
    in_order = sorted(listed, key=lambda task: (listed[task][0], task))
    counts = Counter(listed[task][1] for task in in_order[warmup:])
    return [
        Finding(SUMMARY_FILE, None, f"counts {count} tasks as {outcome}, and {TASKS_FILE} has {counts[outcome]}")
        for outcome, count in summary.outcomes.items()
        if count != counts[outcome]
    ]


def _self_mismatch(row: Mapping[str, str]) -> str | None:
    """Times are not on the chain, but a row's outcome must follow from its own."""
    outcome = row["outcome"]
    if outcome not in OUTCOMES:
        return f"has the unknown outcome {outcome!r}"
    if row.get("forged") == "true" and outcome != "failed":
        return f"is forged, yet {outcome}"
    if outcome in ("rejected", "failed") or "latency_s" not in row:
        return None
    if not row["latency_s"] or not row.get("deadline_s"):
        return f"is {outcome}, yet has no latency or deadline"
    latency_s, deadline_s = float(row["latency_s"]), float(row["deadline_s"])
    margin_s = deadline_s - latency_s if outcome == "on_time" else latency_s - deadline_s
    if not margin_s >= -_ROUNDING_S:
        return f"is {outcome}, yet took {latency_s:g} s with a deadline of {deadline_s:g} s"
    stages_s = sum(float(row.get(column) or 0) for column in _STAGE_COLUMNS)
    if not abs(stages_s - latency_s) <= _ROUNDING_S:
        return f"took {latency_s:g} s, yet its stages add up to {stages_s:g} s"
    return None


def _task_mismatch(row: Mapping[str, str], on_chain: Sequence[ChainEntry], steps: Sequence[_StepRow]) -> str | None:
    outcome = row["outcome"]
    if outcome == "failed":  # It may be on the chain all the same: its cell gave up on it, or its result is forged.
        return None
    if outcome == "rejected":  # A graph may have been refused at one step after others had their records.
        recorded = {step_of(entry.record.assignment.part) for entry in on_chain}
        return "is rejected, yet on the chain" if len(recorded) >= max(len(steps), 1) else None
    if not on_chain:
        return f"is {outcome}, yet not on the chain"
    # A task whose executor was convicted has two records, and the table may give either.
    in_block = [entry for entry in on_chain if str(entry.height) == row["block"]]
    if not in_block:
        return f"is not in block {row['block']}"
    entry = in_block[-1]
    if not _is_name(row["cell"], entry.cell):
        return f"was ordered by {entry.cell}"
    if steps or any(each.record.assignment.parents for each in on_chain):
        return _graph_mismatch(on_chain, steps)
    if "parts" in row:
        parts = len({each.record.assignment.part for each in on_chain})
        return None if str(parts) == row["parts"] else f"has {parts} parts on the chain"
    if not _is_name(row["server"], entry.server):
        return f"was executed by {entry.server}"
    for column, value in ("bits", entry.record.assignment.bits), ("cycles", entry.record.assignment.cycles):
        if column in row and not abs(float(row[column]) - value) <= 1:  # The chain holds whole numbers.
            return f"has {value} {column} on the chain"
    return None


def _graph_mismatch(on_chain: Sequence[ChainEntry], steps: Sequence[_StepRow]) -> str | None:
    """For a task that is final."""
    if broken := first_break((entry.height, entry.record) for entry in on_chain):
        return str(broken)
    executors = {(step_of(entry.record.assignment.part), str(entry.height)): entry.server for entry in on_chain}
    if (recorded := len({step for step, _ in executors})) != len(steps):
        return f"has {recorded} steps on the chain, and {len(steps)} in {STEPS_FILE}"
    for step, row in enumerate(steps):
        if not (executor := executors.get((step, row.block))):
            return f"has a step {step} that is not in block {row.block}"
        if not _is_name(row.server, executor):
            return f"has a step {step} that was executed by {executor}"
    return None


def _is_name(cell_text: str, name: str) -> bool:
    """A table puts an apostrophe before a name that a spreadsheet would take for a formula."""
    return cell_text in (name, f"'{name}")
