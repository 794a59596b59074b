"""Lockstep's layers that PyTorch lacks, or has with fewer options."""

import itertools
import math
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

Sides = int | list[int]


def pair(sides: Sides) -> list[int]:
    return [sides, sides] if isinstance(sides, int) else sides


def pad(x: torch.Tensor, before: Sides, after: Sides, value: float = 0) -> torch.Tensor:
    (top, left), (bottom, right) = pair(before), pair(after)
    padded: torch.Tensor = functional.pad(x, (left, right, top, bottom), value=value)
    return padded


def rounded_up(x: torch.Tensor, reach: Sides, stride: Sides, padding: Sides) -> torch.Tensor:
    """With zeros past its end, for the last window that still starts inside it."""
    extra = []
    for size, window, step, border in zip(
        x.shape[2:], pair(reach), pair(stride), pair(padding), strict=True
    ):
        last_start = math.ceil((size + 2 * border - window) / step) * step
        if last_start >= size + border:
            last_start -= step
        extra.append(last_start + window - size - 2 * border)
    return pad(x, 0, [max(side, 0) for side in extra])


class Formula(nn.Module):
    def __init__(self, function: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.function(*inputs)


def shaped(
    function: nn.Module,
    steepness: float = 1,
    limit: float = math.inf,
    gain: float = 1,
    shift: float = 0,
) -> nn.Module:
    if (steepness, limit, gain, shift) == (1, math.inf, 1, 0):
        return function
    return Formula(lambda x: gain * function((steepness * x).clamp(-limit, limit)) + shift)


def piecewise(x: list[float], y: list[float]) -> nn.Module:
    def function(values: torch.Tensor) -> torch.Tensor:
        total = torch.full_like(values, y[0])
        for (x0, y0), (x1, y1) in itertools.pairwise(zip(x, y, strict=True)):
            share = ((values - x0) / (x1 - x0)).clamp(0, 1) if x1 > x0 else values >= x0
            total = total + (y1 - y0) * share
        return total

    return Formula(function)


def max_pool(
    kernel_size: Sides,
    stride: Sides,
    padding: Sides,
    ceil_mode: bool,
    padding_end: Sides | None = None,
) -> nn.Module:
    if padding_end is None or pair(padding_end) == pair(padding):
        return nn.MaxPool2d(kernel_size, stride, padding, ceil_mode=ceil_mode)
    pool = nn.MaxPool2d(kernel_size, stride, ceil_mode=ceil_mode)
    return Formula(lambda x: pool(pad(x, padding, padding_end, -math.inf)))


def lrn(size: int, alpha: float, beta: float, k: float, within_channel: bool = False) -> nn.Module:
    if not within_channel:
        return nn.LocalResponseNorm(size, alpha, beta, k)
    mean = nn.AvgPool2d(size, 1)
    return Formula(lambda x: x / (k + alpha * mean(pad(x * x, size // 2, (size - 1) // 2))) ** beta)


class Add(nn.Module):
    def __init__(self, fit: bool = False) -> None:
        super().__init__()
        self.fit = fit

    def forward(self, first: torch.Tensor, *others: torch.Tensor) -> torch.Tensor:
        return sum((self.fitted(x, first) if self.fit else x for x in others), first)

    @staticmethod
    def fitted(x: torch.Tensor, first: torch.Tensor) -> torch.Tensor:
        _, channels, height, width = first.shape
        step = x.shape[3] // width
        x = x[:, :, : height * step : step, : width * step : step]
        fitted: torch.Tensor = functional.pad(x, (0, 0, 0, 0, 0, channels - x.shape[1]))
        return fitted


class Scale(nn.Module):
    def __init__(self, channels: int, bias: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels)) if bias else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        shape = (-1, *[1] * (x.dim() - 2))
        scaled = x * self.weight.view(shape)
        return scaled if self.bias is None else scaled + self.bias.view(shape)


class CeilConv(nn.Conv2d):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        reach = [(k - 1) * d + 1 for k, d in zip(self.kernel_size, self.dilation, strict=True)]
        output: torch.Tensor = super().forward(rounded_up(x, reach, self.stride, self.padding))
        return output


class Local(nn.Module):
    def __init__(
        self,
        example: torch.Tensor,
        channels: int,
        kernel_size: Sides,
        stride: Sides,
        padding: Sides,
        bias: bool,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.window, self.ceil_mode = (kernel_size, stride, padding), ceil_mode
        _, inputs, height, width, *kernel = self.patches(example).shape
        scale = (inputs * math.prod(kernel)) ** -0.5
        self.weight = nn.Parameter(scale * torch.randn(height, width, channels, inputs, *kernel))
        self.bias = nn.Parameter(torch.zeros(height, width, channels)) if bias else None

    def patches(self, x: torch.Tensor) -> torch.Tensor:
        kernel, stride, padding = map(pair, self.window)
        x = pad(rounded_up(x, *self.window) if self.ceil_mode else x, padding, padding)
        return x.unfold(2, kernel[0], stride[0]).unfold(3, kernel[1], stride[1])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.einsum("nchwij,hwocij->nohw", self.patches(x), self.weight)
        return y if self.bias is None else y + self.bias.permute(2, 0, 1)
