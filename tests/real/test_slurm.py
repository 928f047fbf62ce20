"""`submit` on a real Slurm with three nodes. Only the last tests use real torch."""

import json
import os
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bench.support import HERE as BENCH
from tests.bench.support import ROUNDING
from tests.support import PROGRAM, wheel
from tests.support.cluster import NODES, wait_until

pytestmark = [pytest.mark.real, pytest.mark.slurm]

AWKWARD = ["", "a b", "it's", '"$HOME" `id` $(id)', "x\n#SBATCH --nodes=9\r\n", "%j\\", ":", "é*"]

# Says that it runs, then waits to be stopped, and takes a moment to save its work.
SLEEPER = """
import os, pathlib, signal, sys, time
def save(*_):
    time.sleep(1)
    pathlib.Path(os.environ["LOCKSTEP_RESULTS"], "checkpoint").write_text("saved")
    sys.exit(1)
signal.signal(signal.SIGTERM, save)
print("asleep", flush=True)
while not os.path.exists("wake"):
    time.sleep(0.2)
"""


@pytest.fixture
def user(project, cluster):
    cluster.admit(project)
    project.timeout = 400
    project.pypi.add(wheel("torch", "2.9.0", files={"torch/__init__.py": ""}))
    project.manifest(pypi=["torch"], torch_backend="pypi")
    project.run("lock")
    return project


def job_folder(user, number=1, target="cpu"):
    return user.root / "lockstep-jobs" / str(number) / target


def job_id(user):
    return json.loads((job_folder(user).parent / "submission.json").read_text())["jobs"][0]["id"]


def start_sleepers(user, *options, nodes=3):
    job = user.start("submit", "--nodes", str(nodes), *options, "python", "-c", SLEEPER)
    output = job_folder(user) / "output.txt"
    wait_until(
        "all sleep",
        lambda: (
            job.poll() is not None
            or (output.exists() and output.read_text().count("asleep") == nodes)
        ),
    )
    assert job.poll() is None, user.finish(job, expect=None).stderr
    return job


def assert_nothing_is_left(user, cluster, but=()):
    assert set(cluster.leftovers()) == set(but), cluster.leftovers()
    assert not list(user.cache.glob("jobs/held-*"))
    assert set(os.listdir(user.root)) - {"wake"} <= {
        "lockstep.toml",
        "lockstep.lock",
        "lockstep-jobs",
    }
    assert not cluster.run("squeue", "--noheader")


def stand_in(**nodes):
    """Options that put the benchmark's stand-in in torch's place, behaving as told on each node."""
    cases = "".join(f"{node}) how={shlex.quote(json.dumps(how))};; " for node, how in nodes.items())
    program = shlex.join([sys.executable, "-S", str(BENCH / "stand_in.py")])
    script = f'how={{}}; case $SLURMD_NODENAME in {cases}esac; exec {program} "$how" "$@"'
    launcher = shlex.join(["sh", "-c", script, "sh"])
    return ["--bench", "--no-scaling", "--only", "exact-sum,gelu", "--launcher", launcher]


def test_each_node_runs_the_command_from_its_own_storage(user, cluster):
    code = (
        "import json, os, socket, sys, torch\n"
        "facts = [socket.gethostname(), *map(os.getenv, ['RANK', 'WORLD_SIZE']), os.getcwd()]\n"
        "print(json.dumps([*facts, torch.__file__, sys.argv[1:]]))\n"
        "print('to stderr', file=sys.stderr)\n"
        "open(os.environ['LOCKSTEP_RESULTS'] + '/answer', 'w').write(socket.gethostname())"
    )
    done = user.run("submit", "--nodes", "3", "python", "-c", code, *AWKWARD)
    rows = sorted(map(json.loads, done.stdout.splitlines()))
    assert [row[:4] for row in rows] == [
        [node, str(rank), "3", str(user.root)] for rank, node in enumerate(NODES)
    ]
    assert all(Path(row[4]).is_relative_to(cluster.scratch) and row[5] == AWKWARD for row in rows)
    assert done.stderr.count("to stderr") == 3
    assert [(job_folder(user) / node / "answer").read_text() for node in NODES] == list(NODES)
    assert_nothing_is_left(user, cluster)


