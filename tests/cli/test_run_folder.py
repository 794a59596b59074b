import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import (
    checkpoints,
    error_of,
    evaluate,
    files_in,
    lockstep,
    losses,
    make_dataset,
    metrics,
    model_bytes,
    random_samples,
    start_training,
    train,
    weights,
)
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("job")


def test_a_run_leaves_its_files():
    train("run.log_every=5", "run.eval_every=1 epoch", "run.keep_checkpoints=2", "solver.lr=1e-5")
    assert [entry["step"] for entry in metrics("out", "train")] == [5, 10, 12]
    assert [(e["step"], e["samples"]) for e in metrics("out", "test")] == [
        (4, 21),
        (8, 21),
        (12, 21),
    ]
    assert [path.stem for path in checkpoints()] == ["step-000000010", "step-000000012"]
    assert yaml.safe_load(Path("out/config.yaml").read_text())["solver"]["lr"] == 1e-5
    assert weights("out")["conv1.weight"].shape == (18, 3, 3, 3)

    final = {key: metrics("out", "test")[-1][key] for key in ("samples", "loss", "top1", "top5")}
    shutil.copy("out/model.safetensors", "alone.safetensors")
    for model in ("out", "alone.safetensors", checkpoints()[-1], "out/checkpoints"):
        assert evaluate(model, "test") == pytest.approx(final, abs=1e-6)


def test_the_resolved_config_repeats_the_run():
    train("solver.epochs=2.5", "solver.schedule={type: cosine, warmup: 1 epoch}")
    lockstep("train", "out/config.yaml", "run.dir=again")
    assert len(losses("out")) == 10
    assert model_bytes("again") == model_bytes("out")


@pytest.mark.parametrize("ranks", [None, 3])
def test_resumed_equals_unbroken(ranks):
    train("run.dir=unbroken", ranks=ranks)
    train("solver.steps=3", ranks=ranks)
    assert "Resuming from step 3" in train(ranks=ranks).stderr
    assert model_bytes("out") == model_bytes("unbroken")
    assert checkpoints()[-1].read_bytes() == checkpoints("unbroken")[-1].read_bytes()
    assert losses("out") == losses("unbroken")


def test_resuming_on_another_rank_count():
    train("run.dir=unbroken")
    train("solver.steps=6", ranks=2)
    log = train("run.keep_checkpoints=9", ranks=4).stderr
    assert "Changed: the number of ranks was 2 and is now 4" in log
    assert "Changed: run.keep_checkpoints was 3 and is now 9" in log
    assert losses("out") == pytest.approx(losses("unbroken"), abs=1e-5)


@pytest.mark.parametrize(
    ("how", "status", "every"),
    [(signal.SIGKILL, -9, "1"), (signal.SIGKILL, -9, "1ms"), (signal.SIGTERM, 75, "1h")],
)
def test_an_interrupted_run_loses_nothing(how, status, every):
    process = start_training("solver.steps=1e6", f"run.checkpoint_every={every}")
    while status != 75 and not checkpoints():
        time.sleep(0.002)
    process.send_signal(how)
    assert process.wait(60) == status
    steps = Path("out/metrics.jsonl").read_text().count("\n") + 5
    assert "Resuming" in train(f"solver.steps={steps}").stderr
    train(f"solver.steps={steps}", "run.dir=unbroken", "run.checkpoint_every=1h")
    assert model_bytes("out") == model_bytes("unbroken")
    assert [entry["step"] for entry in metrics("out", "train")] == list(range(1, steps + 1))


