"""Images and recipes with the real tools: Apptainer, skopeo, umoci, mksquashfs and squashfuse."""

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
import signal
import string
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import PLACEHOLDER, PROGRAM, PYTHON, File, Symlink, conda, wheel
from tests.support.environments import can_unshare
from tests.support.images import ARCHITECTURE, OciArchive, debian_base, require

pytestmark = [pytest.mark.real, pytest.mark.images]

PREFIX = "/opt/lockstep/cpu"
# Not root, and without any capability, yet still the owner of the test's files.
AS_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
HOSTILE = {"PYTHONPATH": "/x", "OMP_NUM_THREADS": "7", "MKL_DOMAIN_NUM_THREADS": "4", "N": "n"}
SHOWN = "${PYTHONPATH:-none} $OMP_NUM_THREADS ${MKL_DOMAIN_NUM_THREADS:-none} $SCRIPTED $DECLARED"
ACTIVE = 'none 1 none it\'s "+" $a `b`'
# The usual stand-in starts the host's Python, which a container cannot see.
STUB_PYTHON = {
    f"bin/python{PYTHON}": File("#!/bin/sh\n", 0o755),
    "bin/python": Symlink(f"python{PYTHON}"),
}


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    return debian_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(autouse=True)
def tools(project):
    if not can_unshare("--mount"):
        pytest.skip("this system does not allow user namespaces")
    with_tools(project)


def with_tools(project):
    project.env["PATH"] = os.environ["PATH"]
    return project


def needs_fuse():
    require("squashfuse", "mksquashfs")
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("`/dev/fuse` cannot be used")


def call(project, *command, env=None, expect=0):
    result = subprocess.run(
        command, cwd=project.root, env=project.environment(env), capture_output=True, text=True
    )
    assert result.returncode == expect, result.stdout + result.stderr
    return (result.stdout if expect == 0 else result.stderr).strip()


def image(project, kind, *args, **options):
    command = ["image", "--format", kind, "--out", f"env.{kind}", "--json", *args]
    return project.run(*command, **options).json


def without_python(project, script=True, **settings):
    """`show` prints its prefix and variables, which read ACTIVE if all of activation happened."""
    files = {
        "bin/show": File(f'#!/bin/sh\necho "{PLACEHOLDER} {SHOWN}"\n', 0o755, prefix="text"),
        "etc/conda/env_vars.d/a.json": json.dumps({"DECLARED": "$a `b`"}),
        "etc/conda/activate.d/a.sh": 'echo noise; [[ 1 ]] && export SCRIPTED="it\'s \\"$ONCE+\\""'
        " ONCE=again OMP_NUM_THREADS=9",
    }
    if not script:
        del files["etc/conda/activate.d/a.sh"]
        settings["variables"] = {"SCRIPTED": 'it\'s "+"'}
    project.conda_forge.add(conda("shower", files=files))
    project.manifest(**{"python": None, **settings}, conda=["shower"], numerics="strict")
    project.run("lock")


def mounts():
    return Path("/proc/self/mountinfo").read_text().count("squashfuse")


def test_squashfs_has_one_hash_from_any_folder_cache_time_and_core_count(make_project):
    require("mksquashfs")
    first, second = with_tools(make_project()), with_tools(make_project())
    for project in (first, second):
        modules = {f"many/part{i % 7}/m{i}.py": f"x = {i}\n" * i for i in range(600)}
        project.pypi.add(wheel("many", files={**modules, "many/data": bytes(range(251)) * 9000}))
        project.manifest(pypi=["many"])
    expected = image(first, "squashfs")
    time.sleep(1)

    def restrict():
        os.umask(0o077)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    again = image(second, "squashfs", preexec_fn=restrict, env={"SOURCE_DATE_EPOCH": "5"})
    assert again["sha256"] == expected["sha256"]


