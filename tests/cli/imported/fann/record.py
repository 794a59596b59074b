"""Makes the networks here with the real FANN, and records their outputs and their training.

Usage: ./run exec python tests/cli/imported/fann/record.py
"""

import ctypes
import ctypes.util
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
LIBRARY = ctypes.CDLL(ctypes.util.find_library("floatfann"))
Floats = ctypes.POINTER(ctypes.c_float)
INCREMENTAL, BATCH, RPROP = range(3)
SIGMOID, SYMMETRIC, GAUSSIAN, ELLIOT = 3, 5, 7, 10


def fann(name, *arguments, gives=None):
    function = getattr(LIBRARY, f"fann_{name}")
    function.restype = gives
    result = function(*(ctypes.c_float(a) if isinstance(a, float) else a for a in arguments))
    return ctypes.c_void_p(result) if gives is ctypes.c_void_p else result


def create(kind, sizes, *before):
    layers = (ctypes.c_uint * len(sizes))(*sizes)
    net = fann(f"create_{kind}_array", *before, len(sizes), layers, gives=ctypes.c_void_p)
    fann("randomize_weights", net, -1.0, 1.0)
    return net


def saved(net, name):
    """The network as FANN reads it back, since the file rounds its scaling."""
    path = bytes(HERE / f"{name}.net")
    fann("save", net, path)
    return fann("create_from_file", path, gives=ctypes.c_void_p)


def run(net, inputs, scaled=False):
    rows = []
    for row in inputs.copy():
        values = row.ctypes.data_as(Floats)
        if scaled:
            fann("scale_input", net, values)
        outputs = fann("run", net, values, gives=Floats)
        if scaled:
            fann("descale_output", net, outputs)
        rows.append(outputs[: fann("get_num_output", net, gives=ctypes.c_uint)])
    return np.array(rows, np.float32)


def dataset(inputs, targets):
    with tempfile.NamedTemporaryFile("w") as file:
        print(*inputs.shape, targets.shape[1], *np.hstack([inputs, targets]).flat, file=file)
        file.flush()
        return fann("read_train_from_file", file.name.encode(), gives=ctypes.c_void_p)


def main():
    random = np.random.default_rng(1)
    inputs = random.normal(size=(40, 4)).astype(np.float32)
    targets = random.uniform(0.2, 0.8, size=(40, 3)).astype(np.float32)
    far = inputs * np.float32([1, 30, 0.01, 2]) + np.float32([0, 100, 0, 20_000])
    arrays = {"inputs": inputs, "targets": targets, "far": far}

    # Output 2k and 2k + 1 have activation k. The second is steep enough to meet the clamp.
    net = create("standard", [4, 36])
    for neuron in range(36):
        fann("set_activation_function", net, neuron // 2, 1, neuron)
        fann("set_activation_steepness", net, 12.0 if neuron % 2 else 0.75, 1, neuron)
    arrays["activations"] = run(saved(net, "activations"), inputs)

    arrays["layered"] = run(saved(create("standard", [4, 6, 5, 3]), "layered"), inputs)
    arrays["sparse"] = run(saved(create("sparse", [4, 7, 3], 0.5), "sparse"), inputs)
    net = create("shortcut", [4, 3, 2, 3])
    fann("set_activation_function_hidden", net, ELLIOT)
    fann("set_activation_function", net, GAUSSIAN, 1, 1)
    arrays["shortcut"] = run(saved(net, "shortcut"), inputs)

    net = create("shortcut", [4, 3])
    fann("cascadetrain_on_data", net, dataset(inputs, targets), 3, 0, 0.0)
    arrays["cascade"] = run(saved(net, "cascade"), inputs)

    net = create("standard", [4, 5, 3])
    fann("set_scaling_params", net, dataset(far, targets * [1, 5, 20]), -1.0, 1.0, 0.2, 0.7)
    arrays["scaled"] = run(saved(net, "scaled"), far, scaled=True)

    for name, algorithm, output in [
        ("incremental", INCREMENTAL, SIGMOID),
        ("batch", BATCH, SYMMETRIC),
        ("rprop", RPROP, SIGMOID),
    ]:
        net = create("standard", [4, 5, 3])
        fann("set_activation_function_hidden", net, SYMMETRIC)
        fann("set_activation_function_output", net, output)
        fann("set_activation_steepness_hidden", net, 0.3)  # Or FANN would clip derivatives.
        fann("set_training_algorithm", net, algorithm)
        fann("set_train_error_function", net, 0)
        fann("set_learning_rate", net, 0.3)
        fann("set_learning_momentum", net, 0.4)
        net, data = saved(net, name), dataset(inputs, targets)
        epochs = range(1 if algorithm == RPROP else 3)  # The rules part at a change of sign.
        arrays[f"{name}.mse"] = [
            fann("train_epoch", net, data, gives=ctypes.c_float) for _ in epochs
        ]
        arrays[name] = run(net, inputs)
    np.savez_compressed(HERE / "recorded.npz", **arrays)


if __name__ == "__main__":
    main()
