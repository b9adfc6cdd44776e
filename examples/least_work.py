"""A policy for `cells`: edgeledger run --on twin --policy examples/least_work.py:LeastWork"""

import numpy as np

from edgeledger.scenario.world import uplink_bps


class LeastWork:
    """Send each cell's tasks where they would be done first, and seat the best-connected validators."""

    def __init__(self, scenario):
        self.uplink_bps, self.edges, self.ledger = uplink_bps(scenario), np.array(scenario.edges), scenario.ledger

    def decide(self, observation):
        queue_cycles, servers = observation.queue_cycles, []
        for cell, (bits, cycles) in enumerate(zip(observation.new_bits, observation.new_cycles, strict=True)):
            done_s = bits / self.uplink_bps[cell] + (queue_cycles + cycles) / observation.speed_hz
            servers.append(np.where(observation.alive, done_s, np.inf).argmin())
            queue_cycles[servers[-1]] += cycles
        slowness = (1 / observation.link_bps[self.edges][:, self.edges]).sum(axis=1) + ~observation.alive[self.edges]
        validators = self.edges[slowness.argsort()[: self.ledger.validators]]
        return {"server": servers, "validators": validators, "block_size": len(self.ledger.block_sizes) // 2}
