"""The variables that `run` and `shell-hook` give a program."""

import errno
import json
import shutil
import signal
import subprocess

import pytest

from tests.support import HOST_SUBDIR, conda, wheel
from tests.support.shim import shim

AWKWARD = "a b 'c' \"d\" $(touch hacked) `touch hacked` $HOME \\ \\' !x ;* é"


def parse(listing):
    return dict(entry.split("=", 1) for entry in listing.split("\0") if "=" in entry)


def variables(project, **options):
    return parse(project.run("run", "env", "-0", **options).stdout)


def with_files(project, files, **settings):
    project.conda_forge.add(conda("extra", files=files))
    project.manifest(conda=["extra"], **settings)


def test_run_passes_on_arguments_input_and_status(project):
    project.manifest()
    code = "import sys; print(sys.argv[1:], input()); sys.exit(7)"
    result = project.run("run", "python", "-c", code, "--json", "-v", "", input="hi\n", expect=7)
    assert result.stdout == "['--json', '-v', ''] hi\n"
    project.run("run", "sh", "-c", "kill $$", expect=-signal.SIGTERM)


def test_activation_leaves_the_users_bashrc_alone(project):
    with_files(project, {"etc/conda/activate.d/extra.sh": "export EXTRA=yes\n"})
    (project.home / ".bashrc").write_text("export FROM_BASHRC=yes\n")
    project.env |= {"SSH_CLIENT": "127.0.0.1 1 22"}
    assert variables(project).keys() & {"EXTRA", "FROM_BASHRC"} == {"EXTRA"}


def test_run_tells_its_own_failures_from_the_commands(project):
    project.run("run", "true", expect=125)
    project.manifest()
    project.run("run", expect=125)
    assert "did you mean `python`" in project.run("run", "pyhton", expect=127).stderr
    (project.root / "train.py").touch()
    assert "lockstep run python train.py" in project.run("run", "train.py", expect=127).stderr
    project.run("run", "./train.py", expect=126)


def test_run_shields_python_from_the_hosts_settings(project):
    project.manifest()
    inherited = {
        "PYTHONPATH": "/modules",
        "PYTHONHOME": "/modules",
        "VIRTUAL_ENV": "/old",
        "MINE": "1",
    }
    seen = variables(project, env=inherited)
    assert inherited.keys() & seen.keys() == {"MINE"}
    assert seen["PYTHONNOUSERSITE"] == "1"
    assert seen["CONDA_PREFIX"] == str(project.prefix().resolve())
    folder = project.prefix().resolve()
    assert seen["PATH"] == f"{folder}/bin:{folder}/_lockstep_startup:{project.env['PATH']}"


def test_activating_again_replaces_the_old_generation_on_path(project, releases):
    inside = variables(project)
    releases.select(2)
    assert variables(project, env=inside)["PATH"] == variables(project)["PATH"]


def test_run_works_where_nothing_can_be_written(project, releases):
    releases.install(1)
    read_only = shim(fail=dict.fromkeys(["create", "mkdir", "symlink", "remove"], errno.EROFS))
    assert project.run("run", "app", env=read_only).stdout == "1\n"
    project.run("sync", env=read_only)
    project.run("verify", env=read_only)


def test_run_uses_a_prefix_without_a_project_or_a_sync(project, releases, tmp_path):
    project.run("sync", "--prefix", tmp_path / "env")
    releases.select(2)
    assert project.run("run", "--prefix", "env", "app", cwd=tmp_path).stdout == "1\n"
    assert project.run("run", "--no-sync", "--prefix", tmp_path / "env", "app").stdout == "1\n"
    project.run("run", "--no-sync", "app", expect=125)


def test_conda_activation_applies_in_order(project, tmp_path):
    with_files(
        project,
        {
            "etc/conda/env_vars.d/a.json": json.dumps({"DECLARED": "json"}),
            "etc/conda/activate.d/a.sh": 'ORDER="$DECLARED a"; echo hi; unset DOOMED; false',
            "etc/conda/activate.d/b.sh": '[[ -d $CONDA_PREFIX ]] && export ORDER="$ORDER b$UNSET"',
            "etc/conda/activate.d/c.fish": "exit 1",
        },
    )
    (tmp_path / "profile").write_text("export PYTHONPATH=/modules")
    inherited = {
        "DOOMED": "1",
        "BASH_ENV": tmp_path / "profile",
        "SHELLOPTS": "errexit:nounset",
        "odd.name": "1",
    }
    project.run("sync")
    seen = variables(project, env=inherited)
    assert seen["ORDER"] == "json a b"
    assert not {"DOOMED", "PYTHONPATH", "SHLVL"} & seen.keys()
    assert {"BASH_ENV", "odd.name"} <= seen.keys()
    assert project.run("run", "cat", input="kept").stdout == "kept"


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        ("activate.d/a.sh", "echo broken; exit 3", "broken"),
        ("env_vars.d/a.json", '{"a;b": "1"}', "a;b"),
    ],
)
def test_broken_activation_stops_the_command(project, path, text, words):
    with_files(project, {f"etc/conda/{path}": text})
    assert words in project.run("run", "true", expect=125).stderr


