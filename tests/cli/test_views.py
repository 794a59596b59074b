"""The ways to crop a picture that older systems have."""

from pathlib import Path

import numpy as np
import pytest
from helpers import evaluate, make_dataset, predict, random_samples, train, weights

CONFIG = """\
model:
  input: [3, 6, 5]
  layers: [{name: norm, type: batch_norm}, {name: fc, type: linear, units: 6}]
data:
  train: train
  keep_size: true
  normalize: {mean_of_train: true, std: 16}
solver: {batch_size: 8, steps: 0}
run: {dir: out, device: cpu}
"""
IMAGES, LABELS = random_samples(13, seed=1)


def probabilities(top, left, mirrored=False):
    crops = ((IMAGES - IMAGES.mean(0)) / 16 / np.sqrt(1 + 1e-5))[
        :, :, top : top + 6, left : left + 5
    ]
    w = weights("out")
    logits = (crops[..., ::-1] if mirrored else crops).reshape(13, -1) @ w["fc.weight"].T + w[
        "fc.bias"
    ]
    return np.exp(logits) / np.exp(logits).sum(1)[:, None]


@pytest.fixture(autouse=True)
def _job(_in_empty_folder):
    make_dataset("train", IMAGES, LABELS)
    Path("job.yaml").write_text(CONFIG)


@pytest.mark.parametrize(("rounding", "offset"), [("even", 2), ("down", 1)])
def test_a_central_crop_rounds_as_asked(rounding, offset):
    train(f"data.crop_rounding={rounding}")
    found = np.exp(predict("out", "train"))
    np.testing.assert_allclose(
        found / found.sum(1)[:, None], probabilities(offset, offset), atol=1e-5
    )


@pytest.mark.parametrize(("views", "ranks"), [(5, None), (10, 2)])
def test_views_average_their_probabilities(views, ranks):
    train(f"data.test_views={views}")
    places = [(2, 2), (0, 0), (0, 3), (3, 0), (3, 3)]
    every = [probabilities(*place, mirrored) for mirrored in (False, True) for place in places]
    expected = np.mean(every[:views], 0)
    found = predict("out", "train", "--batch-size", 60, ranks=ranks)
    np.testing.assert_allclose(np.exp(found), expected, atol=1e-5)
    score = evaluate("out", "train", ranks=ranks)
    assert score["loss"] == pytest.approx(-np.log(expected[np.arange(13), LABELS]).mean(), abs=1e-5)
    assert score["top1"] == pytest.approx(np.mean(expected.argmax(1) == LABELS))
