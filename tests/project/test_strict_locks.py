"""What `lock` does for strict numerics: the libm, the settings and the choice of BLAS."""

import re
import shlex

import pytest

from tests.support import HOST_SUBDIR, conda, conda_python, record, wheel
from tests.support.strict import libm_package

only_x86 = pytest.mark.skipif(HOST_SUBDIR != "linux-64", reason="only x86 has MKL")


def libm_of(project, target="cpu"):
    return project.read_lock()["target"][target].get("libm")


def follow_hint(project, result):
    (command,) = re.findall(r"run `lockstep (.*?)`", result.stderr)
    return project.run(*shlex.split(command))


def test_a_strict_target_locks_one_build_of_the_libm(project):
    libm = libm_package()
    newer = record(libm.record["name"], "2.39", build_number=6, noarch="generic")
    project.conda_forge.add(libm, newer)
    targets = {"cpu": {}, "fast": {"numerics": "native"}}
    project.manifest(numerics="strict", threads=4, targets=targets)
    assert "warning" not in project.run("lock").stderr
    assert (libm_of(project)["sha256"], libm_of(project, "fast")) == (libm.sha256, None)
    assert project.read_lock()["target"]["cpu"]["threads"] == 4
    assert list(project.packages("cpu")) == ["python"]
    written = project.lock_path.read_bytes()
    project.run("lock", "--upgrade")
    assert project.lock_path.read_bytes() == written

    project.manifest(numerics="strict", threads=8, targets=targets)
    assert "`threads` changed from `4` to `8`" in project.run("lock", "--check", expect=1).stderr
    project.manifest(targets=targets)
    project.run("lock")
    assert libm_of(project) is None
    project.manifest(numerics="strict", targets=targets)
    assert "Locked the libm" in project.run("lock").stderr


def test_a_lock_without_a_libm_gets_one_only_when_asked(project):
    project.pypi.add(wheel("app", "1"))
    project.manifest(numerics="strict")
    assert "which no channel has" in project.run("lock").stderr
    project.conda_forge.add(libm_package())
    project.run("lock", "--check")
    assert project.python("import math; print(round(math.erf(1), 2))") == "0.84"
    assert "no locked libm" in project.run("add", "app", "--refresh").stderr
    assert libm_of(project) is None

    project.pypi.add(wheel("app", "2"))
    (project.root / "old.lock").write_bytes(project.lock_path.read_bytes())
    assert "warning" not in follow_hint(project, project.run("lock")).stderr
    assert libm_of(project) and project.versions()["app"] == "1"
    changed = project.run("diff", "old.lock", "lockstep.lock").stdout
    assert "only `lockstep.lock` locks a libm" in changed
    assert "libm" not in project.run("diff", "lockstep.lock", "lockstep.lock").stdout


def test_a_replaced_libm_is_taken_only_by_name(project):
    project.conda_forge.add(libm_package())
    project.manifest(numerics="strict")
    project.run("lock")
    other = libm_package(b"other")
    project.channel("conda-forge").add(conda_python(), other)
    follow_hint(project, project.run("lock", "--upgrade", expect=2))
    assert libm_of(project)["sha256"] == other.sha256


def test_a_merge_keeps_the_libm_that_one_side_added(project):
    project.pypi.add(wheel("app"))
    project.manifest(numerics="strict")
    project.run("lock")
    base = project.lock_path.read_text()
    project.conda_forge.add(libm_package())
    project.run("lock", "--upgrade-package", "libm")
    theirs = project.lock_path.read_text()
    project.lock_path.write_text(base)
    project.run("add", "app")
    ours = project.lock_path.read_text()
    project.lock_path.write_text(f"<<<<<<< a\n{ours}||||||| b\n{base}=======\n{theirs}>>>>>>> c\n")
    project.run("lock")
    assert libm_of(project) and "app" in project.versions()


def test_fetch_and_mirror_hold_the_libm(project, tmp_path):
    project.conda_forge.add(libm_package())
    project.manifest(numerics="strict", conda=[f"sysroot_{HOST_SUBDIR}"])
    project.run("lock")
    project.run("fetch")
    project.run("sync", "--offline")

    project.manifest(numerics="strict")
    project.run("lock")
    project.run("mirror", tmp_path / "mirror")
    assert list((tmp_path / "mirror").rglob(libm_package().filename))


def test_an_old_glibc_does_without_the_libm(project):
    project.conda_forge.add(libm_package())
    project.manifest(numerics="strict", targets={"cpu": {"glibc": "2.17"}})
    assert "needs glibc 2.26" in project.run("lock").stderr
    assert libm_of(project) is None


