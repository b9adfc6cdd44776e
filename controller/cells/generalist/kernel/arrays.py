"""What the kernel reads and writes. A CPU's number is its server's, or `servers + cell` for a cell's own."""

from typing import Any, NamedTuple

from edgeledger.model.graphs import GraphTables
from edgeledger.model.records import record
from edgeledger.model.system import ChainTerms

BINS, BINS_A_PACE = 32, 4
"""Records are counted by when they will be ready for a block, in this many steps of time."""
TURNS = 4
"""A choice of the ledger's settings is followed for this many blocks."""

CPU_FACTS = record(
    ("rated_hz", "f8"),
    ("cores", "f8"),
    ("buffer", "f8"),
    ("home_load", "f8"),  # The share of its cycles that the cells which reach it best would take.
    ("output_bit_s", "f8"),  # The mean time of a bit from here to a server.
    ("stake", "f8"),
    ("is_edge", "?"),
    ("reorders", "?"),  # Whether its queue goes by deadline or priority.
    ("is_shared", "?"),  # Whether all its tasks run at once.
)
CELL_FACTS = record(
    ("usual_tasks", "f8"),  # In a slot.
    ("radio_load", "f8"),  # The share of the time that its radio needs for them at its best rate.
    ("best_bps", "f8"),
    ("home", "i8"),  # The server that it reaches best.
)
CLASS_FACTS = record(
    ("result_bits", "f8"),
    ("importance", "f8"),  # What missing its deadline costs, over the mean of all tasks.
)
STEP_FACTS = record(
    ("ahead_s", "f8"),  # The work on the longest path after it, at the mean speed.
    ("urgency", "f8"),  # The longest path through it, over the graph's longest.
    ("output_bits", "f8"),
)
PRICE = record(("each_s", "f8"), ("cycle_s", "f8"))  # What the objective charges for a place, in seconds of latency.

MEMORY = record(  # Of a server. Counts fade with time.
    ("orders", "f8"),
    ("given_cycles", "f8"),  # A mean for a slot.
    ("silences", "f8"),
    ("missing", "f8"),  # Tasks that cells wait for and that its reports leave out.
    ("outages", "f8"),
    ("unanswered", "i8"),  # As last observed, like `alive`.
    ("alive", "?"),
    ("has_lied", "?"),
)
CPU_PLAN = record(
    ("speed_hz", "f8"),
    ("free_s", "f8"),  # When all its booked work is done, if spread over its cores.
    ("gap_start_s", "f8"),  # An idle time before that.
    ("gap_end_s", "f8"),
    ("listed_tasks", "f8"),  # What the task table has there, like `listed_cycles`.
    ("listed_cycles", "f8"),
    ("counted_cycles", "f8"),
    ("home_cycles", "f8"),  # Of the new tasks at the cells that reach it best, while they are not placed.
    ("surcharge_s", "f8"),
    ("work_weight", "f8"),
    ("seat_cost_s", "f8"),
    ("verifying_s", "f8"),  # Its time to check a block, waiting included.
    ("caught_up_s", "f8"),  # When it has all blocks up to the next.
    ("cost_s", "f8"),  # Of the task that is being placed.
    ("usable", "?"),
    ("validates", "?"),
    ("kept_seat", "?"),  # In the best set so far.
)
CELL_PLAN = record(
    ("radio_s", "f8"),  # When its radio is through with what has been booked.
    ("waiting_tasks", "f8"),  # Those of its new tasks that have no server yet, like `waiting_bits`.
    ("waiting_bits", "f8"),
    ("first_row", "i8"),  # The rows that wait for its radio, as a linked list.
    ("last_row", "i8"),
    ("heap", "i8"),  # The cell at this place of a heap that is ordered by `radio_s`.
)
ROW_PLAN = record(("done_s", "f8"), ("cpu", "i8"), ("next_row", "i8"), ("rank", "i8"))
JOB = record(  # What is being placed: a task, a step, or all of a cell's tasks.
    ("tasks", "f8"),
    ("bits", "f8"),
    ("fetched_bits", "f8"),  # A step's inputs that lie on its cell's own CPU.
    ("cycles", "f8"),
    ("cpu_cycles", "f8"),  # All that would go to the CPU with it.
    ("age_s", "f8"),
    ("deadline_s", "f8"),
    ("result_bits", "f8"),
    ("importance", "f8"),
    ("ahead_s", "f8"),
    ("urgency", "f8"),
    ("output_bits", "f8"),
    ("cell", "i8"),
    ("task_class", "i8"),
    ("row", "i8"),  # -1 for all of a cell's tasks.
)
LINK = record(("bit_s", "f8"), ("lag_s", "f8"), ("free_s", "f8"))  # For a block. Its lag includes the votes.
ARRIVAL = record(("at_s", "f8"), ("server", "i8"))
OUTLOOK = record(  # Under one choice of the ledger's settings. The first four are of the first block that has them.
    ("begins_s", "f8"),
    ("crossing_s", "f8"),
    ("pace_s", "f8"),
    ("fullness", "f8"),  # The records that wait for it, over its capacity.
    ("load", "f8"),
    ("latency_s", "f8"),  # Of a task.
)
TOTALS = record(
    ("load", "f8"),  # The mean demand for cycles over what the usable servers have.
    ("wait_s", "f8"),  # For a CPU, as a mean over them.
    ("validators_idle", "f8"),  # The share of their time, lately.
    ("carrier_s", "f8"),  # When the next block is proposed. It carries the changes that are decided now.
    ("committed_s", "f8"),  # When that block is committed.
    ("carrier", "i8"),  # Its likely proposer.
    ("carried", "f8"),  # Its records.
    ("near", "f8"),  # Those and the records that are ready for the next block or two.
    ("far", "f8"),  # The same three blocks later, which is at `far_s`.
    ("far_s", "f8"),
    ("pace_s", "f8"),  # Between blocks under the settings in force.
    ("finality_s", "f8"),  # From a result to its block.
    ("backlog_s", "f8"),  # The part of that which full blocks add.
    ("records_per_s", "f8"),  # Expected of later slots.
    ("open_records", "f8"),  # Those that are not ready yet. The next two are sums over them.
    ("open_latency_s", "f8"),
    ("tight_records", "f8"),
)


