"""Times Lockstep on this machine's CPU beside PyTorch at its best, and prints the whole table.

Usage: bench/run bench/table.py [SECTION ...] [--pictures FOLDER] [--mnist LMDB] [--caffe COMMAND]
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import ancestors
import numpy as np
import torch
from program import (
    CONFIGS,
    lockstep,
    make_noise_dataset,
    peak_mebibytes,
    report,
    resolved,
    restart_with_fast_allocator,
    row,
    training_rate,
)
from torch_model import Network
from torch_steps import pytorch_timer
from torchvision.io import ImageReadMode, decode_image, read_file
from torchvision.transforms import v2

HERE = Path(__file__).resolve().parent
Rate = Callable[[], float]
Rows = Iterator[str]

MODELS = {
    "MLP": (CONFIGS / "mnist/mlp.yaml", 128),
    "LeNet": (CONFIGS / "mnist/lenet.yaml", 64),
    "CIFAR-10 quick": (CONFIGS / "cifar10/quick.yaml", 100),
    "ResNet-18": (CONFIGS / "imagenet/resnet18.yaml", 32),
    "ResNet-50": (CONFIGS / "imagenet/resnet50.yaml", 32),
    "AlexNet": (CONFIGS / "imagenet/alexnet.yaml", 32),
    "VGG-16": (CONFIGS / "imagenet/vgg16.yaml", 5),
    "Depthwise": (HERE / "depthwise.yaml", 32),
    "Grouped": (HERE / "grouped.yaml", 32),
}


def job(name: str, options: argparse.Namespace, batch: int | None = None) -> list[str]:
    path, usual = MODELS[name]
    settings = ["run.device=cpu", "solver.micro_batch_size=null", "solver.lr=1e-4"]
    precision = f"run.precision={options.precision}"
    return [str(path), f"solver.batch_size={batch or usual}", precision, *settings]


def compare(name: str, ours: Rate, theirs: list[Rate], rounds: int, *notes: str) -> str:
    """In turns, so that a busy spell of the machine meets all alike."""
    samples = [[rate() for rate in (ours, *theirs)] for _ in range(rounds)]
    own, *others = (statistics.median(column) for column in zip(*samples, strict=True))
    return row(name, own, max(others), f"{own / max(others):.2f}x", ", ".join(filter(None, notes)))


def bench(*words: object, ranks: int = 0) -> float:
    return float(report("bench", *words, ranks=ranks)["samples_per_second"])


def per_second(count: int, work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return count / (time.perf_counter() - start)


def from_rest(count: int, command: Callable[[], object]) -> float:
    """A host may leave two virtual cores on one of its own for a while after they took turns."""
    time.sleep(3)
    return per_second(count, command)


@contextlib.contextmanager
def durable(path: Path) -> Iterator[BinaryIO]:
    """Written as safely as Lockstep writes: aside, synced and renamed."""
    with path.with_suffix(".partial").open("wb") as file:
        yield file
        file.flush()
        os.fsync(file)
    path.with_suffix(".partial").rename(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def step_row(
    name: str,
    options: argparse.Namespace,
    batch: int | None = None,
    threads: int | None = None,
    digits: bool = False,
) -> str:
    usual_threads = torch.get_num_threads()
    torch.set_num_threads(threads or usual_threads)
    words = [*job(name, options, batch), f"run.threads={torch.get_num_threads()}"]
    config = resolved(Path(words[0]), *words[1:])
    torch.compiler.reset()
    # Channels-last is by far the faster on the large networks, which are slow to try both ways.
    large = config["model"]["input"][-1] > 64
    forms = itertools.product((False, True), [True] if large else [False, True])
    theirs: list[Rate] = [partial(pytorch_timer(config, *form), options.seconds) for form in forms]
    notes = []
    if not (batch or threads or digits):
        ops = report("bench", *words, "--profile", "--seconds", 0)["ops"]
        share = sum(op["floor_ms"] for op in ops) / sum(op["ms"] for op in ops)
        notes = [f"{share:.0%} of the limit", *ancestors.rates(config, options.caffe)]
    title = f"{name}, {config['solver']['batch_size']}" + (f", {threads} thread" if threads else "")
    ours = partial(bench, *words, "--seconds", options.seconds)
    if digits:
        title, ours = f"{title}, on MNIST", partial(training_rate, options.mnist, 1200, *words)
    line = compare(title, ours, theirs, 1 if large else options.rounds, *notes)
    torch.set_num_threads(usual_threads)
    return line


def steps(options: argparse.Namespace) -> Rows:
    yield from (step_row(name, options) for name in list(MODELS)[:5])
    if options.mnist:
        yield from (step_row(name, options, digits=True) for name in ("MLP", "LeNet"))


def others(options: argparse.Namespace) -> Rows:
    yield from (step_row(name, options) for name in list(MODELS)[5:])
    yield from (step_row(name, options, batch) for name, batch in [("MLP", 7), ("LeNet", 37)])
    yield step_row("CIFAR-10 quick", options, threads=1)


def ranks(options: argparse.Namespace) -> Rows:
    for name in ("MLP", "LeNet"):
        words = job(name, options)
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
        ddp = [*torchrun, "--nproc-per-node=2", str(HERE / "torch_jobs.py"), "ddp", *words]
        theirs = partial(lambda command: float(subprocess.check_output(command, text=True)), ddp)
        ours = partial(bench, *words, "--seconds", options.seconds, ranks=2)
        yield compare(f"{name}, 2 ranks, against DDP", ours, [theirs], options.rounds)


def epoch(options: argparse.Namespace) -> Rows:
    """Lockstep skips zeros, so noise, which has none, is its worst case."""
    datasets = {"noise": options.work / "noise"} | (
        {"MNIST": options.mnist} if options.mnist else {}
    )
    make_noise_dataset(datasets["noise"], 60_000, [1, 28, 28])
    for name, (kind, data) in itertools.product(("MLP", "LeNet"), datasets.items()):
        words = job(name, options)

        def train(length: str, words: list[str] = words, data: Path = data) -> None:
            with tempfile.TemporaryDirectory() as run:
                lockstep(
                    "train",
                    *words,
                    length,
                    f"data.train={data}",
                    "data.test=null",
                    f"run.dir={run}",
                )

        config = options.work / "config.json"
        config.write_text(json.dumps(resolved(Path(words[0]), *words[1:])))
        script = [sys.executable, str(HERE / "torch_jobs.py"), "epoch", str(config)]
        theirs: list[Rate] = [
            partial(from_rest, 60_000, partial(subprocess.run, [*script, workers], check=True))
            for workers in "01"
        ]
        ours = partial(from_rest, 60_000, partial(train, "solver.epochs=1"))
        start = (
            f"a run of one step takes {1 / from_rest(1, partial(train, 'solver.steps=1')):.2f} s"
        )
        yield compare(f"{name}, an epoch of {kind}, against a script", ours, theirs, 2, start)


def predict(options: argparse.Namespace) -> Rows:
    """Lockstep's time is that of its whole command, less that of the command on one batch."""
    words = job("ResNet-50", options)
    model = options.work / "resnet50"
    lockstep(
        "train", *words, "solver.steps=0", "data.train=null", "data.test=null", f"run.dir={model}"
    )
    network = Network(resolved(Path(words[0]), *words[1:])["model"]).eval()
    network.to(memory_format=torch.channels_last)
    torch._inductor.config.freezing = True  # It folds batch norm and packs the weights too.
    for batch, count in ((1, 96), (32, 128)):
        images = torch.rand(batch + count, 3, 224, 224)
        np.save(options.work / "one.npy", images[:batch].numpy())
        np.save(options.work / "many.npy", images.numpy())
        parts = images[batch:].contiguous(memory_format=torch.channels_last).split(batch)

        def ours(batch: int = batch, count: int = count) -> float:
            rest = ["--batch-size", batch, "--device=cpu", "--precision", options.precision]
            one, many = (
                1 / per_second(1, partial(lockstep, "predict", model, options.work / name, *rest))
                for name in ("one.npy", "many.npy")
            )
            return count / (many - one)

        def theirs(
            run: Callable[[torch.Tensor], object], parts: list[torch.Tensor] = parts
        ) -> float:
            with torch.no_grad(), torch.autocast("cpu", enabled=options.precision == "bf16"):
                run(parts[0])
                return per_second(sum(map(len, parts)), lambda: [run(part) for part in parts])

        torch.compiler.reset()
        forms: list[Rate] = [
            partial(theirs, run) for run in (network, torch.compile(network, dynamic=False))
        ]
        yield compare(f"ResNet-50, `predict`, {batch}", ours, forms, 2)


