"""A replica's disk: one SQLite file with the genesis, the final blocks, the validator's promises and a snapshot."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple, Protocol

from edgeledger.ledger.blocks import Block, Certified
from edgeledger.ledger.errors import Rejected, StoreError, require
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.output import Promises
from edgeledger.ledger.wire import FORMAT, READABLE_FORMATS, parse
from edgeledger.proto import ledger_pb2 as pb

# A validator writes a block when it locks on it. Certificates have their own table so that it need not write it again.
_SCHEMA = (
    "CREATE TABLE genesis (genesis BLOB NOT NULL)",
    "CREATE TABLE blocks (height INTEGER PRIMARY KEY, block BLOB NOT NULL)",
    "CREATE TABLE certificates (height INTEGER PRIMARY KEY, certificate BLOB NOT NULL)",
    "CREATE TABLE promises (id INTEGER PRIMARY KEY CHECK (id = 1), height INTEGER NOT NULL, promises BLOB NOT NULL)",
    "CREATE TABLE snapshot (id INTEGER PRIMARY KEY CHECK (id = 1), snapshot BLOB NOT NULL)",
    f"PRAGMA user_version = {FORMAT}",
)
# A chain is appended to and seldom read, and one host may hold hundreds of replicas.
_CACHE_KIB = 256
# SQLite starts its write-ahead log over after a thousand pages.
_LOG_BYTES = 4 << 20


class Row(NamedTuple):
    """A final block, as stored."""

    height: int
    block: bytes
    certificate: bytes

    @classmethod
    def of(cls, final: Certified) -> "Row":
        return cls(final.block.header.height, final.block.encode(), final.encode_votes())

    def read(self) -> Certified:
        return Certified.from_wire(parse(pb.Block, self.block), parse(pb.Certificate, self.certificate))


class Store(Protocol):
    """What a replica needs of a disk. Every method may raise `StoreError`."""

    def rows(self, first_height: int = 1) -> Iterator[Row]:
        """The final blocks from a height on, in order."""

    def promises(self, height: int) -> Promises | None:
        """What was last saved for this height, if anything."""

    def save(self, final: Sequence[Certified], promises: Promises | None, *, sync: bool = True) -> None:
        """All or nothing. With `sync`, this and every earlier save survive a power cut."""

    def snapshot(self) -> bytes | None:
        """The last that was saved, if any."""

    def save_snapshot(self, snapshot: bytes) -> None:
        """Replaces the last one. It need not survive a power cut."""

    def close(self) -> None: ...


class SqliteStore:
    """Given a genesis, opens that chain's file for writing, or creates it. Without one, only reads."""

    def __init__(self, path: Path, genesis: Genesis | None = None) -> None:
        self.path = path
        self._written_hash = b""
        with self._reporting("open"):
            uri = f"{path.absolute().as_uri()}?mode={'rwc' if genesis else 'ro'}"
            self._db = sqlite3.connect(uri, uri=True, isolation_level=None)
            try:
                self._db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
                if genesis:
                    self._prepare_to_write(genesis)
                self.genesis = self._read_genesis()
                require(not genesis or genesis.data == self.genesis.data, "it holds another chain")
            except BaseException:
                self._db.close()
                raise

    def _prepare_to_write(self, genesis: Genesis) -> None:
        require(genesis.format == FORMAT, f"a chain of format {genesis.format} can be read, but not continued")
        self._db.execute("PRAGMA journal_mode = WAL")
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchall():
            with self._transaction(sync=True):
                for statement in _SCHEMA:
                    self._db.execute(statement)
                self._db.execute("INSERT INTO genesis VALUES (?)", (genesis.data,))
            self._reserve_log()

    def _reserve_log(self) -> None:
        """A sync that grows a file waits for the file system's journal, so the log gets its length in advance.

        SQLite ignores whatever follows the log's last valid frame, and holds no lock on that file.
        """
        # Without room for it, the log grows as it is written.
        with suppress(OSError), Path(f"{self.path}-wal").open("r+b") as log:
            log.write(bytes(max(_LOG_BYTES - log.seek(0, os.SEEK_END), 0)))
            log.flush()
            os.fsync(log.fileno())

    def _read_genesis(self) -> Genesis:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        require(
            version in READABLE_FORMATS, f"it is of format {version}, and this version reads formats up to {FORMAT}"
        )
        rows = self._db.execute("SELECT CAST(genesis AS BLOB) FROM genesis").fetchall()
        require(len(rows) == 1, "it has no genesis")
        genesis = Genesis(rows[0][0])
        require(genesis.format == version, f"it is of format {version}, and its genesis of format {genesis.format}")
        return genesis

    def rows(self, first_height: int = 1) -> Iterator[Row]:
        query = """SELECT height, CAST(IFNULL(block, '') AS BLOB), CAST(certificate AS BLOB)
                   FROM certificates LEFT JOIN blocks USING (height) WHERE height >= ? ORDER BY height"""
        with self._reporting("read"):
            yield from map(Row._make, self._db.execute(query, (first_height,)))

    def height(self) -> int:
        with self._reporting("read"):
            return int(self._db.execute("SELECT IFNULL(MAX(height), 0) FROM certificates").fetchone()[0])

    def promises(self, height: int) -> Promises | None:
        with self._reporting("read"):
            query = "SELECT CAST(height AS INTEGER), CAST(promises AS BLOB) FROM promises"
            saved_height, data = self._db.execute(query).fetchone() or (0, b"")
            if saved_height != height:
                require(saved_height < height, "it has lost blocks that it had voted past")
                return None
            row = self._db.execute("SELECT CAST(block AS BLOB) FROM blocks WHERE height = ?", (height,)).fetchone()
            return Promises(height, data, Block.from_wire(parse(pb.Block, row[0])) if row else None)

    def save(self, final: Sequence[Certified], promises: Promises | None, *, sync: bool = True) -> None:
        with self._reporting("write"), self._transaction(sync=sync):
            for certified in final:
                self._write_block(certified.block)
                height = certified.block.header.height
                self._db.execute("INSERT INTO certificates VALUES (?, ?)", (height, certified.encode_votes()))
            if promises:
                if promises.block:
                    self._write_block(promises.block)
                self._db.execute("REPLACE INTO promises VALUES (1, ?, ?)", (promises.height, promises.data))

    def _write_block(self, block: Block) -> None:
        if block.hash != self._written_hash:
            self._db.execute("REPLACE INTO blocks VALUES (?, ?)", (block.header.height, block.encode()))
            self._written_hash = block.hash

    def snapshot(self) -> bytes | None:
        with self._reporting("read"):
            row = self._db.execute("SELECT CAST(snapshot AS BLOB) FROM snapshot").fetchone()
            return row[0] if row else None

    def save_snapshot(self, snapshot: bytes) -> None:
        with self._reporting("write"), self._transaction(sync=False):
            self._db.execute("REPLACE INTO snapshot VALUES (1, ?)", (snapshot,))

    def close(self) -> None:
        self._db.close()

    @staticmethod
    def copy_of(path: Path) -> mmap:
        """A consistent copy of a file that may be in use, complete without a write-ahead log.

        It is made on disk, because SQLite serializes no more than 2 GiB in memory.
        """
        with closing(SqliteStore(path)) as store, NamedTemporaryFile(dir=path.parent) as copy, store._reporting("copy"):
            store._db.execute("PRAGMA synchronous = OFF")
            store._db.execute("VACUUM INTO ?", (copy.name,))
            return mmap(copy.fileno(), 0, access=ACCESS_READ)

    @contextmanager
    def _transaction(self, *, sync: bool) -> Iterator[None]:
        self._db.execute("PRAGMA synchronous = FULL" if sync else "PRAGMA synchronous = NORMAL")
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, Rejected) as error:
            raise StoreError(f"cannot {verb} the ledger {self.path}: {error}") from error
