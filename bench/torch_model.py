"""The PyTorch network and optimizer that a Lockstep config describes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

Settings = dict[str, Any]


class Add(nn.Module):
    def forward(self, *terms: torch.Tensor) -> torch.Tensor:
        return sum(terms[1:], terms[0])


PLAIN_LAYERS: dict[str, Callable[..., nn.Module]] = {
    "max_pool": nn.MaxPool2d,
    "avg_pool": nn.AvgPool2d,
    "dropout": nn.Dropout,
    "add": Add,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
}


def make_layer(layer: Settings, example: torch.Tensor) -> nn.Module:
    options = {k: v for k, v in layer.items() if k not in ("name", "type", "from", "init")}
    if "kernel" in options:
        options["kernel_size"] = options.pop("kernel")
    if layer["type"] == "conv":
        return nn.Conv2d(example.shape[1], options.pop("channels"), **options)
    if layer["type"] == "linear":
        return nn.Linear(example[0].numel(), options.pop("units"), **options)
    return PLAIN_LAYERS[layer["type"]](**options)


def apply_layer(module: nn.Module, inputs: list[torch.Tensor]) -> torch.Tensor:
    output: torch.Tensor = (
        module(inputs[0].flatten(1)) if isinstance(module, nn.Linear) else module(*inputs)
    )
    return output


class Network(nn.Module):
    """Its parameters have the names that Lockstep gives them."""

    def __init__(self, model: Settings) -> None:
        super().__init__()
        self.steps: list[tuple[str, nn.Module, list[str]]] = []
        outputs = {"input": torch.zeros(1, *model["input"])}
        name = "input"
        for number, layer in enumerate(model["layers"]):
            sources = layer.get("from", [name])
            name = layer.get("name", f"layer{number}")
            module = make_layer(layer, outputs[sources[0]])
            outputs[name] = apply_layer(module, [outputs[source] for source in sources])
            self.add_module(name, module)
            self.steps.append((name, module, sources))
        self.classes = outputs[name].shape[1]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs = {"input": x}
        for name, module, sources in self.steps:
            x = outputs[name] = apply_layer(module, [outputs[source] for source in sources])
        return x


def make_optimizer(network: nn.Module, solver: Settings) -> torch.optim.SGD:
    # PyYAML reads 5e-4 as a string.
    return torch.optim.SGD(
        network.parameters(),
        lr=float(solver["lr"]),
        momentum=float(solver.get("momentum", 0)),
        weight_decay=float(solver.get("weight_decay", 0)),
        nesterov=solver.get("nesterov", False),
        fused=True,
    )
