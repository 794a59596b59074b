"""Pictures made with Pillow, and a model that shows what Lockstep makes of them."""

from pathlib import Path

import numpy as np
from helpers import lockstep, predict
from PIL import Image
from safetensors.numpy import save_file


def photo(height, width, seed=0):
    """Smooth colours with some sharp edges."""
    random = np.random.RandomState(seed)
    coarse = Image.fromarray(random.randint(256, size=(5, 6, 3), dtype=np.uint8))
    pixels = np.array(coarse.resize((width, height), Image.Resampling.BICUBIC))
    pixels[height // 4 : height // 2, width // 5 : width // 2] = random.randint(256, size=3)
    return Image.fromarray(pixels)


def save(picture, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, **options)
    return path


def make_mirror(shape, *overrides, folder="mirror"):
    """A model whose outputs are its input."""
    size = int(np.prod(shape))
    save_file({"fc.weight": np.eye(size, dtype=np.float32)}, "eye.safetensors")
    Path("mirror.yaml").write_text(f"""
model:
  input: {list(shape)}
  layers: [{{name: fc, type: linear, units: {size}, bias: false}}]
  weights: eye.safetensors
data: {{normalize: {{std: 1}}}}
solver: {{batch_size: 1, steps: 0}}
run: {{dir: {folder}, device: cpu}}
""")
    lockstep("train", "mirror.yaml", *overrides)
    return lambda *inputs, **options: predict(folder, *inputs, **options).reshape(-1, *shape)


def planes(picture):
    return np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1).astype(np.float32)


def resized_and_cropped(picture, shorter, height, width, resample=Image.Resampling.BILINEAR):
    """torchvision's Resize and CenterCrop."""
    size = [int(shorter * side / min(picture.size)) for side in picture.size]
    left, top = round((size[0] - width) / 2), round((size[1] - height) / 2)
    return planes(picture.resize(size, resample).crop((left, top, left + width, top + height)))
