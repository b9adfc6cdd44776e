"""A reward function: edgeledger run --on twin --set reward.function=examples/deadline_reward.py:slack"""

import numpy as np


def slack(tasks):
    """Pay the share of its deadline that a task leaves unused, down to -1, which is also the price of a lost one."""
    return np.nan_to_num(1 - tasks["latency_s"] / tasks["deadline_s"], nan=-1).clip(min=-1)