@pytest.mark.parametrize("user", [[], AS_USER], ids=["as-is", "unprivileged"])
@pytest.mark.parametrize("place", [PREFIX, "/lockstep-test/env", "own"])
def test_run_mounts_a_squashfs_privately(project, user, place):
    needs_fuse()
    without_python(project)
    prefix = str(project.home / "a b/env") if place == "own" else place
    digest = image(project, "squashfs", "--prefix", prefix)["digest"]
    project.manifest_path.unlink()
    project.lock_path.unlink()
    shutil.rmtree(project.cache)
    run = [*user, PROGRAM, "run", "--image", "env.squashfs"]
    assert call(project, *run, "show", env=HOSTILE) == f"{prefix} {ACTIVE}"
    assert (
        json.loads(call(project, *run, PROGRAM, "verify", "--json", "--prefix", prefix))["digest"]
        == digest
    )
    same = ["sh", "-c", "id -u; pwd; ls / /opt | grep -v lockstep; touch made $HOME/made"]
    assert call(project, *run, *same) == call(project, *user, *same)
    call(project, *run, "sh", "-c", "exit 7", expect=7)
    assert mounts() == 0
    assert os.listdir(prefix) == [] if place == "own" else not os.path.exists(prefix)


def test_a_signalled_job_keeps_its_files_and_a_killed_one_leaves_nothing(project):
    needs_fuse()
    without_python(project)
    image(project, "squashfs")
    file = project.root / "env.squashfs"
    script = f"trap 'cat {PREFIX}/bin/show | wc -l' TERM; echo ready; while :; do sleep 0.1; done"
    job = project.start("run", "--image", file, "sh", "-c", script)
    assert job.stdout.readline() == "ready\n"
    children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    (server,) = [Path("/proc", pid) for pid in children if "squashfuse" in name_of(pid)]
    os.kill(int(server.name), signal.SIGTERM)
    os.killpg(job.pid, signal.SIGTERM)
    assert job.stdout.readline() == "2\n"
    assert mounts() == 0
    job.kill()
    project.finish(job, expect=None)
    await_end(server.name)


def await_end(server):
    for _ in range(500):
        if not name_of(server):
            return
        time.sleep(0.01)
    pytest.fail("squashfuse is still running")


def name_of(pid):
    try:
        return Path("/proc", pid, "cmdline").read_text()
    except OSError:
        return ""


# Prints its process ID and an address in its memory. For each such line that it is given, it says
# whether it can read that memory, that process's descriptors, and its own image.
RANK = f"""
import ctypes, os, sys
os.closerange(3, 1024)
word = ctypes.create_string_buffer(b"shared")
print(os.getpid(), ctypes.addressof(word), flush=True)
for line in sys.stdin:
    pid, address = map(int, line.split())
    copy = ctypes.create_string_buffer(6)
    here, there = ((ctypes.c_size_t * 2)(at, 6) for at in (ctypes.addressof(copy), address))
    one, none = ctypes.c_ulong(1), ctypes.c_ulong(0)
    ctypes.CDLL(None).process_vm_readv(pid, here, one, there, one, none)
    own = open("{PREFIX}/bin/show").read(2) == "#!"
    print(copy.raw == b"shared", os.path.exists(f"/proc/{{pid}}/fd/0"), own, flush=True)
"""
# Under Yama, a process must allow others to read it, as MPI libraries do.
ALLOW_READERS = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)"
SHARING, APART = "True True True", "False False True"


