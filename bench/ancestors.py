"""Training samples/s in Caffe, Darknet and FANN, where each is installed and has the layers."""

import ctypes
import ctypes.util
import math
import random
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from PIL import Image
from program import PLAIN_ENVIRONMENT, Settings


def only(config: Settings, *types: str) -> bool:
    return all(layer["type"] in types for layer in config["model"]["layers"])


def caffe_layer(layer: Settings) -> str:
    kind = layer["type"]
    if kind == "relu":
        return 'type: "ReLU"'
    filler = 'weight_filler { type: "xavier" }'
    if kind == "linear":
        return (
            f'type: "InnerProduct" inner_product_param {{ num_output: {layer["units"]} {filler} }}'
        )
    window = f"kernel_size: {layer['kernel']} stride: {layer['stride']} pad: {layer['padding']}"
    if kind == "conv":
        settings = f"num_output: {layer['channels']} {window} {filler}"
        return f'type: "Convolution" convolution_param {{ {settings} }}'
    method = "MAX" if kind == "max_pool" else "AVE"
    return f'type: "Pooling" pooling_param {{ pool: {method} {window} }}'


def caffe(config: Settings, command: list[str], folder: Path) -> float:
    """Forward and backward only, which is all that `caffe time` does."""
    batch = config["solver"]["batch_size"]
    dims = " ".join(f"dim: {size}" for size in [batch, *config["model"]["input"]])
    layers = [
        f'name: "0" type: "Input" top: "0" top: "label" '
        f"input_param {{ shape {{ {dims} }} shape {{ dim: {batch} }} }}"
    ]
    for i, layer in enumerate(config["model"]["layers"], 1):
        layers.append(f'name: "{i}" bottom: "{i - 1}" top: "{i}" {caffe_layer(layer)}')
    scored = f'bottom: "{len(layers) - 1}" bottom: "label"'
    layers.append(f'name: "loss" type: "SoftmaxWithLoss" {scored} top: "loss"')
    (folder / "net").write_text("".join(f"layer {{ {layer} }}\n" for layer in layers))
    command = [*command, "time", "--model=net", "--iterations=20"]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    return float(1e3 * batch / float(re.findall(r"Average Forward-Backward: (\S+)", log)[0]))


def darknet(config: Settings, folder: Path) -> float:
    """By its own figure for its quickest batch."""
    batch = config["solver"]["batch_size"]
    channels, height, width = config["model"]["input"]
    text = f"[net]\nbatch={batch}\nheight={height}\nwidth={width}\nchannels={channels}\n"
    text += f"max_crop={width}\nmin_crop={width}\nmax_batches=10\nlearning_rate=0.0001\n"
    for layer in config["model"]["layers"]:
        if layer["type"] == "relu":
            text = text.removesuffix("linear\n") + "relu\n"
        elif layer["type"] == "linear":
            text += f"[connected]\noutput={layer['units']}\nactivation=linear\n"
        elif layer["type"] == "conv":
            text += f"[convolutional]\nfilters={layer['channels']}\nsize={layer['kernel']}\n"
            text += "activation=linear\n"
        else:
            text += f"[maxpool]\nsize={layer['kernel']}\nstride={layer['stride']}\n"
    (folder / "net.cfg").write_text(text + "[softmax]\n")
    Image.effect_noise((width, height), 50).save(folder / "class0_.png")
    (folder / "list").write_text("class0_.png\n" * batch)
    (folder / "labels").write_text("".join(f"class{i}_\n" for i in range(10)))
    (folder / "data").write_text("classes=10\ntrain=list\nlabels=labels\nbackup=.\n")
    # Debian's build crashes, at its end and at times before, with its output still in a buffer.
    command = ["stdbuf", "-oL", "darknet", "classifier", "train", "data", "net.cfg"]
    runs = (
        subprocess.run(command, cwd=folder, env=PLAIN_ENVIRONMENT, capture_output=True).stdout
        for _ in range(3)
    )
    times = re.findall(rb"rate, (\S+) seconds", b"".join(runs))
    return float(batch / min(map(float, times), default=math.inf))


def fann(config: Settings, library: str, folder: Path) -> float:
    """With its own activations and loss, and one update for all the samples."""
    layers = config["model"]["layers"]
    sizes = [math.prod(config["model"]["input"]), *(x["units"] for x in layers if "units" in x)]
    samples = 512
    numbers = (f"{random.random():.3f}" for _ in range(samples * (sizes[0] + sizes[-1])))
    (folder / "set").write_text(f"{samples} {sizes[0]} {sizes[-1]}\n{' '.join(numbers)}\n")
    calls = ctypes.CDLL(library)
    calls.fann_create_standard_array.restype = calls.fann_read_train_from_file.restype = (
        ctypes.c_void_p
    )
    network = ctypes.c_void_p(
        calls.fann_create_standard_array(len(sizes), (ctypes.c_uint * len(sizes))(*sizes))
    )
    data = ctypes.c_void_p(calls.fann_read_train_from_file(bytes(folder / "set")))
    start = time.perf_counter()
    calls.fann_train_epoch(network, data)
    return samples / (time.perf_counter() - start)


def rates(config: Settings, caffe_command: str) -> list[str]:
    found = {}
    with tempfile.TemporaryDirectory() as name:
        command = shlex.split(caffe_command)
        if shutil.which(command[0]) and only(
            config, "conv", "linear", "relu", "max_pool", "avg_pool"
        ):
            found["Caffe"] = caffe(config, command, Path(name))
        if shutil.which("darknet") and config["model"]["input"][0] == 1:
            found["Darknet"] = darknet(config, Path(name))
        if (library := ctypes.util.find_library("floatfann")) and only(config, "linear", "relu"):
            found["FANN"] = fann(config, library, Path(name))
    return [f"{peer} {rate:,.{0 if rate > 100 else 1}f}" for peer, rate in found.items() if rate]
