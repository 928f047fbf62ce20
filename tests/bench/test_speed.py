"""`bench speed` and its comparison, on made-up times. tests/real/test_speed.py times real torch."""

import csv
import os
import re
import runpy
import shlex

import pytest

from tests.bench.speed_support import gpu, hostile_speed_page, machine, node, point, time_on
from tests.bench.support import Bench, Page, assert_inert
from tests.support import ROOT


def findings(comparison, workload, report=0):
    found = comparison["reports"][report]["findings"]
    return {each["factor"]: each["text"] for each in found if each["workload"] == workload}


def test_the_report_and_the_table_hold_what_follows_from_the_times(bench):
    measured = machine([point("matmul", 8, 4), point("matmul", 2, 2), point("matmul", 4, 3.8)])
    printed = time_on(bench, "a", measured).stdout
    rows = [
        (each["threads"], each["speedup"], each["efficiency"]) for each in bench.read("a")["speed"]
    ]
    assert rows == [(2, 1, 1), (4, pytest.approx(1.9), pytest.approx(0.95)), (8, 2, 0.5)]
    assert re.search(r"^matmul +8 +500 ms +2\.00 +50% +274$", printed, re.M)
    assert time_on(bench, "b", measured, "--json").json == bench.read("b")


def test_the_targets_numerics_count_unless_a_mode_is_named(project):
    bench = Bench(project, numerics="strict")
    assert "Strict numerics" in time_on(bench, "a", node(2, 2)).stdout
    assert "Strict numerics" not in time_on(bench, "b", node(2, 2), "--mode", "native").stdout
    assert [bench.read(name)["mode"] for name in "ab"] == ["strict", "native"]


def flat(threads):
    return 1


@pytest.mark.parametrize(
    ("workload", "second", "how", "causes"),
    [
        ("cnn", {"speedup": 7.6}, {"bandwidth": flat}, []),
        ("cnn", {}, {"cores": 4}, ["hyperthreads"]),
        ("cnn", {}, {"cores": 4, "usable": 4}, ["oversubscribed"]),
        ("cnn", {"speedup": 5.9}, {"cores": 6, "bandwidth": flat}, ["hyperthreads"]),
        ("cnn", {}, {"cores": 6, "bandwidth": flat}, ["hyperthreads", "memory"]),
        ("cnn", {"other_cpus": 3, "busy_cpus": 5}, {}, ["busy"]),
        ("cnn", {}, {"bandwidth": flat}, ["memory"]),
        # A product moves too little for slow memory to explain its bend.
        ("matmul", {}, {"bandwidth": flat}, ["unknown"]),
        ("matmul", {"busy_cpus": 4.2}, {}, ["idle"]),
        ("train.py", {"startup_seconds": 1}, {}, ["startup"]),
        ("cnn", {}, {}, ["unknown"]),
    ],
)
def test_a_bend_is_put_down_only_to_what_was_measured(bench, workload, second, how, causes):
    points = [point(workload, 4, 4), point(workload, 8, **{"speedup": 4.4, **second})]
    time_on(bench, "a", machine(points, **how))
    comparison = bench.compare("a", "--json").json
    found = findings(comparison, workload)
    assert list(found) == ["curve", *causes]
    assert ("bends after 4 threads" if causes else "does not bend") in found["curve"]
    assert ("busy" in findings(comparison, None)) == ("busy" in causes)


def test_an_unexplained_bend_comes_with_the_serial_share_that_would_give_it(bench):
    time_on(bench, "a", machine([point("cnn", n, 1 / (0.25 + 0.75 / n)) for n in (4, 8)]))
    assert "as if 25% of the work" in findings(bench.compare("a", "--json").json, "cnn")["unknown"]


def test_a_slower_core_is_set_against_the_fastest(bench):
    time_on(bench, "slow", node(2, 2, instructions="AVX-512", total=64))
    time_on(bench, "fast", node(2, 2, 2), config="CPU capability usage: AVX512\nBLAS_INFO=open,")
    comparison = bench.compare("slow fast", "--json").json
    slow = findings(comparison, None)
    assert "2 of the machine's 64 CPUs" in slow["cores"]
    assert "AVX2 instructions, although the CPU has the wider AVX-512" in slow["kernels"]
    assert "2.00 times as long here as on fast" in slow["slower"]
    assert "(AVX2 against AVX-512) and BLAS (MKL 2025.3 against open)" in slow["slower"]
    assert "slower" not in findings(comparison, None, 1)


