"""Checking a run's ledgers offline, trusting nothing but the genesis."""

import csv
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from edgeledger.ledger.blocks import block_hash
from edgeledger.ledger.errors import NoLedger, Rejected, StoreError, require
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.protocols import check_final
from edgeledger.ledger.rules import Rule
from edgeledger.ledger.run_files import (
    OUTCOMES,
    STEPS_FILE,
    SUMMARY_FILE,
    TASKS_FILE,
    UNFINISHED_FILE,
    Summary,
    read_summary,
    why_no_ledger,
)
from edgeledger.ledger.state import Committed, State
from edgeledger.ledger.statements import Record, step_of
from edgeledger.ledger.steps import first_break
from edgeledger.ledger.store import Row, SqliteStore
from edgeledger.ledger.wire import parse
from edgeledger.proto import ledger_pb2 as pb

_TASK_COLUMNS = {"task_id", "cell", "server", "outcome", "block"}
_STEP_COLUMNS = {"task_id", "server", "block"}
_STAGE_COLUMNS = ("dispatch_s", "upload_s", "queue_s", "execute_s", "finality_s")
_ROUNDING_S = 1e-6
_CHAIN = "the chain"


class Finding(NamedTuple):
    source: str
    """A replica's node id, a file of the run, or the chain that the replicas hold."""
    height: int | None
    reason: str


class Agreement(NamedTuple):
    blocks: int
    replicas: int
    agree: bool


@dataclass(frozen=True)
class Audit:
    chain_id: bytes
    blocks: int
    records: int
    heights: Mapping[str, int]
    """How far each replica checks out. One that is merely behind is no problem."""
    tasks: int | None
    """The rows of `tasks.csv` that were compared with the chain, if there is such a file."""
    problems: Sequence[Finding]
    """Lowest height first."""
    missing: Mapping[str, str]
    """The replicas that the summary says could not be fetched, and why."""
    finished: bool
    """False if the run never wrote its tables whole, so that the chain may hold tasks that they lack."""

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def replicas(self) -> int:
        return len(self.heights)

    @property
    def agree(self) -> bool:
        sound = all(problem.source in (TASKS_FILE, STEPS_FILE, SUMMARY_FILE, _CHAIN) for problem in self.problems)
        return sound and len(set(self.heights.values())) == 1


class _Entry(NamedTuple):
    """Where the chain has one part of a task."""

    height: int
    cell: str
    server: str
    record: Record


class _StepRow(NamedTuple):
    server: str
    block: str


def replica_files(place: Path) -> dict[str, Path]:
    """By node id. `place` is a run folder, its `ledger` folder, or one replica's file."""
    files = [place] if place.is_file() else sorted(place.glob("ledger/*.sqlite")) or sorted(place.glob("*.sqlite"))
    if not files:
        raise NoLedger(f"{place} holds no ledger/*.sqlite: {why_no_ledger(place)}")
    return {file.stem: file for file in files}


def compare_replicas(place: Path) -> Agreement:
    """Whether all hold the same blocks. It compares hashes only; `audit_run` checks what is behind them."""
    files = replica_files(place)
    chains = set()
    for file in files.values():
        with closing(SqliteStore(file)) as store:
            hashes = (block_hash(parse(pb.Block, row.block).header) for row in store.rows())
            chains.add((store.genesis.chain_id, *hashes))
    return Agreement(max(map(len, chains)) - 1, len(files), len(chains) == 1)


def check_chain(store: SqliteStore, state: State, vouched: Sequence[bytes] = ()) -> Iterator[Committed]:
    """Apply every stored block to a new state under every rule. After `Rejected`, the state is at the last good one.

    `vouched` are the hashes of blocks whose transactions' signatures need no second look.
    """
    for row in store.rows():
        require(row.height == state.height + 1, "missing block")
        final = row.read()
        require(row == Row.of(final), "bytes that no hash covers")
        check_final(state, final)
        trusted = row.height <= len(vouched) and vouched[row.height - 1] == final.block.hash
        yield state.apply(final, state.check(final.block, trusted=trusted))


