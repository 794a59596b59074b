"""Measures how much of the allreduce backward hides on a slow link, checks a model of that against
the measurements, and projects ResNet-50 onto many GPUs with it.

Usage, as root: PYTHONPATH=$PWD/tests/cli ./run exec python bench/scaling.py
"""

import contextlib
import json
import math
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable

from machines import Hosts
from program import CONFIGS, Settings, report, row

SETTINGS = ["run.device=cpu", "solver.micro_batch_size=null", "run.threads=1"]
# 1.5 times the 2,791 images/s that lambdal/deeplearning-benchmark gives for PyTorch on an H100.
GPU_STEP_SECONDS = 256 / 4200
HOP_SECONDS = 10e-6


def modelled_step(ops: list[Settings], seconds_to_sum: Callable[[float], float]) -> float:
    """Buckets take the link in turn, each once backward has filled it. Updates wait for them."""
    clock = link_free = 0.0
    for op in ops:
        if op["op"].endswith("allreduce"):
            link_free = max(clock, link_free) + seconds_to_sum(op["bytes"] / 2)
        else:
            clock = (max(clock, link_free) if op["op"] == "update" else clock) + op["ms"] / 1e3
    return clock


def scaled_to(ops: list[Settings], seconds: float) -> list[Settings]:
    factor = seconds / modelled_step(ops, lambda _: 0)
    return [op | {"ms": op["ms"] * factor} for op in ops]


def ring(ranks: int, bytes_per_second: float, hops: float) -> Callable[[float], float]:
    return lambda size: hops * HOP_SECONDS + 2 * (ranks - 1) / ranks * size / bytes_per_second


def profile(model: str, batch: int) -> list[Settings]:
    words = [CONFIGS / f"imagenet/{model}.yaml", *SETTINGS, f"solver.batch_size={batch}"]
    return list(report("bench", *words, "--profile", "--seconds", 0, ranks=2)["ops"])


def step_seconds(command: list[str], copies: int = 1) -> float:
    jobs = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        for _ in range(copies)
    ]
    return float(max(json.loads(job.communicate()[0])["step_ms"] for job in jobs) / 1e3)


def measure() -> None:
    ops = profile("resnet18", 32)
    size = sum(op["bytes"] / 2 for op in ops if op["op"].endswith("allreduce"))
    first = next(i for i, op in enumerate(ops) if op["op"] == "softmax_cross_entropy")
    backward = sum(op["ms"] for op in ops[first:] if "allreduce" not in op["op"]) / 1e3
    program = shutil.which("lockstep") or "lockstep"
    bench = [program, "bench", str(CONFIGS / "imagenet/resnet18.yaml"), *SETTINGS, "--json"]

    print("| Link time over backward's | Mbit/s | Alone, ms | Linked, ms | Model, ms | Hidden |")
    print("|--:|--:|--:|--:|--:|--:|")
    for share in (0.5, 1, 2):
        rate = size / (share * backward)
        with Hosts() as hosts:
            hosts.limit_rate(f"{8 * rate:.0f}bit")
            mpirun = ["mpirun", "--prtemca", "plm_ssh_agent", str(hosts.reach), "--bind-to", "none"]
            linked = [*hosts.on_first(), *mpirun, "-H", ",".join(hosts.names), *bench]
            rounds = [
                (
                    step_seconds([*bench, "solver.batch_size=16"], 2),
                    step_seconds([*linked, "solver.batch_size=32"]),
                )
                for _ in range(5)
            ]
        alone, together = (statistics.median(column) for column in zip(*rounds, strict=True))
        model = modelled_step(scaled_to(ops, alone), ring(2, rate, 2))
        hidden = 1 - (together - alone) / (size / rate)
        times = (1e3 * each for each in (alone, together, model))
        print(row(str(share), 8 * rate / 1e6, *times, f"{hidden:.0%}"), flush=True)


def project() -> None:
    ops = scaled_to(profile("resnet50", 16), GPU_STEP_SECONDS)
    networks = {"25 Gbit/s": 25e9 / 8, "100 Gbit/s": 100e9 / 8, "8 x 400 Gbit/s": 3200e9 / 8}
    counts = (8, 16, 64, 512)
    print(f"\n{row('Projected efficiency, by network per node', *map(str, counts))}")
    print("|---|" + "--:|" * len(counts))
    for name, rate in networks.items():
        cells = []
        for gpus in counts:
            # A ring over each node's NVLink, and a tree's latency between nodes.
            slowest = 300e9 if gpus == 8 else min(rate, 300e9)
            step = modelled_step(ops, ring(gpus, slowest, 14 + 2 * math.log2(gpus / 8)))
            cells.append(f"{GPU_STEP_SECONDS / step:.0%}")
        print(row(name, *cells))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        measure()
    project()
