import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import (
    LONG,
    assert_as_unbroken,
    checkpoints,
    lockstep,
    start,
    wait_for_steps,
    wait_until,
)
from machines import Hosts, processes_in

pytestmark = pytest.mark.usefixtures("job")

LAUNCH = ["launch", "job.yaml", "--cluster", "cluster.yaml"]


@pytest.fixture
def hosts():
    with Hosts() as pair:
        Path("cluster.yaml").write_text(
            f"hosts: {pair.names}\nssh: {pair.reach}\ninterface: v0\ncores_per_node: 1\n"
            "restarts: 1\nrestart_delay: 1s\nstart_timeout: 5s\n"
        )
        yield pair


def test_a_whole_run_over_tcp(hosts):
    log = lockstep(*LAUNCH, inside=hosts.on_first()).stderr
    assert f"{hosts.names[1]}: rank 1" in log
    assert_as_unbroken(ranks=2)


@pytest.mark.parametrize("mended", [True, False])
def test_a_cut_link(hosts, mended):
    launch = start(*LAUNCH, *LONG, "run.stall_timeout=2s", inside=hosts.on_first())
    wait_until(checkpoints)
    hosts.set_link("down")
    blame = f"rank 1 on {hosts.names[1]} stopped answering after step"
    wait_until(lambda: blame in Path("log").read_text(), 20)
    if mended:
        hosts.set_link("up")
    assert launch.wait(60) == (0 if mended else 1)
    assert "restart 1 of 1" in Path("log").read_text()
    if mended:
        assert_as_unbroken(*LONG, ranks=2)


def test_a_lost_daemon_is_no_success(hosts):
    launch = start(*LAUNCH, *LONG, "run.stall_timeout=5s", inside=hosts.on_first())
    wait_for_steps(20)
    for pid in processes_in(hosts.names[1]):
        os.kill(pid, signal.SIGKILL)
    assert launch.wait(60) == 0
    assert "the job ended before its last step" in Path("log").read_text()
    assert_as_unbroken(*LONG, ranks=2)


def test_the_doctor_measures_the_link(hosts):
    hosts.limit_rate("800mbit")
    mpirun = ["mpirun", "--prtemca", "plm_ssh_agent", hosts.reach, "-H", ",".join(hosts.names)]
    doctor = [*hosts.on_first(), *mpirun, shutil.which("lockstep"), "doctor", "--device=cpu"]
    report = subprocess.check_output(doctor, text=True, timeout=120)
    rates = re.findall(r"(?:Link from .*:|32.0 MiB.*bandwidth) (\S+) GB/s", report)
    assert [0 < float(rate) < 0.11 for rate in rates] == [True] * 3
