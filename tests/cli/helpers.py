"""Runs the program as a user would, and reads and writes its files with other people's code."""

import json
import struct
import subprocess
import time
from pathlib import Path

import lmdb
import numpy as np
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]

CONFIG = """\
model:
  input: [3, 9, 8]
  layers:
    - {name: conv1, type: conv, channels: 18, kernel: 3, padding: 1}
    - {type: relu}
    - {type: max_pool, kernel: 2}
    - {name: fc1, type: linear, units: 260}
    - {type: tanh}
    - {type: dropout, p: 0.2}
    - {name: fc2, type: linear, units: 6}
data:
  train: train
  test: test
  normalize: {mean: [128], std: [64]}
solver:
  batch_size: 16
  steps: 12
  lr: 0.02
  momentum: 0.9
  weight_decay: 1e-3
  schedule: {type: inv, gamma: 0.01, power: 0.75}
run:
  dir: out
  device: cpu
  log_every: 1
  checkpoint_every: 5
"""


# Long enough for a test to act in the middle.
LONG = ["solver.steps=2500", "run.checkpoint_every=100", "run.threads=1"]


def command(arguments, ranks=None, inside=()):
    launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] if ranks else []
    return [*inside, *launcher, "lockstep", *map(str, arguments)]


def lockstep(*arguments, ranks=None, inside=(), status=0, **options):
    result = subprocess.run(
        command(arguments, ranks, inside),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )
    assert result.returncode == status, result.stderr
    return result


def train(*overrides, **options):
    return lockstep("train", "job.yaml", *overrides, **options)


started = []


def start(*arguments, ranks=None, inside=(), **options):
    """Its standard error goes to the file `log`."""
    with Path("log").open("w") as log:
        process = subprocess.Popen(
            command(arguments, ranks, inside),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            **options,
        )
    started.append(process)
    return process


def start_training(*overrides, ranks=None):
    """Returns once a few steps are logged."""
    process = start("train", "job.yaml", *overrides, ranks=ranks)
    wait_for_steps(7)
    return process


def wait_until(condition, seconds=60, pause=0.005):
    deadline = time.monotonic() + seconds
    while not condition():
        ended = started and started[-1].poll() is not None and started[-1].returncode == 2
        assert not ended, Path("log").read_text()
        assert time.monotonic() < deadline, Path("log").exists() and Path("log").read_text()[-2000:]
        time.sleep(pause)


def logged_steps():
    log = Path("out/metrics.jsonl")
    return log.read_text().count('"train"') if log.exists() else 0


def wait_for_steps(count):
    wait_until(lambda: logged_steps() >= count)


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def rank_process(mpirun, rank):
    mark = f"\0PMIX_RANK={rank}\0".encode()
    (pid,) = (p for p in children_of(mpirun.pid) if mark in Path(f"/proc/{p}/environ").read_bytes())
    return pid


def outcome(folder="out"):
    record = Path(folder, "outcome.json")
    return json.loads(record.read_text()) if record.exists() else {}


def checkpoints(folder="out"):
    return sorted(Path(folder, "checkpoints").glob("*.safetensors"))


def assert_as_unbroken(*overrides, ranks=None):
    """The run in `out` has the bits and the log of one that nothing disturbed."""
    train(*overrides, "run.dir=unbroken", "run.checkpoint_every=1h", ranks=ranks)
    assert model_bytes("out") == model_bytes("unbroken")
    for split in ("train", "test"):
        found, expected = (metrics(folder, split) for folder in ("out", "unbroken"))
        assert [(e["step"], e["loss"]) for e in found] == [(e["step"], e["loss"]) for e in expected]


def error_of(*arguments, status=2, **options):
    """The one error line of a command that must fail."""
    lines = lockstep(*arguments, status=status, **options).stderr.splitlines()
    errors = [line for line in lines if line.startswith("error:")]
    assert len(errors) == 1, lines
    return errors[0]


def evaluate(model, data, **options):
    arguments = ["eval", model, "--data", data, "--device", "cpu", "--json"]
    return json.loads(lockstep(*arguments, **options).stdout)


def predict(model, *inputs, **options):
    lockstep("predict", model, *inputs, "--device", "cpu", "--output", "logits.npy", **options)
    return np.load("logits.npy")


def metrics(folder, split):
    entries = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    return [entry for entry in entries if entry["split"] == split]


def losses(folder):
    return [entry["loss"] for entry in metrics(folder, "train")]


def weights(folder):
    return load_file(Path(folder, "model.safetensors"))


def model_bytes(folder):
    return Path(folder, "model.safetensors").read_bytes()


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def random_samples(count, seed, shape=(3, 9, 8), classes=6):
    random = np.random.RandomState(seed)  # Its stream is frozen across NumPy versions.
    return random.randint(256, size=(count, *shape), dtype=np.uint8), random.randint(
        classes, size=count
    )


def idx_bytes(array):
    kind = {"u1": 0x08, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D}[array.dtype.str[1:]]
    header = struct.pack(f">HBB{array.ndim}I", 0, kind, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def make_dataset(name, images, labels):
    Path("images.idx").write_bytes(idx_bytes(images))
    Path("labels.idx").write_bytes(idx_bytes(np.asarray(labels, dtype=np.uint8)))
    lockstep("data", "create", name, "--idx", "images.idx", "labels.idx")


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def datum(image, label):
    """Caffe's encoding of a C, H, W array."""
    fields = b"".join(varint(i + 1 << 3) + varint(size) for i, size in enumerate(image.shape))
    if image.dtype == np.uint8:
        return (
            fields + b"\x22" + varint(image.size) + image.tobytes() + b"\x28" + varint(int(label))
        )
    values = b"".join(b"\x35" + struct.pack("<f", value) for value in image.flat)
    return fields + b"\x28" + varint(int(label)) + values


def make_caffe_dataset(name, values, subdir=True, key=b"%08d"):
    with (
        lmdb.open(name, map_size=1 << 40, subdir=subdir, lock=False) as database,
        database.begin(write=True) as transaction,
    ):
        for number, value in enumerate(values):
            transaction.put(key % number, value)
