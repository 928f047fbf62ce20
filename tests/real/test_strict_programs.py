"""Whole programs give the same bits in strict mode, whatever the host has or does."""

import os
import platform
import shlex
import shutil
from pathlib import Path

import pytest

from tests.bench.support import factors, verdicts
from tests.support import ROOT

pytestmark = [
    pytest.mark.real,
    pytest.mark.numerics,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="compares x86-64 CPUs"),
]

MODELS = Path(os.environ.get("LOCKSTEP_MIRROR_DIR") or ROOT / ".mirror").absolute() / "models"
PROGRAMS = ["operators", "tabular", "cnn", "transformer"]
BUILDS = {
    "mkl": {"conda": ["pytorch=2.10.0=cpu_mkl*"]},
    "openblas": {"conda": ["pytorch=2.10.0=cpu_generic*", "libblas=*=*openblas"]},
    "pypi": {"pypi": ["torch==2.10.0", "numpy"], "torch-backend": "pypi", "cuda": "12.8"},
}
LIBRARIES = {"mkl": "libmkl", "openblas": "libopenblas", "pypi": "libcudart"}
GLIBCS = ["2.28", "2.39"]
# glibc before 2.33 knows these features by the longer names.
WITHOUT_FMA = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2,-FMA_Usable,-AVX2_Usable"}


class Programs:
    """Runs the programs in tests/real/programs in one environment, on one host after another."""

    def __init__(self, project, build):
        self.project = project
        self.build = build
        self.configure(numerics="strict", threads=4)
        project.env |= {
            "PYTHONDONTWRITEBYTECODE": None,
            "PYTHONPYCACHEPREFIX": project.home / "bytecode",
            "HF_HUB_OFFLINE": "1",
            # Idle threads would otherwise spin, which is slow on fewer cores than threads.
            "OMP_WAIT_POLICY": "passive",
            "KMP_BLOCKTIME": "0",
            "OPENBLAS_THREAD_TIMEOUT": "4",
        }

    def configure(self, **numerics):
        targets = {"torch": {**BUILDS[self.build], **numerics}}
        targets["torch"]["pypi"] = [*targets["torch"].get("pypi", []), "transformers"]
        for version in GLIBCS:
            targets[f"glibc-{version}"] = {"conda": [f"sysroot_linux-64={version}", "libstdcxx"]}
        self.project.manifest(python="3.12", targets=targets)
        self.project.run("lock")
        self.project.run("sync", "--target", "torch")

    def run(self, launcher=(), sizes="small,full", programs=PROGRAMS, cores=2, env=None):
        python = self.project.prefix("torch").resolve() / "bin/python"
        script = [ROOT / "tests/real/programs/fingerprints.py", MODELS, sizes, *programs]
        allowed = sorted(os.sched_getaffinity(0))[:cores]
        return self.project.run(
            *["run", "--target", "torch", *launcher, python, *script],
            env=env,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        ).json

    def with_glibc(self, version):
        self.project.run("sync", "--target", f"glibc-{version}")
        prefix = self.project.prefix(f"glibc-{version}")
        folder = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
        # Wheels take these from the host, whose own copies need its own glibc.
        others = self.project.home / f"libraries-{version}"
        others.mkdir()
        for name in ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"):
            (others / name).symlink_to(prefix / "lib" / name)
        return [folder / "ld-linux-x86-64.so.2", "--library-path", f"{folder}:{others}"]

    def emulated(self, cpu):
        """Python would start itself again to load the libm, and so leave the emulator."""
        libm = self.project.prefix("torch").resolve() / "lib/lockstep/libm-locked.so"
        return [shutil.which("qemu-x86_64"), "-cpu", cpu, "-E", f"LD_PRELOAD={libm}"]


