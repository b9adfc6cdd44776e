"""The records that change as an episode plays. A field with the name of an observation's field has its meaning too."""

import math
from typing import Any

from edgeledger.model.records import record

Record = Any
NEVER = math.inf
NOBODY = -1
AS_SOURCE = -2
"""In place of a task's own server: it goes where its source's tasks go."""
LATER = 2**31 - 1
"""The slot of a task that is never played."""

# Where a part is. The first seven are the stages that an observation shows.
UNUSED, NEW, UPLOADING, AT_SERVER, EXECUTED, WAITING, FINAL = range(7)
RESENDING = 7  # It waits at its cell to be sent again.
RETURNING = 8  # Its result waits for a paused node.
LOST = 9  # Its order or its result was dropped, and its cell has yet to find that out.
ANSWERED = 10  # An errand's answer is on its way to the cell, or its clock runs.
UNDONE = 11  # An errand's part was refused, or has had all its attempts.
# The stages of a record that carries a message to a step.
CARRYING = 20
DROPPED = 21  # It will not arrive.
MISSED = 22  # The cell knows that, and sends it again as soon as it can.

# The rows of `TwinState.numbers`, each with an entry for every task. Those from `DISPATCH_S` on are results.
CREATED_S, BITS, CYCLES, DEADLINE_S, RESULT_BITS = range(5)
DISPATCH_S, UPLOAD_S, QUEUE_S, EXECUTE_S, FINALITY_S, LATENCY_S, ENERGY_J, PRICE = range(5, 13)
TOKENS, PRIVACY, REWARD = range(13, 16)  # Only paper A's reward has these.
# The rows of `TwinState.indices`. `PLACE` is a task's place in `tasks` plus 1 while it is open, and otherwise 0.
SLOT, SOURCE, CLASS, PLACE = range(4)
SERVER, BLOCK, OUTCOME, PARTS = range(4, 8)  # Results. `PARTS` counts those that the decision made.


