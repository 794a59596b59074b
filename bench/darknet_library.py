"""Runs the real Darknet, by the library in Debian's package, and makes random weights for it."""

import ctypes
import math
import struct
from pathlib import Path
from typing import Any

import numpy as np

LIBRARY = "/usr/lib/darknet/libdarknet.so"
HEADER = struct.pack("<3iQ", 0, 2, 0, 0)

Array = Any
Floats = ctypes.POINTER(ctypes.c_float)


class Matrix(ctypes.Structure):
    _fields_ = (("rows", ctypes.c_int), ("cols", ctypes.c_int), ("vals", ctypes.POINTER(Floats)))


class Data(ctypes.Structure):
    _fields_ = (
        ("w", ctypes.c_int),
        ("h", ctypes.c_int),
        ("X", Matrix),
        ("y", Matrix),
        ("shallow", ctypes.c_int),
        ("num_boxes", ctypes.c_void_p),
        ("boxes", ctypes.c_void_p),
    )


def matrix(rows: Array) -> Matrix:
    pointers = (Floats * len(rows))(*(row.ctypes.data_as(Floats) for row in rows))
    return Matrix(len(rows), rows[0].size, pointers)


class Darknet:
    """Its arrays are of float32, in C order."""

    def __init__(self, cfg: Path, weights: Path) -> None:
        self.calls = ctypes.CDLL(LIBRARY)
        self.calls.load_network.restype = ctypes.c_void_p
        self.calls.network_predict.restype = Floats
        self.calls.get_current_rate.restype = ctypes.c_float
        self.net = ctypes.c_void_p(self.calls.load_network(bytes(cfg), bytes(weights), 0))

    def predict(self, samples: Array, outputs: int) -> Array:
        self.calls.set_batch_network(self.net, 1)
        rows = [
            self.calls.network_predict(self.net, sample.ctypes.data_as(Floats))[:outputs]
            for sample in samples
        ]
        return np.array(rows, np.float32)

    def train(self, samples: Array, targets: Array) -> float:
        """Returns the rate of its last update."""
        self.calls.train_network(self.net, Data(X=matrix(samples), y=matrix(targets)))
        return float(self.calls.get_current_rate(self.net))

    def save(self, weights: Path) -> None:
        self.calls.save_weights(self.net, bytes(weights))


def read_cfg(cfg: Path) -> list[dict[str, str]]:
    sections: list[dict[str, str]] = []
    for line in cfg.read_text().replace(" ", "").splitlines():
        if line.startswith("["):
            sections.append({"": line.strip("[]")})
        elif "=" in line and not line.startswith("#"):
            key, value = line.split("=")
            sections[-1][key] = value
    return sections


def input_shape(net: dict[str, str]) -> list[int]:
    if "inputs" in net:
        return [int(net["inputs"]), 1, 1]
    return [int(net[key]) for key in ("channels", "height", "width")]


def output_shape(layer: dict[str, str], shape: list[int], earlier: list[list[int]]) -> list[int]:
    stride = int(layer.get("stride", 1))
    match layer[""]:
        case "convolutional":
            size = int(layer["size"])
            padding = size // 2 if layer.get("pad") == "1" else int(layer.get("padding", 0))
            sides = [(side + 2 * padding - size) // stride + 1 for side in shape[1:]]
            return [int(layer["filters"]), *sides]
        case "maxpool":
            size = int(layer.get("size", stride))
            padding = int(layer.get("padding", size - 1))
            return [shape[0], *((side + padding - size) // stride + 1 for side in shape[1:])]
        case "connected":
            return [int(layer["output"]), 1, 1]
        case "avgpool":
            return [shape[0], 1, 1]
        case "crop":
            return [shape[0], int(layer["crop_height"]), int(layer["crop_width"])]
        case "route":
            joined = [earlier[int(number)] for number in layer["layers"].split(",")]
            return [sum(one[0] for one in joined), *joined[0][1:]]
    return shape


def write_random_weights(cfg: Path, weights: Path, last_gain: float = 1) -> int:
    """They keep the signal's size through a deep network. Returns the number of outputs."""
    random = np.random.default_rng(1)
    net, *layers = read_cfg(cfg)
    kinds = [layer[""] for layer in layers]
    shapes: list[list[int]] = []
    shape = input_shape(net)
    parts = [HEADER]
    last = [layer for layer in layers if layer[""] in ("convolutional", "connected")][-1]
    for layer, following in zip(layers, [*kinds[1:], ""], strict=True):
        read, shape = shape, output_shape(layer, shape, shapes)
        shapes.append(shape)
        if layer[""] == "convolutional":
            fan_in = read[0] // int(layer.get("groups", 1)) * int(layer["size"]) ** 2
        elif layer[""] == "connected":
            fan_in = math.prod(read)
        else:
            continue
        units = shape[0]
        gain = kinds.count("shortcut") ** -0.5 if following == "shortcut" else 1
        gain *= last_gain if layer is last else 1
        weight = random.standard_normal((units, fan_in), np.float32)
        weight *= gain * math.sqrt(2 / fan_in)
        norm = []
        if layer.get("batch_normalize") == "1":
            # With variances down to 1e-6, it matters how batch norm keeps its divisor from zero.
            spread = 10 ** random.uniform(-3, 0, units)
            weight *= spread[:, None]
            scale, mean = random.uniform(0.7, 1.3, units), random.normal(0, 0.1 * gain, units)
            norm = [scale, mean * spread, spread**2]
        bias = random.normal(0, 0.1 * gain, units)
        order = [bias, weight, *norm] if layer[""] == "connected" else [bias, *norm, weight]
        parts += [tensor.astype("<f4").tobytes() for tensor in order]
    with weights.open("wb") as file:
        file.writelines(parts)
    return math.prod(shape)


def preprocessed(cfg: Path, samples: Array) -> Array:
    """What Lockstep's first layer reads: its data section does the work of [crop]."""
    first = read_cfg(cfg)[1]
    if first[""] != "crop":
        return samples
    height, width = int(first["crop_height"]), int(first["crop_width"])
    top, left = (samples.shape[2] - height) // 2, (samples.shape[3] - width) // 2
    return 2 * samples[:, :, top : top + height, left : left + width] - 1
