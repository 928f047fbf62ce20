"""`bench speed` on real torch 2.10.0, and its page in a real browser."""

import html
import json
import os
import re
import subprocess

import pytest

from tests.bench.speed_support import hostile_speed_page
from tests.bench.support import HOSTILE, Bench
from tests.real.test_benchmark import BUILDS, needs

pytestmark = pytest.mark.real

SCRIPT = """
import sys, torch, beside
if __name__ == "__main__":
    with open("seen", "a") as file:
        print(torch.get_num_threads(), sys.argv[1:], file=file)
"""
# The page allows no script, so another page lays it out in frames and looks at it.
EXAMINER = """
<body><script>
function examine(frame) {
  const page = frame.contentDocument;
  const all = (what, place = page) => [...place.querySelectorAll(what)];
  const box = (element) => element.getBoundingClientRect();
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const charts = all("svg[role=img]");
  const misplaced = charts.flatMap((chart) => all("text", chart).filter((label, i, labels) =>
    box(label).left < box(chart).left - 1 || box(label).right > box(chart).right + 1 ||
    labels.slice(0, i).some((other) => meet(box(label), box(other)))));
  document.body.append("FOUND" + JSON.stringify({
    name: frame.name, title: page.title, text: page.body.textContent,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    widths: charts.map((chart) => box(chart).width),
    misplaced: misplaced.map((label) => label.textContent),
    foreign: all("script, img, b").length,
  }) + "END");
}
</script>
"""


def strict_project(example, build):
    project = example("quickstart", lock=False)
    project.manifest(python="3.12", indexes=[], numerics="strict", conda=BUILDS[build])
    project.env["OMP_WAIT_POLICY"] = "passive"
    (project.root / "code").mkdir()
    (project.root / "code/beside.py").write_text("")
    (project.root / "code/train.py").write_text(SCRIPT)
    return project


def test_a_script_gets_its_arguments_and_each_number_of_threads_in_a_strict_project(example):
    project = strict_project(example, "openblas")
    threads = len(os.sched_getaffinity(0)) + 1
    options = ["--quick", "--json", "--threads", f"{threads},1", "--script", "code/train.py"]
    report = project.run(
        "bench", "speed", *options, "--", "--out", "a b", env={"OMP_PROC_BIND": "true"}
    ).json
    assert report["cpus"]["allowed"] == threads - 1
    seen = (project.root / "seen").read_text()
    assert seen == f"1 ['--out', 'a b']\n{threads} ['--out', 'a b']\n"
    rows = [(each["workload"], each["threads"], each["runs"]) for each in report["speed"]]
    assert rows == [("train.py", 1, 1), ("train.py", threads, 1)]
    assert [each["threads"] for each in report["memory"]] == [1, threads]


@pytest.mark.numerics
def test_a_script_that_fails_or_sets_its_own_threads_gives_no_report(example):
    project = strict_project(example, "mkl")
    script = project.root / "code/train.py"
    command = ["bench", "speed", "--quick", "--threads", "3", "--script", script, "--out", "a.json"]
    for line, words in [("1 / 0", "ZeroDivisionError"), ("torch.set_num_threads(1)", "remove its")]:
        script.write_text(SCRIPT + line)
        assert words in project.run(*command, expect=2).stderr
        assert not (project.root / "a.json").exists()
    script.write_text(SCRIPT)
    project.run(*command)


@pytest.mark.numerics
def test_the_workloads_do_the_stated_work_on_the_cpus_that_the_job_has(example):
    project = strict_project(example, "openblas")
    options = ["--quick", "--launcher", "env SLURM_CPUS_PER_TASK=1", "--label", "one"]
    project.run("bench", "speed", *options)
    comparison = project.run("bench", "compare", "speed-one.json", "--json").json
    # ResNet-18 has 1.814e9 products an image; its first layer, with 0.118e9, has one gradient less.
    block = 12 * 768**2 + 2 * 256 * 768
    expected = [2 * 4096**3, 16 * (6 * 1.814e9 - 2 * 0.118e9), 6 * 1024 * (4 * block + 768_000)]
    assert [each["operations"] for each in comparison["speed"]] == pytest.approx(expected, rel=1e-3)
    assert {each["threads"] for each in comparison["speed"]} == {1}
    assert comparison["reports"][0]["facts"]["blas"].startswith("OpenBLAS")


@pytest.mark.numerics
@needs("chromium", "chromium")
def test_the_page_fits_a_telephone_a_screen_and_a_sheet_of_paper(project):
    page = hostile_speed_page(Bench(project)).read_text()
    views = {"telephone": (360, page), "screen": (1280, page)}
    views["paper"] = (718, page.replace("@media print", "@media all"))
    frames = [
        f'<iframe name={name} width={width} onload="examine(this)" srcdoc="{html.escape(text)}">'
        "</iframe>"
        for name, (width, text) in views.items()
    ]
    examiner = project.root / "examiner.html"
    examiner.write_text("<!DOCTYPE html><meta charset=utf-8>" + EXAMINER + "".join(frames))
    options = ["--headless", "--disable-background-networking", "--disable-component-update"]
    options += [f"--proxy-server={project.dead_url}", f"--user-data-dir={project.home}"]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []
    command = ["chromium", *options, "--dump-dom", examiner.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    found = [json.loads(html.unescape(text)) for text in re.findall(r"FOUND({.*?})END", shown)]
    assert {view["name"] for view in found} == set(views)
    for view in found:
        assert (view["overflow"], view["misplaced"], view["foreign"]) == (0, [], 0), view["name"]
        assert len(view["widths"]) == 7
        assert min(view["widths"]) > 200
        assert view["title"] == "Execution time by number of cores"
        assert all(name in view["text"] for name in HOSTILE)
