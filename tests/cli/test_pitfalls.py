"""Faults that users of other training systems report, and that no other test here would catch."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    CONFIG,
    datum,
    error_of,
    lockstep,
    losses,
    make_caffe_dataset,
    make_dataset,
    predict,
    random_samples,
    train,
)
from pictures import photo, save

pytestmark = pytest.mark.usefixtures("job")
STILL = ["solver.lr=0", "model.layers.5.p=0", "data.test=null"]


def test_copies_of_a_picture_get_crops_of_their_own_on_each_rank_and_in_each_epoch():
    make_dataset("copies", random_samples(1, seed=5)[0].repeat(8, 0), [0] * 8)
    job = [*STILL, "data.train=copies", "data.augment={random_crop: {padding: 4}}"]
    train(*job, "solver.batch_size=1", "solver.steps=16", "run.dir=single")
    train(*job, "solver.batch_size=2", "solver.steps=8", ranks=2)
    single = np.array(losses("single"))
    assert len(set(single)) > 12  # Of 81 offsets, a few may come twice.
    np.testing.assert_allclose(losses("out"), single.reshape(8, 2).mean(1), atol=1e-5)


def test_a_resumed_run_reads_the_next_record():
    job = [*STILL, "data.shuffle=false", "solver.batch_size=1"]
    train(*job, "solver.steps=4")
    assert "Resuming" in train(*job, "solver.steps=10").stderr
    logits = predict("out", "train")[:10].astype(float)
    labels = random_samples(50, seed=1)[1][:10]
    expected = np.log(np.exp(logits).sum(1)) - logits[np.arange(10), labels]
    np.testing.assert_allclose(losses("out"), expected, atol=1e-5)


def test_reading_a_dataset_that_is_sorted_by_class_in_order_gets_a_warning():
    make_dataset("sorted", random_samples(1000, seed=1)[0], [0] * 500 + [1] * 500)

    def warned(*overrides):
        return "sorted by class" in lockstep("check", "job.yaml", *overrides).stderr

    assert warned("data.train=sorted", "data.shuffle=false")
    assert not warned("data.train=sorted")
    assert not warned("data.shuffle=false")


def test_the_split_of_the_batch_is_logged():
    log = train("solver.batch_size=32", "solver.steps=1", ranks=3).stderr
    assert re.search(r"\b32\b.*\b11\b.*rank", log)


def test_labels_are_never_guessed_from_the_path():
    names = [
        "classification/dog/1.jpg",
        "classification/dog/cat/2.jpg",
        "classification/cat/dog.jpg",
    ]
    for name in names:
        save(photo(9, 9), name)
    lockstep("data", "create", "set", "--folder", "classification")
    rows = [line.split() for line in lockstep("data", "info", "set").stdout.splitlines()[2:]]
    assert rows == [["0", "1", "cat"], ["1", "2", "dog"]]


def test_an_exponent_needs_no_point():
    Path("job.yaml").write_text(CONFIG.replace("0.02", "1e-3"))
    train("solver.steps=0")
    assert "lr: 0.001\n" in Path("out/config.yaml").read_text()


def test_a_pickle_among_the_records_is_named():
    make_caffe_dataset("set", [datum(np.zeros((3, 9, 8), np.uint8), 0), pickle.dumps((b"x", 1))])
    error = error_of("train", "job.yaml", "data.train=set")
    assert "record 00000001 is damaged or is not a Caffe Datum (it looks like a Python" in error
