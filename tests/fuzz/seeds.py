"""Writes a folder of starting inputs for each parser of fuzz.cpp, from the tests' files.

Usage: python tests/fuzz/seeds.py FOLDER
"""

import gzip
import io
import sys
from pathlib import Path

import lmdb
import numpy as np

CLI = Path(__file__).resolve().parents[1] / "cli"
sys.path.append(str(CLI))

from helpers import datum, idx_bytes, random_samples, varint  # noqa: E402
from imported.caffe.cases import CASES, MEAN  # noqa: E402

DIVIDER = b"\n<second file>\n"


def files(pattern):
    return [path.read_bytes() for path in sorted(CLI.glob(pattern))]


def with_weights(pattern, suffix):
    for path in sorted(CLI.glob(pattern)):
        text = path.read_bytes().replace(MEAN.encode(), b"crop_size: 8 force_color: true")
        yield text
        if path.with_suffix(suffix).exists():
            yield text + DIVIDER + path.with_suffix(suffix).read_bytes()


def solvers():
    for case in CASES.values():
        net = (CLI / f"imported/caffe/{case.net}.prototxt").read_text()
        net = net.replace(MEAN, "crop_size: 8 mean_value: [1, 2, 3]")
        yield f"{case.solver} max_iter: 9 test_iter: 1 net_param {{\n{net}}}".encode()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def seeds():
    images, labels = random_samples(3, seed=1, shape=(2, 3, 2))
    floats = images.astype(np.float32)
    idx = [(idx_bytes(x), idx_bytes(labels.astype(np.uint8))) for x in (images, floats[:, 0])]
    stored = lmdb.open(str(CLI / "stored/format1/pictures"), readonly=True, lock=False)
    records = [value for _, value in stored.begin().cursor()]
    return {
        "idx": [DIVIDER.join(map(pack, pair)) for pair in idx for pack in (bytes, gzip.compress)],
        "safetensors": files("stored/*/*.safetensors"),
        "npy": [npy(floats), npy(floats[:, 0, 0].astype(np.float64))],
        "datum": [datum(images[0], 1), datum(floats[0], 2), DIVIDER.join(records[:2])],
        "lmdb": files("stored/*/*/data.mdb"),
        "mean": [b"\x08\1\x10\2\x18\3\x20\2\x2a" + varint(48) + floats[0].tobytes()],
        "csv": [
            b'a,"b, c",label\r\n1,2.5,cat\r\n\r\n-3e2,4,dog\r\n',
            b"\xef\xbb\xbftitle\nx;y;z\n1,5;2;0.5\n3;4;1,25\n",
            b"1\t2\t0\n3\t4\t1\n",
        ],
        "fann_data": [b"2 2 1\n0 1\n1\n-1 0.5\n0\n"],
        "caffe": [*with_weights("imported/caffe/*.prototxt", ".caffemodel"), *solvers()],
        "darknet": with_weights("imported/darknet/*.cfg", ".weights"),
        "fann": files("imported/fann/*.net"),
        "convnet": [DIVIDER.join(files("imported/convnet/*.cfg"))],
    }


for parser, inputs in seeds().items():
    folder = Path(sys.argv[1], parser)
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content)
