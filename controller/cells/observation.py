"""What a `cells` policy sees.

Shapes use B for the episodes of a batch, C for cells, S for servers and N for rows of the task table.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeledger.controller.arrays import array_namespace
from edgeledger.controller.cells.batch import Array, Batch, like
from edgeledger.controller.trust import fill_in_evidence
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import delays_s, uplink_bps


class Stage(IntEnum):
    """Where an open task, or a step of one, is."""

    NONE = 0
    """The row is padding."""
    NEW = 1
    """It waits for this slot's decision."""
    UPLOADING = 2
    AT_SERVER = 3
    EXECUTED = 4
    """It waits for its block."""
    WAITING = 5
    """A step that has its server, and waits for its parents' outputs."""
    FINAL = 6
    """A step whose record is final, of a task that is still open."""


def count_unexecuted(stage: Array) -> Array:
    """[B]: the open tasks and steps whose records are yet to come, given their stages [B,T]."""
    return ((stage != Stage.NONE) & (stage != Stage.EXECUTED) & (stage != Stage.FINAL)).sum(1)


@dataclass(frozen=True)
class Observation(Batch):
    """What the controller knows at the start of a slot."""

    slot: Array
    """[B] int."""

    task_stage: Array
    """[B,N] `Stage`. The table lists open tasks, oldest first. It may leave out those past `reward.horizon_s`."""
    task_id: Array
    """[B,N] int: as in `tasks.csv`."""
    task_cell: Array
    task_class: Array
    """[B,N] int: an index into `workload.classes`, or 0 without them."""
    task_step: Array
    """[B,N] int: an index into the class's graph, or 0 without one. A task has a row for each step, in their order."""
    task_server: Array
    """[B,N] int: -1 for a new task, and for one on its cell's own CPU."""
    task_bits: Array
    """[B,N]: what the cell uploads, which is nothing for a step with parents."""
    task_cycles: Array
    task_age_s: Array
    task_deadline_s: Array
    """[B,N]: counted from the task's creation, like its age."""

    new_tasks: Array
    """[B,C] int: how many rows, of tasks or of steps, each cell has to place now."""
    new_bits: Array
    new_cycles: Array
    new_deadline_s: Array
    """[B,C]: the tightest among them, or 0 with none."""
    channel_backlog_s: Array
    """[B,C]: how long the cell's radio is still busy with earlier tasks."""

    local_backlog_s: Array
    """[B,C]: the same for its own CPU."""
    uplink_bps: Array
    """[B,C,S]: from each cell to each server, at mean rates and when no fault slows the way."""
    route_bps: Array
    """[B,C,S]: the same as it is now, in a network or for a radio whose rate varies. It is never below 1.

    A task sent now is there within `channel_backlog_s + route_backlog_s + bits / route_bps + route_delay_s`.
    """
    route_delay_s: Array
    route_backlog_s: Array
    """[B,C,S]: how long the route's links beyond the radio would keep a task waiting. It is 0 without a network."""

    alive: Array
    """[B,S] bool."""
    speed_hz: Array
    """[B,S]: of each core."""
    cores: Array
    queue_tasks: Array
    """[B,S] int: the running task included."""
    queue_cycles: Array
    """[B,S]: what is left to do, of the running task too."""
    head_cycles: Array
    """[B,S]: what is left of the task that has run longest."""
    link_bps: Array
    """[B,S,S]: from, to. The diagonal is unused. In a network these three are of the whole route."""
    link_delay_s: Array
    link_backlog_s: Array
    """[B,S,S]: how long the link is still busy with proposals, or in a network with anything."""
    hop_bps: Array
    """[B,L]: of each link of `model.network.network_of`. With no network and no rate from a file, L is 0."""
    hop_backlog_s: Array

    height: Array
    """[B] int: blocks committed."""
    proposer: Array
    """[B] int: the server that proposes, or has proposed, block `height + 1`."""
    since_proposal_s: Array
    """[B]: since the latest proposal, or since the start of the run."""
    in_flight: Array
    """[B] int: records in the block that is proposed but not committed, or -1 with no such block."""
    mempool: Array
    """[B] int: records in no block yet."""

    validators: Array
    """[B,S] bool. These three are in force for block `height + 1`, in the form of a `Decision`."""
    interval: Array
    block_size: Array
    next_validators: Array
    """These three are in force once the block in flight commits. They differ only if it carries a change."""
    next_interval: Array
    next_block_size: Array
    pending_validators: Array
    """These three were asked for last."""
    pending_interval: Array
    pending_block_size: Array

    checked: Array = None
    """[B,S] int: the server's results that cells have had checked so far, with a clear answer."""
    mismatched: Array = None
    """[B,S] int: those of them that were found false."""
    unanswered: Array = None
    """[B,S] int: the orders that cells stopped waiting for."""
    reputation: Array = None
    """[B,S]: from 0 to 1, as the chain holds it."""
    convicted: Array = None
    """[B,S] bool: on the chain, of any offence."""
    service_hz: Array = None
    """[B,S]: the cycles of its recent results over the time that they spent there, as cells measured it."""

    def __post_init__(self) -> None:
        fill_in_evidence(self, self.speed_hz)

    @classmethod
    def from_facts(cls, **facts: ArrayLike) -> Self:
        """A batch of one, from every field but the four `new_` ones, each without its batch axis."""
        known = {name: np.asarray(value)[None] for name, value in facts.items()}
        known.setdefault("task_step", np.zeros_like(known["task_stage"]))
        for name in ("task_stage", "task_id", "task_cell", "task_class", "task_step", "task_server"):
            known[name] = known[name].astype(np.int64)
        return cls(**known, **summarize_new_tasks(known, known["channel_backlog_s"].shape[1]))


