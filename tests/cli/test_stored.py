"""Datasets, models and checkpoints in each released format still open, whole."""

import shutil
from pathlib import Path

import pytest
from helpers import evaluate, lockstep, losses, metrics, train

FORMAT1 = Path(__file__).parent / "stored/format1"


def test_a_model_and_a_dataset_of_format_1():
    model, pictures = FORMAT1 / "model.safetensors", FORMAT1 / "pictures"
    assert evaluate(model, pictures)["loss"] == pytest.approx(0.655242, abs=1e-5)
    assert set(lockstep("predict", model, pictures, "--top", 2).stdout.split()[1:4:2]) == {
        "cat",
        "dog",
    }


def test_a_checkpoint_of_format_1_goes_on_as_it_would_have():
    shutil.copytree(FORMAT1, ".", dirs_exist_ok=True)
    Path("out/checkpoints").mkdir(parents=True)
    shutil.copy("step-000000003.safetensors", "out/checkpoints")
    train("solver.steps=6")
    assert losses("out") == pytest.approx([0.522939, 0.573737, 0.981932], abs=1e-5)
    assert metrics("out", "test")[-1]["loss"] == pytest.approx(0.595142, abs=1e-5)
