"""Compares Lockstep with torchvision on timm's ResNets.

Usage: bench/run bench/pretrained.py FOLDER
FOLDER holds one JPEG of each ImageNet class, named so that they sort in the order of the classes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from program import CONFIGS, lockstep, report, restart_with_fast_allocator
from safetensors.torch import load_file
from torchvision.transforms import v2

EVALUATION = v2.Compose(
    [
        v2.Resize(256),
        v2.CenterCrop(224),
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)


def compare_model(name: str, inputs: torch.Tensor, work: Path) -> str:
    weights = hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")
    model = work / name
    start = [f"model.weights={weights}", "solver.steps=0", f"run.dir={model}", "data.test=null"]
    lockstep("train", CONFIGS / f"imagenet/{name}.yaml", *start)
    lockstep("predict", model, work / "inputs.npy", "--output", work / "logits.npy")
    ours = report("eval", model, "--data", work / "set")["top1"]

    network = torchvision.models.get_model(name).eval()
    network.load_state_dict(load_file(model / "model.safetensors"))  # Lockstep's file fits too.
    network.load_state_dict(load_file(weights))
    network.to(memory_format=torch.channels_last)
    with torch.inference_mode():
        logits = torch.cat([network(batch) for batch in inputs.split(32)]).numpy()
    difference = np.abs(np.load(work / "logits.npy") - logits).max()
    theirs = (logits.argmax(1) == np.arange(len(logits))).mean()
    return f"| {name} | {difference:.1e} | {ours:.1%} | {theirs:.1%} |"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    restart_with_fast_allocator()
    paths = sorted(Path(sys.argv[1]).resolve().glob("*.JPEG"))
    inputs = torch.stack([EVALUATION(Image.open(path).convert("RGB")) for path in paths])
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        np.save(work / "inputs.npy", inputs.numpy())
        (work / "list").write_text("".join(f"{path} {i}\n" for i, path in enumerate(paths)))
        lockstep("data", "create", work / "set", "--list", work / "list")
        print("| Model | Largest difference in a logit | Top-1, Lockstep | Top-1, PyTorch |")
        print("|---|--:|--:|--:|")
        for name in ("resnet18", "resnet50"):
            print(compare_model(name, inputs, work), flush=True)


if __name__ == "__main__":
    main()
