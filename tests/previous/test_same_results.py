"""This build and an earlier one, LOCKSTEP_PREVIOUS, give the same results. Each runs the same
commands in the same folder, from an empty cache. Run by scripts/test-previous."""

import hashlib
import os
import random
import re
import shutil
import subprocess

import pytest

from bench.peers import BACKTRACKING_SET, CONDA_SET, CUDA_SET, WHEEL_SET
from tests.previous.random_projects import fill_sources, random_settings
from tests.support import PROGRAM, ROOT
from tests.support.images import oci_files, system_layer, write_archive
from tests.support.mixed_project import lock_mixed, lock_source_packages

pytestmark = pytest.mark.previous

EXPORTS = ["pylock", "requirements", "conda-explicit", "conda-lock", "environment"]
READING = [["list", "--json"], ["tree"], *(["export", "--format", name] for name in EXPORTS)]


class Record:
    """What one program printed and wrote."""

    def __init__(self, project):
        self.project = project
        self.entries = []

    def run(self, *args, writes=None):
        result = self.project.run(*args, expect=None)
        said = re.sub(r"[\d.]+ m?s\b", "TIME", result.stdout + result.stderr)
        file = self.project.root / (writes or "lockstep.lock")
        content = file.read_bytes() if file.exists() else b""
        self.entries.append((args, result.code, said, hashlib.sha256(content).hexdigest()))
        return result.code == 0

    def ship(self):
        base = write_archive(self.project.home / "base.tar", oci_files([system_layer()]))
        image = ["image", "--format", "oci", "--base", base, "--no-compile", "--out", "env.tar"]
        return all(
            [
                self.run("sync", "--target", "cpu", "--quiet"),
                self.run("verify", "--target", "cpu", "--json"),
                self.run("pack", "--out", "env.pack", "--quiet", writes="env.pack"),
                self.run(*image, "--target", "cpu", "--quiet", writes="env.tar"),
            ]
        )


def assert_same(project, steps):
    start = project.root.with_name("start")
    shutil.copytree(project.root, start)
    records = []
    for program in (os.environ["LOCKSTEP_PREVIOUS"], PROGRAM):
        subprocess.run(["chmod", "-R", "u+w", project.root.parent], check=True)
        for folder in (project.root, project.cache):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(start, project.root)
        project.program = program
        records.append(Record(project))
        steps(records[-1])
    for before, after in zip(*(record.entries for record in records), strict=True):
        assert after == before


@pytest.mark.parametrize("seed", range(500))
def test_a_random_project(project, seed):
    dice = random.Random(seed)
    fill_sources(project, dice)
    first, second = random_settings(dice), random_settings(dice)

    def steps(record):
        project.manifest(**first)
        if not record.run("lock"):
            return
        shutil.copy(project.lock_path, project.root / "first.lock")
        record.run(*READING[seed % len(READING)], "--target", "cpu")
        if seed % 20 == 0:
            record.ship()
        project.manifest(**{**second, "pypi": first["pypi"][1:] + second["pypi"]})
        if record.run("lock") and seed % 5 == 0:
            record.run("diff", "first.lock", "lockstep.lock")

    assert_same(project, steps)


@pytest.mark.parametrize("lock", [lock_mixed, lock_source_packages])
def test_every_kind_of_package(project, lock):
    lock(project)
    project.lock_path.unlink()

    def steps(record):
        assert record.run("lock")
        for command in READING:
            record.run(*command)
        assert record.ship()

    assert_same(project, steps)


@pytest.mark.parametrize("request_", ["torch==2.10.0", "torchvision", "torch==1.0", "poptorch"])
@pytest.mark.parametrize(
    "target",
    [{}, {"cuda": "12.6"}, {"cuda": "11.0"}, {"rocm": "7.1"}, {"platform": "linux-ppc64le"}],
)
def test_the_choice_of_torch(project, torch_sources, request_, target):
    project.manifest(pypi=[request_], targets={"main": target})
    assert_same(project, lambda record: record.run("lock"))


@pytest.fixture
def real(project):
    url = os.environ["RECORDED_MIRROR_URL"]
    project.mirrors |= {"pypi": f"{url}/pypi/simple", "conda-forge": f"{url}/conda-forge"}
    project.env["SSL_CERT_FILE"] = os.environ["SSL_CERT_FILE"]
    project.timeout = 900
    return project


@pytest.mark.parametrize(
    "requests",
    [{"conda": [CONDA_SET]}, {"pypi": CUDA_SET}, {"pypi": WHEEL_SET}, {"pypi": BACKTRACKING_SET}],
)
def test_a_real_set(real, requests):
    system = {"interpreter": "system", "torch_backend": "pypi"} if "pypi" in requests else {}
    real.manifest(**requests, **system)

    def steps(record):
        assert record.run("lock")
        for command in READING:
            record.run(*command)

    assert_same(real, steps)


def test_the_real_quickstart(real):
    shutil.copy(ROOT / "examples/quickstart/lockstep.toml", real.root)

    def steps(record):
        assert record.run("lock")
        shutil.copy(ROOT / "examples/quickstart/lockstep.lock", real.root)
        assert record.ship()

    assert_same(real, steps)
