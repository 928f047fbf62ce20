"""`submit` without Slurm: its script, its refusals and how it reads a job's folder.

tests/real/test_slurm.py runs it on a real cluster.
"""

import json
import os
import random
import runpy
import shutil
import subprocess
import sys
import types

import pytest

from tests.bench.speed_support import gpu, time_on
from tests.bench.support import ROUNDING, Bench
from tests.support import ROOT, conda, wheel
from tests.support.conda_packages import HOST_SUBDIR, PYTHON, conda_python
from tests.support.small_disk import run_on_small_disk

AWKWARD = ["", "a b", "it's", '"$HOME" `id` $(id)', "x\n#SBATCH --nodes=9\r\n", "%j\\", "~/é*"]


def put_program(project, name, script):
    folder = project.home / "bin"
    if not folder.exists():
        folder.mkdir()
        project.env["PATH"] = f"{folder}:{project.env['PATH']}"
    (folder / name).write_text(f"#!/bin/bash\n{script}\n")
    (folder / name).chmod(0o755)
    return folder / name


def directives(script):
    return [line[8:] for line in script.split("\n") if line.startswith("#SBATCH")]


@pytest.fixture
def user(project):
    project.pypi.add(wheel("torch", "2.9.0"))
    project.manifest(pypi=["torch"], torch_backend="pypi")
    put_program(project, "sacct", "exit 1")
    return project


def test_the_command_line_overlays_the_target_which_overlays_the_shared_table(project):
    own = {"partition": "gpuA100", "nodes": 2, "options": ["--mem=32G", "--comment=two words"]}
    project.manifest(
        slurm={"account": "abc", "partition": "shared", "time": 30},
        targets={"cpu": {}, "gpu": {"cuda": "12.8", "slurm": own}},
    )
    options = ["--dry-run", "--target", "gpu", "-t", "1-0", "--option", "--qos=debug"]
    script = project.run("submit", *options, "true", env={"PATH": "/nowhere"}).stdout
    assert directives(script) == [
        "--job-name=lockstep-gpu",
        "--account=abc",
        "--partition=gpuA100",
        "--time=1-0",
        "--gres=gpu:1",
        "--mem=32G",
        '--comment="two words"',
        "--qos=debug",
        "--nodes=2",
        f"--output={project.root}/lockstep-jobs/1/gpu/job.log",
        "--no-requeue",
    ]
    assert os.listdir(project.root) == ["lockstep.toml"]

    cpu, gpu = project.run("submit", "--dry-run", "--json", "--all-targets", "true").json["jobs"]
    assert {"--partition=shared", "--time=30"} <= set(cpu["options"])
    assert "--gres=gpu:1" in gpu["options"]
    for choice in ["--gpus=0", "--option=--gres=gpu:2"]:
        assert "gpu:1" not in project.run("submit", *options, choice, "true").stdout


@pytest.mark.parametrize(("name", "written"), [("50%j", "50%%j/cpu"), ("a\\%j", "a\\\\%j/cpu")])
def test_the_logs_name_is_no_pattern(user, name, written):
    job = user.run("submit", "--dry-run", "--json", "--out", name, "true").json["jobs"][0]
    assert f"--output={user.root}/{written}/job.log" in job["options"]


