"""Fits what real nodes spend on each message. Emulated links hide that time inside their delays, and real ones do not.

The twin has no keys for overheads, so each goes into the rate or the delay that has the same effect.
"""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from edgeledger.experiment.calibrating.fitted import Fitted, rounded
from edgeledger.experiment.calibrating.link_keys import with_links
from edgeledger.experiment.calibrating.links import Link, LinkFit
from edgeledger.experiment.calibrating.observed import ObservedRun
from edgeledger.experiment.calibrating.replay import mean_times, replayed_times
from edgeledger.model.capacity import agreement_hops
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.units import BITS, TIME

_TRIED_S = np.append(0.0, np.geomspace(1e-5, 0.1, 81))
_LEAST_GAIN = 0.05
"""A cost for each upload is taken only if it removes this share of the squared error."""
_REPLAYS = 4
_LEAST_BLOCKS = 5
_LOSING = ("kill", "pause", "partition", "cut", "lose", "flaky", "cheat")
_CELL, _SERVERS, _CONTROLLER = "a cell's message", "a validator's message", "the controller's message"


def with_real_blocks(run: ObservedRun, scenario: Scenario) -> tuple[Scenario, list[Fitted]]:
    """A real proposal is not padded, and is as large as its records really are. Each block holds as many as before."""
    ledger = scenario.ledger
    if ledger.consensus == "none" or scenario.seats < 2:
        return scenario, []
    records, sent_bytes = run.blocks.select("records", "message_bytes").drop_nulls().to_numpy().T
    slope = np.polyfit(records, sent_bytes, 1)[0] if len(records) >= _LEAST_BLOCKS and np.ptp(records) else 0.0
    stated = Fitted("size", "a record", BITS, ledger.record_size, None, len(records), "too few blocks differed in size")
    if (bits := rounded(8 * slope / (scenario.seats - 1), 2)) < 8:
        return scenario.replace(ledger=ledger.replace(padding=False)), [stated]
    # The header stays below one record, so that it is the records that fill a block.
    header = min(ledger.header_size, bits)
    sizes = tuple(header + ledger.capacity(size) * bits for size in ledger.block_sizes)
    ledger = ledger.replace(padding=False, record_size=bits, header_size=header, block_sizes=sizes)
    return scenario.replace(ledger=ledger), [replace(stated, value=bits, remark="block sizes follow")]


def with_overheads(run: ObservedRun, scenario: Scenario, wires: LinkFit) -> tuple[Scenario, list[Fitted]]:
    """`wires` are the links as the frames' transits show them. The figures are those of the overheads alone."""
    if any(fault.kind in _LOSING for fault in run.summary.faults):
        why = "faults lengthened the times of this run, and the overheads cannot be told from that"
        return with_links(scenario, wires)[0], [Fitted("overhead", "every message", TIME, 0.0, None, remark=why)]
    wires, sending = _with_sending_cost(run, wires)
    live, tasks = mean_times(run.tasks, run.blocks, scenario), run.tasks["latency_s"].count()
    added_s, decided = dict.fromkeys((_CELL, _SERVERS, _CONTROLLER), 0.0), []
    waits, agrees = not scenario.leaves_at_once, scenario.ledger.consensus != "none" and scenario.seats > 1
    if waits and (took_s := run.summary.decision_wall_s) and scenario.decision_time < took_s < scenario.slot / 2:
        decided = [Fitted("time", "a decision", TIME, scenario.decision_time, rounded(took_s, 3), len(run.decisions))]
        scenario = scenario.replace(decision_time=rounded(took_s, 3))

    def built() -> Scenario:
        delays_s = {link: (each + added_s[_kind(scenario, link)], n) for link, (each, n) in wires.delays_s.items()}
        return with_links(scenario, replace(wires, delays_s=delays_s))[0]

    for _ in range(_REPLAYS):  # What the twin lacks in each stage is shared between the messages of that stage.
        twin = replayed_times(run, built())
        lacks_s = {name: 0.0 if math.isnan(live[name] - twin[name]) else live[name] - twin[name] for name in live}
        added_s[_CELL] += (lacks_s["upload"] + lacks_s["delivery"]) / 2
        added_s[_SERVERS] += agrees * lacks_s["agreement"] / (agreement_hops(scenario) - 1)
        added_s[_CONTROLLER] += waits * lacks_s["dispatch"] / 2
        added_s = {kind: max(seconds, 0.0) for kind, seconds in added_s.items()}
    samples = {_CELL: tasks, _SERVERS: agrees * len(run.blocks), _CONTROLLER: waits * len(run.decisions)}
    figures = [
        Fitted("overhead", kind, TIME, None, rounded(added_s[kind], 3), count, "added to the delays")
        for kind, count in samples.items()
        if count
    ]
    return built(), [*sending, *figures, *decided]


def _kind(scenario: Scenario, link: Link) -> str:
    return _SERVERS if link[1] < len(scenario.servers) else _CELL if link[1] < len(scenario.nodes) - 1 else _CONTROLLER


def _with_sending_cost(run: ObservedRun, wires: LinkFit) -> tuple[LinkFit, list[Fitted]]:
    """A cell makes and signs one upload after another, so that cost builds up in a batch as a lower rate would."""
    known = [(*link, rate, wires.delays_s[link][0]) for link, (rate, _) in wires.rates_bps.items()]
    links = pl.DataFrame(known, {"server": pl.Int64, "cell": pl.Int64, "bps": float, "delay_s": float}, orient="row")
    whole = [index for index, graph in enumerate(run.scenario.workload.graphs) if not graph]
    sent = run.tasks.drop_nulls(["upload_s", "bits"]).filter(pl.col("class").is_in(whole), pl.col("bits") > 0)
    sent = sent.join(links, on=["server", "cell"]).sort("cell", "dispatched_s", "task_id")
    if sent.is_empty():
        return wires, []

    def error(cost_s: float) -> float:
        """The variance of what the twin's radio leaves unexplained. The mean is left to the delay."""
        own_s = pl.col("bits") / pl.col("bps") + cost_s
        ends_s = own_s.cum_sum() + (pl.col("dispatched_s") - own_s.cum_sum() + own_s).cum_max()
        return float(sent.select((pl.col("ready_s") - pl.col("delay_s") - ends_s.over("cell")).var(0)).item())

    # It cannot be more than the quicker uploads take in all.
    most_s = max(float(np.quantile(sent["upload_s"].to_numpy(), 0.1)), 0.0)
    tried_s = _TRIED_S[: np.searchsorted(_TRIED_S, most_s, "right")]
    errors = np.array([error(cost_s) for cost_s in tried_s])
    if errors.min() >= (1 - _LEAST_GAIN) * errors[0]:
        return wires, []
    cost_s, servers = float(tried_s[errors.argmin()]), len(run.scenario.servers)
    added_s = cost_s / sent["bits"].to_numpy().mean()
    rates_bps = {
        link: (1 / (1 / rate + added_s * (link[1] >= servers)), n) for link, (rate, n) in wires.rates_bps.items()
    }
    figure = Fitted("overhead", "sending a task", TIME, None, rounded(cost_s, 2), len(sent), "lowers the cells' rates")
    return replace(wires, rates_bps=rates_bps), [figure]
