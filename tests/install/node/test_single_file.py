"""`layout = "single-file"`: one file in the project, and a tree on each machine's own disk."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import conda, wheel
from tests.support.archives import File
from tests.support.conda_packages import PLACEHOLDER
from tests.support.nodes import copies, job, node_disk, wait_until_empty
from tests.support.shared_fs import SharedFileSystem
from tests.support.shim import shim
from tests.support.small_disk import run_on_small_disk
from tests.support.source_projects import source_package, write_project

APP = {
    "app/__init__.py": "version = 1\ndef main():\n    print(__file__)\n",
    **{f"app/many/m{i}.py": f"value = {i}\n" for i in range(200)},
}
NATIVE = {
    "bin/native": File(f"#!/bin/sh\ncat {PLACEHOLDER}/share/words\n", 0o755, prefix="text"),
    "share/words": "words\n",
    "etc/conda/activate.d/native.sh": "export NATIVE=$CONDA_PREFIX/share/words\n",
    **{f"bin/tool{i}": File("#!/bin/sh\n", 0o755) for i in range(120)},
}
SETTINGS = {"pypi": ["app"], "conda": ["native"], "layout": "single-file"}


@pytest.fixture
def user(project):
    project.pypi.add(wheel("app", files=APP, scripts={"tool": "app:main"}), wheel("more"))
    project.conda_forge.add(conda("native", files=NATIVE))
    project.manifest(**SETTINGS)
    return project


def inodes(*folders):
    return len({path.lstat().st_ino for folder in folders for path in folder.rglob("*")})


def downloads(project):
    return [r.path for r in project.server.requests if r.path.endswith((".whl", ".conda"))]


def output(project, *words, env=None):
    variables = project.environment(env)
    return subprocess.check_output(words, env=variables, cwd=project.root, text=True).strip()


def test_an_environment_takes_few_inodes_and_trips_through_many_changes(user):
    user.run("lock")
    shutil.rmtree(user.cache)
    user.cache = user.root / "cache"
    _, trips = SharedFileSystem(user.root).run(user, "sync")
    assert len(trips) <= 1000, trips.profile()
    # Otherwise the trips would grow with the size of the file.
    assert {n for path, n in trips.by_path("write").items() if "/work/" in path} == {1}
    assert not list(node_disk(user).iterdir())
    assert inodes(user.root) <= 50
    user.server.requests.clear()
    for words in (["add", "more"], ["remove", "native"], ["remove", "more"]):
        user.run(*words)
    assert all("more" in path for path in downloads(user))
    assert inodes(user.root / ".lockstep") <= 50
    assert not list(user.cache.glob("packages-v1/*"))


@pytest.mark.parametrize("interpreter", ["conda", "system"])
def test_it_has_the_digest_of_the_tree_and_needs_no_cache_or_network(user, interpreter):
    settings = {"pypi": ["app"], "interpreter": interpreter}
    user.manifest(**settings)
    user.run("sync")
    tree, lock = user.run("verify", "--json").json, user.lock_path.read_text()
    user.manifest(**settings, layout="single-file")
    user.run("sync", "--locked")
    shutil.rmtree(user.cache)
    user.mirrors = dict.fromkeys(user.mirrors, user.dead_url)
    assert Path(user.run("run", "tool").stdout).is_relative_to(node_disk(user))
    assert user.run("verify", "--json").json == tree
    assert user.lock_path.read_text() == lock
    assert not user.site_packages().exists()


def test_programs_start_through_run_by_their_path_and_from_a_shell(user):
    assert user.run("run", "sh", "-c", 'native; cat "$NATIVE"').stdout == "words\n" * 2
    (tree,) = copies(user)
    assert output(user, user.prefix() / "bin/native") == "words"
    assert output(user, user.prefix() / "bin/tool").startswith(str(tree))
    script = 'eval "$("$0" --no-config shell-hook)"; native; python -c "import app; app.main()"'
    words, path = output(user, "bash", "-c", script, user.program).splitlines()
    assert (words, path.startswith(str(tree))) == ("words", True)
    assert copies(user) == [tree]


def test_an_activated_shell_keeps_its_own_variables_and_finds_no_other_pip(user):
    user.manifest(**SETTINGS, variables={"SIZE": "1", "DATA": "${PREFIX}/share:${DATA}"})
    script = """eval "$("$0" --no-config shell-hook)"; export SIZE=2
        python -c 'import os; print(os.environ["SIZE"], os.environ["DATA"])'
        pip install more 2>&1 || true"""
    values, refusal = output(user, "bash", "-c", script, user.program).split("\n", 1)
    assert values == f"2 {copies(user)[0]}/share"
    assert "lockstep add more" in refusal


def test_a_job_that_a_program_queues_follows_its_own_settings(user, tmp_path):
    (user.home / ".config/lockstep").mkdir(parents=True)
    (user.home / ".config/lockstep/config.toml").write_text('stage = "${LOCAL}"\n')
    script = f"""tool; export SLURM_JOB_ID=1 LOCAL={tmp_path}/local
        tool; "{user.program}" run tool"""
    at_home, *in_job = user.run("run", "sh", "-c", script, config=True).stdout.split()
    assert Path(at_home).is_relative_to(node_disk(user))
    assert [Path(path).is_relative_to(tmp_path / "local") for path in in_job] == [True, True]


def test_a_daemon_keeps_its_generation(user):
    code = """import os, sys