@pytest.mark.parametrize("damaged", [1, 2, 3])
def test_damaged_checkpoints_are_passed_over(damaged):
    train()
    expected = model_bytes("out"), losses("out")
    for number, path in enumerate(checkpoints()[-damaged:]):
        data = bytearray(path.read_bytes())
        data[-5] ^= 1
        path.write_bytes(data[: len(data) // 2] if number == 1 else data)
    assert "damaged" in error_of("eval", checkpoints()[-1], "--data", "test")
    assert train().stderr.count("passing over it") == damaged
    assert (model_bytes("out"), losses("out")) == expected
    assert len(metrics("out", "test")) == 1


def test_a_finished_run_stays_as_it_is():
    train()
    before = files_in("out")
    assert "Already finished" in train().stderr
    assert files_in("out") == before


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("solver.lr=0.5", "solver.lr was 0.02 and is now 0.5"),
        ("run.seed=7", "run.seed was 1 and is now 7"),
        ("model.layers.fc1.units=9", "model.layers.3.units was 260 and is now 9"),
        ("data.train=test", "trained on other data"),
        ("solver.steps=4", "at step 12, past the 4 steps"),
    ],
)
def test_a_different_run_is_never_overwritten(override, reason):
    train()
    before = files_in("out")
    assert reason in error_of("train", "job.yaml", override)
    assert files_in("out") == before

    shutil.rmtree("out/checkpoints")
    before = files_in("out")
    assert "choose another run.dir" in error_of("train", "job.yaml", override)
    assert files_in("out") == before


def test_other_peoples_files_are_never_overwritten():
    Path("out").mkdir()
    Path("out/model.safetensors").write_text("mine")
    assert "no config.yaml" in error_of("train", "job.yaml")
    Path("out/model.safetensors").rename("out/config.yaml")
    assert "choose another run.dir" in error_of("train", "job.yaml")
    shutil.copy("job.yaml", "out/config.yaml")
    assert "choose another run.dir" in error_of("train", "out/config.yaml")
    assert Path("out/config.yaml").read_text() == Path("job.yaml").read_text()


def test_a_run_that_saved_nothing_can_be_started_again_with_other_settings():
    error_of("train", "job.yaml", "solver.lr=1e30", "run.log_every=100", status=1)
    train()


def test_a_dataset_may_move():
    train("solver.steps=6")
    Path("train").rename("staged")
    assert "Resuming" in train("data.train=staged").stderr


def test_two_jobs_cannot_share_a_folder():
    process = start_training("solver.steps=1e6", "run.checkpoint_every=1h")
    try:
        assert "another job is using it" in error_of("train", "job.yaml", "solver.steps=1e6")
    finally:
        process.kill()
        process.wait()


def test_no_room_for_a_checkpoint_shows_at_the_start():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "no room for a checkpoint" in error_of("train", "job.yaml", preexec_fn=limit)


def test_divergence_stops_the_job_and_is_never_saved():
    overrides = ["solver.schedule={type: multistep, milestones: 6, gamma: 1e37}"]
    assert "diverged" in error_of("train", "job.yaml", *overrides, ranks=2, status=1)
    assert [path.stem for path in checkpoints()] == ["step-000000005"]
    assert not Path("out/model.safetensors").exists()


def test_starting_from_weights():
    train("run.dir=first")
    log = train("model.weights=first", "model.layers.fc2.name=head", "solver.steps=0").stderr
    assert "loaded: conv1, fc1\n" in log
    assert "skipped: fc2\n" in log
    assert "left fresh: head\n" in log
    assert np.array_equal(weights("out")["fc1.weight"], weights("first")["fc1.weight"])


@pytest.mark.parametrize(
    ("tensors", "reason"),
    [
        (
            {"fc2.bias": np.zeros(7, np.float32)},
            "'fc2.bias' has shape [7], but the model needs [6]",
        ),
        ({"fc2.bias": np.full(6, np.nan, np.float16)}, "'fc2.bias' holds a NaN"),
        ({"other": np.zeros(6)}, "none of its tensors (other)"),
    ],
)
def test_weights_that_do_not_fit(tensors, reason):
    save_file(tensors, "start.safetensors")
    assert reason in error_of("train", "job.yaml", "model.weights=start.safetensors", ranks=2)


def test_vectors_of_floats():
    images, labels = random_samples(50, seed=1)
    make_dataset("vectors", images.reshape(50, -1).astype(np.float32) / 255, labels)
    common = ["model.input=[216]", "model.layers=[{type: linear, units: 6}]", "data.normalize=null"]
    train(*common, "data.test=null", "run.dir=bytes")
    train(*common, "data.test=null", "data.train=vectors")
    assert losses("out") == pytest.approx(losses("bytes"), abs=1e-5)
