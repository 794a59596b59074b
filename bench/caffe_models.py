"""Compares imports of Caffe's own nets and solvers with real Caffe, from random weights.

Usage: ./run exec python bench/caffe_models.py CAFFE_CHECKOUT [WRAPPER...]
WRAPPER, if any, runs a command with `caffe`, Caffe's tools, and a `python` that has pycaffe on its
PATH. It fails if an output differs by more than 1e-4. Training magnifies rounding, so for solvers
it counts the steps until a loss differs by that share, beside the same for Caffe against itself.
"""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from program import lockstep

TOLERANCE = 1e-4
NETS = {
    "LeNet": ("examples/mnist/lenet.prototxt", (1, 28, 28)),
    "CIFAR-10 quick": ("examples/cifar10/cifar10_quick.prototxt", (3, 32, 32)),
    "CIFAR-10 full": ("examples/cifar10/cifar10_full.prototxt", (3, 32, 32)),
    "AlexNet": ("models/bvlc_alexnet/deploy.prototxt", (3, 227, 227)),
    "CaffeNet": ("models/bvlc_reference_caffenet/deploy.prototxt", (3, 227, 227)),
    "GoogLeNet": ("models/bvlc_googlenet/deploy.prototxt", (3, 224, 224)),
}
# The side of its pictures, its batch, and the steps to compare.
SOLVERS = {
    "examples/mnist/lenet_solver.prototxt": (28, 64, 20),
    "examples/mnist/lenet_solver_adam.prototxt": (28, 64, 20),
    "examples/mnist/lenet_solver_rmsprop.prototxt": (28, 64, 20),
    "examples/mnist/lenet_adadelta_solver.prototxt": (28, 64, 20),
    "examples/cifar10/cifar10_quick_solver.prototxt": (32, 20, 20),
    "examples/cifar10/cifar10_full_solver.prototxt": (32, 20, 20),
    "examples/cifar10/cifar10_full_sigmoid_solver_bn.prototxt": (32, 20, 20),
    "models/bvlc_googlenet/quick_solver.prototxt": (224, 2, 4),
}


class Caffe:
    def __init__(self, wrapper: list[str]) -> None:
        self.wrapper = wrapper

    def run(self, *arguments: object) -> str:
        command = [*self.wrapper, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(result.stderr[-3000:])
        return result.stderr

    def pycaffe(self, *arguments: object) -> None:
        self.run("python", Path(__file__).resolve().with_name("caffe_weights.py"), *arguments)

    def train(self, solver: str, weights: str) -> tuple[list[float], dict[str, float]]:
        """Each step's loss, and the outputs of the last test, losses with their weights."""
        log = self.run("caffe", "train", f"--solver={solver}", f"--weights={weights}")
        losses = re.findall(r"Iteration \d+.*, loss = (\S+)", log)
        tested = re.findall(r"Test net output #\d+: (\S+) .*= (\S+)", log)
        return list(map(float, losses)), {name: float(value) for name, value in tested}


def compare_outputs(caffe: Caffe, net: Path, shape: tuple[int, ...]) -> list[float]:
    np.save("input.npy", np.random.RandomState(0).normal(0, 50, (4, *shape)).astype(np.float32))
    caffe.pycaffe("deploy", net, "net.caffemodel")
    differences = []
    for kind, prototxt in (("output", net), ("logits", Path("logits.prototxt"))):
        lockstep("import", "caffe", prototxt, "--weights", "net.caffemodel", "--out", kind)
        lockstep("predict", kind, "input.npy", "--device", "cpu", "--output", "ours.npy")
        differences.append(float(np.abs(np.load("ours.npy") - np.load(f"{kind}.npy")).max()))
    return differences


def make_data(caffe: Caffe, side: int, count: int) -> None:
    """Noise whose brightness shows its class, through Caffe's own tools."""
    random = np.random.RandomState(0)
    labels = random.randint(10, size=count)
    for number, label in enumerate(labels):
        pixels = random.randint(0, 160, (side, side, 3)) + label * np.array([10, 5, 0])
        Image.fromarray(pixels.astype(np.uint8)).save(f"{number}.png")
    Path("list").write_text("".join(f"{i}.png {label}\n" for i, label in enumerate(labels)))
    caffe.run("convert_imageset", f"--gray={side == 28}", "./", "list", "lmdb")
    caffe.run("compute_image_mean", "lmdb", "mean.binaryproto")


def with_values(text: str, **values: object) -> str:
    for key, value in values.items():
        text = re.sub(rf"\b{key} *: *\S+", f"{key}: {value}", text)
    return text


def compare_losses(caffe: Caffe, checkout: Path, path: str) -> list[int]:
    side, batch, steps = SOLVERS[path]
    make_data(caffe, side, 4 * batch)
    solver = (checkout / path).read_text()
    net = (checkout / re.findall(r'^net: "(.*)"', solver, re.MULTILINE)[0]).read_text()
    # The two programs draw different random numbers, so nothing may be left to chance.
    net = with_values(net, dropout_ratio=0, mirror="false", batch_size=batch)
    Path("net.prototxt").write_text(
        with_values(net, source='"lmdb"', mean_file='"mean.binaryproto"')
    )
    solver = with_values(solver, max_iter=steps, display=1, average_loss=1, test_iter=1)
    solver = with_values(solver, net='"net.prototxt"', snapshot_prefix='"s"', solver_mode="CPU")
    Path("solver.prototxt").write_text(with_values(solver, snapshot_format="BINARYPROTO"))

    caffe.pycaffe("fill", "net.prototxt", "start.caffemodel")
    caffe.pycaffe("nudge", "net.prototxt", "nudged.caffemodel")
    theirs, nudged = (
        caffe.train("solver.prototxt", f"{name}.caffemodel")[0][:steps]
        for name in ("start", "nudged")
    )
    lockstep("import", "caffe", "solver.prototxt", "--weights", "start.caffemodel", "--out", "ours")
    runs = []
    for ranks in (1, 2):
        lockstep("train", "ours/config.yaml", "run.device=cpu", f"run.dir=run{ranks}", ranks=ranks)
        entries = map(json.loads, Path(f"run{ranks}/metrics.jsonl").read_text().splitlines())
        runs.append([entry["loss"] for entry in entries if entry["split"] == "train"])
    close = np.abs(np.array([*runs, nudged]) / theirs - 1) <= TOLERANCE
    return [steps, *close.cumprod(axis=1).sum(axis=1)]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    checkout, caffe = Path(sys.argv[1]).resolve(), Caffe(sys.argv[2:])
    found = []
    print("| Net | Probabilities | Logits |\n|---|--:|--:|")
    for name, (path, shape) in NETS.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            found += compare_outputs(caffe, checkout / path, shape)
        print(f"| {name} | {found[-2]:.1e} | {found[-1]:.1e} |", flush=True)
    print("\n| Solver | Steps run | 1 rank | 2 ranks | Caffe, nudged |\n|---|--:|--:|--:|--:|")
    for path in SOLVERS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            counts = " | ".join(map(str, compare_losses(caffe, checkout, path)))
        print(f"| `{path}` | {counts} |", flush=True)
    if not all(difference <= TOLERANCE for difference in found):
        sys.exit(f"An output differs by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
