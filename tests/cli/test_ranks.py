import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_as_unbroken,
    error_of,
    evaluate,
    lockstep,
    losses,
    make_dataset,
    metrics,
    model_bytes,
    rank_process,
    start,
    start_training,
    train,
    wait_for_steps,
    weights,
)
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("job")

UNBOUND = ["mpirun", "-n", "2", "--bind-to", "none"]


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 16])
def test_any_rank_count_trains_alike(ranks):
    # Each checkpoint also compares a hash of every replica's weights, and fails on a mismatch.
    train("run.dir=alone")
    result = train("run.checkpoint_every=1", ranks=ranks)
    assert losses("out") == pytest.approx(losses("alone"), abs=1e-5)
    for name, expected in weights("alone").items():
        np.testing.assert_allclose(weights("out")[name], expected, rtol=0, atol=1e-6)
    assert metrics("out", "test") == [pytest.approx(metrics("alone", "test")[0], abs=1e-5)]
    assert (result.stderr.count("Device:"), result.stdout.count("Test:")) == (1, 1)
    assert "error" not in result.stderr.lower()


def test_a_batch_smaller_than_the_job():
    train("solver.batch_size=2", "run.dir=alone")
    train("solver.batch_size=2", ranks=3)
    assert losses("out") == pytest.approx(losses("alone"), abs=1e-4)


def test_the_same_command_gives_the_same_bits():
    train("run.dir=a", "data.workers=0", ranks=3)
    train("run.dir=b", "data.workers=3", ranks=3)
    train("run.dir=c", "run.seed=2", ranks=3)
    assert model_bytes("a") == model_bytes("b") != model_bytes("c")


@pytest.mark.parametrize(("samples", "ranks"), [(5, 4), (3, 4), (131, 3), (1, None)])
def test_evaluation_counts_each_sample_once(samples, ranks):
    # A model that always says class 0, which only the first sample is.
    bias = np.array([1, 0, 0, 0, 0, 0], dtype=np.float32)
    save_file({"fc2.weight": np.zeros((6, 260), np.float32), "fc2.bias": bias}, "zero.safetensors")
    train("model.weights=zero.safetensors", "solver.steps=0")
    make_dataset("few", np.zeros((samples, 3, 9, 8), np.uint8), [0] + [5] * (samples - 1))
    loss = np.log(np.e + 5) - 1 / samples
    expected = {"samples": samples, "loss": loss, "top1": 1 / samples, "top5": 1 / samples}
    assert evaluate("out", "few", ranks=ranks) == pytest.approx(expected)


def test_unbound_ranks_share_the_cores():
    def threads(ranks):
        environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}
        result = lockstep(
            "bench", "job.yaml", "--json", "--seconds", 0, ranks=ranks, env=environment
        )
        assert "warning" not in result.stderr
        return int(json.loads(result.stdout)["device"].split("(")[1].split()[0])

    assert threads(2) == max(1, threads(None) // 2)


@pytest.mark.parametrize("setting", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}])
def test_openmps_binding_costs_no_cores(setting):
    def places(name, environment, ranks):
        log = train(f"run.dir={name}{ranks}", env=environment, ranks=ranks).stderr
        return [line for line in log.splitlines() if "Device:" in line or "(cores " in line]

    for ranks in (None, 2):
        usual = places("usual", os.environ, ranks)
        assert usual
        assert places("bound", os.environ | setting, ranks) == usual


def test_a_starved_rank_gets_the_cure():
    if "(1 thread" in train("run.dir=alone").stderr:
        pytest.skip("needs two cores")
    bare = ["mpirun", "-n", "1", "lockstep", "train", "job.yaml"]
    log = subprocess.run(bare, capture_output=True, text=True, check=True).stderr
    assert "add --bind-to none to mpirun" in log


def test_a_foreign_launcher_is_refused_before_anything_is_written():
    error = error_of("train", "job.yaml", env=os.environ | {"SLURM_STEP_NUM_TASKS": "4"})
    assert "started 4 tasks (SLURM_STEP_NUM_TASKS), but MPI joined 1" in error
    assert not Path("out").exists()


@pytest.mark.parametrize("how", [signal.SIGUSR1, signal.SIGTERM])
def test_a_signal_to_one_rank_saves_and_stops_them_all(how):
    process = start_training("solver.steps=1e6", "run.checkpoint_every=1h", ranks=2)
    os.kill(rank_process(process, 1), how)
    assert process.wait(60) == 75
    steps = f"solver.steps={len(losses('out')) + 5}"
    assert "Resuming" in train(steps, ranks=2).stderr
    assert_as_unbroken(steps, ranks=2)


def test_unbound_ranks_take_cores_of_their_own():
    if "(1 thread" in train("run.dir=alone").stderr:
        pytest.skip("needs two cores")
    mpirun = start("train", "job.yaml", "solver.steps=1e6", inside=UNBOUND)
    wait_for_steps(1)
    first, second = (os.sched_getaffinity(rank_process(mpirun, rank)) for rank in (0, 1))
    assert not first & second
    assert f"rank 1 (cores {min(second)}" in Path("log").read_text()
