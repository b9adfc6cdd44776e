"""Draws a scenario from a family. Sizes and loads are drawn first, and speeds and rates follow from them."""

import math
from typing import Any

import numpy as np

from edgeledger.controller.cells.generalist.family_faults import draw_faults
from edgeledger.controller.cells.generalist.settings import Family
from edgeledger.controller.learning.ranges import Range
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario

Keys = dict[str, Any]
_BITS, _CYCLES = 3e5, 1e9
"""Of a mean task. Only their ratios to rates and speeds matter."""
_NEAR_BITS_A_HERTZ = 6.66
_LEAST_BLOCK_BITS = 8e3
"""Of the middle size, so that the smallest has room for its header and a record."""
_FAR_GAINS = Range(5e-11, 7e-10)
_CONSENSUS = {"pbft": 0.5, "hotstuff": 0.2, "pos": 0.25, "none": 0.05}


def draw_scenario(family: Family, base: Scenario, slots: int, random: np.random.Generator) -> Scenario:
    """One of about this many slots, or seconds if that is longer, with the reward of `base`."""
    drawing = _Drawing(family, slots, random)
    scenario = load_scenario(drawing.keys())
    price_cost = base.reward.price_cost or float(drawing.has_prices)
    return scenario.replace(reward=base.reward.replace(price_cost=price_cost))


