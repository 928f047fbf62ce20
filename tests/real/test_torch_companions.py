"""The real companions of a torch that is not the newest, and a torch that the table lacks."""

import pytest

pytestmark = [pytest.mark.real, pytest.mark.large]

# Each call goes into the companion's compiled library.
PROGRAM = """
import torch, torchaudio, torchvision
boxes = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]])
kept = torchvision.ops.nms(boxes, torch.tensor([0.9, 0.8, 0.7]), 0.5)
a, b = torch.tensor([1.0, -0.5]), torch.tensor([0.5, 0.0])
filtered = torchaudio.functional.lfilter(torch.tensor([1.0, 0, 0]), a, b)
print(*(each.__version__[:6] for each in (torch, torchvision, torchaudio)))
print(kept.tolist(), filtered.tolist())
"""


@pytest.mark.parametrize(
    ("target", "conda", "source"),
    [
        ({"cuda": "12.8", "gpu": ["8.0"]}, [], "pypi"),
        ({"torch-backend": "conda"}, [], "conda-forge"),
        ({}, ["pytorch==2.10.0"], "conda-forge"),
    ],
    ids=["pypi", "conda-backend", "conda-request"],
)
def test_companions_lock_install_and_compute(example, target, conda, source):
    project = example("quickstart", lock=False)
    requests = ["torch==2.10.0", "torchvision", "torchaudio"]
    targets = {"t": {"platform": "linux-64", **target}}
    project.manifest(python="3.12", pypi=requests, conda=conda, targets=targets)
    project.run("lock")
    packages = project.packages("t")
    names = ("torch" if source == "pypi" else "pytorch", "torchvision", "torchaudio")
    assert {packages[name]["source"] for name in names} == {source}
    project.run("sync", "--locked", "--target", "t")
    assert project.python(PROGRAM, "t").splitlines() == [
        "2.10.0 0.25.0 2.10.0",
        "[0, 2] [0.5, 0.25, 0.125]",
    ]


def test_the_build_of_a_release_after_the_table_is_read_from_its_metadata(example):
    project = example("quickstart", lock=False)
    targets = {"t": {"platform": "linux-64", "cuda": "12.8"}}
    project.manifest(python="3.12", pypi=["torch==2.16.0"], targets=targets)
    assert "`cu132` needs a driver for CUDA 13" in project.run("lock", expect=1).stderr
