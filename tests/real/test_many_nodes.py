"""A user's sbatch script with real torch, where nodes see the project on a shared file system.

The ranks run on two nodes. The third has no copy until a child or the benchmark starts there.
"""

import contextlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import ROOT, Project, Server
from tests.support.cluster import PATH, WITHOUT_FUSE_OR_NAMESPACES, results
from tests.support.environments import can_unshare
from tests.support.recorded import use_recorded_mirror
from tests.support.shared_fs import SharedFileSystem
from tests.support.shim import shim

pytestmark = [pytest.mark.real, pytest.mark.slurm]

BENCH = "bench --quick --mode strict --runner python"
RANKS = "srun --nodes=2 --ntasks=4 --nodelist=node1,node2 lockstep run python ranks.py"


@dataclass
class Plain:
    """A strict project, with `plain.json` and the bits of its environment on a local disk."""

    project: Project
    bits: str


def write_manifest(project, layout):
    text = (ROOT / "examples/quickstart/lockstep.toml").read_text()
    project.manifest(f'numerics = "strict"\nlayout = "{layout}"\n{text}')


@pytest.fixture(scope="module")
def plain(tmp_path_factory, running_cluster):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(contextlib.closing(Server(None)))
        project = Project(tmp_path_factory.mktemp("user"), server)
        stack.callback(project.close)
        use_recorded_mirror(project)
        shutil.copy(ROOT / "examples/quickstart/lockstep.lock", project.root)
        shutil.copy(ROOT / "tests/real/programs/ranks.py", project.root)
        running_cluster.admit(project)
        write_manifest(project, "tree")
        project.run("lock")
        project.run(*BENCH.split(), "--out", "plain.json")
        yield Plain(project, project.run("run", "python", "ranks.py").stdout.strip())


class Nodes:
    def __init__(self, plain, cluster, forbids):
        self.project, self.bits, self.cluster = plain.project, plain.bits, cluster
        self.allowed = {"fuse": not forbids, "namespaces": can_unshare("--user") and not forbids}
        shared = SharedFileSystem(self.project.root).command(Path(os.devnull))
        cluster.reboot(*shared, *(WITHOUT_FUSE_OR_NAMESPACES if forbids else ()))

    def sbatch(self, script):
        start = f"""unset SLURM_TMPDIR; export TMPDIR={self.cluster.scratch} PATH=$PATH:{PATH}
            export TORCHINDUCTOR_CACHE_DIR=$HOME/inductor TORCHINDUCTOR_VEC_ISA_OK=1
            export TORCHINDUCTOR_COMPILE_THREADS=1 TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS=0\n"""
        output = self.cluster.sbatch(self.project, "-N3 -n6 --mem=900M", start + script)
        left = {name for names in self.cluster.leftovers().values() for name in names}
        assert left <= {"torchinductor_root"}, output  # torch's own
        return output

    def check_ranks(self, output, children):
        (rows,) = results(output)
        hosts = ["node1", "node1", "node2", "node2"]
        for row, host in zip(rows, hosts, strict=True):
            assert (row["total"], row["bits"], row["allowed"]) == (10, self.bits, self.allowed)
            assert row["place"]["host"] == host
        started = {name: place for row in rows for name, place in row["children"].items()}
        assert sorted(started) == sorted(children)
        places = [*(row["place"] for row in rows), *started.values()]
        for place in places:
            module, library = map(Path, place["files"])
            assert module.is_relative_to(self.cluster.scratch), place
            assert library.is_relative_to(self.cluster.scratch), place
        copies = sorted({(place["host"], place["made"]) for place in places})
        used = ["node1", "node2", *(["node3"] if "srun" in children else [])]
        assert [host for host, _ in copies] == used
        assert len({made for _, made in copies}) == len(used)


@pytest.fixture(scope="module", params=["tree", "single-file"])
def layout(request, plain):
    project = plain.project
    write_manifest(project, request.param)
    # A tree gets its start file only on a shared file system, and the shim is the quicker one.
    project.run("sync", env=shim(shared=True) if request.param == "tree" else {})
    assert (project.prefix() / "lib").exists() == (request.param == "tree")
    if request.param == "tree":
        project.python("import torch")  # Copies get the large libraries that a start has loaded.
    return request.param


def test_ranks_share_their_nodes_copy_and_compute_the_same_bits(plain, cluster, layout):
    nodes = Nodes(plain, cluster, forbids=False)
    # A single file's copy is an ordinary tree, so only the partial one has to prove this.
    children = ["compile"] if layout == "tree" and shutil.which("g++", path=PATH) else []
    nodes.check_ranks(nodes.sbatch(f"{RANKS} {' '.join(children)}"), children)


def test_all_works_where_fuse_and_user_namespaces_are_forbidden(plain, cluster, layout):
    nodes = Nodes(plain, cluster, forbids=True)
    children = ["fork", "spawn", "subprocess", "srun"]
    bench = f"srun --nodes=1 --ntasks=1 --nodelist=node3 lockstep {BENCH} --out {layout}.json"
    nodes.check_ranks(nodes.sbatch(f"{RANKS} {' '.join(children)}\n{bench}"), children)
    compared = plain.project.run("bench", "compare", "--json", "plain.json", f"{layout}.json").json
    assert compared["strict"]["verdict"] == "identical"