class _Drawing:
    def __init__(self, family: Family, slots: int, random: np.random.Generator) -> None:
        self._family, self._random = family, random
        self._servers, self._cells = family.servers.log_integer(random), family.cells.log_integer(random)
        self._edges = max(self._servers - int(random.integers(0, self._servers // 4 + 2)), min(self._servers, 3))
        self._names = [f"server-{number + 1}" for number in range(self._servers)]
        self._slot_s, self._rate = round(family.slot_s.log_uniform(random), 2), family.tasks_per_s.log_uniform(random)
        self._slots = round(slots / math.sqrt(min(self._slot_s, 1)))
        self._cpu_load, self._radio_load = family.cpu_load.uniform(random), family.radio_load.uniform(random)
        self._has_graphs, self._has_network = self._has(family.graphs), self._has(family.networks)
        self._has_adversaries, self.has_prices = self._has(family.adversaries), self._has(family.prices)
        if self._has_adversaries:  # Shunning them must leave enough, and catching them must have time to pay.
            self._cpu_load, self._slots = 0.8 * self._cpu_load, 2 * self._slots
        self._weights = random.uniform(1, random.choice([1.0, 3.0]), self._cells)
        self._far_gain = _FAR_GAINS.high if self._has_adversaries else _FAR_GAINS.log_uniform(random)
        # What the cells' nearest servers cannot take must go to far ones, at a lower rate.
        far_share = 1 - min(0.85 * min(self._cells, self._edges) / self._servers / self._cpu_load, 1)
        slowing = 1 + far_share * (_NEAR_BITS_A_HERTZ / math.log2(1 + self._far_gain * 1e11) - 1) * (
            not self._has_network
        )
        self._radio_bps = self._rate * self._weights.max() / self._weights.sum() * _BITS * slowing / self._radio_load
        self._speed_hz = self._rate * _CYCLES / self._cpu_load / self._servers
        self._block_s = self._between(0.3, 1.0) * math.sqrt(self._slot_s) * min(self._slot_s, 1) ** 0.25
        self._link_bps = self._between(10e6, 100e6)
        if self._has_network:  # The payloads alone would take a fair part of a link.
            self._link_bps = self._rate * _BITS * self._between(0.5, 3)

    def keys(self) -> Keys:
        family, random = self._family, self._random
        per_cell, continuous = self._has(family.per_cell), self._has(0.3)
        choice = "per_task" if not per_cell else "batch" if self._has(0.15) else "per_cell"
        cells: Keys = {"count": self._cells, "server_choice": choice}
        if self._has(family.cell_cpus):
            cells["speed"] = f"{self._between(0.05, 0.4) * self._rate * _CYCLES / self._cells} Hz"
        servers, (workload, records) = self._server_keys(), self._workload_keys(continuous)
        ledger = self._ledger_keys(records)
        hostile = self._has_adversaries and ledger["consensus"] != "none"
        ledger["audit_share"] = float(random.choice([0.05, 0.1, 0.2])) * self._has(0.9 if hostile else 0.05)
        ledger["audit_share"] *= ledger["consensus"] != "none"
        duration_s = self._slots * self._slot_s
        far_gain = _FAR_GAINS.high if choice == "batch" else self._far_gain
        keys = {
            "name": "drawn",
            "slot": f"{self._slot_s} s",
            "duration": f"{duration_s} s",
            "servers": servers,
            "cells": cells,
            "workload": workload,
            "radio": {
                "bandwidth": f"{self._radio_bps / _NEAR_BITS_A_HERTZ} Hz",
                "gain": {"far": far_gain, "cloud": far_gain * self._between(0.15, 1)},
            },
            "links": self._link_keys(),
            "ledger": ledger,
            "faults": draw_faults(self._names, self._edges, duration_s, self._has(family.faults), hostile, random),
        }
        return keys | ({"network": self._network_keys()} if self._has_network else {})

    def _has(self, share: float) -> bool:
        return bool(self._random.uniform() < share)

    def _between(self, low: float, high: float) -> float:
        return Range(low, high).log_uniform(self._random)

    def _server_keys(self) -> list[Keys]:
        random, several_cores = self._random, self._has(self._family.cores)
        shares = random.uniform(1, self._between(1.2, 4), self._servers)
        shares[self._edges :] *= self._between(1, 3)
        disciplines = ["fifo"] * 4 + ["edf", "edf", "priority", "shared"]
        common = {"discipline": str(random.choice(disciplines)), "buffer": round(self._between(25, 200))}
        servers = []
        for number, (name, share) in enumerate(zip(self._names, shares / shares.mean(), strict=True)):
            cores, tier = (
                int(random.choice([1, 2, 4]) if several_cores else 1),
                "edge" if number < self._edges else "cloud",
            )
            own = {"name": name, "speed": f"{share * self._speed_hz / cores} Hz", "cores": cores, "tier": tier}
            price = self._between(0.02, 0.8) * (self.has_prices and self._has(0.4))
            servers.append(common | own | {"price_per_gcycle": price, "stake": int(random.integers(1, 4))})
        return servers

    def _workload_keys(self, continuous: bool) -> tuple[Keys, float]:
        """Also returns the records of a mean task."""
        random, family = self._random, self._family
        count = int(random.integers(2, 4)) if self._has_graphs or self._has(family.classes) else 1
        shares = random.dirichlet(np.full(count, 3.0))
        bits, cycles = (each / (each @ shares) for each in np.exp(random.normal(0, 0.8, (2, count))))
        classes, records, slack = [], 0.0, family.slack.uniform(random)
        for number in range(count):
            steps = int(random.integers(3, 9)) if self._has_graphs and not number else 1
            own = self._class_keys(shares[number], bits[number] * _BITS, cycles[number] * _CYCLES, steps)
            serving_s = bits[number] * _BITS / self._radio_bps + cycles[number] * _CYCLES / self._speed_hz
            queueing_s = self._slot_s * (max(self._radio_load, self._cpu_load) + continuous / 2)
            deadline_s = slack * (1.5 * self._block_s + queueing_s + 2.5 * serving_s)
            spread = [0.75, 1, 1.5, 2] if count == 1 and self._has(0.7) else [self._between(0.9, 1.6)]
            own["deadline"] = {"choice": [f"{deadline_s * factor} s" for factor in spread]}
            weight = int(random.integers(1, 4))
            classes.append(
                own | ({"name": f"class-{number}", "weight": weight, "priority": weight} if count > 1 else {})
            )
            records += shares[number] * steps
        workload = classes[0] if count == 1 else {"classes": classes}
        return workload | {"arrivals": "continuous" if continuous else "slot"}, records

    def _class_keys(self, share: float, bits: float, cycles: float, steps: int) -> Keys:
        keys: Keys = {"size": self._distribution(bits, "bit")}
        rates = share * self._rate * self._weights / self._weights.sum()
        if self._has(self._family.bursts):
            ends = min(self._between(0.12, 0.4) * self._slot_s, 0.9)
            bursting, factor = self._between(0.1, 0.35), self._between(1.5, 2.2)
            keys["burst"] = {
                "rate": f"{factor * rates.mean()}/s",
                "start": ends * bursting / (1 - bursting),
                "end": ends,
            }
            rates = rates * (1 - bursting * factor) / (1 - bursting)
        keys["rate"] = [f"{rate}/s" for rate in rates]
        if self._has(0.3):
            keys["result_size"] = f"{round(bits * self._between(0.02, 0.3))} bit"
        if steps == 1:
            return keys | {"cycles": self._distribution(cycles, "cycle")}
        graph: Keys = {
            "steps": steps,
            "width": int(self._random.integers(1, min(steps, 4))),
            "cycles": self._distribution(cycles / steps, "cycle"),
            "data_per_gcycle": f"{round(self._between(0.3, 3) * bits / cycles * 1e9)} bit",
            "seed": int(self._random.integers(1 << 30)),
        }
        # Each first step has its own upload.
        return keys | {"graph": {"random": graph}, "size": self._distribution(bits / (1 + graph["width"]) * 2, "bit")}

    def _distribution(self, mean: float, unit: str) -> Keys:
        if self._has(0.6):
            spread = self._random.uniform(0.2, 0.8)
            return {"uniform": [f"{round(mean * (1 + side * spread))} {unit}" for side in (-1, 1)]}
        sigma = float(self._random.uniform(0.3, 0.8))
        return {"lognormal": {"median": f"{round(mean * math.exp(-(sigma**2) / 2))} {unit}", "sigma": sigma}}

    def _link_keys(self) -> Keys:
        delay = {"delay": f"{self._between(0.002, 0.02) * min(self._slot_s, 1)} s"}
        if self._has_network:
            return delay
        factors = self._between(1.3, 2.6) ** np.arange(-1, 2)
        rates = [f"{self._link_bps * factor} bit/s" for factor in factors / factors.mean()]
        return delay | {"rates": rates, "keep": 1 - self._between(0.03, 0.3) * min(self._slot_s, 1)}

    def _ledger_keys(self, records: float) -> Keys:
        random = self._random
        seats = min(int(random.choice([3, 4, 4, 4, 5, 7])), max(self._edges - self._has(0.8), min(self._edges, 3)))
        seats = max(seats, min(4 * self._has_adversaries, self._edges))
        intervals_s = self._block_s * np.array([0.7, 1.0, 1.4, 2.0])[: random.integers(2, 5)]
        # In a network a proposal's copies share links with each other and with the payloads.
        rate_bps = self._link_bps / (2 * seats if self._has_network else 1)
        middle_bits = max(rate_bps * self._block_s * self._between(0.3, 1.0), _LEAST_BLOCK_BITS)
        sizes = middle_bits * np.array([0.35, 0.7, 1.0, 1.4, 2.0])[random.integers(0, 2) : random.integers(4, 6)]
        best_bps = (sizes / np.maximum(sizes / rate_bps, intervals_s[0])).max()
        record_bits = self._family.ledger_load.uniform(random) * best_bps / (self._rate * records)
        signature_cycles = round(_CYCLES / records * self._between(0.0005, 0.004))
        return {
            "consensus": str(random.choice(list(_CONSENSUS), p=list(_CONSENSUS.values()))),
            "validators": seats,
            "intervals": [f"{each} s" for each in intervals_s],
            "block_sizes": [f"{round(each)} bit" for each in sizes],
            "record_size": f"{round(min(record_bits, sizes[0] / 2))} bit",
            "header_size": "1 kbit",
            "padding": self._has(0.7),
            "signature_cycles": f"{signature_cycles} cycle",
            "mac_cycles": f"{signature_cycles // 2} cycle",
        }

    def _network_keys(self) -> Keys:
        """A ring or a tree of routers."""
        routers = [f"router-{number}" for number in range(min(max(self._servers // 2, 2), 6))]
        pairs = [(name, routers[number % len(routers)]) for number, name in enumerate(self._names)]
        if len(routers) > 2 and self._has(0.6):
            pairs += zip(routers, routers[1:] + routers[:1], strict=True)
        else:
            pairs += [(name, routers[self._random.integers(place)]) for place, name in enumerate(routers) if place]
        links = [
            {
                "between": list(pair),
                "rate": f"{self._link_bps * self._between(0.6, 2)} bit/s",
                "delay": f"{self._between(0.001, 0.012) * min(self._slot_s, 1)} s",
            }
            for pair in pairs
        ]
        return {"routers": routers, "links": links}
