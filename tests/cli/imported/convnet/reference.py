"""cuda-convnet's formulas in fp64, straight from its two files."""

import configparser
import math

import numpy as np

NEURONS = {
    "ident": lambda x: x,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "relu": lambda x: np.maximum(x, 0),
    "softrelu": lambda x: np.log1p(np.exp(x)),
    "abs": np.abs,
    "tanh": lambda x, a, b: a * np.tanh(b * x),
    "brelu": lambda x, a: np.clip(x, 0, a),
    "linear": lambda x, a, b: a * x + b,
}


def read(path):
    parser = configparser.ConfigParser()
    parser.read(path)
    return {name: parser[name] for name in parser.sections()}


def numbers(text):
    return [float(number) for number in text.split(",") if number]


def slide(x, count, start, size, stride, summary):
    """What `summary(window, row, column)` makes of each window, cut to the picture."""
    spans = [slice(max(start + i * stride, 0), start + i * stride + size) for i in range(count)]
    rows = [
        [summary(x[:, :, a, b], i, j) for j, b in enumerate(spans)] for i, a in enumerate(spans)
    ]
    return np.transpose(rows, (2, 3, 0, 1))


def filtered(layer, x, weight, bias):
    size, stride = layer.getint("filterSize"), layer.getint("stride", 1)
    padding, groups = layer.getint("padding", 0), layer.getint("groups", 1)
    count = 1 + math.ceil((x.shape[2] + 2 * padding - size) / stride)
    x = np.pad(x, [(0, 0), (0, 0), (padding, padding + stride), (padding, padding + stride)])

    def product(window, i, j):
        own, shift = (weight[i, j], bias[i, j]) if layer["type"] == "local" else (weight, bias)
        pairs = zip(np.split(window, groups, 1), np.split(own, groups), strict=True)
        return np.hstack([np.tensordot(a, b, [(1, 2, 3)] * 2) for a, b in pairs]) + shift

    return slide(x, count, 0, size, stride, product)


def pooled(layer, x):
    size, stride, start = layer.getint("sizeX"), layer.getint("stride"), layer.getint("start", 0)
    count = layer.getint("outputsX", 0) or math.ceil((x.shape[2] - start - size) / stride) + 1
    summary = np.max if layer["pool"] == "max" else np.mean
    return slide(x, count, start, size, stride, lambda window, *_: summary(window, (2, 3)))


def normalized(layer, settings, x):
    size = layer.getint("size")
    if layer["type"] == "rnorm":
        sums = slide(x**2, x.shape[2], -(size // 2), size, 1, lambda w, *_: w.sum((2, 3))) / size
    else:
        starts = np.arange(x.shape[1]) - size // 2
        sums = np.stack([(x[:, max(s, 0) : s + size] ** 2).sum(1) for s in starts], 1)
    return x * (1 + settings.getfloat("scale") / size * sums) ** -settings.getfloat("pow")


def weight_names(name, count):
    return [f"{name}_{i}.weight" if i else f"{name}.weight" for i in range(count)]


def probabilities(layers, parameters, tensors, x):
    values = {}
    for name, layer in layers.items():
        inputs = [values[source] for source in layer.get("inputs", "").split(",") if source]
        match layer["type"]:
            case "data":
                y = x
            case "conv" | "local":
                y = filtered(layer, inputs[0], tensors[f"{name}.weight"], tensors[f"{name}.bias"])
            case "fc":
                pairs = zip(inputs, weight_names(name, len(inputs)), strict=True)
                y = sum(a.reshape(len(x), -1) @ tensors[b].T for a, b in pairs)
                y = y + tensors[f"{name}.bias"]
            case "pool":
                y = pooled(layer, inputs[0])
            case "rnorm" | "cmrnorm":
                y = normalized(layer, parameters[name], inputs[0])
            case "eltsum":
                y = sum(a * b for a, b in zip(inputs, numbers(layer["coeffs"]), strict=True))
            case "neuron":
                y = inputs[0]
            case "softmax":
                return np.exp(inputs[0]) / np.exp(inputs[0]).sum(1, keepdims=True)
        kind, _, arguments = layer.get("neuron", "ident").strip("]").partition("[")
        values[name] = NEURONS[kind](y, *numbers(arguments))
    raise ValueError("no softmax")


def rules(parameters):
    """Each tensor's rate, momentum and decay."""
    found = {}
    for name, section in parameters.items():
        if "epsW" in section:
            each = list(
                zip(*(numbers(section[key]) for key in ("epsW", "momW", "wc")), strict=True)
            )
            found |= zip(weight_names(name, len(each)), each, strict=True)
            found[f"{name}.bias"] = (section.getfloat("epsB"), section.getfloat("momB"), 0)
    return found
