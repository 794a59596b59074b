import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import yaml
from helpers import ROOT, error_of, files_in, lockstep, predict, train
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

ACTIVATIONS = [
    *({"type": name} for name in ("identity", "relu", "sigmoid", "tanh", "gelu", "silu")),
    *({"type": name} for name in ("gaussian", "softsign", "softplus", "sin", "cos", "abs")),
    {"type": "leaky_relu", "negative_slope": 0.2},
    {"type": "elu", "alpha": 0.7},
    {"type": "piecewise", "x": [-1, -0.2, 0, 0, 0.9], "y": [-2, 0.5, 0.1, 1, 3]},
    {"type": "piecewise", "x": [0, 0], "y": [-1, 1]},
]
SHAPED = {"steepness": 1.7, "limit": 1.5, "gain": -0.6, "shift": 0.3}
ANY_SHAPE = [
    {"type": "linear", "units": 5},
    {"type": "linear", "units": 5, "bias": False},
    {"type": "conv", "channels": 3, "kernel": 1},
    {"type": "conv", "channels": 3, "kernel": 3, "padding": 2, "bias": False},
    {"type": "local", "channels": 3, "kernel": 3, "padding": 1},
    {"type": "global_avg_pool"},
    {"type": "global_max_pool"},
    {"type": "batch_norm", "eps": 0.1},
    {"type": "batch_norm", "affine": False},
    {"type": "batch_norm", "debiased": True},
    {"type": "scale"},
    {"type": "scale", "bias": False},
    {"type": "softmax"},
    {"type": "dropout"},
    {"type": "lrn", "size": 3, "alpha": 0.8, "beta": 0.6, "k": 2},
    {"type": "lrn", "size": 9, "alpha": 0.8},
    {"type": "lrn", "size": 4, "alpha": 0.8},
    {"type": "lrn", "alpha": 0},
    {"type": "lrn", "size": 3, "alpha": 0.8, "within_channel": True},
    {"type": "lrn", "size": 4, "alpha": 0.8, "k": 2, "within_channel": True},
    {"type": "add", "from": ["input", "input", "input"]},
    {"type": "concat", "from": ["input", "input"]},
]
WINDOWS = [
    {"kernel": 2, "stride": 2},
    {"kernel": [3, 2], "stride": [1, 3], "padding": [1, 0]},
    {"kernel": 3, "stride": 2, "ceil_mode": True},
    {"kernel": 3, "stride": 2, "padding": 1, "ceil_mode": True},
    {"kernel": 2, "stride": 3, "padding": 1, "ceil_mode": True},
    {"kernel": [9, 8]},
]
SLIDING = [
    {"type": "max_pool"},
    {"type": "avg_pool"},
    {"type": "avg_pool", "count_include_pad": False},
    {"type": "conv", "channels": 4},
    {"type": "local", "channels": 4, "bias": False},
]
PICTURES_ONLY = [
    *(layer | window for layer in SLIDING for window in WINDOWS),
    {"type": "conv", "channels": 4, "kernel": 3, "dilation": [2, 3], "groups": 2},
    {"type": "max_pool", "kernel": 2, "stride": 1, "padding_end": 1},
    {"type": "max_pool", "kernel": 3, "stride": 2, "padding": 1, "padding_end": 0},
    {"name": "narrow", "type": "conv", "channels": 2, "kernel": 2, "stride": 2},
    {"name": "broad", "type": "conv", "channels": 9, "kernel": [5, 4], "stride": 4},
    {"name": "flat", "type": "linear", "units": 7},
    {"name": "square", "type": "max_pool", "kernel": [2, 1], "stride": 1},
    *({"type": "add", "from": [first, "input"], "fit": True} for first in ("narrow", "broad")),
    {"type": "add", "from": ["flat", "narrow", "square"], "fit": True},
]


def side_by_side(layers):
    """Each layer reads the input, and has four outputs of its own."""
    all_layers = []
    for i, layer in enumerate(layers):
        all_layers += [{"from": "input"} | layer, {"name": f"{i}", "type": "linear", "units": 4}]
    return [*all_layers, {"type": "concat", "from": [f"{i}" for i in range(len(layers))]}]


def start_model(config):
    """Its biases, scales and statistics are moved off their starting values."""
    nothing = ["solver.steps=0", "data.train=null", "data.test=null"]
    lockstep("train", config, *nothing, "run.dir=out", "run.device=cpu")
    path = "out/model.safetensors"
    with safe_open(path, "np") as file:
        metadata = file.metadata()
    random = np.random.RandomState(1)
    tensors = load_file(path)
    for tensor in tensors.values():
        if tensor.ndim in (1, 3):
            tensor += random.uniform(-0.3, 0.3, tensor.shape)
    save_file(tensors, path, metadata)


