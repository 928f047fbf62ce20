"""A source that the manifest names must not cost a target its GPU, or its `torch-backend`."""

import pytest

from tests.support import faults
from tests.support.torch_sources import ARM, torch_wheel
from tests.torch.support import (
    A100,
    GH200,
    PIN,
    V100,
    X86,
    lock,
    origin,
    refusal,
    run_suggested_command,
    suggested_torches,
    torch_of,
)

pytestmark = pytest.mark.usefixtures("torch_sources")

ON_CPU = ("2.10.0+cpu", "pytorch-cpu")


def lab_with(project, *wheels):
    lab = project.index("lab").add(*wheels)
    return {"indexes": ["lab", "pypi"], "sources": {"lab": lab.url}}


@pytest.mark.parametrize(
    ("settings", "words", "advised"),
    [
        ({"indexes": ["pytorch-cpu", "pypi"]}, "cannot use a GPU", [ON_CPU]),
        ({"package_index": {"torch": "pytorch-cpu"}}, "cannot use a GPU", [ON_CPU]),
        ({"package_index": {"torch": "pytorch-cu130"}}, "needs a driver for CUDA 13", []),
    ],
    ids=str,
)
def test_a_named_index_without_a_build_for_the_gpu_is_an_error(project, settings, words, advised):
    message = refusal(project, A100, pypi=PIN, **settings)
    assert words in message
    (version, _), *others = suggested_torches(project, message)
    assert version in ("2.10.0", "2.10.0+cu128")
    assert others == advised


def test_a_cpu_wheel_in_a_folder_is_an_error_too(project):
    torch_wheel("2.10.0+cpu").write(project.root / "wheels")
    message = refusal(project, A100, pypi=PIN, find_links=["wheels"])
    assert suggested_torches(project, message)[-1] == ("2.10.0+cpu", "find-links:wheels")


def test_a_copy_of_pypis_cpu_wheel_for_arm_is_known_for_one(project):
    settings = lab_with(project, torch_wheel("2.10.0", platform=ARM, cuda="cu128"))
    assert "cannot use a GPU" in refusal(project, GH200, pypi=PIN, **settings)


def test_the_cpu_build_on_a_sites_index_can_be_asked_for_by_name(project):
    settings = lab_with(project, torch_wheel("2.10.0+cpu"))
    run_suggested_command(project, refusal(project, A100, pypi=PIN, **settings))
    assert origin(project, "torch") == ("2.10.0+cpu", "lab")


def test_an_index_with_every_build_gives_the_one_for_the_gpu(project):
    builds = (torch_wheel(f"2.10.0+{each}") for each in ("cpu", "cu126", "cu130", "rocm7.1"))
    result = lock(project, V100, pypi=PIN, **lab_with(project, *builds))
    assert torch_of(result) == ("2.10.0+cu126", "lab", "cu126")


def test_a_backend_that_cannot_take_effect_is_an_error(project):
    message = refusal(project, X86, conda=["pytorch==2.10.0"], torch_backend="cu126")
    assert '`torch-backend = "cu126"` cannot take effect' in message
    assert suggested_torches(project, message) == [("2.10.0", "conda-forge")]


def test_a_backend_that_the_named_source_meets_is_no_error(project):
    result = lock(project, A100, pypi=PIN, torch_backend="cu128", package_index={"torch": "pypi"})
    assert "warning" not in result.stderr


def test_an_index_without_any_torch_does_not_decide_the_release(project):
    project.server.fault("/whl/cu128/torch/", faults.status(404))
    message = refusal(project, A100, pypi=["torch"])
    assert "`pytorch-cu128` lists no torch" in message
    run_suggested_command(project, message)
    assert origin(project, "torch") == ("2.10.0", "pypi")
