"""Training on targets, against the same network written out in fp64."""

from pathlib import Path

import numpy as np
import pytest
from helpers import (
    error_of,
    evaluate,
    lockstep,
    losses,
    metrics,
    model_bytes,
    predict,
    train,
    weights,
)

CONFIG = """\
model:
  input: [4]
  layers:
    - {name: fc1, type: linear, units: 6}
    - {name: hidden, type: tanh}
    - {name: fc2, type: linear, units: 3}
  loss: mse
data: {train: train, test: train}
solver: {batch_size: all, steps: 6, lr: 0.1}
run: {dir: out, device: cpu, log_every: 1}
"""
RANDOM = np.random.RandomState(1)
X = RANDOM.randn(23, 4).round(3)
TARGETS = RANDOM.rand(23, 3).round(3)
LABELS = RANDOM.randint(3, size=23)


def make_job(targets, *layers):
    rows = "".join(" ".join(map(str, row)) + "\n" for row in np.hstack([X, targets]))
    Path("set.data").write_text(f"{len(X)} 4 {targets.shape[1]}\n{rows}")
    lockstep("data", "create", "train", "--fann", "set.data")
    config = CONFIG.replace("units: 3", f"units: {targets.shape[1]}")
    more = "".join(f"    - {layer}\n" for layer in layers)
    Path("job.yaml").write_text(config.replace("  loss:", more + "  loss:"))


def start(*overrides):
    train(*overrides, "solver.steps=0", "run.dir=start")
    return {name: value.astype(np.float64) for name, value in weights("start").items()}


def outputs(w, head="fc2"):
    return (
        np.tanh(X @ w["fc1.weight"].T + w["fc1.bias"]) @ w[f"{head}.weight"].T + w[f"{head}.bias"]
    )


def mse(y, targets):
    return np.mean((y - targets) ** 2)


def bce(y, targets):
    return np.mean(np.logaddexp(0, y) - y * targets)


def softmax_loss(y):
    return np.mean(np.log(np.exp(y).sum(1)) - y[np.arange(len(y)), LABELS])


def gradients(loss, w):
    found = {name: np.zeros_like(value) for name, value in w.items()}
    for name, value in w.items():
        for place in np.ndindex(value.shape):
            step = np.zeros_like(value)
            step[place] = 1e-6
            found[name][place] = (
                loss(w | {name: value + step}) - loss(w | {name: value - step})
            ) / 2e-6
    return found


def descend(name, gradient):
    return 0.1 * gradient


def assert_follows(loss, w, move=descend):
    expected = []
    for _ in range(6):
        expected.append(loss(w))
        w = {name: w[name] - move(name, g) for name, g in gradients(loss, w).items()}
    assert losses("out") == pytest.approx(expected, abs=1e-5)
    for name, value in weights("out").items():
        np.testing.assert_allclose(value, w[name], atol=1e-5)
    return w


@pytest.mark.parametrize(
    ("name", "loss", "ranks"), [("mse", mse, 3), ("binary_cross_entropy", bce, None)]
)
def test_targets_are_learned_in_one_batch_of_many_passes(name, loss, ranks):
    make_job(TARGETS)
    train(f"model.loss={name}", "model.loss_weight=1.5", "solver.micro_batch_size=3", ranks=ranks)
    w = assert_follows(lambda w: 1.5 * loss(outputs(w), TARGETS), start())
    assert evaluate("out", "train") == pytest.approx(
        {"samples": 23, "loss": 1.5 * loss(outputs(w), TARGETS)}, abs=1e-5
    )


def test_rprop_follows_the_paper_and_resumes():
    make_job(TARGETS)
    sizes, last, turns = {}, {}, []

    def move(name, gradient):
        agreement = np.sign(gradient * last.get(name, 0))
        sizes[name] = sizes.get(name, 0.1) * np.choose(agreement.astype(int) + 1, [0.5, 1, 1.2])
        last[name] = np.where(agreement < 0, 0, gradient)
        turns.append((agreement < 0).sum())
        return np.sign(last[name]) * sizes[name]

    train("solver.type=rprop", "solver.steps=3")
    train("solver.type=rprop")
    assert_follows(lambda w: mse(outputs(w), TARGETS), start(), move)
    assert sum(turns) > 20
    train("solver.type=rprop", "run.dir=unbroken")
    assert model_bytes("out") == model_bytes("unbroken")


def test_a_last_sigmoid_is_not_applied_twice_and_one_output_has_an_accuracy():
    targets = (LABELS[:, None] > 0).astype(int)
    make_job(targets, "{type: sigmoid}")
    train("model.loss=binary_cross_entropy")
    y = outputs(assert_follows(lambda w: bce(outputs(w), targets), start()))
    np.testing.assert_allclose(predict("out", "train"), 1 / (1 + np.exp(-y)), atol=1e-5)
    assert metrics("out", "test")[0]["top1"] == pytest.approx(np.mean((y > 0) == targets))


def test_an_auxiliary_loss_counts_only_in_training():
    make_job(
        np.eye(3)[LABELS], "{name: fc3, type: linear, units: 3, from: hidden}", "{type: softmax}"
    )
    settings = [
        "model.loss=softmax_cross_entropy",
        "model.auxiliary_losses={from: fc2, weight: 0.3}",
    ]
    train(*settings, ranks=2)
    w = assert_follows(
        lambda w: softmax_loss(outputs(w, "fc3")) + 0.3 * softmax_loss(outputs(w)), start(*settings)
    )
    y = outputs(w, "fc3")
    assert metrics("out", "test")[0]["loss"] == pytest.approx(softmax_loss(y), abs=1e-5)
    np.testing.assert_allclose(
        predict("out", "train"), np.exp(y) / np.exp(y).sum(1)[:, None], atol=1e-5
    )


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("model.loss=softmax_cross_entropy", "no classes; set model.loss"),
        ("model.loss=binary_cross_entropy", "binary_cross_entropy needs 0 to 1"),
        ("model.layers.fc2.units=2", "has 3 targets, but 'fc2' has 2 outputs"),
        ("model.layers.fc2.units=1", "has 3 targets, but 'fc2' has 1 output"),
        ("model.label_smoothing=0.1", "do not apply"),
        ("model.auxiliary_losses={from: fc1}", "'fc1' gives 6, but the last layer gives 3"),
    ],
)
def test_targets_that_do_not_suit_the_loss_are_refused(override, cause):
    make_job(2 * TARGETS)
    assert cause in error_of("train", "job.yaml", override)
