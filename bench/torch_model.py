"""The PyTorch network that a resolved Lockstep config describes."""

from collections.abc import Callable

import torch
from program import Settings
from torch import nn
from torch_layers import Add, CeilConv, Formula, Local, Scale, lrn, max_pool, piecewise, shaped

PLAIN_LAYERS: dict[str, Callable[..., nn.Module]] = {
    "max_pool": max_pool,
    "avg_pool": nn.AvgPool2d,
    "global_max_pool": lambda: nn.AdaptiveMaxPool2d(1),
    "global_avg_pool": lambda: nn.AdaptiveAvgPool2d(1),
    "lrn": lrn,
    "dropout": nn.Dropout,
    "add": Add,
    "concat": lambda: Formula(lambda *parts: torch.cat(parts, 1)),
    "softmax": lambda: nn.Softmax(1),
    "identity": nn.Identity,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "softsign": nn.Softsign,
    "softplus": nn.Softplus,
    "gaussian": lambda: Formula(lambda x: torch.exp(-x * x)),
    "sin": lambda: Formula(torch.sin),
    "cos": lambda: Formula(torch.cos),
    "abs": lambda: Formula(torch.abs),
    "piecewise": piecewise,
}
NOT_OPTIONS = ("name", "type", "from", "sync", "debiased")
SHAPING = ("steepness", "limit", "gain", "shift")


def make_layer(layer: Settings, example: torch.Tensor) -> nn.Module:
    options = {
        key: value for key, value in layer.items() if key not in NOT_OPTIONS and "init" not in key
    }
    channels = example.shape[1]
    if "kernel" in options:
        options["kernel_size"] = options.pop("kernel")
    if layer["type"] == "conv":
        conv = CeilConv if options.pop("ceil_mode", False) else nn.Conv2d
        return conv(channels, options.pop("channels"), **options)
    if layer["type"] == "local":
        return Local(example, **options)
    if layer["type"] == "linear":
        return nn.Linear(example[0].numel(), options.pop("units"), **options)
    if layer["type"] == "batch_norm":
        return (nn.BatchNorm2d if example.dim() == 4 else nn.BatchNorm1d)(channels, **options)
    if layer["type"] == "scale":
        return Scale(channels, **options)
    shaping = {key: float(options.pop(key)) for key in SHAPING if key in options}
    return shaped(PLAIN_LAYERS[layer["type"]](**options), **shaping)


def apply_layer(module: nn.Module, inputs: list[torch.Tensor]) -> torch.Tensor:
    output: torch.Tensor = (
        module(inputs[0].flatten(1)) if isinstance(module, nn.Linear) else module(*inputs)
    )
    return output


class Network(nn.Module):
    """Its tensors have the names that Lockstep gives them."""

    def __init__(self, model: Settings) -> None:
        super().__init__()
        self.steps: list[tuple[str, nn.Module, list[str]]] = []
        outputs = {"input": torch.zeros(1, *model["input"])}
        name = "input"
        for layer in model["layers"]:
            sources, name = list(map(str, layer.get("from", [name]))), str(layer["name"])
            module = make_layer(layer, outputs[sources[0]]).eval()
            outputs[name] = apply_layer(module, [outputs[source] for source in sources])
            self.place(name, module)
            self.steps.append((name, module, sources))
        self.classes = outputs[name].shape[1]
        self.frozen = [self.get_submodule(name) for name in model.get("freeze", [])]
        self.last_reader = {source: name for name, _, sources in self.steps for source in sources}
        self.work_in_place()
        self.train()

    def place(self, name: str, module: nn.Module) -> None:
        parent: nn.Module = self
        *path, own = name.split(".")
        for part in path:
            if not hasattr(parent, part):
                parent.add_module(part, nn.Module())
            parent = getattr(parent, part)
        parent.add_module(own, module)

    def work_in_place(self) -> None:
        """As torchvision's models do, where no other layer needs the ReLU's input."""
        read = [source for _, _, sources in self.steps for source in sources]
        for _, module, (source, *_) in self.steps:
            if isinstance(module, nn.ReLU) and source != "input" and read.count(source) == 1:
                overwritable = (nn.Conv2d, nn.Linear, nn.BatchNorm2d, Add)
                module.inplace = isinstance(self.get_submodule(source), overwritable)

    def train(self, mode: bool = True) -> "Network":
        super().train(mode)
        for module in self.frozen:
            module.eval().requires_grad_(False)
        return self

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs = {"input": x}
        for name, module, sources in self.steps:
            x = outputs[name] = apply_layer(module, [outputs[source] for source in sources])
            for source in sources:
                if self.last_reader[source] == name:
                    outputs.pop(source, None)
        return x
