"""The PyTorch optimizer that a resolved Lockstep config describes."""

from fnmatch import fnmatchcase

import torch
from program import Settings
from torch import nn, optim

OWN_KEYS = ("momentum", "nesterov", "betas", "eps", "alpha", "trust_coefficient")


class Layerwise(optim.Optimizer):
    """LARS and LAMB as their papers give them, since PyTorch has neither."""

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def step(self) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                rule = self.lamb if "betas" in group else self.lars
                weight -= group["lr"] * rule(weight, group, self.state[weight])

    @staticmethod
    def lars(weight: torch.Tensor, group: Settings, state: Settings) -> torch.Tensor:
        step = weight.grad + group["weight_decay"] * weight
        if weight.dim() > 1:
            divisor = weight.grad.norm() + group["weight_decay"] * weight.norm() + group["eps"]
            step *= group["trust_coefficient"] * weight.norm() / divisor
        state["velocity"] = group["momentum"] * state.get("velocity", 0) + step
        return (
            step + group["momentum"] * state["velocity"] if group["nesterov"] else state["velocity"]
        )

    @staticmethod
    def lamb(weight: torch.Tensor, group: Settings, state: Settings) -> torch.Tensor:
        beta1, beta2 = group["betas"]
        t = state["t"] = state.get("t", 0) + 1
        m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * weight.grad
        v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * weight.grad**2
        step = m / (1 - beta1**t) / ((v / (1 - beta2**t)).sqrt() + group["eps"])
        step += group["weight_decay"] * weight
        return step * weight.norm() / step.norm() if weight.dim() > 1 else step


def parameter_groups(network: nn.Module, config: Settings) -> list[Settings]:
    solver = config["solver"]
    types = {layer["name"]: layer["type"] for layer in config["model"]["layers"]}
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in network.named_parameters():
        own = {"lr_mult": 1, "decay_mult": 1}
        for entry in solver.get("parameters", []):
            patterns = [p + end for p in entry.get("match", ["*"]) for end in ("", ".*")]
            in_type = entry.get("type") in (None, types[name.rpartition(".")[0]])
            if in_type and any(fnmatchcase(name, pattern) for pattern in patterns):
                own |= entry
        if weight.requires_grad:
            groups.setdefault((own["lr_mult"], own["decay_mult"]), []).append(weight)
    return [
        {
            "params": weights,
            "lr": rate * solver["lr"],
            "weight_decay": decay * solver["weight_decay"],
        }
        for (rate, decay), weights in groups.items()
    ]


def make_optimizer(network: nn.Module, config: Settings) -> optim.Optimizer:
    kind = config["solver"]["type"]
    groups = parameter_groups(network, config)
    options = {key: value for key, value in config["solver"].items() if key in OWN_KEYS}
    if kind in ("lars", "lamb"):
        return Layerwise(groups, options)
    if kind == "rmsprop":
        return optim.RMSprop(groups, **options)
    if "betas" in options:
        options["betas"] = tuple(options["betas"])
    fused = {"sgd": optim.SGD, "adam": optim.Adam, "adamw": optim.AdamW, "adagrad": optim.Adagrad}
    return fused[kind](groups, fused=True, **options)
