import gzip
import json
import resource
from pathlib import Path

import lmdb
import numpy as np
import pytest
from helpers import (
    datum,
    error_of,
    files_in,
    idx_bytes,
    lockstep,
    make_caffe_dataset,
    model_bytes,
    random_samples,
    train,
)

IMAGES, LABELS = random_samples(30, seed=4, shape=(5, 7), classes=4)
IMAGES_IDX, LABELS_IDX = idx_bytes(IMAGES), idx_bytes(LABELS.astype(np.uint8))
CREATE = ["data", "create", "deep/set", "--idx", "images", "labels"]


def write_sources(images, labels):
    Path("images").write_bytes(images)
    Path("labels").write_bytes(labels)


@pytest.mark.parametrize("label_type", [np.uint8, np.int16, np.int32])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_create_writes_caffes_records(pack, label_type):
    write_sources(pack(IMAGES_IDX), pack(idx_bytes(LABELS.astype(label_type))))
    lockstep(*CREATE)
    with lmdb.open("deep/set", readonly=True, lock=False) as database, database.begin() as reader:
        records = list(reader.cursor())
    assert [key for key, _ in records] == [b"%08d" % i for i in range(30)]
    for (_, value), image, label in zip(records, IMAGES, LABELS, strict=True):
        assert value.startswith(datum(image[None], label))

    info = json.loads(lockstep("data", "info", "deep/set", "--json").stdout)
    assert (info["samples"], info["classes"], info["shape"]) == (30, 4, [1, 5, 7])
    assert list(info["label_counts"].values()) == np.bincount(LABELS).tolist()


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (IMAGES_IDX[:-40], LABELS_IDX, "images: cut short: it ends after 28 of its 30 items"),
        (IMAGES_IDX + b"\0", LABELS_IDX, "images: has more data than its header declares"),
        (gzip.compress(IMAGES_IDX)[:-20], LABELS_IDX, "images: unexpected end of file"),
        (gzip.compress(IMAGES_IDX)[:-8] + bytes(8), LABELS_IDX, "images: incorrect data check"),
        (LABELS_IDX, IMAGES_IDX, "the images come before the labels"),
        (IMAGES_IDX, idx_bytes(np.zeros(29, np.uint8)), "has 30 images and labels has 29 labels"),
        (IMAGES_IDX, idx_bytes(np.full(30, -1, np.int32)), "labels: item 0 has label -1"),
        (b"<html>", LABELS_IDX, "images: not an IDX file"),
        (b"\0\0\x08\x03" + b"\xff" * 12, LABELS_IDX, "an item needs 1 to"),
    ],
    ids=range(9),
)
def test_bad_sources_leave_nothing_behind(images, labels, message):
    write_sources(images, labels)
    assert message in error_of(*CREATE)
    assert list(Path().glob("deep/*")) == []


def test_create_overwrites_only_its_own_leftovers():
    write_sources(IMAGES_IDX, LABELS_IDX)
    Path("deep/set.partial").mkdir(parents=True)
    Path("deep/set.partial/data.mdb").write_bytes(b"what a killed writer left")
    lockstep(*CREATE)
    before = files_in("deep")
    assert "already exists" in error_of(*CREATE)
    assert files_in("deep") == before
    assert list(before) == [Path("deep/set/data.mdb")]


@pytest.mark.usefixtures("job")
@pytest.mark.parametrize("in_folder", [True, False])
@pytest.mark.parametrize("pixel_type", [np.uint8, np.float32])
def test_caffes_databases_train_as_they_are(in_folder, pixel_type):
    images, labels = random_samples(50, seed=1)
    Path("theirs").mkdir()
    make_caffe_dataset("theirs/set", map(datum, images.astype(pixel_type), labels), in_folder)
    before = files_in("theirs")
    train("run.dir=ours")

    def limit():  # The database declares a terabyte.
        resource.setrlimit(resource.RLIMIT_AS, (64 << 30, 64 << 30))

    train("data.train=theirs/set", "data.test=null", "data.channel_order=rgb", preexec_fn=limit)
    assert model_bytes("out") == model_bytes("ours")
    assert files_in("theirs") == before
