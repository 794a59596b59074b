"""Compares the import of each cfg in Debian's darknet package with Darknet, on random weights.

Usage: bench/run bench/darknet_models.py [NAME...]
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from darknet_library import (
    Array,
    Darknet,
    input_shape,
    preprocessed,
    read_cfg,
    write_random_weights,
)
from program import lockstep, row

CFGS = Path("/usr/share/darknet/cfg")
# Their scores need spreading, or every class would be about as likely.
FAINT = ("res", "tiny", "extraction22k")


def real_outputs(cfg: Path, weights: Path, samples: Array, outputs: int) -> Array:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Darknet lists its layers.
    return Darknet(cfg, weights).predict(samples, outputs)


def compare(cfg: Path, folder: Path) -> bool:
    """Prints a row. Returns false if the outputs differ."""
    command = ["lockstep", "import", "darknet", str(cfg), "--out", str(folder / "bare")]
    bare = subprocess.run(command, capture_output=True, text=True)
    if bare.returncode != 0:
        print(row(cfg.stem, bare.stderr.strip().replace(f"{CFGS}/", "")), flush=True)
        return bare.returncode == 2

    weights = folder / "random.weights"
    outputs = write_random_weights(cfg, weights, 5 if cfg.stem.startswith(FAINT) else 1)
    samples = np.random.default_rng(2).random((1, *input_shape(read_cfg(cfg)[0])), np.float32)
    with ProcessPoolExecutor(1) as pool:  # Darknet's memory goes with the process.
        expected = pool.submit(real_outputs, cfg, weights, samples, outputs).result()
    np.save(folder / "in.npy", preprocessed(cfg, samples))
    lockstep("import", "darknet", cfg, "--weights", weights, "--out", folder / "model")
    options = ["--device", "cpu", "--batch-size", "1", "--output", folder / "out.npy"]
    lockstep("predict", folder / "model", folder / "in.npy", *options)
    found = np.load(folder / "out.npy")

    difference = np.abs(found - expected).max()
    logarithms = np.abs(np.log(found / expected)[expected > 1e-30]).max()
    print(
        row(cfg.stem, f"{expected.max():.3f}", f"{difference:.0e}", f"{logarithms:.0e}"), flush=True
    )
    return bool(difference < 1e-4)


def main() -> None:
    os.nice(5)
    print(row("cfg", "Largest output", "Largest difference", "Of logarithms"))
    print("|---|---|---|---|")
    agreed = True
    for cfg in [CFGS / f"{name}.cfg" for name in sys.argv[1:]] or sorted(CFGS.glob("*.cfg")):
        with tempfile.TemporaryDirectory() as folder:
            agreed &= compare(cfg, Path(folder))
    sys.exit(0 if agreed else 1)


if __name__ == "__main__":
    main()
