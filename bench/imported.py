"""Times Caffe, Darknet and FANN on their own models, and Lockstep on the imports of those.

Usage: bench/run bench/imported.py [caffe] [darknet] [fann] [--caffe COMMAND]

Lockstep's and Caffe's times are of whole commands. Darknet's and FANN's are of their libraries'
calls alone, on data in memory, except that FANN on CSV is a small C program.
"""

import argparse
import ctypes
import ctypes.util
import math
import os
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from ancestors import caffe_layer
from darknet_library import Darknet, input_shape, read_cfg, write_random_weights
from program import CONFIGS, lockstep, make_noise_dataset, resolved, row

Rows = Iterator[str]
Work = tuple[int, Callable[[], object]]
"""A number of samples, and a call that takes them."""


# FANN has no command, so this is the least that a user would write.
FANN_ON_CSV = r"""
#include <floatfann.h>
int main() {
  struct fann* net = fann_create_from_file("net");
  FILE *in = fopen("in.csv", "r"), *out = fopen("theirs.csv", "w");
  static char line[1 << 16];
  static float x[1 << 12];
  while (fgets(line, sizeof line, in)) {
    char* at = line;
    for (int i = 0; i < net->num_input; ++i, ++at) x[i] = strtof(at, &at);
    float* y = fann_run(net, x);
    for (int i = 0; i < net->num_output; ++i) fprintf(out, i ? ",%g" : "%g", y[i]);
    fputc(10, out);
  }
  return fclose(out);
}
"""


def rate(work: Work) -> float:
    start = time.perf_counter()
    work[1]()
    return work[0] / (time.perf_counter() - start)


def compare(name: str, ours: Work, *theirs: Work) -> str:
    """The medians of three turns, and their best setting."""
    turns = [[rate(work) for work in (ours, *theirs)] for _ in range(3)]
    own, *others = map(statistics.median, zip(*turns, strict=True))
    return row(name, own, max(others), f"{own / max(others):.1f}x")


def fresh_import(*arguments: object) -> None:
    shutil.rmtree("model", ignore_errors=True)
    lockstep("import", *arguments, "--out", "model")


def train(*overrides: str) -> None:
    with tempfile.TemporaryDirectory(dir=".") as run:
        lockstep("train", "model/config.yaml", "run.device=cpu", f"run.dir={run}", *overrides)


def predict(source: str, output: str = "out.npy") -> None:
    lockstep("predict", "model", source, "--device=cpu", "--output", output)


def noise_dataset(records: int, shape: list[int]) -> None:
    shutil.rmtree("data", ignore_errors=True)
    make_noise_dataset(Path("data"), records, shape)


def write_caffe_files(name: str, batch: int, steps: int) -> list[int]:
    """Returns the input's shape."""
    model = resolved(CONFIGS / f"{name}.yaml")["model"]
    source = f'data_param {{ source: "data" batch_size: {batch} backend: LMDB }}'
    layers = [
        f'name: "0" type: "Data" top: "0" top: "label" transform_param {{ scale: 0.004 }} {source}'
    ]
    for i, layer in enumerate(model["layers"], 1):
        bottom = re.findall(r'top: "(\d+)"', layers[-1])[0]
        top = bottom if layer["type"] == "relu" else str(i)
        layers.append(f'name: "{i}" bottom: "{bottom}" top: "{top}" {caffe_layer(layer)}')
    layers.append(
        f'name: "loss" type: "SoftmaxWithLoss" bottom: "{top}" bottom: "label" top: "loss"'
    )
    Path("net").write_text("".join(f"layer {{ {layer} }}\n" for layer in layers))
    Path("solver").write_text(
        f'net: "net" solver_mode: CPU max_iter: {steps} base_lr: 0.001 lr_policy: "fixed" '
        'momentum: 0.9 weight_decay: 0.0005 snapshot_prefix: "saved"'
    )
    return list(model["input"])


def caffe(options: argparse.Namespace) -> Rows:
    def theirs(count: int, *words: str) -> list[Work]:
        command = [*shlex.split(options.caffe), *words]
        run = partial(subprocess.run, command, capture_output=True, check=True)
        counts = sorted({1, len(os.sched_getaffinity(0))})
        return [
            (
                count,
                partial(
                    run,
                    env=os.environ | {"OMP_NUM_THREADS": str(n), "OPENBLAS_NUM_THREADS": str(n)},
                ),
            )
            for n in counts
        ]

    for name, batch, steps in (
        ("mnist/mlp", 128, 600),
        ("mnist/lenet", 64, 300),
        ("cifar10/quick", 100, 30),
    ):
        count = batch * steps
        noise_dataset(2 * count, write_caffe_files(name, batch, steps))
        fresh_import("caffe", "solver")
        yield compare(
            f"Caffe, `{name}`, training", (count, train), *theirs(count, "train", "--solver=solver")
        )
        test = [
            "test",
            "--model=net",
            f"--weights=saved_iter_{steps}.caffemodel",
            f"--iterations={2 * steps}",
        ]
        yield compare(
            f"Caffe, `{name}`, predicting",
            (2 * count, partial(predict, "data")),
            *theirs(2 * count, *test),
        )


