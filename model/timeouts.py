"""How long live nodes wait. The ledger's first timeout is the slack, a block's crossing and four delays."""

from edgeledger.scenario.schema.scenario import Scenario

_HOST_SLACK_S = 0.5
MAX_ATTEMPTS = 4
"""At sending a part. After that its task has failed."""
PROBES_UNANSWERED = 3
"""A cell gives a silent server up once it has asked this many times."""
REPORT_WAIT = 0.25
"""The share of a slot for which the controller awaits a missing report."""


def view_slack_s(scenario: Scenario) -> float:
    """Room for the host's jitter, and for the proposer and then a validator to finish a large task and verify."""
    ledger, workload = scenario.ledger, scenario.workload
    if scenario.problem == "devices":
        block_bits = scenario.devices.record_ratio * scenario.devices.count * workload.mean_bits + ledger.header_size
        cycles = block_bits * scenario.devices.verify_cycles_per_bit
    else:
        records = min(ledger.capacity(max(ledger.block_sizes)), 10 * workload.mean_rate * scenario.cells.count)
        cycles = 2 * workload.mean_cycles + records * (ledger.signature_cycles + 2 * ledger.mac_cycles)
    return _HOST_SLACK_S + 2 * cycles / min(scenario.servers[edge].speed for edge in scenario.edges)


def slowest_link_bps(scenario: Scenario) -> float:
    """The slowest rate between two edge servers."""
    edges = {scenario.servers[edge].name for edge in scenario.edges}
    stated = [pair.rate for pair in scenario.links.pairs if pair.rate and edges.issuperset(pair.between)]
    return min([*scenario.links.rates, *stated])


def decision_wait_s(slot_s: float, delay_s: float) -> float:
    """How long a cell waits for a slot's decision before it goes on with the last one."""
    return slot_s / 2 + 2 * delay_s


def probe_interval_s(longest_delay_s: float) -> float:
    """How often a cell asks a server about overdue orders."""
    return max(0.5, 4 * longest_delay_s)
