"""The rule `trust-aware`: `greedy`, planning on what cells saw and not on what servers say, with a plan for checks."""

from dataclasses import dataclass, replace

import numpy as np

from edgeledger.controller.cells.greedy import Appraisal, Greedy
from edgeledger.controller.cells.search import Search
from edgeledger.controller.cells.spaces import Array, Decision, Observation, Stage
from edgeledger.controller.trust import NO_REPUTATION, why_no_audit
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class Caution:
    """The defaults were tuned on training seeds of `trust`, with its adversaries and without them."""

    memory_s: float = 15.0
    """An order that was sent, or left unanswered, this long ago counts half."""
    benefit_orders: float = 3.0
    """Each server counts as having answered this many orders lately."""
    reputation_weight: float = 0.3
    """The risk of a server with no reputation left. It falls to 0 at the reputation of an unknown one."""
    risk_wait_s: float = 12.0
    """How much longer a task would rather wait than go to a server whose risk is 1."""
    risk_cost: float = 8.0
    """What a task on such a server costs a candidate, in tasks' pay."""
    liar_risk: float = 0.05
    """The least risk of a server that has been caught in a lie."""
    doubted_risk: float = 0.04
    """From this risk on, a server is doubted: it is seated only for want of others."""
    least_audit: float = 0.1
    """The share that is checked of a server in the best standing."""
    doubt_audit: float = 0.3
    """What is added to that for a server with no reputation."""
    most_load: float = 0.85
    """Checks may fill the trusted servers up to this share of their cycles, at the workload's mean rate."""
    scarce_audit: float = 0.03
    """The mean share that is checked even where that leaves no room."""
    busy_wait_s: float = 1.0
    """Checks stop when tasks wait this long for a CPU, on average over the live servers."""


class TrustAware:
    """It has a memory, so it follows one batch of episodes from slot to slot, until they start again."""

    def __init__(self, scenario: Scenario, caution: Caution | None = None) -> None:
        self._scenario, self._caution = scenario, caution or Caution()
        self._planner = _WaryGreedy(scenario, self._caution)
        self._rated_hz = np.array([server.speed for server in scenario.servers])
        self._demand_hz = max(scenario.workload.mean_rate * scenario.cells.count * scenario.workload.mean_cycles, 1.0)
        self._history: _History | None = None

    def decide(self, observation: Observation) -> Decision:
        if not self._history or not self._history.goes_on_with(observation):
            self._history = _History(self._scenario, observation, self._caution.memory_s)
        history = self._history
        history.note_observation(observation, lying=observation.speed_hz > 1.001 * self._rated_hz)
        believed = self._believed(observation, history)
        self._planner.risk = self._risk(observation, history)
        decision = self._planner.decide(believed)
        history.note_decision(observation, decision)
        return decision if why_no_audit(self._scenario) else replace(decision, audit=self._audit(believed))

    def _believed(self, seen: Observation, history: "_History") -> Observation:
        """The observation, with what cells saw in place of the reports that cannot be trusted.

        Those are a known liar's, and any of an empty queue while cells wait for several results.
        """
        waiting = (seen.task_stage == Stage.AT_SERVER)[..., None] & _is_at(seen.task_server, len(self._rated_hz))
        tasks, listed_cycles = waiting.sum(axis=1), (waiting * seen.task_cycles[..., None]).sum(axis=1)
        untrue = history.has_lied | ((seen.queue_tasks == 0) & (tasks > seen.cores + 1))
        speed_hz = np.minimum(seen.speed_hz, self._rated_hz)
        # Checks and redone work are in no task table, but they show in the time that results have lately taken.
        measured_cycles = self._scenario.workload.mean_cycles * seen.cores * (speed_hz / seen.service_hz - 1)
        queue_cycles = np.maximum(seen.queue_cycles, untrue * np.maximum(listed_cycles, measured_cycles))
        return replace(
            seen,
            speed_hz=speed_hz,
            queue_tasks=np.maximum(seen.queue_tasks, untrue * tasks),
            queue_cycles=queue_cycles,
        )

    def _risk(self, seen: Observation, history: "_History") -> Array:
        """[B,S]: about the chance that a task sent there is dropped or forged, beyond that at the safest server."""
        caution = self._caution
        dropping = history.unanswered / (np.maximum(history.orders, history.unanswered) + caution.benefit_orders)
        disrepute = caution.reputation_weight * (1 - seen.reputation / NO_REPUTATION)
        proven = (seen.mismatched > 0) | seen.convicted
        risk = np.max([dropping, disrepute, caution.liar_risk * history.has_lied, proven], axis=0)
        return (risk - np.where(seen.alive, risk, 1.0).min(axis=1, keepdims=True)).clip(min=0.0)

    def _audit(self, believed: Observation) -> Array:
        """[B,S]: more for a server with little reputation, and less for all as cycles get scarce or queues grow."""
        caution, alive = self._caution, believed.alive
        capacity_hz = (believed.speed_hz * believed.cores * alive).sum(axis=1).clip(min=1.0)
        wait_s = (believed.queue_cycles * alive).sum(axis=1) / capacity_hz
        room = (1 - wait_s / caution.busy_wait_s).clip(min=0.0)
        trusted_hz = (believed.speed_hz * believed.cores * self._planner.trusted(believed)).sum(axis=1)
        affordable = (caution.most_load * trusted_hz / self._demand_hz - 1).clip(min=caution.scarce_audit)
        wanted = caution.least_audit + caution.doubt_audit * (1 - believed.reputation)
        return wanted * (room * affordable / np.maximum(wanted.mean(axis=1), affordable))[:, None]