TASK_RECORD = record(
    ("created_s", "f8"),
    ("deadline_s", "f8"),  # Counted from its creation.
    ("bits", "f8"),
    ("cycles", "f8"),
    ("result_bits", "f8"),
    ("worth", "f8"),  # The most that it can add to a slot's reward, and what its penalty is a multiple of.
    ("sent_s", "f8"),
    ("arrived_s", "f8"),  # These three are of the part that finished last, or of one that never did.
    ("started_s", "f8"),
    ("finished_s", "f8"),
    ("final_s", "f8"),  # Of the part that was final last.
    ("energy_j", "f8"),
    ("price", "f8"),
    ("tokens", "f8"),
    ("privacy", "f8"),
    ("id", "i4"),  # Its column in `TwinState.numbers`, or NOBODY for one that a rollout took from an observation.
    ("source", "i4"),
    ("cell", "i4"),
    ("task_class", "i4"),
    ("server", "i4"),  # Before it is sent, its own choice or AS_SOURCE. Then where its main part went.
    ("main_part", "i4"),  # Its largest offloaded part, or else its local one.
    ("parts", "i4"),
    ("parts_left", "i4"),
    ("steps", "i4"),  # Those of its graph, or 0.
    ("first_step", "i4"),  # Where they start in `TwinState.steps`, and in the log.
    ("first_logged", "i4"),
    ("carriers", "i4"),  # Messages on their way to its steps.
    ("block", "i4"),
    ("next", "i4"),  # The next new task, or the next unused record.
    ("settled", "?"),  # Whether it has its outcome. Parts that are in the mempool may outlive that.
    ("is_errand", "?"),  # See `errands`.
)
PART_RECORD = record(
    ("due_s", "f8"),  # Orders the queue that it is in: a time, a rank, or the cycles served by its end.
    ("bits", "f8"),
    ("cycles", "f8"),
    ("launched_s", "f8"),  # When its upload starts.
    ("on_air_s", "f8"),  # How long that takes.
    ("download_s", "f8"),  # How long its result will take, while that has yet to reach the cell's channel.
    ("power_w", "f8"),
    ("arrived_s", "f8"),
    ("started_s", "f8"),
    ("carried_bits", "f8"),  # What it takes over a network's links: its payload, its result or a block.
    ("vertex", "i4"),  # Where the channel that it is on ends.
    ("bound_for", "i4"),  # The node at the end of its route, or NOBODY if it has none.
    ("task", "i4"),  # Its task's place, or NOBODY for a block that is under way or is being verified.
    ("stage", "i4"),
    ("server", "i4"),  # Or LOCAL.
    ("queue", "i4"),  # The one that it is in, or NOBODY.
    ("before", "i4"),  # Its neighbours there. `after` also links the unused records.
    ("after", "i4"),
    ("attempt", "i4"),  # For a carrier, the sending of its step that it belongs to.
    ("step", "i4"),  # The record of the step that it is, or that it carries a message to. Otherwise NOBODY.
    ("edge", "i4"),  # The one whose output it carries.
    # The one that a verification is of, or that holds this record. NOBODY for work that a rollout knows only by cycles.
    ("proposal", "i4"),
    ("behind", "i4"),  # The next record in its cell's lane, while a block is filled.
    ("result", "i4"),  # What its server returns, as `trust_records` numbers it.
    ("number", "i2"),  # Its index as a live cell has it: its step, or for a share 1 more than its first server.
    ("purpose", "i2"),
)
STEP_RECORD = record(
    ("planned_s", "f8"),  # When `step_placement` expects it to be done.
    ("terms", "i4"),  # Its row in the table of all graphs' steps.
    ("part", "i4"),  # NOBODY before it is sent, and once it is final or dropped.
    ("server", "i4"),  # Before it is sent, its own choice or AS_SOURCE.
    ("sendings", "i4"),
    ("inputs_left", "i4"),  # Those that its CPU still lacks.
    ("next_free", "i4"),  # Links the unused runs of a class, by their first records.
    ("finished", "?"),  # Whether it has ever been executed.
    ("holds_output", "?"),  # Whether its server still has what it made.
)
LOGGED_STEP_RECORD = record(  # As in `Episode.steps`.
    ("ready_s", "f8"),
    ("started_s", "f8"),
    ("finished_s", "f8"),
    ("final_s", "f8"),
    ("server", "i4"),
    ("block", "i4"),
    ("attempts", "i4"),
)
QUEUE_RECORD = record(("head", "i4"), ("tail", "i4"), ("length", "i4"))
TIMER_RECORD = record(("due_s", "f8"), ("event", "i8"))
CHANNEL_RECORD = record(
    ("free_s", "f8"),  # When the uploads that are booked end.
    ("return_free_s", "f8"),  # The same for results.
)
HOP_RECORD = record(  # One link. The last four are its load so far.
    ("hop_bps", "f8"),
    ("hop_backlog_s", "f8"),
    ("bits", "f8"),
    ("busy_s", "f8"),
    ("waited_s", "f8"),
    ("messages", "i8"),
)
SOURCE_RECORD = record(
    ("new_bits", "f8"),
    ("new_cycles", "f8"),
    ("new_deadline_s", "f8"),
    ("channel_backlog_s", "f8"),
    ("local_backlog_s", "f8"),
    ("new_tasks", "i8"),
    ("choice", "i8"),  # Its server under the latest decision.
    ("earlier_choice", "i8"),  # What holds until that decision reaches its cell.
    ("first_new", "i8"),  # The place of its first new task. The others follow it in the list of new tasks.
)
CELL_RECORD = record(
    ("decided_s", "f8"),  # When this slot's decision reaches it.
    ("dispatch_s", "f8"),  # When it sends this slot's tasks, with that decision or without.
    ("open_created_s", "f8"),  # The sum over its open tasks.
    ("final_per_s", "f8"),  # These four are `model.admission.LOAD`.
    ("shed_s", "f8"),
    ("has_shed", "?"),
    ("started", "?"),
    ("open_tasks", "i8"),
    ("open_limit", "i8"),
    ("final_tasks", "i8"),  # In this slot.
    ("in_line_s", "f8"),  # When its lane of the mempool last went to the back of the line.
    ("turn", "i8"),  # The place of its last record in a block. It orders lanes that went back together.
    ("lane_head", "i4"),  # These two link the lanes while a block is filled.
    ("next_lane", "i4"),
    ("report_due_s", "f8"),  # When its report of evidence reaches the proposer.
    ("next_report_s", "f8"),
    ("tallies", "i4"),  # How many it holds, and how many of them are in that report.
    ("reported", "i4"),
)
NODE_RECORD = record(
    ("paused_until_s", "f8"),
    ("dead", "?"),
    ("silent", "?"),  # Whether the controller missed its last report.
)
CPU_RECORD = record(
    ("speed_hz", "f8"),  # Of each core, now.
    ("job_hz", "f8"),  # What each running job gets.
    ("served", "f8"),  # The cycles that a job would have had by `at_s`, had it run since the CPU was last idle.
    ("at_s", "f8"),
    ("waiting_cycles", "f8"),
    ("busy_s", "f8"),  # In this slot, added up over the cores.
    ("tasks", "i8"),  # Running or waiting.
    ("verifications", "i8"),
)
SERVER_RECORD = record(
    ("speed_hz", "f8"),
    ("queue_cycles", "f8"),
    ("head_cycles", "f8"),
    ("stake", "f8"),
    ("reputation", "f8"),
    ("scratch", "f8"),  # Working memory for one function at a time.
    ("wave_end_s", "f8"),  # These two are the working memory of `step_placement`.
    ("wave_steps", "i8"),
    ("queue_tasks", "i8"),
    ("next_proposal", "i8"),  # The oldest one that it may have yet to receive.
    ("proposals_coming", "i8"),  # Those that a network is bringing to it.
    ("last_led", "i8"),  # The height of its latest block.
    ("misses", "i8"),  # The turns to lead that it has missed since.
    ("absent_until", "i8"),  # Up to this height it leads last.
    ("missed", "?"),  # Whether it has missed its turn at this height.
    ("alive", "?"),
    ("validators", "?"),
    ("next_validators", "?"),
    ("pending_validators", "?"),  # What the rule makes of `asked`.
    ("asked", "?"),  # Whether the controller's latest change names it.
    ("convicted", "?"),
    ("dishonest", "?"),  # Whether it ever cheats, drops, accuses, lies or colludes in this episode.
    ("behaviour", "i1"),  # The kind of its misconduct as a validator now, or 0.
    ("offence", "i1"),
    ("checked", "i8"),
    ("mismatched", "i8"),
    ("unanswered", "i8"),
    ("service_hz", "f8"),
    ("served_cycles", "f8"),  # The two sums behind that.
    ("served_s", "f8"),
    ("audit_share", "f8"),  # The one that cells use, and that of the coming decision.
    ("asked_share", "f8"),
    ("charged_s", "f8"),  # When a charge of cheating reaches the proposer, or NEVER. Then the same for equivocation.
    ("equivocated_s", "f8"),
    ("cheat_convicted_s", "f8"),  # These two are 0 until it is.
    ("equivocation_convicted_s", "f8"),
)
VOTE_RECORD = record(  # One server's part in one proposal. A step that is not known yet is NEVER.
    ("due_s", "f8"),  # When the proposal arrives.
    ("cycles", "f8"),  # For verifying it.
    ("received_s", "f8"),
    ("prepare_s", "f8"),
    ("commit_s", "f8"),
)
PROBE_RECORD = record(  # What one cell knows of one server's silence.
    ("unanswered", "i4"),
    ("redos", "i4"),  # The parts that the cell is having redone there, as last counted.
    ("overdue", "?"),
    ("answered", "?"),
    ("given_up", "?"),
)
CHAIN_RECORD = record(
    ("since_proposal_s", "f8"),
    ("proposed_s", "f8"),
    ("proposed_bits", "f8"),
    ("offloaded_bits", "f8"),  # Those of the proposal's records, where they set its size.
    ("seats_ready_s", "f8"),  # When the proposer has the ready statements of the validators that the rule calls for.
    ("free_s", "f8"),  # The proposer cannot propose before this.
    ("fetched_s", "f8"),  # A validator that still lacks the latest block then has asked a peer, and has it if final.
    ("alarm_s", "f8"),  # When the validators give this view up, or NEVER while its clock does not run.
    ("news_s", "f8"),  # When the first report or charge that is not final reaches the proposer, or NEVER.
    ("height", "i8"),
    ("proposer", "i8"),
    ("view_number", "i8"),
    ("in_flight", "i8"),
    ("mempool", "i8"),
    ("unlisted_records", "i8"),  # Those that a rollout knows only by their number. They are the oldest.
    ("proposal", "i8"),  # The number of the latest.
    ("voters", "i8"),  # How many validators it was put to.
    ("proposed_by", "i8"),  # Who made it. After its commit, `proposer` is the next.
    ("interval", "i8"),
    ("block_size", "i8"),
    ("next_interval", "i8"),
    ("next_block_size", "i8"),
    ("pending_interval", "i8"),
    ("pending_block_size", "i8"),
    ("awaits_block", "?"),  # Whether the proposer may still lack the votes or the proposal of the last block.
    ("stalled", "?"),  # Whether the view has yet to begin, for want of a quorum.
    ("disturbed", "?"),  # Whether a fault has been in force since the latest proposal.
    ("timing_out", "?"),  # Whether the chain's timer stands for the alarm.
)
PROGRESS_RECORD = record(
    ("end_s", "f8"),  # A task that is not final by then has failed.
    ("open_worth", "f8"),  # That of the tasks that are not final.
    ("waited", "f8"),  # The sum of worth times the time when a task was final, less the same for when it was offered.
    ("last_final_s", "f8"),
    ("slot", "i8"),
    ("salt", "i8"),  # Makes the draws of one seed differ from another's.
    ("draws", "i8"),  # Of message losses, so far.
    ("next_task", "i8"),  # The first that has yet to arise.
    ("oldest_task", "i8"),  # No earlier one can be in the task table.
    ("listed_tasks", "i8"),
    ("first_new", "i8"),  # The list of tasks that wait to be sent.
    ("last_new", "i8"),
    ("tasks_used", "i8"),  # How many records have ever been in use, and the first of those that is free again.
    ("free_task", "i8"),
    ("parts_used", "i8"),
    ("free_part", "i8"),
    ("steps_used", "i8"),
    ("steps_offered", "i8"),
    ("first_carrier", "i8"),  # The root of their heap.
    ("next_fault", "i8"),
    ("faults_in_force", "i8"),
    ("routes", "i8"),  # The table of routes that is in force.
    ("working_cycles", "f8"),  # Those of all finished parts but checks.
    ("checking_cycles", "f8"),
    ("checks", "i8"),
    ("disputed", "i8"),
    ("errands", "i8"),  # How many are open, and how many there is room for.
    ("most_errands", "i8"),
    ("history_used", "i8"),
    ("reports_evidence", "?"),  # Whether cells put their tallies on the chain.
    ("redo_pending", "?"),
    ("draining", "?"),
)
BLOCK_RECORD = record(
    ("proposed_s", "f8"),
    ("committed_s", "f8"),
    ("bits", "f8"),
    ("voters", "i8"),  # The validators that were running.
    ("proposer", "i8"),
    ("view_number", "i8"),
    ("records", "i8"),
    ("interval", "i8"),
    ("block_size", "i8"),
)
LISTED_RECORD = record(  # A row of the task table.
    ("task_bits", "f8"),
    ("task_cycles", "f8"),
    ("task_age_s", "f8"),
    ("task_deadline_s", "f8"),
    ("task_stage", "i8"),
    ("task_id", "i8"),
    ("task_cell", "i8"),
    ("task_class", "i8"),
    ("task_step", "i8"),
    ("task_server", "i8"),
)
