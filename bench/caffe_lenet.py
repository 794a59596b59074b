"""Times the whole LeNet run on MNIST in Caffe and in Lockstep, on the same LMDBs.

Usage: ./run exec python bench/caffe_lenet.py CAFFE_COMMAND...
Both train 10,000 steps, save every 1,000, and evaluate once.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIG = Path(__file__).resolve().parent.parent / "configs/mnist/lenet.yaml"
DATA = Path("datasets/mnist").resolve()

POOL = "pooling_param { pool: MAX kernel_size: 2 stride: 2 }"
SOLVER = """net: "net.prototxt" solver_mode: CPU max_iter: 10000 display: 100
base_lr: 0.01 momentum: 0.9 weight_decay: 0.0005 lr_policy: "inv" gamma: 0.0001 power: 0.75
test_iter: 100 test_interval: 10000 test_initialization: false
snapshot: 1000 snapshot_prefix: "lenet"
"""


def learned(section: str, settings: str) -> str:
    fillers = 'weight_filler { type: "xavier" } bias_filler { type: "constant" }'
    return f"param {{ lr_mult: 1 }} param {{ lr_mult: 2 }} {section} {{ {settings} {fillers} }}"


def network() -> str:
    layers = [
        f'name: "data" type: "Data" top: "data" top: "label" include {{ phase: {phase} }} '
        f"transform_param {{ scale: {1 / 256} }} "
        f'data_param {{ source: "{DATA / phase.lower()}" batch_size: {batch} backend: LMDB }}'
        for phase, batch in (("TRAIN", 64), ("TEST", 100))
    ]
    previous = "data"
    for name, kind, settings in (
        ("conv1", "Convolution", learned("convolution_param", "num_output: 20 kernel_size: 5")),
        ("pool1", "Pooling", POOL),
        ("conv2", "Convolution", learned("convolution_param", "num_output: 50 kernel_size: 5")),
        ("pool2", "Pooling", POOL),
        ("fc1", "InnerProduct", learned("inner_product_param", "num_output: 500")),
        ("relu", "ReLU", ""),
        ("fc2", "InnerProduct", learned("inner_product_param", "num_output: 10")),
    ):
        layers.append(
            f'name: "{name}" type: "{kind}" bottom: "{previous}" top: "{name}" {settings}'
        )
        previous = name
    scored = 'bottom: "fc2" bottom: "label"'
    layers.append(f'name: "top1" type: "Accuracy" {scored} top: "top1" include {{ phase: TEST }}')
    layers.append(f'name: "loss" type: "SoftmaxWithLoss" {scored} top: "loss"')
    return "".join(f"layer {{ {layer} }}\n" for layer in layers)


def timed(command: list[str], folder: Path, accuracy: str) -> tuple[float, float]:
    start = time.perf_counter()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - start
    return seconds, float(re.findall(accuracy, result.stdout + result.stderr)[-1])


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    lockstep = ["mpirun", "-n", "2", "lockstep", "train", str(CONFIG), "run.device=cpu"]
    lockstep += [f"data.train={DATA / 'train'}", f"data.test={DATA / 'test'}"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "net.prototxt").write_text(network())
        (folder / "solver.prototxt").write_text(SOLVER)
        caffe = [*sys.argv[1:], "train", "--solver=solver.prototxt"]
        their_seconds, their_top1 = timed(caffe, folder, r"top1 = ([\d.]+)")
        our_seconds, our_top1 = timed(lockstep, folder, r"top-1 ([\d.]+)%")
    print("| Program | Seconds | Top-1 |\n|---|--:|--:|")
    print(f"| Caffe | {their_seconds:.1f} | {100 * their_top1:.2f}% |")
    print(f"| Lockstep, 2 ranks | {our_seconds:.1f} | {our_top1:.2f}% |")
    print(f"\nLockstep is {their_seconds / our_seconds:.2f}x as fast.")


if __name__ == "__main__":
    main()