def test_a_pack_is_reused_until_the_lock_changes_and_a_queued_job_keeps_its_own(user, cluster):
    code = "import importlib.util as u; print(bool(u.find_spec('extra')))"
    first = user.run("submit", "--no-wait", "--option=--hold", "python", "-c", code)
    assert ("Packed" in first.stderr, first.stdout) == (True, "lockstep-jobs/1\n")
    assert "still queued" in user.run("submit", "--collect", "--no-wait", expect=1).stdout
    assert "Reusing" in user.run("submit", "--offline", "true").stderr

    user.pypi.add(wheel("extra", files={"extra.py": ""}))
    user.run("add", "--refresh", "extra")
    third = user.run("submit", "python", "-c", code)
    assert ("Packed" in third.stderr, third.stdout) == (True, "True\n")
    cluster.run("scontrol", "release", job_id(user))
    assert user.run("submit", "--collect", "lockstep-jobs/1").stdout == "False\n"
    assert len(list(user.cache.glob("jobs/*"))) == 1


def test_the_status_is_the_commands_and_the_other_nodes_are_stopped(user, cluster):
    script = '[ "$SLURMD_NODENAME" != node2 ] || exit 7; sleep 600'
    done = user.run("submit", "--json", "--nodes", "3", "sh", "-c", script, expect=7)
    job = done.json["jobs"][0]
    assert (job["state"], job["status"], job["failed_nodes"]) == ("failed", 7, ["node2"])
    assert "failed with status 7 on `node2`" in done.stderr
    assert_nothing_is_left(user, cluster)


@pytest.mark.parametrize("name", ["100%j #1 'a' \"b\"", "back\\slash %j"])
def test_awkward_folders_reach_slurm_unchanged(user, cluster, name):
    here = user.root / name
    (cluster.folder / name).mkdir()
    here.mkdir()
    options = ["--out", "out", "--option", f"--comment={name}", "--scratch", f"$SHARED/{name}"]
    options += ["--nodes", "2", "sh", "-c", "pwd; echo logged >&2"]
    variables = {"SHARED": cluster.folder, "SBATCH_PARTITION": "all", "SQUEUE_STATES": "PD"}
    done = user.run("submit", *options, cwd=here, env=variables)
    assert done.stdout == f"{here}\n" * 2
    assert (here / "out/cpu/job.log").read_text().count("logged") == 2
    assert not os.listdir(cluster.folder / name)

    # The script alone says the same to sbatch.
    number = cluster.run("sbatch", "--parsable", "--hold", str(here / "out/cpu/job.sh")).strip()
    assert cluster.run("squeue", "--noheader", "--format=%k|%D", "-j", number) == f"{name}|2\n"


def test_a_gpu_target_gets_a_gpu_and_its_own_partition(user):
    gpu = {"cuda": "12.8", "slurm": {"partition": "large", "options": ["--ntasks-per-node=2"]}}
    user.manifest(targets={"cpu": {"slurm": {"partition": "shared"}}, "gpu": gpu})
    user.run("lock")
    script = 'echo "$SLURMD_NODENAME ${SLURM_GPUS_ON_NODE:-0} ${RANK:-alone}"'
    done = user.run("submit", "--all-targets", "sh", "-c", script, env={"SBATCH_PARTITION": "wide"})
    assert sorted(done.stdout.splitlines()) == [
        "cpu: node1 0 alone",
        "gpu: node3 1 0",
        "gpu: node3 1 1",
    ]


