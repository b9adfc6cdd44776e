"""When records would be final under a choice of validators, interval and size. Records are taken as a fluid."""

from typing import Any

from edgeledger.controller.cells.generalist.kernel.arrays import BINS, BINS_A_PACE, Facts, Plan, Seen
from edgeledger.controller.cells.generalist.kernel.layers import within
from edgeledger.controller.cells.generalist.kernel.turns import (
    block_bits,
    crossed_s,
    first_changed_height,
    list_members,
    quorum_link,
    read_links,
)
from edgeledger.twin.compiling import compiled, inlined


@compiled
def foresee_carrier(facts: Facts, seen: Seen, plan: Plan) -> None:
    """Time the next block, which has the settings in force, into `plan.totals`."""
    totals, size = plan.totals[0], seen.next_block_size
    totals.pace_s = facts.usual_pace_s
    if not facts.chain.has_ledger:
        return
    read_links(facts, seen, plan)
    capacity, interval_s = facts.capacities[size], facts.intervals_s[seen.next_interval]
    totals.carrier_s, totals.carrier = max(interval_s - seen.since_proposal_s, 0.0), seen.proposer
    if seen.in_flight >= 0:
        link = quorum_link(facts, plan, list_members(plan, seen.validators), seen.proposer, 0.0, 0.0)
        totals.carrier_s = max(totals.carrier_s, link.free_s + link.lag_s / 2)
    seats = list_members(plan, seen.next_validators)
    if seen.in_flight >= 0:
        totals.carrier = plan.members[(first_changed_height(seen) - 1) % seats]
    totals.carrier_s = max(totals.carrier_s, plan.cpus[totals.carrier].caught_up_s)

    records = min(max(seen.mempool, facts.records_per_s * facts.usual_pace_s), capacity)
    bits, sent_s = block_bits(facts, size, records), totals.carrier_s
    totals.committed_s = crossed_s(quorum_link(facts, plan, seats, totals.carrier, sent_s, bits), sent_s, bits)
    for seat in range(seats):
        member = plan.members[seat]
        link = plan.links[totals.carrier, member]
        if member != totals.carrier:
            link.free_s = max(link.free_s, sent_s) + bits * link.bit_s
            plan.cpus[member].caught_up_s = max(plan.cpus[member].caught_up_s, link.free_s + link.lag_s)
    totals.pace_s = max(interval_s, totals.committed_s - totals.carrier_s, 1e-6)
    totals.backlog_s = max(seen.mempool / capacity - 1, 0.0) * totals.pace_s
    totals.finality_s = totals.committed_s - totals.carrier_s + totals.pace_s / 2 + totals.backlog_s


@inlined
def ready_by(facts: Facts, plan: Plan, at_s: float) -> Any:
    """The records that are in no block yet and will be ready by then, those of later slots included."""
    step = within(at_s * BINS_A_PACE / facts.usual_pace_s, 0.0, BINS - 1e-9)
    known = plan.ready[int(step)] + (plan.ready[int(step) + 1] - plan.ready[int(step)]) * (step - int(step))
    return known + plan.totals[0].records_per_s * max(at_s - facts.slot_s - facts.service_s, 0.0)


@compiled
def follow_blocks(facts: Facts, seen: Seen, plan: Plan, seats: int, interval: int, size: int) -> Any:
    """Fill `plan.outlook` for `plan.turns`, and return the terms of the choice's cost."""
    totals, outlook, turns, height = plan.totals[0], plan.outlook[0], plan.turns, first_changed_height(seen)
    interval_s, capacity, served = facts.intervals_s[interval], facts.capacities[size], totals.carried
    at_s, earlier_s = max(totals.carrier_s + interval_s, totals.committed_s), 0.0
    near_s, far_s, held_s, left, has_left = 0.0, 0.0, 0.0, 0.0, False
    crossing_s, proposed_s = 0.0, totals.carrier_s
    for turn in range(len(turns)):
        if not facts.chain.proposer_by_stake:
            at_s = max(at_s, plan.cpus[plan.members[(height + turn) % seats]].caught_up_s)
        waiting = max(ready_by(facts, plan, at_s) - served, 0.0)
        if proposed_s >= facts.slot_s and turn and not has_left:  # From here on, a later decision holds.
            held_s, left, has_left = far_s + _left_over_s(facts, plan, served, at_s), waiting, True
        taken = min(waiting, capacity)
        bits = block_bits(facts, size, taken)
        final_s = crossed_s(turns[turn, 0], at_s, bits)
        near_s += within(totals.near - served, 0.0, taken) * final_s
        far_s += within(totals.far - served, 0.0, taken) * final_s
        served, crossing_s, proposed_s = served + taken, crossing_s + (final_s - at_s) / len(turns), at_s
        at_s = max(at_s + interval_s, final_s, crossed_s(turns[turn, 1], at_s, bits), earlier_s)
        earlier_s = crossed_s(turns[turn, 2], proposed_s, bits)
        if not turn:
            outlook.begins_s, outlook.fullness = proposed_s, waiting / capacity
            outlook.crossing_s, outlook.pace_s = final_s - proposed_s, at_s - proposed_s
    if not has_left:
        held_s, left = far_s + _left_over_s(facts, plan, served, at_s), max(ready_by(facts, plan, at_s) - served, 0.0)
    pace_s = (at_s - outlook.begins_s) / len(turns)
    near, far = max(totals.near - served, 0.0), max(totals.far - served, 0.0)
    near_s += near * (at_s + crossing_s + max(near / capacity - 1, 0.0) * pace_s / 2)
    far_s += far * (at_s + crossing_s + max(far / capacity - 1, 0.0) * pace_s / 2)
    outlook.load, left_s = totals.records_per_s * pace_s / capacity, left / max(totals.records_per_s, 1e-3)
    outlook.latency_s = totals.open_latency_s / max(totals.open_records, 1.0) + crossing_s + pace_s / 2
    outlook.latency_s += max(outlook.fullness - 1, 0.0) * pace_s
    return (
        near_s / (totals.near - totals.carried),
        far_s / (totals.far - totals.carried),
        held_s / (totals.far - totals.carried),
        outlook.crossing_s,
        outlook.pace_s,
        outlook.begins_s,
        crossing_s,
        pace_s,
        left_s,
        within(outlook.load - 0.8, 0.0, 3.0) * facts.usual_pace_s,
        facts.usual_pace_s * (interval != seen.next_interval or size != seen.next_block_size),
        facts.block_bits[size] / facts.chain.slowest_link_bps,
        max(1.2 * outlook.latency_s - facts.omega * interval_s, 0.0) * (facts.omega > 0),
    )


@compiled
def _left_over_s(facts: Facts, plan: Plan, served: float, at_s: float) -> Any:
    """The summed times at which usual blocks, from then on, make the rest of the `far` records final."""
    totals = plan.totals[0]
    left = max(totals.far - served, 0.0)
    waiting = within(ready_by(facts, plan, at_s) - served, 0.0, left)
    clearing_s = max(left / facts.best_records_per_s - facts.usual_pace_s, 0.0) / 2
    coming_s = (left - waiting) / max(left, 1.0) * (max(totals.far_s - at_s, 0.0) + facts.usual_pace_s) / 2
    return left * (at_s + facts.usual_crossing_s + max(clearing_s, coming_s))
