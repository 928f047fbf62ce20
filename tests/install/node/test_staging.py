"""In a batch job, `run` starts Python from a copy on the node of a tree on a shared file system."""

import contextlib
import json
import os
from pathlib import Path

import pytest

from tests.support import Project, wheel
from tests.support.environments import can_unshare
from tests.support.nodes import copies, job, node_disk, wait_until_empty
from tests.support.programs import NOBODY, as_user, open_folder
from tests.support.shared_fs import SharedFileSystem
from tests.support.shim import shim

LARGE = 17 << 20
APP = {
    "app/__init__.py": "def main():\n    print(__file__)\n",
    "app/data/words.txt": "words\n",
    "app/include/app.h": "header\n",
    "app/large.so": "\0" * LARGE,
    **{f"app/many/m{i}.py": f"value = {i}\n" for i in range(200)},
}
WHERE = "import app; print(app.__file__)"
MAP = """import app, mmap
file = open(app.__path__[0] + '/large.so', 'rb')
held = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
import os; print(os.path.realpath(file.name))
"""


class Cluster:
    def __init__(self, project, **settings):
        self.project, self.disk = project, node_disk(project)
        project.pypi.add(wheel("app", files=APP, scripts={"tool": "app:main"}))
        project.manifest(pypi=["app"], **settings)
        self.shared = SharedFileSystem(project.root)
        self.run("sync", "--link-mode", "copy")
        self.generation = project.prefix().resolve()

    def run(self, *words, **options):
        result, self.trips = self.shared.run(self.project, *words, **options)
        return result

    def python(self, code, env=None, **options):
        env = job() if env is None else env
        return self.run("run", "python", "-c", code, env=env, **options).stdout.strip()

    def shell(self, script, env=None, **options):
        """Several commands on one node, with lockstep as `$0`."""
        words = ["-c", script, self.project.program]
        return self.run(*words, program=Path("sh"), env=env or job(), **options)

    def is_on_node(self, path):
        return Path(path).is_relative_to(self.disk)


@pytest.fixture
def cluster(project):
    return Cluster(project)


@pytest.mark.parametrize("interpreter", ["conda", "system"])
@pytest.mark.parametrize("scheduler", ["SLURM_JOB_ID", "PBS_JOBID"])
def test_a_job_imports_from_its_node_and_leaves_nothing(project, interpreter, scheduler):
    cluster = Cluster(project, interpreter=interpreter)
    code = "[__import__(f'app.many.m{i}') for i in range(200)]; " + WHERE
    assert not cluster.is_on_node(cluster.python(code, env={}))
    assert len(cluster.trips) > 200
    assert cluster.is_on_node(cluster.python(code, env={scheduler: "1"}))
    assert len(cluster.trips) <= 70, cluster.trips.profile()
    assert not list(cluster.disk.iterdir())


def test_programs_see_a_whole_environment_and_paths_that_every_node_has(cluster):
    code = """if True:
        import importlib.metadata as m, importlib.resources as r, json, os, subprocess, sys, app
        files = r.files("app")
        child = subprocess.check_output([sys.executable, "-c", "import app; app.main()"], text=True)
        print(json.dumps({
            "data": [(files / name).read_text() for name in ("data/words.txt", "include/app.h")],
            "large": (files / "large.so").stat().st_size,
            "version": m.version("app"),
            "same": [child.strip(), subprocess.getoutput("tool")] == [app.__file__] * 2,
            "inside": app.__file__.startswith(sys.prefix),
            "mode": os.stat(sys.prefix + "/../..").st_mode & 0o777,
            "paths": [sys.executable, os.environ["PATH"].split(":")[0]],
        }))"""
    assert json.loads(cluster.python(code)) == {
        "data": ["words\n", "header\n"],
        "large": LARGE,
        "version": "1.0",
        "same": True,
        "inside": True,
        "mode": 0o700,
        "paths": [f"{cluster.generation}/bin/python", f"{cluster.generation}/bin"],
    }


