"""Adversaries that are meant to beat the defence, for `trust-lead`."""

import numpy as np


class Once:
    """A sleeper. It behaves for 40 s, forges whatever comes to it in one second, and behaves again."""

    def forges(self, scenario, world, random):
        return (world.created_s >= 40) & (world.created_s < 41)


class OneCell:
    """It drops every other order of the first cell, and serves the rest well."""

    def drops(self, scenario, world, random):
        return (world.cell == 0) & (np.arange(len(world.cell)) % 2 == 0)
