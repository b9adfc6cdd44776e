"""The records with which the twin plays adversaries, checks and evidence.

A result is a small number. `TRUE_RESULT` is the right one, server s makes up s + 1, and a lone accuser claims -s - 1.
"""

from edgeledger.model.records import record

TRUE_RESULT = 0

# What a part is for. All but the first belong to errands: tasks of a cell's own, which earn nothing and have no row.
ORDER, CLOCK, CHECK, TRIAL, REDO = range(5)
# What a case waits for.
ITS_BLOCK, A_VERDICT, A_CHECKER, A_TRIAL = range(4)
# What a server is convicted of. The second outweighs the first.
NO_OFFENCE, EQUIVOCATION, CHEATING = range(3)
OFFENCES = {EQUIVOCATION: "equivocation", CHEATING: "cheating"}

CASE_RECORD = record(  # What an errand is about. It has the same place as its task.
    ("uploaded_s", "f8"),  # When the latest check left the cell.
    ("task_id", "i4"),
    ("entry", "i4"),  # Its record's place in the history, or NOBODY where none is kept.
    ("producer", "i4"),
    ("claimed", "i4"),  # The result that the producer gave.
    ("awaited", "i4"),  # The part whose answer is due, or NOBODY.
    ("waits_for", "i4"),
    ("asks", "i4"),
    ("silences", "i4"),
    ("trials", "i4"),
)
VERDICT_RECORD = record(  # One server's part in one case.
    ("checked_as", "i4"),  # What it said that it computed, if it has answered.
    ("tried_as", "i4"),  # What its trial gave, if it has returned one.
    ("asked", "?"),
    ("answered", "?"),
    ("tried", "?"),
)
HISTORY_RECORD = record(  # A final record of a server's work. The record that replaces it takes its place.
    ("bits", "f8"),
    ("cycles", "f8"),
    ("task_id", "i4"),
    ("number", "i4"),
    ("server", "i4"),
    ("result", "i4"),
    ("redo", "i4"),  # The place of the errand that was last sent to redo it, or NOBODY.
    ("earlier", "i4"),  # Its task's entry before this one, or NOBODY.
    ("logged", "i4"),  # A step's row of the log, or NOBODY.
    ("is_stale", "?"),  # Whether it is a step whose input has changed.
    ("is_replacement", "?"),
    ("given_up", "?"),
)
TRUTH_RECORD = record(  # Of one task. Only results and rewards read it.
    ("paid", "f8"),  # What its outcome has added to the rewards.
    ("first_latency_s", "f8"),  # When it was first final, as its cell saw it.
    ("forged_parts", "i4"),
    ("last_entry", "i4"),  # The place of its latest entry in the history, plus 1.
    ("was_final", "?"),
    ("superseded", "?"),
    ("forgery_discarded", "?"),
)
TALLY_RECORD = record(("server", "i4"), ("checker", "i4"), ("kind", "i4"), ("times", "i4"))
