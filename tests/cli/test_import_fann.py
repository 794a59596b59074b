"""Imports of networks that the real FANN saved, against its outputs and its training."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import error_of, lockstep, losses, model_bytes, predict

FILES = Path(__file__).parent / "imported/fann"
RECORDED = np.load(FILES / "recorded.npz")
RUN = "run={dir: out, device: cpu, log_every: 1}"


def outputs(model, inputs="inputs"):
    np.save("inputs.npy", RECORDED[inputs])
    return predict(model, "inputs.npy")


def make_training_set():
    rows = np.hstack([RECORDED["inputs"], RECORDED["targets"]])
    Path("train.data").write_text("40 4 3\n" + " ".join(map(str, rows.flat)))
    lockstep("data", "create", "train", "--fann", "train.data")


@pytest.mark.parametrize(
    "name", ["activations", "layered", "sparse", "shortcut", "cascade", "scaled"]
)
def test_outputs_are_fanns(name):
    notes = lockstep("import", "fann", FILES / f"{name}.net", "--out", "net").stderr
    found = outputs("net", "far" if name == "scaled" else "inputs")
    np.testing.assert_allclose(found, RECORDED[name], atol=2e-5, rtol=0)
    assert ("connections that the network lacks" in notes) == (name == "sparse")


@pytest.mark.parametrize(("name", "ranks"), [("incremental", 0), ("batch", 2), ("rprop", 2)])
def test_training_follows_fanns_epochs(name, ranks):
    make_training_set()
    errors = RECORDED[f"{name}.mse"]
    overrides = ["data.train=train", f"solver.epochs={len(errors)}"]
    lockstep("import", "fann", FILES / f"{name}.net", "--out", "net", *overrides)
    lockstep("train", "net/config.yaml", RUN, ranks=ranks)
    by_epoch = np.reshape(losses("out"), (len(errors), -1)).mean(axis=1)
    np.testing.assert_allclose(by_epoch, errors, rtol=1e-5)
    np.testing.assert_allclose(outputs("out"), RECORDED[name], atol=1e-5, rtol=0)


def test_the_default_network_learns():
    make_training_set()
    lockstep("import", "fann", FILES / "layered.net", "--out", "net", "data.train=train")
    lockstep("train", "net/config.yaml", RUN, "solver.epochs=200")
    assert losses("out")[-1] < 0.6 * RECORDED["targets"].var(axis=0).mean()


def test_older_and_edited_files_give_the_same_model():
    lockstep("import", "fann", FILES / "layered.net", "--out", "clean")
    text = (FILES / "layered.net").read_text()
    variants = {
        "old": re.sub(r"(scale_included|cascade_min).*\n", "", text).replace("FLO_2.1", "FLO_2.0"),
        "edited": "\ufeff# XOR\r\n\r\n" + text.replace("=", " = ").replace("\n", " # note\r\n"),
        "german": re.sub(r"(?<!_\d)\.", ",", text),
    }
    for name, variant in variants.items():
        Path("net.net").write_bytes(variant.encode())
        lockstep("import", "fann", "net.net", "--out", name)
        assert model_bytes(name) == model_bytes("clean")


@pytest.mark.parametrize(
    ("pattern", "new", "words"),
    [
        (r"\d{9}e.\d\d\) \n\Z", "", ":36: connections: expected ')', but the line ends"),
        (r"connections \(.*", "", "it ends without 'connections'"),
        (r"\) $", ") (1, 0.5)", ":35: neurons: expected the end of the line"),
        ("layer_sizes=5 7", "layer_sizes=5 8", ":35: neurons: expected a whole number from 1"),
        (r"weight\)=\(0,", "weight)=(9,", ":36: connections: expected a whole number from 0 to 4"),
        (r"\(5, 4,", "(5, 18,", ":35: neurons: expected a whole number from 0 to 17"),
        ("FLO_2.1", "FIX_2.0", ":1: it is a fixed-point network"),
        ("FANN_FLO_2.1", "4 2 1", ":1: expected FANN_FLO_2.1"),
        ("training_algorithm=2", "training_algorithm=3", ":7: training_algorithm: Lockstep has no"),
    ],
)
def test_broken_files_are_refused_with_their_line(pattern, new, words):
    text = re.sub(pattern, new, (FILES / "layered.net").read_text(), count=1, flags=re.MULTILINE)
    Path("net.net").write_text(text)
    assert words in error_of("import", "fann", "net.net", "--out", "net")
    assert [path.name for path in Path().iterdir()] == ["net.net"]
