"""Each server's reputation over a run, as a table."""

import numpy as np
import polars as pl

from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.faults import ADVERSARY_KINDS
from edgeledger.scenario.schema.scenario import Scenario


def concerns_trust(episode: Episode, scenario: Scenario) -> bool:
    """Whether the run had adversaries or checks."""
    trust = episode.trust
    return bool(trust and (trust.checks or any(fault.kind in ADVERSARY_KINDS for fault in scenario.faults)))


def reputation_table(episode: Episode, scenario: Scenario) -> pl.DataFrame | None:
    """A row for each slot, with the chain's figures at its end. None for a run without adversaries or checks."""
    trust = episode.trust
    if not trust or not concerns_trust(episode, scenario):
        return None
    slots = np.arange(len(trust.reputation))
    columns = {f"reputation_{server.node}": trust.reputation[:, at] for at, server in enumerate(scenario.servers)}
    return pl.DataFrame({"slot": slots, "end_s": (slots + 1) * scenario.slot, **columns})
