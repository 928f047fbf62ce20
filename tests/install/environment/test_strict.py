"""Strict numerics in a running program. tests/real/test_libm.py has the real library."""

import json
import math
import os
import re
import shlex
import shutil
import sys

import pytest

from tests.support import HOST_SUBDIR, wheel
from tests.support.images import OciArchive, oci_files, system_layer, write_archive
from tests.support.nodes import job, node_disk
from tests.support.programs import Lab
from tests.support.shared_fs import SharedFileSystem
from tests.support.shim import shared_library
from tests.support.strict import (
    LIBM,
    LOCKED_ERF,
    SYSROOT,
    libm_bytes,
    libm_package,
    torch_with_switch,
)

STATE = """
import importlib.util, json, math, os, sys
importlib.util.find_spec("torch")
early = "torch" in sys.modules
import torch
print(json.dumps({
    "erf": math.erf(1), "random": sys.flags.hash_randomization, "early": early,
    "deterministic": torch.deterministic, "threads": os.environ.get("OMP_NUM_THREADS"),
    "leaked": [name for name in os.environ if name == "LD_PRELOAD" or "RESTART" in name],
}))
"""
STRICT = {
    "erf": LOCKED_ERF,
    "random": 0,
    "early": False,
    "deterministic": True,
    "threads": "1",
    "leaked": [],
}


def install(project, *wheels, **settings):
    project.conda_forge.add(libm_package())
    project.pypi.add(torch_with_switch())
    settings = {"numerics": "strict", "torch_backend": "pypi", **settings}
    project.manifest(pypi=["torch", *wheels], **settings)
    project.run("lock")
    project.run("sync")
    return Lab(project)


def state(lab, *python, **options):
    return json.loads(lab.call(*python, "-c", STATE, **options).stdout)


@pytest.mark.parametrize("interpreter", ["conda", "system"])
def test_every_way_to_start_python_is_strict(project, interpreter):
    project.env["PATH"] = f"{os.path.dirname(sys.executable)}:{project.env['PATH']}"
    lab = install(project, interpreter=interpreter, threads=3)
    loose = {"OMP_NUM_THREADS": "64", "PYTHONHASHSEED": "random"}
    wanted = {**STRICT, "threads": "3"}
    assert state(lab, "lockstep", "run", "python", env=loose) == wanted
    assert state(lab, "lockstep", "run", "env", "OMP_NUM_THREADS=8", "python") == wanted
    assert state(lab, "python", env=lab.activated() | loose) == wanted
    assert state(lab, lab.python, env=loose | {"SLURM_JOB_ID": "7"}) == wanted
    child = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]])"
    assert state(lab, lab.python, "-c", child) == wanted
    assert json.loads(project.run("run", "python", "-", input=STATE).stdout) == wanted
    project.run("verify")


def test_python_starts_again_only_once(project):
    lab = install(project, variables={"TZ": "UTC"})
    (project.site_packages() / "0-count.pth").write_text(
        "import os; os.write(2, b'%d ' % os.getpid())\n"
    )
    runs = [len(lab.call(lab.python, *flags, "-c", "").stderr.split()) for flags in ([], ["-I"])]
    once = len(lab.call(lab.python, "-c", "", env=native(lab)).stderr.split())
    assert runs == [once + 1, once + 1]


def native(lab):
    return {"LOCKSTEP_ENVIRONMENT": lab.prefix.resolve(), "LOCKSTEP_NUMERICS": "native"}


@pytest.mark.parametrize("folder", ["plain", "with space"])
def test_other_programs_never_get_the_libm(project, tmp_path, folder):
    lab = install(project)
    prefix = tmp_path / folder / "env"
    project.run("sync", "--prefix", prefix)
    own = tmp_path / "libown.so"
    shared_library(own, "int own;")
    code = "import math, os; print(math.erf(1), flush=True); os.system('cat /proc/self/maps; env')"
    shown = lab.call(prefix / "bin/python", "-c", code, env={"LD_PRELOAD": own}).stdout
    assert shown.startswith(f"{LOCKED_ERF}\n") and f"\nLD_PRELOAD={own}\n" in shown
    assert "libm-locked" not in shown and "LD_LIBRARY_PATH" not in shown
    assert "libm-locked" not in project.run("run", "cat", "/proc/self/maps").stdout


