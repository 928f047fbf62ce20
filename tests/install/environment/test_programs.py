"""Which generation a program gets, and when one may be removed.

tests/real/test_programs.py runs all of these again with conda's real Python.
"""

import errno
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import HOST_SUBDIR, PROGRAM, wheel
from tests.support.environments import can_unshare, generations
from tests.support.programs import NOBODY, VERSION, WAYS, as_user
from tests.support.shim import shim

EXECUTABLE = "import sys; print(sys.executable)"
JOB = {"SLURM_JOB_ID": "41", "SLURM_CLUSTER_NAME": "north"}


def marks(lab):
    return sorted((lab.prefix.parent / ".cpu.lockstep/uses").iterdir())


def with_tools(lab, **scripts):
    """Variables with which lockstep finds these shell scripts on PATH."""
    folder = lab.project.home / "tools"
    folder.mkdir(exist_ok=True)
    for name, code in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{code}\n")
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{lab.project.env['PATH']}"}


@pytest.mark.parametrize("user", [None, NOBODY], ids=["owner", "colleague"])
def test_fault_32_33_a_program_keeps_its_generation_however_it_was_started(lab, user):
    programs = {}
    for version, way in enumerate(WAYS, 1):
        lab.install(version)
        programs[way] = lab.start(way, user=user)
    current = lab.install(len(WAYS) + 1)
    lab.project.run("sync", "--clean", "--force")
    seen = {way: program.versions() for way, program in programs.items()}
    assert seen == {way: {version} for version, way in enumerate(WAYS, 1)}
    lab.close()
    lab.project.run("sync", "--clean")
    assert generations(lab.prefix) == [current]


def test_a_colleague_who_can_write_nothing_at_all_is_still_seen(lab):
    lab.install(1)
    (lab.prefix.parent / ".cpu.lockstep/uses").chmod(0o755)
    program = lab.start("prefix", user=NOBODY)
    assert marks(lab) == []
    lab.install(2, 3)
    assert program.versions() == {1}


def test_the_owner_sees_a_colleagues_program_without_being_root(lab):
    owner = NOBODY - 1
    as_user(owner)
    for path in [lab.project.root, lab.project.root.parent]:
        os.chown(path, owner, owner)

    def install(version):
        lab.project.manifest(pypi=[f"app=={version}"], **lab.settings)
        lab.call("lockstep", "lock", user=owner)
        lab.call("lockstep", "sync", "--clean", user=owner)

    install(1)
    program = lab.start("prefix", user=NOBODY)
    install(2)
    assert program.versions() == {1}
    program.end()
    install(3)
    assert (len(generations(lab.prefix)), marks(lab)) == (1, [])


def test_all_children_of_one_run_get_its_generation(lab):
    lab.install(1)
    script = f"echo; read -r line; python -c '{VERSION}'; {lab.python} -c '{VERSION}'; "
    script += f"{lab.prefix}/bin/app </dev/null"
    job = lab.project.start("run", "sh", "-c", script)
    job.stdout.readline()
    lab.install(2, 3)
    by_name, by_prefix, by_script = lab.project.finish(job, input="\n").stdout.splitlines()
    assert (by_name, by_prefix, json.loads(by_script)[0]) == ("1", "1", 1)


