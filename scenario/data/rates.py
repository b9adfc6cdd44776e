"""Read the rates of links and radios from files."""

import numpy as np

from edgeledger.scenario import limits
from edgeledger.scenario.data.mappings import record
from edgeledger.scenario.data.sheet import Floats, Sheet
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.rates import RateFile, RateTrace
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Table, Times
from edgeledger.scenario.schema.units import BIT_RATE

_PACKET_BITS = 12_000
"""Each line of a Mahimahi file is a chance to deliver 1,500 bytes."""
_LONGEST_MS = 1e12


def with_rates(scenario: Scenario) -> Scenario:
    read, radio = _Reader().read, scenario.radio
    rate = tuple(map(read, radio.rate)) if isinstance(radio.rate, tuple) else radio.rate and read(radio.rate)
    pairs = tuple(pair.replace(rate=read(pair.rate)) if pair.rate else pair for pair in scenario.links.pairs)
    scenario = scenario.replace(radio=radio.replace(rate=rate), links=scenario.links.replace(pairs=pairs))
    if network := scenario.network:
        links = tuple(link.replace(rate=read(link.rate)) if link.rate else link for link in network.links)
        scenario = scenario.replace(network=network.replace(links=links))
    return scenario


class _Reader:
    """Reads a file once, however many links start at their own time in it, and bounds what they hold together."""

    def __init__(self) -> None:
        self._traces: dict[str, tuple[RateTrace, int]] = {}
        self._changes = 0

    def read(self, rate: float | RateFile) -> float | RateFile:
        if not isinstance(rate, RateFile):
            return rate
        key = rate.model_dump_json(exclude={"start", "scale"})
        if key not in self._traces:
            self._traces[key] = _read(rate)
        trace, skipped = self._traces[key]
        self._changes += len(trace.bps)
        if self._changes > limits.RATE_CHANGES:
            raise BadInput(f"{rate.label}: the limit for all links and radios is {limits.RATE_CHANGES:,} rates")
        times_s, bps, period_s = _starting_at(trace, rate.start)
        if (mean := _mean_bps(trace) * rate.scale) < 1:
            raise BadInput(f"{rate.label}: its mean rate is {mean:.3g} bit/s, so nothing would arrive; check its rates")
        means = {"rate": mean, "period": period_s}
        table = Table.of_arrays({"time": times_s, "rate": bps * rate.scale}, means=means, skipped=skipped)
        return rate.replace(table=table)


def _read(source: RateFile) -> tuple[RateTrace, int]:
    """The trace without the rows that change nothing, and how many bad rows were skipped."""
    # A Mahimahi file has one column. No number holds this separator, so a line with two values is refused.
    sheet = Sheet(source.replace(time=Times(column=1, unit="ms"), separator="|") if source.format else source)
    sheet.set_window(sheet.good.copy())
    times_s, bps, period_s = _packets(sheet) if source.format else _rows(sheet, source)
    changes = np.append(True, bps[1:] != bps[:-1])
    trace = RateTrace(times_s[changes], bps[changes], period_s)
    record(source.short_label, f"{_mean_bps(trace) / 1e6:.4g} Mbit/s on average, repeated every {period_s:.6g} s")
    return trace, sheet.skipped


def _packets(sheet: Sheet) -> RateTrace:
    """A packet takes the millisecond that starts at its time. The last time ends the period, as in Mahimahi."""
    sheet.decimal = "."
    times_ms = sheet.unchecked_numbers(1)
    whole = (times_ms >= 0) & (times_ms <= _LONGEST_MS) & (times_ms == times_ms.round())
    sheet.require(1, whole, "is not a whole number of milliseconds from 0, as each line of a Mahimahi file is")
    _require_order(sheet, 1, times_ms)
    times_ms = times_ms[sheet.good]
    if not (period_ms := times_ms[-1]):
        raise BadInput(f"{sheet.source.label}: its last time is 0; the trace must last at least 1 ms")
    busy_ms, packets = np.unique(np.minimum(times_ms, period_ms - 1), return_counts=True)
    starts_ms = np.unique(np.concatenate([[0], busy_ms, busy_ms + 1]))
    starts_ms = starts_ms[starts_ms < period_ms]
    bps = np.zeros(len(starts_ms))
    bps[starts_ms.searchsorted(busy_ms)] = packets * _PACKET_BITS * 1000
    return RateTrace(starts_ms / 1000, bps, float(period_ms) / 1000)


def _rows(sheet: Sheet, source: RateFile) -> RateTrace:
    """Times count from the first row. Of rows with one time the last counts. The last two rates last equally long."""
    assert source.time
    assert source.rate
    times_s, bps = sheet.times_s(source.time), sheet.quantities(source.rate, BIT_RATE)
    sheet.require(source.rate.column, bps >= 0, "is below zero; write 0 for an outage")
    _require_order(sheet, source.time.column, times_s)
    times_s, bps = times_s[sheet.good], bps[sheet.good]
    times_s = (times_s - times_s[0]).round(6)  # A Unix time is no more exact than this.
    counts = np.append(times_s[1:] > times_s[:-1], True)
    times_s, bps = times_s[counts], bps[counts]
    return RateTrace(times_s, bps, float(2 * times_s[-1] - times_s[-2]) if len(times_s) > 1 else 1.0)


def _require_order(sheet: Sheet, column: str | int, times: Floats) -> None:
    latest = np.maximum.accumulate(np.where(sheet.good, times, -np.inf))
    sheet.require(column, times >= latest, "is earlier than a row above it; sort the rows by time")


def _mean_bps(trace: RateTrace) -> float:
    return float(np.diff(trace.times_s, append=trace.period_s) @ trace.bps / trace.period_s)


def _starting_at(trace: RateTrace, start_s: float) -> RateTrace:
    """The same rates, turned round so that `start_s` comes first."""
    times_s, bps, period_s = trace
    if not (start_s := start_s % period_s):
        return trace
    turned_s = (np.concatenate([times_s, times_s + period_s]) - start_s).round(9)
    first, stop = turned_s.searchsorted(0, "right") - 1, turned_s.searchsorted(round(period_s, 9))
    return RateTrace(turned_s[first:stop].clip(0), np.tile(bps, 2)[first:stop], period_s)
