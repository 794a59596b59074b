"""Times training steps in Lockstep and in PyTorch, in turns, and prints a Markdown table.

Usage: bench/run bench/pytorch_steps.py [CONFIG ...] [--batch-size N]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import yaml
from torch_model import Network, Settings, make_optimizer

CONFIGS = Path(__file__).resolve().parent.parent / "configs"
# Without these, glibc returns PyTorch's buffers to the kernel and faults them in again each step.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(16 << 30)}

Timer = Callable[[float], float]


def pytorch_timer(config: Settings, channels_last: bool, compiled: bool) -> Timer:
    batch = config["solver"]["batch_size"]
    network = Network(config["model"])
    images = torch.rand(4, batch, *config["model"]["input"])
    labels = torch.randint(network.classes, (4, batch))
    batches = list(zip(images, labels, strict=True))
    if channels_last and images.dim() == 5:
        network = network.to(memory_format=torch.channels_last)
        batches = [(x.contiguous(memory_format=torch.channels_last), y) for x, y in batches]
    optimizer = make_optimizer(network, config["solver"])

    def eager_loss(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(network(x), y)

    loss = torch.compile(eager_loss, dynamic=False) if compiled else eager_loss

    def run_for(seconds: float) -> float:
        steps, start = 0, time.perf_counter()
        while steps < 3 or time.perf_counter() - start < seconds:
            optimizer.zero_grad()
            loss(*batches[steps % len(batches)]).backward()
            optimizer.step()
            steps += 1
        return float(steps * batch / (time.perf_counter() - start))

    def warm_up_and_run(seconds: float) -> float:
        run_for(seconds / 5)
        return run_for(seconds)

    return warm_up_and_run


def time_lockstep(path: Path, batch: int, seconds: float) -> float:
    command = ["lockstep", "bench", str(path), "run.device=cpu", f"solver.batch_size={batch}"]
    command += [f"run.threads={torch.get_num_threads()}", "--seconds", str(seconds), "--json"]
    environment = {name: value for name, value in os.environ.items() if name not in ALLOCATOR}
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    return float(json.loads(output)["samples_per_second"])


def compare(path: Path, batch: int | None, rounds: int, seconds: float) -> str:
    config = yaml.safe_load(path.read_text())
    size = config["solver"]["batch_size"] = batch or config["solver"]["batch_size"]
    timers: list[Timer] = [partial(time_lockstep, path, size)]
    for compiled in (False, True):
        timers += [pytorch_timer(config, last, compiled) for last in (False, True)]
    samples = [[timer(seconds) for timer in timers] for _ in range(rounds)]
    ours, *theirs = (statistics.median(column) for column in zip(*samples, strict=True))
    rates = " | ".join(f"{rate:,.0f}" for rate in (ours, *theirs))
    return f"| {path.stem}, {size} | {rates} | {ours / max(theirs):.2f}x |"


def main() -> None:
    if not ALLOCATOR.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ALLOCATOR)
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = [CONFIGS / "mnist/mlp.yaml", CONFIGS / "mnist/lenet.yaml"]
    parser.add_argument("configs", nargs="*", type=Path, default=defaults)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2)
    options = parser.parse_args()

    torch.set_flush_denormal(True)  # As Lockstep does.
    print(f"Samples/s in fp32: PyTorch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print("| Model, batch | Lockstep | Eager | Eager, channels-last | Compiled", end="")
    print(" | Compiled, channels-last | Over the best |\n|---|--:|--:|--:|--:|--:|--:|")
    for path in options.configs:
        print(compare(path, options.batch_size, options.rounds, options.seconds), flush=True)


if __name__ == "__main__":
    main()
