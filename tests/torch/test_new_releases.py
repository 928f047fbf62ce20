"""Releases and variants of torch that the built-in table lacks, or that are laid out anew."""

import pytest

from tests.support import faults, sdist, wheel
from tests.support.scripted_builds import source_files
from tests.support.torch_sources import ARM, BUCKET, torch_wheel
from tests.torch.support import A100, GH200, PIN, V100, X86, lock, on_x86, origin, refusal, torch_of

pytestmark = pytest.mark.usefixtures("torch_sources")


@pytest.fixture
def newer(project, torch_sources):
    """PyPI's 2.89 and 2.90 are built for CUDA 13.2, and only 2.89 has other variants."""
    project.pypi.add(torch_wheel("2.89.0", cuda="cu132"), torch_wheel("2.90.0", cuda="cu132"))
    for variant in ("cu126", "cu130"):
        torch_sources.pytorch(variant).add(torch_wheel(f"2.89.0+{variant}", cuda=variant))


@pytest.mark.usefixtures("newer")
@pytest.mark.parametrize(
    ("target", "requirement", "expected", "asked"),
    [
        ({**A100, "cuda": "13.3"}, "torch", ("2.90.0", "pypi", "cu132"), set()),
        ({**A100, "cuda": "13.0"}, "torch==2.90.0", ("2.90.0", "pypi", "cu132"), None),
        ({**A100, "cuda": "13.0"}, "torch<2.90", ("2.89.0+cu130", "pytorch-cu130", "cu130"), None),
        (V100, "torch", ("2.89.0+cu126", "pytorch-cu126", "cu126"), {"cu126"}),
        ({**V100, "torch-backend": "pypi"}, "torch", ("2.10.0", "pypi", "pypi"), set()),
        (A100, "app", ("2.10.0", "pypi", "cu128"), set()),
    ],
    ids=str,
)
def test_a_release_is_worked_out_from_its_sources(
    project, torch_sources, target, requirement, expected, asked
):
    project.pypi.add(wheel("app", requires=PIN))
    assert torch_of(lock(project, target, pypi=[requirement])) == expected
    assert asked is None or torch_sources.contacted() == asked


@pytest.mark.usefixtures("newer")
def test_a_worked_out_release_is_kept_or_refused_like_any_other(project):
    message = refusal(project, A100, pypi=["torch==2.90.0"])
    assert "`cu132` needs a driver for CUDA 13" in message
    target = {**A100, "cuda": "13.2"}
    assert "worked out from its sources" in lock(project, target, pypi=["torch<2.90"]).stderr
    assert torch_of(lock(project, target, pypi=["torch", "tqdm"]))[0] == "2.89.0"


@pytest.mark.usefixtures("newer")
def test_an_index_that_is_down_does_not_decide_the_release(project):
    project.server.fault("/whl/cu126/*", faults.status(500))
    failed = lock(project, V100, expect=2, pypi=["torch"])
    assert "cannot read `pytorch-cu126`" in failed.stdout


def test_a_release_that_the_table_has_only_for_other_platforms(project, torch_sources):
    torch_sources.pytorch("cu128").add(torch_wheel("2.9.1+cu128", platform=ARM, cuda="cu128"))
    assert torch_of(lock(project, GH200, pypi=["torch==2.9.1"]))[0] == "2.9.1+cu128"


def test_a_release_that_tells_nothing_is_not_guessed(project, torch_sources):
    project.pypi.add(torch_wheel("2.14.0", cuda="cu130"), torch_wheel("2.90.0"))
    target = {**A100, "cuda": "13.0"}
    result = lock(project, target, pypi=["torch"])
    assert torch_of(result) == ("2.14.0", "pypi", "cu130")
    assert "torch 2.90.0 was passed over" in result.stderr

    failed = lock(project, target, expect=1, pypi=["torch==2.90.0"])
    assert "missing from lockstep's table" in failed.stdout
    assert "[[torch-builds]]" in failed.json["error"]["hint"]

    row = 'release = "2.90"\nplatform = "linux-64"\nvariant = "cu130"\non-pypi = true\n'
    project.manifest(f"{project.manifest_path.read_text()}\n[[torch-builds]]\n{row}")
    assert torch_of(project.run("lock", "--json")) == ("2.90.0", "pypi", "cu130")


@pytest.mark.parametrize(
    ("release", "settings"),
    [("2.14.0", {}), ("2.90.0", {}), ("2.14.0", {"package_index": {"torch": "pytorch-rocm7.14"}})],
    ids=str,
)
def test_the_rocm_sdk_comes_from_torchs_index(project, torch_sources, release, settings):
    parts = ["rocm-sdk-core", "rocm-sdk-device-gfx9999"]
    needs = [f"{part}==7.14.0" for part in parts]
    rocm = sdist("rocm", "7.14.0", requires=needs, files=source_files("rocm", "7.14.0"))
    torch = torch_wheel(f"{release}+rocm7.14", needs=("rocm==7.14.*",))
    torch_sources.pytorch("rocm7.14").add(torch, rocm, *(wheel(part, "7.14.0") for part in parts))
    project.pypi.add(wheel("rocm", "0.1.0"), *(wheel(part, "7.14.0") for part in parts))
    lock(project, {**X86, "rocm": "7.14"}, pypi=[f"torch=={release}"], **settings)
    assert {origin(project, name) for name in ("rocm", *parts)} == {("7.14.0", "pytorch-rocm7.14")}


@on_x86
def test_triton_above_the_variants_folder_follows_the_familys_mirror(project):
    lock(project, {**A100, "cuda": "12.2"}, pypi=PIN)
    triton = project.packages("t")["triton"]
    assert triton["source"] == "pytorch-cu126"
    project.run("sync", "--target", "t")
    assert project.server.requested(f"/whl/{triton['file']}")
    lock(project, X86, pypi=[f"triton @ {BUCKET}/{triton['file']}"])
    assert project.packages("t")["triton"]["sha256"] == triton["sha256"]


@on_x86
def test_nothing_is_sought_above_the_mirror_of_one_variant(project, torch_sources):
    project.mirrors["pytorch-cu126"] = torch_sources.pytorch("cu126").url
    project.manifest(pypi=["triton"], indexes=["pytorch-cu126"])
    assert f"{BUCKET}/triton-" in project.run("lock", expect=2).stderr
    assert not project.server.requested("/whl/triton-*")
