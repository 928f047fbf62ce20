"""torch's rank variables, from each launcher's own. tests/real/test_site.py has real launchers."""

import os
import re
import socket
import struct
import subprocess

import pytest

from tests.support import File, wheel

NAMES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")
SHOW = "echo " + " ".join(f"${{{name}:--}}" for name in NAMES)
NONE = ["-"] * 6


def assigned(text):
    return dict(word.split("=", 1) for word in text.split())


BATCH = assigned(
    "SLURM_JOB_ID=70 SLURM_JOB_NODELIST=gpu[08-10,12],x1 SLURM_NTASKS=9 SLURM_PROCID=0 "
    "SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_TASKS_PER_NODE=2(x4),1"
)
STEP = BATCH | assigned(
    "SLURM_STEP_ID=3 SLURM_STEP_NODELIST=gpu[09-10],x1 SLURM_STEP_NUM_TASKS=7 SLURM_PROCID=6 "
    "SLURM_LOCALID=2 SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=2(x2),3"
)
OPEN_MPI = assigned(
    "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1 "
    "OMPI_COMM_WORLD_LOCAL_SIZE=4 PMIX_NAMESPACE=one"
)
HYDRA = assigned("PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2")
PALS = assigned("PBS_JOBID=9.pbs PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 PALS_APID=a")


@pytest.fixture
def user(project):
    torchrun = {"torch-2.9.0.data/scripts/torchrun": File(f"#!/bin/sh\n{SHOW}", 0o755)}
    project.pypi.add(wheel("torch", "2.9.0", files={"torch/__init__.py": "", **torchrun}))
    project.manifest(pypi=["torch"], torch_backend="pypi")
    return project


def ranks(user, variables, *command):
    return user.run("run", *(command or ("sh", "-c", SHOW)), env=variables).stdout.split()


def test_each_launcher_gives_the_ranks(user):
    (user.home / "nodes").write_text("first.example\nsecond.example\n")
    for variables, expected in [
        (STEP, "6 2 7 3 gpu09"),
        (STEP | PALS | {"PMI_RANK": "6", "PMI_SIZE": "7"}, "6 2 7 3 gpu09"),
        (STEP | OPEN_MPI, "5 1 8 4 gpu08"),
        (STEP | HYDRA, "1 1 2 2 127.0.0.1"),
        (PALS | {"PMI_SIZE": "8", "PBS_NODEFILE": user.home / "nodes"}, "5 1 8 4 first.example"),
    ]:
        *seen, port = ranks(user, variables)
        assert (seen, 20000 <= int(port) < 32768) == (expected.split(), True)


def test_nothing_is_set_for_a_process_that_is_no_rank(user):
    for variables in [
        BATCH,
        STEP | {"SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0"},
        STEP | {"SLURM_PTY_PORT": "4000"},
        STEP | {"SLURM_STEP_ID": "4294967290"},
        STEP | HYDRA | {"PMI_RANK": "0", "PMI_SIZE": "1"},
        STEP | {"TORCHELASTIC_RUN_ID": "none"},
    ]:
        assert ranks(user, variables) == NONE, variables
    assert ranks(user, STEP, "torchrun", "train.py") == NONE


def test_variables_that_were_inherited_from_an_outer_step_do_not_count(user):
    script = user.home / "slurm_script"
    script.write_text(f"SLURM_TASK_PID=$$ \"$1\" --no-config run sh -c '{SHOW}'; true")
    for name, expected in [("slurm_script", "-"), ("task", "6")]:
        script = script.rename(script.with_name(name))
        variables = user.environment(STEP | {"SLURM_PTY_PORT": "4000"})
        shown = subprocess.check_output(["sh", script, user.program], env=variables, cwd=user.root)
        assert shown.decode().split()[0] == expected


@pytest.mark.parametrize("outer", [OPEN_MPI, HYDRA])
def test_a_step_that_a_rank_of_mpiexec_has_started_has_its_own_ranks(user, outer):
    run = f"\"$1\" --no-config run sh -c '{SHOW}'; true"
    for name in ("plain", "mpiexec"):
        (user.home / name).write_text(f"#!/bin/sh\n{run}")
        (user.home / name).chmod(0o755)
        task = f'SLURM_TASK_PID=$$ "{user.home / name}" "$0"; true'
        variables = user.environment(STEP | outer)
        shown = subprocess.check_output(
            ["sh", "-c", task, user.program], env=variables, cwd=user.root, text=True
        )
        assert (shown.split()[:4] == ["6", "2", "7", "3"]) == (name == "plain")
        assert "-" not in shown.split()