def audit_run(place: Path, rule: Rule | None = None, genesis: Genesis | None = None) -> Audit:
    """Check every replica from the genesis, against the others, and against `tasks.csv` if there is one.

    A folder must hold a replica of every server and cell, unless its summary says why not.
    Without a `genesis` from elsewhere, the one that most replicas hold is taken on trust.
    """
    files = replica_files(place)
    genesis = genesis or common_genesis(place)
    has_tasks = (place / TASKS_FILE).is_file()
    hashes: list[bytes] = []
    entries: dict[int, list[_Entry]] = {}
    heights, problems, records = {}, [], 0

    for node, file in files.items():
        state, heights[node] = State(Verifier(genesis), rule), 0
        try:
            with closing(SqliteStore(file)) as store:
                require(store.genesis.data == genesis.data, "holds another genesis")
                for block in check_chain(store, state, hashes):
                    if block.height > len(hashes):
                        hashes.append(block.hash)
                        records += block.facts.records
                        _note_records(block, genesis, entries)
                    require(block.hash == hashes[block.height - 1], "differs from another replica's certified block")
                    heights[node] = block.height
        except (Rejected, StoreError) as error:
            problems.append(Finding(node, heights[node] + 1, str(error)))

    folder = place.parent if place.name == "ledger" else place
    finished = not (folder / UNFINISHED_FILE).exists()
    try:
        summary = read_summary(folder)
    except ValueError as error:
        summary = Summary()
        problems.append(Finding(SUMMARY_FILE, None, f"is unreadable: {error}"))
    holders = [node for node, member in genesis.members.items() if member.role != pb.CONTROLLER]
    absent = [node for node in holders if node not in files] if place.is_dir() else []
    missing = {node: summary.missing[node] for node in absent if node in summary.missing}
    problems += [Finding(node, None, "its replica is missing") for node in absent if node not in missing]

    tasks = None
    if has_tasks:
        tasks, mismatches = _compare_tasks(place / TASKS_FILE, entries, summary, finished)
        problems += mismatches
    else:
        problems += _broken_graphs(entries)
        if summary.outcomes and folder == place:
            problems.append(Finding(TASKS_FILE, None, "is missing"))
    problems.sort(key=lambda problem: (problem.height is None, problem.height or 0))
    return Audit(genesis.chain_id, len(hashes), records, heights, tasks, problems, missing, finished)


def _readable(place: Path) -> Iterator[SqliteStore]:
    """The replicas that open. If none does, the last one's error."""
    failure, opened = None, False
    for file in replica_files(place).values():
        try:
            store = SqliteStore(file)
        except StoreError as error:
            failure = error
            continue
        opened = True
        with closing(store):
            yield store
    if failure and not opened:
        raise failure


def common_genesis(place: Path) -> Genesis:
    held = [store.genesis.data for store in _readable(place)]
    return Genesis(max(held, key=held.count))


def longest_replica(place: Path) -> Path:
    return max(((store.height(), store.path) for store in _readable(place)), key=lambda each: each[0])[1]


def task_records(place: Path, task_id: int, rule: Rule | None = None) -> list[tuple[int, Record]]:
    """With their heights, from the longest replica, which is checked on the way."""
    with closing(SqliteStore(longest_replica(place))) as store:
        blocks = check_chain(store, State(Verifier(store.genesis), rule))
        records = ((block.height, record) for block in blocks for record in block.records())
        return [(height, record) for height, record in records if record.assignment.task_id == task_id]


def _note_records(block: Committed, genesis: Genesis, entries: dict[int, list[_Entry]]) -> None:
    for record in block.records():
        cell, server = (genesis.members[node].name or node for node in (record.cell, record.server))
        entries.setdefault(record.assignment.task_id, []).append(_Entry(block.height, cell, server, record))


def _broken_graphs(entries: Mapping[int, list[_Entry]]) -> Iterator[Finding]:
    """With no table to say which tasks are final, a step whose parent has no record may be of one that was open."""
    for task_id, on_chain in entries.items():
        broken = first_break((entry.height, entry.record) for entry in on_chain)
        if broken and broken.parent_is_recorded:
            yield Finding(_CHAIN, broken.height, f"task {task_id} {broken}")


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


def _compare_tasks(
    file: Path, entries: dict[int, list[_Entry]], summary: Summary, finished: bool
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
                if (
                    reason := "is listed twice"
                    if task_id in listed
                    else _self_mismatch(row) or _task_mismatch(row, on_chain, steps.get(task_id, []))
                ):
                    problems.append(
                        Finding(TASKS_FILE, on_chain[0].height if on_chain else None, f"task {task_id} {reason}")
                    )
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


def _task_mismatch(row: Mapping[str, str], on_chain: Sequence[_Entry], steps: Sequence[_StepRow]) -> str | None:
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


def _graph_mismatch(on_chain: Sequence[_Entry], steps: Sequence[_StepRow]) -> str | None:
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
