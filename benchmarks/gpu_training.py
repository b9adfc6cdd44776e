"""Training in the twin on the card, against the same host's CPU.

The first figure is for eight seeds of `dqn` as one batch, against one core. `generalist` trains on `factory` with each
side's default batches, and uses two cores.
"""

import time
from typing import Any

import torch

from edgeledger.controller.cells.dqn.agent import Dqn
from edgeledger.controller.cells.dqn.settings import DqnSettings
from edgeledger.controller.cells.generalist.agent import GeneralistAgent
from edgeledger.controller.cells.generalist.settings import GeneralistSettings
from edgeledger.controller.learning.device import one_thread
from edgeledger.controller.learning.draws import Draws
from edgeledger.scenario.loading.load import load_scenario

SEEDS = range(8)
SETTINGS = DqnSettings(environments=64, batch=4096, replay=20_000)


def measure() -> dict[str, Any]:
    if not torch.cuda.is_available():
        return {"skipped": "PyTorch sees no CUDA card"}
    ours, baseline = samples_per_s(torch.device("cuda"), rounds=20), samples_per_s(torch.device("cpu"), rounds=1)
    unit = "replayed samples a second, play included"
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": ours / baseline,
        "unit": unit,
        "generalist_steps_per_s": {name: generalist_steps_per_s(torch.device(name)) for name in ("cuda", "cpu")},
        "card": torch.cuda.get_device_name(),
    }


def generalist_steps_per_s(device: torch.device) -> float:
    scenario = load_scenario("factory")
    settings = GeneralistSettings.model_validate(GeneralistAgent.defaults(GeneralistSettings(), scenario, device))
    agent, draws = GeneralistAgent(scenario, "twin", settings, [0], device), Draws([0], device)
    before = agent.play_round(0, draws)["steps"]  # Compiles the kernels.
    started_s = time.perf_counter()
    after = [agent.play_round(index, draws)["steps"] for index in range(1, 4)][-1]
    return float(after - before) / (time.perf_counter() - started_s)


@one_thread()
def samples_per_s(device: torch.device, rounds: int) -> float:
    scenario = load_scenario("factory", ["duration=20 s"])
    agent = Dqn(scenario, "twin", SETTINGS, SEEDS, device)

    def play(index: int) -> None:
        """Reading the loss waits for the card."""
        torch.as_tensor(agent.play_round(index, Draws(SEEDS, device, index + 1))["loss"]).tolist()

    play(0)  # Compiles the twin.
    started_s = time.perf_counter()
    for index in range(rounds):
        play(1 + index)
    return rounds * scenario.slots * SETTINGS.updates * SETTINGS.batch * len(SEEDS) / (time.perf_counter() - started_s)
