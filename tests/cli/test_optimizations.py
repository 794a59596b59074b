"""Whole jobs with what a GPU turns on, against jobs with nothing on. The CPU runs both."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, assert_as_unbroken, lockstep, losses, metrics, train, weights

pytestmark = pytest.mark.usefixtures("job")

KEYS = (ROOT / "docs/keys.md").read_text().split("### run.optimize")[1].split("\n## ")[0]
SWITCHES = re.findall(r"^\| `(\w+)`", KEYS, re.MULTILINE)
NONE = [f"run.optimize.{name}=false" for name in SWITCHES]
ALL = [f"run.optimize.{name}=true" for name in SWITCHES if name != "bf16_gradients"]

RESIDUAL = [
    "model.layers=[{type: conv, channels: 16, kernel: 3, bias: false}, {type: batch_norm},"
    " {name: fork, type: relu}, {type: conv, channels: 8, kernel: 1, bias: false},"
    " {type: batch_norm}, {type: relu}, {type: conv, channels: 16, kernel: 3, padding: 1},"
    " {name: branch, type: batch_norm}, {type: add, from: [branch, fork]}, {type: relu},"
    " {type: linear, units: 150}, {type: linear, units: 6}]",
    "data.augment={random_crop: {padding: 2}, flip: true}",
    "solver.steps=21",
    "solver.lr=0.003",
    "run.checkpoint_every=19",
    "run.eval_every=18",
]


@pytest.mark.parametrize(
    ("ranks", "more"),
    [(None, []), (2, ["solver.ema=0.5"]), (2, ["solver.micro_batch_size=4", "solver.clip_norm=1"])],
)
def test_all_on_trains_as_all_off(ranks, more):
    assert "stays on the device" in train(*RESIDUAL, *more, *ALL, ranks=ranks).stderr
    train(*RESIDUAL, *more, *NONE, "run.dir=plain", ranks=ranks)
    assert losses("out") == pytest.approx(losses("plain"), abs=1e-5)
    assert metrics("out", "test") == [pytest.approx(e, abs=1e-5) for e in metrics("plain", "test")]
    for name, expected in weights("plain").items():
        np.testing.assert_allclose(weights("out")[name], expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_in_16_bits_it_follows_fp32_and_resumes(precision):
    settings = [*RESIDUAL, *ALL, f"run.precision={precision}", "solver.ema=0.5"]
    train(*settings, "solver.steps=11", "data.test=null", ranks=2)
    train(*settings, ranks=2)
    assert_as_unbroken(*settings, ranks=2)
    train(*RESIDUAL, *NONE, "run.dir=plain", ranks=2)
    assert losses("out")[:3] == pytest.approx(losses("plain")[:3], rel=0.02)


@pytest.mark.parametrize("more", [[], ALL])
def test_gradients_travel_in_bf16(more):
    train("run.optimize.bf16_gradients=true", *more, ranks=3)
    train("run.dir=plain", ranks=3)
    assert losses("out") != losses("plain")
    assert losses("out") == pytest.approx(losses("plain"), rel=0.01)


def test_the_device_crops_what_does_not_stay_on_it():
    settings = ["model.input=[3, 7, 6]", "data.resize=8", "data.augment.random_resized_crop=true"]
    train(*settings, "run.optimize.device_crop=true")
    train(*settings, "run.dir=plain")
    assert losses("out") == pytest.approx(losses("plain"), rel=0.01)


def test_the_profile_counts_every_product():
    ops = json.loads(lockstep("bench", "job.yaml", "--profile", "--json", "--seconds=0").stdout)[
        "ops"
    ]
    conv, fc1, fc2 = 9 * 8 * 18 * 27, 4 * 4 * 18 * 260, 260 * 6
    assert sum(op["flops"] for op in ops) == 2 * 16 * (2 * conv + 3 * fc1 + 3 * fc2)
    (forward,) = (op for op in ops if op["op"] == "conv1 conv")
    assert forward["bytes"] == 4 * (16 * 9 * 8 * (3 + 18) + 18 * 28)
    assert not Path("out").exists()