def fixed_facts(scenario: Scenario, slot: Array) -> dict[str, Array]:
    """The fields of an observation that never change, as read-only views for the batch that `slot` belongs to."""
    facts = {"uplink_bps": uplink_bps(scenario), "cores": np.array([server.cores for server in scenario.servers])}
    servers, delays = len(scenario.servers), delays_s(scenario)
    facts |= {  # Where the scenario `has_links`, an engine replaces those of these that change.
        "route_bps": facts["uplink_bps"],
        "route_delay_s": delays[servers:-1, :servers],
        "route_backlog_s": np.zeros_like(facts["uplink_bps"]),
        "link_delay_s": delays[:servers, :servers],
        "hop_bps": np.zeros(0),
        "hop_backlog_s": np.zeros(0),
    }
    xp = array_namespace(slot)
    return {name: xp.broadcast_to(like(value, slot), (len(slot), *value.shape)) for name, value in facts.items()}


def summarize_new_tasks(table: Mapping[str, NDArray[Any]], cells: int) -> dict[str, NDArray[Any]]:
    """An observation's `new_` fields, from its `task_` fields."""
    new = table["task_stage"] == Stage.NEW
    shape = (len(new), cells)
    bins = np.nonzero(new)[0] * cells + table["task_cell"][new]
    tightest_s = np.full(shape[0] * cells, np.inf)
    np.minimum.at(tightest_s, bins, table["task_deadline_s"][new])
    columns = {
        "new_tasks": np.bincount(bins, minlength=tightest_s.size),
        "new_bits": np.bincount(bins, table["task_bits"][new], tightest_s.size).astype(float),
        "new_cycles": np.bincount(bins, table["task_cycles"][new], tightest_s.size).astype(float),
        "new_deadline_s": np.nan_to_num(tightest_s, posinf=0.0),
    }
    return {name: column.reshape(shape) for name, column in columns.items()}


def new_rows(seen: Observation, width: int) -> Array:
    """[B,width]: the row of the task table that each entry of a `task_server` is for."""
    return array_namespace(seen.slot).argsort(1 * (seen.task_stage != Stage.NEW), axis=1, stable=True)[:, :width]
