"""PyTorch's side of the comparisons that need a process of their own."""

import json
import os
import sys
import tempfile
from pathlib import Path

import torch
from program import resolved
from torch_model import Network
from torch_solver import make_optimizer
from torch_steps import pytorch_timer


def train_an_epoch(config_file: str, workers: str) -> None:
    """A usual script at its quickest: the pictures are tensors already, with no transform."""
    config = json.loads(Path(config_file).read_text())
    network = Network(config["model"]).to(memory_format=torch.channels_last)
    optimizer = make_optimizer(network, config)
    images = torch.randint(256, (60_000, *config["model"]["input"]), dtype=torch.uint8)
    dataset = torch.utils.data.TensorDataset(images, torch.randint(10, (60_000,)))
    batch = config["solver"]["batch_size"]
    for x, y in torch.utils.data.DataLoader(dataset, batch, shuffle=True, num_workers=int(workers)):
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=config["run"]["precision"] == "bf16"):
            loss = torch.nn.functional.cross_entropy(network(x / 255), y)
        loss.backward()
        optimizer.step()
    with tempfile.TemporaryFile() as file:
        torch.save(network.state_dict(), file)


def main() -> None:
    torch.set_flush_denormal(True)
    kind, *words = sys.argv[1:]
    if kind == "epoch":
        train_an_epoch(*words)
        return
    config = resolved(Path(words[0]), *words[1:])
    if kind != "ddp":
        pytorch_timer(config, False, kind == "nhwc")(0)
        return
    torch.distributed.init_process_group("gloo")
    best = max(pytorch_timer(config, False, last, distributed=True)(1) for last in (False, True))
    if torch.distributed.get_rank() == 0:
        print(best)
    torch.distributed.barrier()
    sys.stdout.flush()
    os._exit(0)  # gloo sometimes aborts as the interpreter ends.


if __name__ == "__main__":
    main()