class User:
    """Someone who is not root, and starts ranks on this node."""

    def __init__(self, project, stack, number=1000):
        self.project, self.stack = project, stack
        ids = [f"--map-user={number}", f"--map-group={number}"]
        self.login = self.start("unshare", *ids, "sh", "-c", "echo; read line")
        self.login.stdout.readline()

    def start(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        place = {"cwd": self.project.root, "env": self.project.environment()}
        process = self.stack.enter_context(subprocess.Popen(command, text=True, **pipes, **place))
        self.stack.callback(process.kill)
        return process

    def ranks(self, count):
        enter = ["nsenter", "--user", "--preserve-credentials", f"--target={self.login.pid}"]
        run = [PROGRAM, "run", "--image", "env.squashfs", sys.executable, "-I", "-c"]
        ranks = [self.start(*enter, *run, ALLOW_READERS + RANK) for _ in range(count)]
        for rank in ranks:
            rank.address = rank.stdout.readline()
            assert rank.address, rank.stderr.read()
        return ranks


def reach(rank, other):
    print(other.address, end="", file=rank.stdin, flush=True)
    return rank.stdout.readline().strip()


def kill_rank(rank):
    """Also waits for the end of its squashfuse, and checks that it has warned of nothing."""
    (server,) = Path(f"/proc/{rank.pid}/task/{rank.pid}/children").read_text().split()
    rank.kill()
    assert "warning" not in rank.communicate()[1]
    await_end(server)


@pytest.fixture
def log_in(project):
    needs_fuse()
    require("nsenter")
    without_python(project)
    image(project, "squashfs")
    with contextlib.ExitStack() as stack:
        yield functools.partial(User, project, stack)


def test_ranks_that_start_together_share_memory(log_in):
    user = log_in()
    # Each round starts from what killed ranks have left.
    for _ in range(3):
        ranks = user.ranks(8)
        assert {reach(rank, other) for rank in ranks for other in ranks} == {SHARING}
        for rank in ranks:
            kill_rank(rank)


def test_later_ranks_join_after_the_first_has_ended(log_in):
    user = log_in()
    (earlier,) = user.ranks(1)
    for _ in range(3):
        (later,) = user.ranks(1)
        assert reach(earlier, later) == reach(later, earlier) == SHARING
        kill_rank(earlier)
        assert reach(later, later) == SHARING
        earlier = later


def test_two_users_each_have_their_own_ranks(log_in):
    # The last has the first one's number in another container.
    users = [log_in(1000), log_in(1001), log_in(1000)]
    firsts, seconds = ([user.ranks(1)[0] for user in users] for _ in range(2))
    for i, rank in enumerate(seconds):
        expected = [SHARING if i == j else APART for j in range(3)]
        assert [reach(rank, other) for other in firsts] == expected
    for rank in firsts + seconds:
        kill_rank(rank)


def test_ranks_in_a_sif_reach_each_other_once_apptainer_is_told_to_share(project, base):
    require("apptainer")
    without_python(project)
    call(project, *AS_USER, PROGRAM, "image", "--format", "sif", "--base", base, "--out", "env.sif")
    script = """mkfifo pid seen
        "$@" 'echo $$ >pid; read line <seen' &
        "$@" 'test -e /proc/$(cat pid)/fd/1; echo $?; echo >seen'
        wait; rm pid seen"""
    ranks = [*AS_USER, "sh", "-c", script, "-", PROGRAM, "run", "--image", "env.sif", "sh", "-c"]
    assert call(project, *ranks) == "1"
    assert call(project, *ranks, env={"APPTAINER_SHARENS": "1"}) == "0"


def test_run_explains_a_mount_that_cannot_be_made(project):
    needs_fuse()
    without_python(project)
    image(project, "squashfs")
    (project.root / "cut").write_bytes((project.root / "env.squashfs").read_bytes()[:200])
    call(project, "mksquashfs", project.home, "other", "-quiet")
    for name, message in (("cut", "`squashfuse` failed"), ("other", "holds no environment")):
        assert message in project.run("run", "--image", name, "true", expect=125).stderr
    wrong = project.run("run", "--image", "env.squashfs", "--target", "gpu", "true", expect=125)
    assert "holds target `cpu`" in wrong.stderr
    # The limits are those of the test's own user namespace.
    forbid = 'cd /proc/sys/user; echo 0 >max_mnt_namespaces; cd "$OLDPWD"; exec "$@"'
    run = ["unshare", "-r", "sh", "-c", forbid, "-", PROGRAM, "run", "--image", "env.squashfs"]
    error = call(project, *run, "true", expect=125)
    assert "does not let users make namespaces" in error
    assert "--format sif" in error


@pytest.mark.parametrize("script", [True, False], ids=["scripts", "variables"])
def test_apptainer_activates_for_exec_and_run(project, base, script):
    require("apptainer")
    without_python(project, script)
    call(project, *AS_USER, PROGRAM, "image", "--format", "sif", "--base", base, "--out", "env.sif")
    for verb in ("exec", "run"):
        for options in ([], ["--cleanenv"]):
            command = ["apptainer", verb, "--userns", *options, "env.sif", "show"]
            assert call(project, *command, env=HOSTILE) == f"{PREFIX} {ACTIVE}"
    assert project.run("run", "--image", "env.sif", "show").stdout == f"{PREFIX} {ACTIVE}\n"


def test_apptainer_expands_variables_when_it_starts(project, base):
    require("apptainer")
    without_python(project, variables={"HF_HOME": "${SCRATCH}/it's:${HF_HOME}"})
    (project.root / "show.sh").write_text("echo $HF_HOME $MORE\n")
    call(project, *AS_USER, PROGRAM, "image", "--format", "sif", "--base", base, "--out", "env.sif")
    for verb in ("exec", "run"):
        command = ["apptainer", verb, "--userns", "env.sif", "/bin/sh", "show.sh"]
        assert call(project, *command, env={"SCRATCH": "/s", "HF_HOME": "a"}) == "/s/it's:a"
        given = [*command[:2], "--cleanenv", "--env", "SCRATCH=/e,MORE=m", *command[2:]]
        assert call(project, *given) == "/e/it's m"
        assert "`SCRATCH` is not set" in call(project, *command, expect=125)


def test_bases_from_skopeo_and_apptainer_serve(project, base):
    require("apptainer", "skopeo")
    without_python(project)
    call(project, "skopeo", "copy", f"oci-archive:{base}", "docker-archive:docker.tar")
    call(
        project,
        "skopeo",
        "copy",
        "--dest-compress-format=zstd",
        "docker-archive:docker.tar",
        "oci:layout",
    )
    call(
        project,
        *AS_USER,
        "apptainer",
        "build",
        "--fix-perms",
        "--sandbox",
        "root",
        f"oci-archive:{base}",
    )
    # As on Red Hat's systems, whose `sh` prints variables in another way.
    (project.root / "root/bin/sh").unlink()
    (project.root / "root/bin/sh").symlink_to("bash")
    for name in ("docker.tar", "layout", "root"):
        image(project, "oci", "--base", name)
        call(project, "apptainer", "build", "--force", "--sandbox", "made", "oci-archive:env.oci")
        assert (
            call(project, "apptainer", "exec", "--userns", "made", "show") == f"{PREFIX} {ACTIVE}"
        )


def prepare_recipe(project, kind, *options):
    """Leaves the recipe, a wheel in a local folder, and this program laid out as in a release."""
    app = wheel("app", files={"app.txt": ""})
    (project.root / "my wheels").mkdir()
    (project.root / "my wheels" / app.filename).write_bytes(app.data)
    project.conda_forge.add(
        conda("python", f"{PYTHON}.0", build="h9_9", build_number=9, files=STUB_PYTHON)
    )
    without_python(project, python=PYTHON, pypi=["app"], find_links=["my wheels"])
    text = project.run("export", "--format", kind, *options).stdout
    (project.root / "recipe").write_text(text)
    project.run("pack", "--with-lockstep", "--out", project.home / "pack")
    call(project, "tar", "-xf", project.home / "pack", "-C", project.home, "lockstep")
    libraries = project.home / "lockstep/lib/lockstep"
    curl = linked(PROGRAM)["libzstd.so.1"].with_name("libcurl.so.4")
    for name, path in {curl.name: curl, **linked(curl)}.items():
        if path.parent.samefile(curl.parent) and not (libraries / name).exists():
            shutil.copy(path, libraries / name)
    tarball = re.search(r"lockstep-\S+\.tar\.gz", text)[0]
    call(project, "tar", "-I", "gzip -1", "-cf", tarball, "-C", project.home, "lockstep")
    project.run("sync", "--compile")
    project.server.requests.clear()
    return text, project.run("verify", "--json").json["digest"]


def linked(file):
    listing = subprocess.check_output(["ldd", file], text=True)
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", listing)}


def test_apptainer_builds_the_definition(project, base):
    require("apptainer")
    _, digest = prepare_recipe(project, "apptainer", "--base", f"oci-archive:{base}")
    mirrors = {"APPTAINERENV_LOCKSTEP_MIRRORS": project.environment()["LOCKSTEP_MIRRORS"]}
    build = ["apptainer", "build", "--ignore-subuid", "--ignore-fakeroot-command", "--sandbox"]
    call(project, *AS_USER, *build, "made", "recipe", env=mirrors)
    assert project.server.requests
    for verb in ("exec", "run"):
        command = ["apptainer", verb, "--userns", "made"]
        assert call(project, *command, "show", env=HOSTILE).endswith(f" {ACTIVE}")
    verified = call(project, *command, "lockstep", "verify", "--json", "--prefix", PREFIX)
    assert json.loads(verified)["digest"] == digest


def test_the_dockerfile_works_when_followed_in_a_chroot(project, base):
    """No Docker engine is used: each instruction is carried out as its reference describes."""
    text, digest = prepare_recipe(project, "dockerfile")
    root = project.home / "root"
    image = OciArchive(base)
    image.unpack(root)
    variables, settings = {**image.variables, "HOME": "/"}, {}
    arguments = {"LOCKSTEP_MIRRORS": project.environment()["LOCKSTEP_MIRRORS"]}

    def inside(*command, **more):
        enter = 'for d in dev proc; do mount --rbind /$d "$0/$d"; done; exec chroot "$0" "$@"'
        words = [f"{name}={value}" for name, value in {**variables, **more}.items()]
        start = ["unshare", "-rm", "sh", "-c", enter, root, "/usr/bin/env", "-i", *words]
        return call(project, *start, *command)

    declared = {}
    for line in text.replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "ARG":
            declared[rest] = arguments[rest]
        elif instruction == "COPY":
            *sources, target = json.loads(rest)
            (root / os.path.dirname(target[1:])).mkdir(parents=True, exist_ok=True)
            for source in sources:
                copy = shutil.copytree if (project.root / source).is_dir() else shutil.copy
                copy(project.root / source, root / target[1:])
        elif instruction == "RUN":
            inside("/bin/sh", "-c", rest, **declared)
        elif instruction == "ENV":
            name, value = shlex.split(rest)[0].split("=", 1)
            variables[name] = string.Template(value).substitute(variables)
        elif instruction in ("ENTRYPOINT", "CMD"):
            settings[instruction] = json.loads(rest)
        else:
            assert instruction in ("", "#", "FROM")
    assert project.server.requests
    assert inside(*settings["ENTRYPOINT"], "show", **HOSTILE).endswith(f" {ACTIVE}")
    assert inside("show").startswith(PREFIX)
    assert (
        json.loads(inside("lockstep", "verify", "--json", "--prefix", PREFIX))["digest"] == digest
    )
    assert sorted(os.listdir(root / "opt/lockstep-project")) == ["lockstep.lock", "my wheels"]


def test_torch_computes_the_same_bits_in_every_image(example, base):
    require("apptainer", "skopeo", "umoci")
    needs_fuse()
    project = example("quickstart")
    project.env["OMP_WAIT_POLICY"] = "passive"
    project.run("sync", "--compile")
    digest = project.run("verify", "--json").json["digest"]
    for kind, options in (("oci", ["--base", base]), ("sif", ["--base", base]), ("squashfs", [])):
        assert image(project, kind, *options)["digest"] == digest

    for transport in ("oci-archive", "docker-archive"):
        described = json.loads(call(project, "skopeo", "inspect", f"{transport}:env.oci"))
        assert described["Architecture"] == ARCHITECTURE
    call(project, "skopeo", "copy", "oci-archive:env.oci", "oci:layout:env")
    call(project, "umoci", "unpack", "--rootless", "--image", "layout:env", "bundle")
    assert (
        project.run("verify", "--json", "--prefix", f"bundle/rootfs{PREFIX}").json["digest"]
        == digest
    )
    code = "import torch, einops; print(torch.__version__, torch.__file__)"
    shown = call(project, "apptainer", "exec", "--userns", "env.sif", "python", "-c", code)
    assert shown.startswith(f"2.10.0 {PREFIX}/lib/")

    places = {"native": [], "sif": ["--image", "env.sif"], "squashfs": ["--image", "env.squashfs"]}
    for name, options in places.items():
        project.run("bench", "--quick", "--mode", "strict", "--out", f"{name}.json", *options)
        report = json.loads((project.root / f"{name}.json").read_text())
        assert report["environment"]["digest"] == digest
        assert report["runner"] == json.loads((project.root / "native.json").read_text())["runner"]
    reports = [f"{name}.json" for name in places]
    strict = project.run("bench", "compare", "--json", *reports).json["strict"]
    assert (strict["verdict"], len(strict["workloads"])) == ("identical", 38)
