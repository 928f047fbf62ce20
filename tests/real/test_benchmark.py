"""The benchmark on real torch 2.10.0, on emulated CPUs and in a real browser."""

import json
import os
import platform
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.bench.support import HERE, Bench, Page, assert_inert, factors, hostile_page, verdicts
from tests.support import PROGRAM

pytestmark = pytest.mark.real

BUILDS = {
    "mkl": ["pytorch=2.10.0=cpu_mkl*"],
    "openblas": ["pytorch=2.10.0=cpu_generic*", "libblas=*=*openblas"],
}
SCRIPT = """
import torch
torch.manual_seed(0)
print("a script may print")
model = torch.nn.Linear(300, 2)
losses = [model(torch.rand(4, 300)).sum().item() for _ in range(3)]
more = {"half": torch.rand(5).half(), "mask": torch.rand(5) > 0.5, "empty": torch.zeros(0)}
_private = torch.zeros(1)
"""


def needs(program, package):
    reason = f"needs {program}: apt-get install {package}"
    return pytest.mark.skipif(shutil.which(program) is None, reason=reason)


def with_torch(example, build):
    project = example("pypi-cuda" if build == "pypi" else "quickstart", lock=build == "pypi")
    if build != "pypi":
        targets = {name: {"conda": specs} for name, specs in BUILDS.items()}
        project.manifest(python="3.12", indexes=[], targets=targets)
    project.env["LOCKSTEP_TARGET"] = "gpu" if build == "pypi" else build
    # Idle threads would otherwise spin, which is slow on a machine that others use too.
    project.env["OMP_WAIT_POLICY"] = "passive"
    return project


def measure(project, name, *args, expect=0):
    options = ["--quick", "--device", "cpu", "--label", name, "--out", f"{name}.json"]
    project.run("bench", *options, *args, expect=expect)
    return json.loads((project.root / f"{name}.json").read_text())


def compare(project, *names, expect=0):
    files = [f"{name}.json" for name in names]
    return project.run("bench", "compare", "--json", *files, expect=expect).json


def test_the_runners_agree_and_the_builds_are_close(example):
    project = with_torch(example, "mkl")
    has_runner = PROGRAM.with_name("lockstep-bench-runner").exists()
    for build, library in (("mkl", "libmkl_core"), ("openblas", "libopenblas")):
        report = measure(project, build, "--target", build)
        assert report["runner"] == ("libtorch" if has_runner else "python")
        assert any(f"lib/{library}" in path for path in report["modes"]["strict"]["libraries"])
        measure(project, "python", "--target", build, "--runner", "python")
        comparison = compare(project, build, "python")
        assert comparison["strict"]["verdict"] == comparison["native"]["verdict"] == "identical"
    comparison = compare(project, "mkl", "openblas")
    assert comparison["strict"]["verdict"] == comparison["native"]["verdict"] == "close"
    assert factors(comparison, "strict") == ["build", "blas"]


def test_faults_scripts_the_ipu_path_and_the_check(example):
    project = with_torch(example, "openblas")
    assert project.run("sync", "--check", "--json").json["check"]["passed"]
    strict = ["--mode", "strict"]
    measure(project, "good", *strict)

    tampering = shlex.join([sys.executable, str(HERE / "tampering.py")])
    bad = measure(project, "bad", *strict, "--launcher", tampering, expect=1)
    assert all(each["reference"]["outside"] for each in bad["modes"]["strict"]["workloads"])
    found = verdicts(compare(project, "good", "bad", expect=1), "strict")
    assert list(found.values()) == ["different"] * 38

    launcher = shlex.join(["env", f"PYTHONPATH={HERE / 'ipu'}"])
    ipu = measure(project, "ipu", *strict, "--device", "ipu", "--launcher", launcher)
    assert all(each["repeatable"] for each in ipu["modes"]["strict"]["workloads"])
    found = verdicts(compare(project, "good", "ipu", expect=1), "strict")
    lacking = [name for name, verdict in found.items() if verdict == "different"]
    gradients = [name for name in found if name.startswith("gradient")]
    assert lacking == ["matmul-float64", "matmul-bfloat16", "libm-float64", *gradients]

    (project.root / "mine.py").write_text(SCRIPT)
    for name in ("first", "second"):
        measure(project, name, *strict, "--script", "mine.py")
    names = ["model.weight", "model.bias", "losses", "more.half", "more.mask", "more.empty"]
    found = verdicts(compare(project, "first", "second"), "strict")
    assert found == dict.fromkeys(names, "identical")


@needs("qemu-x86_64", "qemu-user")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="compares x86-64 CPUs")
@pytest.mark.parametrize(
    ("build", "cpus", "only"),
    [
        ("mkl", ["Haswell"], "exact,exp,sqrt,matmul-long,attention,train-transformer"),
        *(
            pytest.param(build, ["Haswell", "EPYC-Rome"], "*", marks=pytest.mark.large)
            for build in ("mkl", "openblas", "pypi")
        ),
    ],
)
def test_strict_mode_gives_the_same_bits_on_other_cpus(example, build, cpus, only):
    project = with_torch(example, build)
    measure(project, "here", "--only", only)
    for cpu in cpus:
        launcher = f"{shutil.which('qemu-x86_64')} -cpu {cpu}"
        measure(project, cpu, "--only", only, "--launcher", launcher)
    comparison = compare(project, "here", *cpus)
    assert set(verdicts(comparison, "strict").values()) == {"identical"}
    for i, report in enumerate(comparison["native"]["reports"]):
        assert report["verdict"] == "identical" or "cpu-kernels" in factors(comparison, "native", i)
    # MKL tells Intel's CPUs from AMD's. OpenBLAS computes alike on all that have only AVX2.
    if len(cpus) > 1 and build != "openblas":
        assert comparison["native"]["verdict"] == "close"


@needs("chromium", "chromium")
def test_a_browser_shows_hostile_names_as_text(project):
    page = hostile_page(Bench(project))
    options = ["--headless", "--disable-background-networking", "--disable-component-update"]
    options += [f"--proxy-server={project.dead_url}", f"--user-data-dir={project.home}"]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []
    done = subprocess.run(
        ["chromium", *options, "--dump-dom", page.as_uri()],
        capture_output=True,
        text=True,
        check=True,
        timeout=300,
    )
    shown = Page(done.stdout)
    assert_inert(shown)
    assert {"Strict mode: different", "Results", "Speed", "Machines"} <= set(shown.texts)
    assert shown.texts.count("Does torch compute the same on every machine?") == 2
