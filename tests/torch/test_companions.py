"""What is compiled against torch goes with the release and the build that the target gets."""

import pytest

from tests.support import PYTHON, wheel
from tests.support.torch_sources import companion_wheel, torch_wheel
from tests.torch.support import (
    A100,
    PIN,
    X86,
    each_suggestion,
    lock,
    on_x86,
    origin,
    refusal,
    suggested_torches,
    torch_of,
)

pytestmark = pytest.mark.usefixtures("torch_sources")

OLD_DRIVER = {**A100, "cuda": "12.2"}


def add_scatter(project, *labels):
    """PyG's wheels, which name torch only in their versions."""
    for label in labels:
        wheel("torch-scatter", f"2.1.2+{label}").write(project.root / "wheels")
    return {"find_links": ["wheels"], "pypi": [*PIN, "torch-scatter"]}


@on_x86
def test_companions_that_declare_no_torch_get_its_release_and_import(project):
    lock(project, X86, pypi=[*PIN, "torchaudio", "torchcodec", "torchvision"])
    assert origin(project, "torchaudio") == ("2.10.0+cpu", "pytorch-cpu")
    assert origin(project, "torchcodec") == ("0.10.0+cpu", "pytorch-cpu")
    assert project.python("import torchaudio, torchcodec, torchvision; print('ok')", "t") == "ok"


def test_a_companion_alone_brings_torch(project):
    assert torch_of(lock(project, X86, pypi=["torchcodec<0.11"]))[0] == "2.10.0+cpu"
    assert "torchcodec" in project.run("why", "torch", "--target", "t").stdout


def test_a_pinned_pair_that_cannot_import_is_a_conflict(project):
    message = refusal(project, A100, pypi=[*PIN, "torchaudio==2.11.0"])
    assert "`torch==2.10.0` and `torchaudio==2.11.0`" in message
    assert "torchaudio 2.11.0 needs `torch>=2.11`" in message
    assert suggested_torches(project, message) == [("2.11.0+cu128", "pytorch-cu128")]


@pytest.mark.parametrize(
    ("target", "settings", "name", "expected"),
    [
        (A100, {}, "torchaudio", ("2.10.0", "pypi")),
        (OLD_DRIVER, {}, "xformers", ("0.0.35", "pytorch-cu126")),
        (X86, {}, "xformers", ("0.0.35", "pypi")),
        ({**X86, "rocm": "7.1"}, {}, "torchcodec", ("0.10.0", "pypi")),
        (X86, {"conda": ["pytorch==2.10.0"]}, "torchaudio", ("2.10.0", "conda-forge")),
        (
            OLD_DRIVER,
            {"package_index": {"torch": "pytorch-cu126"}},
            "torchvision",
            ("0.25.0+cu126", "pytorch-cu126"),
        ),
        (
            OLD_DRIVER,
            {"indexes": ["pypi", "pytorch-cu126"], "index_strategy": "merged"},
            "xformers",
            ("0.0.35", "pytorch-cu126"),
        ),
    ],
    ids=str,
)
def test_a_companion_follows_torch_however_torch_was_chosen(
    project, target, settings, name, expected
):
    project.pypi.add(wheel("app", requires=[name]))
    lock(project, target, pypi=[*PIN, "app"], **settings)
    assert origin(project, name) == expected


def test_pypis_xformers_is_not_taken_for_the_build_of_pypis_later_torch(project):
    result = lock(project, {**A100, "cuda": "13.0"}, pypi=["torch==2.11.0", "xformers"])
    assert torch_of(result) == ("2.11.0", "pypi", "cu130")
    assert origin(project, "xformers") == ("0.0.35", "pytorch-cu130")


@pytest.mark.parametrize(
    "settings", [{"torch_backend": "pypi"}, {"indexes": ["pypi", "ibm-power"]}], ids=str
)
def test_with_pypi_alone_torch_steps_back_to_the_build_that_xformers_has(project, settings):
    project.pypi.add(torch_wheel("2.90.0", cuda="cu132"))
    result = lock(project, {**A100, "cuda": "13.2"}, pypi=["torch", "xformers"], **settings)
    assert torch_of(result)[:2] == ("2.10.0", "pypi")
    assert origin(project, "xformers") == ("0.0.35", "pypi")


