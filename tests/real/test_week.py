"""A week of a researcher's work on real packages, from `init --pyproject` to an image."""

import subprocess

import pytest

from tests.real.jupyter import JupyterServer
from tests.support.images import OciArchive, oci_files, system_layer, write_archive
from tests.support.repositories import commit, git, write_files

pytestmark = [pytest.mark.real, pytest.mark.daily]

PYPROJECT = """\
[project]
name = "thesis"
version = "0.1.0"
requires-python = ">=3.12"
dependencies = [
    "einops",  # for the attention layer
]

[project.scripts]
train = "thesis.train:main"

[dependency-groups]
dev = ["pytest"]

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
TRAIN = """\
import einops
import torch

SCALE = 1


def total():
    return SCALE * int(einops.reduce(torch.ones(2, 3), "a b ->", "sum"))


def main():
    print(total())
"""
FILES = {
    "pyproject.toml": PYPROJECT,
    ".gitignore": "checkpoints/\n__pycache__/\n",
    "src/thesis/__init__.py": "",
    "src/thesis/train.py": TRAIN,
    "tests/test_train.py": "from thesis import train\n\ndef test(): assert train.total() == 6\n",
    "checkpoints/last.pt": "weights",
}


def start_the_project(project, scratch):
    write_files(project.root, FILES)
    project.env["LOCKSTEP_ENVS_DIR"] = scratch
    project.run("init", "--pyproject", "--conda", "pytorch==2.10.0")
    assert not project.manifest_path.exists()
    assert "1 passed" in project.run("run", "pytest", "-q").stdout
    assert project.prefix().resolve().is_relative_to(scratch)
    write_files(project.root, {"src/thesis/train.py": TRAIN.replace("SCALE = 1", "SCALE = 2")})
    edited = project.run("run", "train")
    assert (edited.stdout, edited.stderr) == ("12\n", "")


def work_in_a_notebook(project):
    project.run("add", "--dev", "jupyter-server", "ipykernel")
    with JupyterServer(
        project, [project.program, "--no-config", "run", "jupyter-server"]
    ) as server:
        kernel = server.start_kernel()
        assert kernel.run("from thesis import train; train.main()").output == "12\n"
        assert "`lockstep add tabulate`" in kernel.run("%pip install tabulate").output
        assert kernel.run("import tabulate").error == "ModuleNotFoundError"
        project.run("add", "tabulate")
        kernel.restart()
        assert kernel.run("import tabulate").error is None
    assert "# for the attention layer" in (project.root / "pyproject.toml").read_text()


def filelock_version(project):
    return next(each["version"] for each in project.listed() if each["name"] == "filelock")


def merge_a_branch(project):
    """One branch moves torch's `filelock` back, and the other adds a group."""
    newest = filelock_version(project)
    commit(project.root)
    git(project.root, "checkout", "--quiet", "-b", "plots")
    project.run("add", "--group", "plots", "humanize")
    commit(project.root)
    git(project.root, "checkout", "--quiet", "main")
    project.run("lock", "--upgrade-package", "filelock<4")
    older = filelock_version(project)
    commit(project.root)
    with pytest.raises(AssertionError):
        git(project.root, "merge", "plots")
    assert "`lockstep lock`" in project.run("run", "train", expect=125).stderr
    project.run("lock")
    commit(project.root)
    assert filelock_version(project) == older != newest
    project.run("run", "--group", "plots", "python", "-c", "import humanize")
    behind = {each["name"]: each["newest"] for each in project.run("outdated", "--json").json}
    assert behind["filelock"] == newest


def ship_an_image(project, folder):
    base = write_archive(folder / "base.tar", oci_files([system_layer()]))
    prefix = folder / "opt/env"
    options = ("--base", base, "--prefix", prefix, "--no-compile", "--slim")
    project.run("image", "--format", "oci", "--out", folder / "thesis.tar", *options)
    OciArchive(folder / "thesis.tar").unpack(folder / "root")
    (folder / "root" / prefix.parent.relative_to("/")).rename(prefix.parent)
    project.root.rename(folder / "out of sight")
    assert subprocess.check_output([prefix / "bin/train"], text=True) == "12\n"
    (site,) = prefix.glob("lib/python3.??/site-packages")
    installed = {path.name for path in site.iterdir()}
    assert {"thesis", "tabulate", "torch"} <= installed
    assert not installed & {"pytest", "ipykernel", "jupyter_server", "humanize"}
    assert not list(prefix.rglob("last.pt"))


def test_a_week_of_work(example, tmp_path):
    project = example("quickstart", lock=False)
    project.manifest_path.unlink()
    start_the_project(project, tmp_path / "scratch")
    work_in_a_notebook(project)
    merge_a_branch(project)
    ship_an_image(project, tmp_path)
