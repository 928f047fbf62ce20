"""Which build of torch a target gets, through the real program and stand-in sources."""

import pytest

from tests.support import PYTHON, conda, faults, wheel
from tests.support.torch_sources import torch_wheel
from tests.torch.support import A100, ARM, GH200, PIN, V100, X86, lock, torch_of

pytestmark = pytest.mark.usefixtures("torch_sources")


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (X86, ("2.10.0+cpu", "pytorch-cpu", "cpu")),
        (ARM, ("2.10.0+cpu", "pytorch-cpu", "cpu")),
        ({"platform": "osx-arm64"}, ("2.10.0", "pytorch-cpu", "cpu")),
        (A100, ("2.10.0", "pypi", "cu128")),
        (V100, ("2.10.0", "pypi", "cu128")),
        ({**A100, "cuda": "13.1"}, ("2.10.0+cu130", "pytorch-cu130", "cu130")),
        ({**A100, "cuda": "12.2"}, ("2.10.0+cu126", "pytorch-cu126", "cu126")),
        (GH200, ("2.10.0+cu128", "pytorch-cu128", "cu128")),
        ({**A100, "platform": "win-64"}, ("2.10.0+cu128", "pytorch-cu128", "cu128")),
        ({**X86, "rocm": "7.1"}, ("2.10.0+rocm7.1", "pytorch-rocm7.1", "rocm7.1")),
        ({**X86, "rocm": "6.4"}, ("2.10.0+rocm7.0", "pytorch-rocm7.0", "rocm7.0")),
        ({**X86, "glibc": "2.17"}, ("2.10.0", "conda-forge", "conda")),
        ({**A100, "glibc": "2.17", "python": "3.13"}, ("2.10.0", "conda-forge", "conda")),
        ({**A100, "torch-backend": "cu126"}, ("2.10.0+cu126", "pytorch-cu126", "cu126")),
        ({**A100, "torch-backend": "cpu"}, ("2.10.0+cpu", "pytorch-cpu", "cpu")),
        ({**X86, "torch-backend": "pypi"}, ("2.10.0", "pypi", "pypi")),
        ({**X86, "torch-backend": "conda"}, ("2.10.0", "conda-forge", "conda")),
        ({**A100, "pypi": ["torch==2.10.0+cu126"]}, ("2.10.0+cu126", "pytorch-cu126", "cu126")),
        ({**X86, "indexes": ["pytorch-cu126", "pypi"]}, ("2.10.0+cu126", "pytorch-cu126", "cu126")),
        ({**X86, "package-index": {"torch": "pypi"}}, ("2.10.0", "pypi", "pypi")),
        ({**X86, "conda": ["pytorch==2.10.0"]}, ("2.10.0", "conda-forge", "conda")),
    ],
    ids=str,
)
def test_a_pinned_torch_comes_from_one_source(project, torch_sources, target, expected):
    assert torch_of(lock(project, target, pypi=PIN)) == expected
    variants = {expected[1].removeprefix("pytorch-")} - {"pypi", "conda-forge"}
    assert torch_sources.contacted() == variants
    project.run("lock", "--check", "--offline")


@pytest.mark.parametrize(
    ("target", "requirement", "expected"),
    [
        (X86, "torch", ("2.11.0+cpu", "pytorch-cpu", "cpu")),
        (A100, "torch", ("2.11.0+cu128", "pytorch-cu128", "cu128")),
        (A100, "torch>=2.9,<2.11", ("2.10.0", "pypi", "cu128")),
        (V100, "torch", ("2.11.0+cu126", "pytorch-cu126", "cu126")),
        ({**A100, "cuda": "13.0"}, "torch", ("2.11.0", "pypi", "cu130")),
        ({**X86, "glibc": "2.17"}, "torch", ("2.10.0", "conda-forge", "conda")),
        ({**X86, "glibc": "2.17"}, "torch<2.7", ("2.6.0+cpu", "pytorch-cpu", "cpu")),
        ({**V100, "torch-backend": "pypi"}, "torch", ("2.10.0", "pypi", "pypi")),
    ],
    ids=str,
)
def test_an_open_torch_takes_the_newest_release_with_a_build(
    project, target, requirement, expected
):
    assert torch_of(lock(project, target, pypi=[requirement])) == expected


def test_an_old_driver_is_told_why_it_misses_the_newest_release(project):
    project.pypi.add(torch_wheel("2.7.1", cuda="cu12"))
    result = lock(project, {**A100, "cuda": "11.8"}, pypi=["torch"])
    assert torch_of(result) == ("2.7.1+cu118", "pytorch-cu118", "cu118")
    assert "torch 2.11.0 was passed over for 2.7.1" in result.stderr
    assert "needs a driver for CUDA 12" in result.stderr


def test_a_relock_keeps_the_release_even_when_its_source_changes(project):
    lock(project, A100, pypi=PIN)
    assert torch_of(lock(project, A100, pypi=["torch", "tqdm"])) == ("2.10.0", "pypi", "cu128")
    moved = lock(project, {**A100, "cuda": "13.0"}, pypi=["torch"])
    assert torch_of(moved) == ("2.10.0+cu130", "pytorch-cu130", "cu130")
    upgraded = project.run("lock", "--json", "--upgrade-package", "torch")
    assert torch_of(upgraded) == ("2.11.0", "pypi", "cu130")


def test_a_dependency_on_torch_gets_the_backend_and_keeps_its_own_newest_version(
    project, torch_sources
):
    project.pypi.add(wheel("app", "1", requires=["torch"]), wheel("app", "2", requires=PIN))
    assert torch_of(lock(project, A100, pypi=["app"])) == ("2.10.0", "pypi", "cu128")
    assert project.versions("t")["app"] == "2"
    assert torch_sources.contacted() == set()
    assert torch_of(lock(project, X86, pypi=["app"])) == ("2.10.0+cpu", "pytorch-cpu", "cpu")


