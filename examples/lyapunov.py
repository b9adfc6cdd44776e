"""Lyapunov drift-plus-penalty for `cells`: a larger V saves energy and lengthens the queues.

edgeledger compare examples/energy.yaml --policy earliest-finish lyapunov=examples/lyapunov.py:DriftPlusPenalty \
    --sweep policy.V=1,10,30,100
"""

import numpy as np

NEW, UPLOADING = 1, 2


class DriftPlusPenalty:
    """Each task goes where it adds least to the drift of the queues plus V times its energy in kJ.

    The queues are the seconds of work that each server and each cell's radio have yet to do. The Lyapunov function is
    half the sum of their squares, so adding `a` to a queue of `q` adds `a * (q + a / 2)` to the drift.
    """

    def __init__(self, scenario, V=10.0):
        if not all(server.power for server in scenario.servers):
            raise ValueError("every server needs a `power`, as in examples/energy.yaml")
        self.V = V
        self.kj_per_cycle = np.array(
            [(s.power.busy - s.power.idle) / (s.cores * s.speed) / 1000 for s in scenario.servers]
        )

    def decide(self, observation):
        seen, servers = observation, []
        hz, new = seen.speed_hz * seen.cores, seen.task_stage == NEW
        on_the_way = (seen.task_stage == UPLOADING) & (seen.task_server >= 0)
        coming = np.bincount(seen.task_server[on_the_way], seen.task_cycles[on_the_way], len(hz))
        server_s, radio_s = (seen.queue_cycles + coming) / hz, seen.channel_backlog_s
        for cell, bits, cycles in zip(seen.task_cell[new], seen.task_bits[new], seen.task_cycles[new], strict=True):
            work_s, upload_s = cycles / hz, bits / seen.route_bps[cell]
            drift = work_s * (server_s + work_s / 2) + upload_s * (radio_s[cell] + upload_s / 2)
            best = np.where(seen.alive, drift + self.V * cycles * self.kj_per_cycle, np.inf).argmin()
            server_s[best] += work_s[best]
            radio_s[cell] += upload_s[best]
            servers.append(best)
        return {"task_server": servers, "log": {"backlog_s": server_s}}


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
