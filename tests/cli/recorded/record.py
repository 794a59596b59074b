"""Records what PyTorch makes of config.yaml, for test_pytorch.py.

Usage: bench/run tests/cli/recorded/record.py
"""

import json
from pathlib import Path

import torch
import yaml
from safetensors.torch import save_file
from torch.optim import lr_scheduler
from torch_model import Network, make_optimizer

HERE = Path(__file__).parent

# Lockstep's solver keys, and the same schedule in PyTorch.
SOLVERS = {
    "plain": (
        {"schedule": {"type": "step", "step_size": 3, "gamma": 0.5}},
        lambda optimizer: lr_scheduler.StepLR(optimizer, 3, 0.5),
    ),
    "momentum": (
        {"momentum": 0.9, "weight_decay": 0.01, "schedule": {"type": "poly", "power": 2}},
        lambda optimizer: lr_scheduler.PolynomialLR(optimizer, 8, 2),
    ),
    "nesterov": (
        {"momentum": 0.8, "nesterov": True, "weight_decay": 0.01, "schedule": "cosine"},
        lambda optimizer: lr_scheduler.CosineAnnealingLR(optimizer, 8),
    ),
}


def record(name, config, start, inputs, labels):
    solver, make_schedule = SOLVERS[name]
    network = Network(config["model"])
    network.load_state_dict(start)
    optimizer = make_optimizer(network, config["solver"] | solver)
    schedule = make_schedule(optimizer)
    size = config["solver"]["batch_size"]
    batches = list(zip(inputs.split(size), labels.split(size), strict=True))
    result = {"solver": solver, "loss": [], "lr": []}
    for step in range(config["solver"]["steps"]):
        x, y = batches[step % len(batches)]
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(x), y)
        loss.backward()
        optimizer.step()
        result["loss"].append(loss.item())
        result["lr"].append(schedule.get_last_lr()[0])
        schedule.step()

    logits = network(inputs)
    hits = logits.topk(5).indices == labels[:, None]
    result["test"] = {
        "loss": torch.nn.functional.cross_entropy(logits, labels).item(),
        "top1": hits[:, 0].sum().item() / len(labels),
        "top5": hits.sum().item() / len(labels),
    }
    save_file(network.state_dict(), HERE / f"{name}.safetensors")
    return result


def main():
    torch.manual_seed(1)
    config = yaml.safe_load((HERE / "config.yaml").read_text())
    # 21 samples, so every third batch is short.
    images = torch.randint(256, (21, *config["model"]["input"]), dtype=torch.uint8)
    labels = torch.randint(7, (21,))
    # Larger than PyTorch's own, so that the gradient reaches the first layer in strength.
    start = {name: 2 * value for name, value in Network(config["model"]).state_dict().items()}
    save_file({"images": images, "labels": labels}, HERE / "samples.safetensors")
    save_file(start, HERE / "start.safetensors")

    normalize = config["data"]["normalize"]
    mean, std = (torch.tensor(normalize[key])[:, None, None] for key in ("mean", "std"))
    results = {name: record(name, config, start, (images - mean) / std, labels) for name in SOLVERS}
    (HERE / "results.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
