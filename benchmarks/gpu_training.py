"""Eight seeds of `dqn` trained as one batch in the twin: on the card, against one core of the same host."""

import time
from typing import Any

import torch

from edgeledger.controller.cells.dqn.agent import Dqn
from edgeledger.controller.cells.dqn.settings import DqnSettings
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
        "card": torch.cuda.get_device_name(),
    }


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
