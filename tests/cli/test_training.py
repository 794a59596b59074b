"""Batch norm over ranks, accumulation, precision, augmentation, and how a run ends."""

import os
import re
import resource
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    CONFIG,
    error_of,
    evaluate,
    files_in,
    lockstep,
    losses,
    make_dataset,
    metrics,
    model_bytes,
    train,
    weights,
)
from pictures import photo, save

pytestmark = pytest.mark.usefixtures("job")
AUGMENT = (
    "data.augment={random_resized_crop: true, flip: true, mixup: 0.4, cutmix: 1,"
    " color_jitter: {contrast: 0.3, hue: 0.1}, random_erasing: true}"
)


@pytest.fixture
def _normed(job):
    norm = "    - {name: bn, type: batch_norm}\n    - {type: relu}"
    Path("job.yaml").write_text(CONFIG.replace("    - {type: relu}", norm))


def assert_alike(first, second):
    assert losses(first) == pytest.approx(losses(second), abs=1e-5)
    for name, expected in weights(second).items():
        np.testing.assert_allclose(weights(first)[name], expected, rtol=0, atol=1e-5, err_msg=name)


@pytest.mark.usefixtures("_normed")
def test_synchronized_batch_norm_on_three_ranks_equals_one():
    train("run.dir=alone")
    train("model.defaults.batch_norm.sync=true", "run.checkpoint_every=1", ranks=3)
    assert_alike("out", "alone")
    train("run.dir=apart", ranks=3)
    assert losses("apart") != pytest.approx(losses("alone"), abs=1e-3)


def test_ranks_that_see_different_data_keep_one_set_of_statistics():
    make_dataset(
        "halves", np.repeat([0, 0, 1, 1], 216).reshape(4, 3, 9, 8).astype(np.uint8), [0, 0, 1, 1]
    )
    layers = "model.layers=[{name: bn, type: batch_norm, momentum: 1}, {type: linear, units: 2}]"
    data = [
        "data.train=halves",
        "data.test=halves",
        "data.shuffle=false",
        "data.normalize={std: 1}",
    ]
    train(layers, *data, "solver.steps=1", ranks=2)
    assert weights("out")["bn.running_mean"].tolist() == [0.5] * 3
    assert evaluate("out", "halves")["loss"] == pytest.approx(metrics("out", "test")[0]["loss"])


def test_batch_norm_refuses_a_single_value():
    layers = "model.layers=[{type: linear, units: 6}, {name: bn, type: batch_norm}]"
    error = error_of("train", "job.yaml", layers, "solver.batch_size=2", ranks=2)
    assert "layer 'bn': batch norm needs more than one value" in error


@pytest.mark.parametrize("ranks", [None, 2])
def test_accumulation_equals_the_large_batch(ranks):
    settings = ["solver.clip_norm=1", AUGMENT]
    train(*settings, "run.dir=whole")
    assert "passes" in train(*settings, "solver.micro_batch_size=3", ranks=ranks).stderr
    assert_alike("out", "whole")


@pytest.mark.usefixtures("_normed")
def test_passes_normalise_as_ranks_do():
    train("run.dir=ranks", ranks=4)
    train("solver.micro_batch_size=4")
    assert_alike("out", "ranks")


@pytest.mark.usefixtures("_normed")
@pytest.mark.parametrize(
    "settings",
    [
        *([f"solver.type={kind}"] for kind in ("adam", "lars", "lamb", "rmsprop", "adagrad")),
        ["solver.type=adamw", "solver.ema=0.9", "model.freeze=conv1", "solver.micro_batch_size=5"],
        ["run.precision=bf16", AUGMENT],
        ["run.precision=fp16", "solver.type=adam", "solver.batch_size=2"],
    ],
    ids=" ".join,
)
def test_resumed_equals_unbroken_and_replicas_stay_identical(settings):
    settings = [*settings, "solver.lr=0.002"]
    train(*settings, "run.dir=unbroken", "run.checkpoint_every=1", ranks=2)
    train(*settings, "solver.steps=7", ranks=2)
    assert "Resuming from step 7" in train(*settings, ranks=2).stderr
    assert model_bytes("out") == model_bytes("unbroken")
    assert losses("out") == losses("unbroken")


@pytest.mark.usefixtures("_normed")
@pytest.mark.parametrize(("precision", "error"), [("bf16", 2**-5), ("fp16", 2**-8), ("tf32", 0)])
def test_lower_precision_follows_fp32(precision, error):
    common = ["data.drop_last=true", "solver.steps=4"]
    train(*common, "run.dir=exact")
    log = train(*common, f"run.precision={precision}").stderr
    assert losses("out") == pytest.approx(losses("exact"), rel=error, abs=0)
    assert (losses("out") == losses("exact")) == (precision == "tf32")
    assert weights("out")["fc1.weight"].dtype == np.float32
    assert precision == "bf16" or re.search(f"warning: .*{precision}", log)


