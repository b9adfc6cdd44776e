"""The network that all devices share, and the policy that it makes."""

import numpy as np
import torch
from torch import Tensor

from edgeledger.controller.devices.generalist.options import FEATURES, PLATEAU, Options, Setting
from edgeledger.controller.devices.generalist.settings import GeneralistSettings
from edgeledger.controller.devices.spaces import Decision, Observation
from edgeledger.controller.learning.device import one_thread
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.networks import Stack

CAUTIOUS = (PLATEAU - 1, -PLATEAU)
"""The outputs at the start: well over the least share, and a power that leaves time to spare."""
_LOCAL_SCORE = -3.0
"""That of staying local, at the start."""
_BARRED = -1e4
"""The score of a candidate that is down or out of range."""


class Scorer(Stack):
    """Gives each candidate server a score, a share and a power. The nearest one's row also scores staying local."""

    def __init__(self, settings: GeneralistSettings, draws: Draws) -> None:
        super().__init__([FEATURES, *settings.hidden, 4], draws, output_gain=0.1)
        with torch.no_grad():
            self.biases[-1] += torch.tensor([0, _LOCAL_SCORE, *CAUTIOUS], device=draws.device)

    def judge(self, features: Tensor, usable: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        """By one training seed's network: [..., K+1] scores, the last for staying local, and [..., K, 2] outputs."""
        x, (*hidden, (weight, bias)) = features.flatten(0, -2), self._layers
        for layer_weight, layer_bias in hidden:
            x = torch.addmm(layer_bias[seed], x, layer_weight[seed]).relu_()
        x = torch.addmm(bias[seed], x, weight[seed]).unflatten(0, usable.shape)
        nearer_first = x[..., 0] - torch.arange(usable.shape[-1], device=x.device)
        return torch.cat([nearer_first.masked_fill(~usable, _BARRED), x[..., :1, 1]], dim=-1), x[..., 2:]


def outputs_of(choice: Tensor, outputs: Tensor) -> Tensor:
    """[..., 2]: those of the chosen candidate. A device that stays local gets the last one's, unused."""
    candidate = choice.clamp(max=outputs.shape[-2] - 1)
    return outputs.take_along_dim(candidate[..., None, None], dim=-2)[..., 0, :]


class Generalist:
    """A trained network on one scenario. It decides in a single pass, on the CPU."""

    def __init__(self, scorer: Scorer, setting: Setting) -> None:
        self._scorer, self._setting = scorer, setting

    @one_thread()
    @torch.no_grad()
    def decide(self, observation: Observation) -> Decision:
        options = Options(self._setting, observation)
        scores, outputs = self._scorer.judge(torch.as_tensor(options.features()), torch.as_tensor(options.usable), 0)
        choice = scores.argmax(-1)
        return options.decision(choice.numpy(), outputs_of(choice, outputs).numpy().astype(np.float64))