def pictures(options: argparse.Namespace) -> Rows:
    if not options.pictures:
        return
    paths = sorted(options.pictures.resolve().glob("*.JPEG"))
    listing, data = options.work / "list", options.work / "pictures"
    listing.write_text("".join(f"{path} 0\n" for path in paths))
    files = [read_file(path) for path in paths]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)

    def theirs(change: Callable[[torch.Tensor], object]) -> float:
        return per_second(
            len(files), lambda: [change(decode_image(file, ImageReadMode.RGB)) for file in files]
        )

    def create() -> float:
        shutil.rmtree(data, ignore_errors=True)
        words = ["data", "create", data, "--list", listing, "--resize=256", "--raw", "--threads=1"]
        return per_second(len(paths), partial(lockstep, *words))

    def their_create() -> float:
        start = time.perf_counter()
        with durable(options.work / "raw") as raw:
            for path in paths:
                raw.write(v2.Resize(256)(decode_image(path, ImageReadMode.RGB)).numpy().tobytes())
        return len(paths) / (time.perf_counter() - start)

    name = "`data create --resize 256 --raw`, one thread"
    yield compare(name, create, [their_create], options.rounds)
    shutil.rmtree(data)
    lockstep("data", "create", data, "--list", listing)
    words = [*job("ResNet-50", options), f"data.train={data}", "data.workers=0", "--loader"]
    augment = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])
    name = "JPEG decode, crop and flip, per core"
    yield compare(name, partial(bench, *words), [partial(theirs, augment)], options.rounds)
    torch.set_num_threads(threads)