def export(model="out"):
    assert lockstep("export", model, "--onnx", "out.onnx").stdout == "Exported: out.onnx\n"
    onnx.checker.check_model("out.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession("out.onnx", options, ["CPUExecutionProvider"])


def both_outputs():
    session = export()
    batch, *shape = session.get_inputs()[0].shape
    assert batch == "batch"
    inputs = np.random.RandomState(2).normal(size=(5, *shape)).astype(np.float32)
    np.save("inputs.npy", inputs)
    parts = [session.run(["output"], {"input": part})[0] for part in (inputs[:1], inputs[1:])]
    return np.concatenate(parts), predict("out", "inputs.npy")


@pytest.mark.parametrize(
    ("shape", "layers"),
    [
        ([6, 9, 8], ANY_SHAPE + PICTURES_ONLY),
        ([6], ANY_SHAPE),
        ([2, 3, 4], ACTIVATIONS + [layer | SHAPED for layer in ACTIVATIONS]),
    ],
)
def test_every_layer_gives_locksteps_outputs(shape, layers):
    model = {"input": shape, "layers": side_by_side(layers)}
    Path("all.yaml").write_text(
        json.dumps({"model": model, "solver": {"batch_size": 4, "steps": 1}})
    )
    start_model("all.yaml")
    theirs, ours = both_outputs()
    assert theirs.shape == ours.shape
    differences = np.abs(theirs - ours).reshape(5, len(layers), 4).max((0, 2))
    assert [layer for layer, any in zip(layers, differences, strict=True) if not any < 1e-5] == []


def test_an_auxiliary_head_is_left_out_and_a_last_softmax_is_kept():
    Path("heads.yaml").write_text("""
        model:
          input: [4]
          layers:
            - {name: aside, type: linear, units: 3}
            - {name: main, type: linear, units: 3, from: input}
            - {type: softmax}
          auxiliary_losses: [{from: aside, weight: 0.3}]
        solver: {batch_size: 4, steps: 1}""")
    start_model("heads.yaml")
    theirs, ours = both_outputs()
    np.testing.assert_allclose(theirs, ours, atol=1e-6, rtol=0)
    stored = [tensor.name for tensor in onnx.load("out.onnx").graph.initializer]
    assert sorted(stored) == ["main.bias", "main.weight"]


def test_no_type_of_layer_is_left_out():
    model = "model: {input: [1], layers: [{type: '?????'}]}\nsolver: {batch_size: 1, steps: 1}"
    Path("none.yaml").write_text(model)
    listed = error_of("check", "none.yaml").split("one of: ")[1].rstrip(")").split(", ")
    assert set(listed) == {layer["type"] for layer in ACTIVATIONS + ANY_SHAPE + SLIDING}


SMALL = ["mnist/mlp", "mnist/lenet", "fashion-mnist/lenet", "cifar10/quick"]


@pytest.mark.parametrize("name", SMALL)
def test_shipped_models_give_locksteps_outputs(name):
    start_model(ROOT / f"configs/{name}.yaml")
    theirs, ours = both_outputs()
    np.testing.assert_allclose(theirs, ours, atol=1e-5, rtol=0)


@pytest.mark.usefixtures("job")
def test_the_metadata_is_enough_to_classify_a_picture():
    names = ["cat", 'dög "<b>"']
    pixels = np.random.RandomState(3).randint(256, size=(9, 8, 3), dtype=np.uint8)
    for name in names:
        Path("photos", name).mkdir(parents=True)
        Image.fromarray(pixels).save(f"photos/{name}/a.png")
    lockstep("data", "create", "set", "--folder", "photos")
    normalize = "data.normalize={mean: [100, 110, 120], std: [50, 60, 70]}"
    train("data.train=set", "data.test=null", "model.layers.fc2.units=2", normalize)
    session = export("out/checkpoints")
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == names
    assert yaml.safe_load(metadata["lockstep.model"])["data"]["channel_order"] == "rgb"
    x = (pixels - np.array(json.loads(metadata["mean"]))) / json.loads(metadata["std"])
    (theirs,) = session.run(None, {"input": x.transpose(2, 0, 1)[None].astype(np.float32)})
    np.testing.assert_allclose(theirs, predict("out", "photos/cat/a.png"), atol=1e-5, rtol=0)

    before = files_in(".")
    assert "it is the model" in error_of("export", "out", "--onnx", "out/model.safetensors")
    assert "may not replace" in error_of("export", "out", "--onnx", "job.yaml")
    assert "must name a file" in error_of("export", "out", "--onnx", "photos")
    assert "photos" in error_of("export", "photos", "--onnx", "new.onnx")
    assert files_in(".") == before