class Network(NamedTuple):
    """The weights of each part, as `generalist.network` lays them out, with a leading axis of one or of episodes."""

    trust: Any
    load: Any
    task: Any
    ledger: Any
    block: Any


class Facts(NamedTuple):
    """What a scenario fixes."""

    cpus: Any
    cells: Any
    classes: Any
    steps: Any
    prices: Any
    """[classes + 1, servers + 1]: the last row is a mean task's, and the last column a cell's own CPU."""
    sharing: Any
    """[servers, servers]: how many times longer a proposal takes than a lone message."""
    links: Any
    next_links: Any
    """As in `model.routes.Network`, with every link up."""
    intervals_s: Any
    block_bits: Any
    capacities: Any
    graphs: GraphTables
    chain: ChainTerms
    servers: int
    quorum: int
    server_choice: int
    has_local: bool
    routed: bool
    leaves_at_once: bool
    slot_s: float
    tightest_s: float
    """The shortest of the classes' mean deadlines."""
    deadline_s: float
    """This and the next four are means."""
    task_bits: float
    task_cycles: float
    result_bits: float
    speed_hz: float
    work_s: float
    """Of a mean task or step at the mean speed."""
    service_s: float
    """The same with its upload."""
    demand_hz: float
    records_per_s: float
    usual_pace_s: float
    """The time between blocks that the mean load calls for."""
    usual_crossing_s: float
    best_records_per_s: float
    link_keep: float
    omega: float
    """Paper B's, or 0 under another objective."""
    audit_share: float
    memory_kept: float
    """The share of a count in `MEMORY` that is left after a slot."""
    load_kept: float
    """The same for its `given_cycles`."""


class Seen(NamedTuple):
    """Fields of `spaces.Observation`."""

    task_stage: Any
    task_cell: Any
    task_class: Any
    task_step: Any
    task_server: Any
    task_bits: Any
    task_cycles: Any
    task_age_s: Any
    task_deadline_s: Any
    new_tasks: Any
    new_bits: Any
    new_cycles: Any
    new_deadline_s: Any
    channel_backlog_s: Any
    local_backlog_s: Any
    route_bps: Any
    route_delay_s: Any
    route_backlog_s: Any
    hop_bps: Any
    hop_backlog_s: Any
    alive: Any
    speed_hz: Any
    queue_tasks: Any
    queue_cycles: Any
    link_bps: Any
    link_delay_s: Any
    link_backlog_s: Any
    height: Any
    proposer: Any
    since_proposal_s: Any
    in_flight: Any
    mempool: Any
    validators: Any
    next_validators: Any
    next_interval: Any
    next_block_size: Any
    pending_validators: Any
    pending_interval: Any
    pending_block_size: Any
    checked: Any
    mismatched: Any
    unanswered: Any
    reputation: Any
    convicted: Any
    service_hz: Any


class Plan(NamedTuple):
    """The kernel's working memory, and its answer. Only `memory` lasts from slot to slot."""

    memory: Any
    cpus: Any
    cells: Any
    rows: Any
    job: Any
    totals: Any
    units: Any
    """The values in a part of the network: its hidden units, and then its outputs."""
    ready: Any
    """[BINS + 1]: the records that will be ready by each step of time."""
    booked_s: Any
    """The time that this decision has taken of each of a network's links."""
    links: Any
    """[servers, servers] of `LINK`."""
    turns: Any
    """[TURNS, 3] of `LINK`: from each proposer to a quorum, to the next proposer and to the one after."""
    members: Any
    arrivals: Any
    outlook: Any
    server: Any
    task_server: Any
    validators: Any
    blocks: Any
    """The interval and the block size."""
    audit: Any
