"""`probe` and the choice of a target, against a stand-in NVIDIA driver and stand-in folders."""

import json
import os
import subprocess
import tomllib

import pytest

from tests.support import HOST_SUBDIR, PYTHON, ROOT, wheel
from tests.support.shim import c_compiler

GH200 = {"platform": "linux-aarch64", "glibc": "2.31", "cuda": "12.8", "gpu": ["9.0"]}


@pytest.fixture(scope="session")
def nvml(tmp_path_factory):
    compiler = c_compiler() or pytest.skip("no C compiler for the stand-in driver")
    library = tmp_path_factory.mktemp("driver") / "libnvidia-ml.so.1"
    source = ROOT / "tests/platforms/nvml.c"
    subprocess.run([compiler, "-x", "c", source, "-shared", "-fPIC", "-o", library], check=True)

    def variables(gpus="", cuda="12080", init="0"):
        return {
            "LD_LIBRARY_PATH": library.parent,
            **{"NVML_GPUS": gpus, "NVML_CUDA": cuda, "NVML_INIT": init},
        }

    return variables


def folder_with(path, *files):
    path.mkdir(parents=True)
    for name in files:
        (path / name).touch(0o755)
    return path


def test_the_machine_is_described_without_a_project_or_network(project):
    host = project.run("probe", "--json").json
    assert host["platform"] == HOST_SUBDIR
    assert host["glibc"] == os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    assert 1 <= host["processor"]["cores"] <= len(os.sched_getaffinity(0))
    assert [place["role"] for place in host["file_systems"] if place["type"]] == ["folder", "cache"]
    assert host["warnings"] == []
    assert f"platform   {HOST_SUBDIR}\n" in project.run("probe").stdout
    assert not project.cache.exists()


def test_gpus_come_from_the_driver(project, nvml):
    host = project.run("probe", "--json", env=nvml("80,0,70,80")).json
    assert (host["cuda"], host["gpu"]) == ("12.8", ["7.0", "8.0"])
    assert len(host["nvidia"]["gpus"]) == 3
    shown = project.run("probe", env=nvml("80,80")).stdout
    assert "2 x Stand-in 80 (capability 8.0, 40 GiB), driver 570.86.15, CUDA up to 12.8" in shown


@pytest.mark.parametrize(("init", "warned"), [("0", False), ("9", False), ("18", True)])
def test_a_driver_without_a_usable_gpu_makes_a_cpu_machine(project, nvml, init, warned):
    result = project.run("probe", "--json", env=nvml("0", init=init))
    assert result.json["cuda"] is None
    assert ("version mismatch" in result.stderr) == warned


def test_slurm_and_poplar_are_found(project):
    sdk = folder_with(project.home / "poplar_sdk-rhel_8-3.4.0+1507-69d9d03fd8")
    (project.home / "sdk").symlink_to(sdk)
    login = {"POPLAR_SDK": project.home / "sdk"}
    host = project.run("probe", "--json", env=login).json
    assert (host["poplar"]["version"], host["ipu"], host["slurm"]) == ("3.4.0", None, None)
    job = {**login, "IPUOF_VIPU_API_PARTITION_ID": "p16", "SLURM_JOB_ID": "42"}
    host = project.run("probe", "--json", env=job).json
    assert (host["ipu"], host["slurm"]["job"]) == ("3.4.0", "42")


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"PYTHONPATH": "/site/python"}, "`PYTHONPATH` is set to `/site/python`"),
        ({"LOADEDMODULES": "gcc/12:torch/7"}, "`torch/7` is Lua Torch 7"),
        ({"LOADEDMODULES": "torch/20161117"}, "module unload torch/20161117"),
        ({"LOADEDMODULES": "torch/2.1.0:pytorch/7"}, ""),
        ({"LD_LIBRARY_PATH": "/absent::"}, ""),
    ],
)
def test_settings_that_break_torch_are_warned_of(project, variables, words):
    stderr = project.run("probe", env=variables).stderr
    assert words in stderr
    assert ("warning:" in stderr) == bool(words)


def test_only_locked_libraries_count_as_shadowed(project):
    cuda = folder_with(project.home / "cuda", "libnvJitLink.so.12", "libnccl.so.2", "libz.so.9")
    env = {"LD_LIBRARY_PATH": cuda}
    assert "libnccl and libnvJitLink can shadow" in project.run("probe", env=env).stderr
    project.pypi.add(wheel("nvidia-nvjitlink-cu12", "12.8.93"))
    project.run("init", "--python", PYTHON)
    assert project.run("probe", env=env).stderr == ""
    project.run("add", "nvidia-nvjitlink-cu12")
    assert "whose libnvJitLink can shadow the locked" in project.run("probe", env=env).stderr


