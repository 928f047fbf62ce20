"""A real Slurm with three nodes, in a network of its own that has only loopback.

Its configuration, key and state lie in a temporary folder. Each node has its own host name,
processes and `cluster.scratch`; every other folder is shared, as a cluster's home folders are.
`cluster.bin` holds Slurm's commands, wrapped so that they work from outside that network.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tests.support.project import Project

NODES = ("node1", "node2", "node3")
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
CLIENTS = ("sacct", "sbatch", "sbcast", "scancel", "scontrol", "sinfo", "squeue", "srun")
NEEDED = (*CLIENTS, "slurmctld", "slurmd", "munged", "ip", "nsenter", "unshare")
# Words for `Cluster.reboot`. The device cannot be opened, root may mount nothing, and the kernel
# gives no user namespace to a process under `chroot`. Only the node's own mounts change.
WITHOUT_FUSE_OR_NAMESPACES = (
    "sh",
    "-ec",
    "mount --bind /dev/fuse /dev/fuse; mount -o remount,bind,nodev /dev/fuse\n"
    'mount --rbind / /mnt; exec chroot /mnt setpriv --bounding-set=-sys_admin "$@"',
    "sh",
)

CONFIGURATION = """\
ClusterName=loopback
SlurmctldHost=login(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
EnforcePartLimits=ALL
GresTypes=gpu
NodeName=DEFAULT CPUs=2 RealMemory=1000
NodeName=node1 NodeAddr=127.0.0.1 Port=7001
NodeName=node2 NodeAddr=127.0.0.1 Port=7002
NodeName=node3 NodeAddr=127.0.0.1 Port=7003 Gres=gpu:1
PartitionName=all Nodes=node[1-3] Default=YES MaxTime=60
PartitionName=shared Nodes=node1
PartitionName=wide Nodes=node2
PartitionName=large Nodes=node3
"""


def obstacle() -> str:
    """Why no cluster can be started here, or ""."""
    if missing := [name for name in NEEDED if not shutil.which(name, path=PATH)]:
        return f"{', '.join(missing)} not installed; see third_party/apt-slurm.txt"
    if os.geteuid() != 0:
        return "slurmd needs root"
    trial = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "true"]
    refusal = subprocess.run(trial, env={"PATH": PATH}, capture_output=True, text=True)
    return f"no namespaces: {refusal.stderr.strip()}" if refusal.returncode else ""


def wait_until(what: str, holds: Callable[[], object], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.25)


def results(output: str) -> list[Any]:
    """What a job's programs have printed as `RESULT JSON`."""
    return [json.loads(line[7:]) for line in output.splitlines() if line.startswith("RESULT ")]


class Cluster:
    def __init__(self) -> None:
        # pytest's folders are too deep for the names of Slurm's sockets.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.bin = self.folder / "bin"
        self.scratch = self.folder / "local"
        self._variables = {"PATH": PATH, "SLURM_CONF": str(self.folder / "slurm.conf")}
        self._machines: dict[str, subprocess.Popen[bytes]] = {}
        self._before_slurmd: Sequence[str] = ()

    def start(self) -> None:
        self._write_files()
        folder = shlex.quote(str(self.folder))
        self._boot(
            "login",
            ["unshare", "--net"],
            # The C library finds no address while 127.0.0.1 is the only one.
            f"ip link set lo up; ip address add 127.0.0.2/8 dev lo; cd {folder}\n"
            "munged --foreground --force --key-file munge.key --socket $PWD/munge.socket "
            "--pid-file munged.pid --seed-file munged.seed &\n"
            "until [[ -S munge.socket ]]; do sleep 0.1; done; slurmctld -D",
        )
        wait_until("munged listens", (self.folder / "munge.socket").exists, 60)
        for name in CLIENTS:
            real = shutil.which(name, path=PATH)
            (self.bin / name).write_text(
                f'#!/bin/sh\n[ -z "$SLURMD_NODENAME" ] || exec {real} "$@"\n'
                f'exec {shlex.join(self._entry())} {real} "$@"\n'
            )
            (self.bin / name).chmod(0o755)
        self.revive()

    def close(self) -> None:
        for name in reversed(list(self._machines)):
            self._power_off(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def admit(self, project: Project) -> None:
        """Makes the project's machine a login node. The nodes name their storage, as many do."""
        project.env["PATH"] = f"{self.bin}:{project.env['PATH']}"
        project.env |= {"SLURM_CONF": self._variables["SLURM_CONF"], "SLURM_TMPDIR": self.scratch}

    def run(self, program: str, *args: str) -> str:
        done = subprocess.run(
            [self.bin / program, *args], env=self._variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sbatch(self, project: Project, options: str, script: str) -> str:
        """The output of a user's own job, in which `lockstep` is a command."""
        folder = project.home / "bin"
        folder.mkdir(exist_ok=True)
        (folder / "lockstep").write_text(f'#!/bin/sh\nexec {project.program} --no-config "$@"\n')
        (folder / "lockstep").chmod(0o755)
        (project.root / "job.sh").write_text(f"#!/bin/bash\nset -e\n{script}\necho finished\n")
        words = ["--output=job.out", "--time=10", *options.split(), "job.sh"]
        variables = project.environment({"PATH": f"{folder}:{project.env['PATH']}"})
        subprocess.run([self.bin / "sbatch", *words], env=variables, cwd=project.root, check=True)
        wait_until("the job ends", lambda: not self.run("squeue", "--noheader"), 700)
        output = (project.root / "job.out").read_text()
        assert output.endswith("finished\n"), output
        return output

    def disk(self, node: str) -> Path:
        """What a node sees as `scratch`."""
        return self.folder / "disks" / node

    def leftovers(self) -> dict[str, list[str]]:
        found = {node: sorted(os.listdir(self.disk(node))) for node in NODES}
        return {node: names for node, names in found.items() if names}

    def crash(self, node: str) -> None:
        """Ends all its processes at once, and spares the controller its minutes of waiting."""
        self._power_off(node)
        self.run("scontrol", "update", f"nodename={node}", "state=down", "reason=Not responding")

    def reboot(self, *before: str) -> None:
        """From now on each node runs its slurmd, and so its jobs, through the command `before`."""
        self._before_slurmd = before
        for node in NODES:
            self.crash(node)
        self.revive()

    def revive(self) -> None:
        """Starts the nodes that are off, and waits until all are idle."""
        for node in NODES:
            if node not in self._machines:
                mount = shlex.join(["mount", "--bind", str(self.disk(node)), str(self.scratch)])
                slurmd = shlex.join([*self._before_slurmd, "slurmd", "-D", "-b", "-c", "-N", node])
                self._boot(node, self._entry(), f"{mount}; {slurmd}")
        wait_until(
            "the nodes are idle",
            lambda: set(self.run("sinfo", "--noheader", "--format=%T").split()) == {"idle"},
        )

    def _entry(self) -> list[str]:
        nsenter = shutil.which("nsenter", path=PATH)
        return [str(nsenter), f"--net=/proc/{self._machines['login'].pid}/ns/net"]

    def _boot(self, name: str, network: list[str], commands: str) -> None:
        """The machine's processes all end with the one that is started here."""
        hosts = shlex.quote(str(self.folder / "hosts"))
        script = f"set -e; hostname {name}; mount --bind {hosts} /etc/hosts\n{commands} & wait"
        own = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        with (self.folder / f"{name}.log").open("ab") as log:
            self._machines[name] = subprocess.Popen(
                [*network, *own, "bash", "-c", script],
                env=self._variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _power_off(self, name: str) -> None:
        machine = self._machines.pop(name)
        machine.kill()
        machine.wait()

    def _write_files(self) -> None:
        self.folder.chmod(0o755)
        for path in (self.bin, self.scratch, self.folder / "state", self.folder / "spool"):
            path.mkdir()
        for node in NODES:
            self.disk(node).mkdir(parents=True)
        (self.folder / "slurm.conf").write_text(CONFIGURATION.format(folder=self.folder))
        # Slurm only counts GPUs, so any device can stand for one.
        (self.folder / "gres.conf").write_text("NodeName=node3 Name=gpu File=/dev/full\n")
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost login {' '.join(NODES)}\n")
        (self.folder / "munge.key").touch(0o600)
        (self.folder / "munge.key").write_bytes(os.urandom(128))