def test_the_script_hands_on_the_users_words_unchanged_and_cleans_up(user):
    put_program(user, "srun", 'while [[ $1 == -* ]]; do shift; done; exec "$@"')
    put_program(user, "sbcast", ': >"$4"')
    put_program(user, "scontrol", 'echo "$3"')
    program = put_program(user, "its lockstep", '[[ $1 == sync ]] || printf "%s\\0" "$PWD" "$@"')
    here = user.root / "".join(AWKWARD).replace("/", "")
    scratch = user.home / "$(id) 'a' ${1}"
    folder = user.root / "lockstep-jobs/1/cpu"
    options = ["--program", f"~/bin/{program.name}", "--scratch", "${HOME}/" + scratch.name]
    for path in (here, scratch):
        path.mkdir()
    script = user.run("submit", "--dry-run", *options, *AWKWARD[1:], "", cwd=here).stdout
    assert len(directives(script)) == 3
    assert "\r" not in script

    folder.mkdir(parents=True)
    slurm = dict.fromkeys(("SLURM_JOB_ID", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS"), "1")
    slurm |= dict.fromkeys(("SLURM_JOB_NODELIST", "SLURMD_NODENAME"), "n1")
    subprocess.run(["bash", "-c", script], env=user.environment(slurm), check=True, timeout=60)
    words = (folder / "output.txt").read_bytes().decode().split("\0")[:-1]
    assert (words[0], words[words.index("--") + 1 :]) == (str(here), [*AWKWARD[1:], ""])
    assert (folder / "status").read_text().endswith("step command\nleft n1\nexit 0\n")
    assert not os.listdir(scratch)


@pytest.mark.parametrize(
    ("version", "overlap"), [("slurm 21.08.8", "1"), ("slurm-wlm 22.05.8", "")]
)
def test_the_waiting_step_holds_no_gpu_and_others_overlap_only_where_they_must(
    user, version, overlap
):
    srun = f"""[[ $1 != --version ]] || exec echo {version}
        echo "${{*:$#}}" | tail -n 1 | cut -c4- >>~/steps
        echo "$SLURM_OVERLAP|$SLURM_GPUS_PER_TASK|$(printf '%s\\n' "$@" | grep '^--gres')" >>~/steps
        while [[ $1 == -* ]]; do shift; done; exec "$@" """
    put_program(user, "srun", srun)
    put_program(user, "sbcast", ': >"$4"')
    put_program(user, "scontrol", 'echo "$3"')
    program = put_program(user, "its lockstep", '[[ $1 == sync ]] || echo "$SLURM_OVERLAP"')
    script = user.run("submit", "--dry-run", "--program", program, "true").stdout
    folder = user.root / "lockstep-jobs/1/cpu"
    folder.mkdir(parents=True)
    slurm = dict.fromkeys(("SLURM_JOB_ID", "SLURM_JOB_NUM_NODES", "SLURM_GPUS_PER_TASK"), "1")
    slurm |= {"SLURM_JOB_NODELIST": "n1", "SLURMD_NODENAME": "n1", "SLURM_OVERLAP": "1"}
    subprocess.run(["bash", "-c", script], env=user.environment(slurm), check=True, timeout=60)
    assert (user.home / "steps").read_text().splitlines() == [
        *("keep", "1||--gres=none"),
        *("task install", f"{overlap}|1|"),
        *("task command", f"{overlap}|1|"),
    ]
    assert (folder / "output.txt").read_text() == "1\n"


@pytest.mark.parametrize(
    ("log", "transport"),
    [
        ("NET/Socket : Using [0]eth0:10.0.0.1<0>|Using network Socket", "Socket"),
        ("Using network AWS Libfabric|Using network AWS Libfabric", "AWS Libfabric"),
        (
            "Using network IB|Channel 00/0 : 0[0] -> 1[0] via NET/IB/0/GDRDMA",
            "IB with GPUDirect RDMA",
        ),
        ("cudaDriverVersion 12080", ""),
    ],
)
def test_nccls_transport_is_read_from_its_log(monkeypatch, log, transport):
    for name in ("torch", "torch.distributed"):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
    program = runpy.run_path(str(ROOT / "deploy/slurm/scaling.py"))
    lines = "".join(f"n1:7:9 [0] NCCL INFO {line}\n" for line in log.split("|"))
    assert program["nccl_transport"](lines) == transport


@pytest.mark.parametrize("work", [["echo", *AWKWARD], ["--bench", "-N", "3", "--scratch", "$A/b"]])
def test_shellcheck_finds_nothing_in_a_script(user, work):
    script = user.run("submit", "--dry-run", *work).stdout
    found = subprocess.run(["shellcheck", "-"], input=script, capture_output=True, text=True)
    assert found.returncode == 0, found.stdout


def test_training_runs_on_every_count_up_to_eight_and_then_doubles(user):
    script = user.run("submit", "--dry-run", "--bench", "--nodes", "40").stdout
    assert " cpu 30 1 2 3 4 5 6 7 8 16 32 40 " in script
    assert "step scaling" not in user.run("submit", "--dry-run", "--bench").stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "needs a command, or `--bench`"),
        (["--bench", "true"], "`--bench` takes no command"),
        (["--scratch", "local", "true"], "it is a relative path"),
        (["--quick", "true"], "`--quick` goes with `--bench`"),
        (["--bench", "--only", "matmull"], "matmull"),
        (["--bench", "--script", "absent.py"], "absent.py"),
        (["--bench", "--no-wait", "--html", "a.html"], "give it to `--collect`"),
        (["--speed", "true"], "`--speed` goes with `--bench`"),
        (["--bench", "--threads", "1,2"], "goes with `--bench --speed`"),
        (["--bench", "--speed", "--threads", "two"], "takes numbers from 1"),
        (["--bench", "--speed", "--runner", "python"], "does not go with `--speed`"),
        (["--nodes", "0", "true"], "takes a count from 1"),
        (["--time", "2h", "true"], "`2h` cannot be the job's time limit"),
        (["--gpus", "a100", "true"], "does not end in a count"),
        (["--account", "a\n#SBATCH --qos=high", "true"], "holds a line break"),
        (["--option", "--mem 4G", "true"], "as in `--mem=32G`"),
        (["--option", "other.sh", "true"], "starts with a dash"),
        (["--option", "-C", "true"], "it has no value"),
        (["--option", "-oelsewhere", "true"], "lockstep decides `--output`"),
        (["--option", "--array=1-9", "true"], "lockstep decides `--array`"),
        (["--out", ".", "true"], "needs a new folder"),
        (["--out", "a\nb", "true"], "holds a control character"),
        (["--collect"], "has submitted no job"),
        (["--collect", "."], "not the folder of a submission"),
        (["--cancel", "--nodes", "2"], "already submitted"),
    ],
)
def test_a_mistake_is_refused_before_slurm_is_asked(user, options, words):
    assert words in user.run("submit", "--dry-run", *options, expect=2).stderr