@pytest.mark.parametrize(
    ("options", "copies"),
    [
        ("--ntasks=3 --mem=500M", 3),
        ("--exclusive --cpus-per-task=2 --mem-per-cpu=300M", 1),
        ("--export=NONE --signal=USR1@30", 1),
        ("--gpus-per-task=1 --ntasks=1", 1),
        ("--gpus=1 --ntasks-per-gpu=2", 2),
        ("--gpus-per-node=1 --cpus-per-gpu=2 --mem-per-gpu=500M", 1),
    ],
)
def test_usual_requests_do_not_block_the_jobs_own_steps(user, cluster, options, copies):
    asked = [f"--option={option}" for option in options.split()]
    done = user.run("submit", "--scratch", cluster.scratch, *asked, "echo", "ran")
    assert done.stdout == "ran\n" * copies
    assert_nothing_is_left(user, cluster)


def test_only_the_commands_step_has_the_gpu_and_it_can_start_steps_of_its_own(user):
    script = "scontrol --oneliner show step $SLURM_JOB_ID; srun echo inner"
    lines = user.run("submit", "--gpus", "1", "sh", "-c", script).stdout.splitlines()
    keeper, command = (line for line in lines if "Name=bash" in line)
    assert ("gpu" in keeper, "gpu:1" in command, lines[-1]) == (False, True, "inner")


def test_the_nodes_can_use_a_lockstep_of_their_own(user):
    user.run("submit", "--program", PROGRAM, "true")
    assert next(user.cache.glob("jobs/*.pack")).stat().st_size < PROGRAM.stat().st_size
    failed = user.run("submit", "--program", "~/absent", "true", expect=2)
    assert "could not install the environment on `node1`" in failed.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--partition", "typo"], ["refused the partition `typo`", "`shared`, `wide` and `large`"]),
        (["--time", "2:00:00"], ["refused the time limit `2:00:00`"]),
        (["--nodes", "9"], ["refused the job"]),
        (["--option=--no-such"], ["refused the job", "--no-such"]),
    ],
)
def test_a_refusal_is_explained_before_anything_is_packed(user, options, words):
    refused = user.run("submit", *options, "true", expect=2)
    assert all(each in refused.stderr for each in words), refused.stderr
    assert not (user.root / "lockstep-jobs").exists()
    assert not (user.cache / "jobs").exists()


def test_storage_that_a_node_lacks_is_named(user, cluster):
    for node in ("node1", "node3"):
        (cluster.disk(node) / "ssd").mkdir()
    done = user.run("submit", "--nodes", "3", "--scratch", "${SLURM_TMPDIR}/ssd", "true", expect=2)
    assert "could not make its folder on the node's storage on `node2`" in done.stderr
    for node in ("node1", "node3"):
        (cluster.disk(node) / "ssd").rmdir()
    unset = user.run("submit", "--scratch", "$LOCAL", "true", expect=2)
    assert "LOCAL: is not set on the node" in unset.stderr
    assert_nothing_is_left(user, cluster)


def test_a_cancelled_job_returns_what_it_saved_and_leaves_nothing(user, cluster):
    job = start_sleepers(user)
    assert set(cluster.leftovers()) == set(NODES)
    cluster.run("scancel", job_id(user))
    assert "was cancelled" in user.finish(job, expect=2).stderr
    assert all((job_folder(user) / node / "checkpoint").exists() for node in NODES)
    assert_nothing_is_left(user, cluster)


def test_a_command_that_ignores_the_cancellation_leaves_nothing_either(user, cluster):
    job = user.start("submit", "sh", "-c", "trap '' TERM; echo deaf; sleep 600")
    assert job.stdout.readline() == "deaf\n"
    user.run("submit", "--cancel")
    assert "was cancelled" in user.finish(job, expect=2).stderr
    assert_nothing_is_left(user, cluster)


def test_a_job_cancelled_in_the_queue_leaves_nothing(user, cluster):
    user.run("submit", "--no-wait", "--option=--hold", "true")
    assert user.run("submit", "--cancel", "--json").json["jobs"][0]["state"] == "cancelled"
    assert "was cancelled before it started" in user.run("submit", "--collect", expect=2).stderr
    assert_nothing_is_left(user, cluster)


