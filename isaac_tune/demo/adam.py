"""Adam, written out because the first use of `torch.optim` imports `torch._dynamo`: two seconds of a short run."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.999
_EPSILON = 1e-8


class Adam:
    """Keeps its moments in one flat vector, since at this size the number of operations sets the cost."""

    def __init__(self, parameters: Iterable[nn.Parameter], learning_rate: float, max_grad_norm: float) -> None:
        self._parameters = list(parameters)
        self._sizes = [parameter.numel() for parameter in self._parameters]
        self._learning_rate = learning_rate
        self._max_grad_norm = max_grad_norm
        self._mean = torch.zeros(sum(self._sizes))
        self._mean_square = torch.zeros(sum(self._sizes))
        self._steps = 0

    def descend(self, loss: Tensor) -> None:
        gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, self._parameters)])
        gradient *= (self._max_grad_norm / (gradient.norm() + _EPSILON)).clamp(max=1)
        self._steps += 1
        self._mean.lerp_(gradient, 1 - _MEAN_DECAY)
        self._mean_square.lerp_(gradient.square(), 1 - _SQUARE_DECAY)
        mean = self._mean / (1 - _MEAN_DECAY**self._steps)
        mean_square = self._mean_square / (1 - _SQUARE_DECAY**self._steps)
        change = self._learning_rate * mean / (mean_square.sqrt() + _EPSILON)
        with torch.no_grad():
            for parameter, part in zip(self._parameters, change.split(self._sizes), strict=True):
                parameter.sub_(part.view_as(parameter))
