"""Imports of cuda-convnet's files, against its formulas in numpy; it needs a GPU of its own day."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import (
    ROOT,
    error_of,
    lockstep,
    losses,
    make_dataset,
    metrics,
    model_bytes,
    predict,
    random_samples,
    weights,
)
from imported.convnet import reference

FILES = Path(__file__).parent / "imported/convnet"
LAYERS = reference.read(FILES / "layers.cfg")
PARAMETERS = reference.read(FILES / "parameters.cfg")
IMPORT = ["import", "convnet", "layers.cfg", "--params", "parameters.cfg"]
RUN = "run={dir: out, device: cpu, log_every: 1}"


def copy(edit=lambda text: text):
    for name in ("layers.cfg", "parameters.cfg"):
        Path(name).write_bytes(edit((FILES / name).read_text()).encode())


def in_fp64(folder):
    return {name: tensor.astype(np.float64) for name, tensor in weights(folder).items()}


def test_outputs_follow_its_formulas():
    copy()
    lockstep(*IMPORT, "--out", "net")
    inputs = np.random.RandomState(1).normal(0, 64, (5, 3, 14, 14)).astype(np.float32)
    np.save("inputs.npy", inputs)
    tensors = in_fp64("net")
    expected = reference.probabilities(LAYERS, PARAMETERS, tensors, inputs.astype(np.float64))
    assert expected.std(axis=0).max() > 0.01
    np.testing.assert_allclose(predict("net", "inputs.npy"), expected, atol=1e-5, rtol=0)
    assert tensors["own.weight"].std() == pytest.approx(0.15, rel=0.1)
    assert np.all(tensors["hidden.bias"] == 0.5)


def test_two_ranks_follow_its_update_rule():
    """Along a random direction for each tensor, with gradients from finite differences."""
    copy()
    images, labels = random_samples(6, seed=1, shape=(3, 14, 14))
    make_dataset("train", images, labels)
    lockstep(*IMPORT, "--out", "net", "data.train=train", "solver.batch_size=6", "solver.steps=2")
    # The rate halves, to show that momentum holds past steps and not past gradients.
    halving = "solver.schedule={type: exp, gamma: 0.5}"
    lockstep("train", "net/config.yaml", RUN, halving, "solver.steps=1", "run.dir=first")
    lockstep("train", "net/config.yaml", RUN, halving, ranks=2)
    start, first, second = map(in_fp64, ("net", "first", "out"))

    def cost(tensors):
        chances = reference.probabilities(LAYERS, PARAMETERS, tensors, images - images.mean(axis=0))
        return -0.5 * np.log(chances[np.arange(6), labels]).mean()

    np.testing.assert_allclose(losses("out"), [cost(start), cost(first)], rtol=1e-5)
    random = np.random.RandomState(2)
    for name, (rate, momentum, decay) in reference.rules(PARAMETERS).items():
        way = random.normal(size=first[name].shape)
        ahead, behind = (cost(first | {name: first[name] + h * way}) for h in (1e-9, -1e-9))
        slope = (ahead - behind) / 2e-9 + decay * np.vdot(first[name], way)
        expected = momentum * np.vdot(first[name] - start[name], way) - 0.5 * rate * slope
        assert np.vdot(second[name] - first[name], way) == pytest.approx(expected, rel=1e-2), name


def test_files_as_editors_save_them():
    copy()
    lockstep(*IMPORT, "--out", "clean")
    copy(
        lambda text: (
            "\ufeff"
            + text.replace("filterSize=", "filtersize: ")
            .replace(",", ", ")
            .replace("\n", " ; note\r\n")
        )
    )
    lockstep(*IMPORT, "--out", "net")
    assert model_bytes("net") == model_bytes("clean")
    found, clean = (yaml.safe_load(Path(f, "config.yaml").read_text()) for f in ("net", "clean"))
    assert found["solver"] == clean["solver"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("type=rnorm", "type=cnorm", "layers.cfg:25: [near]: type 'cnorm' cannot be imported"),
        ("neuron=abs", "neuron=sqrt", "layers.cfg:40: [largest]: 'neuron' must be ident"),
        ("sharedBiases=true", "sharedBiases=0", "layers.cfg:11: [edges]: a bias for each position"),
        ("groups=2", "randSparse=true", "layers.cfg:46: [halves]: 'randSparse' cannot be imported"),
        ("outputsX=0", "outputsX=2", "layers.cfg:31: [largest]: it has 2 windows across"),
        ("inputs=near", "inputs=far", "its input 'far' is not an earlier layer"),
        ("wc=0.1,0", "wc=0.1", "parameters.cfg:31: [hidden]: 'wc' has 1 value"),
        ("[cost]\ncoeff=0.5", "", "[cost]: it needs 'coeff'"),
        ("[cost]\ncoeff", "[more]\n[cost]\ncoeff", "[more]: no layer of that name"),
        ("[cost]\ntype=cost.logreg\ninputs=truth,chances", "", "ends without a cost.logreg"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_line(old, new, words):
    copy(lambda text: text.replace(old, new))
    assert words in error_of(*IMPORT, "--out", "net")
    assert sorted(path.name for path in Path().iterdir()) == ["layers.cfg", "parameters.cfg"]


def test_a_checkpoint_is_refused_with_the_cause():
    copy()
    assert "Python pickle" in error_of(*IMPORT, "--weights", "10.5", "--out", "net")


@pytest.mark.parametrize("error", [26, 18, 13, 11])
def test_the_shipped_networks_train(error):
    make_dataset("set", *random_samples(8, seed=1, shape=(3, 32, 32), classes=1))
    overrides = ["data.train=set", "data.test=set", "solver.batch_size=8", "solver.steps=4"]
    lockstep("train", ROOT / f"configs/cifar10/convnet-{error}.yaml", RUN, *overrides)
    assert losses("out")[0] == pytest.approx(np.log(10), abs=0.1)
    assert metrics("out", "test")[-1]["loss"] < losses("out")[0]
