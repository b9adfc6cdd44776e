"""Turns fitted links into a scenario's `links` section, and into the figures that are shown."""

import math
from collections.abc import Iterator
from itertools import combinations
from statistics import median_low

from edgeledger.experiment.calibrating.fitted import Fitted, rounded
from edgeledger.experiment.calibrating.links import Link, LinkFit
from edgeledger.scenario import limits
from edgeledger.scenario.schema.rates import RateFile
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sections import Pair
from edgeledger.scenario.schema.units import BIT_RATE, TIME
from edgeledger.scenario.world.radio import delays_s, radio_bps, radio_traces

_SAME_DELAY = 0.02
"""A delay this near to `links.delay` needs no pair of its own."""


def _links_in_use(scenario: Scenario) -> Iterator[tuple[Link, bool]]:
    """Each link whose delay has an effect, and whether its rate has one too."""
    servers, controller = len(scenario.servers), len(scenario.nodes) - 1
    for low, high in combinations(range(controller + 1), 2):
        if high == controller:
            yield (low, high), False
        elif low < servers <= high:
            yield (low, high), True
        elif high < servers and (scenario.ledger.consensus != "none" or scenario.workload.has_graphs):
            yield (low, high), scenario.workload.has_graphs or {low, high} <= set(scenario.edges)


def with_links(scenario: Scenario, fit: LinkFit) -> tuple[Scenario, list[Fitted]]:
    """Whatever `fit` lacks stays as the scenario has it."""
    names, servers, links = list(scenario.node_index), len(scenario.servers), scenario.links
    given = {tuple(sorted(map(names.index, pair.between))): pair.rate for pair in links.pairs}
    stated_s, stated_bps, traces = delays_s(scenario), radio_bps(scenario), radio_traces(scenario)[0]
    has_rate = dict(_links_in_use(scenario))
    delays, rates = {link: float(stated_s[link]) for link in has_rate}, {link: given.get(link) for link in has_rate}
    delay_figures, rate_figures = [], []
    for link in has_rate:
        (low, high), name = link, f"{names[link[1]]} to {names[link[0]]}"
        why = "uploads of one size, with no queue, do not tell rate from delay" if link in fit.confounded else ""
        delay_s, samples = fit.delays_s.get(link, (None, 0))
        if delay_s is not None:
            delays[link] = delay_s = rounded(round(delay_s, 6), 3)
        remark = "" if samples else why or "the run timed no message there"
        delay_figures.append(Fitted("delay", name, TIME, float(stated_s[link]), delay_s, samples, remark))
        if not has_rate[link] or (high < servers and links.emulate and not given.get(link)):
            continue
        rate_bps, samples = fit.rates_bps.get(link, (None, 0))
        remark = "at least" * (link in fit.too_fast) if samples else why or "the run timed no large message there"
        if high >= servers and traces[high - servers, low] >= 0:
            rate_bps, remark = None, "the rate follows a file"
        if rate_bps:
            rates[link] = rate_bps = rounded(max(rate_bps, 1.0))
        own = float(stated_bps[high - servers, low]) if high >= servers else given.get(link) or min(links.rates)
        assert not isinstance(own, RateFile)
        rate_figures.append(Fitted("rate", name, BIT_RATE, own, rate_bps, samples, remark))

    usual_s, pairs = median_low(delays.values()), []
    for link in has_rate:
        is_usual = math.isclose(delays[link], usual_s, rel_tol=_SAME_DELAY * (link in fit.delays_s))
        if rates[link] or not is_usual:
            keys = {"rate": rates[link], "delay": None if is_usual else delays[link]}
            pairs.append(Pair(between=(names[link[1]], names[link[0]])).replace(**keys))
    links = links.replace(delay=usual_s, pairs=tuple(pairs))
    between_servers = [link for link, used in has_rate.items() if used and link[1] < servers]
    if not links.emulate:
        measured = [fit.rates_bps[link][0] for link in between_servers if link in fit.rates_bps]
        if measured and len(measured) == len(between_servers):
            # No real link follows `links.rates`, but observations are scaled by them.
            links = links.replace(rates=tuple(sorted({rounded(min(measured)), rounded(max(measured))})))
    elif any(not given.get(link) for link in between_servers):
        moving, figures = _moving_rates(scenario, fit)
        links, rate_figures = links.replace(rates=moving), rate_figures + figures
    return scenario.replace(links=links), rate_figures + delay_figures


def _moving_rates(scenario: Scenario, fit: LinkFit) -> tuple[tuple[float, ...], list[Fitted]]:
    """`links.rates`. A run that saw fewer of them than the scenario lists cannot tell which it missed."""
    stated, name = scenario.links.rates, "links between servers"
    if not len(set(stated)) <= len(fit.moving_bps) <= limits.CHOICES:
        seen = ", ".join(BIT_RATE.format(rounded(rate, 3)) for rate, _ in fit.moving_bps[: limits.CHOICES]) or "none"
        why = f"the run did not see each of `links.rates` (it saw {seen})"
        return stated, [Fitted("list of rates", name, BIT_RATE, None, None, remark=why)]
    before = sorted(set(stated)) if len(set(stated)) == len(fit.moving_bps) else [None] * len(fit.moving_bps)
    figures = [
        Fitted("rate", name, BIT_RATE, own, rounded(rate), samples)
        for own, (rate, samples) in zip(before, fit.moving_bps, strict=True)
    ]
    rates = [rounded(rate) for rate, _ in fit.moving_bps]
    # In the scenario's order, since a seed draws places in that list.
    return tuple(rates[before.index(own)] for own in stated) if before[0] else tuple(rates), figures
