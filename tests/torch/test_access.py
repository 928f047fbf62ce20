"""examples/access, and the advice for targets that cannot have its torch."""

import re
import shutil

import pytest

from tests.support import ROOT
from tests.support.torch_sources import POPTORCH, TorchSources, write_sdk
from tests.torch.support import PIN, each_suggestion, on_x86, suggestions

POWER = {"platform": "linux-ppc64le", "glibc": "2.28"}


def use_example(project):
    shutil.copy(ROOT / "examples/access/lockstep.toml", project.manifest_path)


def test_the_example_locks_every_target_in_one_command(project, torch_sources):
    use_example(project)
    table = project.run("lock").stderr
    expected = {
        "cpu": ("pytorch-cpu", "torch-2.10.0+cpu-cp312-cp312-manylinux_2_28_x86_64.whl"),
        "gpu": ("pypi", "torch-2.10.0-3-cp312-cp312-manylinux_2_28_x86_64.whl"),
        "gh200": ("pytorch-cu128", "torch-2.10.0+cu128-cp312-cp312-manylinux_2_28_aarch64.whl"),
        "power": ("ibm-power", "torch-2.10.0+ppc64le2-cp312-cp312-manylinux_2_34_ppc64le.whl"),
        "rocketce": ("rocketce", "pytorch-base-2.1.2-cpu_py311_pb4.21.12_1.conda"),
        "ipu": ("pytorch-cpu", "torch-2.0.1+cpu-cp39-cp39-linux_x86_64.whl"),
    }
    for target, (source, file) in expected.items():
        packages = project.packages(target)
        torch = packages.get("torch") or packages["pytorch-base"]
        assert (torch["source"], torch["file"]) == (source, file)
        assert re.search(rf"^\s*{target}\s.*\s{source}\s", table, re.MULTILINE)
        assert f"{target}: torch " in table
    assert "`cu130` has no code for GPUs of compute capability 7.0" in table
    assert project.packages("ipu")["poptorch"]["file"] == POPTORCH
    assert project.packages("power")["markupsafe"]["source"] == "ibm-power"
    assert project.packages("power")["jinja2"]["source"] == "pypi"


def test_the_examples_lock_is_the_same_from_other_addresses(make_project):
    locks = []
    for _ in range(2):
        project = make_project()
        TorchSources(project)
        use_example(project)
        project.run("lock")
        locks.append(project.lock_path.read_bytes())
    assert locks[0] == locks[1]


def test_the_example_has_no_lock_that_could_hold_a_stand_ins_hash():
    assert not (ROOT / "examples/access/lockstep.lock").exists()


@on_x86
def test_the_ipu_target_cannot_have_the_pin_and_the_advice_installs(project, torch_sources):
    ipu = {"ipu": "3.4", "python": "3.9", "find-links": ["${POPLAR_SDK}"], "pypi": ["poptorch"]}
    project.manifest(pypi=[*PIN, "filelock"], targets={"cpu": {}, "ipu": ipu})
    message = project.run("lock", expect=1).stderr
    assert "poptorch" in message
    assert "`pytorch-cpu` has torch 2.0.1 for this target" in message
    assert suggestions(message) == [{"ipu": {"pypi": ["poptorch", "torch==2.0.1"]}}]
    (torch,) = each_suggestion(project, message)
    assert torch["reason"] == "torch is the one file that poptorch names by its URL"
    assert project.versions("cpu")["torch"] == "2.10.0+cpu"

    project.env["POPLAR_SDK"] = write_sdk(project.home / "elsewhere")
    shutil.rmtree(torch_sources.sdk)
    project.run("sync", "--locked", "--target", "ipu")
    assert project.python("import poptorch, torch; print(torch.__version__)", "ipu") == "2.0.1+cpu"


@pytest.mark.parametrize(
    "shared",
    [{"pypi": PIN}, {"conda": ["pytorch==2.10.0"]}, {"conda": ["pytorch-cpu==2.10.0"]}],
    ids=str,
)
@pytest.mark.parametrize("python", ["3.11", "3.12"])
def test_rocketce_alone_cannot_have_the_pin_and_the_advice_locks(
    project, torch_sources, shared, python
):
    target = {**POWER, "channels": ["rocketce"], "indexes": []}
    project.manifest(python=python, **shared, targets={"power": target})
    message = project.run("lock", expect=1).stderr
    if python == "3.11":
        assert "`rocketce` has torch 2.0.1 and 2.1.2 for this target" in message
    assert "`ibm-power` has torch 2.10.0 only for a newer glibc" in message
    found = [(torch["version"], torch["source"]) for torch in each_suggestion(project, message)]
    assert found == [("2.10.0+ppc64le3", "ibm-power"), ("2.1.2", "rocketce")]
    assert "-cpu_" in project.packages("power")["pytorch-base"]["file"]


@on_x86
def test_the_advice_for_open_ce_installs(project, torch_sources):
    project.manifest(python="3.11", pypi=PIN, channels=["open-ce"], indexes=[])
    message = project.run("lock", expect=1).stderr
    printed = []
    for _ in each_suggestion(project, message):
        project.run("sync", "--locked")
        printed.append(project.python("import torch; print(torch.__version__, torch.origin)"))
    assert printed == ["2.10.0+cpu pytorch-cpu", "2.1.2 open-ce"]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (POWER, [("2.10.0+ppc64le2", "ibm-power"), ("2.1.2", "rocketce")]),
        (
            {"platform": "linux-64", "cuda": "11.8"},
            [("2.7.1+cu118", "pytorch-cu118"), ("2.10.0+cpu", "pytorch-cpu")],
        ),
        ({"platform": "linux-64", "cuda": "12.8", "glibc": "2.17"}, None),
    ],
    ids=str,
)
def test_every_suggestion_locks(project, torch_sources, target, expected):
    project.manifest(python="3.12", pypi=PIN, targets={"t": target})
    message = project.run("lock", expect=1).stderr
    found = [(torch["version"], torch["source"]) for torch in each_suggestion(project, message)]
    if expected:
        assert found == expected
    else:
        assert suggestions(message)[0] == {"t": {"python": "3.13"}}


@pytest.mark.parametrize(
    ("facts", "request_", "build"),
    [
        ({}, {"pypi": ["torch==2.1.2"]}, "cpu"),
        ({}, {"conda": ["pytorch-base"]}, "cpu"),
        ({"cuda": "12.2"}, {"pypi": ["torch==2.1.2"]}, "cuda11.8"),
        ({"cuda": "12.2"}, {"conda": ["pytorch"], "pypi": ["torch"]}, "cuda11.8"),
        ({"cuda": "12.2"}, {"conda": ["pytorch-cpu"]}, "cpu"),
    ],
    ids=str,
)
def test_open_ce_gives_the_payload_that_suits_the_target(
    project, torch_sources, facts, request_, build
):
    project.manifest(python="3.11", channels=["rocketce"], targets={"t": POWER | facts}, **request_)
    project.run("lock")
    packages = project.packages("t")
    assert packages["pytorch-base"]["file"].startswith(f"pytorch-base-2.1.2-{build}_py311")
    assert "torch" not in packages


def test_open_ces_pytorch_is_the_cuda_build_and_no_cpu_target_gets_it(project, torch_sources):
    project.manifest(
        python="3.11", channels=["rocketce"], conda=["pytorch==2.1.2"], targets={"t": POWER}
    )
    message = project.run("lock", expect=1).stderr
    assert "a CUDA build is not for a target without `cuda`" in message
    assert [torch["version"] for torch in each_suggestion(project, message)][0] == "2.1.2"
    assert "cudatoolkit" not in project.packages("t")