def darknet(_: argparse.Namespace) -> Rows:
    for name, batch in (("cifar", 16), ("darknet", 8)):
        cfg, weights = Path("net.cfg"), Path("net.weights")
        text = Path(f"/usr/share/darknet/cfg/{name}.cfg").read_text()
        cfg.write_text(re.sub(r"(?m)^batch *=.*", f"batch={batch}", text))
        outputs = write_random_weights(cfg, weights)
        shape = input_shape(read_cfg(cfg)[0])
        samples = np.random.default_rng(1).random((batch, *shape), np.float32)
        targets = np.eye(outputs, dtype=np.float32)[np.arange(batch) % outputs]
        net = Darknet(cfg, weights)
        noise_dataset(20 * batch, shape)
        fresh_import("darknet", cfg, "--weights", weights)
        ours = partial(train, "data.train=data", "solver.steps=20")
        yield compare(
            f"Darknet, `{name}.cfg`, training",
            (20 * batch, ours),
            (batch, partial(net.train, samples, targets)),
        )
        theirs = partial(net.predict, samples, outputs)
        yield compare(
            f"Darknet, `{name}.cfg`, predicting",
            (20 * batch, partial(predict, "data")),
            (batch, theirs),
        )


def fann(_: argparse.Namespace) -> Rows:
    calls = ctypes.CDLL(ctypes.util.find_library("floatfann"))
    calls.fann_create_standard_array.restype = ctypes.c_void_p
    calls.fann_read_train_from_file.restype = ctypes.c_void_p
    compile_it = ["/usr/bin/cc", "-O2", "-xc", "-", "-o", "on_csv", "-lfloatfann"]
    subprocess.run(compile_it, input=FANN_ON_CSV, text=True, check=True)
    for sizes in ([4, 8, 3], [32, 64, 8], [125, 256, 128, 10]):
        net = ctypes.c_void_p(
            calls.fann_create_standard_array(len(sizes), (ctypes.c_uint * len(sizes))(*sizes))
        )
        calls.fann_save(net, b"net")
        fresh_import("fann", "net")
        count = 20_000
        values = np.random.default_rng(1).random((count, sizes[0] + sizes[-1]), np.float32)
        np.savetxt("set", values, "%.4f", header=f"{count} {sizes[0]} {sizes[-1]}", comments="")
        data = ctypes.c_void_p(calls.fann_read_train_from_file(b"set"))
        shutil.rmtree("data", ignore_errors=True)
        lockstep("data", "create", "data", "--fann", "set")

        def repeated(
            call: Callable[..., object], times: int, net: object = net, data: object = data
        ) -> None:
            for _ in range(times):
                call(net, data)

        title = f"FANN, {'-'.join(map(str, sizes))}"
        epochs = min(1000, math.ceil(1e6 / sum(a * b for a, b in pairwise(sizes))))
        fewer = math.ceil(epochs / 20)
        ours = partial(train, "data.train=data", f"solver.steps={epochs}")
        yield compare(
            f"{title}, training",
            (epochs * count, ours),
            (fewer * count, partial(repeated, calls.fann_train_epoch, fewer)),
        )

        inputs = values[:, : sizes[0]]
        np.save("in.npy", np.tile(inputs, (50, 1)))
        np.savetxt("in.csv", inputs, "%.4f", ",")
        Path("many.csv").write_bytes(Path("in.csv").read_bytes() * 50)
        theirs: Work = (fewer * count, partial(repeated, calls.fann_test_data, fewer))
        yield compare(
            f"{title}, a million rows of .npy", (50 * count, partial(predict, "in.npy")), theirs
        )
        ours = partial(predict, "many.csv", "out.csv")
        theirs = (count, partial(subprocess.run, "./on_csv", check=True))
        yield compare(f"{title}, a million rows of CSV", (50 * count, ours), theirs)


def main() -> None:
    sections = {section.__name__: section for section in (caffe, darknet, fann)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help="all if none")
    parser.add_argument("--caffe", default="caffe", help="the command that runs it")
    options = parser.parse_args()
    print("| Samples/s | Lockstep | Theirs | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in options.sections or sections:
            for line in sections[name](options):
                print(line, flush=True)


if __name__ == "__main__":
    main()
