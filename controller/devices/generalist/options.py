"""What each device could do in a slot: the network's inputs, and the decision that its outputs stand for.

Arrays are [B, D, K] for K candidate servers, with 1 in place of an axis that they do not depend on.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.devices.rules import usual_ledger
from edgeledger.controller.devices.spaces import Decision, Observation, to_one_server
from edgeledger.controller.problem import Model
from edgeledger.model.device_model import TINY, DeviceModel
from edgeledger.scenario.schema.scenario import Scenario

Floats = NDArray[np.float64]

INDEX_DIGITS = 6
"""Binary digits of a server's index are inputs, since a user's reward may single a server out."""
FEATURES = 30 + INDEX_DIGITS
USUAL_SHARE = 1 / math.e
"""What the other devices are supposed to offload, unless they must offload more. Privacy is highest there."""
PLATEAU = 6.0
"""How far an output must go from 0 to move a value halfway from its anchor to an end."""


class Setting:
    """What stays the same throughout a scenario, as the engine `model` plays it."""

    def __init__(self, scenario: Scenario, model: Model, candidates: int) -> None:
        self.scenario, self.candidates, self.has_queues = scenario, candidates, model == "twin"
        self.formulas = formulas = DeviceModel.of(scenario)
        verifiers, wired_bps, self.messages_s = usual_ledger(scenario, model)
        bit_s, bit_j, bit_cycles = formulas.verification(np.ones(()), verifiers, wired_bps)
        self.block_bit_s = float(bit_s.max())
        """The time to send and verify one bit of a block."""
        _, tokens, self.second_cost, self.joule_cost = formulas.weights
        self.cycle_cost = self.joule_cost * formulas.joules_per_cycle
        """In reward: on the device, and then on each server, less the tokens that it pays."""
        self.cycle_cost[1:] -= tokens * formulas.tokens_per_cycle()
        self.block_bit_cost = self.joule_cost * bit_j.sum() + bit_cycles @ self.cycle_cost[1:]


class Options:
    """Each device's nearest servers that are alive and in range. Times are in seconds for the whole task."""

    def __init__(self, setting: Setting, seen: Observation) -> None:
        self._setting, self._seen, formulas = setting, seen, setting.formulas
        distances_m = formulas.distances_m(seen.positions_m)
        usable = (seen.server_hz[:, None] > 0) & (distances_m <= formulas.ranges_m)
        order = np.where(usable, distances_m, np.inf).argsort(axis=-1, kind="stable")
        self.server = order[..., np.minimum(np.arange(setting.candidates), order.shape[-1] - 1)]
        self.usable = np.arange(setting.candidates) < usable.sum(axis=-1, keepdims=True)

        self._bits, self._cycles, self._deadline_s = (x[..., None] for x in (seen.bits, seen.cycles, seen.deadline_s))
        self._snr = formulas.device_w * self._of_links(formulas.gains(seen.positions_m)) ** 2 / formulas.noise_w
        self._upload_s = self._bits / np.maximum(self._of_links(formulas.lone_rates_bps(seen.positions_m)), TINY)
        self._local_s, self._local_wait_s = self._cycles / formulas.hz[0], seen.backlog_s[..., :1]
        self._link_wait_s = self._of_links(seen.backlog_s[..., 1:])
        self._ledger_s = formulas.record_ratio * self._bits * setting.block_bit_s
        self._allowed_s = self._deadline_s - setting.messages_s - formulas.header_bits * setting.block_bit_s
        excess_s = self._local_wait_s + self._local_s - self._allowed_s
        self._least = (excess_s / np.maximum(self._local_s - self._ledger_s, TINY)).clip(0, 1)
        """The least share to offload that lets the local part meet the deadline."""

        self._active = (seen.new_tasks[..., None] > 0) | setting.scenario.leaves_at_once
        self._usual = np.maximum(self._least, USUAL_SHARE) * self._active
        self._cores, self._hz = formulas.cores[self.server], np.maximum(self._of_servers(seen.server_hz), 1)
        self._users = (self._crowd(self._active) + 1) / self._cores
        self._execute_s = self._cycles / self._hz * np.maximum(self._users, 1)

    def features(self) -> NDArray[np.float32]:
        """[B, D, K, FEATURES]. Times are in deadlines, so none depends on the scenario's scale."""
        columns = [*self._task_features(), *self._crowd_features(), *self._server_features()]
        features = np.empty((FEATURES, *self.server.shape), np.float32)
        for feature, column in zip(features, columns, strict=True):
            feature[...] = column
        return np.moveaxis(features.clip(-5, 5), 0, -1)

    def decision(self, choice: NDArray[np.intp], outputs: Floats) -> Decision:
        """`choice` is [B, D]: a candidate, or K to offload nothing. `outputs` is [B, D, 2], for share and power.

        A good share often lies just above the least, and a good power lets the offloaded part end just before the
        local one. The outputs count from those two points, and still reach every share and every timely power.
        """
        formulas, offloads = self._setting.formulas, choice < self._setting.candidates
        candidate = (choice * offloads)[..., None]
        server = np.take_along_axis(self.server, candidate, axis=-1)
        snr, upload_s, execute_s, link_wait_s = (
            np.take_along_axis(column, candidate, axis=-1)
            for column in (self._snr, self._upload_s, self._execute_s, self._link_wait_s)
        )
        share = _around(self._least, outputs[..., :1])
        earliest_s = link_wait_s + share * (upload_s + execute_s)
        spare_s = np.maximum(self._allowed_s - share * self._ledger_s - earliest_s, TINY)
        until_local_s = (self._local_wait_s + (1 - share) * self._local_s - earliest_s).clip(0, spare_s)
        fastest_s = np.maximum(share * upload_s, TINY)
        chosen_s = fastest_s + spare_s * _around(until_local_s / spare_s, outputs[..., 1:])
        rate_share = fastest_s / np.minimum(chosen_s, np.maximum(0.99 * formulas.upload_timeout_s, fastest_s))
        # Paper A's Eq 5, solved for the power.
        power_w = formulas.device_w * (np.expm1(rate_share * np.log1p(snr)) / np.maximum(snr, TINY)).clip(1e-6, 1)
        return to_one_server(server[..., 0], share[..., 0] * offloads, power_w[..., 0] * offloads, len(formulas.cores))

    def _task_features(self) -> list[Any]:
        setting, deadline_s = self._setting, self._deadline_s
        return [
            _log(self._local_s / deadline_s),
            4 * self._least - 1,
            4 * np.maximum(self._least - 0.25, 0),
            np.log1p(4 * self._local_wait_s / deadline_s),
            np.log1p(20 * self._ledger_s / deadline_s),
            10 * (1 - self._allowed_s / deadline_s),
            _log(deadline_s / setting.scenario.slot),
            _log(np.maximum(self._seen.new_tasks[..., None], 1)),
            np.log1p(10 * setting.second_cost * self._local_s),
            setting.has_queues,
        ]

    def _crowd_features(self) -> list[Any]:
        """Totals over the other devices, supposing that each sends its usual share to its nearest server."""
        deadline_s = self._deadline_s

        def others(each: Floats) -> Any:
            return each.sum(axis=1, keepdims=True) - each

        ledger_s = self._setting.has_queues * self._usual * self._ledger_s
        return [
            np.log1p(10 * others(ledger_s) / deadline_s),
            np.log1p(10 * others(ledger_s * (self._least > USUAL_SHARE)) / deadline_s),
            self._setting.has_queues * np.log1p(others(self._active * 1.0)) / 3,
            _log(self._users),
            _log(np.maximum(self._users, 1)),
            np.log1p(4 * self._crowd(self._usual * self._cycles) / (self._hz * self._cores * deadline_s)),
        ]

    def _server_features(self) -> list[Any]:
        setting, seen, deadline_s = self._setting, self._seen, self._deadline_s
        away_s = self._upload_s + self._execute_s + self._ledger_s
        most = (self._allowed_s - self._link_wait_s) / np.maximum(away_s, TINY)
        cost = self._cycles * (setting.cycle_cost[1:][self.server] - setting.cycle_cost[0])
        cost += setting.formulas.record_ratio * self._bits * setting.block_bit_cost
        return [
            _log(self._upload_s / deadline_s) + 1,
            _log(self._execute_s / deadline_s) + 1,
            np.log1p(4 * self._link_wait_s / deadline_s),
            2 * most.clip(0, 1) - 1,
            np.tanh(4 * (most - self._least)),
            2 * (_log(away_s) - _log(away_s[..., :1])),
            np.arange(setting.candidates) == 0,
            _log(self._snr) / 3,
            np.arcsinh(5 * cost),
            np.arcsinh(10 * (cost - cost[..., :1])),
            _log(self._hz / setting.formulas.hz[1:][self.server]),
            np.log1p(self._of_servers(seen.unanswered / (seen.slot[:, None] + 1))),
            self._of_servers(seen.mismatched / (seen.checked + 1)),
            self._of_servers(seen.convicted),
            *((self.server >> digit & 1) / 2 for digit in range(INDEX_DIGITS)),
        ]

    def _crowd(self, amount: NDArray[Any]) -> Floats:
        """For each candidate, the sum of a [B, D, 1] amount over the other devices whose nearest server it is."""
        (episodes, servers), nearest = self._seen.server_hz.shape, self.server[..., :1]
        places = nearest + servers * np.arange(episodes)[:, None, None]
        totals = np.bincount(places.ravel(), amount.ravel(), episodes * servers).reshape(episodes, servers)
        return np.asarray(np.maximum(self._of_servers(totals) - amount * (self.server == nearest), 0))

    def _of_links(self, column: Floats) -> Floats:
        return np.take_along_axis(column, self.server, axis=-1)

    def _of_servers(self, column: NDArray[Any]) -> Floats:
        return np.asarray(column[np.arange(len(column))[:, None, None], self.server])


def _around(anchor: Floats, output: Floats) -> Floats:
    """From 0 to 1 as `output` grows, changing slowest near `anchor`, which it passes when `output` is about 0."""
    up, down = (0.5 + 0.5 * np.tanh((sign * output - PLATEAU) / 2) for sign in (1, -1))
    return np.asarray((anchor + (1 - anchor) * up - anchor * down).clip(0, 1))


def _log(ratio: Any) -> Any:
    return np.log(np.maximum(ratio, TINY))