def differences(first, second):
    """For each program and size that `second` ran, the results that differ, if any do."""
    found = {
        program: [name for name in hashes if hashes[name] != first["results"][program][name]]
        for program, hashes in second["results"].items()
    }
    return {program: names for program, names in found.items() if names}


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs apt-get install qemu-user")
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize("build", BUILDS)
def test_strict_programs_give_the_same_bits_on_every_host(example, project, build):
    example("pypi-cuda", lock=False)
    programs = Programs(project, build)
    first = programs.run()
    runs = {
        "again": programs.run(),
        **{version: programs.run(programs.with_glibc(version)) for version in GLIBCS},
        "no FMA": programs.run(env=WITHOUT_FMA),
        "one core": programs.run(cores=1),
        "Haswell": programs.run(programs.emulated("Haswell"), sizes="small"),
    }

    seen = {name: run["machine"] for name, run in runs.items()}
    usual = first["machine"]
    assert LIBRARIES[build] in usual["libraries"]
    assert len({name.split()[0] for name in first["results"]["operators small"]}) >= 150
    assert {machine["threads"] for machine in (usual, *seen.values())} == {4}
    assert seen["again"]["process"] != usual["process"]
    assert [seen[version]["glibc"] for version in GLIBCS] == [f"glibc {each}" for each in GLIBCS]
    assert seen["2.28"]["host_libm"] != seen["2.39"]["host_libm"]
    assert seen["no FMA"]["host_libm"] != usual["host_libm"]
    assert (seen["one core"]["cores"], usual["cores"]) == (1, 2)
    assert "Haswell" in seen["Haswell"]["cpu"]

    found = {name: differences(first, run) for name, run in runs.items()}
    assert found == dict.fromkeys(runs, {})


def test_without_the_pins_the_programs_differ(example, project):
    """Shows that the programs are fit to notice what the other test varies."""
    example("pypi-cuda", lock=False)
    programs = Programs(project, "openblas")
    four = programs.run(sizes="full")
    programs.configure(numerics="strict", threads=1)
    assert set(differences(four, programs.run(sizes="full"))) == set(four["results"])

    programs.configure(numerics="native")

    def run(launcher=(), **variables):
        env = {"PYTHONHASHSEED": "1", "OMP_NUM_THREADS": "1", **variables}
        return programs.run(launcher, "small", ["operators", "tabular"], env=env)

    first = run()
    both = {"operators small", "tabular small"}
    assert set(differences(first, run(PYTHONHASHSEED="2"))) == both
    assert set(differences(first, run(NPY_DISABLE_CPU_FEATURES="X86_V3"))) == both
    assert "math.exp" in differences(first, run(**WITHOUT_FMA))["operators small"]
    older = differences(first, run(programs.with_glibc("2.28")))
    assert "normal_ torch.float64" in older["operators small"]


def test_the_suite_notices_the_same_and_names_the_cause(example, project):
    example("pypi-cuda", lock=False)
    programs = Programs(project, "openblas")

    def measure(name, launcher=(), **variables):
        options = ["--target", "torch", "--quick", "--only", "libm,numpy,gradient,hash"]
        options += ["--launcher", shlex.join(map(str, launcher))] if launcher else []
        env = {"OMP_NUM_THREADS": "1", **variables}
        project.run("bench", *options, "--out", f"{name}.json", env=env)

    def noticed(*launcher, **variables):
        measure("other", launcher, **variables)
        files = ["usual.json", "other.json"]
        comparison = project.run(
            "bench", "compare", *files, "--json", "--require", "identical"
        ).json
        found = verdicts(comparison, "native")
        return {name for name in found if found[name] == "close"}, factors(comparison, "native")

    measure("usual")
    workloads, causes = noticed(*programs.with_glibc("2.28"))
    assert (workloads >= {"libm-float64", "libm-python"}, causes) == (True, ["libm"])
    workloads, causes = noticed(NPY_DISABLE_CPU_FEATURES="X86_V3")
    assert (workloads >= {"numpy-float32", "numpy-sort"}, causes) == (True, ["numpy", "settings"])
    workloads, causes = noticed(
        shutil.which("taskset"), "--cpu-list", min(os.sched_getaffinity(0)), OMP_NUM_THREADS="4"
    )
    assert workloads >= {"gradient-convolution", "gradient-layer-norm"}
    assert causes == ["threads", "cores", "settings"]