def test_nodes_of_another_architecture_need_a_lockstep_of_their_own(project):
    other = "linux-ppc64le" if HOST_SUBDIR != "linux-ppc64le" else "linux-64"
    project.manifest(interpreter="system", targets={"far": {"platform": other}})
    refused = project.run("submit", "--dry-run", "true", expect=2).stderr
    assert "cannot run on the nodes of target `far`" in refused
    project.manifest(project.manifest_path.read_text() + "\n".join(refused.splitlines()[-2:]))
    script = project.run("submit", "--dry-run", "true").stdout
    assert f'lockstep="$HOME"/{other}/bin/lockstep\n' in script


def test_a_missing_sbatch_is_named(user):
    refused = user.run("submit", "--json", "true", env={"PATH": "/nowhere"}, expect=2).json
    assert refused["error"]["message"] == "Slurm's `sbatch` is not on `PATH`"


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("Invalid account or account/partition combination specified", "the account `abc`"),
        ("Job violates accounting/QOS policy (job submit limit)", "refused the job"),
        ("Unable to contact slurm controller (connect failure)", "Slurm does not answer"),
    ],
)
def test_a_refusal_by_slurm_is_explained(user, reply, words):
    put_program(user, "sbatch", f"echo 'allocation failure: {reply}' >&2; exit 1")
    refused = user.run("submit", "--account", "abc", "true", expect=2).stderr
    assert words in refused
    assert f"cause: {reply}" in refused


def test_jobs_are_queued_all_or_none(user):
    user.manifest(targets={"one": {}, "two": {}})
    put_program(
        user,
        "sbatch",
        'case $* in --test-only*) ;; *-one*) printf "Welcome\\n41;far\\n" ;; *) exit 1 ;; esac',
    )
    put_program(user, "scancel", 'echo "$@" >~/cancelled')
    user.run("submit", "--all-targets", "--program", "lockstep", "true", expect=2)
    assert (user.home / "cancelled").read_text() == "--clusters=far 41\n"
    assert not list(user.root.glob("lockstep-jobs/*"))
    assert not list(user.cache.glob("jobs/held-*"))


def test_no_job_is_queued_without_a_choice_that_sync_was_given(user):
    put_program(user, "sbatch", "echo 41")
    user.run("sync", "--prefer-files-from", "torch")
    refused = user.run("submit", "--no-wait", "--program", "lockstep", "true", expect=2).stderr
    assert 'prefer-files-from = ["torch"]' in refused
    assert not list(user.root.glob("lockstep-jobs/*"))


