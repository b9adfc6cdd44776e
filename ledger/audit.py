"""Checking a run's ledgers offline, trusting nothing but the genesis."""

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
    STEPS_FILE,
    SUMMARY_FILE,
    TASKS_FILE,
    UNFINISHED_FILE,
    Summary,
    read_summary,
    why_no_ledger,
)
from edgeledger.ledger.state import Committed, State
from edgeledger.ledger.statements import Record
from edgeledger.ledger.store import Row, SqliteStore
from edgeledger.ledger.table_checks import CHAIN, ChainEntry, Finding, broken_graphs, compare_tasks, note_records
from edgeledger.ledger.wire import parse
from edgeledger.proto import ledger_pb2 as pb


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
        sound = all(problem.source in (TASKS_FILE, STEPS_FILE, SUMMARY_FILE, CHAIN) for problem in self.problems)
        return sound and len(set(self.heights.values())) == 1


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
    entries: dict[int, list[ChainEntry]] = {}
    cheats: set[str] = set()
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
                        note_records(block, genesis, entries)
                        cheats.update(node for node, offence in block.convicted.items() if offence == "cheating")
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
        # The tables of format 1 do not say which results were forged.
        known_cheats = cheats if genesis.format > 1 else ()
        tasks, mismatches = compare_tasks(place / TASKS_FILE, entries, known_cheats, summary, finished)
        problems += mismatches
    else:
        problems += broken_graphs(entries)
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
