"""What a long job on shared machines meets."""

import os
import random
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_as_unbroken,
    checkpoints,
    children_of,
    error_of,
    files_in,
    lockstep,
    logged_steps,
    make_caffe_dataset,
    make_dataset,
    metrics,
    outcome,
    random_samples,
    rank_process,
    start,
    start_training,
    train,
    wait_for_steps,
    wait_until,
)
from helpers import datum as encode
from machines import need_root, shell
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("job")

HOST = socket.gethostname()


def test_kills_at_random_moments():
    kills = 100 if "LOCKSTEP_LONG_TESTS" in os.environ else 10
    chance = random.Random(1)
    settings = ["run.checkpoint_every=2", "run.eval_every=7"]
    for _ in range(kills):
        reached = outcome().get("owner")
        mpirun = start("train", "job.yaml", "solver.steps=1e6", *settings, ranks=2)
        wait_until(lambda: outcome().get("owner") != reached)  # noqa: B023
        if chance.random() < 0.5:
            time.sleep(chance.uniform(0, 0.1))
        else:
            wait_until(lambda: any(Path("out/checkpoints").glob("step-*.partial")), pause=0)
        os.kill(chance.choice(children_of(mpirun.pid)), signal.SIGKILL)
        assert mpirun.wait(60) != 0
        assert "damaged" not in Path("log").read_text()
    steps = f"solver.steps={logged_steps() + 5}"
    assert "Resuming" in train(steps, *settings, ranks=2).stderr
    assert_as_unbroken(steps, *settings, ranks=2)


@pytest.mark.parametrize("rank", [0, 2])
def test_a_stopped_rank_is_named(rank):
    mpirun = start_training("solver.steps=1e6", "run.stall_timeout=2s", ranks=3)
    os.kill(rank_process(mpirun, rank), signal.SIGSTOP)
    assert mpirun.wait(60) == 1
    errors = re.findall("^error: (.*)", Path("log").read_text(), re.MULTILINE)
    assert errors[0].startswith(
        f"no progress for 2.0s (run.stall_timeout): rank {rank} on {HOST} stopped answering after"
    )
    assert abs(int(errors[0].split()[-1]) - logged_steps()) <= 1


def test_a_slow_save_holds_up_neither_training_nor_the_watchdog():
    process = start_training(
        "solver.steps=1e6", "run.checkpoint_every=1000", "run.stall_timeout=1s"
    )
    # Opening a pipe waits for its reader, as a write to a hung file server would.
    pipe = Path("out/checkpoints/step-000001000.safetensors.partial")
    os.mkfifo(pipe)
    wait_for_steps(2000)
    time.sleep(2.5)
    assert (process.poll(), logged_steps()) == (None, 2000)
    pipe.read_bytes()
    assert process.wait(60) == 1
    assert "step-000001000.safetensors: cannot sync" in Path("log").read_text()


SLOW_EVALUATION = ["data.test=large", "model.layers.conv1.channels=512", "solver.batch_size=4"]


def test_a_long_evaluation_is_no_stall():
    make_dataset("large", *random_samples(6000, seed=3))
    train(*SLOW_EVALUATION, "run.stall_timeout=0.5s", ranks=2)
    assert metrics("out", "test")[0]["samples"] == 6000


def test_a_stop_does_not_wait_for_an_evaluation():
    make_dataset("large", *random_samples(3000, seed=3))
    settings = [*SLOW_EVALUATION, "run.eval_every=7"]
    process = start_training(*settings)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 75
    assert (outcome()["step"], metrics("out", "test")) == (7, [])
    train(*settings)
    assert [entry["step"] for entry in metrics("out", "test")] == [7, 12]


def test_a_flipped_bit_in_a_replica_is_named():
    need_root()
    mark = np.linspace(0.123, 0.456, 18, dtype=np.float32)
    save_file({"conv1.bias": mark}, "start.safetensors")
    settings = ["model.weights=start.safetensors", "model.freeze=[conv1]", "solver.steps=1e6"]
    mpirun = start_training(*settings, ranks=3)
    rank = rank_process(mpirun, 1)
    folder = Path(f"/proc/{rank}")
    os.kill(rank, signal.SIGSTOP)
    wait_until(lambda: "T (stopped)" in (folder / "status").read_text())
    regions = re.findall(r"^(\w+)-(\w+) rw-p \S+ \S+ 0 *$", (folder / "maps").read_text(), re.M)
    with (folder / "mem").open("r+b") as memory:
        for first, last in [(int(a, 16), int(b, 16)) for a, b in regions]:
            contents = os.pread(memory.fileno(), last - first, first)
            for found in re.finditer(re.escape(mark.tobytes()), contents):
                os.pwrite(memory.fileno(), bytes([found[0][0] ^ 1]), first + found.start())
    os.kill(rank, signal.SIGCONT)
    assert mpirun.wait(60) == 1
    assert (
        f"rank 1 on {HOST} differs from rank 0 on {HOST} in its weights" in Path("log").read_text()
    )