def test_no_index_hears_of_a_torch_that_is_not_needed(project, torch_sources):
    project.pypi.add(wheel("app", "1", requires=["torch"]), wheel("app", "2", extras={"ml": PIN}))
    assert torch_of(lock(project, X86, pypi=["app", 'torch; sys_platform == "win32"'])) is None
    assert torch_sources.contacted() == set()
    assert not project.server.requested("*/torch/")


def test_torch_that_conda_brings_meets_the_wheel_requirement(project, torch_sources):
    project.conda_forge.add(conda("trainer", subdir="linux-64", depends=["pytorch"]))
    result = lock(project, X86, pypi=PIN, conda=["trainer"])
    assert torch_of(result) == ("2.10.0", "conda-forge", "conda")
    assert "a conda package needs it" in result.stderr
    assert torch_sources.contacted() == set()


def test_the_family_follows_and_nothing_else_does(project):
    lock(project, GH200, pypi=[*PIN, "torchvision", "torchaudio"])
    packages = project.packages("t")
    followers = {name for name, each in packages.items() if each["source"] == "pytorch-cu128"}
    assert followers == {"torch", "torchvision", "torchaudio", "triton"}
    assert packages["torchvision"]["version"] == "0.25.0+cu128"
    assert packages["jinja2"]["version"] == "3.1.6"
    assert not project.server.requested("/whl/*/jinja2/")


def test_the_family_follows_to_conda(project):
    lock(project, {**X86, "glibc": "2.17"}, pypi=[*PIN, "torchvision"])
    assert project.packages("t")["torchvision"]["kind"] == "conda"


def test_a_cpu_target_downloads_no_cuda_and_runs(project):
    project.manifest(pypi=PIN)
    assert "because the target has no GPU" in project.run("lock").stderr
    assert "because the target has no GPU" in project.lock_path.read_text()
    assert not [name for name in project.versions() if name.startswith(("nvidia", "triton"))]
    assert project.python("import torch; print(torch.origin)") == "pytorch-cpu"


@pytest.mark.parametrize(
    ("target", "settings", "words"),
    [
        (GH200, {"pypi": PIN, "torch_backend": "pypi"}, "cannot use a GPU"),
        (GH200, {"pypi": PIN, "indexes": ["pypi", "ibm-power"]}, "cannot use a GPU"),
        (GH200, {"pypi": PIN, "package_index": {"torch": "pypi"}}, "cannot use a GPU"),
        (
            {**A100, "platform": "win-64"},
            {"pypi": PIN, "torch_backend": "pypi"},
            "cannot use a GPU",
        ),
        ({**A100, "glibc": "2.17"}, {"pypi": PIN}, "a CPU build"),
        (A100, {"conda": ["pytorch==2.10.0"]}, "a CPU build"),
        (A100, {"conda": ["torchvision"]}, "a CPU build"),
        (A100, {"pypi": PIN, "indexes": []}, "only as a CPU build"),
        (
            V100,
            {"pypi": PIN, "torch_backend": "cu130"},
            "no code for GPUs of compute capability 7.0",
        ),
        (A100, {"pypi": PIN, "torch_backend": "cu130"}, "needs a driver for CUDA 13"),
        (A100, {"pypi": PIN, "torch_backend": "rocm7.1"}, "cannot use NVIDIA GPUs"),
        ({**A100, "cuda": "11.8"}, {"pypi": PIN}, "needs a driver for CUDA 12"),
        ({**X86, "glibc": "2.17"}, {"pypi": PIN, "interpreter": "system"}, "glibc 2.28"),
    ],
    ids=str,
)
def test_a_build_that_cannot_serve_the_target_is_refused(project, target, settings, words):
    project.manifest(targets={"t": target}, **{**settings, "python": "3.12"})
    assert words in project.run("lock", expect=1).stderr
    assert not project.lock_path.exists()


def test_a_gpu_target_can_ask_for_condas_cpu_build(project):
    lock(project, A100, conda=["pytorch 2.10.0 cpu*"])
    assert "cpu_generic" in project.packages("t")["pytorch"]["file"]


def test_an_open_python_moves_to_the_one_with_a_cuda_build(project):
    lock(project, A100, conda=["pytorch"], python=None)
    assert "cuda129" in project.packages("t")["pytorch"]["file"]


def test_a_cuda_variant_on_a_cpu_target_is_a_warning(project):
    result = lock(project, X86, pypi=PIN, torch_backend="cu126")
    assert "warning: the target has no GPU" in result.stderr


def test_torch_from_find_links_is_left_alone(project, torch_sources):
    torch_wheel("2.10.0+site", PYTHON, "linux_x86_64").write(project.root / "wheels")
    result = lock(project, X86, pypi=PIN, find_links=["wheels"])
    assert torch_of(result) == ("2.10.0+site", "find-links:wheels", "custom")
    assert torch_sources.contacted() == set()


def test_an_unreachable_index_is_an_error_that_names_the_alternatives(project):
    project.server.fault("/whl/*", faults.status(401))
    project.manifest(pypi=PIN, targets={"cpu": X86})
    message = project.run("lock", expect=2).stderr
    for words in ("cannot read `pytorch-cpu`", 'torch-backend = "conda"', 'torch-backend = "pypi"'):
        assert words in message
    assert not project.lock_path.exists()


def test_an_index_that_forbids_everything_is_no_silent_switch(project):
    project.server.fault("/whl/*", faults.status(403))
    project.manifest(pypi=PIN, targets={"cpu": X86})
    message = project.run("lock", expect=2).stderr
    assert "cannot read `pytorch-cpu`" in message
    assert 'torch-backend = "conda"' in message
