"""A moving device's uploads, one at a time. Live cells call these functions, and the twin compiles them.

`track_m` is one device's column of `World.tracks_m`. `powers_w` has its power on the link to each server.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from edgeledger.scenario.schema.scenario import Scenario

# The rate is worked out anew each time that the device has moved this share of its distance to the server.
_STEP_SHARE = 0.05


class DeviceRadio(NamedTuple):
    sites_m: Any
    """[servers, 3]: x, y and range."""
    bandwidth_hz: float
    noise_w: float
    squared_gain: float
    path_loss: float
    min_distance_m: float
    full_power_w: float
    timeout_s: float
    slot_s: float


def device_radio(scenario: Scenario) -> DeviceRadio:
    radio, devices = scenario.radio, scenario.devices
    sites_m = np.array([(*(server.position or (0, 0)), server.range or math.inf) for server in scenario.servers], float)
    numbers = (radio.bandwidth, radio.noise, devices.gain**2, devices.path_loss, devices.min_distance, radio.power)
    return DeviceRadio(sites_m, *map(float, (*numbers, devices.upload_timeout, scenario.slot)))


def position_m(radio: DeviceRadio, track_m: Any, at_s: float) -> tuple[float, float]:
    slots = min(at_s / radio.slot_s, len(track_m) - 1)
    slot = min(int(slots), len(track_m) - 2)
    x_m, y_m, along = track_m[slot, 0], track_m[slot, 1], slots - slot
    return x_m + along * (track_m[slot + 1, 0] - x_m), y_m + along * (track_m[slot + 1, 1] - y_m)


def distance_m(radio: DeviceRadio, place_m: tuple[float, float], server: int) -> float:
    east_m, north_m = place_m[0] - radio.sites_m[server, 0], place_m[1] - radio.sites_m[server, 1]
    return max(math.sqrt(east_m * east_m + north_m * north_m), radio.min_distance_m)


def in_range(radio: DeviceRadio, place_m: tuple[float, float], server: int) -> bool:
    return bool(distance_m(radio, place_m, server) <= radio.sites_m[server, 2])


def rate_bps(radio: DeviceRadio, place_m: tuple[float, float], powers_w: Any, server: int, alone: bool) -> float:
    """Paper A, Eq 3 to 5. A link that is `alone` has full power and the others are silent, as for a part sent again."""
    signal_w, interference_w = 0.0, 0.0
    for other in range(len(radio.sites_m)):
        power_w = radio.full_power_w * (other == server) if alone else powers_w[other]
        if power_w > 0:
            received_w = power_w * radio.squared_gain / distance_m(radio, place_m, other) ** radio.path_loss
            signal_w += received_w * (other == server)
            interference_w += received_w * (other != server)
    return radio.bandwidth_hz / math.log(2) * math.log1p(signal_w / (interference_w + radio.noise_w))


def can_upload(radio: DeviceRadio, place_m: tuple[float, float], powers_w: Any, server: int, bits: float) -> bool:
    """Judged as the task leaves. A task with a part that cannot be uploaded fails at once."""
    return in_range(radio, place_m, server) and bits <= radio.timeout_s * rate_bps(
        radio, place_m, powers_w, server, False
    )


def upload_s(
    radio: DeviceRadio, track_m: Any, powers_w: Any, server: int, alone: bool, bits: float, start_s: float
) -> float:
    """How long an upload takes, at a rate that follows the device."""
    now_s = start_s
    while True:
        place_m, slot = position_m(radio, track_m, now_s), int(now_s / radio.slot_s + 1e-9)
        takes_s = bits / rate_bps(radio, place_m, powers_w, server, alone)
        if slot >= len(track_m) - 1:
            return now_s - start_s + takes_s
        step_s = (slot + 1) * radio.slot_s - now_s
        moved_m = math.hypot(track_m[slot + 1, 0] - track_m[slot, 0], track_m[slot + 1, 1] - track_m[slot, 1])
        if moved_m > 0:
            step_s = min(step_s, _STEP_SHARE * distance_m(radio, place_m, server) * radio.slot_s / moved_m)
            midway_m = position_m(radio, track_m, now_s + min(step_s, takes_s) / 2)
            takes_s = bits / rate_bps(radio, midway_m, powers_w, server, alone)
        if takes_s <= step_s:
            return now_s - start_s + takes_s
        now_s, bits = now_s + step_s, bits * (1 - step_s / takes_s)
