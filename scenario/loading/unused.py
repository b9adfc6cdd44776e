"""Which keys of a scenario have no effect on a given engine, so that none is ignored in silence."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.unused_network import idle_network_keys, idle_outputs
from edgeledger.scenario.schema.drawn import bounds_s
from edgeledger.scenario.schema.keys import holders, is_set, nearest, replaced_keys
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Table
from edgeledger.scenario.world.topology import access_servers

ENGINES = ("paper", "twin", "local", "docker", "swarm", "kubernetes")

_ONLY_FOR_PROBLEM = {
    "cells": (
        *("servers.buffer", "servers.power", "servers.price_per_gcycle"),
        *("cells.server_choice", "cells.buffer", "cells.speed", "cells.energy_coefficient"),
        *("radio.gain", "radio.interference", "ledger.timeout", "ledger.signature_cycles", "ledger.mac_cycles"),
        *("reward.objective", "reward.omega", "reward.penalty", "reward.energy_cost", "reward.price_cost"),
    ),
    "devices": ("devices", "servers.range"),
}
_ONLY_LIVE = ("work_scale", "time_scale", "workload.function", "execution", "links.emulate")
_ONLY_ON_PAPER = ("ledger.timeout", "devices.verifiers", "devices.poisson_lambda", "devices.scale_stakes")
_NOT_ON_PAPER = (
    "ledger.audit_share",
    *("drain", "decision_time", "links.delay", "links.pairs.delay", "servers.discipline"),
    *("workload.result_size", "workload.classes.result_size", "workload.classes.priority"),
)
_NOT_IN_ITS_PAPER = {
    "cells": ("ledger.padding", "cells.buffer"),
    "devices": ("ledger.validators", "ledger.intervals", "ledger.block_sizes", "ledger.record_size"),
}
_ONLY_WITH_A_LEDGER = (
    *("ledger.record_size", "ledger.header_size", "ledger.block_sizes", "ledger.padding", "ledger.timeout"),
    *("ledger.signature_cycles", "ledger.mac_cycles", "ledger.rule", "ledger.audit_share"),
    *("ledger.validators", "links.rates", "links.keep"),
)
_ONLY_WITH_CELL_SITES = ("servers.position", "radio.gain.near_distance", "radio.gain.path_loss")


def unused_keys(scenario: Scenario, engine: str) -> list[str]:
    """The keys that the scenario sets and `engine` cannot honour. Raises `BadInput` where it cannot run at all."""
    if engine not in ENGINES:
        raise BadInput(f"--on: there is no engine called {engine}; {nearest(engine, ENGINES)}")
    if engine == "paper":
        _refuse_on_paper(scenario)
    unused = [key for key in _other_problem(scenario) if _is_given(scenario, key)]
    unused += (f"{key} (it applies under {need})" for key, need in _switched_off(scenario) if _is_given(scenario, key))
    if scenario._cores_ignored:
        unused.append("servers.cores (in format 1 a server has one core; state format: 2 to use them)")
    unused += (key for key in _idle_keys(scenario, engine) if _is_changed(scenario, key))
    unused += (*_idle_items(scenario, engine), *idle_outputs(scenario), *_rows_left_out(scenario))
    return list(dict.fromkeys(unused))


def keys_not_saved(scenario: Scenario) -> dict[str, Any]:
    """Keys of the other problem, or of a mode that is off, that nobody gave, in the form of pydantic's `exclude`."""
    exclude: dict[str, Any] = {}
    for key in (*_other_problem(scenario), *dict(_switched_off(scenario))):
        if not _is_given(scenario, key):
            section, _, name = key.partition(".")
            if not name:
                exclude[section] = True
            elif section == "servers":
                exclude.setdefault(section, {"__all__": set()})["__all__"].add(name)
            else:
                exclude.setdefault(section, set()).add(name)
    if scenario.workload.counts:  # The trace then holds only the tasks that were made from the counts.
        exclude.setdefault("workload", set()).add("trace")
    return exclude


def _refuse_on_paper(scenario: Scenario) -> None:
    if scenario.faults:
        fix = "run with --on twin or --on local, or add --set faults=[]"
        raise BadInput(f"{scenario.name}: faults: the paper engine has no faults; {fix}")
    if scenario.problem == "cells" and not min(scenario.ledger.intervals):
        raise BadInput(f"{scenario.name}: ledger.intervals: the paper engine divides by them; make each above 0 s")
    for key, problem in _beyond_paper(scenario):
        raise BadInput(f"{scenario.name}: {key}: the paper engine {problem}; run with --on twin or --on local")


def _beyond_paper(scenario: Scenario) -> Iterator[tuple[str, str]]:
    if scenario.problem == "cells" and scenario.cells.speed:
        yield "cells.speed", "has no CPUs in cells"
    if scenario.problem == "cells" and any(server.cores > 1 for server in scenario.servers):
        yield "servers.cores", "gives each server one core"
    if scenario.network:
        yield "network", "has no routers or links"
    if scenario.rate_files:
        yield "radio.rate" if is_set(scenario, "radio.rate.file") else "links.pairs", "takes no rates from files"
    if scenario.workload.has_graphs:
        yield "workload.classes.graph", "has no task graphs"
    if scenario.workload.arrivals == "continuous":
        yield "workload.arrivals", "has no continuous arrivals"
    if scenario.problem == "devices" and not scenario.one_task_a_slot:
        yield "devices.tasks", "gives each device one task in each slot, and takes no rate, trace or classes"


def _other_problem(scenario: Scenario) -> tuple[str, ...]:
    return _ONLY_FOR_PROBLEM["devices" if scenario.problem == "cells" else "cells"]


