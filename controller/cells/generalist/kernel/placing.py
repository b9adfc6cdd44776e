"""Places the new tasks, in the order in which the cells' radios come to them."""

from typing import Any

from edgeledger.controller.cells.generalist.kernel.arrays import Facts, Network, Plan, Seen
from edgeledger.controller.cells.generalist.kernel.options import add_costs, cpu_of, first_arrival_s, take_cheapest
from edgeledger.controller.cells.generalist.kernel.timeline import (
    arrival_s,
    book,
    expect_records,
    fetched_bits,
    inputs_ready_s,
    upload_s,
)
from edgeledger.controller.cells.generalist.kernel.wires import cross_inputs
from edgeledger.model.system import LOCAL
from edgeledger.twin.compiling import compiled
from edgeledger.twin.placement import BATCH, PER_TASK
from edgeledger.twin.records import AT_SERVER, NEW, UPLOADING, WAITING


@compiled
def read_table(facts: Facts, seen: Seen, plan: Plan) -> None:
    """Total what is at each CPU, and line up each cell's uploads and new tasks."""
    for number in range(len(plan.cells)):
        cell, cycles = plan.cells[number], seen.new_cycles[number]
        cell.radio_s, cell.first_row = seen.channel_backlog_s[number], -1
        cell.waiting_tasks, cell.waiting_bits = 0.0, 0.0
        if facts.leaves_at_once:
            cycles = facts.cells[number].usual_tasks * facts.task_cycles
        plan.cpus[facts.cells[number].home].home_cycles += cycles
    rank = 0
    for number in range(len(seen.task_stage)):
        row, stage, server = plan.rows[number], seen.task_stage[number], seen.task_server[number]
        cell, is_step = plan.cells[seen.task_cell[number]], facts.graphs.classes[seen.task_class[number]].steps > 0
        row.cpu = server if server >= 0 else facts.servers + seen.task_cell[number]
        row.done_s, row.next_row, row.rank = 0.0, -1, rank
        rank += stage == NEW
        is_upload, is_new = stage == UPLOADING and not is_step, stage == NEW and facts.server_choice == PER_TASK
        if stage == AT_SERVER:
            plan.cpus[row.cpu].listed_tasks += 1
            plan.cpus[row.cpu].listed_cycles += seen.task_cycles[number]
        elif is_upload:
            cell.radio_s -= upload_s(facts, seen, seen.task_cell[number], row.cpu, seen.task_bits[number])[0]
        elif is_new:
            cell.waiting_tasks += seen.task_bits[number] > 0
            cell.waiting_bits += seen.task_bits[number]
        if is_upload or (is_new and not seen.task_step[number]):
            if cell.first_row < 0:
                cell.first_row = number
            else:
                plan.rows[cell.last_row].next_row = number
            cell.last_row = number


@compiled
def follow_open_work(facts: Facts, seen: Seen, plan: Plan) -> None:
    """Estimate when the queued tasks are done, and then book the steps that are on their way or wait for parents."""
    for number in range(len(seen.task_stage)):
        if seen.task_stage[number] == AT_SERVER:
            cpu = plan.cpus[plan.rows[number].cpu]
            cpu.counted_cycles += seen.task_cycles[number]
            _finish_row(facts, seen, plan, number, cpu.free_s * cpu.counted_cycles / max(cpu.listed_cycles, 1.0))
    for number in range(len(seen.task_stage)):
        stage, cpu, cell = seen.task_stage[number], plan.rows[number].cpu, seen.task_cell[number]
        if facts.graphs.classes[seen.task_class[number]].steps and stage in (UPLOADING, WAITING):
            ready_s = inputs_ready_s(facts, seen, plan, number, cpu)
            if stage == WAITING:
                cross_inputs(facts, seen, plan, number, cpu, True)
            if seen.task_bits[number]:
                ready_s = arrival_s(facts, seen, cell, cpu, seen.channel_backlog_s[cell], 0.0)
            _finish_row(facts, seen, plan, number, book(facts, plan, cpu, ready_s, seen.task_cycles[number], 0.0))