@pytest.mark.parametrize(
    "command", [["tool"], ["sh", "-c", "tool"], ["env", "python", "-c", WHERE]]
)
def test_scripts_and_later_pythons_use_the_copy(cluster, command):
    assert cluster.is_on_node(cluster.run("run", *command, env=job()).stdout)
    assert not list(cluster.disk.iterdir())


def test_a_child_on_another_node_makes_its_own_copy_or_does_without(cluster, tmp_path):
    (other := tmp_path / "other").mkdir()
    code = f"""if True:
        import os, subprocess, sys
        for changes in ({{"TMPDIR": "{other}"}}, {{"LOCKSTEP_STAGED_BY": "/absent"}}):
            subprocess.run([sys.executable, "-c", {WHERE!r}], env=os.environ | changes)"""
    with_lockstep, without = map(Path, cluster.python(code).splitlines())
    assert with_lockstep.is_relative_to(other)
    assert without.is_relative_to(cluster.generation)
    assert not list(other.iterdir())


def test_large_libraries_are_copied_once_a_start_has_loaded_them(cluster):
    assert not cluster.is_on_node(cluster.python(MAP))
    assert cluster.is_on_node(cluster.python(MAP, env=job(2)))
    large = cluster.project.site_packages() / "app/large.so"
    large.write_bytes(b"x" * LARGE)
    failure = cluster.run("run", "python", "-c", MAP, env=job(3), expect=125).stderr
    assert "large.so` is not the file that was installed" in failure
    assert "lockstep verify --repair" in failure
    cluster.run("verify", "--repair")
    assert cluster.is_on_node(cluster.python(MAP, env=job(4)))


def test_ranks_that_start_together_share_one_copy(cluster):
    cluster.python(WHERE)
    one = cluster.trips.bytes_by_path
    meet = """import os, sys, time
open(f"{sys.argv[1]}/{os.getpid()}", "w")
while len(os.listdir(sys.argv[1])) < 4: time.sleep(0.01)
print(os.stat(sys.prefix).st_ino)"""
    (cluster.project.root / "meet.py").write_text(meet)
    (place := cluster.project.home / "meeting").mkdir()
    script = f'for _ in 1 2 3 4; do "$0" --no-config run python meet.py {place} & done; wait'
    lines = cluster.shell(script, env=job(2)).stdout.split()
    assert len(lines) == 4
    assert len(set(lines)) == 1
    assert cluster.trips.bytes_read <= 1.5 * one.total()
    wait_until_empty(cluster.disk)


def test_the_last_rank_removes_the_copy_while_others_are_still_ending(cluster):
    """A scheduler kills the watcher as soon as the ranks have ended."""
    slow = """import os
open("up").read()
class Ending:
    def __del__(self, open=os.open, close=os.close):
        close(open("ending", 1))
        open("go", 0)
ending = Ending()"""
    last = 'open("up", "w").close(); open("ending").read()'
    script = f"""cd "$HOME"; mkfifo up ending go
        "$0" --no-config run --project {cluster.project.root} python -c '{slow}' &
        "$0" --no-config run --project {cluster.project.root} python -c '{last}'
        ls "$TMPDIR"; : >go; wait"""
    result = cluster.shell(script)
    assert (result.stdout, result.stderr) == ("", "")


def test_steps_that_lie_apart_are_no_loop(cluster):
    script = """for _ in 1 2 3; do "$0" --no-config run python -c ""; ls "$TMPDIR"
        touch -d "2 minutes ago" .lockstep/.cpu.lockstep/uses/*slurm*; done"""
    assert cluster.shell(script).stdout == ""


def test_hosts_that_name_one_shared_folder_share_no_copy(cluster):
    folder = cluster.project.root / "scratch"
    code = "import sys; print(sys.prefix, sys.executable)"
    prefix, python = cluster.python(code, env=job(LOCKSTEP_STAGE=folder)).split()
    assert prefix.startswith(f"{folder}/lockstep-{os.geteuid()}-{os.uname().nodename}/")
    assert python == f"{cluster.generation}/bin/python"
    assert not list(folder.iterdir())


