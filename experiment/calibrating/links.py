"""Fits each link's delay and rate to the times that messages took."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeledger.experiment.calibrating.observed import ObservedRun

Floats = NDArray[np.float64]
Link = tuple[int, int]
"""Two places in `Scenario.nodes`, the lower first. So a server comes before a cell, and the controller last."""

_DISTURBING = ("slow_link", "pause", "kill")
_SAME_RATE = 0.01
_GRAIN_S = 1e-9
_LEAST_SPREAD = 0.1
"""Sizes must differ by this share of their mean to tell a rate from a delay."""


@dataclass
class LinkFit:
    """What was determined, each with its number of samples."""

    delays_s: dict[Link, tuple[float, int]] = field(default_factory=dict)
    rates_bps: dict[Link, tuple[float, int]] = field(default_factory=dict)
    moving_bps: list[tuple[float, int]] = field(default_factory=list)
    """The rates that emulated links between servers moved among."""
    too_fast: set[Link] = field(default_factory=set)
    """The time of their bits is lost in the scatter of their delay, so the rate is only a lower bound."""
    confounded: set[Link] = field(default_factory=set)
    """They carried tasks, which do not tell the rate from the delay."""


def fit_links(run: ObservedRun) -> LinkFit:
    return _from_uploads(run) if run.transits is None else _from_transits(run, run.transits)


def _from_transits(run: ObservedRun, transits: pl.DataFrame) -> LinkFit:
    """Small messages give the delay, and what large ones take beyond it gives the rate."""
    scenario, fit, moving = run.scenario, LinkFit(), list[float]()
    servers, index = len(scenario.servers), scenario.node_index
    fixed = {tuple(sorted(index[name] for name in pair.between)) for pair in scenario.links.pairs if pair.rate}
    ends = {"low": pl.min_horizontal("from", "to"), "high": pl.max_horizontal("from", "to")}
    transits = transits.with_columns(**ends, arrived_s=pl.col("sent_s") + pl.col("transit_s"))
    transits = transits.filter(
        ~run.struck(_DISTURBING, "sent_s", "arrived_s", ["from", "to"]), pl.col("transit_s") >= 0
    )
    for link, rows in transits.partition_by("low", "high", as_dict=True).items():
        small, large = rows.filter(pl.col("bits") == 0), rows.filter(pl.col("bits") > 0, pl.col("to") < servers)
        if small.is_empty():
            continue
        low_s, delay_s, high_s = np.quantile(small["transit_s"].to_numpy(), [0.1, 0.5, 0.9]).tolist()
        fit.delays_s[link] = delay_s, len(small)
        bits, transit_s = large.filter(pl.col("transit_s") > 0).select("bits", "transit_s").to_numpy().T
        if not len(bits):
            continue
        bit_s = (transit_s - delay_s) / bits
        if scenario.links.emulate and link[1] < servers and link not in fixed:
            moving += (1 / bit_s[bit_s > 0]).tolist()
            continue
        scatter_s = _weighted_median(max(high_s - low_s, _GRAIN_S) / bits, bits)
        if (typical_s := _weighted_median(bit_s, bits)) < scatter_s:
            typical_s = max(typical_s, 0.0) + scatter_s
            fit.too_fast.add(link)
        fit.rates_bps[link] = 1 / typical_s, len(bits)
    rates = np.sort(moving)
    levels = np.split(rates, np.flatnonzero(np.diff(rates) > _SAME_RATE * rates[:-1]) + 1)
    fit.moving_bps = [(float(np.median(level)), len(level)) for level in levels if len(level)]
    return fit


def _weighted_median(values: Floats, weights: Floats) -> float:
    """A large message tells more of a rate than a small one does."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _from_uploads(run: ObservedRun) -> LinkFit:
    """For a run without transits. A cell sends one task at a time, so two kinds of upload can be timed exactly.

    One that follows straight on another to the same server arrives `bits / rate` after it. One that finds the radio
    free takes `bits / rate + delay`.
    """
    fit, same_order = LinkFit(), ["cell", "server", "dispatched_s", "ready_s"]
    sent = run.tasks.drop_nulls([*same_order, "bits"]).filter(pl.col("server") != pl.col("cell"), pl.col("bits") > 0)
    orders = sent.group_by(same_order).agg(pl.sum("bits")).sort("cell", "ready_s")
    before = {name: pl.col(name).shift().over("cell") for name in same_order}
    orders = orders.with_columns(
        follows=(before["server"] == pl.col("server")) & (before["dispatched_s"] == pl.col("dispatched_s")),
        alone=before["ready_s"].fill_null(0.0) <= pl.col("dispatched_s"),
        after_s=pl.col("ready_s") - before["ready_s"],
        took_s=pl.col("ready_s") - pl.col("dispatched_s"),
    ).filter(~run.struck(_DISTURBING, "dispatched_s", "ready_s", ["cell", "server"]))
    for link, rows in orders.partition_by("server", "cell", as_dict=True).items():
        following, (bits, took_s) = rows.filter("follows"), rows.filter("alone").select("bits", "took_s").to_numpy().T
        bit_s, samples = 0.0, len(following) or len(bits)
        if len(following):
            bit_s = float(np.median((following["after_s"] / following["bits"]).to_numpy()))
        elif len(bits) and np.ptp(bits) > _LEAST_SPREAD * bits.mean():
            larger = bits > bits.mean()
            bit_s = (np.median(took_s[larger]) - np.median(took_s[~larger])) / (
                np.median(bits[larger]) - np.median(bits[~larger])
            )
        if bit_s <= 0:
            fit.confounded.add(link)
            continue
        fit.rates_bps[link] = 1 / bit_s, samples
        if len(bits):
            fit.delays_s[link] = max(float(np.median(took_s - bits * bit_s)), 0.0), len(bits)
    return fit
