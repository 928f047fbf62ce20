"""Sdists, archives and local folders, from the lock to the environment."""

import gzip
import json
import lzma
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.support import (
    Distribution,
    File,
    Symlink,
    conda,
    conda_python,
    snapshot,
    tar_bytes,
    wheel,
    zip_bytes,
)
from tests.support.repositories import write_files
from tests.support.scripted_builds import buildable, built_wheels, source_files

KEEP_VARIABLES = 'files["fast/seen.json"] = json.dumps({**os.environ, "settings": settings})'


def installed(project, path):
    return (project.site_packages() / path).read_text()


def direct_url(project):
    return json.loads(installed(project, "fast-1.0.dist-info/direct_url.json"))


def use(project, source, **settings):
    project.pypi.add(source)
    project.manifest(pypi=["fast"], build={"fast": settings} if settings else None)


def use_archive(project, filename, data, fragment=""):
    archive = Distribution("fast", "1.0", filename, data)
    url = project.pypi.add(archive).file_url(archive)
    project.manifest(pypi=[f"fast @ {url}{fragment}"])
    return url


def below(folder, files):
    return {f"{folder}/{path}": member for path, member in files.items()}


def test_an_sdist_is_built_once_with_its_locked_tools(project):
    project.pypi.add(wheel("maker", "2.0"), wheel("late", "3.0"))
    code = 'import maker, late; files["fast/by.txt"] = maker.__version__ + late.__version__'
    use(project, buildable(needs=["maker"], requires='requires = ["late"]', build=code))
    project.run("lock")
    project.pypi.add(wheel("maker", "9.0"))
    assert "building `fast` 1.0" in project.run("sync").stderr
    assert installed(project, "fast/by.txt") == "2.03.0"
    assert not (project.site_packages() / "maker").exists()
    assert not (project.site_packages() / "fast-1.0.dist-info/direct_url.json").exists()
    project.run("verify")
    shutil.rmtree(project.root / ".lockstep")
    assert "building `" not in project.run("sync", "--offline", "--no-build").stderr
    assert project.python("import fast; print(fast.value)") == "1"
    assert not list((project.cache / "builds-v1/work").iterdir())


def test_a_build_sees_activation_and_its_settings_but_not_the_users_variables(project):
    script = {"etc/conda/activate.d/tool.sh": 'export TOOL="$CONDA_PREFIX/tool"'}
    project.conda_forge.add(conda("tool", "1", files=script))
    settings = {
        "conda": ["tool"],
        "variables": {"MODE": "${TOOL} ${FLAVOUR}"},
        "config-settings": {"a.b": "c"},
        "memory-per-job": "900000 GB",
    }
    use(project, buildable(build=KEEP_VARIABLES), **settings)
    for flavour in ("sweet", "sour"):
        shutil.rmtree(project.root / ".lockstep", ignore_errors=True)
        project.run("sync", env={"CFLAGS": "-Ofast", "PYTHONPATH": "/x", "FLAVOUR": flavour})
        seen = json.loads(installed(project, "fast/seen.json"))
        assert re.fullmatch(f"/lockstep-build/_+/env/tool {flavour}", seen["MODE"])
    assert seen["settings"] == {"a.b": "c"}
    assert not {"CFLAGS", "PYTHONPATH", "FLAVOUR"} & seen.keys()
    jobs = [seen[name] for name in ("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL", "MAKEFLAGS")]
    assert jobs == ["1", "1", "-j1"]


def test_fault_39_a_build_can_write_to_its_copy_of_a_tools_file(project):
    project.pypi.add(wheel("maker"))
    code = (
        'import maker, shutil; copy = shutil.copy(maker.__file__, "made.py"); '
        'files["fast/mode"] = oct(os.stat(copy).st_mode & 0o777)'
    )
    use(project, buildable(needs=["maker"], build=code))
    project.run("sync")
    assert installed(project, "fast/mode") == "0o644"


def test_builds_in_different_folders_give_one_wheel(make_project, tmp_path):
    code = """
import tempfile
files["fast/paths.txt"] = f"{os.getcwd()} {sys.prefix} {tempfile.mkdtemp()}"
files["fast-1.0.data/scripts/go"] = f"#!{sys.executable}" + chr(10) + "print(7)"
"""
    wheels = set()
    for cache in ("a", "a much longer name, with spaces"):
        project = make_project()
        project.cache = tmp_path / cache
        use(project, buildable(build=code))
        assert project.run("run", "go").stdout == "7\n"
        wheels |= {path.read_bytes() for path in built_wheels(project)}
    assert len(wheels) == 1
    assert not list(Path(project.env["TMPDIR"]).iterdir())


def test_the_system_interpreter_builds_too(project):
    project.pypi.add(wheel("maker"), buildable(needs=["maker"], build="import maker"))
    project.manifest(pypi=["fast"], interpreter="system")
    assert project.python("import fast; print(fast.value)") == "1"