def test_a_time_limit_is_reported_even_once_slurm_has_forgotten(user, cluster):
    job = start_sleepers(user, "--time", "10")
    cluster.run("scontrol", "update", f"jobid={job_id(user)}", "endtime=now+1")
    assert "reached its time limit" in user.finish(job, expect=2).stderr
    assert_nothing_is_left(user, cluster)

    status = job_folder(user) / "status"
    status.write_text(status.read_text().replace("slurm TIMEOUT\n", ""))
    later = user.run("submit", "--collect", "--json", env={"PATH": "/nowhere"}, expect=2)
    assert later.json["jobs"][0]["state"] == "time-limit"


@pytest.mark.parametrize("node", ["node2", "node1"])
def test_a_failed_node_is_named_and_the_next_job_clears_it(user, cluster, node):
    job = start_sleepers(user, "--json")
    cluster.crash(node)
    done = user.finish(job, expect=2)
    record = done.json["jobs"][0]
    assert (record["state"], record["failed_nodes"]) == ("node-failed", [node])
    assert f"because the node `{node}` failed" in done.stderr
    assert_nothing_is_left(user, cluster, but=[node])
    cluster.revive()
    user.run("submit", f"--option=--nodelist={node}", "true")
    assert_nothing_is_left(user, cluster)


QUOTA = 2**30
SAVE = f"""ulimit -S -f unlimited; cd "$LOCKSTEP_RESULTS"
echo 1 >loss; truncate -s {2 * QUOTA} model
echo saved; exec sleep "$0"
"""


