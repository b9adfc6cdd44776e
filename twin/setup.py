"""What a scenario fixes, in the form that the kernels take."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.ledger.reputation import ReputationTerms
from edgeledger.model import conduct
from edgeledger.model.admission import cell_limits
from edgeledger.model.capacity import block_capacities, class_result_bits
from edgeledger.model.device_radio import DeviceRadio, device_radio
from edgeledger.model.faults import FaultWindow, fault_windows
from edgeledger.model.genesis import reputation_terms
from edgeledger.model.graphs import GraphTables, graph_tables
from edgeledger.model.network import has_links, network_of, route_delays_s
from edgeledger.model.records import record
from edgeledger.model.reward import horizon_s
from edgeledger.model.routes import Network
from edgeledger.model.service import kept_share
from edgeledger.model.system import ChainTerms, System
from edgeledger.model.timeouts import probe_interval_s
from edgeledger.scenario.schema.faults import ADVERSARY_KINDS
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import score_unit, uplink_bps
from edgeledger.twin.cpu_backend import CpuBackend
from edgeledger.twin.records import NEVER, NOBODY

DEADLINE, PAPER_B, PAPER_A = range(3)
AS_ASKED, BY_STAKE, BY_REPUTATION, BY_OWN_RULE = range(4)
PARTITION, LOSE, SLOW_LINK, CUT = range(4)
_LINK_FAULTS = {"partition": PARTITION, "lose": LOSE, "slow_link": SLOW_LINK, "cut": CUT}
# A fault starts this much early, so that one at a slot's start comes before the nodes report, as it does live.
HEAD_START_S = 1e-9

CHANGE = record(  # A fault starts or ends. This is the state of the node that it strikes from then on.
    ("at_s", "f8"),
    ("speed_hz", "f8"),
    ("paused_until_s", "f8"),
    ("node", "i8"),  # NOBODY for a fault of links.
    ("step", "i8"),  # 1 as it starts, and -1 as it ends.
    ("dead", "?"),
    ("behaviour", "i1"),  # As in `SERVER_RECORD`.
)
LINK_FAULT = record(("start_s", "f8"), ("end_s", "f8"), ("amount", "f8"), ("kind", "i8"))


class RewardTerms(NamedTuple):
    objective: int
    penalty: float
    """What a task that is not on time costs, for each unit of its worth."""
    omega: float
    score_unit: float
    energy_cost: float
    price_cost: float
    horizon_s: float
    paper_a_weights: tuple[float, float, float, float]
    max_entropy: float


class TrustTerms(NamedTuple):
    reputation: ReputationTerms
    has_adversaries: bool
    service_kept: float


class Setup(NamedTuple):
    """Nodes are numbered as in `Scenario.nodes`."""

    cpus: Any
    """Each server's `model.system.CPU`, and then the one that every source has."""
    source_cells: Any
    uplink_bps: Any
    """[cells, servers], unless tasks are split."""
    first_choices: Any
    """Where each cell sends before any decision has reached it."""
    delay_s: Any
    """[tables of routes, nodes, nodes]"""
    cell_limits: Any
    weights: Any
    """Of each class, like `priorities`."""
    priorities: Any
    result_bits: Any
    """Each class's mean, which rollouts take for the size of a result."""
    is_edge: Any
    stakes: Any
    intervals_s: Any
    block_bits: Any
    capacities: Any
    link_faults: Any
    link_fault_nodes: Any
    """[link faults, nodes]: whether each names each. Those of a network's links name none, and are in `network`."""
    network: Network
    graphs: GraphTables
    radio: DeviceRadio
    chain: ChainTerms
    reward: RewardTerms
    trust: TrustTerms
    seating: int
    """How the validators are chosen."""
    margin_ppm: int
    servers: int
    cpu_count: int
    channels: int
    channels_each: int
    """For each source. The last stands for the way to its own CPU, if it has one."""
    first_link_channel: int
    """A network's links follow the sources' channels."""
    routed: bool
    """Whether there is a network."""
    has_links: bool
    """Whether there is that, or a radio whose rate varies."""
    holds_rates: bool
    """Whether such links keep their observed rates, as in a rollout, which must not know what is to come."""
    splits: bool
    has_local: bool
    has_graphs: bool
    has_faults: bool
    watching: bool
    """Whether there are adversaries, checks or evidence. Without them, all that is passed over."""
    ranks_turns: bool
    """Whether reputations, or a user's rule, put the proposers in order."""
    leaves_at_once: bool
    slot_s: float
    reports_s: float
    """How long after a slot's start the controller has heard from everyone."""
    decision_s: float
    probe_s: float
    joining_s: float
    """How long a joiner waits for the records before it proposes. With few edge servers, all have them already."""
    cell_power_w: float
    block_power_w: float
    """What a server is charged for sending a block."""


