"""Bad input gives one error line and status 2, on any number of ranks, and leaves none hanging."""

import os
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    CONFIG,
    datum,
    error_of,
    losses,
    make_caffe_dataset,
    make_dataset,
    random_samples,
)

pytestmark = pytest.mark.usefixtures("job")
on_any_ranks = pytest.mark.parametrize("ranks", [None, 3])


@on_any_ranks
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "kernel: 3",
            "kernal: 3",
            "job.yaml:4:47: layer 'conv1': unknown key 'kernal' (did you mean 'kernel'?)",
        ),
        ("  lr: 0.02\n", "  lr: 0.02\n  lr: 0.2\n", "job.yaml:19:3: repeated key 'lr'"),
        ("kernel: 2", "kernel: 10", "job.yaml:6:7: layer 'max_pool1': its 10x10 window does not"),
        ("[3, 9, 8]", "[3, 8, 9]", "00000000 is 3x9x8, but model.input is 3x8x9; to resize"),
        ("units: 6", "units: 5", "has label 5, but 'fc2' has 5 outputs (labels 0-4)"),
        ("train: train", "train: absent", "absent: no such dataset"),
        ("test: test", "test: .", ".: not an LMDB"),
        ("test: test", "test: job.yaml", "job.yaml: the LMDB is damaged"),
        ("dir: out", "dir: job.yaml/out", "job.yaml/out: cannot create the folder"),
        ("dir: out", "dir: /proc", "/proc/.lock: cannot write"),
    ],
)
def test_a_bad_config(old, new, message, ranks):
    Path("job.yaml").write_text(CONFIG.replace(old, new))
    assert message in error_of("train", "job.yaml", ranks=ranks)
    assert not Path("out").exists()


@on_any_ranks
def test_a_half_copied_dataset(ranks):
    os.truncate("train/data.mdb", 3 * 4096)
    assert "train: the LMDB is cut short" in error_of("train", "job.yaml", ranks=ranks)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (datum(np.zeros((3, 9, 8), np.uint8), -1), "has label -1"),
        (datum(np.zeros((3, 8, 9), np.uint8), 0), "is 3x8x9, but model.input is 3x9x8"),
        (b"\x08\x03\x10\x09\x18\x08\x22\x01\x00", "declares 3x9x8 values but holds 1"),
        (b"\xff\xd8\xff\xe0JFIF", "is damaged or is not a Caffe Datum (it looks like a bare JPEG"),
        (datum(np.full((3, 9, 8), np.nan, np.float32), 0), "holds a NaN or an infinity"),
    ],
    ids=["label", "shape", "size", "jpeg", "nan"],
)
def test_a_bad_record_that_one_rank_finds(value, message):
    values = list(map(datum, *random_samples(600, seed=3)))
    values[598] = value
    make_caffe_dataset("bad", values)
    error = error_of("train", "job.yaml", "data.train=bad", ranks=3)
    assert f"bad: record 00000598 {message}" in error


@on_any_ranks
def test_a_bad_record_met_in_training_keeps_the_steps_before_it(ranks):
    values = list(map(datum, *random_samples(600, seed=3)))
    values[16 * 7 + 15] = datum(np.zeros((3, 9, 8), np.uint8), 1456)
    make_caffe_dataset("large", values)
    os.truncate("large/data.mdb", 1 << 30)  # Too large to be read through at the start.
    error = error_of("train", "job.yaml", "data.train=large", "data.shuffle=false", ranks=ranks)
    assert "record 00000127 has label 1456" in error
    assert len(losses("out")) == 7
    assert Path("out/checkpoints/step-000000007.safetensors").exists()


def test_test_data_of_another_type():
    images, labels = random_samples(5, seed=3)
    make_dataset("floats", images.astype(np.float32) / 255, labels)
    assert "floats" in error_of("train", "job.yaml", "data.test=floats")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "see 'lockstep --help'"),
        (["trian", "job.yaml"], "unknown command 'trian' (did you mean 'train'?)"),
        (["train"], "CONFIG is required"),
        (["train", "absent.yaml"], "absent.yaml: cannot open"),
        (["train", "job.yaml", "fast"], "'fast' is not an override"),
        (["train", "job.yaml", "--steps", "3"], "see 'lockstep train --help'"),
        (["eval", "job.yaml", "--data", "test"], "not a safetensors file"),
        (["eval", "train", "--data", "test"], "holds no model.safetensors"),
        (["data", "get", "mnits"], "did you mean 'mnist'?"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in error_of(*arguments, ranks=2)


def test_asking_for_a_gpu_never_gives_a_cpu():
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert "no usable GPU" in error_of("train", "job.yaml", "run.device=cuda", env=environment)
