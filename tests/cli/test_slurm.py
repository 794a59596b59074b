import os
import signal
import tempfile
import time
from pathlib import Path

import pytest
from helpers import (
    LONG,
    assert_as_unbroken,
    error_of,
    lockstep,
    logged_steps,
    outcome,
    wait_for_steps,
    wait_until,
)
from machines import Slurm

pytestmark = pytest.mark.usefixtures("job")

CLUSTER = r"""
slurm: {partition: p, nodes: 2, options: ['--comment=a "b" \c #d']}
gpus_per_node: 0
cores_per_node: 1
time_limit: 10m
restart_delay: 0.1s
environment: {ODD: "it's\r\n$HOME `id`"}
"""


@pytest.fixture(scope="module")
def slurm():
    # pytest's own folders have names too long for a socket.
    with tempfile.TemporaryDirectory() as folder, Slurm(Path(folder)) as cluster:
        yield cluster


def submit(slurm, *overrides, cluster=CLUSTER):
    Path("cluster.yaml").write_text(cluster)
    words = ["launch", "job.yaml", "--cluster", "cluster.yaml", *overrides]
    return lockstep(*words, inside=slurm.inside).stdout.split()[-1]


def wait_for_end(slurm, job):
    wait_until(lambda: slurm.show(job, "State") in ("COMPLETED", "FAILED", "CANCELLED"), 120)
    return slurm.show(job, "State")


def first_rank():
    return int(outcome()["owner"].split()[1])


def test_a_job_outlives_its_warning_and_a_killed_rank(slurm):
    job = submit(slurm, *LONG)
    wait_for_steps(20)
    assert b"\0ODD=it's\r\n$HOME `id`\0" in Path(f"/proc/{first_rank()}/environ").read_bytes()
    assert slurm.show(job, "Comment") == r'a "b" \c #d'
    slurm.run("scancel", "--signal=USR1", job)
    wait_until(lambda: outcome()["attempt"] == f"{job}.1.0", 90)
    wait_for_steps(outcome()["step"] + 20)
    os.kill(first_rank(), signal.SIGKILL)

    assert wait_for_end(slurm, job) == "COMPLETED"
    log = Path(f"slurm-{job}.out").read_text()
    for words in ["n1: rank 0", "n2: rank 1", "Stopped on request", "restart 1 of 2", "Resuming"]:
        assert words in log
    assert outcome()["attempt"] == f"{job}.1.1"
    assert_as_unbroken(*LONG, ranks=2)


@pytest.mark.skipif("LOCKSTEP_LONG_TESTS" not in os.environ, reason="set LOCKSTEP_LONG_TESTS")
def test_slurm_itself_warns_before_the_time_limit(slurm):
    job = submit(
        slurm, "solver.steps=1e9", "run.log_every=1000", cluster=CLUSTER.replace("10m", "2m")
    )
    wait_until(lambda: slurm.show(job, "RestartCnt") == "1", 130)
    assert "Stopped on request" in Path(f"slurm-{job}.out").read_text()
    slurm.run("scancel", job)


def test_a_cancelled_job_saves_and_stays_cancelled(slurm):
    job = submit(slurm, "solver.steps=1e6", "run.checkpoint_every=1h")
    wait_for_steps(5)
    slurm.run("scancel", job)
    assert wait_for_end(slurm, job) == "CANCELLED"
    time.sleep(1)
    assert (slurm.show(job, "State"), slurm.show(job, "RestartCnt")) == ("CANCELLED", "0")
    assert (outcome()["state"], outcome()["step"]) == ("stopped", logged_steps())


def test_bad_data_is_not_tried_again(slurm):
    job = submit(slurm, "data.train=absent")
    assert wait_for_end(slurm, job) == "FAILED"
    assert Path(f"slurm-{job}.out").read_text().count("error: absent") == 1


def test_a_script_that_sbatch_refuses(slurm):
    Path("cluster.yaml").write_text("slurm: {partition: absent}")
    words = ["launch", "job.yaml", "--cluster", "cluster.yaml"]
    assert "sbatch did not take" in error_of(*words, inside=slurm.inside, status=1)


def test_srun_by_hand(slurm):
    srun = [*slurm.inside, "srun", "-N2"]
    assert "correct" in lockstep("doctor", "--device=cpu", inside=[*srun, "--mpi=pmix"]).stdout
    refused = lockstep("train", "job.yaml", inside=[*srun, "--mpi=none"], status=2)
    assert "started 2 tasks (SLURM_STEP_NUM_TASKS), but MPI joined 1" in refused.stderr
    assert not Path("out").exists()