class PlainSetup(Setup):
    """One without the features that make up most of the twin's code. Kernels are compiled for it without them.

    Each choice of features would be a compilation of its own, so there are only these two.
    """

    ABSENT = frozenset({"routed", "has_links", "splits", "has_graphs", "has_faults", "watching", "ranks_turns"})


def usual_share(scenario: Scenario) -> float:
    """That of the results which are checked unless a decision says otherwise."""
    function = scenario.workload.function
    can_check = scenario.ledger.consensus != "none" and (not function or function.can_be_audited)
    return scenario.ledger.audit_share * can_check


def setup_of(scenario: Scenario, backend: CpuBackend, *, faults: bool) -> Setup:
    system, ledger, delays = System.of(scenario), scenario.ledger, route_delays_s(scenario)
    network = network_of(scenario)
    servers, has_local = len(scenario.servers), system.local is not None
    channels_each = (servers if system.splits else 1) + has_local
    faulty = scenario if faults else scenario.replace(faults=())
    link_faults, link_fault_nodes = _link_faults(faulty)
    radio = device_radio(scenario)
    arrays = {
        "cpus": system.cpus,
        "source_cells": system.source_cells,
        "uplink_bps": np.ones((1, 1)) if system.splits else uplink_bps(scenario),
        "first_choices": np.zeros(1, int) if system.splits else uplink_bps(scenario).argmax(axis=1),
        "delay_s": delays,
        "cell_limits": cell_limits(scenario),
        "weights": np.array(scenario.workload.weights),
        "priorities": np.array(scenario.workload.priorities),
        "result_bits": class_result_bits(scenario),
        "stakes": np.array([server.stake for server in scenario.servers], float),
        "is_edge": np.array([server.tier == "edge" for server in scenario.servers]),
        "intervals_s": np.array(ledger.intervals, float),
        "block_bits": np.array(ledger.block_sizes, float),
        "capacities": block_capacities(scenario),
        "link_faults": link_faults,
        "link_fault_nodes": link_fault_nodes,
    }
    seating, has_adversaries = _seating(scenario, system), any(each.kind in ADVERSARY_KINDS for each in faulty.faults)
    setup = Setup(
        **{name: backend.place(array) for name, array in arrays.items()},
        network=Network._make(backend.place(each) if isinstance(each, np.ndarray) else each for each in network),
        graphs=GraphTables._make(map(backend.place, graph_tables(scenario))),
        radio=radio._replace(sites_m=backend.place(radio.sites_m)),
        chain=system.chain,
        reward=_reward_terms(scenario, system),
        trust=TrustTerms(
            reputation=reputation_terms(scenario),
            has_adversaries=has_adversaries,
            service_kept=kept_share(scenario.slot),
        ),
        seating=seating,
        margin_ppm=reputation_terms(scenario).margin_ppm,
        servers=servers,
        cpu_count=servers + scenario.sources * has_local,
        channels=scenario.sources * channels_each + len(network.links) * network.routed,
        channels_each=channels_each,
        first_link_channel=scenario.sources * channels_each,
        routed=network.routed,
        has_links=has_links(scenario),
        holds_rates=not faults,
        splits=system.splits,
        has_local=has_local,
        has_graphs=scenario.workload.has_graphs,
        has_faults=bool(faulty.faults),
        watching=faults and (has_adversaries or usual_share(scenario) > 0 or seating == BY_REPUTATION),
        ranks_turns=seating in (BY_REPUTATION, BY_OWN_RULE),
        leaves_at_once=scenario.leaves_at_once,
        slot_s=float(scenario.slot),
        reports_s=float(delays[0, :, -1].max()),
        decision_s=float(scenario.decision_time),
        probe_s=probe_interval_s(float(delays[0].max())),
        joining_s=2 * float(delays[0].max()) * (len(scenario.edges) > 2 * ledger.validators),
        cell_power_w=float(scenario.radio.power),
        block_power_w=float(scenario.devices.server_power * system.splits),
    )
    is_plain = backend.xp is np and not any(getattr(setup, feature) for feature in PlainSetup.ABSENT)
    return PlainSetup(*setup) if is_plain else setup


