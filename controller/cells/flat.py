"""Observations and decisions as flat vectors, for learners. B stands for the episodes of a batch, and S for servers."""

from functools import cache
from itertools import combinations
from math import comb

import numpy as np
from array_api_compat import device
from numpy.typing import NDArray

from edgeledger.controller.arrays import array_namespace
from edgeledger.controller.cells.batch import Array, like
from edgeledger.controller.cells.decision import Decision
from edgeledger.controller.cells.observation import Observation
from edgeledger.model.network import has_links
from edgeledger.model.reward import task_life_intervals
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

MAX_VALIDATOR_SETS = 200_000
FLAT_LIMIT = 20.0
"""Every entry of a flat observation lies between 0 and this."""


def validator_sets(scenario: Scenario) -> NDArray[np.bool_]:
    """[sets,S]: every choice of validators. The first is the genesis."""
    sets = comb(len(scenario.edges), scenario.seats)
    if sets > MAX_VALIDATOR_SETS:
        raise BadInput(
            f"{scenario.name}: ledger.validators: a flat action has room for {MAX_VALIDATOR_SETS:,} validator sets, "
            f"not {sets:,}. Seat fewer validators, or use a policy that returns a Decision."
        )
    return _subsets(tuple(scenario.edges), scenario.seats, len(scenario.servers))


@cache
def _subsets(edges: tuple[int, ...], seats: int, servers: int) -> NDArray[np.bool_]:
    members = np.array(list(combinations(edges, seats)))
    masks = np.zeros((len(members), servers), bool)
    np.put_along_axis(masks, members, True, axis=1)
    return masks


def choosers(scenario: Scenario) -> int:
    """How many servers a decision chooses: one for each cell, or one for the batch."""
    return 1 if scenario.cells.server_choice == "batch" else scenario.cells.count


def server_options(scenario: Scenario) -> int:
    """In a flat action: the servers, and after them the cell's own CPU if it has one."""
    return len(scenario.servers) + bool(scenario.cells.speed)


def action_sizes(scenario: Scenario) -> list[int]:
    """The choices in each entry of a flat action: the server (one, or one per cell), validator set, interval, size."""
    ledger = [len(validator_sets(scenario)), len(scenario.ledger.intervals), len(scenario.ledger.block_sizes)]
    return [server_options(scenario)] * choosers(scenario) + ledger


def unflatten_action(actions: Array, scenario: Scenario) -> Decision:
    """Decisions from integers whose last axis follows `action_sizes`."""
    xp = array_namespace(actions)
    sets = like(validator_sets(scenario), actions)
    server = (actions[..., :-3] + 1) % (len(scenario.servers) + 1) - 1
    server = xp.broadcast_to(server, (*actions.shape[:-1], scenario.cells.count))
    return Decision(server, sets[actions[..., -3]], actions[..., -2], actions[..., -1])


def flatten_action(decision: Decision, scenario: Scenario) -> NDArray[np.int64]:
    """The inverse of `unflatten_action`, for a batch."""
    chosen_set = (decision.validators[:, None] == validator_sets(scenario)).all(axis=2).argmax(axis=1)
    return np.column_stack(
        [
            decision.server[:, : choosers(scenario)] % server_options(scenario),
            chosen_set,
            decision.interval,
            decision.block_size,
        ]
    )


def flatten_observation(observation: Observation, scenario: Scenario) -> Array:
    """[B,F] float32: everything but the task table, scaled to about 1. Unbounded quantities are on a log scale."""
    seen, ledger, xp = observation, scenario.ledger, array_namespace(observation.speed_hz)
    servers, where = len(scenario.servers), device(seen.speed_hz)
    fastest_hz = max(server.speed for server in scenario.servers)
    slot_cycles = fastest_hz * scenario.slot
    largest_block = ledger.capacity(max(ledger.block_sizes))

    def links(values: Array) -> Array:
        """Without the diagonal, which falls into one column when the matrix is refolded one wider."""
        return values.reshape(len(values), -1)[:, 1:].reshape(len(values), servers - 1, servers + 1)[..., :-1]

    def one_hot(index: Array, choices: int) -> Array:
        return index[:, None] == xp.arange(choices, device=where)

    def joined(*parts: Array) -> Array:
        return xp.astype(xp.concat([part.reshape(len(part), -1) for part in parts], axis=1), xp.float32)

    unbounded = joined(
        seen.new_tasks * (scenario.cells.count / largest_block),
        seen.new_bits / (scenario.radio.bandwidth * scenario.slot),
        seen.new_cycles / slot_cycles,
        seen.new_deadline_s / (task_life_intervals(scenario) * max(*ledger.intervals, scenario.slot)),
        seen.channel_backlog_s / scenario.slot,
        seen.queue_tasks / largest_block,
        seen.queue_cycles / slot_cycles,
        seen.head_cycles / slot_cycles,
        links(seen.link_backlog_s) / scenario.slot,
        seen.since_proposal_s / scenario.slot,
        (seen.in_flight + 1) / largest_block,
        seen.mempool / largest_block,
        *([seen.local_backlog_s / scenario.slot] if scenario.cells.speed else []),
        *([seen.route_backlog_s / scenario.slot, seen.route_bps / seen.uplink_bps] if has_links(scenario) else []),
    )
    bounded = joined(
        seen.alive,
        seen.speed_hz / fastest_hz,
        links(seen.link_bps) / max(scenario.links.rates),
        one_hot(seen.proposer, servers),
        seen.validators,
        one_hot(seen.interval, len(ledger.intervals)),
        one_hot(seen.block_size, len(ledger.block_sizes)),
        seen.pending_validators,
        one_hot(seen.pending_interval, len(ledger.intervals)),
        one_hot(seen.pending_block_size, len(ledger.block_sizes)),
    )
    return xp.concat([xp.log1p(unbounded), bounded], axis=1).clip(0.0, FLAT_LIMIT)