def test_a_heterogeneous_step_meets_on_the_node_of_rank_zero(user):
    first = STEP | assigned("SLURMD_NODENAME=x1 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0")
    group = {"SLURM_JOB_NODELIST_HET_GROUP_0": "x1"}
    assert ranks(user, first | group)[:5] == ["0", "0", "7", "3", "x1"]
    assert ranks(user, STEP | group | {"SLURMD_NODENAME": "gpu10"})[3:5] == ["2", "x1"]
    assert ranks(user, STEP | {"SLURM_JOB_NODELIST_HET_GROUP_0": "other"})[4] == "gpu09"
    assert "`MASTER_ADDR` is not set" in user.run("run", "true", env=first).stderr


@pytest.mark.parametrize(("library", "job"), [("accelerate", "sweep"), ("lightning", "bash")])
def test_a_library_that_would_join_the_tasks_waits_for_the_users_word(user, library, job):
    user.pypi.add(wheel(library, "1.0"))
    user.run("add", library)
    step = STEP | {"SLURM_JOB_NAME": job}
    assert ranks(user, step) == ranks(user, HYDRA) == NONE
    first = step | {"SLURM_PROCID": "0"}
    told = user.run("run", "true", env=first).stderr
    together, apart = map(assigned, re.findall(r"`export (\S+)`", told))
    assert ranks(user, step | together)[:5] == ["6", "2", "7", "3", "gpu09"]
    assert ranks(user, step | apart) == ["-", "-", "1", "-", "-", "-"]
    assert user.run("run", "true", env=first | apart).stderr == ""
    assert (ranks(user, STEP) == NONE) == (library == "accelerate")


def test_the_users_own_values_stay(user):
    own = {"MASTER_ADDR": "head", "MASTER_PORT": "1234", "LOCAL_RANK": "0"}
    assert ranks(user, STEP | own) == ["6", "0", "7", "3", "head", "1234"]
    assert ranks(user, STEP | {"WORLD_SIZE": "1"}) == ["-", "-", "1", "-", "-", "-"]
    assert ranks(user, STEP | {"WORLD_SIZE": "28"})[:5] == ["-", "-", "28", "-", "gpu09"]


def test_an_inner_launch_replaces_what_an_outer_run_has_set(user):
    inner = [f"{name}={value}" for name, value in HYDRA.items()]
    again = [user.program, "--no-config", "run"]
    assert ranks(user, STEP, "env", *inner, *again, "sh", "-c", SHOW)[:4] == ["1", "1", "2", "2"]
    assert ranks(user, STEP, *again, "torchrun") == NONE


def test_a_port_is_shared_by_one_launch_and_by_no_other(user):
    def port(variables):
        return ranks(user, variables)[-1]

    others = [STEP | {"SLURM_STEP_ID": "4"}, STEP | {"SLURM_JOB_ID": "71"}, STEP | OPEN_MPI]
    others += [STEP | OPEN_MPI | {"PMIX_NAMESPACE": "two"}, STEP]
    assert len(set(map(port, others))) == 5
    assert port(STEP) == port(STEP | {"SLURM_PROCID": "0", "SLURM_NODEID": "0"})
    assert port(STEP | OPEN_MPI) == port(BATCH | OPEN_MPI | {"OMPI_COMM_WORLD_RANK": "0"})


def test_pals_tells_the_rest_in_its_file(user):
    tasks = b"".join(struct.pack("3i", rank % 4, 0, 1 - rank // 4) for rank in range(8))
    nodes = struct.pack("i64si64s", 0, b"other", 1, b"head")
    tables = [0, 0, 0, 0, 0, 0, 12, 112, 8, 68, 112 + len(tasks), 2]
    header = struct.pack("iQ" + "QQi" * 4 + "0Q", 5, 112 + len(tasks + nodes), *tables)
    file = user.home / "apinfo"
    file.write_bytes(header + tasks + nodes)
    assert ranks(user, PALS | {"PALS_APINFO": file})[:5] == ["5", "1", "8", "4", "head"]
    os.truncate(file, 150)
    assert ranks(user, PALS | {"PALS_APINFO": file}) == NONE


def test_rank_zero_says_what_no_launcher_tells(user):
    first = {"PALS_RANKID": "0", "PBS_NODEFILE": user.home / "nodes"}
    (user.home / "nodes").write_text(f"another\n{socket.gethostname()}\n")
    variables = PALS | first
    for name, value in [("WORLD_SIZE", "8"), ("MASTER_ADDR", "here")]:
        assert f"`{name}` is not set" in user.run("run", "true", env=variables).stderr
        variables[name] = value
    done = user.run("run", "sh", "-c", SHOW, env=variables)
    assert (done.stdout.split()[:5], done.stderr) == (["0", "1", "8", "4", "here"], "")
