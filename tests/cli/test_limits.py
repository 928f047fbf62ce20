"""lockstep under the limits of a login node or a container, and given files that are too large."""

import os
import random
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import zstandard

from tests.support import PROGRAM, Project, conda, faults, wheel
from tests.support.environments import can_unshare
from tests.support.scripted_builds import buildable

pytestmark = pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="a sanitizer needs threads and address space of its own"
)
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs a user who runs nothing else")


def limited(project, limits, *args, expect=0, before=()):
    """Runs lockstep after the shell commands in `limits`."""
    script = f'{limits} && exec "$0" --no-config "$@"'
    done = subprocess.run(
        [*before, "bash", "-c", script, PROGRAM, *args],
        cwd=project.root,
        env=project.environment(),
        capture_output=True,
        text=True,
        timeout=project.timeout,
    )
    assert done.returncode == expect, done.stderr
    return done


def remedy(told):
    assert "bug" not in told and "faulty" not in told, told
    return re.search(r"hint: raise it with `(.*?)`", told)[1]


def publish(project):
    """Many packages, of which some are so large that they are unpacked as they arrive."""
    noise = random.Random(0).randbytes(1_200_000)
    names = [f"p{i}" for i in range(12)]
    for i, name in enumerate(names):
        files = {f"{name}/{part}": noise for part in "ab" if i < 2}
        project.pypi.add(wheel(name, files={f"{name}/__init__.py": "", **files}))
    project.conda_forge.add(conda("large", files={"a": random.Random(1).randbytes(8_500_000)}))
    project.manifest(pypi=names, conda=["large"])


@pytest.fixture
def newcomer(make_server):
    """A project of a user who has no other process, and a way to run lockstep as that user."""
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), make_server())
        user = str(2**30 + os.getpid())
        subprocess.run(["chown", "-R", user, folder], check=True)
        # The capability lets the user reach a checkout and tools that lie in root's home.
        reads = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        before = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        if subprocess.run(
            [*before, "test", "-x", PROGRAM, "-a", "-x", shutil.which("python3")]
        ).returncode:
            before += reads
            if subprocess.run([*before, "true"], capture_output=True).returncode:
                pytest.skip("no other user can reach the program")
        yield project, lambda *args, **options: limited(project, *args, before=before, **options)
        project.close()


@as_root
@pytest.mark.parametrize("limit", [3, 8])
def test_few_threads_are_enough(newcomer, limit):
    project, run = newcomer
    publish(project)
    for command in (["sync", "--compile"], ["verify"], ["pack", "-o", "env.pack"]):
        run(f"ulimit -u {limit}", *command)
    assert (project.site_packages() / "p0/b").stat().st_size == 1_200_000


@as_root
def test_threads_give_way_when_other_programs_have_used_the_limit_up(newcomer):
    project, run = newcomer
    publish(project)
    project.server.fault("*", faults.delay(0.02))
    # The others read a pipe that closes when lockstep ends.
    others = "for i in $(seq 92); do cat <&0 & done"
    start = f"exec 3> >(exec &>/dev/null; {others}; echo >~/ready; wait); read <~/ready"
    run(f"mkfifo ~/ready; {start}; ulimit -u 100", "sync", "--compile")


@as_root
@pytest.mark.parametrize("limit", [1, 3])
def test_a_limit_on_processes_that_is_too_low_is_named(newcomer, limit):
    project, run = newcomer
    project.pypi.add(buildable())
    project.manifest(pypi=["fast"])
    told = run(f"ulimit -S -u {limit}", "sync", expect=2).stderr
    assert f"`ulimit -u` is {limit}," in told
    run(f"ulimit -S -u {limit}; {remedy(told)}", "sync")


def test_a_gigabyte_of_address_space_is_enough(project):
    publish(project)
    project.server.fault("*", faults.delay(0.02))
    limited(project, "ulimit -v 1000000", "sync", "--compile")
    limited(project, "ulimit -v 1000000", "verify")


def test_a_package_that_needs_more_memory_is_not_blamed(project, monkeypatch):
    def with_the_largest_window(data):
        settings = zstandard.ZstdCompressionParameters(window_log=27, strategy=1, hash_log=10)
        stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
        return stream.compress(data) + stream.flush()

    monkeypatch.setattr(zstandard, "compress", with_the_largest_window)
    project.conda_forge.add(conda("roomy"))
    monkeypatch.undo()
    project.manifest(conda=["roomy"])
    project.run("lock")
    told = limited(project, "ulimit -S -v 150000", "sync", expect=2).stderr
    assert "`ulimit -v` is 150000" in told
    limited(project, f"ulimit -S -v 150000; {remedy(told)}", "sync")


def test_a_build_that_needs_more_memory_names_the_limit(project):
    project.pypi.add(buildable(build="import mmap; mmap.mmap(-1, 2**31)"))
    project.manifest(pypi=["fast"])
    told = limited(project, "ulimit -S -v 1000000", "sync", expect=2).stderr
    assert "`ulimit -v` is 1000000" in told
    limited(project, f"ulimit -S -v 1000000; {remedy(told)}", "sync")


@pytest.mark.skipif(not can_unshare("--mount"), reason="cannot make a mount namespace")
@pytest.mark.parametrize(
    ("group", "files", "cores"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/cpu.max": "50000 100000"}, 1),
        ("0::/job", {"job/cpu.max": "150000 100000"}, 2),
        ("3:cpu,x:/a", {"cpu,x/cpu.cfs_quota_us": "900", "cpu,x/cpu.cfs_period_us": "1000"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, 10**6),
    ],
)
def test_cores_are_counted_by_the_control_groups_quota(project, group, files, cores):
    for name, text in {"own": group, **files}.items():
        (project.home / name).parent.mkdir(parents=True, exist_ok=True)
        (project.home / name).write_text(text + "\n")
    mounts = "mount --bind ~ /sys/fs/cgroup && mount --bind ~/own /proc/$$/cgroup"
    shown = limited(project, mounts, "probe", before=["unshare", "--map-root-user", "--mount"])
    assert f" {min(cores, len(os.sched_getaffinity(0)))} core" in shown.stdout


@pytest.mark.parametrize(
    "command",
    [
        ["import", "huge"],
        ["import", "includes.txt"],
        ["diff", "huge", "huge"],
        ["diff", "/dev/zero", "huge"],
        ["bench", "compare", "huge", "includes.txt"],
        ["bench", "--script", "huge"],
        ["probe", "--from", "huge"],
    ],
    ids=" ".join,
)
def test_a_huge_file_that_is_not_text_is_refused_unread(project, command):
    project.pypi.add(wheel("torch", "2.9.0"))
    project.manifest(pypi=["torch"], torch_backend="pypi")
    (project.root / "includes.txt").write_text("-r huge\n")
    with (project.root / "huge").open("wb") as file:
        file.truncate(20 * 10**9)
    told = limited(project, "ulimit -v 1000000", *command, expect=2).stderr
    assert "it is not a text file" in told


def test_huge_text_is_refused_and_long_text_is_read(project):
    text = "# a comment\n" * 100_000 + "numpy\n"
    (project.root / "requirements.txt").write_text(text, encoding="utf-16")
    project.run("import", "requirements.txt")
    assert "numpy" in project.manifest_path.read_text()
    os.truncate(project.root / "requirements.txt", 20 * 10**9)
    assert "is so large" in project.run("import", "requirements.txt", expect=2).stderr