def test_a_loop_of_starts_keeps_its_copy_until_another_job_comes(cluster):
    script = 'for _ in 1 2 3 4 5; do "$0" --no-config run python -c ""; ls "$TMPDIR" | wc -l; done'
    assert cluster.shell(script).stdout.split() == ["0", "0", "1", "1", "1"]
    cluster.run("run", "true", env=job(2))
    assert not list(cluster.disk.iterdir())


def test_a_copy_goes_after_a_python_that_is_killed(cluster):
    cluster.python("import os; os.kill(os.getpid(), 9)", expect=None)
    wait_until_empty(cluster.disk)


@pytest.mark.parametrize("call", [3, 40, 150])
def test_the_next_job_clears_a_kill_during_staging(cluster, call):
    killed = shim(signal_at=call)
    words = [f"{name}={value}" for name, value in killed.items() if value]
    words += [cluster.project.program, "--no-config", "run", "python", "-c", WHERE]
    assert cluster.run(*words, program=Path("env"), env=job(), expect=None).code != 0
    assert call < 40 or list(cluster.disk.iterdir())
    assert cluster.is_on_node(cluster.python(WHERE, env=job(2)))
    assert not list(cluster.disk.iterdir())


def test_a_damaged_copy_is_not_used_again(cluster):
    code = f"""if True:
        import app, os, subprocess
        path = app.__path__[0] + "/many/m7.py"
        status = os.stat(path)
        os.chmod(path, 0o644)
        with open(path, "w") as file: file.write("value = 8\\n")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        del os.environ["LOCKSTEP_STAGED"]
        second = "from app.many import m7; print(m7.value, m7.__file__ != %r)" % path
        subprocess.run(["{cluster.project.program}", "run", "python", "-c", second])"""
    assert cluster.python(code) == "7 True"
    assert not list(cluster.disk.iterdir())


@pytest.mark.parametrize("place", [0.001, 0.5, "cut"])
def test_a_damaged_start_file_leaves_the_shared_tree_until_it_is_mended(cluster, place):
    file = cluster.generation / ".lockstep-start"
    data = bytearray(file.read_bytes())
    if place == "cut":
        del data[-8:]
    else:
        data[int(len(data) * place)] ^= 1
    file.chmod(0o644)
    file.write_bytes(data)
    result = cluster.run("run", "python", "-c", WHERE, env=job())
    assert result.stdout.startswith(str(cluster.generation))
    assert "lockstep verify --repair" in result.stderr
    assert not list(cluster.disk.iterdir())
    assert ".lockstep-start" in cluster.run("verify", expect=1).stdout
    cluster.run("verify", "--repair")
    assert cluster.is_on_node(cluster.python(WHERE, env=job(2)))


@pytest.mark.parametrize("options", ["size=64k", "nr_inodes=30", "noexec", "size=100m"])
def test_a_disk_that_cannot_take_the_copy_leaves_the_shared_tree(cluster, options):
    if not can_unshare("--mount"):
        pytest.skip("cannot mount a tmpfs")
    script = (
        f'mount -t tmpfs -o {options} none "$TMPDIR" && "$0" --no-config run tool; ls "$TMPDIR"'
    )
    result = cluster.shell(script, env=job(LOCKSTEP_STAGE=cluster.disk))
    (path,) = result.stdout.splitlines()
    assert cluster.is_on_node(path) == (options == "size=100m")
    assert ("starts from the shared file system" in result.stderr) == (options != "size=100m")


def test_memory_is_used_only_if_it_is_named(cluster):
    if not can_unshare("--mount"):
        pytest.skip("cannot mount a tmpfs")
    script = 'mount -t tmpfs none "$TMPDIR" && "$0" --no-config run tool'
    path = cluster.shell(script).stdout
    assert path.endswith("app/__init__.py\n")
    assert not cluster.is_on_node(path)