def test_only_the_libm_is_taken_from_its_package(project):
    lab = install(project)
    assert not list(project.cache.rglob("locale-archive"))
    assert not (lab.prefix / SYSROOT).exists()
    assert not list(lab.prefix.glob("conda-meta/sysroot*"))
    project.run("cache", "prune")
    project.run("cache", "check")
    project.run("sync", "--offline", "--prefix", project.root / "again")

    lab = install(project, conda=[f"sysroot_{HOST_SUBDIR}"])
    assert (lab.prefix / SYSROOT / "lib64/locale-archive").exists()
    assert state(lab, lab.python) == STRICT


def test_a_lost_libm_stops_the_program_until_it_is_repaired(project):
    lab = install(project)
    (lab.prefix / LIBM).unlink()
    assert "`lockstep verify --repair`" in lab.call(lab.python, "-c", STATE, expect=125).stderr
    project.run("verify", "--repair")
    assert state(lab, lab.python) == STRICT


def test_cache_check_finds_a_damaged_libm(project):
    install(project)
    (stored,) = project.cache.rglob("libm.so.6")
    stored.chmod(0o755)
    stored.write_bytes(stored.read_bytes()[::-1])
    project.run("cache", "check", expect=1)
    assert not stored.exists()


@pytest.mark.parametrize("size", [0, 40, 700])
def test_another_library_is_refused(project, size):
    project.conda_forge.add(libm_package(libm_bytes()[:size]))
    project.manifest(numerics="strict")
    project.run("lock")
    assert "not the math library" in project.run("sync", expect=2).stderr
    assert not project.prefix().exists()


@pytest.mark.parametrize("option", ["-I", "-E", "-R"])
def test_a_python_that_orders_sets_at_random_may_not_compute(project, option):
    lab = install(project)
    assert lab.call(lab.python, option, "-c", "print(1)").stdout == "1\n"
    assert f"`{option}`" in lab.call(lab.python, option, "-c", STATE, expect=125).stderr


def test_an_embedded_python_is_told_how_to_start(project):
    lab = install(project)
    # The hook knows a Python that it can start again by the name of its file.
    real = os.path.realpath(sys.executable)
    program = shutil.copy(real, project.root / "solver")
    env = {"LD_LIBRARY_PATH": f"{os.path.dirname(real)}/../lib"}
    embedded = ["bash", "-c", f'exec -a {lab.python} {program} "$@"', "bash"]
    assert "`lockstep run`" in lab.call(*embedded, "-c", STATE, env=env, expect=125).stderr
    refusal = lab.call("lockstep", "run", *embedded, "-c", STATE, env=env, expect=125).stderr
    (line,) = re.findall(r"`(lockstep run env .*) PROGRAM`", refusal)
    assert state(lab, *shlex.split(line), *embedded, env=env) == STRICT

    # A .pth file that is read before lockstep's loads a library.
    shared_library(project.root / "libopenblas.so", "int early;")
    early = "import ctypes; ctypes.CDLL('./libopenblas.so')"
    (project.site_packages() / "0-first.pth").write_text(early)
    assert "loaded before" in lab.call(*embedded, "-c", "", env=env, expect=125).stderr
    assert state(lab, lab.python) == STRICT


def test_deterministic_false_allows_any_operator(project):
    lab = install(project)
    failed = lab.call(lab.python, "-c", "import torch; torch.put()", expect=1)
    (line,) = re.findall(r"set `(.*?)` beside it", failed.stderr)
    project.manifest_path.write_text(f"{line}\n{project.manifest_path.read_text()}")
    project.run("lock")
    project.python("import torch; torch.put()")
    assert state(lab, lab.python) == {**STRICT, "deterministic": False}