def test_no_job_is_queued_with_an_open_choice(user):
    put_program(user, "sbatch", "echo 41")
    user.conda_forge.add(conda("hook", scripts={"post-link": "true"}))
    user.manifest(conda=["hook"])
    user.run("sync", expect=2)
    submit = ["submit", "--no-wait", "--program", "lockstep", "true"]
    assert 'skip-link-scripts = ["hook"]' in user.run(*submit, expect=2).stderr
    user.manifest(conda=["hook"], skip_link_scripts=["hook"])
    user.run("lock")
    user.run(*submit)


def test_pruning_keeps_the_pack_of_a_queued_job(user):
    put_program(user, "sbatch", "echo 41")
    user.run("submit", "--no-wait", "--program", "lockstep", "true")
    (held,) = user.cache.glob("jobs/held-*")
    user.run("cache", "prune")
    assert len(list(user.cache.glob("jobs/*"))) == 2
    held.rename(held.with_name("held-1000-0.pack"))
    user.run("cache", "prune", "--dry-run")
    assert len(list(user.cache.glob("jobs/*"))) == 2
    user.run("cache", "prune")
    assert not list(user.cache.glob("jobs/*"))


def test_a_damaged_pack_in_the_cache_is_not_sent_again(user):
    put_program(user, "sbatch", "echo 41")
    put_program(user, "squeue", 'echo "lockstep|$UID|PENDING|N/A|None"')
    command = ["submit", "--no-wait", "--program", "lockstep", "true"]
    user.run(*command)
    assert "Reusing" in user.run(*command).stderr
    (pack,) = (path for path in user.cache.glob("jobs/*.pack") if "held" not in path.name)
    whole = pack.read_bytes()
    pack.write_bytes(whole.replace(b"torch-2.9.0.dist-info", b"t0rch-2.9.0.dist-info"))
    assert "Reusing" not in user.run(*command).stderr
    assert pack.read_bytes() == whole


def test_the_last_submission_is_also_one_with_a_folder_of_its_own(user):
    put_program(user, "squeue", 'echo "lockstep|$UID|PENDING|N/A|None"')
    put_program(user, "scancel", 'echo "$@" >>~/cancelled')
    for number, options in [(41, []), (42, ["--out", "mine"])]:
        put_program(user, "sbatch", f"echo {number}")
        user.run("submit", "--no-wait", "--program", "lockstep", *options, "true")
    cancelled = user.run("submit", "--cancel", "--no-wait", "--json").json
    assert cancelled["folder"] == str(user.root / "mine")
    assert (user.home / "cancelled").read_text() == "42\n"
    assert os.readlink(user.root / "lockstep-jobs/2") == "../mine"

    record = {"target": "cpu", "id": "42", "cluster": "a name that is too long to lie inline"}
    record = {"format": "lockstep-submission", "version": 1, "bench": False, "jobs": [record]}
    (user.root / "mine/submission.json").write_text(json.dumps(record))
    assert "cannot read" in user.run("submit", "--collect", expect=2).stderr


def ended_job(project, status, log="", state=None, bench=False):
    """The folder of job 7, which Slurm knows to be in `state` or has forgotten."""
    folder = project.root / "lockstep-jobs/1/cpu"
    folder.mkdir(parents=True)
    jobs = [{"target": "cpu", "id": "7", "cluster": "", "pack": str(project.manifest_path)}]
    record = {"format": "lockstep-submission", "version": 1, "bench": bench, "jobs": jobs}
    (folder.parent / "submission.json").write_text(json.dumps(record))
    (folder / "status").write_text(status.replace("; ", "\n") + "\n")
    (folder / "job.log").write_text(log)
    forgotten = "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1"
    put_program(project, "squeue", f'echo "lockstep|$UID|{state}|N/A|None"' if state else forgotten)
    put_program(project, "sinfo", "")
    return folder


RAN = "nodes a b; step prepare; step command"
CANCELLED = "slurmstepd: error: *** JOB 7 ON a CANCELLED AT 2026-01-01T00:00:00 {}***\n"


