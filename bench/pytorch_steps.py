"""Times training steps in Lockstep and in PyTorch, in turns, and prints a Markdown table.

Usage: bench/run bench/pytorch_steps.py [CONFIG ...] [--batch-size N] [--precision bf16] [--memory]
"""

import argparse
import itertools
import statistics
import sys
from pathlib import Path

import torch
from program import (
    CONFIGS,
    peak_mebibytes,
    report,
    resolved,
    restart_with_fast_allocator,
)
from torch_steps import pytorch_timer


def overrides_of(options: argparse.Namespace) -> list[str]:
    batch = [f"solver.batch_size={options.batch_size}"] if options.batch_size else []
    common = ["run.device=cpu", "solver.micro_batch_size=null", "solver.lr=1e-3"]
    return [*batch, *common, f"run.precision={options.precision}"]


def compare_speed(path: Path, options: argparse.Namespace) -> str:
    overrides = [*overrides_of(options), f"run.threads={torch.get_num_threads()}"]
    config = resolved(path, *overrides)

    def time_lockstep(seconds: float) -> float:
        return float(report("bench", path, *overrides, "--seconds", seconds)["samples_per_second"])

    forms = itertools.product((False, True), repeat=2)
    timers = [time_lockstep, *(pytorch_timer(config, *form) for form in forms)]
    samples = [[timer(options.seconds) for timer in timers] for _ in range(options.rounds)]
    ours, *theirs = (statistics.median(column) for column in zip(*samples, strict=True))
    rates = " | ".join(f"{rate:,.{0 if rate > 1000 else 1}f}" for rate in (ours, *theirs))
    return (
        f"| {path.stem}, {config['solver']['batch_size']} | {rates} | {ours / max(theirs):.2f}x |"
    )


def compare_memory(path: Path, options: argparse.Namespace) -> str:
    """Each in a process of its own, and PyTorch with glibc's defaults, which keep less."""
    ours = peak_mebibytes("lockstep", "bench", path, *overrides_of(options), "--seconds", 0)
    again = [sys.executable, sys.argv[0], path, "--precision", options.precision]
    again += ["--batch-size", options.batch_size] if options.batch_size else []
    theirs = min(peak_mebibytes(*again, "--only", layout) for layout in ("nchw", "nhwc"))
    return f"| {path.stem} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = [CONFIGS / "mnist/mlp.yaml", CONFIGS / "mnist/lenet.yaml"]
    parser.add_argument("configs", nargs="*", type=Path, default=defaults)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--memory", action="store_true", help="compare peak memory instead")
    parser.add_argument("--only", choices=["nchw", "nhwc"], help="just take steps in eager PyTorch")
    options = parser.parse_args()

    torch.set_flush_denormal(True)  # As Lockstep does.
    if options.only:
        config = resolved(options.configs[0], *overrides_of(options))
        pytorch_timer(config, False, options.only == "nhwc")(0)
        return
    restart_with_fast_allocator()
    print(f"{options.precision}, PyTorch {torch.__version__}, {torch.get_num_threads()} threads\n")
    if options.memory:
        print("| Peak MiB | Lockstep | PyTorch | Share |\n|---|--:|--:|--:|")
    else:
        print("| Samples/s | Lockstep | Eager | Eager, channels-last | Compiled", end="")
        print(" | Compiled, channels-last | Over the best |\n|---|--:|--:|--:|--:|--:|--:|")
    for path in options.configs:
        print((compare_memory if options.memory else compare_speed)(path, options), flush=True)


if __name__ == "__main__":
    main()