class _WaryGreedy(Greedy):
    """Rollouts expect no fault, so each candidate is also charged for the `risk` of the servers that it uses."""

    def __init__(self, scenario: Scenario, caution: Caution) -> None:
        super().__init__(scenario)
        self._caution = caution
        self.risk: Array = None

    def decide(self, observation: Observation) -> Decision:
        # Moves take only live servers, so none seats a doubted one or gives it more tasks.
        trusted = replace(observation, alive=self.trusted(observation))
        placed = self.start(observation)
        start = replace(self._ledger.complete(trusted, placed.server), task_server=placed.task_server)
        search = Search(lambda candidates: self.appraise(observation, candidates).score, start)
        return search.climb(self._scenario, trusted, rounds=1, joint=self._tuning.joint)

    def trusted(self, seen: Observation) -> Array:
        return seen.alive & (self.risk < self._caution.doubted_risk)

    def start(self, seen: Observation) -> Decision:
        shunned_cycles = self._caution.risk_wait_s * self.risk * seen.speed_hz * seen.cores
        start = super().start(replace(seen, queue_cycles=seen.queue_cycles + shunned_cycles))
        self.rollouts.restore(seen)
        return start

    def appraise(self, seen: Observation, candidates: Decision) -> Appraisal:
        blind, scenario = super().appraise(seen, candidates), self._scenario
        tasks_at_risk = (blind.forecast.new_cycles * self.risk[:, None]).sum(axis=2) / scenario.workload.mean_cycles
        return replace(blind, score=blind.score - self._caution.risk_cost * tasks_at_risk / scenario.slot)


class _History:
    """[B,S]: who has lied, and counts that fade. The chain's evidence fades too, but is later and leaves out a cell."""

    def __init__(self, scenario: Scenario, first: Observation, memory_s: float) -> None:
        self._scenario, self._last, self._kept = scenario, first, 0.5 ** (scenario.slot / memory_s)
        self.orders, self.unanswered = np.zeros(first.alive.shape), np.zeros(first.alive.shape)
        self.has_lied = np.zeros(first.alive.shape, bool)

    def goes_on_with(self, seen: Observation) -> bool:
        return seen.slot.shape == self._last.slot.shape and bool((seen.slot > self._last.slot).all())

    def note_observation(self, seen: Observation, lying: Array) -> None:
        # A count falls when a live cell restarts, and a server that is down is not to blame for its silence.
        silences = (seen.unanswered - self._last.unanswered).clip(min=0) * (seen.alive & self._last.alive)
        self.orders, self.unanswered = self._kept * self.orders, self._kept * self.unanswered + silences
        self.has_lied |= lying
        self._last = seen

    def note_decision(self, seen: Observation, decision: Decision) -> None:
        scenario, servers, orders = self._scenario, decision.server, seen.new_tasks
        if width := decision.task_server.shape[1]:
            servers, orders = decision.task_server, np.arange(width) < orders.sum(axis=1, keepdims=True)
        elif scenario.leaves_at_once:  # The decision is for tasks that have yet to arise.
            orders = np.full(orders.shape, scenario.workload.mean_rate * scenario.slot)
        self.orders += (_is_at(servers, len(scenario.servers)) * orders[..., None]).sum(axis=1)


def _is_at(server: Array, servers: int) -> Array:
    """[B,N,S] from [B,N] indices. A cell's own CPU is none of them."""
    return server[..., None] == np.arange(servers)
