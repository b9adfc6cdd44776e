"""How much each link of a network was used."""

import numpy as np
import polars as pl

from edgeledger.model.episode import Episode
from edgeledger.model.network import network_of
from edgeledger.scenario.schema.scenario import Scenario


def link_table(episode: Episode, scenario: Scenario) -> pl.DataFrame:
    """A row for each direction of each radio and each link that has a rate.

    `load` is the time for which the link was booked, over the time played. Above 1, its queue grew.
    """
    network, use = network_of(scenario), episode.links
    links, names = network.links, pl.Series(list(scenario.target_index))
    played_s = max(len(episode.slots["slot"]), 1) * scenario.slot
    columns = {
        "from": names.gather(links["tail"].astype(np.int64)),
        "to": names.gather(links["head"].astype(np.int64)),
        "kind": np.where(np.arange(len(links)) < 2 * network.cells, "radio", "wired"),
        "rate_bps": links["rate_bps"].copy(),
        "delay_s": links["delay_s"].copy(),
        "messages": use["messages"].astype(np.int64),
        "bits": use["bits"].round().astype(np.int64),
        "busy_s": use["busy_s"],
        "load": use["busy_s"] / played_s,
        "mean_wait_s": use["waited_s"] / np.maximum(use["messages"], 1),
    }
    return pl.DataFrame(columns).filter(pl.col("rate_bps").is_finite())
