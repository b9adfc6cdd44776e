"""Writes a run's folder while the run goes on, so that it holds the slots played however the run ends."""

import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from edgeledger.experiment.results.folder import FORMAT, naming, replacing, write_json
from edgeledger.experiment.results.links import link_table
from edgeledger.experiment.results.reputation import reputation_table
from edgeledger.experiment.results.tables import TABLES, table_names, table_parts, write_csv
from edgeledger.ledger.run_files import SUMMARY_FILE, UNFINISHED_FILE
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario

_RESERVE_FILE, _RESERVE_BYTES = ".room-for-summary", 128 << 10

Summarize = Callable[[Episode, dict[str, Any]], dict[str, Any]]
"""Makes the summary of an episode, given the entries that only its engine knows."""


class RunWriter:
    def __init__(self, folder: Path, scenario: Scenario, summarize: Summarize, saves: bool = True) -> None:
        self.folder, self.scenario, self._summarize = folder, scenario, summarize
        self.saves = saves
        """Otherwise it only makes the summary."""
        self.stop = threading.Event()
        """Set to end the run early."""
        self.is_playing = False
        self.summary: dict[str, Any] = {}
        """What `write` last wrote."""
        self._ledgers_in: str | None = None

    def begin(self, ledgers_in: str | None = None) -> None:
        """Call it just before the first slot, with the place where the nodes store the run's ledgers."""
        self._reserve_space()
        text = "This run has not finished. Its tables hold the rows that were known when they were last written.\n"
        with naming(self.folder / UNFINISHED_FILE) as file:
            file.write_text(text + (f"Its ledgers are in {ledgers_in}.\n" if ledgers_in else ""), "utf-8")
        self._ledgers_in, self.is_playing = ledgers_in, True

    def append(self, rows: Episode) -> None:
        """Add rows to the tables. A write that fails leaves no half row."""
        for name in table_names(rows) if self.saves else ():
            with naming(self.folder / f"{name}.csv") as file:
                size, content = file.stat().st_size if file.exists() else 0, io.BytesIO()
                write_csv(TABLES[name](rows, self.scenario), content, header=not size)
                try:
                    with file.open("ab") as stream:
                        stream.write(content.getvalue())
                except OSError:
                    os.truncate(file, size)
                    raise

    def replace_tables(self, episode: Episode) -> None:
        if self.saves:
            write_tables(episode, self.scenario, self.folder)

    def write(self, episode: Episode, conditions: dict[str, Any]) -> None:
        """Write the whole tables, and then the summary. If the tables find no room, the summary says so."""
        summary = {"format": FORMAT, **self._summarize(episode, conditions)}
        self._ledgers_in = summary["ledger"]["left_in"]
        try:
            self.replace_tables(episode)
        except OSError as error:
            self._write_summary(summary | {"error": summary["error"] or str(error)})
            raise
        self._write_summary(summary)
        (self.folder / UNFINISHED_FILE).unlink(missing_ok=True)
        self.summary = summary

    @contextmanager
    def noting_kept_results(self) -> Iterator[None]:
        """Whatever ends the run gets notes that say where its results are."""
        try:
            yield
        except BaseException as error:
            if self.saves and ((self.folder / "tasks.csv").exists() or (self.folder / SUMMARY_FILE).exists()):
                error.add_note(f"What was played is in {self.folder}")
            if self._ledgers_in:
                error.add_note(f"Ledgers that were not fetched are in {self._ledgers_in}")
            raise
        finally:
            (self.folder / _RESERVE_FILE).unlink(missing_ok=True)

    def _reserve_space(self) -> None:
        """A file whose space the summary takes over, should the disk fill. Random bytes cannot be compressed."""
        with naming(self.folder / _RESERVE_FILE) as file:
            file.write_bytes(os.urandom(_RESERVE_BYTES))

    def _write_summary(self, summary: dict[str, Any]) -> None:
        (self.folder / _RESERVE_FILE).unlink(missing_ok=True)
        write_json(summary, self.folder / SUMMARY_FILE)
        with suppress(OSError):  # As much as still fits, since a live run writes its summary twice.
            self._reserve_space()


def write_tables(episode: Episode, scenario: Scenario, folder: Path) -> None:
    for name in table_names(episode):
        with replacing(folder / f"{name}.csv") as partial, partial.open("wb") as stream:
            for place, part in enumerate(table_parts(name, episode, scenario)):
                write_csv(part, stream, header=not place)
    if (reputation := reputation_table(episode, scenario)) is not None:
        with replacing(folder / "reputation.csv") as partial:
            write_csv(reputation, partial)
    if episode.links:
        with replacing(folder / "links.csv") as partial:
            write_csv(link_table(episode, scenario), partial)
