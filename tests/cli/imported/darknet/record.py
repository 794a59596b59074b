"""Records what the real Darknet makes of the cfgs here, for test_import_darknet.py.

Usage: bench/run tests/cli/imported/darknet/record.py
"""

import json
import struct
import tempfile
from pathlib import Path

import numpy as np
from darknet_library import (
    HEADER,
    Darknet,
    input_shape,
    preprocessed,
    read_cfg,
    write_random_weights,
)

HERE = Path(__file__).parent
HEADERS = {
    "narrow": struct.pack("<4i", 0, 1, 0, 0),
    "transposed": struct.pack("<3fi", 0.01, 0.9, 0.0005, 0),
}
# Edits of trained.cfg, each of which is trained for its 8 batches.
RECIPES = {
    "poly": {},
    "steps": {"policy=poly": "policy=steps\nsteps=4,6\nscales=0.5,3", "[cost]\nscale=0.5": ""},
    "step": {"policy=poly": "policy=step\nstep=2\nscale=0.7", "[softmax]\ntemperature=2": ""},
    "exp": {"policy=poly": "policy=exp\ngamma=0.9", "[softmax]\ntemperature=2": "[logistic]"},
}


def main():
    random = np.random.default_rng(3)
    arrays = {}
    scratch = tempfile.TemporaryDirectory()
    edited = Path(scratch.name, "edited")
    for name in ("residual", "cropped", "activations", "trained"):
        cfg, weights = HERE / f"{name}.cfg", HERE / f"{name}.weights"
        outputs = write_random_weights(cfg, weights)
        samples = random.random((8, *input_shape(read_cfg(cfg)[0])), np.float32)
        if name == "activations":
            samples = 12 * samples.reshape(8, -1) - 6
        arrays[f"{name}.inputs"] = preprocessed(cfg, samples)
        arrays[name] = Darknet(cfg, weights).predict(samples, outputs)
        for variant, header in HEADERS.items() if name == "trained" else ():
            edited.write_bytes(header + weights.read_bytes()[len(HEADER) :])
            arrays[variant] = Darknet(cfg, edited).predict(samples, outputs)

    targets = np.eye(outputs, dtype=np.float32)[np.arange(8) % outputs]
    for recipe, edits in RECIPES.items():
        text = cfg.read_text()
        for old, new in edits.items():
            text = text.replace(old, new)
        edited.write_text(text)
        darknet = Darknet(edited, weights)
        arrays[f"{recipe}.rates"] = [darknet.train(samples, targets) for _ in range(8)]
        darknet.save(edited)
        arrays[f"{recipe}.weights"] = np.frombuffer(edited.read_bytes()[len(HEADER) :], "<f4")
    np.savez_compressed(HERE / "recorded.npz", **arrays)
    (HERE / "recipes.json").write_text(json.dumps(RECIPES, indent=2) + "\n")


if __name__ == "__main__":
    main()
