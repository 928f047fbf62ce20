"""The choice of torch's build, against conda-forge's real records and PyPI's real page."""

import pytest

pytestmark = pytest.mark.real

OLD = {"platform": "linux-64", "glibc": "2.17"}
GPU = {"platform": "linux-64", "cuda": "12.9", "gpu": ["7.0", "8.0"]}
PIN = ["torch==2.10.0"]


@pytest.fixture
def real(example):
    return example("quickstart", lock=False)


def test_an_old_glibc_gets_conda_forges_build_and_imports_it(real):
    real.manifest(python="3.12", pypi=PIN, targets={"cpu": OLD})
    told = real.run("lock").stderr
    assert (
        "torch comes from conda, because its wheels need glibc 2.28 and the target has 2.17" in told
    )
    torch = real.packages()["pytorch"]
    assert (torch["version"], torch["source"]) == ("2.10.0", "conda-forge")
    assert "-cpu_" in torch["file"]
    real.run("sync", "--locked")
    code = "import torch; print(torch.__version__, torch.arange(4).dot(torch.arange(4)).item())"
    assert real.python(code) == "2.10.0 14"


@pytest.mark.parametrize(
    "request_", [{"pypi": PIN, "torch_backend": "conda"}, {"conda": ["pytorch==2.10.0"]}], ids=str
)
def test_conda_forges_cuda_build_locks_without_a_gpu(real, request_):
    real.manifest(python="3.13", targets={"gpu": GPU}, **request_)
    real.run("lock")
    packages = real.packages("gpu")
    assert packages["pytorch"]["file"].startswith("pytorch-2.10.0-cuda129_")
    assert packages["libtorch"]["file"].startswith("libtorch-2.10.0-cuda129_")
    assert packages["cuda-version"]["version"] == "12.9"


def test_a_gpu_target_fails_where_only_a_cpu_build_exists(real):
    real.manifest(python="3.12", conda=["pytorch==2.10.0"], targets={"gpu": GPU})
    told = real.run("lock", expect=1).stderr
    assert "2.10.0 for Python 3.13, and for this Python only as a CPU build" in told
    assert not real.lock_path.exists()
