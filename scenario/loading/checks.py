"""What must hold between the keys of a scenario, and within its limits."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from edgeledger.scenario import limits
from edgeledger.scenario.loading.document import Tree
from edgeledger.scenario.loading.mistakes import Mistake, named_nodes
from edgeledger.scenario.loading.network_checks import link_faults, network_mistakes, radio_rates
from edgeledger.scenario.loading.real_work import function_mistakes, measured_mistakes
from edgeledger.scenario.names import CONTROLLER
from edgeledger.scenario.schema.drawn import RandomServer, bounds_s, candidates
from edgeledger.scenario.schema.faults import ADVERSARY_KINDS, LINK_KINDS
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.units import BITS, CYCLES, TIME
from edgeledger.scenario.schema.workload import Demand
from edgeledger.scenario.world.radio import delays_s, uplink_bps

_SERVER_FAULTS = ("slow", *ADVERSARY_KINDS)
_ONE_A_SLOT = "this needs `devices.tasks: workload`; as it is, each device has one task in each slot"


def mistakes(scenario: Scenario) -> Iterator[Mistake]:
    checks = (
        _times,
        _servers,
        _ledger,
        _classes,
        _demands,
        _totals,
        _pairs,
        radio_rates,
        network_mistakes,
        _decision_time,
        _radio,
        _faults,
        link_faults,
        _plugins,
        function_mistakes,
        measured_mistakes,
    )
    for check in checks:
        yield from check(scenario)


def misplaced_files(scenario: Scenario) -> Iterator[Mistake]:
    """Data files that this scenario cannot use. Check for them before any file is read."""
    workload, devices = scenario.workload, scenario.problem == "devices"
    if devices and scenario.cells.sites:
        yield ("cells", "sites"), "this is for the cells problem; see devices.sites and devices.movement"
    if not devices and (scenario.devices.sites or scenario.devices.movement):
        yield ("devices",), "its files are for the devices problem; start from `extends: mobile`"
    if workload.trace and workload.counts:
        yield ("workload", "counts"), "give trace or counts, not both"
    key, tasks = ("trace", workload.trace) if workload.trace else ("counts", workload.counts)
    if tasks and scenario.one_task_a_slot:
        yield ("workload", key), _ONE_A_SLOT
    if tasks and workload.classes:
        yield ("workload", "classes"), f"tasks from a file have no class; remove the classes or the {key}"
    if tasks and (tasks.cell if devices else tasks.device):
        given, right = ("cell", "device") if devices else ("device", "cell")
        yield ("workload", key, given), f"in this problem tasks come from {right}s; name the column with `{right}`"


def misleading_nulls(scenario: Scenario, tree: Tree) -> Iterator[Mistake]:
    """In `workload`, null turns these keys off. In a class it would bring the workload's value, which is the opposite.

    `scenario` must have been validated from `tree`, which alone tells a null from a key that was left out.
    """
    for index in range(len(scenario.workload.classes)):
        given = tree["workload"]["classes"][index]
        for key in ("burst", "result_size"):
            if key in given and given[key] is None and getattr(scenario.workload, key):
                fix = f"set workload.{key} to null, and give it to the classes that need it"
                yield ("workload", "classes", index, key), f"null would give this class the workload's {key}; {fix}"


def _times(scenario: Scenario) -> Iterator[Mistake]:
    slot = TIME.format(scenario.slot)
    for key in ("duration", "drain"):
        if getattr(scenario, key) / scenario.slot > limits.SLOTS:
            yield (key,), f"the limit is {limits.SLOTS:,} slots of {slot}; shorten it, or lengthen slot"
    if not math.isclose(scenario.slots * scenario.slot, scenario.duration):
        fix = TIME.format(max(scenario.slots, 1) * scenario.slot)
        yield ("duration",), f"must be a whole number of slots of {slot}, like {fix}"
    if scenario.warmup > (scenario.slots - 1) * scenario.slot * (1 + 1e-9):
        yield ("warmup",), f"leaves no slot of the {TIME.format(scenario.duration)} run; shorten it"


def _servers(scenario: Scenario) -> Iterator[Mistake]:
    if len(scenario.servers) > limits.SERVERS or any(server.count for server in scenario.servers):
        yield ("servers",), f"the limit is {limits.SERVERS} servers"
    if not scenario.edges:
        yield ("servers",), "at least one server must have `tier: edge`"
    names, ids = {CONTROLLER, *scenario.cell_nodes}, set()
    for server in scenario.servers:
        if server.name in names or server.node in ids:
            yield ("servers", server.name, "name"), f"another node is already called {server.name}; rename this one"
        if not server.position and (scenario.problem == "devices" or (scenario.cells.sites and server.tier == "edge")):
            yield ("servers", server.name, "position"), "distances need it; give it like [333 m, 666 m], or give sites"
        names.add(server.name)
        ids.add(server.node)


def _ledger(scenario: Scenario) -> Iterator[Mistake]:
    ledger, edges = scenario.ledger, len(scenario.edges)
    if ledger.validators > edges and ledger.consensus != "none":
        problem = f"{ledger.validators} validators need as many edge servers, and there are {edges}"
        yield ("ledger", "validators"), f"{problem}; set it to {edges} or fewer, or add edge servers"
    for index, bits in enumerate(ledger.block_sizes):
        if bits > limits.BLOCK_BITS:
            yield ("ledger", "block_sizes", index), f"the limit is {BITS.format(limits.BLOCK_BITS)}"
        if scenario.problem == "cells" and ledger.capacity(bits) < 1:
            least = BITS.format(ledger.header_size + ledger.record_size)
            problem = f"{BITS.format(bits)} is too small for the header and one record"
            yield ("ledger", "block_sizes", index), f"{problem}; make it at least {least}, or lower record_size"


def _classes(scenario: Scenario) -> Iterator[Mistake]:
    names = [each.name for each in scenario.workload.classes]
    if names and scenario.one_task_a_slot:
        yield ("workload", "classes"), _ONE_A_SLOT
    for index, name in enumerate(names):
        if name in names[:index]:
            yield ("workload", "classes", index, "name"), f"another class is already called {name}; rename this one"


def _demands(scenario: Scenario) -> Iterator[Mistake]:
    classes = scenario.workload.classes
    for index, demand in enumerate(scenario.workload.demands):
        for key, problem in _demand(scenario, demand):
            own = classes and getattr(classes[index], key) is not None
            yield ("workload", "classes", index, key) if own else ("workload", key), problem


def _demand(scenario: Scenario, demand: Demand) -> Iterator[tuple[str, str]]:
    drawn = not (scenario.one_task_a_slot or scenario.workload.trace)
    if drawn and isinstance(demand.rate, tuple) and len(demand.rate) != scenario.sources:
        problem = f"it lists {len(demand.rate):,}, and {scenario.problem}.count is {scenario.sources:,}"
        yield "rate", f"{problem}; give one rate for each, or a single rate with no list"
    for key, what, bits in (("size", "task", demand.size), ("result_size", "result", demand.result_size)):
        if bits and bits.bounds[1] > limits.PAYLOAD_BITS:
            problem = f"a {what} could have {bits.bounds[1] / 8e6:,.0f} MB, and the limit is {bits.limit / 8e6:.0f} MB"
            tail = bits.lognormal or bits.pareto
            fix = "; cutting the tail there would lower its mean, so give a `max`" if tail and not tail.max else ""
            yield key, problem + fix
        if bits and bits.bounds[1] < 1:
            yield key, "is under one bit; the prefix for millions is a capital M"
    most_cycles = demand.cycles.bounds[1] if demand.cycles else demand.size.bounds[1] * (demand.cycles_per_bit or 0)
    if most_cycles and not 1 <= most_cycles <= limits.TASK_CYCLES:
        key = "cycles" if demand.cycles else "cycles_per_bit"
        yield key, f"a task takes from 1 cycle to the limit of {CYCLES.format(limits.TASK_CYCLES)}"


def _totals(scenario: Scenario) -> Iterator[Mistake]:
    workload = scenario.workload
    one_burst = max(each.burst.rate * scenario.slot if each.burst else 0 for each in workload.demands)
    if (tasks := max(scenario.expected_tasks, one_burst)) > limits.TASKS:
        rate_key = ("workload", "classes" if workload.classes else "rate")
        path = ("devices", "count") if scenario.one_task_a_slot else rate_key
        yield path, f"the run would have {tasks:.3g} tasks, and the limit is {limits.TASKS:,}; lower it or duration"
    if workload.has_graphs:
        each_task = [len(graph.names) if graph else 1 for graph in workload.graphs]
        if (steps := scenario.offered_per_s.sum(axis=1) @ each_task * scenario.duration) > limits.TASKS:
            problem = f"the run would have {steps:.3g} steps, and the limit is {limits.TASKS:,}"
            yield ("workload", "classes"), f"{problem}; lower the rate of the classes with graphs, or duration"
    if scenario.devices.movement and not scenario.expected_tasks and workload.mean_rate:
        problem = "a device makes tasks only from its first row to its last, which leaves none in this run"
        yield ("devices", "movement"), f"{problem}; check `start`, or use devices.sites for devices that stand still"
    if scenario.problem == "devices":
        decided = scenario.slots * scenario.devices.count
        if decided > limits.DEVICE_SLOTS:
            yield ("duration",), f"the limit for slots times devices is {limits.DEVICE_SLOTS:,}; shorten it"
        if max(tasks, decided) * (len(scenario.servers) + 1) > limits.PARTS:
            what = "tasks" if tasks >= decided else "slots times devices"
            yield ("duration",), f"the limit for {what} times (servers + 1) is {limits.PARTS:,}; shorten it"
    slots = scenario.slots + scenario.drain_slots
    if slots * scenario.cells.count > limits.CELL_SLOTS:
        yield ("duration",), f"the limit for slots times cells is {limits.CELL_SLOTS:,}; shorten it"
    if slots * len(scenario.servers) ** 2 > limits.LINK_STATES:
        yield ("duration",), f"the limit for slots times servers squared is {limits.LINK_STATES:,}; shorten it"


def _pairs(scenario: Scenario) -> Iterator[Mistake]:
    nodes, seen = scenario.node_index, set()
    for index, pair in enumerate(scenario.links.pairs):
        path = ("links", "pairs", index, "between")
        yield from named_nodes(pair.between, nodes, path)
        if frozenset(pair.between) in seen:
            yield path, "this pair is already listed, and a link is the same both ways; keep one of the two"
        if pair.rate is None and pair.delay is None:
            yield path[:-1], "give a rate, a delay or both"
        seen.add(frozenset(pair.between))


def _decision_time(scenario: Scenario) -> Iterator[Mistake]:
    if not scenario.decision_time:
        return
    delay_s = float(delays_s(scenario)[-1].max())
    if scenario.decision_time + 2 * delay_s >= scenario.slot:
        delays = f"with the controller's delay of {TIME.format(delay_s)} each way, " * bool(delay_s)
        problem = f"{delays}a decision would not arrive within its slot of {TIME.format(scenario.slot)}"
        yield ("decision_time",), f"{problem}; shorten it, or lengthen slot"


def _radio(scenario: Scenario) -> Iterator[Mistake]:
    if scenario.problem != "cells":
        return
    with np.errstate(over="ignore"):
        rates = uplink_bps(scenario)
    for cell, server in np.argwhere((rates < 1) | np.isinf(rates))[:1]:
        link = f"{scenario.cell_nodes[cell]} would reach {scenario.servers[server].name}"
        yield ("radio",), f"{link} at {rates[cell, server]:.3g} bit/s; check power, gain and noise"


def _faults(scenario: Scenario) -> Iterator[Mistake]:
    nodes, targets = scenario.node_index, scenario.target_index
    labelled, spells = dict[str, tuple[str, ...]](), 0.0
    for index, fault in enumerate(scenario.faults):
        path = ("faults", index, fault.kind)
        yield from named_nodes(fault.targets, targets if fault.kind in LINK_KINDS else nodes, path)
        draws = [target for target in fault.given_targets if isinstance(target, RandomServer)]
        if any(label and times > 1 for label, times in Counter(draw.label for draw in draws).items()):
            yield path, "names one draw twice; give each a label of its own"
        for draw in draws:
            choice = candidates(draw, scenario.servers)
            yield from named_nodes(choice, nodes, path)
            if draw.label and set(labelled.setdefault(draw.label, choice)) != set(choice):
                yield path, f"the draws with the label {draw.label} are one draw; give them the same choice"
        names = [name for target in fault.given_targets for name in candidates(target, scenario.servers)]
        if fault.kind in _SERVER_FAULTS and any(nodes.get(name, 0) >= len(scenario.servers) for name in names):
            yield path, f"only a server can have this fault, like {scenario.servers[0].name}"
        if len(fault.targets) == len(nodes):
            yield path, "lists every node; list only those on one side"
        spells += max(scenario.duration - bounds_s(fault.at)[0], 0.0) / fault.every if fault.every else 1
        if spells > limits.FAULTS:
            yield ("faults", index), f"the limit is {limits.FAULTS:,} faults, with their repeats; lengthen `every`"
            return


def _plugins(scenario: Scenario) -> Iterator[Mistake]:
    for name, files in Counter(file.name for file in scenario.plugin_files).items():
        if files > 1:
            yield (), f"two different files are called {name}, and nodes find them by name; rename one"