def test_a_build_tool_may_itself_be_a_source_package(project):
    project.pypi.add(buildable("maker"))
    use(project, buildable(needs=["maker"], build="import maker"))
    project.run("sync")
    assert [path.name[:4] for path in sorted(built_wheels(project), key=os.path.basename)] == [
        "fast",
        "make",
    ]


def test_fault_13_the_error_names_the_missing_import_and_the_line_that_mends_it(project):
    code = 'import flame; files["fast/for.txt"] = flame.__version__'
    project.pypi.add(wheel("flame", "2.0"), wheel("flame", "3.0"), buildable(build=code))
    project.manifest(pypi=["fast", "flame==2.0"])
    error = project.run("sync", expect=2).stderr
    assert "cannot build `fast` 1.0" in error
    assert "ModuleNotFoundError: No module named 'flame'" in error
    assert "flame" in Path(re.search(r"whole log is in `(.*)`", error)[1]).read_text()
    assert not project.prefix().exists()
    with project.manifest_path.open("a") as manifest:
        manifest.write(re.search(r'\[build\.fast\]\s+locked = \["flame"\]', error)[0])
    project.run("lock")
    project.run("sync")
    assert installed(project, "fast/for.txt") == "2.0"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("os.kill(os.getpid(), 9)", "memory-per-job"),
        ("os._exit(0)", "ended with status 0"),
        ('version = "2.0"', "not the locked version"),
        ('tag = "cp27-cp27m-win32"', "tags do not fit"),
    ],
)
def test_a_bad_build_is_explained_and_nothing_is_kept(project, code, words):
    use(project, buildable(build=code))
    assert words in project.run("sync", expect=2).stderr
    assert not built_wheels(project)


def test_what_the_backend_asks_for_late_is_not_fetched(project, tmp_path):
    flag = tmp_path / "flag"
    project.pypi.add(wheel("late"))
    use(project, buildable(requires=f'requires = ["late"] * os.path.exists("{flag}")'))
    project.run("lock")
    shutil.rmtree(project.cache)
    flag.touch()
    error = project.run("sync", expect=1).stderr
    assert "asks for `late`, which the lock lacks" in error
    assert 'pypi = ["late"]' in error


def test_offline_one_error_lists_sources_and_tools_and_fetch_brings_them(project):
    project.pypi.add(wheel("maker"))
    use(project, buildable(needs=["maker"]))
    project.run("lock")
    shutil.rmtree(project.cache)
    assert "`--no-build` forbids" in project.run("sync", "--no-build", expect=2).stderr
    error = project.run("sync", "--offline", expect=2).stderr
    assert all(name in error for name in ("fast-1.0.tar.gz", "maker-1.0", "python-3"))
    project.run("fetch")
    assert not built_wheels(project)
    project.run("sync", "--offline")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_build_takes_its_compilers_along_and_can_be_repeated(project, tmp_path, number):
    mark = tmp_path / "compiler"
    code = f'if not os.path.exists("{mark}"): os.system("echo $$ > {mark}; exec sleep 100")'
    use(project, buildable(build=code))
    job = project.start("sync")
    wait_until(lambda: mark.exists() and mark.read_text())
    job.send_signal(number)
    project.finish(job, expect=None)
    wait_until(lambda: has_ended(int(mark.read_text())))
    project.run("sync")
    assert not list((project.cache / "builds-v1/work").iterdir())


def test_two_installs_share_one_build(project, tmp_path):
    use(project, buildable(build=f'open("{tmp_path}/count", "a").write("x")'))
    project.run("lock")
    for job in [project.start("sync", "--prefix", tmp_path / name) for name in "ab"]:
        project.finish(job)
    assert (tmp_path / "count").read_text() == "x"


@pytest.mark.parametrize(
    ("filename", "pack"),
    [
        ("main.zip", zip_bytes),
        ("v1.tar.xz", lambda members: lzma.compress(tar_bytes(members), preset=0)),
    ],
)
def test_an_archive_keeps_modes_and_links_and_stays_unchanged(project, filename, pack):
    code = 'assert os.system("./make.sh") == 0; files["fast/made"] = open("made").read()'
    files = {
        **below("top/python", source_files(build=code)),
        "top/python/make.sh": File("#!/bin/sh\ncat link > made; echo >> tiny.py", 0o755),
        "top/python/link": Symlink("../notes"),
        "top/notes": "shared",
    }
    url = use_archive(project, filename, pack(files), "#subdirectory=python")
    project.run("sync")
    assert installed(project, "fast/made") == "shared"
    record = direct_url(project)
    assert (record["url"], record["subdirectory"]) == (url, "python")
    assert record["archive_info"]["hashes"] == {"sha256": project.packages()["fast"]["sha256"]}
    project.run("cache", "check")


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"top/../../escape": "x"}, "`..`"),
        ({"top/out": Symlink(".."), "top/out/escape": "x"}, "lies behind `top/out`"),
    ],
)
def test_an_archive_that_leads_outside_is_refused(project, extra, words):
    members = {**below("top", source_files()), **extra}
    use_archive(project, "fast-1.0.tar.gz", gzip.compress(tar_bytes(members)))
    assert words in project.run("sync", expect=None).stderr
    assert not list(project.root.parent.rglob("escape"))


