import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import error_of, evaluate, lockstep, predict, random_samples, train
from pictures import photo, save

pytestmark = pytest.mark.usefixtures("job")
CLASSES = ["=cat()", 'big "dog", brown', "eel"]


@pytest.fixture
def _pets(job):
    """A model that has learned three classes of pictures, one picture each."""
    for seed, name in enumerate(CLASSES):
        save(photo(30, 20 + seed, seed), f"in/{name}/{seed}.jpg")
    lockstep("data", "create", "pets", "--folder", "in")
    train("data.train=pets", "data.test=null", "solver.steps=40", "model.layers.fc2.units=3")


@pytest.mark.usefixtures("_pets")
@pytest.mark.parametrize("ranks", [None, 4])
def test_it_names_the_classes_of_files_folders_and_databases(ranks):
    first = f"in/{CLASSES[1]}/1.jpg"
    result = lockstep(
        "predict", "out", first, "in", "pets", "--top", 9, "--batch-size", 2, ranks=ranks
    )
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    assert [row[1] for row in rows] == [CLASSES[1], *CLASSES, *CLASSES]
    assert (rows[0][0], rows[-1][0]) == (first, "00000002_eel/2.jpg")
    for row in rows:
        chances = list(map(float, row[2::2]))
        assert chances == sorted(chances, reverse=True)
        assert (len(chances), sum(chances)) == (3, pytest.approx(1, abs=1e-3))


@pytest.mark.usefixtures("_pets")
def test_names_stay_text_in_a_spreadsheet():
    lockstep("predict", "out", "in", "--output", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["class1"] for row in rows] == ["'=cat()", *CLASSES[1:]]


@pytest.mark.usefixtures("_pets")
def test_a_test_set_that_lacks_a_class_is_matched_by_name():
    save(photo(30, 22, 2), "val/eel/2.jpg")
    lockstep("data", "create", "eels", "--folder", "val")
    assert evaluate("out", "eels")["top1"] == 1
    again = ["data.train=pets", "data.test=eels", "solver.steps=41", "model.layers.fc2.units=3"]
    assert "top-1 100.00%" in train(*again).stdout


@pytest.mark.parametrize("ranks", [None, 3])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_an_array_is_taken_as_preprocessed(kind, ranks):
    train()
    images, labels = random_samples(21, seed=2)
    np.save("x.npy", (images.astype(kind) - 128) / 64)
    logits = predict("out", "x.npy", "--batch-size", 8, ranks=ranks)
    assert logits.dtype == np.float32
    np.testing.assert_allclose(logits, predict("out", "test"), atol=1e-5)
    loss = np.log(np.exp(logits).sum(1)) - logits[np.arange(21), labels]
    assert loss.mean() == pytest.approx(evaluate("out", "test")["loss"], abs=1e-5)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (
            np.zeros((2, 9, 8, 3), np.float32),
            "its shape is [2, 9, 8, 3], but the model takes [N, 3, 9, 8]",
        ),
        (np.zeros((2, 3, 9, 8), np.uint8), "it holds '|u1'; expected floats"),
        (np.zeros((2, 3, 9, 8), np.float32, order="F"), "Fortran order"),
        (np.full((2, 3, 9, 8), np.nan, np.float32), "x.npy: row 0 holds a NaN"),
    ],
    ids=range(4),
)
def test_a_bad_array(array, message):
    train("solver.steps=0")
    np.save("x.npy", array)
    assert message in error_of("predict", "out", "x.npy", ranks=2)


def test_bad_paths_lose_nothing():
    train("solver.steps=0")
    np.save("x.npy", np.zeros((2, 216), np.float32))
    before = Path("x.npy").read_bytes()
    assert "it is an input" in error_of("predict", "out", "x.npy", "--output", "./x.npy")
    assert "absent.jpg: cannot open" in error_of(
        "predict", "out", "absent.jpg", "--output", "x.npy"
    )
    assert "not a picture, an LMDB" in error_of("predict", "out", "job.yaml")
    assert Path("x.npy").read_bytes() == before
    Path("x.npy").write_bytes(before[:-4])
    assert "bytes of values" in error_of("predict", "out", "x.npy")