def test_fewer_cores_than_threads_get_a_note(project):
    install(project, threads=1000)
    result = project.run("run", "printenv", "MKL_NUM_THREADS", "MKL_DYNAMIC", "OMP_DYNAMIC")
    assert result.stdout.split() == ["1000", "false", "false"]
    assert "`threads = 1000`, but only" in result.stderr
    install(project, threads=1)
    assert project.run("run", "true").stderr == ""


def test_every_openblas_gets_more_threads_than_cores(project):
    lab = install(project, threads=1000)
    source = """
int openblas_get_parallel(void) { return 1; }
int printf(const char*, ...);
void openblas_set_num_threads(int count) { printf("%d ", count); }
"""
    copies = [project.root / f"libopenblas{number}.so" for number in (1, 2)]
    for path in copies:
        shared_library(path, source)
    env = {"LD_PRELOAD": ":".join(map(str, copies))}
    assert lab.call(lab.python, "-c", "import ctypes", env=env).stdout == "1000 1000 "


@pytest.mark.skipif(HOST_SUBDIR != "linux-64", reason="the names are those of x86")
@pytest.mark.parametrize(
    "version, name, feature",
    [
        ("1.24.4", "DISABLE", "AVX512_SKX"),
        ("2.3.5", "ENABLE", "AVX2"),
        ("2.4.0", "ENABLE", "X86_V3"),
    ],
)
def test_numpy_is_held_in_the_words_of_its_version(project, version, name, feature):
    project.pypi.add(wheel("numpy", version))
    install(project, "numpy")
    loose = dict.fromkeys(("NPY_ENABLE_CPU_FEATURES", "NPY_DISABLE_CPU_FEATURES"), "SSE41")
    lines = project.run("run", "env", env=loose).stdout.splitlines()
    (line,) = [each for each in lines if each.startswith("NPY_")]
    assert line.startswith(f"NPY_{name}_CPU_FEATURES=") and feature in re.split("[= ]", line)


def test_an_image_and_a_pack_are_strict(project, tmp_path):
    lab = install(project)
    base = write_archive(tmp_path / "base.tar", oci_files([system_layer()]))
    prefix = tmp_path / "inside"
    project.run("image", "--format", "oci", "--base", base, "--prefix", prefix, "--out", "env.tar")
    root = OciArchive(project.root / "env.tar").unpack(tmp_path / "root")
    (root / prefix.relative_to("/")).rename(prefix)
    assert state(lab, prefix / "bin/python") == STRICT
    project.run("verify", "--prefix", prefix)

    project.run("pack", "--out", "env.pack")
    bare = {"LOCKSTEP_CACHE_DIR": tmp_path / "empty"}
    project.run("sync", "--offline", "--from", "env.pack", "--prefix", tmp_path / "far", env=bare)
    assert state(lab, tmp_path / "far/bin/python") == STRICT


@pytest.mark.parametrize("layout", [{}, {"layout": "single-file"}])
def test_a_copy_on_a_jobs_node_is_strict(project, layout):
    install(project, **layout)
    code = f"{STATE}print(torch.__file__)"
    shared = SharedFileSystem(project.root)
    shared.run(project, "sync")
    result, _ = shared.run(project, "run", "python", "-c", code, env=job())
    seen, path = result.stdout.splitlines()
    assert json.loads(seen) == STRICT
    assert path.startswith(str(node_disk(project)))


@pytest.mark.parametrize("numerics", ["strict", "native"])
def test_the_modes_of_bench_ignore_the_projects_own(project, numerics):
    lab = install(project, numerics=numerics)
    script = project.root / "launch.sh"
    script.write_text(f'"$1" -c {shlex.quote(STATE)} >state.json; exit 1')
    seen = {}
    for mode in ("strict", "native"):
        words = ("bench", "--mode", mode, "--runner", "python", "--launcher", f"sh {script}")
        project.run(*words, env=lab.activated(), expect=2)
        seen[mode] = json.loads((project.root / "state.json").read_text())
    hosts = math.erf(1)
    assert seen["strict"] == {**STRICT, "erf": LOCKED_ERF if numerics == "strict" else hosts}
    loose = {"erf": hosts, "random": 1, "deterministic": False, "threads": None}
    assert seen["native"] == {**STRICT, **loose}
