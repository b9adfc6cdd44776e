"""The choice of validators, interval and block size."""

from typing import Any

from edgeledger.controller.cells.generalist.kernel.arrays import BINS, Facts, Network, Plan, Seen
from edgeledger.controller.cells.generalist.kernel.blocks import follow_blocks, ready_by
from edgeledger.controller.cells.generalist.kernel.layers import evaluate, output, saturated, squashed, weighed, within
from edgeledger.controller.cells.generalist.kernel.turns import (
    block_bits,
    crossed_s,
    first_changed_height,
    lay_out_turns,
    list_members,
)
from edgeledger.twin.compiling import compiled

MOST_TRIES = 96
"""Exchanges of one validator that a decision tries."""
MOST_GROWN = 24
"""Sets that a decision grows, each from another server."""
_SEAT_TERMS = 4
"""The first outputs of the part `ledger` weigh the set of validators, and the rest the terms of `follow_blocks`."""
_BARRED_S = 1e6
"""What a seat for a dead or convicted server costs."""


@compiled
def choose_ledger(network: Network, facts: Facts, seen: Seen, plan: Plan) -> None:
    _seat_the_living(facts, seen, plan)
    if not facts.chain.has_ledger:
        return
    totals, unit_s = plan.totals[0], facts.usual_pace_s
    _count_records(facts, seen, plan)
    usual_records = max(facts.records_per_s * unit_s, 1e-3)
    situation = (
        1.0,
        squashed((totals.near - totals.carried) / (1.5 * usual_records)),
        squashed(totals.records_per_s * unit_s / usual_records),
        squashed(2 * facts.records_per_s / facts.best_records_per_s),
        within(2 * totals.carrier_s / facts.slot_s - 1, -1.0, 1.0),
        squashed(facts.slot_s / unit_s),
        squashed(2 * (totals.committed_s - totals.carrier_s) / unit_s),
        squashed(5 * unit_s / facts.deadline_s),
        2 * totals.tight_records / max(totals.open_records, 1.0) - 0.5,
        3 * (1 - facts.link_keep),
        1.0 * facts.chain.proposer_by_stake,
        1.0 * (not facts.chain.padding),
        1.0 * facts.routed,
    )
    evaluate(network.ledger, situation, plan.units)
    _try_grown_sets(facts, seen, plan)
    _exchange_validators(facts, seen, plan)

    seats, best_s, own_units = _lay_out(facts, seen, plan), 1e30, plan.units[len(network.ledger) :]
    for interval in range(len(facts.intervals_s)):
        for size in range(len(facts.capacities)):
            terms, outlook = follow_blocks(facts, seen, plan, seats, interval, size), plan.outlook[0]
            option = (
                1.0,
                squashed(2 * outlook.crossing_s / unit_s),
                squashed(outlook.pace_s / unit_s),
                squashed(facts.intervals_s[interval] / unit_s),
                squashed(outlook.load),
                squashed(outlook.fullness),
                within(outlook.begins_s / facts.slot_s - 1, -1.0, 1.0),
                squashed(2 * outlook.latency_s / facts.deadline_s),
                situation[1],
                situation[8],
            )
            evaluate(network.block, option, own_units)
            cost_s = weighed(plan.units, _SEAT_TERMS, terms) + output(own_units, 0) * unit_s
            if cost_s < best_s:
                best_s, plan.blocks[0], plan.blocks[1] = cost_s, interval, size


@compiled
def _count_records(facts: Facts, seen: Seen, plan: Plan) -> None:
    """Those that the next block takes, and the two horizons over which choices are compared."""
    totals, new_records = plan.totals[0], 0.0
    plan.ready[0] = seen.mempool
    for step in range(BINS):
        plan.ready[step + 1] += plan.ready[step]
    for cell in range(len(plan.cells)):
        new_records += seen.new_tasks[cell]
    # A burst tends to last, so a slot that is large enough to show one moves the estimate.
    weight = 0.6 * saturated(facts.records_per_s * facts.slot_s / 20) * (not facts.leaves_at_once)
    totals.records_per_s = (1 - weight) * facts.records_per_s + weight * new_records / facts.slot_s
    totals.carried = min(ready_by(facts, plan, totals.carrier_s), facts.capacities[seen.next_block_size])
    near_s = max(totals.carrier_s + 1.5 * facts.usual_pace_s, totals.committed_s)
    totals.far_s = near_s + 3 * facts.usual_pace_s
    totals.near = max(ready_by(facts, plan, near_s), totals.carried + 1)
    totals.far = max(ready_by(facts, plan, totals.far_s), totals.near)


