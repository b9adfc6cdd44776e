"""Paper A's equations, each written once. Needs NumPy alone.

Any leading axes are batch axes. The last axis of `shares`, and of every array in `Parts`, is the device itself and
then each server; that of `powers_w` is each server.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.pay import paper_a_pay

if TYPE_CHECKING:
    from edgeledger.scenario.schema.scenario import Scenario

Array = Any
"""A NumPy array of any shape, or a number that stands for one."""

TINY = 1e-20
"""Stands in for zero under a division or a logarithm."""


@dataclass(frozen=True)
class Parts:
    """A task cut up by a decision. Bits and cycles add up to the task's."""

    used: Array
    """Whether the part exists. None of a task's parts does when one of them is out of range."""
    bits: Array
    cycles: Array
    rate_bps: Array
    upload_s: Array
    upload_j: Array


@dataclass(frozen=True)
class Costs:
    """One value for each task."""

    latency_s: Array
    energy_j: Array
    privacy: Array
    tokens: Array
    reward: Array


@dataclass(frozen=True)
class DeviceModel:
    """The constants of a `devices` scenario in SI units, and the equations over them."""

    servers_m: Array
    ranges_m: Array
    cores: Array
    hz: Array
    """The speed of the device, and then of each server."""
    joules_per_cycle: Array
    """Eq 11, 13 and 15 for one cycle: on the device, and then on each server."""
    device_w: float
    server_w: float
    bandwidth_hz: float
    noise_w: float
    gain: float
    path_loss: float
    min_distance_m: float
    upload_timeout_s: float
    record_ratio: float
    header_bits: float
    verify_cycles_per_bit: float
    tokens_per_joule: float
    weights: tuple[float, float, float, float]
    max_entropy: float
    penalty: float
    min_share: float
    softmax_gain: float

    @classmethod
    def of(cls, scenario: "Scenario") -> Self:
        devices, servers = scenario.devices, scenario.servers
        hz = np.array([devices.speed, *(server.speed for server in servers)])
        coefficients = np.array([devices.energy_coefficient, *[devices.server_energy_coefficient] * len(servers)])
        weights = devices.weights
        return cls(
            servers_m=np.array([server.position for server in servers], dtype=float),
            ranges_m=np.array([server.range or math.inf for server in servers]),
            cores=np.array([server.cores for server in servers], dtype=float),
            hz=hz,
            joules_per_cycle=coefficients * hz**2,
            device_w=scenario.radio.power,
            server_w=devices.server_power,
            bandwidth_hz=scenario.radio.bandwidth,
            noise_w=scenario.radio.noise,
            gain=devices.gain,
            path_loss=devices.path_loss,
            min_distance_m=devices.min_distance,
            upload_timeout_s=devices.upload_timeout,
            record_ratio=devices.record_ratio,
            header_bits=scenario.ledger.header_size,
            verify_cycles_per_bit=devices.verify_cycles_per_bit,
            tokens_per_joule=devices.tokens_per_joule,
            weights=(weights.privacy, weights.tokens, weights.delay, weights.energy),
            max_entropy=devices.max_entropy,
            penalty=devices.penalty,
            min_share=devices.min_share,
            softmax_gain=devices.softmax_gain,
        )

    def decode(self, action: Array) -> tuple[Array, Array]:
        """Turn 2(S+1) numbers in [-1, 1] into shares and powers. The first power weight is left unspent."""
        weights = np.exp(self.softmax_gain * action.reshape(*action.shape[:-1], 2, -1))
        data = weights[..., 0, :]
        kept = data >= self.min_share * np.sum(data, axis=-1, keepdims=True)
        kept[..., 0] = True
        weights = weights * kept[..., None, :]
        weights = weights / np.sum(weights, axis=-1, keepdims=True)
        return weights[..., 0, :], self.device_w * weights[..., 1, 1:]

    def first_decision(self, positions_m: Array) -> tuple[Array, Array]:
        """The shares and powers of devices that no decision has reached: half to the nearest server, at full power."""
        nearest = np.eye(len(self.servers_m))[self.distances_m(positions_m).argmin(axis=-1)]
        return np.concatenate([np.ones_like(nearest[..., :1]), nearest], axis=-1) / 2, nearest * self.device_w

    def distances_m(self, positions_m: Array) -> Array:
        offsets = positions_m[..., None, :] - self.servers_m
        return np.clip(np.hypot(offsets[..., 0], offsets[..., 1]), self.min_distance_m, None)

    def reaches(self, positions_m: Array) -> Array:
        """Whether a device is within each server's `range`."""
        return self.distances_m(positions_m) <= self.ranges_m

    def gains(self, positions_m: Array) -> Array:
        """Paper A, Eq 3."""
        return self.gain / self.distances_m(positions_m) ** (self.path_loss / 2)

    def rates_bps(self, gains: Array, powers_w: Array) -> Array:
        """Paper A, Eq 4 and 5: a device's links interfere with each other, and with no other device's."""
        received = powers_w * gains**2
        others = np.sum(received, axis=-1, keepdims=True) - received
        return self.bandwidth_hz / math.log(2) * np.log1p(received / (others + self.noise_w))

    def lone_rates_bps(self, positions_m: Array) -> Array:
        """The rate of each link at full power with the others silent, as when a part is sent again."""
        return self.rates_bps(self.gains(positions_m)[..., None], self.device_w)[..., 0]

    def split(self, shares: Array, powers_w: Array, positions_m: Array, bits: Array, cycles: Array) -> Parts:
        """Cut tasks into parts, with paper A's Eq 6 and 7 for each upload."""
        rate_bps = self.rates_bps(self.gains(positions_m), powers_w)
        upload_s = shares[..., 1:] * bits[..., None] / np.clip(rate_bps, TINY, None)
        arrives = upload_s <= self.upload_timeout_s
        if np.isfinite(self.ranges_m).any():
            arrives &= self.reaches(positions_m) | (shares[..., 1:] == 0)
        in_range = np.all(arrives, axis=-1, keepdims=True)
        shares, upload_s = shares * in_range, upload_s * in_range
        local = np.zeros_like(shares[..., :1])
        return Parts(
            used=shares > 0,
            bits=shares * bits[..., None],
            cycles=shares * cycles[..., None],
            rate_bps=np.concatenate([local, rate_bps], axis=-1),
            upload_s=np.concatenate([local, upload_s], axis=-1),
            upload_j=np.concatenate([local, powers_w * upload_s], axis=-1),
        )

    def block_bits(self, offloaded_bits: Array) -> Array:
        """Paper A, Eq 1."""
        return self.record_ratio * offloaded_bits + self.header_bits

    def tokens_per_cycle(self) -> Array:
        """Paper A, Eq 23: what each server earns for a cycle of executing or verifying."""
        return self.tokens_per_joule * self.joules_per_cycle[1:]

    def verification(self, block_bits: Array, verifiers: Array, wired_bps: Array) -> tuple[Array, Array, Array]:
        """Paper A, Eq 8, 9, 14 and 15: the delay, the sender's energy and the cycles for each server that verifies."""
        send_s = verifiers * block_bits[..., None] / wired_bps
        cycles = verifiers * block_bits[..., None] * self.verify_cycles_per_bit
        return send_s + cycles / self.hz[1:], self.server_w * send_s, cycles

    def privacy(self, shares: Array) -> Array:
        """Paper A, Eq 24 and 25."""
        offloaded = np.clip(np.sum(shares[..., 1:], axis=-1), None, 1.0)
        entropy = offloaded * np.log2(1 / np.clip(offloaded, TINY, None))
        return np.where(offloaded > 0, entropy, self.max_entropy)

    def energy_j(self, radio_j: Array, local_cycles: Array, server_cycles: Array) -> Array:
        """Paper A, Eq 20-22."""
        return radio_j + local_cycles * self.joules_per_cycle[0] + server_cycles @ self.joules_per_cycle[1:]

    def costs(self, shares: Array, latency_s: Array, deadline_s: Array, energy_j: Array, paid_cycles: Array) -> Costs:
        """Paper A, Eq 23 and 26-31. A task that was never final has a NaN latency, and earns the penalty."""
        tokens = paid_cycles @ self.tokens_per_cycle()
        privacy = self.privacy(shares)
        reward = self.reward(np.any(shares[..., 1:] > 0, axis=-1), privacy, tokens, latency_s, energy_j, deadline_s)
        return Costs(latency_s, energy_j, privacy, tokens, reward)

    def reward(
        self, offloads: Array, privacy: Array, tokens: Array, latency_s: Array, energy_j: Array, deadline_s: Array
    ) -> Array:
        """The objective of paper A's Eq 26 for a task that keeps every constraint, and otherwise the penalty."""
        feasible = (latency_s <= deadline_s) & offloads & (privacy <= self.max_entropy)
        return np.where(feasible, paper_a_pay(self.weights, privacy, tokens, latency_s, energy_j), self.penalty)

    def slowdowns(self, parts: Parts) -> Array:
        """How many times slower each server runs for being shared by the devices on the last batch axis."""
        return np.clip(np.sum(parts.used[..., 1:], axis=-2, keepdims=True) / self.cores, 1.0, None)

    def part_seconds(self, parts: Parts, slowdowns: Array) -> Array:
        """Paper A, Eq 10 and 12, and Eq 16's sum: when each part's result is ready."""
        execute_s = parts.cycles / self.hz
        return parts.upload_s + np.concatenate([execute_s[..., :1], execute_s[..., 1:] * slowdowns], axis=-1)

    def closed_form(
        self, shares: Array, parts: Parts, slowdowns: Array, deadline_s: Array, verifiers: Array, wired_bps: Array
    ) -> tuple[Costs, Array]:
        """Paper A, Eq 16-31, with a block for each task. Also returns the cycles that each server is paid for."""
        sent = np.any(parts.used, axis=-1)
        block_bits = self.block_bits(np.sum(parts.bits[..., 1:], axis=-1)) * sent
        verify_s, send_j, verify_cycles = self.verification(block_bits, verifiers, wired_bps)
        latency_s = np.amax(self.part_seconds(parts, slowdowns), axis=-1) + np.amax(verify_s, axis=-1)
        radio_j = np.sum(parts.upload_j, axis=-1) + np.sum(send_j, axis=-1)
        cycles = parts.cycles[..., 1:] + verify_cycles
        energy_j = self.energy_j(radio_j, parts.cycles[..., 0], cycles)
        return self.costs(shares, np.where(sent, latency_s, math.nan), deadline_s, energy_j, cycles), cycles


def log_poisson(stakes: NDArray[np.float64], poisson_lambda: float, scaled: bool) -> NDArray[np.float64]:
    """The logarithm of paper A's Eq 2. `scaled` first brings the largest stake to lambda."""
    counts = np.floor(poisson_lambda * (stakes / stakes.max(axis=-1, keepdims=True)) if scaled else stakes)
    return np.asarray(counts * math.log(poisson_lambda) - poisson_lambda - np.vectorize(math.lgamma)(counts + 1))
