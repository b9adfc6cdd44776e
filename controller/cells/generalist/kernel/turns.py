"""How blocks would cross the links between validators, turn by turn."""

from typing import Any

from edgeledger.controller.cells.generalist.kernel.arrays import Facts, Plan, Seen
from edgeledger.model import system
from edgeledger.twin.compiling import compiled, inlined

verification_cycles = compiled(system.verification_cycles)


@inlined
def block_bits(facts: Facts, size: int, records: float) -> Any:
    filled_bits = facts.chain.header_bits + records * facts.chain.record_bits
    return facts.block_bits[size] if facts.chain.padding else min(filled_bits, facts.block_bits[size])


@compiled
def _time_verifying(facts: Facts, plan: Plan) -> None:
    """A validator checks a block on the first core that ends its task."""
    cycles = verification_cycles(facts.chain, int(facts.records_per_s * facts.usual_pace_s + 1), 0.0, False)
    for server in range(facts.servers):
        cpu, fixed = plan.cpus[server], facts.cpus[server]
        busy = min(plan.memory[server].given_cycles / (cpu.speed_hz * fixed.cores * facts.slot_s), 1.0)
        busy = max(busy, min(cpu.free_s / facts.slot_s, 1.0))
        plan.totals[0].validators_idle += cpu.validates * (1 - busy) / facts.chain.seats
        running_cycles = 0.6 * facts.work_s * facts.speed_hz * busy**fixed.cores / fixed.cores
        cpu.verifying_s = (cycles + running_cycles * (not fixed.is_shared)) / cpu.speed_hz


@compiled
def read_links(facts: Facts, seen: Seen, plan: Plan) -> None:
    """A block takes a deadline's time to or from a dead server."""
    _time_verifying(facts, plan)
    for sender in range(facts.servers):
        for server in range(facts.servers):
            link, is_other = plan.links[sender, server], sender != server
            link.bit_s = is_other * facts.sharing[sender, server] / max(seen.link_bps[sender, server], 1.0)
            link.free_s = is_other * seen.link_backlog_s[sender, server]
            link.lag_s = is_other * (facts.chain.hops - 1) * seen.link_delay_s[sender, server]
            link.lag_s += plan.cpus[sender].verifying_s + is_other * plan.cpus[server].verifying_s
            link.lag_s += is_other * facts.deadline_s * (not (seen.alive[server] and seen.alive[sender]))
            if seen.validators[server] and (sender == seen.proposer or not facts.routed):
                plan.cpus[server].caught_up_s = max(plan.cpus[server].caught_up_s, link.free_s)


@inlined
def crossed_s(link: Any, sent_s: float, bits: float) -> Any:
    return max(sent_s, link.free_s) + bits * link.bit_s + link.lag_s


@compiled
def list_members(plan: Plan, mask: Any) -> int:
    """Fill `plan.members`, in the order of their turns, and count them."""
    count = 0
    for server in range(len(mask)):
        plan.members[count] = server
        count += mask[server]
    return max(count, 1)


@compiled
def quorum_link(facts: Facts, plan: Plan, seats: int, proposer: int, sent_s: float, bits: float) -> Any:
    """The link to that one of `plan.members` whose copy of a block completes a quorum."""
    arrivals = plan.arrivals
    for seat in range(seats):
        place, at_s = seat, crossed_s(plan.links[proposer, plan.members[seat]], sent_s, bits)
        while place and arrivals[place - 1].at_s > at_s:
            arrivals[place].at_s, arrivals[place].server = arrivals[place - 1].at_s, arrivals[place - 1].server
            place -= 1
        arrivals[place].at_s, arrivals[place].server = at_s, plan.members[seat]
    return plan.links[proposer, arrivals[min(facts.quorum, seats) - 1].server]


@inlined
def first_changed_height(seen: Seen) -> Any:
    """The next proposal carries a change, which is in force for the block after it."""
    return seen.height + 2 + (seen.in_flight >= 0)


@compiled
def lay_out_turns(facts: Facts, plan: Plan, seats: int, height: int, sent_s: float, bits: float) -> None:
    """Fill `plan.turns` for `plan.members` from this height on. Where proposers are drawn, each is the mean of all."""
    turns = plan.turns
    for number in range(len(turns)):
        for kind in range(turns.shape[1]):
            turns[number, kind].bit_s, turns[number, kind].lag_s, turns[number, kind].free_s = 0.0, 0.0, 0.0
    if not facts.chain.proposer_by_stake:
        for number in range(len(turns)):
            proposer = plan.members[(height + number) % seats]
            _add(turns[number, 0], quorum_link(facts, plan, seats, proposer, sent_s, bits), 1.0)
            for ahead in range(1, turns.shape[1]):
                _add(turns[number, ahead], plan.links[proposer, plan.members[(height + number + ahead) % seats]], 1.0)
        return
    stakes = 1e-30
    for seat in range(seats):
        stakes += facts.cpus[plan.members[seat]].stake
    for seat in range(seats):
        proposer = plan.members[seat]
        chance, quorum = facts.cpus[proposer].stake / stakes, quorum_link(facts, plan, seats, proposer, sent_s, bits)
        _add(turns[0, 0], quorum, chance)
        for other in range(seats):  # The next proposer waits for its copy, and in any case for the quorum.
            link = plan.links[proposer, plan.members[other]]
            link = link if crossed_s(link, sent_s, bits) > crossed_s(quorum, sent_s, bits) else quorum
            _add(turns[0, 1], link, chance * facts.cpus[plan.members[other]].stake / stakes)
    for number in range(1, len(turns)):
        _add(turns[number, 0], turns[0, 0], 1.0)
        _add(turns[number, 1], turns[0, 1], 1.0)


@compiled
def _add(total: Any, link: Any, share: float) -> None:
    total.bit_s += share * link.bit_s
    total.lag_s += share * link.lag_s
    total.free_s += share * link.free_s
