"""Which edge server each cell is nearest to."""

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Sites


def nearest_edge(scenario: Scenario) -> NDArray[np.int64]:
    """The index of each cell's nearest edge server."""
    edges = np.array(scenario.edges)
    if scenario.cells.sites:
        return np.asarray(edges[distances_m(scenario, scenario.cells.sites).argmin(axis=1)])
    return edges[np.arange(scenario.cells.count) % len(edges)]


def distances_m(scenario: Scenario, sites: Sites) -> NDArray[np.float64]:
    """[cells, edge servers]"""
    x_m, y_m = np.array([scenario.servers[edge].position for edge in scenario.edges], dtype=np.float64).T
    return np.asarray(np.hypot(sites.table["x"][:, None] - x_m, sites.table["y"][:, None] - y_m))