def test_ranks_that_disagree_are_refused():
    def job(odd_program="lockstep", *odd_words):
        usual = ["lockstep", "train", "job.yaml"]
        odd = ["-n", "1", *odd_words[:2], odd_program, "train", "job.yaml", *odd_words[2:]]
        words = ["mpirun", "--oversubscribe", *odd, ":", "-n", "2", *usual]
        result = subprocess.run(words, capture_output=True, text=True)
        assert result.returncode == 2
        assert f"error: rank 0 on {HOST} differs from rank 1" in result.stderr
        return result.stderr

    assert "in the config job.yaml" in job("lockstep", "--wdir", ".", "solver.lr=1")
    shutil.copytree("test", "other/train")
    shutil.copytree("test", "other/test")
    shutil.copy("job.yaml", "other")
    assert "in the dataset train" in job("lockstep", "--wdir", "other")

    version = " ".join(lockstep("--version").stdout.split()[:2]).encode()
    program = Path(shutil.which("lockstep")).read_bytes()
    Path("newer").write_bytes(program.replace(version[:-1], version[:9] + b"9" + version[10:-1]))
    Path("newer").chmod(0o755)
    shutil.copy(Path(shutil.which("lockstep")).with_name("liblockstep_mpi.so"), ".")
    assert "in its version of Lockstep" in job("./newer")
    assert not Path("out").exists()


def test_a_copy_of_the_program_needs_mpi_only_under_a_launcher():
    command = [shutil.copy(shutil.which("lockstep"), "."), "train", "job.yaml"]
    subprocess.run(command, capture_output=True, check=True)
    result = subprocess.run(["mpirun", "-n", "1", *command], capture_output=True, text=True)
    assert result.returncode == 1
    assert "needs liblockstep_mpi.so beside it" in result.stderr


def test_a_bad_gradient_stops_its_own_step_though_the_loss_is_finite():
    # Tiny weights keep the forward pass finite, and the large ones after them overflow backward.
    layers = "[{name: a, type: linear, units: 2}, {name: b, type: linear, units: 6}]"
    tensors = {
        "a.weight": np.zeros((2, 216), np.float32),
        "a.bias": np.zeros(2, np.float32),
        "b.weight": np.arange(12, dtype=np.float32).reshape(6, 2) * 1e37,
    }
    save_file(tensors, "start.safetensors")
    settings = [f"model.layers={layers}", "model.weights=start.safetensors", "data.normalize.std=1"]
    error = error_of("train", "job.yaml", *settings, "run.checkpoint_every=1", ranks=2, status=1)
    assert "the gradients or the weights stopped being finite by step 1;" in error
    assert (checkpoints(), outcome()["state"]) == ([], "diverged")


def test_a_nan_in_one_ranks_input_stops_all():
    images, labels = random_samples(50, seed=1)
    floats = images.astype(np.float32)
    floats[31, 0, 4, 4] = np.nan
    make_caffe_dataset("floats", map(encode, floats, labels))
    settings = ["data.train=floats", "data.test=null", "data.shuffle=false"]
    error = error_of("train", "job.yaml", *settings, "run.checkpoint_every=1", ranks=2, status=2)
    assert "00000031" in error


@pytest.fixture
def mount():
    need_root()
    places = []

    def add(place, *options):
        Path(place).mkdir(exist_ok=True)
        shell('mount "$@"', *options, place)
        places.append(Path(place).resolve())

    yield add
    for place in reversed(places):
        shell('umount --lazy "$1"', place)


def test_a_full_disk_loses_nothing(mount):
    mount("out", "-t", "tmpfs", "-o", "size=8m", "disk")
    process = start_training(
        "solver.steps=1e6", "run.keep_checkpoints=1000", "run.checkpoint_every=20"
    )
    assert process.wait(60) == 1
    assert "No space left on device" in Path("log").read_text()
    saved = {path: path.read_bytes() for path in checkpoints()}
    assert len(saved) > 3
    assert "no room" in error_of("train", "job.yaml", "solver.steps=1e6")
    assert {path: path.read_bytes() for path in checkpoints()} == saved

    shell("mount -o remount,size=64m out")
    steps = f"solver.steps={20 * len(saved) + 3}"
    assert f"Resuming from step {20 * len(saved)}" in train(steps).stderr
    assert_as_unbroken(steps)


def test_a_read_only_dataset_trains_and_a_read_only_folder_is_refused(mount):
    assert [path.name for path in Path("train").iterdir()] == ["data.mdb"]
    mount("locked", "--bind", "-o", "ro", "train")
    train("data.train=locked", ranks=2)
    assert_as_unbroken(ranks=2)
    assert "Read-only file system" in error_of("train", "job.yaml", "run.dir=locked")


def test_ranks_with_little_shared_memory_train_alike():
    need_root()
    small = ["unshare", "-m", "sh", "-ec", 'mount -t tmpfs -o size=34m t /dev/shm; exec "$@"', "sh"]
    train(ranks=2, inside=small)
    assert_as_unbroken(ranks=2)


def test_without_locks_only_the_newer_job_writes():
    older = start_training("solver.steps=1e6", "run.checkpoint_every=50")
    older.send_signal(signal.SIGSTOP)
    Path("out/.lock").unlink()  # So the next job's lock does not meet this one's.
    steps = f"solver.steps={logged_steps() + 5}"
    train(steps)
    before = files_in("out")
    older.send_signal(signal.SIGCONT)
    assert older.wait(60) == 1
    assert files_in("out") == before
    assert_as_unbroken(steps)