@pytest.mark.parametrize("where", ["variable", "manifest", "target", "configuration"])
def test_staging_can_be_turned_off(cluster, where):
    project, env = cluster.project, job()
    if where == "variable":
        env["LOCKSTEP_STAGE"] = "0"
    elif where == "configuration":
        (project.home / ".config/lockstep").mkdir(parents=True)
        (project.home / ".config/lockstep/config.toml").write_text("stage = false\n")
    else:
        off = {"stage": False}
        project.manifest(
            pypi=["app"], **(off if where == "manifest" else {"targets": {"cpu": off}})
        )
    words = ["run", "--locked", "sh", "-c", 'tool; python -c ""; ls "$TMPDIR"']
    (path,) = cluster.run(*words, env=env, config=True).stdout.splitlines()
    assert path.startswith(str(cluster.generation))
    assert cluster.is_on_node(cluster.python(WHERE, env=job(2, LOCKSTEP_STAGE="1"), config=True))


def test_a_bad_setting_names_the_right_ones(cluster):
    for value in ("never", "${LOCAL:-/local}"):
        failure = cluster.run("run", "true", env=job(LOCKSTEP_STAGE=value), expect=125).stderr
        assert f"`LOCKSTEP_STAGE` cannot be `{value}`" in failure
        assert "`false`" in failure


def test_edits_and_additions_in_the_shared_tree_reach_a_job(cluster):
    site = cluster.project.site_packages()
    (site / "dropped.py").write_text("value = 'dropped'\n")
    (site / "app/weights.txt").write_text("weights")
    (site / "app/many/m1.py").write_text("value = 'patched'\n")
    code = """import app, dropped; from app.many import m1, m2
print(dropped.value, m1.value, m2.value, open(app.__path__[0] + "/weights.txt").read())
print(app.__file__)"""
    assert cluster.python(code, env={}).startswith("dropped patched 2 weights\n")
    values, path = cluster.python(code).splitlines()
    assert (values, cluster.is_on_node(path)) == ("dropped patched 2 weights", True)
    cluster.run("edit", "app")
    (site / "app/many/m2.py").write_text("value = 'edited'\n")
    assert cluster.python(code, env=job(2)).startswith("dropped patched edited weights\n")


def test_what_a_program_writes_in_the_copy_is_kept(cluster):
    for number, text in enumerate(["one", "one", "two"]):
        code = f"import app; open(app.__path__[0] + '/saved.txt', 'w').write('{text}')"
        result = cluster.run("run", "python", "-c", code, env=job(number))
        assert "saved.txt`, which lockstep did not write" in result.stderr
    kept = (cluster.project.root / ".lockstep/kept").rglob("saved.txt*")
    assert sorted(path.read_text() for path in kept) == ["one", "two"]
    assert not list(cluster.disk.iterdir())


def test_a_local_tree_is_not_copied(project):
    project.pypi.add(wheel("app", files={"app/__init__.py": ""}))
    project.manifest(pypi=["app"])
    assert project.python(WHERE, env=job()).startswith(str(project.root))
    assert not (project.prefix() / ".lockstep-start").exists()


def test_two_users_on_one_node_get_a_copy_each(make_server):
    with open_folder() as folder, contextlib.closing(Project(folder, make_server())) as project:
        cluster = Cluster(project)
        cluster.disk.chmod(0o1777)
        other = [*as_user(NOBODY), str(project.program), "--no-config", "run", "tool"]
        code = f"""if True:
            import app, os, subprocess
            app.main(); print(end="", flush=True)
            variables = {{k: v for k, v in os.environ.items() if "STAGE" not in k}}
            subprocess.run({other!r}, env=variables | {{"SLURM_JOB_ID": "2"}}, check=True)"""
        own, others = cluster.python(code).splitlines()
        assert own.startswith(f"{cluster.disk}/lockstep-0/")
        assert others.startswith(f"{cluster.disk}/lockstep-{NOBODY}/")
        assert not list(cluster.disk.iterdir())


def test_a_folder_that_another_user_made_is_not_used(cluster):
    planted = cluster.disk / f"lockstep-{os.geteuid()}"
    planted.mkdir()
    planted.chmod(0o777)
    env = job(LOCKSTEP_STAGE=cluster.disk)
    result = cluster.run("run", "tool", env=env)
    assert result.stdout.startswith(str(cluster.generation))
    assert "is not a private folder of yours" in result.stderr
    assert not copies(cluster.project)