def refuse_large_files():
    """Slurm hands the limit on to the job."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (QUOTA, resource.RLIM_INFINITY))


@pytest.mark.parametrize("ending", ["failed", "cancelled", "time-limit", "node-failed"])
def test_results_that_did_not_come_back_are_spared_and_can_be_fetched(user, cluster, ending):
    options = ["--json", "--time", "10", "--partition", "wide"]
    pause = "0" if ending == "failed" else "600"
    job = user.start("submit", *options, "sh", "-c", SAVE, pause, preexec_fn=refuse_large_files)
    output, home = job_folder(user) / "output.txt", job_folder(user) / "node2"
    wait_until("it has saved", lambda: output.exists() and "saved" in output.read_text())
    if ending == "cancelled":
        cluster.run("scancel", job_id(user))
    elif ending == "time-limit":
        cluster.run("scontrol", "update", f"jobid={job_id(user)}", "endtime=now+1")
    elif ending == "node-failed":
        cluster.crash("node2")
    done = user.finish(job, expect=2)
    assert done.json["jobs"][0]["state"] == ending
    assert "slurm COMPLETED" not in (job_folder(user) / "status").read_text()
    assert [path.name for path in home.glob("*")] == ([] if ending == "node-failed" else ["loss"])

    cluster.revive()
    assert "results are still on node2" in user.run("submit", "--partition", "wide", "true").stderr
    assert not list(cluster.disk("node2").glob("*/env"))
    (line,) = [line for line in done.stderr.splitlines() if "--nodelist=node2" in line]
    subprocess.run(["sh", "-c", line], env=user.environment(), cwd=user.root, check=True)
    assert ((home / "loss").read_text(), (home / "model").stat().st_size) == ("1\n", 2 * QUOTA)
    user.run("submit", "--partition", "wide", "true")
    assert_nothing_is_left(user, cluster)


def test_an_interrupt_leaves_the_job_running_and_its_files_alone(user, cluster):
    job = start_sleepers(user, "--partition", "shared", nodes=1)
    os.killpg(job.pid, signal.SIGINT)
    stopped = user.finish(job, expect=-signal.SIGINT).stderr
    assert "is still running" in stopped
    assert "`lockstep submit --cancel lockstep-jobs/1`" in stopped

    user.run("submit", "--partition", "shared", "true")
    assert list(cluster.disk("node1").glob("*/env/bin/python"))
    (user.root / "wake").touch()
    assert user.run("submit", "--collect", "lockstep-jobs/1").stdout == "asleep\n"
    assert_nothing_is_left(user, cluster)


def test_the_node_that_disagrees_is_named(user, cluster):
    options = stand_in(node1={"change": {"gelu": {"factor": 1.01}}})
    done = user.run("submit", "--nodes", "3", "--html", user.home / "page.html", *options, expect=1)
    assert "`cpu/node1` disagrees with `cpu/node2`: in strict mode it is different" in done.stdout
    assert done.stdout.count("disagrees") == 1
    assert "cpu/node3" in (user.home / "page.html").read_text()
    again = user.run("submit", "--collect", "--json", expect=1).json
    assert (again["disagreeing"], again["strict"]["verdict"]) == (["cpu/node1"], "different")
    assert_nothing_is_left(user, cluster)


def test_targets_end_in_one_comparison_in_which_they_may_round_differently(user):
    targets = {
        "one": {"slurm": {"partition": "large"}},
        "two": {"slurm": {"nodes": 2, "options": ["--exclude=node3"]}},
    }
    user.manifest(pypi=["torch"], torch_backend="pypi", targets=targets)
    user.run("lock")
    options = ["--json", "--target", "one,two"]
    done = user.run("submit", *options, *stand_in(node3={"change": {"gelu": ROUNDING}})).json
    assert [each["name"] for each in done["reports"]] == ["one/node3", "two/node1", "two/node2"]
    assert (done["strict"]["verdict"], done["disagreeing"]) == ("close", [])
    done = user.run("submit", *options, *stand_in(node2={"change": {"gelu": ROUNDING}})).json
    assert done["disagreeing"] == ["two/node2"]


def test_the_others_are_compared_when_the_benchmark_fails_on_one_node(user, cluster):
    done = user.run("submit", "--nodes", "3", *stand_in(node3={"signal": 4}), expect=2)
    assert "could not run the benchmark on `node3`" in done.stderr
    assert "strict: identical" in done.stdout
    assert_nothing_is_left(user, cluster)


def test_a_script_is_timed_on_all_the_cpus_that_the_job_gets(example, cluster):
    project = example("quickstart")
    cluster.admit(project)
    (project.root / "count.py").write_text("import sys; assert sys.argv[1:] == ['--to', '3']")
    options = ["--bench", "--speed", "--quick", "--json", "--script", "count.py"]
    done = project.run("submit", *options, "--", "--to", "3").json
    (report,) = done["reports"]
    assert report["cpus"]["usable"] == done["speed"][-1]["threads"] > 1
    assert report["name"] in (project.root / "lockstep-jobs/1/speed.html").read_text()
    assert not cluster.leftovers()


def test_real_torch_is_compared_and_trained_on_three_nodes(example, cluster):
    project = example("quickstart")
    cluster.admit(project)
    done = project.run("submit", "--bench", "--quick", "--nodes", "3", "--json").json
    assert [each["facts"]["host"] for each in done["reports"]] == list(NODES)
    assert (done["strict"]["verdict"], len(done["strict"]["workloads"])) == ("identical", 38)
    (scaling,) = done["scaling"]
    assert (scaling["backend"], [run["nodes"] for run in scaling["runs"]]) == ("gloo", [1, 2, 3])
    assert scaling["slowest_node"] in NODES
    assert scaling["transports"] == ["TCP over lo"]
    assert [bool(run["all_reduce"]) for run in scaling["runs"]] == [False, True, True]
    for run in scaling["runs"]:
        assert run["weights_agree"]
        assert run["loss"] == pytest.approx(scaling["runs"][0]["loss"], rel=1e-5)
    assert not cluster.leftovers()
