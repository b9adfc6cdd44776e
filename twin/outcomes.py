"""A task's opening and its end: admission, its reward and its row of results."""

import math
from typing import Any

from edgeledger.model import pay
from edgeledger.scenario.world import FAILED, LATE, ON_TIME, REJECTED
from edgeledger.twin import records
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import AS_SOURCE, NEVER, NOBODY, Record
from edgeledger.twin.setup import DEADLINE, PAPER_A, PAPER_B, Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.step_records import free_steps

deadline_pay, paper_a_pay = compiled(pay.deadline_pay), compiled(pay.paper_a_pay)
# Paper A's deadlines fall on a slot's end, and a task that misses one is charged in the slot that ends there.
_JUST_BEFORE_S = 1e-9


@compiled
def open_task(
    state: TwinState,
    setup: Setup,
    source: int,
    task_class: int,
    bits: float,
    cycles: float,
    created_s: float,
    deadline_s: float,
) -> Any:
    """Returns its place."""
    progress = state.progress
    place = progress.free_task
    if place == NOBODY:
        place = progress.tasks_used
        progress.tasks_used += 1
    else:
        progress.free_task = state.tasks[place].next
    task = state.tasks[place]
    task.id, task.source, task.cell, task.task_class = NOBODY, source, setup.source_cells[source], task_class
    task.bits, task.cycles, task.created_s, task.deadline_s = bits, cycles, created_s, deadline_s
    task.server, task.parts, task.parts_left, task.block, task.settled = AS_SOURCE, 0, 0, NOBODY, False
    task.is_errand = False
    task.sent_s, task.arrived_s, task.started_s, task.finished_s = math.nan, math.nan, math.nan, math.nan
    task.final_s, task.result_bits, task.energy_j, task.price, task.tokens = 0.0, 0.0, 0.0, 0.0, 0.0
    task.worth, task.steps, task.carriers = setup.weights[task_class], 0, 0
    if setup.reward.objective != PAPER_A:
        score = bits * cycles / setup.reward.score_unit if setup.reward.objective == PAPER_B else 1.0
        task.worth *= score / setup.slot_s
    cell = state.cells[task.cell]
    cell.open_tasks += 1
    cell.open_created_s += created_s
    progress.open_worth += task.worth
    progress.waited -= task.worth * progress.slot * setup.slot_s
    return place


@compiled
def credit(state: TwinState, setup: Setup, task: Record, at_s: float, amount: float) -> None:
    last = len(state.rewards) - 1  # 0 in rollouts, which need only the total.
    slot = int(min(max(at_s / setup.slot_s, state.progress.slot), last)) if last else 0
    state.rewards[slot, task.source if setup.splits else 0] += amount


@compiled
def charge_deadline(state: TwinState, setup: Setup, task: Record, sign: float) -> None:
    """A task is charged in advance in its deadline's slot, and refunded if it settles before: none needs a timer."""
    at_s = task.created_s + task.deadline_s - _JUST_BEFORE_S * (setup.reward.objective == PAPER_A)
    credit(state, setup, task, at_s, -sign * setup.reward.penalty * task.worth)


@compiled
def charge_costs(state: TwinState, setup: Setup, task: Record, at_s: float, sign: float) -> None:
    """For its joules and its price. Paper A's reward has them in a task's pay."""
    terms = setup.reward
    if terms.objective != PAPER_A and (terms.energy_cost or terms.price_cost):
        costs = terms.energy_cost * task.energy_j + terms.price_cost * task.price
        credit(state, setup, task, at_s, -sign * costs / setup.slot_s)


@compiled
def settle(state: TwinState, setup: Setup, task: Record, outcome: int, at_s: float, limit_s: float) -> None:
    """Give a task its outcome, and pay as `model.reward` does. `limit_s` is that of paper B, Eq 13.

    The outcome is the one that its cell sees. With a forged result, the task's pay and its row are those of a failure.
    """
    terms, age_s, progress = setup.reward, at_s - task.created_s, state.progress
    task.settled, final = True, outcome <= LATE
    if final:
        state.cells[task.cell].final_tasks += 1
        progress.open_worth -= task.worth
        progress.waited += task.worth * at_s
        progress.last_final_s = max(progress.last_final_s, at_s)
        if setup.trust.has_adversaries and state.truths[task.id].forged_parts:
            outcome = FAILED

    earned, charged_now = -terms.penalty, outcome == REJECTED or (outcome == FAILED and terms.objective == PAPER_A)
    if outcome == ON_TIME and terms.objective == DEADLINE:
        earned = deadline_pay(age_s, task.deadline_s)
    elif outcome == ON_TIME and terms.objective == PAPER_B:
        earned = 0.0
    elif outcome == ON_TIME and task.server >= 0 and task.privacy <= terms.max_entropy:
        earned = paper_a_pay(terms.paper_a_weights, task.privacy, task.tokens, age_s, task.energy_j)
    amount, refunded = 0.0, outcome == ON_TIME or (charged_now and age_s < task.deadline_s)
    if refunded:
        charge_deadline(state, setup, task, -1.0)
        amount = earned
    if terms.objective == PAPER_B and outcome <= LATE and age_s <= limit_s:
        amount += 1.0
    credit(state, setup, task, at_s, amount * task.worth)
    charge_costs(state, setup, task, NEVER if outcome == FAILED else at_s, 1.0)
    if final and setup.trust.has_adversaries:
        truth = state.truths[task.id]
        truth.paid = (amount if refunded else amount - terms.penalty) * task.worth
        truth.first_latency_s, truth.was_final = truth.first_latency_s if truth.was_final else age_s, True
    if task.id != NOBODY:
        state.indices[records.PLACE, task.id] = 0
        if len(state.numbers) > records.DISPATCH_S:
            _write_results(state, task, outcome, final, age_s, earned * task.worth)


@compiled
def _write_results(state: TwinState, task: Record, outcome: int, final: bool, age_s: float, reward: float) -> None:
    numbers, indices, column = state.numbers, state.indices, task.id
    numbers[records.DISPATCH_S, column] = task.sent_s - task.created_s
    numbers[records.UPLOAD_S, column] = task.arrived_s - task.sent_s
    numbers[records.QUEUE_S, column] = task.started_s - task.arrived_s
    numbers[records.EXECUTE_S, column] = task.finished_s - task.started_s
    numbers[records.FINALITY_S, column] = task.final_s - task.finished_s if final else math.nan
    numbers[records.LATENCY_S, column] = age_s if outcome <= LATE else math.nan
    numbers[records.ENERGY_J, column] = task.energy_j
    if task.price:
        numbers[records.PRICE, column] = task.price
    if len(numbers) > records.TOKENS:
        numbers[records.TOKENS, column], numbers[records.PRIVACY, column] = task.tokens, task.privacy
        numbers[records.REWARD, column] = reward
    indices[records.SERVER, column], indices[records.OUTCOME, column] = max(task.server, NOBODY), outcome
    indices[records.BLOCK, column], indices[records.PARTS, column] = task.block if final else NOBODY, task.parts


@compiled
def close_task(state: TwinState, place: int) -> None:
    """Free the record of a task that is settled and has no parts left."""
    task = state.tasks[place]
    cell = state.cells[task.cell]
    if task.is_errand:
        task.is_errand = False
        state.progress.errands -= 1
    else:
        cell.open_tasks -= 1
        cell.open_created_s -= task.created_s
    if task.steps:
        free_steps(state, task)
    task.next = state.progress.free_task
    state.progress.free_task = place
