"""`bench --script` and its trace, on real torch. The programs are in traced/."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.bench.support import Page, factors, workload
from tests.support import Project, Result

pytestmark = pytest.mark.real

PROGRAMS = Path(__file__).with_name("traced")
DIGITS = 20  # of a call
UNSEEDED = """
import numpy as np, torch
def main():
    fixed = np.arange(6, dtype=np.uint8).reshape(2, 3).T
    waves = np.exp(1j * np.arange(3, dtype=np.float32))
    words = np.array(["no", "numbers"])
    mean = np.float32(0.1)
    noise = torch.ones(3).exp() + torch.rand(3)
main()
"""
WITHOUT_NUMPY = """
import sys
sys.modules["numpy"] = None
import torch
def work(x):
    for _ in range(int(sys.argv[1])):
        x = x + 1
work(torch.ones(300, 300).t().exp()[0, :2])
if int(sys.argv[1]) > 10:
    kept = [1.0]
"""
ANOTHER_PATH = """
import torch
x = torch.ones(1) + torch._C._len_torch_dispatch_stack()
"""


@pytest.fixture
def torch_project(example):
    project = example("quickstart")
    shutil.copytree(PROGRAMS, project.root, dirs_exist_ok=True)
    project.env["OMP_WAIT_POLICY"] = "passive"
    return project


def trace(project: Project, name: str, script: str, *arguments: str, **env: str) -> Result:
    options = ["--mode", "strict", "--trace", "--out", f"{name}.json", "--script", script]
    return project.run("bench", *options, "--", *arguments, env=env)


def read(project, name):
    return json.loads((project.root / f"{name}.json").read_text())


def compare(project, *names, options=("--json",)):
    files = [f"{name}.json" for name in names]
    return project.run("bench", "compare", *options, *files, expect=None)


def parts_of(recorded):
    """The calls of each part of plantings.py, as pairs of a place and its digests."""
    parts = []
    for place, digests in re.findall(r"(.{4})(.{16})", recorded["calls"]):
        if recorded["places"][int(place, 16)]["operator"] == "aten.signbit.default":
            parts.append([])
        if parts:
            parts[-1].append((recorded["places"][int(place, 16)], digests))
    return parts


def write_with_calls(project, name, report, parts):
    calls = [call for part in parts for call in part]
    report["modes"]["strict"]["trace"] |= {
        "places": [place for place, _ in calls],
        "calls": "".join(f"{i:04x}{digests}" for i, (_, digests) in enumerate(calls)),
    }
    (project.root / f"{name}.json").write_text(json.dumps(report))


def named(divergence):
    operator = divergence["operator"].rpartition(".")[0]
    inputs = "same" if divergence["same_inputs"] else "other"
    words = f"{operator} {inputs}{' backward' * divergence.get('backward', False)}"
    return divergence["file"], divergence["line"], words


@pytest.mark.numerics
def test_each_planted_difference_is_named(torch_project):
    """One run plants them all. Its parts then take their place, one at a time, in a clean run."""
    project = torch_project
    lines = (PROGRAMS / "plantings.py").read_text().split("\n")
    marks = [re.search(r"# (aten\..*)", line) for line in lines]
    wanted = [("plantings.py", i + 1, mark[1]) for i, mark in enumerate(marks) if mark]
    assert len(wanted) >= 20
    for name, argument in (("clean", "none"), ("all", "all"), ("one", "in_a_worker")):
        assert "warning" not in trace(project, name, "plantings.py", argument).stderr
    assert named(compare(project, "clean", "all").json["divergence"]) == wanted[0]
    assert named(compare(project, "clean", "one").json["divergence"]) == wanted[-3]

    clean_report, planted_report = read(project, "clean"), read(project, "all")
    clean = parts_of(clean_report["modes"]["strict"]["trace"])
    planted = parts_of(planted_report["modes"]["strict"]["trace"])
    write_with_calls(project, "clean", clean_report, clean)
    found = []
    for i, part in enumerate(planted):
        write_with_calls(project, "mixed", planted_report, [*clean[:i], part, *clean[i + 1 :]])
        found.append(named(compare(project, "clean", "mixed").json["divergence"]))
    assert found == wanted


@pytest.mark.numerics
def test_equal_runs_have_no_divergence(torch_project):
    project = torch_project
    for name in "12":
        # glibc then fills each allocation with a byte that follows from this number.
        done = trace(project, name, "harmless.py", name, MALLOC_PERTURB_=f"{name}7")
        assert "warning" not in done.stderr
    comparison = compare(project, "1", "2").json
    assert (comparison["strict"]["verdict"], comparison["divergence"]) == ("identical", None)
    places = read(project, "1")["modes"]["strict"]["trace"]["places"]
    assert {"aten.mkldnn_rnn_layer.default", "aten._ctc_loss.Tensor"} <= {
        place["operator"] for place in places
    }
    assert {place["file"] for place in places} == {"harmless.py"}


@pytest.mark.numerics
def test_the_trace_is_bounded_needs_only_torch_and_admits_a_change(torch_project):
    project = torch_project
    (project.root / "long.py").write_text(WITHOUT_NUMPY)
    told = trace(project, "long", "long.py", "200100").stderr
    assert "holds only the first 200000 of 200102 operators" in told
    run = read(project, "long")["modes"]["strict"]
    assert len(run["trace"]["calls"]) == 200_000 * DIGITS
    assert (project.root / "long.json").stat().st_size < 4.1e6
    trace(project, "short", "long.py", "3")
    (only,) = read(project, "short")["modes"]["strict"]["workloads"]
    assert (only["name"], only["repeatable"]) == ("operators", True)

    (project.root / "changed.py").write_text(ANOTHER_PATH)
    told = trace(project, "changed", "changed.py").stderr
    assert "computes other bits while it is traced" in told
    assert "differs from itself" not in told
    assert workload(read(project, "changed")["modes"]["strict"], "x")["values"] == [1]


def test_an_unseeded_script_is_told_where_it_parts_and_its_remedy_works(torch_project):
    project = torch_project
    script = project.root / "mine.py"
    script.write_text(UNSEEDED)
    told = trace(project, "a", "mine.py").stderr
    assert "`mine.py` differs from itself" in told
    assert "the runs part at `aten.rand.default` at mine.py:8" in told
    results = read(project, "a")["modes"]["strict"]["workloads"]
    assert [(e["name"], e["dtype"], e["shape"], e["repeatable"]) for e in results] == [
        ("fixed", "int64", [3, 2], True),
        ("waves", "float32", [3, 2], True),
        ("mean", "float32", [], True),
        ("noise", "float32", [3], False),
    ]
    assert results[0]["values"] == [0, 3, 1, 4, 2, 5]

    remedy = re.search(r"write `(.*)` at the script's start", told)
    assert remedy
    script.write_text(UNSEEDED.replace("np, torch", f"np, torch; {remedy[1]}"))
    assert "warning" not in trace(project, "b", "mine.py").stderr
    comparison = compare(project, "b", "a", options=("--json", "--html", "page.html")).json
    assert named(comparison["divergence"]) == ("mine.py", 8, "aten.rand same")
    assert factors(comparison, "strict") == ["repeat"]
    assert "aten.rand.default" in Page((project.root / "page.html").read_text()).texts
