"""Checks every shipped model in ONNX Runtime and in PyTorch.

Usage: bench/run bench/exported.py [CONFIG ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx  # type: ignore[import-not-found]
import onnxruntime  # type: ignore[import-not-found]
import torch
import torchvision
import yaml
from program import CONFIGS, lockstep
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn
from torch_model import Network

TOLERANCE = 1e-4
# Its AlexNet is another network.
TORCHVISION = {
    "imagenet/resnet18": "resnet18",
    "imagenet/resnet50": "resnet50",
    "imagenet/resnet50-lars": "resnet50",
    "imagenet/vgg16": "vgg16",
}


def give_life(path: Path, network: nn.Module, inputs: torch.Tensor) -> None:
    """Weights under which every layer shows in the output, and statistics measured on `inputs`."""
    with safe_open(path, "pt") as file:
        metadata, names = file.metadata(), file.keys()
    with torch.no_grad():
        for name, tensor in network.named_parameters():
            if name.endswith("bias"):
                tensor.uniform_(-0.2, 0.2)
            elif tensor.dim() == 1:
                tensor.uniform_(0.5, 1.5)
            else:
                fan_in = tensor.shape[3 if tensor.dim() == 6 else 1 :].numel()
                tensor.normal_(std=(2 / fan_in) ** 0.5)
        for module in network.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.momentum = 1.0
        network.train()(inputs)
    state = network.state_dict()
    save_file({name: state[name] for name in names}, path, metadata)


def compare(config: Path, work: Path) -> tuple[str, bool]:
    nothing = ["solver.steps=0", "data.train=null", "data.test=null", "data.normalize=null"]
    lockstep("train", config, *nothing, "solver.batch_size=2", f"run.dir={work}")
    model = yaml.safe_load((work / "config.yaml").read_text())["model"]
    path = work / "model.safetensors"
    network: nn.Module = Network(model)
    inputs = torch.randn(3, *model["input"])
    give_life(path, network, torch.randn(4, *model["input"]))

    np.save(work / "inputs.npy", inputs.numpy())
    lockstep("predict", path, work / "inputs.npy", "--output", work / "outputs.npy")
    ours = np.load(work / "outputs.npy")

    lockstep("export", path, "--onnx", work / "model.onnx")
    onnx.checker.check_model(work / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(work / "model.onnx", providers=["CPUExecutionProvider"])
    from_onnx = session.run(None, {"input": inputs.numpy()})[0]

    tensors = load_file(path)
    network.load_state_dict(tensors, strict=True)
    if name := TORCHVISION.get(f"{config.parent.name}/{config.stem}"):
        in_order, network = list(network.state_dict()), torchvision.models.get_model(name)
        if name == "vgg16":  # Its layers have other names there.
            tensors = dict(zip(network.state_dict(), map(tensors.get, in_order), strict=True))
        network.load_state_dict(tensors, strict=True)
    with torch.inference_mode():
        from_torch = network.eval()(inputs).numpy()

    largest = np.abs(ours).max()
    differences = [np.abs(ours - theirs).max() for theirs in (from_onnx, from_torch)]
    cells = [
        f"`{config.parent.name}/{config.stem}`",
        f"{largest:.1f}",
        *(f"{difference:.1e}" for difference in differences),
        f"torchvision's `{name}`" if name else "`Network`",
    ]
    sound = all(difference <= TOLERANCE * max(largest, 1) for difference in differences)
    return f"| {' | '.join(cells)} |", sound


def main() -> None:
    print("| Config | Largest output | ONNX Runtime | PyTorch | PyTorch's model |")
    print("|---|--:|--:|--:|---|")
    unsound = []
    for config in [Path(name) for name in sys.argv[1:]] or sorted(CONFIGS.rglob("*.yaml")):
        torch.manual_seed(1)
        with tempfile.TemporaryDirectory() as folder:
            line, sound = compare(config, Path(folder))
        print(line, flush=True)
        if not sound:
            unsound.append(str(config))
    if unsound:
        sys.exit(f"These differ by more than {TOLERANCE} of their outputs: {', '.join(unsound)}")


if __name__ == "__main__":
    main()