os.closerange(3, 1000); print(sys.executable, flush=True); input()"""
    daemon = user.start("run", "python", "-c", code)
    generation = Path(daemon.stdout.readline()).parents[1]
    user.manifest(**SETTINGS | {"pypi": ["more"]})
    user.run("lock")
    user.run("sync", "--clean")
    assert (generation / "environment.pack").exists()
    user.finish(daemon, input="\n")


def test_repair_keeps_what_a_program_has_written_in_the_copy(user):
    user.python("import app; open(app.__path__[0] + '/saved.txt', 'w').write('mine')")
    assert "lockstep verify --repair" in user.run("verify", expect=1).stderr
    user.run("verify", "--repair")
    user.run("verify")
    (kept,) = (user.root / ".lockstep/kept").rglob("saved.txt")
    assert kept.read_text() == "mine"


def test_prune_frees_what_a_tree_had_unpacked(user):
    user.run("sync", env={"LOCKSTEP_LAYOUT": "tree"})
    user.run("sync", "--clean")
    user.run("cache", "prune")
    assert inodes(user.cache / "packages-v1") < 30


def test_a_moved_project_needs_no_cache_or_network(user):
    user.run("sync")
    shutil.rmtree(user.cache)
    user.root = user.root.rename(user.root.with_name("new place"))
    bare = user.environment({"PATH": os.devnull})
    lost = subprocess.run([user.prefix() / "bin/tool"], env=bare, capture_output=True, text=True)
    assert (lost.returncode, "with `lockstep run`" in lost.stderr) == (125, True)
    assert user.run("run", "--offline", "native").stdout == "words\n"
    assert output(user, user.prefix() / "bin/native") == "words"


def test_a_child_on_another_node_unpacks_its_parents_generation_there(user, tmp_path):
    (other := tmp_path / "other").mkdir()
    user.pypi.add(wheel("app", "2.0", files={"app/__init__.py": "version = 2\n"}))
    user.manifest(**SETTINGS | {"pypi": ["app==1.0"]})
    child = "import app; print(app.version, app.__file__)"
    code = f"""if True:
        import os, subprocess, sys
        outside = {{k: v for k, v in os.environ.items() if k != "SLURM_JOB_ID"}}
        subprocess.run(["{user.program}", "add", "app==2.0"], env=outside, check=True)
        for python in (sys.executable, "python", "{user.prefix()}/bin/python"):
            subprocess.run([python, "-c", {child!r}], env=os.environ | {{"TMPDIR": "{other}"}})"""
    lines = user.python(code, env=job()).splitlines()
    assert [line.startswith(f"1 {other}/") for line in lines] == [True] * 3
    assert not list(node_disk(user).iterdir())
    assert user.python(child).startswith("2 ")


def test_a_jobs_copy_goes_with_it_and_another_stays_until_it_is_replaced(user):
    user.run("run", "native", env=job())
    wait_until_empty(node_disk(user))
    user.run("verify", env=job(2))
    assert not list(node_disk(user).iterdir())
    user.run("run", "native")
    (first,) = copies(user)
    user.run("add", "more")
    user.run("run", "native")
    assert len(copies(user)) == 1
    assert not first.exists()


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("value = 8\n")])
def test_a_copy_that_was_purged_or_changed_is_made_again(user, harm):
    code = "from app.many import m7; print(m7.value, m7.__file__)"
    path = Path(user.python(code).split()[1])
    path.chmod(0o644)
    harm(path)
    assert user.python(code).startswith("7 ")


@pytest.mark.parametrize("member", ["files/", "packages.json"])
def test_a_damaged_file_is_an_error_until_it_is_repaired(user, member):
    user.run("sync")
    file = user.prefix() / "environment.pack"
    data = bytearray(file.read_bytes())
    data[data.rindex(member.encode()) // 512 * 512 + 520] ^= 1
    file.chmod(0o644)
    file.write_bytes(data)
    failure = user.run("run", "tool", expect=125).stderr
    assert "environment.pack" in failure
    assert "lockstep verify --repair" in failure
    assert not list(node_disk(user).iterdir())
    user.run("verify", expect=1)
    user.run("verify", "--repair")
    user.run("run", "tool")


@pytest.mark.parametrize("call", [5, 100, 400])
@pytest.mark.parametrize("words", [["sync"], ["run", "--no-sync", "true"]])
def test_a_kill_leaves_nothing_that_the_next_job_trusts_or_keeps(user, words, call):
    user.run("lock" if words == ["sync"] else "sync")
    assert user.run(*words, env=job(**shim(signal_at=call)), expect=None).code == -9
    assert user.python("from app.many import m7; print(m7.value)", env=job(2)) == "7"
    assert not list(node_disk(user).iterdir())


@pytest.mark.parametrize("options", ["size=64k", "noexec"])
def test_without_a_usable_disk_the_error_says_how_to_name_one(user, tmp_path, options):
    user.run("sync")
    disk = tmp_path / "disk"
    result = run_on_small_disk(user, disk, options, ["run", "tool"], {"LOCKSTEP_STAGE": disk})
    assert result.returncode == 125
    assert "no disk of its own" in result.stderr
    assert "export LOCKSTEP_STAGE=" in result.stderr
    roomy = tmp_path / "roomy"
    assert user.run("run", "tool", env={"LOCKSTEP_STAGE": roomy}).stdout.startswith(str(roomy))


def test_source_packages_are_built_once_and_editables_stay_editable(user):
    log = user.home / "builds.log"
    user.pypi.add(source_package("flame", log=log, build_requires=["more"]))
    own = write_project(user.root / "own", "own")
    (own / "own.py").write_text("value = 1\n")
    user.manifest(
        **SETTINGS | {"pypi": ["flame", "own @ ./own"]}, build={"own": {"editable": True}}
    )
    code = "import flame, own; print(flame.__version__, own.value)"
    assert user.python(code) == "1.0 1"
    (own / "own.py").write_text("value = 22\n")
    user.run("cache", "prune")
    user.run("add", "app")
    shutil.rmtree(user.cache)
    assert user.python(code, env=job()) == "1.0 22"
    assert log.read_text().count("flame 1.0 wheel") == 1


def test_a_pack_can_be_installed_as_a_single_file(user, tmp_path):
    user.run("pack", "--out", tmp_path / "env.pack")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    shutil.rmtree(user.cache)
    env = {"LOCKSTEP_LAYOUT": "single-file", "LOCKSTEP_OFFLINE": "1"}
    user.run("sync", "--from", tmp_path / "env.pack", cwd=elsewhere, env=env)
    assert user.run("run", "native", cwd=elsewhere).stdout == "words\n"
    assert inodes(elsewhere, user.cache) <= 50


def test_fetch_then_an_offline_sync_unpack_nothing_in_the_cache(user):
    user.run("fetch")
    user.run("sync", "--offline")
    assert user.run("run", "native").stdout == "words\n"
    assert not list(user.cache.glob("packages-v1/*"))


def test_run_keeps_the_last_layout_unless_a_setting_names_one(user):
    def is_single(*words, **options):
        user.run(*words, **options)
        return (user.prefix() / "environment.pack").exists()

    user.manifest(pypi=["app"])
    assert is_single("sync", env={"LOCKSTEP_LAYOUT": "single-file"})
    assert is_single("run", "true")
    assert not is_single("sync")
    (user.home / ".config/lockstep").mkdir(parents=True)
    (user.home / ".config/lockstep/config.toml").write_text('layout = "single-file"\n')
    assert is_single("run", "true", config=True)
    user.manifest(pypi=["app"], layout="tree")
    assert not is_single("run", "true", config=True)
    assert "`single-file`" in user.run("sync", env={"LOCKSTEP_LAYOUT": "one"}, expect=2).stderr


def test_what_cannot_work_names_the_way_out(user):
    user.run("sync")
    off = job(LOCKSTEP_STAGE="0")
    assert "LOCKSTEP_LAYOUT=tree" in user.run("run", "true", env=off, expect=125).stderr
    assert "LOCKSTEP_LAYOUT=tree" in user.run("edit", "app", expect=2).stderr
    assert not list(node_disk(user).iterdir())
    user.env["LOCKSTEP_LAYOUT"] = "tree"
    user.run("sync", env=off)
    user.run("run", "true", env=off)
    assert json.loads(user.run("edit", "app", "--json").stdout)["edited"] == ["app"]
