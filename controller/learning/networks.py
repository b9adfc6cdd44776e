"""Many small networks evaluated and trained as one: a member for each seed or agent."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from edgeledger.controller.learning.draws import Draws


class Stack(nn.Module):
    """ReLU networks of one shape, mapping [members, batch, inputs] to [members, batch, outputs].

    Each seed of `draws` owns `per_seed` consecutive members. Layers start as `torch.nn.Linear` does, the last one
    multiplied by `output_gain`.
    """

    def __init__(self, sizes: Sequence[int], draws: Draws, per_seed: int = 1, output_gain: float = 1.0) -> None:
        super().__init__()
        self.members = draws.seeds * per_seed
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for layer, (inputs, outputs) in enumerate(pairwise(sizes), start=2):
            bound = inputs**-0.5 * (output_gain if layer == len(sizes) else 1.0)
            for parameters, rows in ((self.weights, inputs), (self.biases, 1)):
                parameters.append((2 * draws.uniform(per_seed, rows, outputs).flatten(0, 1) - 1) * bound)
        # Iterating over a ParameterList costs as much as a small layer does.
        self._layers: list[tuple[Tensor, Tensor]] = list(zip(self.weights, self.biases, strict=True))

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self._layers[-1]
        return torch.baddbmm(bias, self._hidden(x), weight)

    def one_output(self, x: Tensor, chosen: Tensor) -> Tensor:
        """[members, batch]: each row's output number `chosen`, without the cost of the others."""
        weight, bias = self._layers[-1]
        columns = weight.mT.gather(1, chosen[..., None].expand(-1, -1, weight.shape[1]))
        return (self._hidden(x) * columns).sum(2) + bias[:, 0].gather(1, chosen)

    def _hidden(self, x: Tensor) -> Tensor:
        for weight, bias in self._layers[:-1]:
            x = torch.baddbmm(bias, x, weight).relu_()
        return x


@torch.no_grad()
def follow(target: nn.Module, online: nn.Module, share: float = 1.0) -> None:
    """Move a target network `share` of the way to the online one: 1 is a copy, 0.01 a soft update."""
    for behind, ahead in zip(target.parameters(), online.parameters(), strict=True):
        behind.lerp_(ahead, share)


class Adam(nn.Module):
    """Fused Adam whose moments are buffers, so that a checkpoint holds them like any other tensor.

    Adam works element by element, so members stay independent as long as the loss is a sum over them.
    """

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        super().__init__()
        self.learning_rate = learning_rate
        self._trained = list(parameters)
        self._means = self._zeros("mean", self._trained)
        self._squares = self._zeros("square", self._trained)
        self._steps = self._zeros("step", [parameter.new_empty(()) for parameter in self._trained])

    def _zeros(self, name: str, like: Sequence[Tensor]) -> list[Tensor]:
        buffers = [torch.zeros_like(tensor) for tensor in like]
        for index, buffer in enumerate(buffers):
            self.register_buffer(f"{name}_{index}", buffer)
        return buffers

    def descend(self, loss: Tensor) -> None:
        """Take one step down `loss`, touching no parameters but this optimiser's own."""
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self._trained)]
        with torch.no_grad():
            adam(
                self._trained,
                gradients,
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