@pytest.mark.parametrize(
    ("shell", "command"),
    [
        ("sh", ["-c", 'eval "$(cat hook)"; env -0']),
        ("bash", ["-euc", 'eval "$(cat hook)"; env -0']),
        ("zsh", ["-fc", 'eval "$(cat hook)"; env -0']),
        ("fish", ["--no-config", "-c", "cat hook | source; and env -0"]),
        ("tcsh", ["-fc", 'eval "`cat hook`"; env -0']),
    ],
)
def test_the_hook_sets_what_run_does_and_no_value_becomes_code(project, shell, command):
    program = shutil.which(shell) or pytest.skip(f"{shell} is not installed")
    project.root = project.root.rename(project.root.with_name("it's $(a) project"))
    with_files(project, {"etc/conda/env_vars.d/a.json": json.dumps({"AWKWARD": AWKWARD})})
    project.env["PYTHONPATH"] = "/modules"
    (project.root / "hook").write_text(project.run("shell-hook", "--shell", shell).stdout)
    listing = subprocess.check_output(
        [program, *command], cwd=project.root, env=project.environment(), text=True
    )
    seen, expected = parse(listing), variables(project)
    changed = project.run("shell-hook", "--json").json["variables"]
    assert {name: seen.get(name) for name in changed} == changed
    # The shell names the prefix where `run` names the generation.
    paths = (str(project.prefix().resolve()), str(project.prefix()))
    assert {
        name: expected.get(name) and expected[name].replace(*paths) for name in changed
    } == changed
    assert (changed["AWKWARD"], changed["PYTHONPATH"]) == (AWKWARD, None)
    assert not (project.root / "hacked").exists()


@pytest.mark.skipif(HOST_SUBDIR != "linux-64", reason="the pins are those of x86")
def test_strict_numerics_override_everything_and_need_avx2(project, tmp_path):
    def host(cpu):
        (tmp_path / cpu).write_text(
            json.dumps({"platform": "linux-64", "glibc": "2.28", "cpu": cpu})
        )
        return {
            "LOCKSTEP_HOST": tmp_path / cpu,
            "OMP_NUM_THREADS": "64",
            "MKL_DOMAIN_NUM_THREADS": "8",
        }

    targets = {"cpu": {}, "gpu": {"cuda": "12.8"}, "fast": {"numerics": "native"}}
    with_files(
        project,
        {"etc/conda/activate.d/a.sh": "export MKL_CBWR=AUTO"},
        numerics="strict",
        targets=targets,
    )
    cpu, gpu, fast = (
        variables(project, env={**host("x86_64_v3"), "LOCKSTEP_TARGET": name}) for name in targets
    )
    measured = {
        "OMP_NUM_THREADS": "1",
        "ATEN_CPU_CAPABILITY": "avx2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "MKL_CBWR": "COMPATIBLE",
        "OPENBLAS_CORETYPE": "Haswell",
        "OPENBLAS_L2_SIZE": "512",
    }
    assert measured.items() <= cpu.items() & gpu.items()
    assert not {"MKL_DOMAIN_NUM_THREADS", "NVIDIA_TF32_OVERRIDE"} & cpu.keys()
    assert gpu["NVIDIA_TF32_OVERRIDE"] == "0"
    assert (fast["OMP_NUM_THREADS"], fast["MKL_CBWR"]) == ("64", "AUTO")
    refusal = project.run("run", "--target", "cpu", "true", env=host("x86_64_v2"), expect=125)
    assert "AVX2" in refusal.stderr


def test_a_script_learns_that_the_hook_has_failed(project):
    project.manifest(variables={"HF_HOME": "${SCRATCH}/hf"})
    code = project.run("shell-hook", expect=2).stdout
    assert subprocess.run(["sh", "-c", 'eval "$0"', code]).returncode == 1


def make_sdk(folder, scripts, content=""):
    wheel("poptorch", "3.4.0+114286", files={"poptorch/__init__.py": content}).write(folder)
    for script in scripts:
        (folder / script).parent.mkdir(exist_ok=True)
        (folder / script).write_text(f'export PYTHONPATH="{folder / script}:$PYTHONPATH"\n')
    guard = f'[ -z "$POPLAR_SDK_ENABLED" ] || return 1\nexport POPLAR_SDK_ENABLED={folder}/poplar\n'
    (folder / scripts[0]).write_text(guard + (folder / scripts[0]).read_text())
    return folder


@pytest.mark.parametrize("scripts", [["enable"], ["poplar-3.4/enable.sh", "popart-3.4/enable.sh"]])
def test_run_enables_the_locked_poplar_sdk_wherever_it_is(project, scripts, tmp_path):
    project.manifest(pypi=["poptorch"], find_links=["${POPLAR_SDK}"])
    project.run("sync", env={"POPLAR_SDK": make_sdk(tmp_path / "here", scripts)})
    moved = make_sdk(tmp_path / "there", scripts)
    seen = variables(project, env={"POPLAR_SDK": moved, "PYTHONPATH": "/modules"})
    assert seen["PYTHONPATH"] == "".join(f"{moved / script}:" for script in reversed(scripts))
    assert variables(project, env={**seen, "POPLAR_SDK": None})["PYTHONPATH"] == seen["PYTHONPATH"]

    other = make_sdk(tmp_path / "other", scripts, content="rebuilt = True")
    assert "SHA-256" in project.run("run", "true", env={"POPLAR_SDK": other}, expect=125).stderr
    assert "POPLAR_SDK" in project.run("run", "true", expect=125).stderr