@pytest.mark.parametrize(
    ("status", "log", "slurm", "state", "words"),
    [
        (f"{RAN}; stopped", CANCELLED.format(""), None, "cancelled", "was cancelled"),
        (RAN, CANCELLED.format("DUE TO PREEMPTION "), None, "preempted", "was preempted"),
        (f"{RAN}; left a", CANCELLED.format("DUE TO NODE FAILURE "), None, "node-failed", "`b` f"),
        (f"{RAN}; failed a command 1; exit 1", "", "TIMEOUT", "time-limit", "its time limit"),
        (f"{RAN}; exit 1", "srun: error: a: task 0: Out Of Memory", None, "out-of-memory", "--mem"),
        (f"{RAN}; left a; exit 0", "", "COMPLETED", "failed", "no word came from `b`"),
        (f"{RAN}; failed b return 1; exit 0", "", None, "failed", "its results back on `b`"),
        ("nodes a; step send; left a; exit 1", "", None, "failed", "could not send"),
        ("nodes a; step prepare; exit 1", "", None, "failed", "could not start its work"),
        (RAN, "", None, "unknown", "ended without a word"),
        ("", "", None, "unknown", "never started"),
        ("slurm FAILED", "", None, "failed", "the nodes must see the job's folder"),
    ],
)
def test_each_ending_is_told_without_accounting(user, status, log, slurm, state, words):
    ended_job(user, status, log, slurm)
    done = user.run("submit", "--collect", "--json", expect=2)
    assert (done.json["jobs"][0]["state"], done.json["error"]["code"]) == (state, "process")
    assert words in done.stderr
    assert user.manifest_path.exists()


