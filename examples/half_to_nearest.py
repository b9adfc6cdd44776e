"""A policy for `devices`: edgeledger run mobile --on twin --policy examples/half_to_nearest.py:HalfToNearest"""

import numpy as np


class HalfToNearest:
    """Each device keeps half of its task, and sends the rest to the nearest server at a fifth of its power."""

    def __init__(self, scenario):
        self.sites_m = np.array([server.position for server in scenario.servers])
        self.power_w = scenario.radio.power / 5

    def decide(self, observation):
        distances_m = np.linalg.norm(observation.positions_m[:, None] - self.sites_m, axis=-1)
        nearest = np.eye(len(self.sites_m))[distances_m.argmin(axis=1)]
        kept = np.full(len(nearest), 0.5)
        return {"shares": np.column_stack([kept, 0.5 * nearest]), "powers_w": self.power_w * nearest}
