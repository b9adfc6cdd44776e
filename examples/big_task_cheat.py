"""An adversary of your own. It earns a good name first, and then forges the tasks that would cost it the most.

edgeledger run factory --policy greedy --set ledger.audit_share=0.1 \\
    --set 'faults=[{at: 0 s, adversary: edge-2, code: "examples/big_task_cheat.py:BigTaskCheat"}]'
"""

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World


class BigTaskCheat:
    def forges(self, scenario: Scenario, world: World, random: np.random.Generator) -> NDArray[np.bool_]:
        """For each task: whether it gets a made-up result, should it come to this server."""
        return (world.created_s >= scenario.duration / 3) & (world.cycles >= np.quantile(world.cycles, 0.75))

    def lies(self, scenario: Scenario, world: World, random: np.random.Generator) -> NDArray[np.bool_]:
        """For each slot: whether it reports an empty queue and twice its speed, to attract work."""
        return np.arange(scenario.slots) * scenario.slot >= scenario.duration / 3
