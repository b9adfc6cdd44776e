"""What each CPU would cost the job that is being placed, in seconds that the network weighs."""

from typing import Any

from edgeledger.controller.cells.generalist.kernel.arrays import Facts, Network, Plan, Seen
from edgeledger.controller.cells.generalist.kernel.layers import HIDDEN, evaluate, saturated, squashed, weighed, within
from edgeledger.controller.cells.generalist.kernel.timeline import arrival_s, inputs_ready_s, start_s, upload_s
from edgeledger.controller.cells.generalist.kernel.wires import cross, cross_inputs
from edgeledger.twin.compiling import compiled, inlined

_NEVER_NEGATIVE = 12
"""The first terms can grow very large in an unusual scenario, where a weight below 0 would seek the worst place."""
_LEAVING_SHARE = 0.7
"""About this much of the outputs of a step on a cell's own CPU will have to take the radio."""


@inlined
def cpu_of(facts: Facts, option: int, cell: int) -> Any:
    """The options are the servers, and then the cell's own CPU."""
    return option if option < facts.servers else facts.servers + cell


@inlined
def _smooth_step(place: float) -> float:
    """It rises from 0 to 1 as `place` goes from -1/2 to 1/2."""
    share = within(place + 0.5, 0.0, 1.0)
    return share * share * (3 - 2 * share)


@inlined
def _until_proposal_s(plan: Plan, at_s: float) -> Any:
    """If blocks keep their pace."""
    totals = plan.totals[0]
    return (totals.carrier_s - at_s) % totals.pace_s if at_s > totals.carrier_s else totals.carrier_s - at_s


@compiled
def first_arrival_s(
    facts: Facts, seen: Seen, plan: Plan, cpu: int, radio_s: float, wired_s: float, books: bool
) -> tuple[float, float]:
    """Of the job's first task, given the times that all its payloads take. Also returns its time on busy links."""
    job = plan.job[0]
    if job.row >= 0 and seen.task_step[job.row] and not job.bits:
        hops_s, crowding_s = cross_inputs(facts, seen, plan, job.row, cpu, books)
        return max(inputs_ready_s(facts, seen, plan, job.row, cpu), hops_s), crowding_s
    sent_s, home = plan.cells[job.cell].radio_s + radio_s / job.tasks, facts.cells[job.cell].home
    bits = job.bits / (1.0 if books else job.tasks) * (cpu < facts.servers)
    hops_s, crowding_s = cross(facts, seen, plan, home, cpu, bits, sent_s, books)
    return max(arrival_s(facts, seen, job.cell, cpu, sent_s, wired_s / job.tasks), hops_s * (job.row >= 0)), crowding_s


