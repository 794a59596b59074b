"""The solvers that record.py gives to Caffe and the tests to Lockstep, with their data."""

import io
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from helpers import datum, make_caffe_dataset, random_samples, varint
from PIL import Image

HERE = Path(__file__).resolve().parent
STEPS = 12
SGD = 'base_lr: 0.02 momentum: 0.9 lr_policy: "fixed"'
MEAN = 'mean_file: "mean.binaryproto"'
VALUES = "mean_value: 90 mean_value: 120 mean_value: 150"
# Training crops at random, so these cases do not learn, and only their tests compare.
STILL = 'base_lr: 0 lr_policy: "fixed"'


class Case(NamedTuple):
    solver: str
    net: str = "classifier"
    edits: tuple = ()
    classes: int = 6
    shape: tuple = (3, 9, 8)
    encoded: bool = False


def cropping(mean):
    norm = ("moving_average_fraction: 0.9", "use_global_stats: true eps: 2")
    return (MEAN, f"{mean} crop_size: 8"), norm


CASES = {
    "sgd": Case('base_lr: 0.05 momentum: 0.9 lr_policy: "step" stepsize: 4 gamma: 0.3'),
    "nesterov": Case(
        'type: "Nesterov" base_lr: 0.03 momentum: 0.8 lr_policy: "multistep" gamma: 0.2 '
        "stepvalue: 3 stepvalue: 7"
    ),
    "adagrad": Case('solver_type: ADAGRAD base_lr: 0.02 delta: 1e-3 lr_policy: "exp" gamma: 0.9'),
    "rmsprop": Case(
        'type: "RMSProp" base_lr: 0.005 rms_decay: 0.9 delta: 1e-3 lr_policy: "inv" gamma: 0.2 '
        "power: 0.75"
    ),
    "adadelta": Case(
        'type: "AdaDelta" base_lr: 1 momentum: 0.9 delta: 1e-5 lr_policy: "poly" power: 2'
    ),
    "adam": Case(
        'type: "Adam" base_lr: 0.02 momentum: 0.8 momentum2: 0.99 delta: 1e-3 '
        'lr_policy: "sigmoid" gamma: -0.5 stepsize: 6'
    ),
    "accumulated": Case(f'{SGD} iter_size: 2 clip_gradients: 3 regularization_type: "L1"'),
    "euclidean": Case(SGD, "regressor"),
    "logistic": Case(
        SGD, "regressor", (("EUCLIDEAN_LOSS", "SIGMOID_CROSS_ENTROPY_LOSS"),), classes=2
    ),
    "summed": Case(
        'base_lr: 0.004 lr_policy: "fixed"',
        edits=(('top: "loss"', 'top: "loss" loss_param { normalization: NONE }'),),
    ),
    "encoded": Case(SGD, edits=((MEAN, VALUES),), encoded=True),
    "cropped": Case(STILL, edits=cropping(MEAN), shape=(3, 11, 15)),
    "cropped_values": Case(STILL, edits=cropping(VALUES), shape=(3, 11, 15), encoded=True),
}
# Lockstep takes their inputs and targets together, from vectors.data.
VECTOR_CASES = {
    "euclidean_vectors": Case(SGD, "vectors"),
    "logistic_vectors": Case(SGD, "vectors", (("EuclideanLoss", "SigmoidCrossEntropyLoss"),)),
}


def encoded_datum(image, label):
    png = io.BytesIO()
    Image.fromarray(image.transpose(1, 2, 0)).save(png, "PNG")
    return b"\x22" + varint(png.tell()) + png.getvalue() + b"\x28" + varint(int(label)) + b"\x38\1"


def write_mean(name, shape):
    mean = np.random.RandomState(3).uniform(80, 170, shape).astype("<f4")
    sizes = b"".join(varint(i + 1 << 3) + varint(size) for i, size in enumerate((1, *shape)))
    Path(name).write_bytes(sizes + b"\x2a" + varint(mean.nbytes) + mean.tobytes())
    return mean


def deploy_input(shape):
    return np.random.RandomState(4).normal(0, 50, (4, *shape)).astype(np.float32)


DEPLOYED = {"zoo": (3, 14, 17), "old": (3, 11, 10)}


def lay_out(case):
    """Writes net.prototxt, solver.prototxt and what they name into the working directory."""
    net = (HERE / f"{case.net}.prototxt").read_text()
    for old, new in case.edits:
        assert old in net
        net = net.replace(old, new)
    Path("net.prototxt").write_text(net)
    Path("solver.prototxt").write_text(
        f'net: "net.prototxt"\n{case.solver}\nweight_decay: 0.01 max_iter: {STEPS} display: 1\n'
        f"test_iter: 2 test_interval: {STEPS} test_initialization: false\n"
        "solver_mode: CPU snapshot_after_train: false\n"
    )
    for name, count in (("train", 32), ("test", 16)):
        samples = random_samples(count, count, case.shape, case.classes)
        make_caffe_dataset(name, map(encoded_datum if case.encoded else datum, *samples))
    write_mean("mean.binaryproto", case.shape)
    if case.net == "vectors":
        targets = np.random.RandomState(5).uniform(size=(32, 3, 1, 1)).astype(np.float32)
        make_caffe_dataset("targets", (datum(target, 0) for target in targets))
        rows = np.hstack([random_samples(32, 32)[0].reshape(32, -1), targets.reshape(32, -1)])
        np.savetxt("vectors.data", rows, header=f"32 {rows.shape[1] - 3} 3", comments="")
    if (HERE / f"{case.net}.caffemodel").exists():
        shutil.copy(HERE / f"{case.net}.caffemodel", "start.caffemodel")
