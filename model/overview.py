"""A scenario in a few lines: enough to see a wrong unit or an impossible load before running it."""

from typing import NamedTuple

from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.units import BITS, CYCLES, TIME


class OfferedLoad(NamedTuple):
    """What a scenario's workload asks for on average, bursts included."""

    tasks_per_s: float
    share: float
    """Of the cycles of all the servers."""


def offered_load(scenario: Scenario) -> OfferedLoad:
    tasks_per_s = scenario.expected_tasks / scenario.duration
    cores = [server.cores if scenario.problem == "devices" else 1 for server in scenario.servers]
    cycles_per_s = sum(server.speed * count for server, count in zip(scenario.servers, cores, strict=True))
    return OfferedLoad(tasks_per_s, tasks_per_s * scenario.workload.mean_cycles / cycles_per_s)


def overview(scenario: Scenario) -> list[str]:
    workload, ledger = scenario.workload, scenario.ledger
    tasks_per_s, share = offered_load(scenario)
    devices = f", {scenario.devices.count} devices" if scenario.problem == "devices" else ""
    bursts = " with bursts" if workload.burst and not workload.trace else ""
    bits, cycles = (float(f"{mean:.3g}") for mean in (workload.mean_bits, workload.mean_cycles))
    lines = [
        f"Nodes:  {len(scenario.servers)} servers ({len(scenario.edges)} edge), {scenario.cells.count} cells{devices}",
        f"Time:   {scenario.slots:,} slots of {TIME.format(scenario.slot)}",
        f"Tasks:  {tasks_per_s:,.4g} a second{bursts}, of {BITS.format(bits)} and {CYCLES.format(cycles)} on average",
        f"Load:   {share:.1%} of the servers' cycles",
    ]
    if ledger.consensus != "none":
        survived = f"surviving {ledger.validators // 3} crashed or {(ledger.validators - 1) // 3} Byzantine"
        lines.append(f"Ledger: {ledger.consensus}, {ledger.validators} validators, {survived}")
    return lines
