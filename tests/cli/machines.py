"""Small clusters made of real parts, each walled into network namespaces of its own."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from helpers import wait_until


def need_root(*programs):
    if os.geteuid() != 0:
        pytest.skip("needs root, to make namespaces and mounts")
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no namespaces")
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def shell(script, *arguments):
    subprocess.run(["sh", "-ec", script, "sh", *map(str, arguments)], check=True)


def processes_in(namespace):
    listing = subprocess.run(["ip", "netns", "pids", namespace], capture_output=True, check=True)
    return [int(pid) for pid in listing.stdout.split()]


class Hosts:
    """Two hosts on one link, v0. `./reach HOST COMMAND` stands in for ssh."""

    def __init__(self):
        need_root("ip", "tc")
        self.names = [f"ls{secrets.token_hex(3)}{letter}" for letter in "ab"]

    def __enter__(self):
        shell(
            """
            ip netns add "$1"; ip netns add "$2"
            ip link add v0 netns "$1" type veth peer name v0 netns "$2"
            ip -n "$1" addr add 10.77.0.1/24 dev v0; ip -n "$2" addr add 10.77.0.2/24 dev v0
            for host; do ip -n "$host" link set lo up; ip -n "$host" link set v0 up; done
            """,
            *self.names,
        )
        Path("hosts").write_text(
            f"127.0.0.1 localhost n1 n2 {socket.gethostname()}\n"
            + "".join(f"10.77.0.{i} {name}\n" for i, name in enumerate(self.names, 1))
        )
        self.reach = Path("reach").resolve()
        self.reach.write_text(
            '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done; host=$1; shift\n'
            'exec env -i PATH=/usr/sbin:/usr/bin HOME="$HOME" \\\n'
            'ip netns exec "$host" unshare -u sh -c "hostname $host\n'
            f'mount --bind {Path("hosts").resolve()} /etc/hosts; $*"\n'
        )
        self.reach.chmod(0o755)
        return self

    def __exit__(self, *_):
        for name in self.names:
            for pid in processes_in(name):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            shell('ip netns delete "$1"', name)

    def on_first(self):
        """What to put before a command, to run it on the first host."""
        setup = 'hostname "$0"; mount --bind hosts /etc/hosts; exec "$@"'
        first = self.names[0]
        return ["ip", "netns", "exec", first, "unshare", "-u", "sh", "-ec", setup, first]

    def set_link(self, state):
        shell('ip -n "$1" link set v0 "$2"', self.names[1], state)

    def limit_rate(self, rate):
        for name in self.names:
            shell(
                'tc -n "$1" qdisc add dev v0 root tbf rate "$2" burst 128kb latency 50ms',
                name,
                rate,
            )


SLURM_CONF = """\
ClusterName=t
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthInfo=socket={0}/munge.sock,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/%n
SlurmctldPidFile={0}/ctld.pid
SlurmdPidFile={0}/%n.pid
SlurmctldLogFile={0}/ctld.log
SlurmdLogFile={0}/%n.log
TmpFS={0}/tmp
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=10
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=n1 NodeAddr=127.0.0.1 Port=16818 CPUs=2
NodeName=n2 NodeAddr=127.0.0.1 Port=16819 CPUs=2
PartitionName=p Nodes=ALL Default=YES State=UP
"""

# Two nodes' PMIx needs a host name, a temporary folder and shared memory for each.
START_SLURM = """
mkdir state n1 n2 tmp
echo CgroupPlugin=cgroup/v1 >cgroup.conf
mungekey -c -k munge.key
munged --force -S "$PWD/munge.sock" --key-file="$PWD/munge.key" --log-file="$PWD/munge.log" \
  --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" --origin=127.0.0.1
slurmctld -c
for node in n1 n2; do
  unshare -um sh -ec "hostname $node; mount -t tmpfs t tmp; mount -t tmpfs t /dev/shm
    slurmd -N $node"
done
"""


class Slurm:
    """slurmctld, munge and two nodes, n1 and n2, with their files in `folder`."""

    def __init__(self, folder):
        need_root("slurmctld", "slurmd", "srun", "munged")
        self.folder = folder
        self.hosts = Hosts()

    def __enter__(self):
        with contextlib.chdir(self.folder), contextlib.ExitStack() as stack:
            stack.enter_context(self.hosts)
            Path("slurm.conf").write_text(SLURM_CONF.format(self.folder))
            setup = 'mount --bind "$0/hosts" /etc/hosts; export SLURM_CONF=$0/slurm.conf; exec "$@"'
            self.inside = ["ip", "netns", "exec", self.hosts.names[0], "sh", "-ec", setup]
            self.inside.append(str(self.folder))
            subprocess.run([*self.inside, "sh", "-ec", START_SLURM], check=True)
            wait_until(lambda: self.run("sinfo", "-ho", "%D %T") == "2 idle")
            stack.pop_all()
        return self

    def __exit__(self, *_):
        self.hosts.__exit__()

    def run(self, *command):
        result = subprocess.run(
            [*self.inside, *command], capture_output=True, text=True, timeout=60
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def show(self, job, field):
        return self.run("squeue", "-h", "--states=all", "-j", job, "-O", f"{field}:200")
