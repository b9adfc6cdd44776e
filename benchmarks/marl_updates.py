"""MADDPG updates a second on one core: `jodrl-pp` against AgileRL's, with 10 and with 30 agents.

An update trains every agent's actor and critic once and moves both target networks. Both sides have the same layers
and discount, and one minibatch for all agents, which `jodrl-pp` draws and AgileRL is handed ready-made. `own_minibatch`
is `jodrl-pp`'s rate when each agent draws its own, so that every target actor must act on every agent's minibatch.
"""

import statistics
import time
from collections.abc import Callable

import torch
from agilerl.algorithms.maddpg import MADDPG
from gymnasium.spaces import Box

from edgeledger.controller.devices.learners import new_learner
from edgeledger.controller.learning.draws import Draws
from edgeledger.scenario.loading.load import load_scenario

BATCH, WIDTH, DISCOUNT = 64, 64, 0.95
ROUNDS, UPDATES = 5, 6


def _ours(agents: int, own_minibatch: bool) -> tuple[Callable[[], object], int, int, int]:
    settings = {"batch": BATCH, "discount": DISCOUNT, "hidden": [WIDTH] * 3, "critic_hidden": [WIDTH] * 2}
    overrides = [f"devices.count={agents}", f"learner.own_minibatch={own_minibatch}", "learner.updates_per_step=0.01"]
    scenario = load_scenario("mobile", overrides + [f"learner.{key}={value}" for key, value in settings.items()])
    draws = Draws([0], torch.device("cpu"))
    learner = new_learner("jodrl-pp", scenario, "paper", draws)
    learner.play_round(0, draws)
    weights = _weights(learner.policy, learner.critics)
    return lambda: learner.update(0.5, draws), learner.policy.inputs, learner.policy.outputs, weights


def _agilerl(agents: int, inputs: int, outputs: int) -> tuple[Callable[[], object], int]:
    # Names with an underscore would make the agents share their networks.
    names = [f"device{agent}" for agent in range(agents)]
    layer = {"hidden_size": [WIDTH], "layer_norm": False}
    learner = MADDPG(
        [Box(-8, 8, (inputs,))] * agents,
        [Box(-1, 1, (outputs,))] * agents,
        names,
        net_config={"latent_dim": WIDTH, "encoder_config": dict(layer), "head_config": dict(layer)},
        batch_size=BATCH,
        gamma=DISCOUNT,
    )
    fields = [{name: torch.rand(BATCH, width) for name in names} for width in (inputs, outputs, 1, inputs)]
    batch = (*fields, {name: torch.zeros(BATCH, 1) for name in names})
    return lambda: learner.learn(batch), _weights(learner.actors, learner.critics)


def _weights(*modules: torch.nn.Module) -> int:
    return sum(parameter.numel() for module in modules for parameter in module.parameters())


def _per_s(update: Callable[[], object]) -> float:
    started = time.perf_counter()
    for _ in range(UPDATES):
        update()
    return UPDATES / (time.perf_counter() - started)


def _compare(agents: int) -> dict:
    ours, inputs, outputs, our_weights = _ours(agents, own_minibatch=False)
    apart, *_ = _ours(agents, own_minibatch=True)
    theirs, their_weights = _agilerl(agents, inputs, outputs)
    rounds = [(_per_s(ours), _per_s(theirs), _per_s(apart)) for _ in range(ROUNDS)]
    fast, slow, own = map(statistics.median, zip(*rounds, strict=True))
    return {
        "ours": fast,
        "baseline": slow,
        "ratio": fast / slow,
        "own_minibatch": own,
        "weights": [our_weights, their_weights],
    }


def measure() -> dict:
    """The headline figures are those of the team size with the lower ratio."""
    torch.set_num_threads(1)
    sizes = {f"{agents} agents": _compare(agents) for agents in (10, 30)}
    return {**min(sizes.values(), key=lambda each: each["ratio"]), "unit": "updates/s", "target": 4.5, **sizes}
