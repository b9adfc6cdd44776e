"""The network's outputs: one for each joint action, as in paper B, or one head for each choice.

A choice is an entry of the flat action, such as the interval, and an option is one of its values.
"""

from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad
from torch.nn.utils.rnn import pad_sequence

from edgeledger.controller.cells.agent import beside
from edgeledger.controller.cells.dqn.settings import DqnSettings
from edgeledger.controller.cells.spaces import (
    Decision,
    Observation,
    action_sizes,
    flatten_action,
    server_options,
    unflatten_action,
    validator_sets,
)
from edgeledger.controller.problem import Model, problem_of
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS

FIXED_CHOICE = {"fixed-validators": -3, "fixed-interval": -2, "fixed-size": -1}
MAX_JOINT_ACTIONS = 2048
MAX_VALIDATOR_SETS = 500
BAN = 1e4
"""Taken off an output for each of its faults, so that the least faulty wins when none is clean."""


class Actions:
    def __init__(self, scenario: Scenario, settings: DqnSettings, device: torch.device) -> None:
        sizes = action_sizes(scenario)
        if sizes[-3] > MAX_VALIDATOR_SETS:
            raise BadInput(
                f"{scenario.name}: ledger.validators: dqn needs an output for each of {sizes[-3]:,} validator sets, "
                f"and has room for {MAX_VALIDATOR_SETS}. Seat fewer validators, or train another learner"
            )
        self._device, self._choosers, self.options = device, len(sizes) - 3, sum(sizes)
        self._scenario, self._random_server = scenario, settings.ablation == "random-server"
        self._sets = torch.tensor(validator_sets(scenario).T, dtype=torch.float32, device=device)
        self._unfixed = _fixed_faults(scenario, settings, sizes).to(device)
        self._joint = None
        if scenario.cells.server_choice == "batch" and prod(sizes) <= MAX_JOINT_ACTIONS:
            self._joint = torch.cartesian_prod(*map(torch.arange, sizes)).to(device)
            self._bans = BAN * torch.cat([one_hot(options) for options in self._joint.T], 1).T
            sizes = [prod(sizes)]
        self.heads, self.outputs = len(sizes), sum(sizes)
        # Heads are padded to one width by repeating an output, so that one argmax serves them all.
        table = pad_sequence(list(torch.arange(self.outputs).split(sizes)), batch_first=True, padding_value=-1)
        self._table = table.cummax(1).values.to(device)

    def faults(self, observation: Observation) -> Tensor:
        """[B,options]: how many dead servers each option uses, plus one if the ablation rules it out."""
        dead = 1 - torch.as_tensor(observation.alive, dtype=torch.float32, device=self._device)
        own_cpu = server_options(self._scenario) - dead.shape[1]  # It never dies.
        servers = pad(dead, (0, own_cpu))[:, None].expand(-1, self._choosers, -1)
        if self._random_server:
            drawn = (self._noise(observation) - servers).argmax(2, keepdim=True)
            servers = torch.ones_like(servers).scatter(2, drawn, 0.0)
        faults = self._unfixed.repeat(len(dead), 1)
        used = torch.cat([servers.flatten(1), dead @ self._sets], 1)
        faults[:, : used.shape[1]] += used
        return faults

    def best(self, values: Tensor, faults: Tensor) -> Tensor:
        """[...,heads]: the index of each head's highest output."""
        if self._joint is not None:
            return (values - faults @ self._bans).max(-1, keepdim=True).indices
        return (values - BAN * faults)[..., self._table].max(-1).indices + self._table[:, 0]

    def decision(self, chosen: Tensor, observation: Observation) -> Decision:
        """What [seeds,batch,heads] outputs stand for, in the same kind of array as the observation."""
        chosen = chosen.flatten(0, 1)
        flat = chosen - self._table[:, 0] if self._joint is None else self._joint[chosen[:, 0]]
        return unflatten_action(beside(flat, observation), self._scenario)

    def outputs_of(self, decision: Decision) -> Tensor:
        """[B,heads]: the inverse of `decision`."""
        flat = torch.as_tensor(flatten_action(decision, self._scenario), device=self._device)
        if self._joint is None:
            return flat + self._table[:, 0]
        return (flat[:, None] == self._joint).all(2).byte().argmax(1, keepdim=True)

    def _noise(self, observation: Observation) -> Tensor:
        """[B,choosers,S] in [0, 1): a hash of the slot, so that an episode is the same alone or in a batch."""
        bits = torch.as_tensor(observation.new_bits, device=self._device).sum(1).long()
        key = bits + 7919 * torch.as_tensor(observation.slot, device=self._device)
        modulus = 2**31 - 1
        mixed = key[:, None] % modulus + 104_729 * torch.arange(
            self._choosers * server_options(self._scenario), device=self._device
        )
        for _ in range(3):
            mixed = (mixed * mixed + 1_234_567_891) % modulus
        return (mixed / modulus).view(len(mixed), self._choosers, -1)


def favourite_of_greedy(scenario: Scenario, model: Model, choice: int) -> int:
    """The option that `greedy` takes most often on training seeds."""
    problem, seeds = problem_of(scenario), range(TRAINING_SEEDS, TRAINING_SEEDS + 8)
    environment, greedy = problem.environment(scenario, model, seeds), problem.rule("greedy", scenario, model, seeds)
    taken = []
    for _ in range(min(scenario.slots, 60)):
        decision = greedy.decide(environment.observe())
        environment.step(decision)
        taken.append(flatten_action(decision, scenario)[:, choice])
    return int(np.bincount(np.concatenate(taken)).argmax())


def _fixed_faults(scenario: Scenario, settings: DqnSettings, sizes: list[int]) -> Tensor:
    faults = [torch.zeros(size) for size in sizes]
    if settings.fixed_at is not None:
        where = f"{scenario.name}: learner.fixed_at"
        if settings.ablation not in FIXED_CHOICE:
            raise BadInput(f"{where}: set learner.ablation to one of {', '.join(FIXED_CHOICE)}, or remove this key")
        options = faults[FIXED_CHOICE[settings.ablation]]
        if settings.fixed_at >= len(options):
            raise BadInput(f"{where}: give an index from 0 to {len(options) - 1}, not {settings.fixed_at}")
        # More than any validator set can have dead members.
        options += len(scenario.servers) + 1
        options[settings.fixed_at] = 0
    return torch.cat(faults)