def run_on_a_stand_in_node(user, command, keeper=":"):
    """Runs job 7's script here. `keeper` is run first in the step that brings the results back."""
    srun = f'while [[ $1 == -* ]]; do shift; done; [[ $3 != *"; keep" ]] || {keeper}; exec "$@"'
    put_program(user, "srun", srun)
    put_program(user, "sbcast", ': >"$4"')
    put_program(user, "scontrol", 'echo "$3"')
    program = put_program(
        user, "stand-in", f'cd "$LOCKSTEP_RESULTS"; [[ $1 == sync ]] || {command}'
    )
    shutil.rmtree(user.root / "lockstep-jobs", ignore_errors=True)
    script = user.run("submit", "--dry-run", "--program", program, "true").stdout
    folder = ended_job(user, "")
    slurm = dict.fromkeys(("SLURM_JOB_ID", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS"), "1")
    slurm |= dict.fromkeys(("SLURM_JOB_NODELIST", "SLURMD_NODENAME"), "n1")
    with (folder / "job.log").open("w") as log:
        job = subprocess.run(["bash", "-c", script], env=user.environment(slurm), stderr=log)
    return job.returncode, folder


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.stat().st_size
        for path in folder.rglob("*")
        if path.is_file()
    }


SAVE = "{ mkdir 'a b'; head -c 200000 /dev/zero >'a b/model'; echo 1 >'a b/loss'; }"
SAVED = {"a b/model": 200000, "a b/loss": 2}
KILLED_WHILE_COPYING = (
    """{ cp() { command cp "$@"; kill -KILL $$; }; export -f cp; ulimit -f 100; }"""
)


@pytest.mark.parametrize(
    ("keeper", "at_home"),
    [("ulimit -f 100", {"a b/loss": 2}), (KILLED_WHILE_COPYING, {})],
    ids=["quota", "killed"],
)
def test_results_stay_on_the_node_until_a_whole_copy_is_home(user, keeper, at_home):
    scratch = user.env["TMPDIR"]
    status, folder = run_on_a_stand_in_node(user, SAVE, keeper)
    assert (status, files_in(folder / "n1")) == (1, at_home)
    (results,) = scratch.glob("*/n1/results")
    told = user.run("submit", "--collect", expect=2).stderr
    assert f"results of `n1` are still on that node, in `{results}`" in told

    status, folder = run_on_a_stand_in_node(user, "true")
    assert (status, files_in(results)) == (0, SAVED)
    assert f"still on n1 in {results}" in (folder / "job.log").read_text()
    assert len(files_in(scratch)) == len(SAVED) + 1  # the mark by which the next job finds them

    (line,) = [line for line in told.splitlines() if "--nodelist=n1" in line]
    subprocess.run(["sh", "-c", line], env=user.environment(), check=True)
    assert files_in(folder / "n1") == SAVED
    status, folder = run_on_a_stand_in_node(user, SAVE)
    assert (status, files_in(folder / "n1"), os.listdir(scratch)) == (0, SAVED, [])


def test_a_file_that_is_still_being_written_does_not_get_its_final_name(user):
    writer = """{ cp() { command cp "$@"; sleep 0.05; echo >>"$4/a b/model"; }; export -f cp; }"""
    status, folder = run_on_a_stand_in_node(user, SAVE, writer)
    assert (status, set(files_in(folder / "n1"))) == (1, {"a b/loss", "a b/model.partial"})
    (results,) = user.env["TMPDIR"].glob("*/n1/results")
    assert files_in(results)["a b/model"] == 200001


def test_output_of_any_size_and_kind_is_passed_on(user):
    folder = ended_job(user, f"{RAN}; left a; left b; exit 0", "10%\r100%\nno line end")
    output = "\x1b[1mbold\n" + "x" * 3_000_000
    (folder / "output.txt").write_text(output)
    done = user.run("submit", "--collect")
    assert done.stdout == output
    assert "  100%\n  no line end\n" in done.stderr


def test_the_end_names_the_slowest_node_and_the_one_that_disagrees(project):
    bench = Bench(project)
    bench.run("same")
    bench.run("odd", change={"gelu": ROUNDING})
    folder = ended_job(project, "nodes a b c; left a; left b; left c; exit 0", bench=True)
    for node, name in {"a": "odd", "b": "same", "c": "same"}.items():
        (folder / node).mkdir()
        shutil.copy(project.root / f"{name}.json", folder / node / "bench.json")

    def timed(node, step, computing):
        times = {"step_seconds": step, "compute_seconds": computing}
        return {"node": node, "loss": 2.5, "weights": "00", **times}

    runs = [[timed("a", 0.6, 0.5)], [timed(n, 0.4, 0.3 if n == "b" else 0.2) for n in "abc"]]
    scaling = {"format": "lockstep-scaling", "version": 1, "backend": "gloo", "runs": runs}
    (folder / "a/scaling.json").write_text(json.dumps(scaling))
    shown = project.run("submit", "--collect").stdout
    assert ["3", "400", "ms", "1.50x", "300", "ms", "b", "2.500000", "-", "-"] in map(
        str.split, shown.splitlines()
    )
    assert "The slowest node is `b`: it computes 1.50 times as long" in shown
    assert shown.endswith(
        "`cpu/a` disagrees with `cpu/b`: in strict mode it is close, not identical\n"
    )
    project.run("submit", "--collect", "--require", "identical", expect=1)

    for node, seconds in zip(runs[1], (0.1, 0.2, 0.1), strict=True):
        node["all_reduce"] = {"latency_seconds": seconds / 100, "seconds": seconds, "bytes": 3e8}
        node["transport"] = "Socket"
    (folder / "a/scaling.json").write_text(json.dumps({**scaling, "backend": "nccl"}))
    shown = project.run("submit", "--collect")
    assert "2 GB/s\nnccl used Socket." in shown.stdout and "plain TCP" in shown.stderr
    (told,) = project.run("submit", "--collect", "--json").json["scaling"]
    assert (told["transports"], told["runs"][0]["all_reduce"]) == (["Socket"], None)
    assert told["runs"][1]["all_reduce"]["latency_seconds"] == pytest.approx(0.002)

    runs[1][2]["weights"] = "01"
    (folder / "a/scaling.json").write_text(json.dumps(scaling))
    assert "different weights" in project.run("submit", "--collect", expect=1).stderr
    (folder / "c/bench.json").write_text("{")
    assert "c/bench.json" in project.run("submit", "--collect", "--json", expect=2).stderr


def run_job_here(project, *command):
    """Submits to a stand-in for Slurm, and runs the job on this machine. Gives its output."""
    put_program(project, "sbatch", "echo 41")
    put_program(project, "srun", 'while [[ $1 == -* ]]; do shift; done; exec "$@"')
    put_program(project, "sbcast", 'cp -- "$3" "$4"')
    put_program(project, "scontrol", 'echo "$3"')
    told = project.run("submit", "--no-wait", "--program", project.program, *command).stderr
    folder = max(project.root.glob("lockstep-jobs/*/cpu"))
    slurm = dict.fromkeys(("SLURM_JOB_ID", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS"), "1")
    slurm |= dict.fromkeys(("SLURM_JOB_NODELIST", "SLURMD_NODENAME"), "n1")
    job = ["bash", folder / "job.sh"]
    subprocess.run(job, env=project.environment(slurm), check=True, timeout=60)
    return told, (folder / "output.txt").read_text().strip()


COMPILES_TORCH = (
    "import os, sys; sys.dont_write_bytecode = False; import torch; "
    "print(os.path.exists(torch.__cached__))"
)


@pytest.mark.parametrize("synced", [False, True])
def test_the_nodes_get_bytecode_that_is_made_once(user, synced):
    if synced:
        user.run("sync")
    stored = set(user.cache.glob("packages-v1/*"))
    assert run_job_here(user, "python", "-c", COMPILES_TORCH)[1] == "False"
    new = set(user.cache.glob("packages-v1/*")) - stored
    assert {path.name.rpartition("-")[2] for path in new} <= {"part", "work"}
    assert len(list(user.cache.glob("jobs/*"))) == 1 and not os.listdir(user.env["TMPDIR"])

    shutil.rmtree(user.cache / "packages-v1")
    told, compiles = run_job_here(user, "python", "-c", COMPILES_TORCH)
    assert "Reusing" in told and compiles == "False"
    assert not (user.cache / "packages-v1").exists()


def test_only_a_job_takes_the_bytecode_in_a_pack(user):
    user.run("pack", "--out", "before.pack")
    run_job_here(user, "true")
    (pack,) = user.cache.glob("jobs/*.pack")
    user.run("sync", "--from", pack)
    assert user.python(COMPILES_TORCH) == "True"
    user.run("pack", "--out", "after.pack")
    assert (user.root / "after.pack").read_bytes() == (user.root / "before.pack").read_bytes()


def test_a_job_does_without_bytecode_if_the_cache_has_room_for_one_pack(user, tmp_path):
    put_program(user, "sbatch", "echo 41")
    user.pypi.add(wheel("bulk", files={"bulk/data": random.Random(19).randbytes(4 << 20)}))
    user.manifest(pypi=["torch", "bulk"], torch_backend="pypi")
    user.run("lock")
    words = ["submit", "--no-wait", "--program", user.program, "true"]
    result = run_on_small_disk(user, tmp_path / "disk", "size=6m", words)
    assert result.returncode == 0, result.stderr
    assert "no room for a pack with bytecode" in result.stderr


def test_a_job_does_without_bytecode_if_its_python_does_not_run_here(user):
    user.conda_forge.add(conda_python(f"{PYTHON}.9", files={f"bin/python{PYTHON}": "foreign"}))
    assert run_job_here(user, "echo", "done")[1] == "done"
    (pack,) = user.cache.glob("jobs/*.pack")
    assert b"bytecode/" not in pack.read_bytes()


def test_speed_asks_for_a_whole_cpu_node_unless_the_job_names_its_cpus(user):
    targets = {"cpu": {}, "gpu": {"cuda": "12.8"}, "part": {"slurm": {"options": ["-c8"]}}}
    user.manifest(pypi=["torch"], torch_backend="pypi", targets=targets)
    options = ["--dry-run", "--json", "--all-targets", "--bench", "--speed"]
    jobs = user.run("submit", *options).json["jobs"]
    assert [job["target"] for job in jobs if "--exclusive" in job["options"]] == ["cpu"]


def test_the_nodes_times_are_gathered_into_a_page(project):
    time_on(Bench(project), "a", gpu(), "--device", "cuda")
    folder = ended_job(project, "nodes a; left a; exit 0", bench=True)
    record = folder.parent / "submission.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"speed": True}))
    assert project.run("submit", "--collect", "--json", expect=2).json["speed"] == []
    (folder / "a").mkdir()
    shutil.copy(project.root / "a.json", folder / "a/speed.json")
    done = project.run("submit", "--collect", "--json").json
    assert {each["report"] for each in done["speed"]} == {"cpu/a"}
    assert done["page"] == str(folder.parent / "speed.html")
    assert "cpu/a, bfloat16" in (folder.parent / "speed.html").read_text()
