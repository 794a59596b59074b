"""Records what PyTorch makes of the two configs, for test_pytorch.py.

Usage: bench/run tests/cli/recorded/record.py
"""

import json
from pathlib import Path

import torch
from program import resolved
from safetensors.torch import save_file
from torch.nn.functional import cross_entropy
from torch.optim import lr_scheduler, swa_utils
from torch_model import Network
from torch_solver import make_optimizer

HERE = Path(__file__).parent
STEP = "solver.schedule={type: step, step_size: 3, gamma: 0.5}"
POLY = "solver.schedule={type: poly, power: 2}"
COSINE = "solver.schedule=cosine"
SCHEDULES = {
    STEP: lambda optimizer: lr_scheduler.StepLR(optimizer, 3, 0.5),
    POLY: lambda optimizer: lr_scheduler.PolynomialLR(optimizer, 8, 2),
    COSINE: lambda optimizer: lr_scheduler.CosineAnnealingLR(optimizer, 8),
}
GROUPS = "[{type: batch_norm, decay_mult: 0}, {match: [body.1, '*.bias'], lr_mult: 2}]"
# For each config, its steps and its runs' overrides.
RUNS = {
    ("config", 8): {
        "plain": [STEP],
        "momentum": ["solver.momentum=0.9", "solver.weight_decay=0.01", POLY],
        "nesterov": [
            "solver.momentum=0.8",
            "solver.nesterov=true",
            "solver.weight_decay=0.01",
            COSINE,
        ],
    },
    ("residual", 6): {
        "sgd": ["solver.lr=0.1", "solver.momentum=0.9", f"solver.parameters={GROUPS}"],
        "adam": ["solver.type=adam", "solver.betas=[0.8, 0.99]", "solver.eps=1e-4", STEP],
        "adamw": ["solver.type=adamw", "solver.weight_decay=0.3", "solver.eps=1e-4"],
        "lars": [
            "solver.type=lars",
            "solver.lr=0.2",
            "solver.momentum=0.9",
            "solver.trust_coefficient=0.05",
        ],
        "lamb": ["solver.type=lamb", "solver.eps=1e-4", f"solver.parameters={GROUPS}"],
        "rmsprop": [
            "solver.type=rmsprop",
            "solver.lr=0.002",
            "solver.momentum=0.5",
            "solver.eps=1e-4",
        ],
        "adagrad": ["solver.type=adagrad", "solver.eps=1e-4"],
        "clipped": ["solver.lr=0.5", "solver.clip_norm=0.4"],
        "averaged": ["solver.lr=0.2", "solver.ema=0.7"],
        "frozen": ["solver.lr=0.2", "model.freeze=[stem, body.1]"],
    },
}


def tensors_of(network):
    return {k: v for k, v in network.state_dict().items() if "num_batches_tracked" not in k}


def record(config, steps, overrides, start, inputs, labels):
    solver = config["solver"]
    network = Network(config["model"])
    network.load_state_dict(start)
    average = swa_utils.AveragedModel(
        network, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(solver["ema"]), use_buffers=True
    )
    optimizer = make_optimizer(network, config)
    schedules = [SCHEDULES[one](optimizer) for one in overrides if one in SCHEDULES]
    size, smoothing = solver["batch_size"], config["model"]["label_smoothing"]
    batches = list(zip(inputs.split(size), labels.split(size), strict=True))
    result = {"overrides": overrides, "loss": [], "lr": []}
    for step in range(steps):
        x, y = batches[step % len(batches)]
        optimizer.zero_grad()
        loss = cross_entropy(network(x), y, label_smoothing=smoothing)
        loss.backward()
        if solver["clip_norm"]:
            norm = torch.nn.utils.clip_grad_norm_(network.parameters(), solver["clip_norm"])
            result.setdefault("gradient_norm", []).append(norm.item())
        optimizer.step()
        average.update_parameters(network)
        result["loss"].append(loss.item())
        result["lr"].append(optimizer.param_groups[0]["lr"])
        for schedule in schedules:
            schedule.step()

    final = (average.module if solver["ema"] else network).eval()
    logits = final(inputs)
    hits = logits.topk(5).indices == labels[:, None]
    result["test"] = {
        "loss": cross_entropy(logits, labels).item(),
        "top1": hits[:, 0].sum().item() / len(labels),
        "top5": hits.sum().item() / len(labels),
    }
    return result, tensors_of(final) | {"logits": logits.detach()}


def main():
    torch.manual_seed(1)
    # 21 samples, so every third batch is short.
    images = torch.randint(256, (21, 3, 13, 11), dtype=torch.uint8)
    labels = torch.randint(7, (21,))
    save_file({"images": images, "labels": labels}, HERE / "samples.safetensors")
    results = {}
    for (stem, steps), runs in RUNS.items():
        path = HERE / f"{stem}.yaml"
        base = resolved(path)
        # Larger than PyTorch's own, so that the gradient reaches the first layer in strength.
        factors = {"config": lambda name: 2, "residual": lambda name: 2 if "fc" in name else 1}[
            stem
        ]
        start = {k: factors(k) * v for k, v in tensors_of(Network(base["model"])).items()}
        save_file(start, HERE / f"{stem}-start.safetensors")
        mean, std = (
            torch.tensor(base["data"]["normalize"][k])[:, None, None] for k in ("mean", "std")
        )
        for name, overrides in runs.items():
            config = resolved(path, *overrides)
            result, final = record(config, steps, overrides, start, (images - mean) / std, labels)
            results[name] = {"config": stem} | result
            save_file(final, HERE / f"{name}.safetensors")
    (HERE / "results.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