def test_the_systems_python_can_do_without_a_channel(project):
    project.mirrors["conda-forge"] = project.dead_url
    project.manifest(numerics="strict", interpreter="system")
    assert "set `channels = []`" in project.run("lock", expect=2).stderr
    project.manifest(numerics="strict", interpreter="system", channels=[])
    assert "no locked libm" in project.run("lock").stderr


@pytest.mark.parametrize("threads", [0, -1, 1.5, "auto", True, 10**6, [2]])
def test_threads_must_be_a_count(project, threads):
    project.manifest(numerics="strict", threads=threads)
    assert "`threads = 8`" in project.run("lock", expect=2).stderr
    assert not project.lock_path.exists()


def test_threads_without_a_strict_target_are_pointed_out(project):
    project.manifest(threads=4)
    assert "`threads` has no effect" in project.run("lock").stderr


def publish_torch(project, *blases):
    project.index("pytorch-cpu").add(wheel("torch", "2.10.0+cpu"))
    project.conda_forge.add(conda("mkl"), conda("openblas"), libm_package())
    for number, blas in enumerate(blases):
        build = {"build": f"cpu_{blas}_{number}", "build_number": number}
        project.conda_forge.add(record("pytorch", "2.10.0", depends=["python", blas], **build))


def torch_build(project, *words, **settings):
    project.manifest(**settings)
    project.run("lock", *words)
    (torch,) = [each for each in project.listed() if each["project"] == "torch"]
    return torch["build"] or torch["version"]


@only_x86
@pytest.mark.parametrize(
    "asked, native", [({"conda": ["pytorch"]}, "cpu_mkl_1"), ({"pypi": ["torch"]}, "2.10.0+cpu")]
)
def test_a_new_strict_lock_prefers_openblas(project, asked, native):
    publish_torch(project, "openblas", "mkl")
    assert torch_build(project, **asked) == native
    project.manifest(**asked, numerics="strict")
    assert "`lockstep lock --upgrade` prefers" in project.run("lock").stderr
    assert torch_build(project, **asked, numerics="strict") == native
    assert torch_build(project, "--upgrade", **asked, numerics="strict") == "cpu_openblas_0"
    assert torch_build(project, **asked, numerics="strict", threads=2) == "cpu_openblas_0"


@only_x86
@pytest.mark.parametrize(
    "asked, blases, build",
    [
        ({"conda": ["pytorch", "mkl"]}, ("openblas", "mkl"), "cpu_mkl_1"),
        ({"pypi": ["torch"], "torch_backend": "cpu"}, ("openblas",), "2.10.0+cpu"),
        ({"pypi": ["torch==2.10.0+cpu"]}, ("openblas",), "2.10.0+cpu"),
        ({"pypi": ["torch"]}, ("mkl",), "2.10.0+cpu"),
        ({"pypi": ["torch"]}, (), "2.10.0+cpu"),
    ],
)
def test_openblas_is_only_a_preference(project, asked, blases, build):
    publish_torch(project, *blases)
    assert torch_build(project, **asked, numerics="strict") == build


@only_x86
def test_openblas_is_no_reason_for_an_older_torch(project):
    publish_torch(project)
    project.pypi.add(wheel("torch", "2.9.0"), wheel("torch", "2.10.0"))
    older = {"depends": ["python", "openblas"], "build": "cpu_openblas_0"}
    project.conda_forge.add(record("pytorch", "2.9.0", **older))
    strict = {"pypi": ["torch"], "numerics": "strict"}
    project.manifest(**strict)
    (line,) = re.findall(r"`(.*?)` takes the older 2.9.0", project.run("lock").stderr)
    assert project.versions()["torch"] == "2.10.0+cpu"
    project.manifest_path.write_text(f"{line}\n{project.manifest_path.read_text()}")
    project.run("lock")
    assert project.versions()["pytorch"] == "2.9.0"

    # Once it is locked, only an upgrade moves it.
    assert torch_build(project, **strict, threads=2) == "cpu_openblas_0"
    assert torch_build(project, "--upgrade-package", "torch", **strict) == "2.10.0+cpu"

    project.mirrors["pytorch-cpu"] = project.dead_url
    project.lock_path.unlink()
    assert torch_build(project, pypi=["torch<2.10"], numerics="strict") == "cpu_openblas_0"


@only_x86
def test_an_ipu_target_keeps_the_wheel(project):
    publish_torch(project, "openblas")
    targets = {"ipu": {"ipu": "3.4"}}
    assert torch_build(project, pypi=["torch"], numerics="strict", targets=targets) == "2.10.0+cpu"
