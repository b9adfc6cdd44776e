"""What to believe of each server, what using it should cost, and how much of its work to check."""

from edgeledger.controller.cells.generalist.kernel.arrays import Facts, Network, Plan, Seen
from edgeledger.controller.cells.generalist.kernel.layers import evaluate, output, saturated, squashed, within
from edgeledger.controller.trust import NO_REPUTATION
from edgeledger.twin.compiling import compiled

_BENEFIT_ORDERS = 3.0
"""Each server counts as having answered this many orders lately."""


@compiled
def believe_reports(facts: Facts, seen: Seen, plan: Plan) -> None:
    """No server counts as faster than its rating, or its queue as shorter than the tasks that cells wait for."""
    totals, capacity_hz, queued_cycles, any_alive = plan.totals[0], 1.0, 0.0, facts.has_local
    for server in range(facts.servers):  # A dead server is used only where no CPU is alive, not even a cell's own.
        any_alive |= seen.alive[server]
    for server in range(facts.servers):
        cpu, fixed, memory = plan.cpus[server], facts.cpus[server], plan.memory[server]
        cpu.usable, cpu.speed_hz = seen.alive[server] or not any_alive, within(seen.speed_hz[server], 1, fixed.rated_hz)
        # A live report and the cells' are not from one instant, so they may differ by a task or two.
        missing = max(cpu.listed_tasks - seen.queue_tasks[server] - fixed.cores - 1, 0.0) * seen.alive[server]
        cycles = seen.queue_cycles[server] + missing * cpu.listed_cycles / max(cpu.listed_tasks, 1.0)
        cpu.free_s = cycles / (cpu.speed_hz * fixed.cores)
        capacity_hz += cpu.usable * cpu.speed_hz * fixed.cores
        queued_cycles += cpu.usable * cycles

        # A count falls when a live cell restarts, and a server that is down is not to blame for its silence.
        silences = max(seen.unanswered[server] - memory.unanswered, 0) * (seen.alive[server] and memory.alive)
        memory.orders *= facts.memory_kept
        memory.given_cycles *= facts.load_kept
        memory.silences = facts.memory_kept * memory.silences + silences
        memory.missing = max(facts.memory_kept * memory.missing, missing)
        memory.outages = facts.memory_kept * memory.outages + (memory.alive and not seen.alive[server])
        memory.has_lied |= seen.speed_hz[server] > 1.001 * fixed.rated_hz
        memory.unanswered, memory.alive = seen.unanswered[server], seen.alive[server]
    totals.load, totals.wait_s = facts.demand_hz / capacity_hz, queued_cycles / capacity_hz
    for cell in range(len(plan.cells)):
        own = plan.cpus[facts.servers + cell]
        own.usable, own.speed_hz = facts.has_local, facts.cpus[facts.servers + cell].rated_hz
        own.free_s = seen.local_backlog_s[cell]


@compiled
def appraise_servers(network: Network, facts: Facts, seen: Seen, plan: Plan) -> None:
    totals, units, least_shun_s = plan.totals[0], plan.units, 1e30
    load, waiting = squashed(2 * totals.load), saturated(4 * totals.wait_s / facts.deadline_s)
    for server in range(facts.servers):
        cpu, memory = plan.cpus[server], plan.memory[server]
        evidence = (
            1.0,
            saturated(4 * memory.silences / (max(memory.orders, memory.silences) + _BENEFIT_ORDERS)),
            max(1 - seen.reputation[server] / NO_REPUTATION, 0.0),
            1.0 * (seen.mismatched[server] > 0 or seen.convicted[server]),
            1.0 * memory.has_lied,
            saturated(memory.missing / 8),
            saturated(memory.outages),
            saturated(seen.checked[server] / 20),
            saturated(10 * facts.audit_share),
            load,
            waiting,
        )
        evaluate(network.trust, evidence, units)
        cpu.surcharge_s, cpu.seat_cost_s = output(units, 0) * facts.deadline_s, output(units, 1) * facts.deadline_s
        plan.audit[server] = within(facts.audit_share + output(units, 2), 0.0, 1.0)
        least_shun_s = min(least_shun_s, cpu.surcharge_s) if cpu.usable else least_shun_s
    for server in range(facts.servers):
        cpu, fixed = plan.cpus[server], facts.cpus[server]
        cpu.validates = seen.pending_validators[server] and facts.chain.has_ledger
        state = (
            1.0,
            squashed(cpu.speed_hz / facts.speed_hz),
            saturated(fixed.cores - 1),
            squashed(2 * fixed.home_load),
            squashed(2 * cpu.home_cycles / (cpu.speed_hz * fixed.cores * facts.slot_s)),
            saturated(cpu.free_s / facts.slot_s),
            saturated((cpu.speed_hz / max(seen.service_hz[server], 1.0) - 1) / 4),
            1.0 * cpu.validates,
            load,
            waiting,
        )
        evaluate(network.load, state, units)
        cpu.surcharge_s += output(units, 0) * facts.service_s - least_shun_s
        cpu.work_weight = output(units, 1)
