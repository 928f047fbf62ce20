"""`bench` and `sync --check`: the report, and what is refused."""

import signal

import pytest

from tests.bench.support import Bench, workload
from tests.support import wheel

GPU = {"targets": {"gpu": {"cuda": "12.8"}}}
NO_GPU = """
import sys
Tensor = functional = None
sys.modules["torch.nn"] = sys.modules["torch"]
class cuda:
    def init(): raise RuntimeError("Found no NVIDIA driver")
"""


def test_the_report_holds_the_digests_facts_and_measurements(bench):
    printed = bench.run("a", "--only", "*", "--label", "laptop").stdout
    report = bench.read("a")
    assert (report["format"], report["version"], report["label"]) == ("lockstep-bench", 1, "laptop")
    assert report["environment"]["digest"] == bench.project.run("verify", "--json").json["digest"]
    assert report["environment"]["lock_digest"] in bench.project.lock_path.read_text()
    strict, native = report["modes"]["strict"], report["modes"]["native"]
    assert strict["facts"]["blas"] == "MKL 2025.3"
    assert strict["facts"]["build"] == "torch-2.9.0-py3-none-any.whl"
    assert strict["libraries"] == ["lib/libtorch_cpu.so"]
    assert strict["variables"]["OMP_NUM_THREADS"] == "1"
    assert native["variables"] == {}
    assert (len(strict["workloads"]), len(native["workloads"])) == (34, 32)
    assert "WRONG" not in printed
    assert "anything up to 100% of it is right" in printed
    training = workload(strict, "train-cnn")
    assert training["seconds"] == {"runs": 5, "median": 0.004, "fastest": 0.002, "spread": 0.002}
    assert 0 < training["reference"]["tolerance_used"] < 0.1
    assert len({step["sha256"] for step in training["steps"]}) == 6
    assert "Strict mode takes 2.00 times as long" in printed
    assert (bench.project.root / "a.json").stat().st_size < 5e6


def test_native_mode_is_unpinned_even_if_the_manifest_is_strict(project):
    bench = Bench(project, numerics="strict")
    project.env["OMP_NUM_THREADS"] = "7"
    bench.run("a")
    modes = bench.read("a")["modes"]
    assert modes["native"]["variables"] == {"OMP_NUM_THREADS": "7"}
    assert modes["strict"]["variables"]["OMP_NUM_THREADS"] == "1"


def test_a_busy_machine_gets_no_speed_figure(bench):
    done = bench.run("a", facts={"load": "3.50"})
    assert "busy" in done.stderr
    assert "times as long" not in done.stdout


def test_a_changed_environment_is_recorded(bench):
    bench.run("a")
    (bench.project.site_packages() / "sitecustomize.py").write_text("")
    assert "differs from its lock in 1 file" in bench.run("b").stderr
    assert bench.read("b")["environment"]["damaged_files"] == 1


def test_a_package_that_is_open_for_editing_is_recorded(bench):
    bench.run("a")
    bench.project.run("edit", "torch")
    assert "`lockstep edit --undo torch`" in bench.run("b").stderr
    assert [bench.read(name)["environment"]["edited"] for name in "ab"] == [[], ["torch"]]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"lose": "OMP_NUM_THREADS"}, "strict mode's settings did not reach the runner"),
        ({"facts": {"maps": "0-1 /opt/other/libtorch_cpu.so"}}, "loaded `/opt/other/libtorch_cpu"),
        ({"facts": {"maps": ""}}, "is not this environment's"),
        ({"copies": 2}, "more than one runner replied"),
        ({"signal": signal.SIGKILL}, "ended during `train-cnn` by signal 9"),
    ],
)
def test_a_run_that_proves_nothing_writes_no_report(bench, how, message):
    assert message in bench.run("a", expect=2, **how).stderr
    assert not (bench.project.root / "a.json").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--only", "gellu"], "did you mean `gelu`?"),
        (["--only", "numpy"], "lockstep add numpy"),
        (["--only", "hash-order", "--mode", "native"], "would differ on every run"),
        (["--launcher", "false"], "runner did not start"),
        (["--launcher", "no-such-launcher -n1"], "no-such-launcher"),
        (["--launcher", "srun 'a"], "never closed"),
        (["--out", "absent/a.json"], "cannot write `absent/a.json`"),
        (["--script", "absent.py"], "absent.py"),
        (["--runner", "libtorch"], "it was built for torch 2.10.0"),
        (["compare", "--quick"], "has no option `--quick`"),
    ],
)
def test_mistakes_are_explained(bench, args, message):
    assert message in bench.project.run("bench", *args, expect=2).stderr


def test_a_gpu_target_that_falls_back_to_the_cpu_fails(project):
    bench = Bench(project, **GPU)
    done = bench.run("a", "--target", "gpu", facts={"device": "cpu"}, expect=2)
    assert "torch ran on `cpu`, not on `cuda`" in done.stderr
    bench.run("a", "--target", "gpu", "--device", "cpu")
    assert bench.read("a")["modes"]["strict"]["facts"]["device"] == "cpu"


@pytest.mark.parametrize("command", [["bench"], ["sync", "--check"]])
def test_a_missing_gpu_is_a_failure(project, command):
    Bench(project, torch=NO_GPU, **GPU)
    (project.root / "torch.py").write_text("raise SystemExit('the wrong torch')")
    stderr = project.run(*command, "--target", "gpu", expect=2).stderr
    assert "torch cannot use the GPU" in stderr
    assert "Found no NVIDIA driver" in stderr


def test_the_check_fails_if_torch_does_not_import_and_keeps_the_environment(project):
    Bench(project, torch="raise ImportError('libcudnn.so.9: cannot open')")
    stderr = project.run("sync", "--check", expect=2).stderr
    assert "installed, but its check failed" in stderr
    assert "libcudnn.so.9" in stderr
    project.run("verify")


def test_an_environment_without_torch_is_told_to_add_it(project):
    project.pypi.add(wheel("app"))
    project.manifest(pypi=["app"])
    assert "lockstep add torch" in project.run("bench", expect=2).stderr


def test_the_largest_script_report_stays_under_five_megabytes(bench):
    (bench.project.root / "mine.py").write_text("")
    tensors = {f"{i}.{'layer' * 8}": ["d", 100, {"factor": -1e-100}] for i in range(1000)}
    bench.run("a", "--script", "mine.py", tensors=tensors)
    assert (bench.project.root / "a.json").stat().st_size < 5e6
    tensors["one more"] = ["f", 1, {}]
    assert "1001 tensors" in bench.run("a", "--script", "mine.py", tensors=tensors, expect=2).stderr
