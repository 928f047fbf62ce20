"""Builds from Debian's packages: for this machine, and for Power and Arm under qemu-user."""

import shlex
import shutil

import pytest

from tests.release.builds import UNOPTIMISED, output, run_quickstart
from tests.support import ROOT

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def native():
    folder = ROOT / "build-debian"
    variables = {"LOCKSTEP_TOOLCHAIN": "apt", "LOCKSTEP_BUILD_DIR": str(folder), **UNOPTIMISED}
    output(ROOT / "scripts/bootstrap", **variables)
    return folder / "lockstep"


def test_the_native_build_runs_the_quickstart(native, tmp_path):
    run_quickstart(native, tmp_path)


@pytest.mark.parametrize(
    ("arch", "targets"),
    [
        ("ppc64le", {"power": "ibm-power", "rocketce": "open-ce"}),
        ("aarch64", {"gh200": "pytorch-cu128"}),
    ],
    ids=["ppc64le", "aarch64"],
)
def test_a_cross_build_writes_the_same_lock_and_installs_its_targets(
    arch, targets, native, project, torch_sources, tmp_path
):
    output(ROOT / "scripts/cross-build", arch, **UNOPTIMISED)
    folder = ROOT / f"build-{arch}"
    command = [f"qemu-{arch}", "-L", f"{folder}/sysroot", f"{folder}/lockstep"]
    emulated = tmp_path / "emulated"
    emulated.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    emulated.chmod(0o755)
    shutil.copy(ROOT / "examples/access/lockstep.toml", project.manifest_path)
    project.timeout = 900

    locks = []
    for program in (native, emulated):
        project.program = program
        project.lock_path.unlink(missing_ok=True)
        shutil.rmtree(project.cache, ignore_errors=True)
        project.run("lock")
        locks.append(project.lock_path.read_bytes())
    assert locks[0] == locks[1]

    for target, source in targets.items():
        project.run("sync", "--locked", "--target", target)
        assert project.run("verify", "--json", "--target", target).json["problems"] == []
        (module,) = project.prefix(target).glob("lib/python*/site-packages/torch/__init__.py")
        assert f'origin = "{source}"' in module.read_text()
    assert "linux-64" in project.run("sync", "--target", "cpu", expect=2).stderr
