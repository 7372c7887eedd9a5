"""A real single-node SLURM from Debian's packages, on the loopback of a machine of its own."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from services.machines import machine, wait_until

_CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000
PartitionName=debug Nodes=localhost Default=YES MaxTime=30 State=UP
"""
_BOOT = """
set -e
mount -t tmpfs -o mode=755 none /run
mkdir /run/munge /run/state /run/spool
mungekey --create --keyfile=/run/munge/key
munged --key-file=/run/munge/key --seed-file=/run/munge/seed --log-file=/run/munge/log
slurmctld -c -L "$1/slurmctld.log"
slurmd -N localhost -L "$1/slurmd.log"
"""


def installed():
    return all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch")))


class Slurm:
    def __init__(self, node, configuration):
        self.node, self.environment = node, os.environ | {"SLURM_CONF": str(configuration)}

    def run(self, *words, **options):
        return self.node.run(*words, env=self.environment, **options)

    def start(self, *words, **options):
        return self.node.start(*words, env=self.environment, stderr=subprocess.PIPE, text=True, **options)

    def jobs(self, *options):
        """The names of those in the queue."""
        return self.run("squeue", "--noheader", "--format=%j", *options).split()


@contextmanager
def slurm_cluster(folder):
    (folder / "slurm.conf").write_text(_CONFIGURATION)
    with machine() as node:
        slurm = Slurm(node, folder / "slurm.conf")
        slurm.run("sh", "-c", _BOOT, "boot", folder)
        wait_until(lambda: "idle\n" in slurm.run("sinfo", "--noheader", "--format=%T"))
        yield slurm
