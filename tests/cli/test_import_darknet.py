"""Imports of Darknet's files, against what the real Darknet made of them."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import (
    datum,
    error_of,
    lockstep,
    losses,
    make_caffe_dataset,
    make_dataset,
    metrics,
    model_bytes,
    predict,
    random_samples,
    weights,
)

FILES = Path(__file__).parent / "imported/darknet"
RECORDED = np.load(FILES / "recorded.npz")
RECIPES = json.loads((FILES / "recipes.json").read_text())
HEADER_BYTES = 20
IMPORT = ["import", "darknet", "net.cfg", "--weights", "net.weights"]


def copy(name, edits=None):
    text = (FILES / f"{name}.cfg").read_text()
    for old, new in (edits or {}).items():
        assert old in text
        text = text.replace(old, new, 1)
    Path("net.cfg").write_text(text)
    Path("net.weights").write_bytes((FILES / f"{name}.weights").read_bytes())


def with_header(header):
    Path("net.weights").write_bytes(header + Path("net.weights").read_bytes()[HEADER_BYTES:])


def outputs(name, *overrides):
    lockstep(*IMPORT, "--out", "net", *overrides)
    np.save("inputs.npy", RECORDED[f"{name}.inputs"])
    return predict("net", "inputs.npy")


def config():
    return yaml.safe_load(Path("net/config.yaml").read_text())


def refusal():
    message = error_of(*IMPORT, "--out", "net")
    assert sorted(path.name for path in Path().iterdir()) == ["net.cfg", "net.weights"]
    return message


@pytest.mark.parametrize("name", ["residual", "cropped", "activations"])
def test_outputs_are_darknets(name):
    copy(name)
    np.testing.assert_allclose(outputs(name), RECORDED[name], atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("variant", "header"),
    [
        ("narrow", struct.pack("<4i", 0, 1, 0, 0)),
        ("transposed", struct.pack("<3fi", 0.01, 0.9, 0.0005, 0)),
    ],
    ids=["narrow", "transposed"],
)
def test_older_headers(variant, header):
    copy("trained")
    with_header(header)
    np.testing.assert_allclose(outputs("trained"), RECORDED[variant], atol=1e-5, rtol=0)


def test_one_override_gives_the_batch_norm_of_a_gpu():
    copy("cropped")
    found = outputs("cropped", "model.defaults.batch_norm.eps=1.0e-5")
    assert np.abs(found - RECORDED["cropped"]).max() > 1e-3
    lockstep("import", "darknet", "net.cfg", "--out", "fresh")
    fresh = yaml.safe_load(Path("fresh/config.yaml").read_text())
    assert fresh["model"]["defaults"] == config()["model"]["defaults"]


@pytest.mark.parametrize(("recipe", "ranks"), [("poly", 2), ("steps", 0), ("step", 0), ("exp", 0)])
def test_training_follows_darknets_updates(recipe, ranks):
    copy("trained", RECIPES[recipe])
    samples = RECORDED["trained.inputs"]
    make_caffe_dataset("train", [datum(sample, i % 6) for i, sample in enumerate(samples)])
    lockstep(*IMPORT, "--out", "net", "data={train: train, shuffle: false}")
    run = "run={dir: out, device: cpu, log_every: 1}"
    lockstep("train", "net/config.yaml", run, ranks=ranks)
    rates = [entry["lr"] for entry in metrics("out", "train")]
    np.testing.assert_allclose(rates, RECORDED[f"{recipe}.rates"], rtol=1e-5, atol=1e-9)
    trained = weights("out")
    names = [
        f"{layer}.{part}" for layer in ("conv0", "conv1", "fc4") for part in ("bias", "weight")
    ]
    found = np.concatenate([trained[name].ravel() for name in names])
    np.testing.assert_allclose(found, RECORDED[f"{recipe}.weights"], atol=1e-5, rtol=0)


def test_a_network_with_batch_norm_and_a_dead_filter_trains_on_pictures():
    copy("residual")
    floats = np.frombuffer(Path("net.weights").read_bytes(), "<f4").copy()
    floats[HEADER_BYTES // 4 + 4 * 6 :][:27] = 0  # Its variance is 0, so only eps divides.
    Path("net.weights").write_bytes(floats.tobytes())
    images, labels = random_samples(48, seed=1, shape=(3, 16, 16), classes=3)
    images[np.arange(48), labels] //= 4
    make_dataset("train", images, labels)
    lockstep(*IMPORT, "--out", "net", "data.train=train", "solver.steps=40", "solver.lr=0.01")
    lockstep("train", "net/config.yaml", "run={dir: out, device: cpu, log_every: 1}", ranks=2)
    assert np.mean(losses("out")[-10:]) < 0.5 * np.mean(losses("out")[:3])


def test_pictures_are_prepared_as_darknet_does_and_approximations_are_named():
    copy("cropped")
    notes = lockstep(*IMPORT, "--out", "net").stderr
    assert config()["data"]["augment"] == {
        "random_resized_crop": {"scale": [0.1322, 0.5289], "ratio": [0.8, 1.25]},
        "flip": True,
        "color_jitter": {"brightness": 0.25, "saturation": 0.2, "hue": 0.1},
    }
    assert all(word in notes for word in ("min_crop", "exposure", "angle (rotation) is left out"))
    images, labels = random_samples(3, seed=1, shape=(3, 11, 11))
    make_dataset("pictures", images, labels)
    np.save("cut.npy", images[:, :, 1:9, 1:9] / 255 * 2 - 1)
    np.testing.assert_allclose(predict("net", "pictures"), predict("net", "cut.npy"), atol=1e-5)


def test_layers_with_dontload_start_afresh():
    copy("trained", {"output=6": "output=3\ndontload=1"})
    whole = Path("net.weights").read_bytes()
    Path("net.weights").write_bytes(whole[: -4 * (6 + 6 * 24)])
    lockstep(*IMPORT, "--out", "net")
    assert weights("net")["conv0.bias"].tobytes() == whole[HEADER_BYTES:][:16]
    assert 0 < np.abs(weights("net")["fc4.weight"]).max() <= np.sqrt(2 / 24)


def test_a_cfg_as_editors_save_it():
    copy("residual")
    lockstep(*IMPORT, "--out", "clean")
    text = Path("net.cfg").read_text().replace("=", " = ").replace(",", ", ")
    text = text.replace("leaky", "Leaky  # café").replace("[route]", "; note\n\t[Route] ")
    Path("net.cfg").write_text(text, encoding="utf-8-sig", newline="\r\n")
    lockstep(*IMPORT, "--out", "net")
    assert model_bytes("net") == model_bytes("clean")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda whole: whole[:-1], "conv14.weight (net.cfg:"),
        (lambda whole: whole[:10], "the header"),
        (
            lambda whole: whole + bytes(4),
            "has 2,844 bytes, but the layers of net.cfg take only 2,840",
        ),
        (lambda whole: whole[:-4] + struct.pack("<f", np.nan), "NaN"),
    ],
)
def test_weights_that_do_not_fit(edit, words):
    copy("residual")
    Path("net.weights").write_bytes(edit(Path("net.weights").read_bytes()))
    assert words in refusal()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[dropout]", "[yolo]", "only a classifier's layers"),
        ("groups=2", "dilation=2", "unknown key 'dilation'"),
        ("groups=2", "xnor=1", "binary weights"),
        ("groups=2", "size=5", "already set"),
        ("activation=relu", "activation=stair", "cannot be 'stair'"),
        ("temperature=0.5", "tree=9k.tree", "hierarchy"),
        ("[shortcut]\nfrom=3", "[shortcut]\nfrom=7", "not an earlier layer"),
        ("max_batches=20", "policy=random", "cannot be 'random'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_line(old, new, words):
    copy("residual", {old: new})
    line = (FILES / "residual.cfg").read_text().split(old)[0].count("\n") + 1
    message = refusal()
    assert f"net.cfg:{line}: " in message
    assert words in message