def test_a_cpu_without_bf16_says_so_and_runs():
    result = train("run.precision=bf16", env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert "warning: this CPU has no bf16 instructions" in result.stderr


def test_an_overflow_skips_the_step_on_every_rank():
    # A lone sample weighs so much that its scaled gradient leaves fp16's range.
    settings = ["run.precision=fp16", "solver.batch_size=1", "run.checkpoint_every=1"]
    head = "{type: linear, units: 6, init: normal, init_std: 4}"
    layers = f"model.layers=[{{type: linear, units: 9}}, {head}]"
    train(*settings, layers, "solver.steps=0", "run.dir=start")
    train(*settings, layers, "solver.steps=1", ranks=2)
    assert model_bytes("out") == model_bytes("start")
    train(*settings, layers, "solver.lr=0.02", ranks=2)
    last = metrics("out", "train")[-1]
    assert 1 < last["skipped_steps"] < 12
    assert last["loss_scale"] == 2 ** (16 - last["skipped_steps"])
    assert model_bytes("out") != model_bytes("start")


def test_augmentation_never_depends_on_ranks_or_threads():
    for i in range(21):
        save(photo(20 + i, 40 - i, i), f"in/{i % 6}/{i}.jpg")
    lockstep("data", "create", "pictures", "--folder", "in")
    common = ["data.train=pictures", "data.test=pictures"]
    train(*common, AUGMENT, "run.dir=alone", "data.workers=0")
    train(*common, AUGMENT, "run.dir=threads", "data.workers=3")
    train(*common, AUGMENT, ranks=3)
    train(*common, "run.dir=plain")
    assert model_bytes("threads") == model_bytes("alone") != model_bytes("plain")
    assert_alike("out", "alone")
    assert all(0 < entry["data_wait"] < 1 for entry in metrics("alone", "train"))
    assert evaluate("out", "pictures")["loss"] == pytest.approx(metrics("out", "test")[0]["loss"])


@pytest.mark.parametrize("ranks", [None, 2])
def test_early_stopping_keeps_the_best_model(ranks):
    # The labels are random, so the test loss soon turns up.
    settings = ["run.eval_every=2", "run.monitor=loss", "run.patience=3", "solver.steps=500"]
    result = train(*settings, ranks=ranks)
    tests = metrics("out", "test")
    best = min(tests, key=lambda entry: entry["loss"])
    assert tests[-1]["step"] == best["step"] + 6 < 500
    assert f"Stopped early at step {tests[-1]['step']}" in result.stderr
    assert f"Best: out/best.safetensors, from step {best['step']}," in result.stdout
    assert evaluate("out/best.safetensors", "test")["loss"] == pytest.approx(best["loss"])

    before = files_in("out")
    assert "Stopped early" in train(*settings, ranks=ranks).stderr
    assert files_in("out") == before
    train(*settings, "run.patience=5", ranks=ranks)
    assert metrics("out", "test")[-1]["step"] >= best["step"] + 10

    kept = Path("out/best.safetensors").read_bytes()
    Path("out/metrics.jsonl").unlink()
    train(*settings, ranks=ranks)
    assert min(entry["loss"] for entry in metrics("out", "test")) > best["loss"]
    assert Path("out/best.safetensors").read_bytes() == kept


@pytest.mark.usefixtures("_normed")
def test_fine_tuning_a_new_head_over_frozen_layers():
    train("run.dir=first")
    log = train(
        "model.weights=first", "model.layers.fc2.units=9", "model.freeze=[conv*, bn]"
    ).stderr
    assert "loaded: conv1, bn, fc1\n  skipped: fc2\n  left fresh: fc2\n" in log
    same = [
        name for name, old in weights("first").items() if np.array_equal(old, weights("out")[name])
    ]
    assert sorted(same) == sorted(n for n in weights("out") if n.startswith(("conv1", "bn")))
    assert "'body' matches no layer" in error_of("check", "job.yaml", "model.freeze=body")


@pytest.mark.parametrize("command", ["train", "check", "bench"])
@pytest.mark.parametrize("channels", [300_000, 3_000_000])
def test_a_model_that_cannot_fit_is_refused_before_allocating(command, channels):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    wide = f"{{name: wide, type: conv, channels: {channels}, kernel: 1}}"
    rest = "{type: tanh}, {type: global_avg_pool}, {type: linear, units: 6}"
    layers = f"model.layers=[{wide}, {rest}]"
    error = error_of(command, "job.yaml", layers, "run.threads=1", preexec_fn=limit)
    assert re.search(
        r"does not fit in memory: with 16 samples .* largest layers are .*'wide' \(", error
    )
    assert not Path("out").exists()


@pytest.mark.usefixtures("_normed")
def test_openmps_limit_on_threads_is_kept_to():
    limited = train("run.threads=2", env=os.environ | {"OMP_THREAD_LIMIT": "1"})
    assert "(1 thread," in limited.stderr
    train("run.threads=1", "run.dir=one")
    assert losses("out") == losses("one")
