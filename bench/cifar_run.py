"""Trains a CIFAR-10 config in Lockstep and then in PyTorch, from the same starting weights.

Usage: bench/run bench/cifar_run.py CONFIG FOLDER [key=value ...]
FOLDER holds train/CLASS/*.jpg and test/CLASS/*.jpg. PyTorch gets them decoded, in memory, and takes
each step's rate from Lockstep's log.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch
import yaml
from program import Settings, lockstep, restart_with_fast_allocator
from safetensors.torch import load_file
from torch_model import Network
from torch_solver import make_optimizer
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

Samples = tuple[torch.Tensor, torch.Tensor]


def load(folder: Path) -> Samples:
    classes = sorted(folder.iterdir())
    files = [(path, label) for label, one in enumerate(classes) for path in sorted(one.iterdir())]
    images = torch.stack([decode_image(path, ImageReadMode.RGB) for path, _ in files])
    return images, torch.tensor([label for _, label in files])


def normalized(images: torch.Tensor, data: Settings) -> torch.Tensor:
    mean, std = (torch.tensor(data["normalize"][key])[:, None, None] for key in ("mean", "std"))
    return ((images - mean) / std).contiguous(memory_format=torch.channels_last)


def batches(samples: Samples, config: Settings) -> Iterator[Samples]:
    data, size = config["data"], config["solver"]["batch_size"]
    augment, changes = data.get("augment", {}), []
    if augment.get("random_crop"):
        changes.append(v2.RandomCrop(32, **augment["random_crop"]))
    if augment.get("flip"):
        changes.append(v2.RandomHorizontalFlip())
    if augment.get("random_erasing"):
        fill = [round(mean) for mean in data["normalize"]["mean"]]
        changes.append(v2.RandomErasing(**augment["random_erasing"], value=fill))
    while True:
        for rows in torch.randperm(len(samples[1])).split(size):
            if len(rows) < size and data["drop_last"]:
                break
            images = samples[0][rows]
            if changes:
                images = torch.stack(list(map(v2.Compose(changes), images)))
            yield normalized(images, data), samples[1][rows]


def train_in_pytorch(config: Settings, start: Path, rates: list[float], folder: Path) -> str:
    training, (images, labels) = load(folder / "train"), load(folder / "test")
    network = Network(config["model"])
    network.load_state_dict(load_file(start))
    network.to(memory_format=torch.channels_last)
    optimizer = make_optimizer(network, config)
    multipliers = [group["lr"] / config["solver"]["lr"] for group in optimizer.param_groups]
    begin = time.perf_counter()
    for rate, (x, y) in zip(rates, batches(training, config), strict=False):
        for group, multiplier in zip(optimizer.param_groups, multipliers, strict=True):
            group["lr"] = rate * multiplier
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=config["run"]["precision"] == "bf16"):
            loss = torch.nn.functional.cross_entropy(network(x), y)
        loss.backward()
        optimizer.step()
    with torch.inference_mode():
        logits = [network.eval()(normalized(x, config["data"])) for x in images.split(500)]
    top1 = (torch.cat(logits).argmax(1) == labels).float().mean()
    return f"| PyTorch | {time.perf_counter() - begin:,.0f} | {top1:.2%} |"


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    restart_with_fast_allocator()
    torch.manual_seed(1)
    torch.set_flush_denormal(True)  # As Lockstep does.
    folder = Path(sys.argv[2])
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        train = ["train", sys.argv[1], *sys.argv[3:], "run.log_every=1", "run.eval_every=null"]
        for split in ("train", "test"):
            lockstep("data", "create", work / split, "--folder", folder / split, "--raw")
            train.append(f"data.{split}={work / split}")
        lockstep(*train, "solver.steps=0", "data.test=null", f"run.dir={work / 'start'}")
        begin = time.perf_counter()
        lockstep(*train, f"run.dir={work / 'run'}")
        seconds = time.perf_counter() - begin
        *steps, test = map(json.loads, (work / "run/metrics.jsonl").read_text().splitlines())
        print(f"| {len(steps):,} steps | Seconds | Top-1 |\n|---|--:|--:|")
        print(f"| Lockstep | {seconds:,.0f} | {test['top1']:.2%} |", flush=True)
        config = yaml.safe_load((work / "run/config.yaml").read_text())
        rates = [step["lr"] for step in steps]
        print(train_in_pytorch(config, work / "start/model.safetensors", rates, folder))


if __name__ == "__main__":
    main()
