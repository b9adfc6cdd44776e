"""The rule `trust-aware`: `greedy`, planning on what cells saw and not on what servers say, with a plan for checks."""

from dataclasses import dataclass, replace

import numpy as np

from edgeledger.controller.cells.greedy import Appraisal, Greedy
from edgeledger.controller.cells.spaces import Array, Decision, Observation, Stage
from edgeledger.controller.trust import NO_REPUTATION, why_no_audit
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class Caution:
    """The defaults were tuned on training seeds of `trust`, with its adversaries and without them."""

    memory_s: float = 8.0
    """An order that was sent, or left unanswered, this long ago counts half."""
    benefit_orders: float = 10.0
    """Each server counts as having answered this many orders lately."""
    reputation_weight: float = 0.3
    """The risk of a server with no reputation left. It falls to 0 at the reputation of an unknown one."""
    risk_wait_s: float = 6.0
    """How much longer a task would rather wait than go to a server whose risk is 1."""
    risk_cost: float = 3.0
    """What a task on such a server costs a candidate, in tasks' pay."""
    least_audit: float = 0.1
    """The share that is checked of a server in the best standing."""
    doubt_audit: float = 0.3
    """What is added to that for a server with no reputation."""
    busy_wait_s: float = 1.0
    """Checks stop when tasks wait this long for a CPU, on average over the servers that are in use."""


class TrustAware:
    """It remembers recent orders, so it follows one batch of episodes from slot to slot, until they start again."""

    def __init__(self, scenario: Scenario, caution: Caution | None = None) -> None:
        self._scenario, self._caution = scenario, caution or Caution()
        self._planner = _WaryGreedy(scenario, self._caution)
        self._rated_hz = np.array([server.speed for server in scenario.servers])
        self._orders: _RecentOrders | None = None

    def decide(self, observation: Observation) -> Decision:
        if not self._orders or not self._orders.goes_on_with(observation):
            self._orders = _RecentOrders(observation)
        self._orders.note_silences(observation, 0.5 ** (self._scenario.slot / self._caution.memory_s))
        believed = self.believed(observation)
        self._planner.risk = self._risk(observation, self._orders)
        decision = self._planner.decide(believed)
        self._orders.note_sent(observation, decision)
        return decision if why_no_audit(self._scenario) else replace(decision, audit=self.audit(believed))

    def believed(self, seen: Observation) -> Observation:
        """The observation, with what cells saw in place of each report that cannot be true.

        That is one of more than the server's rated speed, or of an empty queue while cells wait for several results.
        """
        waiting = (seen.task_stage == Stage.AT_SERVER)[..., None] & _is_at(seen.task_server, len(self._rated_hz))
        tasks, cycles = waiting.sum(axis=1), (waiting * seen.task_cycles[..., None]).sum(axis=1)
        untrue = (seen.speed_hz > 1.001 * self._rated_hz) | ((seen.queue_tasks == 0) & (tasks > seen.cores + 1))
        speed_hz = np.minimum(seen.speed_hz, self._rated_hz)
        # Checks and redone work are in no task table, but they show in the time that results have lately taken.
        measured_cycles = self._scenario.workload.mean_cycles * seen.cores * (speed_hz / seen.service_hz - 1)
        return replace(
            seen,
            speed_hz=speed_hz,
            queue_tasks=np.where(untrue, np.maximum(tasks, seen.queue_tasks), seen.queue_tasks),
            queue_cycles=np.where(untrue, np.maximum(cycles, measured_cycles), seen.queue_cycles),
        )

    def _risk(self, seen: Observation, orders: "_RecentOrders") -> Array:
        """[B,S]: about the chance that a task sent there is dropped or forged, beyond that at the safest server."""
        caution = self._caution
        dropping = orders.unanswered / (np.maximum(orders.sent, orders.unanswered) + caution.benefit_orders)
        disrepute = caution.reputation_weight * (1 - seen.reputation / NO_REPUTATION).clip(min=0.0)
        risk = np.where((seen.mismatched > 0) | seen.convicted, 1.0, np.maximum(dropping, disrepute))
        return (risk - np.where(seen.alive, risk, 1.0).min(axis=1, keepdims=True)).clip(min=0.0)

    def audit(self, believed: Observation) -> Array:
        """[B,S]: more for a server with little reputation, and less for all as the queues grow."""
        caution, alive = self._caution, believed.alive
        capacity_hz = (believed.speed_hz * believed.cores * alive).sum(axis=1).clip(min=1.0)
        wait_s = (believed.queue_cycles * alive).sum(axis=1) / capacity_hz
        room = (1 - wait_s / caution.busy_wait_s).clip(min=0.0)
        return (room[:, None] * (caution.least_audit + caution.doubt_audit * (1 - believed.reputation))).clip(max=1.0)


class _WaryGreedy(Greedy):
    """Rollouts expect no fault, so each candidate is also charged for the `risk` of the servers that it uses."""

    def __init__(self, scenario: Scenario, caution: Caution) -> None:
        super().__init__(scenario)
        self._caution = caution
        self.risk: Array = None

    def start(self, seen: Observation) -> Decision:
        shunned_cycles = self._caution.risk_wait_s * self.risk * seen.speed_hz * seen.cores
        start = super().start(replace(seen, queue_cycles=seen.queue_cycles + shunned_cycles))
        self.rollouts.restore(seen)
        return start

    def appraise(self, seen: Observation, candidates: Decision) -> Appraisal:
        blind, scenario = super().appraise(seen, candidates), self._scenario
        tasks_at_risk = (blind.forecast.new_cycles * self.risk[:, None]).sum(axis=2) / scenario.workload.mean_cycles
        return replace(blind, score=blind.score - self._caution.risk_cost * tasks_at_risk / scenario.slot)


class _RecentOrders:
    """[B,S] counts that fade. The chain's evidence fades too, but comes later and leaves out a cell."""

    def __init__(self, first: Observation) -> None:
        self.sent, self.unanswered = np.zeros(first.alive.shape), np.zeros(first.alive.shape)
        self._last = first

    def goes_on_with(self, seen: Observation) -> bool:
        return seen.slot.shape == self._last.slot.shape and bool((seen.slot > self._last.slot).all())

    def note_silences(self, seen: Observation, kept: float) -> None:
        """A count falls when a live cell restarts, and a server that is down is not to blame for its silence."""
        new = (seen.unanswered - self._last.unanswered).clip(min=0) * (seen.alive & self._last.alive)
        self.sent, self.unanswered, self._last = kept * self.sent, kept * self.unanswered + new, seen

    def note_sent(self, seen: Observation, decision: Decision) -> None:
        servers, orders = decision.server, seen.new_tasks
        if width := decision.task_server.shape[1]:
            servers, orders = decision.task_server, np.arange(width) < orders.sum(axis=1, keepdims=True)
        self.sent += (_is_at(servers, self.sent.shape[1]) * orders[..., None]).sum(axis=1)


def _is_at(server: Array, servers: int) -> Array:
    """[B,N,S] from [B,N] indices."""
    return server[..., None] == np.arange(servers)
