"""A reward function with a price on two of `factory`'s servers.

edgeledger train factory --set reward.function=examples/rented_servers.py:profit --out rented.safetensors
"""

import numpy as np

RENTED = [3, 5]  # In `factory`, these are edge-4 and the cloud.
PRICE_PER_GCYCLE = 1.0


def profit(tasks):
    """Pay as the objective `deadline` does, less the rent of a task that became final on a rented server."""
    on_time, final = tasks["outcome"] == 0, tasks["outcome"] <= 1
    pay = np.where(on_time, 1 - tasks["latency_s"] / (2 * tasks["deadline_s"]), -2)
    rent = PRICE_PER_GCYCLE * tasks["cycles"] / 1e9 * np.isin(tasks["server"], RENTED)
    return pay - rent * final
