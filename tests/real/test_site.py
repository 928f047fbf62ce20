"""A site's own software on the loopback cluster: Lmod, Environment Modules, MPICH and `srun`."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.cluster import PATH, results

pytestmark = [pytest.mark.real, pytest.mark.slurm]

TOOLS = Path(os.environ.get("LOCKSTEP_TOOLS_DIR", ROOT / ".tools"))
INITS = {"lmod": Path("/usr/share/lmod/lmod/init/bash"), "modules": TOOLS / "slurm/init/bash"}

MPI_SUM = """
import json, os, socket, sys
import mpi4py
mpi4py.rc.finalize = False
from mpi4py import MPI
world = MPI.COMM_WORLD
(library,) = {line.split()[-1] for line in open("/proc/self/maps") if "/libmpich" in line}
own = [socket.gethostname(), world.allreduce(world.rank + 1), int(os.environ["RANK"]), library]
rows = world.gather([*own, os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"]])
if world.rank == 0:
    print("RESULT", json.dumps(rows))
sys.stdout.flush()
world.Barrier()
"""

GLOO_SUM = """
import json, os, socket, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
rows = [None] * dist.get_world_size()
local = [int(os.environ[name]) for name in ("LOCAL_RANK", "LOCAL_WORLD_SIZE")]
dist.all_gather_object(rows, [socket.gethostname(), int(total), *local])
if dist.get_rank() == 0:
    print("RESULT", json.dumps(rows))
dist.destroy_process_group()
"""


@pytest.fixture
def site(project):
    """Debian's compiler and MPICH, which a program finds only through their modules."""
    if not all(map(Path.exists, INITS.values())) or not shutil.which("mpicc.mpich", path=PATH):
        pytest.skip("needs the packages of third_party/apt-slurm.txt and conda-slurm.txt")
    root = project.home / "site"
    programs = {
        "gcc/12": {name: name for name in ("gcc", "as", "ld")},
        "mpich/4.0": {"mpicc": "mpicc.mpich", "mpiexec": "mpiexec.hydra"},
    }
    programs["mpich/4.0"]["hydra_pmi_proxy"] = "hydra_pmi_proxy"
    for name, links in programs.items():
        for folder in (root / name / "bin", root / name / "lib", (root / "modules" / name).parent):
            folder.mkdir(parents=True)
        for link, real in links.items():
            (root / name / "bin" / link).symlink_to(shutil.which(real, path=PATH))
        lines = f"prepend-path PATH {root / name}/bin\nsetenv SITE_{name[0].upper()} {name}\n"
        (root / "modules" / name).write_text("#%Module\n" + lines)
    (library,) = Path("/usr/lib").glob("*/libmpich.so.12")
    (root / "mpich/4.0/lib/libmpi.so.12").symlink_to(library)
    # The nodes have no shared memory or devices in common.
    project.env |= {"MODULEPATH": root / "modules", "UCX_TLS": "tcp,self"}
    return root


def in_shell(project, system, script):
    """Runs a script in a shell that has that module system, and lockstep as `$0`."""
    variables = project.environment({"PATH": f"{project.env['PATH']}:{PATH}"})
    start = f"own=$MODULEPATH; . {INITS[system]}; export MODULEPATH=$own; set -e\n"
    command = ["bash", "-c", start + script, project.program]
    done = subprocess.run(command, env=variables, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("system", INITS)
def test_each_module_system_loads_for_run_and_loads_the_modulefile(project, site, system):
    odd = "a \"b\" $$c [d] {e\\ 'f' é"
    variables = {"ODD": odd, "WHERE": "${DISK:-${HOME}/x}/${SITE_M}", "LIST": "/m:${LIST}:/é"}
    project.manifest(modules=["gcc", "mpich/4.0"], provided=["mpich 4.0"], variables=variables)
    show = 'printf "%s\\n" "$ODD" "$WHERE" "$LIST" "$LD_LIBRARY_PATH" "$(type -P mpicc)"'
    project.env["LIST"] = "/own"
    expected = [odd.replace("$$", "$"), f"{project.home}/x/mpich/4.0", "/m:/own:/é"]
    expected += [f"{site}/mpich/4.0/lib", f"{site}/mpich/4.0/bin/mpicc"]
    run = f'"$0" --no-config run bash -c {shlex.quote(show)}'
    assert in_shell(project, system, run).splitlines() == expected

    script = f"""
        "$0" --no-config shell-hook --shell modulefile >$MODULEPATH/mine
        before=$PATH; module load mine; {show}; type -P python
        module unload mine; [[ $PATH == "$before" ]]; echo "${{ODD-}}${{SITE_M-}}${{CONDA_PREFIX-}}"
    """
    loaded = in_shell(project, system, script).splitlines()
    assert loaded == [*expected, f"{project.prefix()}/bin/python", ""]

    project.manifest(modules=["gcc", "mpich/9"])
    project.run("lock")
    failed = in_shell(project, system, '"$0" --no-config run true 2>&1 || echo "status $?"')
    assert "cannot load the module `mpich/9`" in failed and failed.endswith("status 125\n")


@pytest.mark.parametrize("system", INITS)
def test_deactivate_unloads_only_the_targets_modules(project, site, system):
    project.manifest(modules=["mpich"])
    script = """
        eval "$("$0" --no-config shell-hook)"; module load gcc; deactivate
        echo "$LOADEDMODULES" "${SITE_M-no}" "$SITE_G" "${PATH%%:*}"
        module unload gcc; echo "${LOADEDMODULES:-none}"; "$0" --no-config run printenv SITE_M
    """
    expected = ["gcc/12", "no", "gcc/12", f"{site}/gcc/12/bin", "none", "mpich/4.0"]
    assert in_shell(project, system, script).split() == expected


def test_mpi4py_is_built_against_the_module_and_runs_on_two_nodes(example, cluster, site):
    project = example("quickstart", lock=False)
    cluster.admit(project)
    build = {"mpi4py": {"from-source": True, "variables": {"CFLAGS": "-O0"}}}
    taken = {"modules": ["gcc", "mpich"], "provided": ["mpich 4.0.2"]}
    project.manifest(python="3.12", pypi=["mpi4py==4.1.2"], build=build, **taken)
    project.run("sync")  # with `module` only in the login shell
    (project.root / "sum.py").write_text(MPI_SUM)
    # Over TCP, MPICH 4.0 sometimes hangs in MPI_Finalize. So the ranks leave without it, which
    # mpiexec counts as a failure, and only their result is judged.
    mpiexec = "lockstep run mpiexec -disable-auto-cleanup -n 4 -ppn 2"
    launch = f"{mpiexec} lockstep run python sum.py || true"
    output = cluster.sbatch(project, "-N2 --ntasks-per-node=2 --mem=900M", f"{launch}\n{launch}")
    assert "building" not in output
    first, second = results(output)
    hosts = ["node1", "node1", "node2", "node2"]
    assert [row[:3] for row in first] == [[host, 10, rank] for rank, host in enumerate(hosts)]
    assert all(
        row[3].startswith("/usr/lib/") and row[4:] == ["node1", first[0][5]] for row in first
    )
    assert first[0][5] != second[0][5]


def test_condas_mpi4py_runs_on_the_sites_mpich_in_a_submitted_job(example, cluster, site):
    project = example("quickstart", lock=False)
    cluster.admit(project)
    taken = {"modules": ["mpich"], "provided": ["mpich 4.0.2"]}
    project.manifest(python="3.12", conda=["mpi4py=4.1.2"], **taken)
    project.run("lock")
    assert not {"mpich", "openmpi"} & project.versions().keys()
    code = "from mpi4py import MPI; print(*MPI.Get_library_version().split()[:3])"
    done = project.run(
        "submit",
        "--nodes",
        "2",
        "sh",
        "-c",
        f'mpiexec -launcher fork -hosts localhost -n 1 python -c "{code}"',
    )
    assert done.stdout == "MPICH Version: 4.0.2\n" * 2


def test_a_users_own_script_runs_two_ranks_a_node_over_gloo(example, cluster):
    project = example("quickstart")
    cluster.admit(project)
    project.run("sync")
    (project.root / "sum.py").write_text(GLOO_SUM)
    script = "srun lockstep run python sum.py"
    (rows,) = results(cluster.sbatch(project, "-N2 --ntasks-per-node=2 --mem=900M", script))
    assert rows == [[node, 10, local, 2] for node in ("node1", "node2") for local in (0, 1)]


def test_only_the_tasks_of_a_step_are_ranks_and_each_step_has_its_port(project, cluster):
    cluster.admit(project)
    project.manifest()
    project.run("sync")
    words = "$0 ${RANK:--} ${LOCAL_WORLD_SIZE:--} $MASTER_ADDR $MASTER_PORT"
    show = f"lockstep run sh -c 'echo {words}'"
    script = f"""
        {show} batch
        srun -N1 -n1 {show} alone
        srun --overlap -N2 -n3 {show} one &
        srun --overlap -N1 -n2 -w node2 {show} two; wait
        srun -N2 -n3 --mpi=cray_shasta env -u SLURM_STEP_ID -u SLURM_STEPID -u PMI_SIZE {show} pals
    """
    lines = sorted(map(str.split, cluster.sbatch(project, "-N2 -n4", script).splitlines()))
    steps = {name: [line[1:] for line in lines if line[0] == name] for name, *_ in lines}
    assert steps["batch"] == steps["alone"] == [["-", "-"]]
    assert [row[:3] for row in steps["one"]] == [[r, n, "node1"] for r, n in ("02", "12", "21")]
    assert [row[:3] for row in steps["two"]] == [[r, "2", "node2"] for r in "01"]
    assert [(row[0], row[2]) for row in steps["pals"]] == [(r, "node1") for r in "012"]
    assert len({(name, row[3]) for name in ("one", "two") for row in steps[name]}) == 2
    assert steps["one"][0][3] != steps["two"][0][3]
