"""Times Lockstep beside this machine's PyTorch on one GPU, and writes a table and per-op profiles.

With --switches it instead times Lockstep with each optimisation off and on.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from program import (
    CONFIGS,
    Settings,
    lockstep,
    make_noise_dataset,
    report,
    resolved,
    row,
    training_rate,
)


@dataclass
class Workload:
    config: str
    batch: int
    records: int  # With none, the input is synthetic.

    @property
    def path(self) -> Path:
        return CONFIGS / f"{self.config}.yaml"

    def overrides(self, options: argparse.Namespace) -> list[str]:
        return [
            f"solver.batch_size={min(self.batch, options.most_batch)}",
            "solver.micro_batch_size=null",
            "solver.lr=1e-4",
            f"run.device={options.device}",
            f"run.precision={options.precision}",
        ]


WORKLOADS = [
    Workload("mnist/lenet", 64, 60_000),
    Workload("cifar10/quick", 100, 50_000),
    Workload("imagenet/resnet50", 256, 0),
]


def train(work: Workload, overrides: list[str], steps: int, folder: Path) -> float:
    data = folder / work.path.stem
    if not data.exists():
        shape = resolved(work.path, *overrides)["model"]["input"]
        make_noise_dataset(data, work.records or 256, shape)
    return training_rate(data, steps, work.path, *overrides)


def time_lockstep(work: Workload, overrides: list[str], seconds: float, folder: Path) -> Settings:
    result = report("bench", work.path, *overrides, "--seconds", seconds)
    if work.records:
        result["samples_per_second"] = train(work, overrides, 2 * result["steps"], folder)
    return result


def time_pytorch(work: Workload, form: str, limit: float) -> Settings:
    """In a process of its own, so that a compiler that is slow or missing costs only one cell."""
    command = [sys.executable, *sys.argv, "--pytorch", work.config, form]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=limit, check=True)
    except subprocess.SubprocessError as error:
        print(f"PyTorch, {form}: {error}\n{getattr(error, 'stderr', '')}", file=sys.stderr)
        return {}
    return dict(json.loads(result.stdout.splitlines()[-1]))


def run_pytorch(options: argparse.Namespace) -> None:
    import torch
    from torch_steps import pytorch_timer

    (work,) = (each for each in WORKLOADS if each.config == options.pytorch[0])
    config = resolved(work.path, *work.overrides(options))
    timer = pytorch_timer(config, options.pytorch[1] == "compiled", channels_last=True)
    result = {"version": torch.__version__, "rate": timer(options.seconds)}
    if options.device == "cuda":
        torch.cuda.empty_cache()  # Of what cudnn.benchmark tried.
        torch.cuda.reset_peak_memory_stats()
        timer(0)
        result["bytes"] = torch.cuda.max_memory_reserved()
    print(json.dumps(result))


def compare(options: argparse.Namespace, folder: Path) -> list[str]:
    deadline = time.monotonic() + options.limit
    rows = []
    for work in WORKLOADS:
        overrides = work.overrides(options)
        profile = lockstep("bench", work.path, *overrides, "--profile", "--seconds", 0)
        (options.out / f"{work.path.stem}-profile.txt").write_text(profile)
        ours = time_lockstep(work, overrides, options.seconds, folder)
        start = time.monotonic()
        lockstep("bench", work.path, *overrides, "--seconds", 0)
        rows.append((work, ours, time.monotonic() - start, time_pytorch(work, "eager", 120)))

    lines = [
        f"{rows[0][1]['device']}, {options.precision}, PyTorch {rows[0][3].get('version')}\n",
        "| Samples/s | Lockstep | Eager | Compiled | Over eager | Over compiled | Memory | Start |",
        "|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for work, ours, start, eager in rows:
        compiled = time_pytorch(work, "compiled", max(1, deadline - time.monotonic()))
        rate = ours["samples_per_second"]
        theirs = [each.get("rate") for each in (eager, compiled)]
        ratios = [each and f"{rate / each:.2f}x" for each in theirs]
        memory = eager.get("bytes") and f"{ours['device_bytes'] / eager['bytes']:.0%}"
        name = f"{work.path.stem}, {ours['batch_size']}"
        lines.append(row(name, rate, *theirs, *ratios, memory, f"{start:.1f} s"))
    return lines


def try_switches(options: argparse.Namespace, folder: Path) -> list[str]:
    keys = lockstep("keys").split("### run.optimize")[1].split("\n## ")[0]
    lines = [
        row("Samples/s, off / on", *(work.path.stem for work in WORKLOADS)),
        "|---|--:|--:|--:|",
    ]
    for name in re.findall(r"^\| `(\w+)`", keys, re.MULTILINE):
        cells = []
        for work in WORKLOADS:
            settings = [
                [*work.overrides(options), f"run.optimize.{name}={on}"] for on in ("off", "on")
            ]
            results = [time_lockstep(work, each, options.seconds / 3, folder) for each in settings]
            cells.append(" / ".join(f"{each['samples_per_second']:,.0f}" for each in results))
        lines.append(row(name, *cells))
        print(lines[-1], file=sys.stderr)
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16", "fp16"], default="bf16")
    parser.add_argument("--switches", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("benchmark"), help="a folder")
    parser.add_argument("--seconds", type=float, default=3, help="of each measurement")
    parser.add_argument("--limit", type=float, default=560, help="seconds, for torch.compile")
    parser.add_argument("--most-batch", type=int, default=256, help="for a small device")
    parser.add_argument("--pytorch", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.pytorch:
        run_pytorch(options)
        return
    if options.precision == "fp16" and not options.switches:
        parser.error("fp16 is only for --switches")

    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        lines = (try_switches if options.switches else compare)(options, Path(folder))
    table = "\n".join(lines) + "\n"
    (options.out / ("switches.md" if options.switches else "table.md")).write_text(table)
    print(table, end="")


if __name__ == "__main__":
    main()