def _switched_off(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Keys that are unused whatever their value, each with the setting that would bring it into force."""
    if scenario.problem == "cells" and scenario.reward.objective != "paper-b":
        yield "reward.omega", "reward.objective: paper-b"
    if scenario.one_task_a_slot:
        yield "workload.rate", "devices.tasks: workload"
        yield "workload.burst", "devices.tasks: workload"


def _idle_keys(scenario: Scenario, engine: str) -> Iterator[str]:
    """Keys that are unused when they differ from their defaults. A resolved scenario gives them all."""
    ledger = scenario.ledger
    if engine not in ("swarm", "kubernetes"):
        yield "servers.host"
    if engine not in ("docker", "swarm", "kubernetes"):
        yield "servers.cpu_limit"
    if engine in ("paper", "twin"):
        yield from _ONLY_LIVE
    yield from (*_NOT_ON_PAPER, *_NOT_IN_ITS_PAPER[scenario.problem]) if engine == "paper" else _ONLY_ON_PAPER
    if not scenario.cells.speed:
        yield "cells.energy_coefficient"
    if not is_set(scenario, "servers.price_per_gcycle"):
        yield "reward.price_cost"
    if all(server.discipline != "priority" for server in scenario.servers):
        yield "workload.classes.priority"
    if scenario.ledger.consensus == "none":
        yield from _ONLY_WITH_A_LEDGER
        if (scenario.problem, scenario.reward.objective) != ("cells", "paper-b"):  # Eq 13 needs an interval.
            yield "ledger.intervals"
    if not ledger.own_rule and (ledger.consensus != "pos" or ledger.rule):
        yield "servers.stake"
    if not ledger.rule:
        yield "ledger.reputation.margin"
    if engine == "paper" or ledger.consensus == "none":
        yield from ("ledger.rule", "ledger.reputation")
    if scenario.devices.scale_stakes:  # Eq 2 then ranks by stake, whatever its λ.
        yield "devices.poisson_lambda"
    if (scenario.problem, engine, scenario.ledger.consensus) == ("cells", "paper", "pos"):
        yield from ("ledger.consensus", "servers.stake")
    if (engine, scenario.ledger.consensus) == ("paper", "hotstuff"):
        yield "ledger.consensus"
    if scenario.problem == "cells" and not scenario.cells.sites:
        yield from _ONLY_WITH_CELL_SITES
    if not any(file.latitude for file in scenario.place_files):
        yield "origin"
    yield from replaced_keys(scenario)
    yield from idle_network_keys(scenario)


def skipped_rows(scenario: Scenario) -> int:
    """How many bad rows `bad_rows: skip` passed over, in all the scenario's data files."""
    return scenario._skipped_server_rows + sum(table.skipped for _, table in _tables(scenario))


def _tables(scenario: Scenario) -> Iterator[tuple[str, Table]]:
    """What was read from each data file, with the key that names the file."""
    if scenario.workload.trace:
        yield "workload.counts" if scenario.workload.counts else "workload.trace", scenario.workload.trace.table
    for key in ("cells.sites", "devices.sites", "devices.movement"):
        if source := attrgetter(key)(scenario):
            yield key, source.table
    yield from ((rate.short_label, rate.table) for rate in scenario.rate_files)


def _rows_left_out(scenario: Scenario) -> Iterator[str]:
    if scenario._skipped_server_rows:
        yield f"{scenario._skipped_server_rows:,} bad rows of servers.sites that were skipped"
    for key, table in _tables(scenario):
        if table.left_out:
            what = "tasks" if key == "workload.counts" else "rows"
            yield f"{table.left_out:,} {what} of {key} that the run does not reach"
        if table.skipped:
            yield f"{table.skipped:,} bad rows of {key} that were skipped"
        if table.repeated:
            yield f"{table.repeated:,} rows of {key} that repeat a device's time"


def _idle_items(scenario: Scenario, engine: str) -> Iterator[str]:
    nodes, servers = scenario.node_index, len(scenario.servers)
    if (scenario.problem, engine) == ("devices", "paper") and scenario.ledger.padding:
        yield "ledger.padding"
    for index, fault in enumerate(scenario.faults):
        if bounds_s(fault.at)[0] >= scenario.duration:
            yield f"faults.{index}.{fault.kind}"
    for index, pair in enumerate(scenario.links.pairs):
        low, high = sorted(nodes[name] for name in pair.between)
        to_a_cell = servers <= high < len(nodes) - 1
        if high < servers:  # Only the ledger sends between servers, and only its proposals take bandwidth.
            has_delay = scenario.ledger.consensus != "none"
            has_rate = has_delay and (
                {low, high} <= set(scenario.edges) or (scenario.problem, engine) == ("cells", "paper")
            )
        else:
            has_delay = low < servers or not to_a_cell
            has_rate = scenario.problem == "cells" and low < servers and to_a_cell
        if scenario.network:  # Its links join all other nodes.
            has_rate = has_delay = to_a_cell and access_servers(scenario)[high - servers] == low
        if pair.rate and not has_rate:
            yield f"links.pairs.{index}.rate"
        if pair.delay is not None and not has_delay:
            yield f"links.pairs.{index}.delay"


def _is_given(scenario: Scenario, key: str) -> bool:
    return any(name in section.model_fields_set for section, name in holders(scenario, key))


def _is_changed(scenario: Scenario, key: str) -> bool:
    found = holders(scenario, key)
    return any(getattr(section, name) != type(section).model_fields[name].default for section, name in found)