def test_a_local_folder_is_left_clean_and_rebuilt_when_it_changes(project):
    code = 'open("litter", "w"); files["fast/top.txt"] = " ".join(sorted(os.listdir()))'
    left_out = {"data/big": "", "env/pyvenv.cfg": "", "build/old.o": "", ".gitignore": "/data/"}
    folder = write_files(project.root / "lib", {**source_files(build=code), **left_out})
    project.manifest(pypi=["fast @ ./lib"])
    before = snapshot(folder)
    project.run("sync")
    assert snapshot(folder) == before
    assert (
        installed(project, "fast/top.txt")
        == ".git_archival.txt .gitignore litter pyproject.toml src tiny.py"
    )
    assert direct_url(project) == {"dir_info": {}, "url": folder.as_uri()}
    write_files(folder, {"data/more": ""})
    assert "building `" not in project.run("sync").stderr
    write_files(folder, {"src/fast/__init__.py": "value = 2\n"})
    assert project.python("import fast; print(fast.value)") == "2"
    newest = max(built_wheels(project), key=lambda path: path.parent.stat().st_mtime_ns)
    project.run("cache", "prune")
    assert built_wheels(project) == [newest]
    assert not (project.cache / "builds-v1/logs").exists()
    shutil.rmtree(project.root / ".lockstep")
    project.run("cache", "prune")
    assert not built_wheels(project)


def test_an_editable_is_rebuilt_for_native_sources_only(project):
    write_files(project.root, {**source_files(), "src/fast/kernel.c": ""})
    project.manifest(pypi=["fast @ ."], build={"fast": {"editable": True}})
    project.run("sync")
    assert direct_url(project) == {"dir_info": {"editable": True}, "url": project.root.as_uri()}
    write_files(project.root, {"src/fast/__init__.py": "value = 22\n"})
    ran = project.run("run", "python", "-c", "import fast; print(fast.value)")
    assert (ran.stdout, "building `" in ran.stderr) == ("22\n", False)
    write_files(project.root, {"src/fast/kernel.c": "int x;"})
    assert "building `fast`" in project.run("sync").stderr


def test_another_platform_is_fetched_but_not_built(project, tmp_path):
    other = "linux-ppc64le"
    project.conda_forge.add(conda_python(subdir=other))
    project.pypi.add(buildable())
    project.manifest(pypi=["fast"], targets={"far": {"platform": other}})
    project.run("lock")
    project.run("fetch", "--target", "far")
    options = ["--target", "far", "--format", "squashfs", "--out", tmp_path / "image"]
    assert "cannot build `fast` 1.0 here" in project.run("image", *options, expect=2).stderr


def test_code_in_a_linked_folder_is_an_input_and_its_data_is_not(project):
    files = source_files()
    module = {"fast/__init__.py": files.pop("src/fast/__init__.py")}
    folder = write_files(project.root / "fast", files)
    outside = write_files(project.root / "common", module)
    (folder / "src").symlink_to("../common")
    (folder / "above").symlink_to("..")
    project.manifest(pypi=["fast @ ./fast"])
    assert project.python("import fast; print(fast.value)") == "1"
    write_files(outside, {"results.csv": "1,2"})
    assert "building `" not in project.run("sync").stderr
    write_files(outside, {"fast/__init__.py": "value = 2\n"})
    assert project.python("import fast; print(fast.value)") == "2"


def test_an_editable_is_built_again_if_its_extension_is_gone(project):
    write_files(project.root, source_files(build='open("src/fast/core.so", "w").write("built")'))
    project.manifest(pypi=["fast @ ."], build={"fast": {"editable": True}})
    project.run("sync")
    assert "building `" not in project.run("sync", "--prefix", project.home / "one").stderr
    extension = project.root / "src/fast/core.so"
    extension.unlink()
    project.run("sync", "--dry-run", "--prefix", project.home / "two")
    assert not extension.exists()
    project.run("sync", "--prefix", project.home / "two")
    assert extension.read_text() == "built"


def test_a_build_names_the_variables_that_do_not_reach_it(project):
    project.pypi.add(buildable())
    project.manifest(pypi=["fast"], build={"fast": {"variables": {"MPICC": "cc"}}})
    said = project.run("sync", env={"CMAKE_ARGS": "-DCUDA=on", "MPICC": "mpicc"}).stderr
    assert "the build of `fast` 1.0 does not see your `CMAKE_ARGS`\n" in said
    assert 'CMAKE_ARGS = "-DCUDA=on"' in said


def test_an_ignored_folder_that_holds_a_package_is_built(project):
    write_files(project.root, {**source_files(), ".gitignore": "src/\n"})
    project.manifest(pypi=["fast @ ."])
    assert project.python("import fast; print(fast.value)") == "1"