@compiled
def place_tasks(network: Network, facts: Facts, seen: Seen, plan: Plan) -> None:
    cells, busy = plan.cells, 0
    for number in range(len(cells)):
        if cells[number].first_row >= 0:
            cells[busy].heap, busy = number, busy + 1
    for place in range(busy // 2, -1, -1):
        _sift_down(cells, place, busy)
    while busy:
        cell = cells[cells[0].heap]
        row, cell.first_row = cell.first_row, plan.rows[cell.first_row].next_row
        if seen.task_stage[row] == UPLOADING:
            _describe_row(facts, seen, plan, row)
            _send(facts, seen, plan, plan.rows[row].cpu)
        else:
            for step in range(row, row + max(facts.graphs.classes[seen.task_class[row]].steps, 1)):
                _place_row(network, facts, seen, plan, step)
        if cell.first_row < 0:
            cells[0].heap, busy = cells[busy - 1].heap, busy - 1
        _sift_down(cells, 0, busy)

    for number in range(len(cells)):
        plan.server[number] = _nearest(facts, seen, plan, number)
    if facts.server_choice != PER_TASK:
        _place_cells(network, facts, seen, plan)


@compiled
def _sift_down(cells: Any, place: int, size: int) -> None:
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and cells[cells[child + 1].heap].radio_s < cells[cells[child].heap].radio_s
        if cells[cells[place].heap].radio_s <= cells[cells[child].heap].radio_s:
            return
        cells[place].heap, cells[child].heap, place = cells[child].heap, cells[place].heap, child


@compiled
def _nearest(facts: Facts, seen: Seen, plan: Plan, cell: int) -> int:
    best, best_bps = 0, -1.0
    for server in range(facts.servers):
        if plan.cpus[server].usable and seen.route_bps[cell, server] > best_bps:
            best, best_bps = server, seen.route_bps[cell, server]
    return best


@compiled
def _place_row(network: Network, facts: Facts, seen: Seen, plan: Plan, row: int) -> None:
    _describe_row(facts, seen, plan, row)
    job = plan.job[0]
    plan.cells[job.cell].waiting_tasks -= job.bits > 0
    plan.cells[job.cell].waiting_bits -= job.bits
    plan.cpus[facts.cells[job.cell].home].home_cycles -= job.cycles
    add_costs(network, facts, seen, plan)
    option = take_cheapest(facts, plan)
    plan.task_server[plan.rows[row].rank] = option if option < facts.servers else LOCAL
    _give(facts, seen, plan, option)


@compiled
def _place_cells(network: Network, facts: Facts, seen: Seen, plan: Plan) -> None:
    """A server for all of a cell's tasks, or for all cells'. The cells with more than the mean work choose first."""
    cells, all_cycles = len(plan.cells), 0.0
    for cell in range(cells):
        _describe_cell(facts, seen, plan, cell)
        all_cycles += plan.job[0].cycles
    group = cells if facts.server_choice == BATCH else 1
    for turn in range(2 * cells // group):
        first = turn * group % cells
        _describe_cell(facts, seen, plan, first)
        if (plan.job[0].cycles * cells > all_cycles) != (turn * group < cells):
            continue
        for cell in range(first, first + group):
            _describe_cell(facts, seen, plan, cell)
            plan.cpus[facts.cells[cell].home].home_cycles -= plan.job[0].cycles
            plan.job[0].cpu_cycles = all_cycles if group > 1 else plan.job[0].cycles
            add_costs(network, facts, seen, plan)
        option = take_cheapest(facts, plan)
        for cell in range(first, first + group):
            _describe_cell(facts, seen, plan, cell)
            plan.server[cell] = option if option < facts.servers else LOCAL
            if facts.leaves_at_once or seen.new_tasks[cell]:
                _give(facts, seen, plan, option)


@compiled
def _describe_row(facts: Facts, seen: Seen, plan: Plan, row: int) -> None:
    job, task_class = plan.job[0], seen.task_class[row]
    job.row, job.cell, job.task_class, job.tasks = row, seen.task_cell[row], task_class, 1.0
    job.bits, job.cycles = seen.task_bits[row], max(seen.task_cycles[row], 1.0)
    job.cpu_cycles, job.age_s, job.deadline_s = job.cycles, seen.task_age_s[row], seen.task_deadline_s[row]
    graph = facts.graphs.classes[task_class]
    step = facts.steps[graph.first + seen.task_step[row] if graph.steps else len(facts.steps) - 1]
    job.ahead_s, job.urgency, job.output_bits = step.ahead_s, step.urgency, step.output_bits
    job.importance, job.fetched_bits = facts.classes[task_class].importance, fetched_bits(facts, seen, plan, row)
    job.result_bits = facts.classes[task_class].result_bits * (step.ahead_s == 0)


@compiled
def _describe_cell(facts: Facts, seen: Seen, plan: Plan, cell: int) -> None:
    """Where tasks leave at once, the decision is for a usual slot's. A cell with none stands for one mean task."""
    job = plan.job[0]
    job.row, job.cell, job.task_class, job.importance = -1, cell, len(facts.classes), 1.0
    job.tasks = max(facts.cells[cell].usual_tasks * facts.leaves_at_once, 1.0)
    job.bits, job.cycles, job.deadline_s = job.tasks * facts.task_bits, job.tasks * facts.task_cycles, facts.deadline_s
    if seen.new_tasks[cell] and not facts.leaves_at_once:
        job.tasks, job.bits, job.cycles = seen.new_tasks[cell], seen.new_bits[cell], max(seen.new_cycles[cell], 1.0)
        job.deadline_s = seen.new_deadline_s[cell]
    job.cpu_cycles, job.age_s, job.result_bits = job.cycles, 0.0, facts.result_bits
    job.ahead_s, job.urgency, job.output_bits, job.fetched_bits = 0.0, 1.0, 0.0, 0.0


@compiled
def _give(facts: Facts, seen: Seen, plan: Plan, option: int) -> None:
    if option < facts.servers:
        plan.memory[option].orders += plan.job[0].tasks
        plan.memory[option].given_cycles += (1 - facts.load_kept) * plan.job[0].cycles
    _send(facts, seen, plan, cpu_of(facts, option, plan.job[0].cell))


@compiled
def _send(facts: Facts, seen: Seen, plan: Plan, cpu: int) -> None:
    """Book the job on its radio and its CPU."""
    job = plan.job[0]
    cell = plan.cells[job.cell]
    radio_s, wired_s = upload_s(facts, seen, job.cell, cpu, job.bits)
    arrives_s = max(first_arrival_s(facts, seen, plan, cpu, radio_s, wired_s, True)[0], 0.0)
    done_s = book(facts, plan, cpu, arrives_s, job.cycles, cell.radio_s)
    cell.radio_s += radio_s + upload_s(facts, seen, job.cell, cpu, job.fetched_bits)[0]
    if job.row >= 0:
        plan.rows[job.row].cpu = cpu
        _finish_row(facts, seen, plan, job.row, done_s)
    else:
        done_s = max(done_s, cell.radio_s, facts.slot_s * facts.leaves_at_once)
        for part in range(1, 5):  # The tasks end at an even pace.
            part_s = arrives_s + (done_s - arrives_s) * part / 4
            expect_records(facts, plan, job.tasks / 4, part_s, 0.0, job.deadline_s)


@compiled
def _finish_row(facts: Facts, seen: Seen, plan: Plan, row: int, done_s: float) -> None:
    plan.rows[row].done_s = done_s
    expect_records(facts, plan, 1.0, done_s, seen.task_age_s[row], seen.task_deadline_s[row])