@pytest.mark.parametrize("flock", [True, False], ids=["flock", "no flock"])
def test_a_child_that_outlives_its_parent_without_descriptors_keeps_the_generation(lab, flock):
    lab.install(1)
    child = ["sh", "-c", f"echo; read -r line; python -c '{VERSION}'"]
    parent = [lab.python, "-c", f"import subprocess; subprocess.Popen({child!r})"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(parent, env=lab.project.environment(), **pipes) as process:
        process.wait()
        process.stdout.readline()
        if not flock:
            lab.project.env |= shim(fail={"flock": errno.ENOSYS})
        lab.install(2, 3)
        assert process.communicate("\n")[0] == "1\n"


def test_a_child_is_never_the_python_of_a_module_that_was_loaded_later(lab):
    lab.install(1)
    shell = lab.activated()
    shell["PATH"] = with_tools(lab, python="echo 0")["PATH"].partition(":")[0] + f":{shell['PATH']}"
    code = f"import subprocess; subprocess.run(['python', '-c', '{VERSION}'])"
    assert lab.call(lab.python, "-c", code, env=shell).stdout == "1\n"


def test_a_target_with_a_longer_name_is_no_generation(lab):
    lab.install(1)
    other = {"LOCKSTEP_ENVIRONMENT": f"{lab.prefix}-old", "OTHER": f"{lab.prefix}-old/bin/python"}
    code = "import os; print(os.environ['OTHER'])"
    assert lab.call(lab.python, "-c", code, env=other).stdout == f"{other['OTHER']}\n"


def test_fault_32_a_shell_and_the_jobs_that_it_queued_get_the_current_generation(lab):
    lab.install(1)
    shell = lab.activated()
    assert lab.version("python", env=shell) == 1
    current = lab.install(2, 3)
    assert len(generations(lab.prefix)) == 2
    assert lab.version("python", env=shell) == 3
    assert lab.version("python", env=shell | JOB, host="node7") == 3
    code = "import os; print(os.environ.get('CONDA_PREFIX') or os.environ['VIRTUAL_ENV'])"
    assert lab.call("python", "-c", code, env=shell).stdout == f"{current}\n"


@pytest.mark.parametrize("job", [JOB, {"PBS_JOBID": "41.head"}], ids=["slurm", "pbs"])
def test_all_ranks_and_steps_of_a_job_get_the_generation_that_it_used_first(lab, job):
    lab.install(1)
    env = lab.activated() | job
    assert lab.version("python", env=env, host="node1") == 1
    lab.install(2, 3)
    assert lab.version("python", env=env, host="node2") == 1
    rank = lab.start("script", env=env, host="node2")
    assert rank.versions() == {1}
    # A stale lock stops neither `run` nor the job.
    lab.project.manifest(pypi=["app==4"], **lab.settings)
    step = lab.call("lockstep", "run", "python", "-c", VERSION, env=job)
    assert (step.stdout, "`lockstep sync` in the job" in step.stderr) == ("1\n", True)
    lab.project.run("lock")
    lab.project.run("sync", env=job)
    assert lab.version("python", env=env, host="node1") == 4
    assert rank.versions() == {1}


def test_run_and_a_bare_python_agree_on_a_jobs_generation_after_repairs(lab):
    def seen():
        return {lab.version(*way, env=JOB) for way in ([lab.python], ["lockstep", "run", "python"])}

    lab.install(1)
    assert seen() == {1}
    next(lab.prefix.glob("lib/python3.??/site-packages/app/__init__.py")).unlink()
    assert lab.version("lockstep", "run", "python", env=JOB) == 1
    assert seen() == {1}
    (lab.prefix / "mine").touch()
    lab.project.run("verify", "--repair")
    lab.install(2)
    assert seen() == {1}


def test_add_in_a_job_moves_it_on_although_older_programs_run(lab):
    lab.install(1)
    lockstep = f"{PROGRAM} --no-config"
    script = (
        f"{lockstep} add app==2 && python -c '{VERSION}' && {lockstep} run python -c '{VERSION}'"
    )
    assert lab.project.run("run", "sh", "-c", script, env=JOB).stdout == "1\n2\n"


def test_run_as_a_jobs_first_step_binds_the_later_ones(lab):
    lab.install(1)
    assert lab.call("lockstep", "run", "true", env=JOB).stderr == ""
    assert lab.call("lockstep", "run", "true", env=JOB).stderr == ""
    lab.install(2, 3)
    assert lab.version(lab.python, env=JOB) == 1
    assert lab.version(lab.python, env=JOB | {"SLURM_JOB_ID": "42"}) == 3


def test_fault_32_a_use_on_another_host_lasts_30_days_or_until_it_is_forced(lab):
    first = lab.install(1)
    lab.version(lab.python, host="node7", user=NOBODY)
    second = lab.install(2)
    lab.version("lockstep", "run", "python", host="node8")
    third = lab.install(3)
    assert "node7 and node8" in lab.project.run("sync", "--clean").stderr
    assert set(generations(lab.prefix)) == {first, second, third}

    for mark in marks(lab):
        os.utime(mark, (time.time() - 31 * 86400,) * 2)
    lab.version(second / "bin/python", host="node8")
    hint = lab.project.run("sync", "--clean").stderr
    assert set(generations(lab.prefix)) == {second, third}
    assert "for node8," in hint and "`lockstep sync --clean --force`" in hint
    lab.project.run("sync", "--clean", "--force")
    assert (generations(lab.prefix), marks(lab)) == ([third], [])


def test_a_use_on_another_host_ends_with_its_job(lab):
    first = lab.install(1)
    lab.version(lab.python, env=JOB, host="node7", user=NOBODY)
    lab.install(2)

    def spared(squeue, cluster="north", private="none"):
        config = f"echo 'ClusterName  = {cluster}'; echo 'PrivateData  = {private}'"
        lab.project.run("sync", "--clean", env=with_tools(lab, squeue=squeue, scontrol=config))
        return first in generations(lab.prefix)

    assert spared("echo 7; echo 41")
    assert spared("echo 'cannot reach the controller' >&2; exit 1")
    assert spared("echo 7", cluster="south")
    assert spared("echo 7", private="jobs,usage")
    assert not spared("echo 7; echo 411")


def test_a_use_in_a_pbs_job_ends_with_it(lab):
    first = lab.install(1)
    lab.version(lab.python, env={"PBS_JOBID": "41.head"}, host="node7")
    lab.install(2)
    for status, stays in [(0, True), (1, True), (153, False)]:
        qstat = f'[ "$1" = 41.head ] && exit {status}'
        lab.project.run("sync", "--clean", env=with_tools(lab, qstat=qstat))
        assert (first in generations(lab.prefix)) == stays


def test_a_use_is_marked_once_for_each_job_and_host_and_marks_do_not_pile_up(lab):
    lab.install(1)
    for _ in range(3):
        lab.version(lab.python)
        lab.version("lockstep", "run", "python")
    (mark,) = marks(lab)
    for job in range(120):
        mark.with_name(f"{mark.name.partition('+')[0]}+node7+0+slurm.{job}.north").touch()
    lab.project.run("sync", env=with_tools(lab, squeue="echo 5"))
    assert len(marks(lab)) == 2


def test_fault_32_a_recorded_interpreter_is_its_generation_and_later_the_current_one(lab):
    lab.install(1)
    recorded = lab.call(lab.python, "-c", EXECUTABLE).stdout.strip()
    queued_by_run = json.loads(
        lab.project.python("import os, json; print(json.dumps({**os.environ}))")
    )
    script = lab.project.root / "script"
    script.write_text(f"#!{recorded}\n{VERSION}\n")
    script.chmod(0o755)
    lab.install(2)
    assert lab.version(recorded) == 1
    for version in (3, 4):
        lab.install(version)
        assert lab.version(recorded) == lab.version("python", env=queued_by_run) == version
        assert lab.call(script).stdout == f"{version}\n"
    # As after a change of Python's own version.
    (versioned,) = Path(recorded).parent.glob("python3.??")
    assert lab.version(versioned.rename(versioned.with_name("python3.1000"))) == 4
    lab.install(1)
    assert Path(recorded).parents[1] == lab.prefix.resolve()
    assert lab.version(recorded) == 1


def test_a_venv_on_top_outlives_the_generation(lab):
    lab.install(1)
    lab.project.run("run", "python", "-m", "venv", "--without-pip", "v")
    lab.install(2, 3)
    code = "import sys; print(sys.prefix)"
    assert lab.call("v/bin/python", "-c", code).stdout == f"{lab.project.root}/v\n"


def test_a_kernel_gets_the_current_generation_at_each_start(lab):
    (lab.project.root / "ipykernel_launcher.py").write_text(
        f"import subprocess, sys\n{VERSION}\nsys.stdout.flush()\n"
        f"subprocess.run(['python', '-c', '{VERSION}'])\n"
    )
    lab.install(1)
    server = (
        "import subprocess, sys\nprint(flush=True)\nfor line in sys.stdin:\n"
        "    subprocess.run([sys.executable, '-m', 'ipykernel_launcher', '-f', 'kernel.json'])"
    )
    job = lab.project.start("run", "python", "-c", server, env=JOB)
    job.stdout.readline()
    lab.install(2)
    assert lab.project.finish(job, input="\n").stdout == "2\n2\n"


def test_a_switch_while_python_starts_gives_one_generation(lab):
    """A .pth file that is read before lockstep's does the switch."""
    second = lab.install(2)
    first = lab.install(1)
    (site,) = first.glob("lib/python3.??/site-packages")
    switch = f"os.symlink({second.name!r}, 'next'); os.rename('next', {str(lab.prefix)!r})"
    (site / "0-first.pth").write_text(f"import os; {switch}\n")
    code = "import app, os, sys; print(app.version, sys.prefix, os.readlink('/proc/self/exe'))"
    version, prefix, program = lab.call(lab.python, "-c", code).stdout.split()
    assert (version, prefix, program.startswith(str(first))) == ("2", str(second), False)


def test_other_pth_files_and_syntax_errors_work_as_ever(lab):
    files = {"z.pth": "inner\n", "inner/deep.py": "", "broken.py": "def (\n"}
    lab.project.pypi.add(wheel("paths", files=files))
    lab.project.manifest(pypi=["paths"], **lab.settings)
    lab.project.run("sync")
    code = "import deep, json, sys; print(json.dumps([deep.__file__, *sys.path]))"
    found, *path = json.loads(lab.call(lab.python, "-I", "-c", code).stdout)
    assert found.startswith(f"{lab.prefix.resolve()}/")
    assert len(path) == len(set(path))
    assert not [entry for entry in path if entry.startswith(f"{lab.prefix}/")]
    error = lab.call(lab.python, "-c", "import broken", expect=1).stderr
    assert "SyntaxError" in error and "importlib" not in error and "_lockstep" not in error


def test_site_can_be_asked_what_the_environment_adds_as_pips_isolation_does(lab):
    lab.install(1)
    code = (
        "import site, sys, sysconfig; own = set(); before = len(sys.path)\n"
        "site.addsitedir(sysconfig.get_path('purelib'), own)\n"
        "print(len(sys.path) - before, own == {sysconfig.get_path('purelib')})"
    )
    assert lab.call(lab.python, "-c", code).stdout == "1 True\n"


def test_fault_33_a_bare_python_gets_the_variables(lab):
    variables = {"HF_HOME": "${SCRATCH}/é", "TOOL": "${PREFIX}/tool", "MORE": "${NONE:-${TOOL}}$$"}
    folder = lab.install(1, variables=variables)
    code = "import os; print(*map(os.environ.get, ['HF_HOME', 'TOOL', 'MORE']))"
    expected = f"/s/é {folder}/tool {folder}/tool$\n"
    lab.project.env["SCRATCH"] = "/s"
    assert lab.project.python(code) + "\n" == expected
    assert lab.call(lab.python, "-c", code).stdout == expected
    shell = lab.activated()
    assert lab.call("python", "-c", code, env=shell).stdout == expected
    assert lab.call("python", "-c", code, env=shell | {"HF_HOME": "mine"}).stdout.startswith("mine")
    unset = lab.call(lab.python, "-c", code, env={"SCRATCH": None}, expect=125)
    assert (unset.stdout, "`export SCRATCH=...`" in unset.stderr) == ("", True)
    lab.install(2, variables={"HF_HOME": "new"})
    assert lab.call("python", "-c", code, env=shell).stdout.startswith("new ")


def test_variables_that_are_read_at_the_start_take_effect_too(lab):
    variables = {"PYTHONHASHSEED": "0", "LD_LIBRARY_PATH": "${PREFIX}/x:${LD_LIBRARY_PATH}"}
    folder = lab.install(1, variables=variables)
    code = (
        "import sys; started = open('/proc/self/environ').read().split('\\0')\n"
        "print(sys.flags.hash_randomization, sys.argv[1:], *(v for v in started if v[:3] == 'LD_'))"
    )
    for env in ({}, lab.activated()):
        seen = lab.call(lab.python, "-c", code, "a b", "", env=env).stdout
        assert seen == f"0 ['a b', ''] LD_LIBRARY_PATH={folder}/x\n"


def test_a_bare_python_does_not_see_the_users_own_packages(lab):
    lab.install(1)
    site = lab.call(lab.python, "-c", "import site; print(site.getusersitepackages())").stdout
    Path(site.strip()).mkdir(parents=True)
    Path(site.strip(), "app.py").write_text("version = 0\n")
    assert lab.version(lab.python) == 1
    Path(site.strip(), "easy-install.pth").write_text(f"{lab.project.home}\n")
    (lab.project.home / "app.py").write_text("version = 0\n")
    assert lab.version(lab.python) == 1


@pytest.mark.skipif(HOST_SUBDIR != "linux-64", reason="the pins are those of x86")
def test_fault_33_a_bare_python_gets_the_strict_pins_or_stops(lab):
    lab.install(1, numerics="strict")
    code = "import os; print(*map(os.environ.get, ['OMP_NUM_THREADS', 'MKL_DOMAIN_NUM_THREADS']))"
    loose = {"OMP_NUM_THREADS": "64", "MKL_DOMAIN_NUM_THREADS": "8"}
    for env in (loose, lab.activated() | loose):
        assert lab.call(lab.python, "-c", code, env=env).stdout == "1 None\n"

    if can_unshare("--mount"):
        (lab.project.root / "cpuinfo").write_text("flags : sse2 avx\n")
        mounted = ["sh", "-c", 'mount --bind cpuinfo /proc/cpuinfo && exec "$@"', "sh"]
        old = ["unshare", "--map-root-user", "--mount", *mounted]
        assert "AVX2" in lab.call(*old, lab.python, "-c", code, expect=125).stderr


def test_fault_34_bytecode_kept_elsewhere_never_outlives_an_upgrade(lab):
    env = {"PYTHONDONTWRITEBYTECODE": None, "PYTHONPYCACHEPREFIX": lab.project.home / "bytecode"}
    for version in (1, 2):
        lab.install(version)
        assert lab.version(lab.python, env=env) == version
        assert lab.version("python", env=lab.activated() | env) == version