def test_a_gpu_node_is_added_and_then_chosen(project, nvml):
    project.run("init", "--no-lock", env=nvml("0"))
    before = project.manifest_path.read_text()
    project.run("probe", "--add", "gpu", "--dry-run", env=nvml("80"))
    assert project.manifest_path.read_text() == before
    project.run("probe", "--add", "gpu", env=nvml("80"))
    after = project.manifest_path.read_text()
    assert after.startswith(before)
    assert tomllib.loads(after)["targets"]["gpu"]["gpu"] == ["8.0"]
    assert not project.lock_path.exists()
    assert project.run("probe", "--json", env=nvml("80")).json["target"] == "gpu"
    assert project.run("probe", "--json", env=nvml("80", cuda="12040")).json["target"] == "cpu"

    project.run("probe", "--add", "gpu", env=nvml("80"))
    refused = project.run("probe", "--add", "gpu", env=nvml("90"), expect=2)
    assert "already a target `gpu`" in refused.stderr
    assert project.manifest_path.read_text() == after


def targets(project):
    return tomllib.loads(project.manifest_path.read_text())["targets"]


def test_fault_50_a_target_named_for_a_gpu_needs_one(project, nvml):
    assert (
        "no GPU was found" in project.run("init", "--target", "gpu", env=nvml("0"), expect=2).stderr
    )
    project.run("init", "--no-lock", env=nvml("0"))
    refused = project.run("probe", "--add", "big-GPU", env=nvml("0"), expect=2)
    assert "`srun --gpus=1 lockstep probe --add big-GPU`" in refused.stderr
    assert list(targets(project)) == ["cpu"]
    project.run("probe", "--add", "big-GPU", env=nvml("1,80"))
    project.run("probe", "--add", "nogpu", env=nvml("0"))
    assert [target.get("gpu") for target in targets(project).values()] == [None, ["8.0"], None]


@pytest.mark.parametrize(
    ("command", "driver", "words"),
    [
        (["init"], {"init": "18"}, "version mismatch"),
        (["init"], {"gpus": "1"}, "GPU is lost"),
        (["import", "requirements.txt"], {"init": "18"}, "version mismatch"),
    ],
)
def test_fault_50_a_broken_driver_starts_no_cpu_project(project, nvml, command, driver, words):
    (project.root / "requirements.txt").write_text("app")
    stderr = project.run(*command, "--no-lock", env=nvml(**driver), expect=2).stderr
    assert words in stderr
    assert "run this again with `--target cpu`" in stderr
    assert not project.manifest_path.exists()
    project.run(*command, "--no-lock", "--target", "cpu", env=nvml(**driver))
    assert list(targets(project)) == ["cpu"]


def test_a_description_tells_of_a_gpu_that_could_not_be_used(project, nvml):
    project.manifest()
    broken = project.run("probe", "--json", env=nvml(init="18")).json
    without_rocm = {**broken, "nvidia": None, "amd": {"rocm": None, "gpus": ["gfx90a"]}}
    for host, words in ((broken, "version mismatch"), (without_rocm, "no ROCm was found")):
        (project.root / "node.json").write_text(json.dumps(host))
        stderr = project.run("probe", "--add", "big", "--from", "node.json", expect=2).stderr
        assert words in stderr
        assert "run this again with `--add big-cpu`" in stderr
    project.run("probe", "--add", "big-cpu", "--from", "node.json")
    assert list(targets(project)) == ["cpu", "big-cpu"]


def test_another_machine_is_added_from_its_description(project):
    description = project.home / "node.json"
    description.write_text(json.dumps(GH200), encoding="utf-16")
    project.manifest('pypi = ["numpy"]')
    project.run("probe", "--add", "gh200", "--from", description)
    assert tomllib.loads(project.manifest_path.read_text())["targets"] == {"gh200": GH200}
    shown = project.run("probe", env={"LOCKSTEP_HOST": description}).stdout
    assert "gh200, the only target, going by `LOCKSTEP_HOST`" in shown


def test_a_description_reads_back_as_the_same_facts(project, nvml):
    description = project.home / "node.json"
    first = project.run("probe", "--json", env=nvml("70,86"))
    description.write_text(first.stdout)
    second = project.run("probe", "--json", "--from", description).json
    for key in ("platform", "glibc", "cpu", "cuda", "gpu", "rocm", "ipu"):
        assert second[key] == first.json[key]


@pytest.mark.parametrize("text", ["", "[]", '{"platform": "linux-64"}', "platform   linux-64"])
def test_a_file_that_describes_no_machine_is_refused(project, text):
    (project.root / "node.json").write_text(text)
    stderr = project.run("probe", "--from", "node.json", expect=2).stderr
    assert "`node.json` does not describe a machine" in stderr
