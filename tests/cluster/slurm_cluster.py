"""A real Slurm with a head and two nodes, each with its own name, address and local disks.

It all lives in unnamed namespaces under one process, and its users only in a private /etc/passwd.
So nothing outlasts that process, which ends when the test's end of its standard input closes.
"""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest
import support
from daemons import until

NODES = ["n1", "n2"]
USERS = {"root": 0, "pc-owner": 61001, "pc-other": 61002}
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
MPI_ENV = {
    **support.MPI_ENV,
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "SLURM_PMIX_FENCE": "ring",  # see docs/clusters.md
}

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={d}/munge/socket
StateSaveLocation={d}/state
SlurmdSpoolDir={d}/local/spool
TmpFS={d}/local
SlurmctldPidFile={d}/slurmctld.pid
SlurmdPidFile={d}/%n.pid
SlurmctldLogFile={d}/slurmctld.log
SlurmdLogFile={d}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
KillWait=10
MessageTimeout=60
Epilog={d}/epilog.d/*
NodeName=n[1-2] CPUs=8
PartitionName=p Nodes=ALL Default=YES State=UP
"""

START = """\
set -e
hostname head
for file in passwd group hosts; do mount --bind $file /etc/$file; done
mount -t tmpfs none /sys/fs/cgroup
mount -t tmpfs none /run
ip link set lo up
ip link add br0 type bridge
ip address add 10.78.0.254/24 dev br0
ip link set br0 up
mungekey --create --keyfile=munge/key
munged --foreground --force --key-file=$PWD/munge/key --socket=$PWD/munge/socket \\
  --pid-file=$PWD/munge/pid --seed-file=$PWD/munge/seed &
until [ -S munge/socket ]; do kill -0 $!; sleep 0.05; done
slurmctld -D -c &
for i in 1 2; do
  ip netns add n$i
  ip link add v$i type veth peer name eth0 netns n$i
  ip link set v$i master br0 up
  ip -n n$i address add 10.78.0.$i/24 dev eth0
  ip -n n$i link set eth0 up
  ip -n n$i link set lo up
  nsenter --net=/run/netns/n$i unshare --uts --mount --ipc sh -ec "
    hostname n$i
    mount --bind n$i/local local
    mount --bind n$i/var-tmp /var/tmp
    mount -t tmpfs none /dev/shm
    exec slurmd -D -N n$i" &
done
echo started
read -r _
"""


def make_folder(path, user="root", mode=0o755):
    path.mkdir(parents=True)
    path.chmod(mode)
    os.chown(path, USERS[user], USERS[user])
    return path


class Cluster:
    def __init__(self, site):
        self.site = site
        self.folder = site.folder / "cluster"
        self.local = self.folder / "local"  # as a node sees its own disk
        self.env = {"PATH": PATH, "SLURM_CONF": str(self.folder / "slurm.conf")}
        for name in ("munge", "state", "local", "epilog.d", "home"):
            make_folder(self.folder / name)
        for node in NODES:
            for disk in ("local", "var-tmp"):
                make_folder(self.folder / node / disk, mode=0o1777)
        accounts = groups = ""
        for user, uid in USERS.items():
            home = make_folder(self.folder / "home" / user, user, 0o700)
            accounts += f"{user}:x:{uid}:{uid}::{home}:/bin/bash\n"
            groups += f"{user}:x:{uid}:\n"
        files = {
            "passwd": accounts,
            "group": groups,
            "hosts": "127.0.0.1 localhost\n10.78.0.254 head\n10.78.0.1 n1\n10.78.0.2 n2\n",
            "slurm.conf": SLURM_CONF.format(d=self.folder),
            "cgroup.conf": "CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n",
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
        self.install_epilogue()

    def install_epilogue(self):
        """With the manual's own commands."""
        manual = (support.ROOT / "docs" / "clusters.md").read_text()
        steps = re.search(r"### Installing it.*?```sh\n(.*?)```", manual, re.S)[1]
        steps = steps.replace("/etc/slurm", str(self.folder))
        support.execute(["sh", "-ec", steps.replace("PREFIX", str(self.site.prefix))])

    def start(self, stack):
        spaces = ["--pid", "--mount-proc", "--net", "--uts", "--ipc", "--fork", "--kill-child"]
        log = self.folder / "start.log"
        process = subprocess.Popen(
            ["unshare", *spaces, "bash", "-c", START],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=stack.enter_context(log.open("w")),
            stderr=subprocess.STDOUT,
        )
        stack.callback(process.kill)
        stack.callback(process.communicate, timeout=60)
        until(lambda: "started\n" in log.read_text() or process.poll() is not None, seconds=90)
        assert process.poll() is None, log.read_text()
        self.init = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        until(lambda: self.node_states() == ["idle"] * len(NODES), "the nodes", 90, pause=0.2)

    def run(self, *command, user="root", cwd="/", env=None, **options):
        """Runs a command on the head, with the environment of a fresh login."""
        env = {
            **self.env,
            "PATH": f"{self.site.prefix}/bin:{PATH}",
            "HOME": self.folder / "home" / user,
            "USER": user,
            **(env or {}),
        }
        enter = ["nsenter", "--target", self.init, "--all"]
        become = ["setpriv", "--reuid", user, "--regid", user, "--init-groups"]
        login = ["env", "-i", "-C", cwd, *(f"{name}={value}" for name, value in env.items())]
        return support.execute([*enter, *become, *login, *command], **options)

    def node_states(self):
        return self.run("sinfo", "--Node", "--noheader", "-o", "%T", status=None).stdout.split()

    def submit(self, *args, user, cwd, env=None):
        env = {**MPI_ENV, "TMPDIR": self.local, **(env or {})}
        done = self.run("sbatch", "--parsable", *args, user=user, cwd=cwd, env=env)
        return done.stdout.strip()

    def describe(self, job):
        return dict(re.findall(r"(\w+)=(\S*)", self.run("scontrol", "show", "job", job).stdout))

    def has_ended(self, job):
        """A job is COMPLETING until the epilogue has ended on all its nodes."""
        return self.describe(job)["JobState"] not in ("PENDING", "RUNNING", "COMPLETING")

    def wait(self, job):
        until(lambda: self.has_ended(job), f"the end of job {job}", 180, pause=0.3)
        return self.describe(job)

    def on_disk_of(self, node, path):
        """Where the test finds what `node` calls `path`."""
        if path.is_relative_to("/var/tmp"):
            return self.folder / node / "var-tmp" / path.relative_to("/var/tmp")
        return self.folder / node / "local" / path.relative_to(self.local)


@contextlib.contextmanager
def running(site):
    if os.geteuid() != 0:
        pytest.skip("Slurm needs root")
    for program in ("munged", "slurmctld", "slurmd", "sbatch", "ip"):
        support.tool(program)
    with contextlib.ExitStack() as stack:
        cluster = Cluster(site)
        cluster.start(stack)
        yield cluster
