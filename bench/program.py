"""Runs programs for the benchmarks."""

import json
import math
import os
import random
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

CONFIGS = Path(__file__).resolve().parent.parent / "configs"
# Without these, glibc returns PyTorch's buffers to the kernel and faults them in again each step.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(16 << 30)}
PLAIN_ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ALLOCATOR}

Settings = dict[str, Any]


def restart_with_fast_allocator() -> None:
    if not ALLOCATOR.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ALLOCATOR)


def lockstep(*arguments: object, ranks: int = 0) -> str:
    command = [*(["mpirun", "-n", str(ranks)] if ranks else []), "lockstep", *map(str, arguments)]
    result = subprocess.run(command, env=PLAIN_ENVIRONMENT, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def report(*arguments: object, ranks: int = 0) -> Settings:
    return dict(json.loads(lockstep(*arguments, "--json", ranks=ranks)))


def resolved(config: Path, *overrides: str) -> Settings:
    """With its blocks unrolled and its defaults spelled out, but for its length."""
    with tempfile.TemporaryDirectory() as folder:
        lockstep(
            "train",
            config,
            *overrides,
            "solver.steps=0",
            "data.train=null",
            "data.test=null",
            f"run.dir={folder}",
        )
        return dict(yaml.safe_load(Path(folder, "config.yaml").read_text()))


def training_rate(data: Path, steps: int, *job: object) -> float:
    """Samples per second over the second half of a real run, from an LMDB."""
    with tempfile.TemporaryDirectory() as run:
        length = [f"solver.steps={steps}", f"run.log_every={max(1, steps // 2)}", f"run.dir={run}"]
        lockstep("train", *job, *length, f"data.train={data}", "data.test=null")
        last = Path(run, "metrics.jsonl").read_text().splitlines()[-1]
    return float(json.loads(last)["samples_per_second"])


def peak_mebibytes(*command: object) -> float:
    # GNU time forks from a small process; a child of this one would start with its peak.
    timed = ["time", "--format=%M", *map(str, command)]
    result = subprocess.run(
        timed, env=PLAIN_ENVIRONMENT, capture_output=True, text=True, check=True
    )
    return int(result.stderr.split()[-1]) / 1024


def make_noise_dataset(path: Path, records: int, shape: list[int]) -> None:
    """An LMDB of random bytes in ten classes."""
    noise = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        images, labels = Path(folder, "images"), Path(folder, "labels")
        header = struct.pack(f">HBB{len(shape) + 1}I", 0, 8, len(shape) + 1, records, *shape)
        images.write_bytes(header + noise.randbytes(records * math.prod(shape)))
        classes = bytes(noise.randrange(10) for _ in range(records))
        labels.write_bytes(struct.pack(">HBBI", 0, 8, 1, records) + classes)
        lockstep("data", "create", path, "--idx", images, labels)


def row(*cells: str | float | None) -> str:
    """Of a Markdown table."""
    texts = (
        f"{cell:,.{0 if cell > 1000 else 1}f}" if isinstance(cell, float) else str(cell or "")
        for cell in cells
    )
    return f"| {' | '.join(texts)} |"
