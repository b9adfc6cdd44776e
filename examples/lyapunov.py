"""Lyapunov drift-plus-penalty for `cells`: a larger V saves energy and lengthens the queues.

edgeledger compare examples/energy.yaml --policy earliest-finish lyapunov=examples/lyapunov.py:DriftPlusPenalty \
    --sweep policy.V=1,10,100,1000
"""

import numpy as np

NEW, UPLOADING = 1, 2


class DriftPlusPenalty:
    """Each task goes where it adds least to the queues' drift plus V times the energy.

    The Lyapunov function is the sum of the squared queues, each divided by its server's speed. A cycle then adds its
    server's backlog to the drift, so V is the milliseconds of backlog that are worth one joule for each Gcycle.
    """

    def __init__(self, scenario, V=10.0):
        if not all(server.power for server in scenario.servers):
            raise ValueError("every server needs a `power`, as in examples/energy.yaml")
        self.V = V
        self.joules_per_gcycle = np.array(
            [1e9 * (s.power.busy - s.power.idle) / (s.cores * s.speed) for s in scenario.servers]
        )

    def decide(self, observation):
        ms_per_cycle = 1000 / (observation.speed_hz * observation.cores)
        on_the_way = (observation.task_stage == UPLOADING) & (observation.task_server >= 0)
        coming = np.bincount(
            observation.task_server[on_the_way], observation.task_cycles[on_the_way], len(ms_per_cycle)
        )
        backlog_ms = (observation.queue_cycles + coming) * ms_per_cycle
        penalty = np.where(observation.alive, self.V * self.joules_per_gcycle, np.inf)
        servers = []
        for cycles in observation.task_cycles[observation.task_stage == NEW]:
            added_ms = cycles * ms_per_cycle
            servers.append((backlog_ms + added_ms / 2 + penalty).argmin())
            backlog_ms[servers[-1]] += added_ms[servers[-1]]
        return {"task_server": servers, "log": {"backlog_ms": backlog_ms}}


class EnergyBudget(DriftPlusPenalty):
    """Keeps the tasks' mean power within a budget. A virtual queue of the joules spent beyond it takes V's place."""

    def __init__(self, scenario, budget_w=200.0, step=0.5):
        super().__init__(scenario, V=0.0)
        self.budget_j, self.step, self.slot_s = budget_w * scenario.slot, step, scenario.slot
        self.excess_j, self.spent_j = 0.0, []

    def feedback(self, feedback):
        self.spent_j.append(feedback.tasks["energy_j"].sum())
        self.excess_j = max(self.excess_j + self.spent_j[-1] - self.budget_j, 0.0)
        self.V = self.step * self.excess_j

    def decide(self, observation):
        answer = super().decide(observation)
        answer["log"]["excess_j"] = self.excess_j
        return answer

    def measures(self):
        return {"Mean power (W)": np.mean(self.spent_j) / self.slot_s}