@compiled
def add_costs(network: Network, facts: Facts, seen: Seen, plan: Plan) -> None:
    """Add to the `cost_s` of each option. Its place in `plan.cpus` is the option's number."""
    job, totals = plan.job[0], plan.totals[0]
    cell, fixed = plan.cells[job.cell], facts.cells[job.cell]
    radio_left = (cell.radio_s + (cell.waiting_bits + job.bits) / fixed.best_bps) / facts.slot_s
    spent_s = job.age_s + job.ahead_s + totals.finality_s
    situation = (
        1.0,
        squashed(job.deadline_s / facts.deadline_s),
        within(2 * (spent_s + cell.radio_s) / job.deadline_s - 1, -1.0, 2.0),
        saturated(cell.radio_s / facts.slot_s),
        squashed(radio_left),
        saturated(cell.waiting_tasks / 5),
        squashed(2 * fixed.radio_load),
        squashed(job.cycles / job.tasks / (facts.work_s * facts.speed_hz)),
        squashed(job.importance),
        1.0 * (job.output_bits > 0),
        1 - job.urgency,
        squashed(2 * totals.load),
        saturated(totals.wait_s / facts.slot_s),
        saturated(totals.backlog_s / facts.usual_pace_s),
        squashed(4 * facts.service_s / facts.slot_s),
        1.0 * (job.row < 0),
        2 * totals.validators_idle - 1,
        squashed(4 * totals.finality_s / facts.tightest_s),
    )
    evaluate(network.task, situation, plan.units)
    for place in range(HIDDEN, HIDDEN + _NEVER_NEGATIVE):
        plan.units[place] = max(plan.units[place], 0.0)
    # Keeping validators free pays where blocks take much of the tightest deadline, and where there are cycles to spare.
    blocks_matter = min(3 * (totals.finality_s - totals.backlog_s) / facts.tightest_s, 1.6) ** 2
    blocks_matter *= within((1 - totals.load) / 0.4, 0.0, 1.5)
    spilling = within(radio_left - 0.7, 0.0, 1.0)

    for option in range(facts.servers + facts.has_local):
        number = cpu_of(facts, option, job.cell)
        cpu, cores, is_own = plan.cpus[number], facts.cpus[number].cores, option == facts.servers
        if not cpu.usable:
            continue
        radio_s, wired_s = upload_s(facts, seen, job.cell, number, job.bits)
        arrives_s, crowding_s = first_arrival_s(facts, seen, plan, number, radio_s, wired_s, False)
        begins_s = start_s(facts, plan, number, arrives_s)
        wait_s, work_s = begins_s - arrives_s, job.cycles / job.tasks / cpu.speed_hz
        spread_s, others = work_s / cores, job.cpu_cycles / job.cycles * job.tasks - 1
        last_s = max(arrives_s + max(radio_s, wired_s) * (1 - 1 / job.tasks), begins_s + others * spread_s) + work_s
        done_s = (begins_s + work_s + last_s) / 2
        if not is_own:
            done_s += job.result_bits / seen.route_bps[job.cell, number] + seen.route_delay_s[job.cell, number]
        held = (last_s - work_s - arrives_s - radio_s * (1 - 1 / job.tasks)) * cores * cpu.speed_hz
        held = held / (facts.work_s * facts.speed_hz) + cores
        holds_up_s = min(work_s, 2 * facts.usual_pace_s) / cores * (cpu.validates and not facts.cpus[number].is_shared)
        price = facts.prices[job.task_class, option]
        radio_s = radio_s / job.tasks + upload_s(facts, seen, job.cell, number, job.fetched_bits)[0]
        radio_s += is_own * _LEAVING_SHARE * job.output_bits / fixed.best_bps
        margin = (spent_s + done_s - job.deadline_s) / job.deadline_s
        block_s = _until_proposal_s(plan, done_s + job.ahead_s + facts.work_s / 4) + facts.work_s / 4
        exact_margin = margin + (block_s - totals.pace_s / 2) * facts.chain.has_ledger / job.deadline_s
        terms = (
            job.importance * done_s,
            job.importance * job.deadline_s * _smooth_step(margin / 0.8),
            job.importance * job.deadline_s * _smooth_step(exact_margin / 0.2),
            job.importance * job.deadline_s * within(5 * held / facts.cpus[number].buffer - 4, 0.0, 2.0),
            price.each_s + price.cycle_s * job.cycles / job.tasks,
            radio_s * cell.waiting_tasks,
            radio_s * fixed.usual_tasks * spilling,
            spread_s * within(cpu.home_cycles / (facts.work_s * facts.speed_hz), 0.0, 20.0),
            spread_s / facts.work_s * max(last_s - facts.slot_s, 0.0),
            spread_s * holds_up_s * facts.records_per_s * blocks_matter,
            crowding_s,
            job.output_bits * facts.cpus[number].output_bit_s,
            radio_s,
            spread_s,
            wait_s,
            wait_s * facts.cpus[number].reorders,
            max(begins_s + spread_s - cpu.gap_end_s, 0.0) * (arrives_s < cpu.gap_end_s),
            min(max(arrives_s - cpu.free_s, 0.0), facts.service_s),
            wired_s / job.tasks,
            work_s * is_own,
            block_s * facts.chain.has_ledger,
        )
        cost_s = weighed(plan.units, 0, terms) + cpu.surcharge_s + cpu.work_weight * spread_s
        plan.cpus[option].cost_s += cost_s * job.tasks


@compiled
def take_cheapest(facts: Facts, plan: Plan) -> Any:
    """The usable option with the least cost. This clears the costs for the next job."""
    best, best_s = -1, 0.0
    for option in range(facts.servers + facts.has_local):
        cpu = plan.cpus[option]
        if cpu.usable and (best < 0 or cpu.cost_s < best_s):
            best, best_s = option, cpu.cost_s
        cpu.cost_s = 0.0
    return best
