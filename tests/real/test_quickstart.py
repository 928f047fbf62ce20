"""conda-forge's real pytorch beside real wheels."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from tests.support import PROGRAM, ROOT, snapshot, to_toml, wheel

pytestmark = pytest.mark.real

NOBODY = 65534


def run_demo(project, folder, **user):
    """Runs scripts/demo in a copy of what it needs, so that the checkout stays as it is."""
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    shutil.copytree(project.root, folder / "examples/quickstart")
    variables = {
        "LOCKSTEP_PROGRAM": PROGRAM,
        "SSL_CERT_FILE": shutil.copy(project.env["SSL_CERT_FILE"], folder),
        "HOME": folder,
        "TMPDIR": folder,
        "LOCKSTEP_CACHE_DIR": None,
    }
    for path in [folder, *folder.rglob("*")] if user else []:
        os.chown(path, user["user"], user["group"])
    done = subprocess.run(
        [folder / "scripts/demo", "--no-config"],
        cwd=folder,
        env=project.environment(variables),
        capture_output=True,
        text=True,
        **user,
    )
    assert done.returncode == 0, done.stderr
    assert "torch 2.10.0 on Python 3.12" in done.stdout
    assert float(re.search(r"accuracy on 1000 new images: ([\d.]+)%\n", done.stdout)[1]) > 95
    assert "strict: identical (workloads: 38 identical)" in done.stdout
    lock = "examples/quickstart/lockstep.lock"
    assert (folder / lock).read_bytes() == (ROOT / lock).read_bytes()


def test_the_demo_ends_with_torch_computing(example, tmp_path):
    run_demo(example("quickstart"), tmp_path / "clone")


@pytest.mark.skipif(os.geteuid() != 0, reason="the other demo test already runs without root")
def test_the_demo_needs_no_root(example):
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    if subprocess.run(["/usr/bin/test", "-x", PROGRAM], cwd="/", **user).returncode:
        pytest.skip("the program lies in a folder that only root may enter")
    with tempfile.TemporaryDirectory() as folder:
        run_demo(example("quickstart"), Path(folder), **user)


@pytest.mark.parametrize("name", ["quickstart", "pypi-cuda"])
def test_the_committed_lock_is_fresh(example, name):
    project = example(name)
    committed = project.lock_path.read_bytes()
    project.run("lock", "--check", "--offline")
    project.run("lock", "--offline")
    assert project.lock_path.read_bytes() == committed


def test_wheels_that_need_torch_bring_no_second_torch(example):
    project = example("quickstart", lock=False)
    project.run("lock")
    packages = project.packages()
    assert (packages["pytorch"]["kind"], packages["pytorch"]["version"]) == ("conda", "2.10.0")
    assert "cpu" in packages["pytorch"]["file"]
    wheels = {name for name, package in packages.items() if package["kind"] == "wheel"}
    assert wheels >= {"einops", "torchinfo", "torchmetrics"}
    assert not [name for name in packages if re.match(r"torch$|triton|nvidia|cuda", name)]


def test_the_lock_is_the_same_with_a_cold_and_a_warm_cache(example):
    project = example("quickstart", lock=False)
    project.run("lock")
    cold = project.lock_path.read_bytes()
    project.lock_path.unlink()
    project.run("lock")
    assert project.lock_path.read_bytes() == cold


def require_old_filelock(project):
    lab = project.index("lab").add(wheel("legacy", requires=["filelock<4", "torch"]))
    settings = tomllib.loads(project.manifest_path.read_text())
    settings |= {"indexes": ["lab", "pypi"], "sources": {"lab": lab.url}}
    settings["pypi"].append("legacy")
    project.manifest(to_toml(settings))


@pytest.mark.parametrize("previous_lock", [False, True])
def test_a_wheel_holds_back_the_filelock_of_condas_pytorch(example, previous_lock):
    project = example("quickstart", lock=previous_lock)
    require_old_filelock(project)
    project.run("lock")
    packages = project.packages()
    assert packages["filelock"]["kind"] == "conda"
    assert packages["filelock"]["version"].startswith("3.")
    assert packages["pytorch"]["version"] == "2.10.0"
    assert "torch" not in packages


def test_one_filelock_and_one_torch_are_installed(example):
    project = example("quickstart")
    assert int(project.versions()["filelock"].split(".")[0]) >= 4
    require_old_filelock(project)
    project.run("lock")
    project.run("sync")
    found = project.python(
        "import filelock, legacy, torch\n"
        "from importlib.metadata import distributions\n"
        "print(filelock.__version__, torch.__version__)\n"
        "print(*(len(list(distributions(name=name))) for name in ('filelock', 'torch')))"
    )
    assert found.split() == [project.versions()["filelock"], "2.10.0", "1", "1"]

    pip = [sys.executable, "-m", "pip", "--isolated", "--python", project.prefix() / "bin/python"]
    refused = subprocess.run(
        [*pip, "install", "--no-index", "extra"],
        env=project.environment(),
        capture_output=True,
        text=True,
    )
    assert "externally-managed-environment" in refused.stderr
    assert "lockstep add" in refused.stderr


def test_installs_from_separate_caches_are_the_same_byte_for_byte(example, tmp_path):
    project = example("quickstart")
    project.run("sync", "--locked")
    first = snapshot(project.prefix())
    assert "lib/libtorch_cpu.so" in first
    (project.root / ".lockstep").rename(tmp_path / "first")
    project.run(
        "sync", "--locked", env={"LOCKSTEP_CACHE_DIR": tmp_path / "other-cache"}, umask=0o077
    )
    second = snapshot(project.prefix())
    different = [path for path in first | second if first.get(path) != second.get(path)]
    assert not different, different[:20]