def _seating(scenario: Scenario, system: System) -> int:
    if scenario.ledger.rule and system.chain.has_ledger:
        return BY_OWN_RULE if scenario.ledger.own_rule else BY_REPUTATION
    return BY_STAKE if system.chain.seats_by_stake else AS_ASKED


def _reward_terms(scenario: Scenario, system: System) -> RewardTerms:
    reward, devices, weights = scenario.reward, scenario.devices, scenario.devices.weights
    return RewardTerms(
        objective=PAPER_A if system.splits else DEADLINE if reward.objective == "deadline" else PAPER_B,
        penalty=float(-devices.penalty if system.splits else reward.penalty),
        omega=float(reward.omega),
        score_unit=score_unit(scenario),
        energy_cost=float(reward.energy_cost),
        price_cost=float(reward.price_cost),
        horizon_s=float(horizon_s(scenario)),
        paper_a_weights=(weights.privacy, weights.tokens, weights.delay, weights.energy),
        max_entropy=float(devices.max_entropy),
    )


def changes_of(scenario: Scenario, faults: Sequence[FaultWindow]) -> NDArray[Any]:
    kinds = ("kill", "pause", "slow", "byzantine", *_LINK_FAULTS)
    windows = [each for each in faults if each.kind in kinds and each.start_s < each.end_s]
    own: dict[int, list[Any]] = {}
    for window in windows:
        own.setdefault(NOBODY if window.kind in _LINK_FAULTS else window.nodes[0], []).append(window)
    changes = [(NEVER, 0.0, 0.0, NOBODY, 0, False, 0)]
    for node, struck in own.items():
        usual_hz = scenario.servers[node].speed if 0 <= node < len(scenario.servers) else 0.0
        for at_s, step in (edge for window in struck for edge in ((window.start_s, 1), (window.end_s, -1))):
            active = [each for each in struck if each.start_s <= at_s < each.end_s] if node != NOBODY else []
            speed_hz = usual_hz * math.prod(each.amount for each in active if each.kind == "slow")
            paused_until_s = max((each.end_s for each in active if each.kind == "pause"), default=0.0)
            dead = any(each.kind == "kill" for each in active)
            behaviour = next((conduct.KINDS.index(each.behaviour) for each in active if each.behaviour), 0)
            changes.append((at_s - HEAD_START_S * (step > 0), speed_hz, paused_until_s, node, step, dead, behaviour))
    return np.array(sorted(changes), CHANGE)


def _link_faults(scenario: Scenario) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """With one more that is never in force, since a card takes no empty array."""
    windows = [window for window in fault_windows(scenario) if window.kind in _LINK_FAULTS]
    rows = [(each.start_s - HEAD_START_S, each.end_s, each.amount, _LINK_FAULTS[each.kind]) for each in windows]
    named = np.zeros((len(windows) + 1, len(scenario.servers) + scenario.cells.count + 1), bool)
    for row, window in zip(named, windows, strict=False):
        if window.kind == "partition" or not scenario.network:
            row[list(window.nodes)] = True
    return np.array([*rows, (NEVER, NEVER, 0.0, PARTITION)], LINK_FAULT), named
