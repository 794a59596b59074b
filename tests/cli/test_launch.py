import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import (
    LONG,
    ROOT,
    assert_as_unbroken,
    children_of,
    error_of,
    lockstep,
    logged_steps,
    outcome,
    start,
    wait_for_steps,
    wait_until,
)

LAUNCH = ["launch", "job.yaml", "--cluster", "cluster.yaml"]
ENDLESS = ["solver.steps=1e6", "run.checkpoint_every=1h"]
ODD = "a 'b' \"c\"\n$(touch x) `d` \\ ; *"


@pytest.fixture(autouse=True)
def _cluster(job):
    Path("cluster.yaml").write_text("ranks_per_node: 2\nrestarts: 1\nrestart_delay: 0.1s\n")


def add(text):
    with Path("cluster.yaml").open("a") as file:
        file.write(text + "\n")


def dry_run(cluster="cluster.yaml"):
    return lockstep("launch", "job.yaml", "--cluster", cluster, "--dry-run").stdout


def test_the_examples():
    words = shlex.split(dry_run(ROOT / "cluster/hosts.yaml"))
    assert words[words.index("mpirun") :][:5] == [
        "mpirun",
        "-n",
        "32",
        "--host",
        "node1:8,node2:8,node3:8,node4:8",
    ]
    assert "NCCL_SOCKET_IFNAME==eth0" in words
    assert dry_run(ROOT / "cluster/workstation.yaml").startswith("mpirun -n 2 --host localhost:2")
    script = dry_run(ROOT / "cluster/slurm.yaml")
    for option in ["nodes=4", "gres=gpu:8", "cpus-per-task=12", "time=240", "signal=USR1@120"]:
        assert f"#SBATCH --{option}\n" in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    assert not Path("out").exists()


@pytest.mark.parametrize("printed", [False, True])
def test_odd_values_stay_text(printed):
    Path("spy").write_text('#!/bin/sh\nprintf %s "$ODD" >seen\nexec lockstep "$@"\n')
    Path("spy").chmod(0o755)
    quoted = "'" + ODD.replace("'", "''").replace("\n", "\n\n  ") + "'"
    add(f"program: ./spy\nenvironment:\n ODD: {quoted}")
    result = lockstep(*LAUNCH, f"run.dir={quoted}", *["--dry-run"] * printed)
    if printed:
        subprocess.run(["sh", "-c", result.stdout], check=True, capture_output=True)
    assert Path("seen").read_text() == ODD
    assert outcome(ODD)["state"] == "done"
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("host: a", "cluster.yaml:4:1: cluster: unknown key 'host' (did you mean 'hosts'?)"),
        ("hosts: [a, 'b; c']", "'hosts' must be a host name"),
        ("hosts: [-oProxyCommand]", "'hosts' must be a host name"),
        ("hosts: [a, a]", "has a twice"),
        ("hosts: [a]\nslurm: {nodes: 2}", "cannot go with 'slurm'"),
        ('slurm: {account: "a\\nb"}', "'account' must be one line"),
        ("environment: {'A B': 1}", "'A B' is not a variable's name"),
        ("environment: {A: [1]}", "'A' must be text"),
        ("time_limit: 4:00", "[DAYS-]HOURS:MINUTES:SECONDS"),
        ("cores_per_node: 1", "fewer than a node's 2 ranks"),
    ],
)
def test_mistakes_in_the_file(text, reason):
    add(text)
    assert reason in error_of(*LAUNCH)


def test_a_time_as_slurm_writes_it():
    add("slurm:\ntime_limit: 1-02:03:00")
    assert "--time=1563\n" in dry_run()


def test_a_mistake_in_the_config_shows_before_anything_starts():
    add("slurm: {nodes: 2}")
    assert "unknown key 'lrr'" in error_of(*LAUNCH, "solver.lrr=1")


def test_a_killed_rank_is_restarted_so_often_and_no_more():
    launch = start(*LAUNCH, *LONG)
    attempts = {None}
    for _ in range(2):
        wait_until(lambda: outcome().get("attempt") not in attempts)
        attempts.add(outcome()["attempt"])
        wait_for_steps(outcome()["step"] + 30)
        os.kill(children_of(children_of(launch.pid)[0])[-1], signal.SIGKILL)
    assert launch.wait(60) == 1
    assert "error: the job ended before its last step" in Path("log").read_text()
    lockstep(*LAUNCH, *LONG)
    assert_as_unbroken(*LONG, ranks=2)


def test_openmps_binding_does_not_pass_from_the_launcher_to_its_ranks():
    def placement(name, **setting):
        log = lockstep(*LAUNCH, f"run.dir={name}", env=os.environ | setting).stderr
        (line,) = (line for line in log.splitlines() if "(cores " in line)
        return line

    assert placement("bound", OMP_PROC_BIND="true") == placement("usual")


def test_success_is_judged_by_this_attempts_record():
    lockstep(*LAUNCH)
    add("program: /bin/true")
    assert "left no record in out (mpirun's status is 0)" in error_of(*LAUNCH, status=1)


@pytest.mark.parametrize(("override", "status"), [("solver.lr=1e30", 1), ("data.train=absent", 2)])
def test_what_would_only_fail_again_is_not_restarted(override, status):
    assert "restart" not in lockstep(*LAUNCH, override, status=status).stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_interrupting_the_launcher_saves(how):
    launch = start(*LAUNCH, *ENDLESS, start_new_session=True)
    wait_for_steps(5)
    os.killpg(launch.pid, how)  # As a terminal sends Ctrl-C.
    assert launch.wait(60) == (-9 if how == signal.SIGKILL else 75)
    wait_until(lambda: outcome()["state"] == "stopped")
    assert outcome()["step"] == logged_steps()


def test_the_time_limit_saves():
    add("time_limit: 6s")
    lockstep(*LAUNCH, *ENDLESS, status=75)
    assert outcome()["step"] == logged_steps() > 0


@pytest.mark.parametrize("ranks", [None, 3])
def test_the_doctor(ranks):
    report = lockstep("doctor", "--device", "cpu", ranks=ranks).stdout
    assert "Versions: lockstep" in report
    assert report.count("(cores ") == (ranks or 1)
    assert report.count(": correct,") == (3 if ranks else 0)
    assert report.endswith("No faults found\n")


def test_the_doctor_names_a_slow_rank():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    first, second = map(str, sorted(os.sched_getaffinity(0))[:2])
    doctor = "lockstep doctor --device=cpu"
    crowded = f"yes >/dev/null & nice -n 7 {doctor}; kill $!"
    words = ["mpirun", "--oversubscribe", "--bind-to", "none"]
    words += ["-n", "1", "taskset", "-c", first, "sh", "-c", doctor, ":"]
    words += ["-n", "1", "taskset", "-c", second, "sh", "-c", crowded]
    log = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert "warning: rank 1 on" in log
    assert "is slow" in log