def test_cpus_and_gpus_share_a_table_in_which_labels_stay_text(bench):
    time_on(bench, "a", node(2, 2), "--label", '=SUM(A1),"x"')
    time_on(bench, "b", gpu(), "--device", "cuda", accelerator="A GPU")
    printed = bench.compare("a b", "--only", "cnn", "--csv", "t.csv").stdout
    with (bench.project.root / "t.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["report"] for row in rows] == ['\'=SUM(A1),"x"'] * 2 + ["b"] * 4
    shown = [rows[4][key] for key in ("hardware", "precision", "speedup", "efficiency", "gflops")]
    assert shown == ["A GPU", "bfloat16", "8", "", "63750"]
    assert "8.00 times in bfloat16" in printed
    assert "matmul" not in printed


def test_the_page_has_its_charts_and_method_and_shows_names_as_text(bench):
    page = Page(hostile_speed_page(bench).read_text())
    assert_inert(page)
    headings = {"Time by threads", "Speed-up", "GPUs by precision", "Why the curves bend", "Method"}
    assert headings <= set(page.texts)
    assert "x" * 150 + ", threads: 8, speed-up: 3.988" in page.texts


def test_one_point_makes_a_page(bench):
    time_on(bench, "a", machine([point("matmul", 1, 1)]))
    assert "there is no curve" in bench.compare("a", "--html", "a.html").stdout
    assert not re.search(r"\b(nan|inf)\b", (bench.project.root / "a.html").read_text())


def test_other_work_under_one_name_is_pointed_out_and_arguments_stay_private(bench):
    (bench.project.root / "train.py").write_text("")
    measured = machine([point("train.py", 1, 1)])
    for name, word in (("a", "hunter2"), ("b", "hunter2"), ("c", "other")):
        time_on(bench, name, measured, "--script", "train.py", "--", "--key", word)
    assert "hunter2" not in str(bench.read("a"))
    (caution,) = bench.compare("a b c", "--json").json["cautions"]
    assert caution.startswith("a and c did not do the same work: their arguments")


def test_mixed_reports_lead_to_a_command_for_each_kind(bench):
    time_on(bench, "times", node(2, 2))
    bench.run("a")
    bench.run("b")
    commands = re.findall(r"`lockstep (.*?)`", bench.compare("a times b", expect=2).stderr)
    assert commands == ["bench compare times.json", "bench compare a.json b.json"]
    for command in commands:
        bench.project.run(*shlex.split(command))


def test_what_cannot_be_compared_is_refused(bench):
    time_on(bench, "a", node(2, 2))
    bench.edit("a", "copy", lambda report: None)
    bench.edit("a", "zero", lambda report: report["speed"][1].update(seconds=0))
    bench.edit("a", "newer", lambda report: report.update(version=2))
    text = (bench.project.root / "a.json").read_text()
    (bench.project.root / "cut.json").write_text(text[:500])
    (bench.project.root / "saved.json").write_text(text, encoding="utf-16", newline="\r\n")
    assert bench.compare("saved").stdout == bench.compare("a").stdout
    for names, options, words in [
        ("a copy", [], "are the same report"),
        ("zero", [], "out of range"),
        ("newer", [], "a newer lockstep"),
        ("cut", [], "`lockstep bench speed --out FILE`"),
        ("a", ["--require", "identical"], "does not apply to times"),
        ("a", ["--only", "matmull"], "matmull"),
    ]:
        assert words in bench.compare(names, *options, "--html", "a.html", expect=2).stderr
    assert not (bench.project.root / "a.html").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--threads", "0"], "takes numbers from 1"),
        (["--threads", "1-4"], "`--threads 1,2,4`"),
        (["--threads", "1", "2"], "did not expect `2`"),
        (["--only", "gelu"], "gelu"),
        (["--script", "absent.py"], "absent.py"),
        (["--script", "lockstep.toml", "--only", "cnn"], "timed as a whole"),
        (["--out", "absent/a.json"], "cannot write"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_installed(bench, options, words):
    assert words in bench.project.run("bench", "speed", *options, expect=2).stderr
    assert os.listdir(bench.project.root) == ["lockstep.toml"]


@pytest.mark.parametrize("threads", [["--threads", "1,2"], ["--threads=1,2"]])
def test_threads_given_to_bench_lead_to_bench_speed(bench, threads):
    refused = bench.project.run("bench", *threads, "--dry-run", config=True, expect=2).stderr
    (command,) = re.findall(r"hint: run `lockstep (.*)`", refused)
    assert shlex.split(command) == ["bench", "speed", *threads, "--dry-run"]
    assert "Would time" in bench.project.run(*shlex.split(command)).stderr


@pytest.mark.parametrize(
    ("files", "variables", "usable"),
    [
        ({}, {}, 16),
        ({"/job/cpu.max": "250000 100000", "/job/step/cpu.max": "max 100000"}, {}, 3),
        (
            {"cpu,cpuacct/a/cpu.cfs_quota_us": "1200", "cpu,cpuacct/a/cpu.cfs_period_us": "100"},
            {},
            12,
        ),
        (
            {"cpu,cpuacct/a/cpu.cfs_quota_us": "-1", "cpu,cpuacct/a/cpu.cfs_period_us": "100"},
            {},
            16,
        ),
        ({}, {"SLURM_CPUS_ON_NODE": "6"}, 6),
        ({}, {"SLURM_CPUS_ON_NODE": "64", "SLURM_CPUS_PER_TASK": "4"}, 4),
    ],
)
def test_usable_cpus_are_the_least_of_mask_quota_and_allocation(
    monkeypatch, files, variables, usable
):
    kernel = {"/proc/self/cgroup": "3:cpu,cpuacct:/a\n2:memory:/b\n0::/job/step"}
    kernel |= {f"/sys/fs/cgroup/{path}": text for path, text in files.items()}
    for cpu in range(16):
        siblings = f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        kernel[siblings] = f"{cpu % 8},{cpu % 8 + 8}"
    describe = runpy.run_path(str(ROOT / "bench/speed/driver.py"))["describe_cpus"]
    monkeypatch.setitem(describe.__globals__, "kernel_text", lambda path: kernel.get(path, ""))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    monkeypatch.setattr(os, "environ", variables)
    cpus = describe()
    assert (cpus["allowed"], cpus["usable"], cpus["cores"]) == (16, usable, min(usable, 8))