def test_a_variant_without_the_companion_gives_way_to_an_older_one(project, torch_sources):
    project.pypi.add(torch_wheel("2.13.0", cuda="cu130"))
    stale = wheel("torchaudio", "2.2.0", requires=["torch==2.2.0"])
    torch_sources.pytorch("cu132").add(torch_wheel("2.13.0+cu132", cuda="cu132"), stale)
    target = {**A100, "cuda": "13.2"}
    assert torch_of(lock(project, target, pypi=["torch"]))[0] == "2.13.0+cu132"
    result = lock(project, target, pypi=["torch", "torchaudio"])
    assert torch_of(result) == ("2.13.0", "pypi", "cu130")
    assert "`cu132` has no fitting torchaudio" in result.stderr


@pytest.mark.parametrize("settings", [{"conda": ["pytorch==2.10.0"]}, {"torch_backend": "conda"}])
def test_condas_torch_gets_no_wheel_of_a_companion_that_conda_lacks(project, settings):
    message = refusal(project, X86, pypi=[*PIN, "torchcodec"], **settings)
    assert "torchcodec" in message
    assert suggested_torches(project, message)[0] == ("2.10.0+cpu", "pytorch-cpu")


def test_a_companion_that_is_tied_to_another_build_is_refused(project):
    settings = {"pypi": [*PIN, "torchvision"], "package_index": {"torchvision": "pypi"}}
    message = refusal(project, X86, **settings)
    assert "torchvision 0.25.0 from `pypi` was compiled for the `cu128` build" in message
    next(each_suggestion(project, message))
    assert origin(project, "torchvision") == ("0.25.0+cpu", "pytorch-cpu")


def test_a_sites_own_companion_stays(project):
    own = companion_wheel("torchvision", "0.25.0+lab", PYTHON, built_for="2.10.0+cpu")
    lab = project.index("lab").add(own)
    indexes = ["lab", "pytorch-cpu", "pypi"]
    lock(project, X86, pypi=[*PIN, "torchvision"], indexes=indexes, sources={"lab": lab.url})
    assert origin(project, "torchvision") == ("0.25.0+lab", "lab")


@pytest.mark.parametrize(
    ("target", "label"), [(X86, "pt210cpu"), (OLD_DRIVER, "pt210cu126"), (A100, "pt210cu128")]
)
def test_the_label_that_names_this_torch_is_taken(project, target, label):
    labels = ("pt29cu128", "pt210cpu", "pt210cu126", "pt210cu128", "pt210cu130", "pt211cpu")
    lock(project, target, **add_scatter(project, *labels))
    assert origin(project, "torch-scatter")[0] == f"2.1.2+{label}"


@pytest.mark.parametrize(
    ("target", "label", "words"),
    [
        (X86, "pt29cu128", "needs `torch==2.9.*`"),
        (X86, "pt210cu128", "was compiled for the `cu128` build"),
        (A100, "pt210cpu", "was compiled for the `cpu` build"),
    ],
    ids=str,
)
def test_a_label_that_names_another_torch_is_refused(project, target, label, words):
    assert words in refusal(project, target, **add_scatter(project, label))


def test_a_wheel_for_an_older_cuda_moves_torch_to_that_variant(project):
    flash = wheel("flash-attn", "2.8.3+cu12torch2.10cxx11abiTRUE", requires=["torch"])
    path = flash.write(project.root / "wheels").relative_to(project.root)
    result = lock(project, {**A100, "cuda": "13.0"}, pypi=[f"flash-attn @ ./{path}"])
    assert torch_of(result) == ("2.10.0", "pypi", "cu128")


def test_a_named_variant_stays_and_the_advice_or_an_override_settles_it(project):
    settings = add_scatter(project, "pt210cu126") | {"torch_backend": "cu128"}
    message = refusal(project, A100, **settings)
    assert suggested_torches(project, message)[0] == ("2.10.0+cu126", "pytorch-cu126")
    assert "torch-scatter" not in project.packages("t")
    result = lock(project, A100, overrides=["torch-scatter==2.1.2"], **settings)
    assert torch_of(result)[0] == "2.10.0+cu128"
