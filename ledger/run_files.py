"""What a run folder says about its own ledgers and tasks, which an audit holds it to."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

TASKS_FILE = "tasks.csv"
STEPS_FILE = "steps.csv"
SUMMARY_FILE = "summary.json"
UNFINISHED_FILE = "unfinished.txt"
"""It is there from a run's start until its tables and summary are whole."""
OUTCOMES = ("on_time", "late", "rejected", "failed")


@dataclass(frozen=True)
class Summary:
    """The defaults are for a place without a summary."""

    outcomes: Mapping[str, int] | None = None
    """How many of the tasks after the warm-up had each."""
    has_warmup: bool = False
    interrupted: bool = False
    missing: Mapping[str, str] = field(default_factory=dict)
    """Why a node's replica is not in the folder."""
    left_in: str | None = None
    seed: int | None = None


def read_summary(folder: Path) -> Summary:
    """Raises `ValueError` for a file that is not a run's summary."""
    if not (folder / SUMMARY_FILE).is_file():
        return Summary()
    try:
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
        ledger = summary["ledger"]
        return Summary(
            outcomes={outcome: int(summary["tasks"][outcome]) for outcome in OUTCOMES},
            has_warmup=bool(summary["warmup_s"]),
            interrupted=bool(summary["interrupted"]),
            # Format 1 has neither of these.
            missing={node: str(reason) for node, reason in ledger.get("missing", {}).items() if reason},
            left_in=ledger.get("left_in"),
            seed=int(summary["seed"]) if "seed" in summary else None,
        )
    except (KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(repr(error)) from None


def why_no_ledger(folder: Path) -> str:
    """Where the run left its ledgers, if it says so."""
    try:
        if left_in := read_summary(folder).left_in:
            return f"the run left them in {left_in}"
    except ValueError as error:
        return f"its {SUMMARY_FILE} is unreadable ({error})"
    if (folder / UNFINISHED_FILE).is_file():
        return " ".join((folder / UNFINISHED_FILE).read_text("utf-8", "replace").split())
    return "give the folder of a live run whose ledger was on"
