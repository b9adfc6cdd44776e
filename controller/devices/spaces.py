"""What a `devices` policy sees and what it answers, as named arrays and as flat vectors.

B is the batch of episodes, D the devices and S the servers. Row d belongs to device d, which acts on it alone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeledger.controller.trust import checked_audit, fill_in_evidence
from edgeledger.model.device_model import DeviceModel
from edgeledger.scenario.schema.scenario import Scenario

TOLERANCE = 1e-5
"""How far a sum of shares or powers may miss its bound: float32 rounding, with room to spare."""


@dataclass(frozen=True)
class Observation:
    """The start of a slot. The `paper` engine has no backlogs and no faults."""

    slot: NDArray[np.int64]
    """[B]"""
    positions_m: NDArray[np.float64]
    """[B, D, 2]"""
    bits: NDArray[np.float64]
    """[B, D]: the size of the slot's task."""
    cycles: NDArray[np.float64]
    """[B, D]"""
    deadline_s: NDArray[np.float64]
    """[B, D]"""
    backlog_s: NDArray[np.float64]
    """[B, D, S+1]: how long earlier tasks still occupy the device's own CPU, and then each of its links."""
    server_hz: NDArray[np.float64]
    """[B, S]: each server's speed now, which every device hears; 0 while it is down."""
    new_tasks: Any = None
    """[B, D] int: how many tasks the decision is for. With several, `bits` and `cycles` are their totals and
    `deadline_s` is the tightest. With none, those are the workload's means."""

    checked: Any = None
    """[B, S] int: the server's results that cells have had checked so far, with a clear answer."""
    mismatched: Any = None
    """[B, S] int: those of them that were found false."""
    unanswered: Any = None
    """[B, S] int: the orders that cells stopped waiting for."""
    reputation: Any = None
    """[B, S]: from 0 to 1, as the chain holds it."""
    convicted: Any = None
    """[B, S] bool: on the chain, of any offence."""
    service_hz: Any = None
    """[B, S]: the cycles of its recent results over the time that they spent there, as cells measured it."""

    def __post_init__(self) -> None:
        fill_in_evidence(self, self.server_hz)


@dataclass(frozen=True)
class Decision:
    shares: NDArray[np.float64]
    """[B, D, S+1]: the part of the task that stays on the device, and then that for each server. They add up to 1."""
    powers_w: NDArray[np.float64]
    """[B, D, S]: the power of each link. A device's add up to `radio.power` at most."""
    audit: Any = None
    """[B, S]: the share of each server's results that is checked. Left out, S is 0, and `ledger.audit_share` holds."""

    def __post_init__(self) -> None:
        if self.audit is None:
            object.__setattr__(self, "audit", np.zeros((*np.shape(self.shares)[:1], 0)))


def to_one_server(server: NDArray[np.intp], share: ArrayLike, power_w: ArrayLike, servers: int) -> Decision:
    """The decision in which each device sends `share` of its task to one server and keeps the rest."""
    chosen = server[..., None] == np.arange(servers)
    offloaded = chosen * np.asarray(share)[..., None]
    shares = np.concatenate([1 - offloaded.sum(axis=-1, keepdims=True), offloaded], axis=-1)
    return Decision(shares, chosen * np.asarray(power_w)[..., None])


def observation_size(scenario: Scenario) -> int:
    return 6 + 2 * len(scenario.servers)


def action_size(scenario: Scenario) -> int:
    return 2 * (1 + len(scenario.servers))


def flatten(observation: Observation, scenario: Scenario) -> NDArray[np.float32]:
    """[B, D, observation_size], each near the range -1 to 1 and unbounded.

    In order: x and y across the area; bits in seconds of the radio's bandwidth; cycles in seconds of the device's CPU;
    the deadline and the backlogs in slots; each server's speed over its usual one.
    """
    speeds = observation.server_hz / [server.speed for server in scenario.servers]
    columns = [
        2 * scenario.devices.relative(observation.positions_m) - 1,
        observation.bits[..., None] / scenario.radio.bandwidth,
        observation.cycles[..., None] / scenario.devices.speed,
        observation.deadline_s[..., None] / scenario.slot,
        observation.backlog_s / scenario.slot,
        np.broadcast_to(speeds[:, None], observation.backlog_s[..., 1:].shape),
    ]
    return np.concatenate(columns, axis=-1, dtype=np.float32)


def decode(action: Any, scenario: Scenario) -> Decision:
    """The decision for [B, D, action_size] numbers in [-1, 1]: S+1 data weights, and then S+1 power weights."""
    action = _numbers("the action", action, (scenario.devices.count, action_size(scenario)))
    _require(np.abs(action) <= 1, "the action is outside [-1, 1]")
    return Decision(*DeviceModel.of(scenario).decode(action))


def check(decision: Any, scenario: Scenario) -> Decision:
    """Return the decision as float64 with exact sums, or raise `ValueError` saying what is wrong with it."""
    if not isinstance(decision, Decision):
        raise ValueError(f"expected a devices Decision(shares, powers_w), not {type(decision).__name__}")
    devices, servers, budget_w = scenario.devices.count, len(scenario.servers), scenario.radio.power
    shares = _numbers("shares", decision.shares, (devices, servers + 1))
    powers_w = _numbers("powers_w", decision.powers_w, (devices, servers))
    if len(shares) != len(powers_w):
        raise ValueError(f"shares has {len(shares)} episodes and powers_w has {len(powers_w)}")
    total, total_w = shares.sum(axis=-1, keepdims=True), powers_w.sum(axis=-1, keepdims=True)
    _require(shares >= 0, "a share is negative")
    _require(np.abs(total - 1) <= TOLERANCE, "the shares do not add up to 1")
    _require(powers_w >= 0, "a power is negative")
    _require(total_w <= budget_w * (1 + TOLERANCE), f"the powers add up to more than radio.power, {budget_w:g} W,")
    audit = checked_audit(decision.audit, len(shares), scenario)
    return Decision(shares / total, powers_w / np.maximum(total_w / budget_w, 1), audit)


def _numbers(name: str, values: Any, shape: tuple[int, int]) -> NDArray[np.float64]:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from error
    if array.shape[1:] != shape:
        raise ValueError(f"{name} has shape {array.shape}, not (episodes, {shape[0]}, {shape[1]})")
    _require(np.isfinite(array), f"{name} holds NaN or infinity")
    return array


def _require(holds: NDArray[np.bool_], problem: str) -> None:
    if not holds.all():
        raise ValueError(f"{problem} for device {np.argwhere(~holds)[0, 1]}")
