"""PyPI's real torch with its NVIDIA wheels, in both interpreter modes. Needs no GPU."""

import json
import subprocess
import sys
from urllib.parse import unquote

import pytest

from scripts.mirror.wheels import pip_target_options

pytestmark = [pytest.mark.real, pytest.mark.large]


def pip(project, *args):
    variables = {"PIP_CONFIG_FILE": "/dev/null", "PIP_CERT": project.env["SSL_CERT_FILE"]}
    done = subprocess.run(
        [sys.executable, "-m", "pip", "--disable-pip-version-check", *args],
        env=project.environment(variables),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def lock_for_the_system_interpreter(project):
    project.manifest('interpreter = "system"\n' + project.manifest_path.read_text())
    project.run("lock")


@pytest.mark.parametrize("interpreter", ["conda", "system"])
def test_torch_installs_computes_and_passes_pip_check(example, interpreter):
    project = example("pypi-cuda")
    if interpreter == "system":
        lock_for_the_system_interpreter(project)
    assert ("python" in project.packages("gpu")) == (interpreter == "conda")
    project.run("sync", "--locked", "--target", "gpu")

    printed = project.run("run", "--target", "gpu", "python", "solve.py").stdout
    assert printed.startswith("torch 2.10.0+cu128, built for CUDA 12.8")
    assert "NumPy confirms the solution" in printed

    python = project.prefix("gpu") / "bin/python"
    assert "torch==2.10.0" in pip(project, "--python", python, "freeze").split()
    assert pip(project, "--python", python, "check") == "No broken requirements found.\n"


def test_the_system_interpreter_gets_the_files_that_pip_picks(example):
    project = example("pypi-cuda", lock=False)
    lock_for_the_system_interpreter(project)
    options = ["--dry-run", "--ignore-installed", "--quiet", "--report", "-", "--no-cache-dir"]
    options += ["--index-url", project.mirrors["pypi"], *pip_target_options("3.12")]
    report = json.loads(pip(project, "install", *options, "torch==2.10.0", "numpy"))
    downloads = [item["download_info"] for item in report["install"]]
    picked = {
        unquote(download["url"].rpartition("/")[2]): download["archive_info"]["hashes"]["sha256"]
        for download in downloads
    }
    assert any(name.startswith("nvidia_cudnn") for name in picked)
    assert {package["file"]: package["sha256"] for package in project.listed("gpu")} == picked