@compiled
def _seat_the_living(facts: Facts, seen: Seen, plan: Plan) -> None:
    """Start from the set that was last asked for. Only for want of others does a dead server get a seat."""
    seats = 0
    for merit in range(3, -1, -1):
        for server in range(facts.servers):
            is_sound = seen.alive[server] and not seen.convicted[server]
            if 2 * is_sound + seen.pending_validators[server] == merit and facts.cpus[server].is_edge:
                plan.validators[server] = seats < facts.chain.seats
                seats += 1


@compiled
def _try_grown_sets(facts: Facts, seen: Seen, plan: Plan) -> None:
    """Single exchanges seldom find a well-linked set that is far from the present one, so grow one from each server."""
    chosen, best_s, grown = plan.validators, _set_cost_s(facts, seen, plan), 0
    for server in range(facts.servers):
        plan.cpus[server].kept_seat = chosen[server]
    for turn in range(facts.servers):
        joiner = (seen.height + turn) % facts.servers
        if not facts.cpus[joiner].is_edge or grown == MOST_GROWN:
            continue
        grown += 1
        for server in range(facts.servers):
            chosen[server], plan.cpus[server].cost_s = False, plan.cpus[server].seat_cost_s
        for _ in range(facts.chain.seats):
            chosen[joiner], member, joiner = True, joiner, -1
            for server in range(facts.servers):
                cpu = plan.cpus[server]
                cpu.cost_s += crossed_s(plan.links[member, server], 0.0, facts.block_bits[seen.pending_block_size])
                is_open = facts.cpus[server].is_edge and not chosen[server]
                joiner = server if is_open and (joiner < 0 or cpu.cost_s < plan.cpus[joiner].cost_s) else joiner
        cost_s = _set_cost_s(facts, seen, plan)
        for server in range(facts.servers * (cost_s < best_s)):
            plan.cpus[server].kept_seat = chosen[server]
        best_s = min(best_s, cost_s)
    for server in range(facts.servers):
        chosen[server] = plan.cpus[server].kept_seat


@compiled
def _exchange_validators(facts: Facts, seen: Seen, plan: Plan) -> None:
    """One at a time, while that lowers the cost."""
    chosen, pairs = plan.validators, facts.servers * facts.servers
    best_s, tries, since_gain = _set_cost_s(facts, seen, plan), 0, 0
    pair = seen.height * 7919 % pairs  # Where the tries run out, the next decision starts elsewhere.
    while tries < MOST_TRIES and since_gain < pairs:
        pair, since_gain = (pair + 1) % pairs, since_gain + 1
        leaver, joiner = pair % facts.servers, pair // facts.servers
        if chosen[leaver] and not chosen[joiner] and facts.cpus[joiner].is_edge:
            chosen[leaver], chosen[joiner], tries = False, True, tries + 1
            cost_s = _set_cost_s(facts, seen, plan)
            if cost_s < best_s:
                best_s, since_gain = cost_s, 0
            else:
                chosen[leaver], chosen[joiner] = True, False


@compiled
def _lay_out(facts: Facts, seen: Seen, plan: Plan) -> int:
    """The turns of `plan.validators`. Returns their number."""
    seats, totals = list_members(plan, plan.validators), plan.totals[0]
    bits = block_bits(facts, seen.pending_block_size, (totals.near - totals.carried) / 1.5)
    lay_out_turns(facts, plan, seats, first_changed_height(seen), totals.committed_s, bits)
    return seats


@compiled
def _set_cost_s(facts: Facts, seen: Seen, plan: Plan) -> Any:
    """That of `plan.validators`, with the block size that suits them at the interval that was last asked for."""
    seats, best_s = _lay_out(facts, seen, plan), 1e30
    for size in range(len(facts.capacities)):
        terms = follow_blocks(facts, seen, plan, seats, seen.pending_interval, size)
        best_s = min(best_s, weighed(plan.units, _SEAT_TERMS, terms))
    joiners, slowness_s, busy_s = 0.0, 0.0, 0.0
    for seat in range(seats):
        member = plan.members[seat]
        cpu = plan.cpus[member]
        best_s += cpu.seat_cost_s + _BARRED_S * (seen.convicted[member] or not seen.alive[member])
        joiners += not seen.next_validators[member]
        slowness_s += facts.work_s * facts.speed_hz / cpu.speed_hz / seats
        busy_s += facts.work_s * min(cpu.free_s / facts.slot_s, 2.0) / seats
    crossing_s = (
        crossed_s(plan.turns[0, 1], 0.0, facts.block_bits[seen.pending_block_size]) * facts.chain.proposer_by_stake
    )
    return best_s + weighed(plan.units, 0, (joiners * facts.usual_pace_s, slowness_s, busy_s, crossing_s))