def file_rows(name: str, records: int, saves: int, options: argparse.Namespace) -> Rows:
    """Lockstep's times are of whole commands, and PyTorch's of its loops alone."""
    words = job(name, options, 2)
    config = resolved(Path(words[0]), *words[1:])
    data, run = options.work / f"{name}-set", options.work / f"{name}-run"
    make_noise_dataset(data, records, config["model"]["input"])
    network = Network(config["model"]).to(memory_format=torch.channels_last)
    images = torch.rand(64, *config["model"]["input"]).contiguous(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(network.parameters(), 1e-4, 0.9, fused=True)

    def our_saves() -> None:
        shutil.rmtree(run, ignore_errors=True)
        length = [f"solver.steps={saves}", "run.checkpoint_every=1"]
        lockstep("train", *words, *length, f"data.train={data}", "data.test=null", f"run.dir={run}")

    def their_saves() -> None:
        for step in range(saves):
            optimizer.zero_grad()
            network(images[:2]).logsumexp(1).sum().backward()
            optimizer.step()
            with durable(run / f"{step}.pt") as file:
                torch.save([network.state_dict(), optimizer.state_dict()], file)
            (run / f"{step - 3}.pt").unlink(missing_ok=True)

    def their_eval() -> None:
        with torch.no_grad():
            for _ in range(records // 64):
                network.eval()(images)

    ours = partial(per_second, saves, our_saves)
    theirs = partial(per_second, saves, their_saves)
    title = f"{name}, steps of 2 that each save a checkpoint"
    yield compare(title, ours, [theirs], options.rounds)
    evaluate = partial(lockstep, "eval", run, "--data", data, "--device=cpu")
    ours, theirs = (partial(per_second, records, work) for work in (evaluate, their_eval))
    yield compare(f"{name}, `eval` of {records:,}, against eager", ours, [theirs], 1)


def files(options: argparse.Namespace) -> Rows:
    yield from file_rows("LeNet", 10_000, 300, options)
    yield from file_rows("ResNet-18", 512, 20, options)


def memory(options: argparse.Namespace) -> Rows:
    """Each in a process of its own, and PyTorch with glibc's defaults, which keep less."""
    for name in ("ResNet-18", "ResNet-50"):
        words = job(name, options)
        ours = peak_mebibytes("lockstep", "bench", *words, "--seconds", 0)
        script = [sys.executable, HERE / "torch_jobs.py"]
        theirs = min(peak_mebibytes(*script, layout, *words) for layout in ("nchw", "nhwc"))
        yield row(f"{name}, peak MiB", ours, theirs, f"{ours / theirs:.0%}", "")


def main() -> None:
    sections = {
        f.__name__: f for f in (steps, ranks, epoch, predict, pictures, memory, others, files)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}; all if none")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--pictures", type=Path, help="a folder of ImageNet's *.JPEG files")
    parser.add_argument("--mnist", type=Path, help="an LMDB of its 60,000 training digits")
    parser.add_argument("--caffe", default="caffe", help="the command that runs it")
    options = parser.parse_args()
    restart_with_fast_allocator()
    torch.set_flush_denormal(True)  # As Lockstep does.

    print(f"{options.precision}, PyTorch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print("| Samples/s | Lockstep | PyTorch | Ratio | Besides |\n|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        options.work = Path(folder)
        for name in options.sections or sections:
            for line in sections[name](options):
                print(line, flush=True)


if __name__ == "__main__":
    main()
